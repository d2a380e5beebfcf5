package kernel

import (
	"math"
	"slices"
)

const trellisStates = 32

// NextState returns the state of the trellis after the integer v, which has the parity of state.
func NextState(state, v int32) int32 { return state>>1 ^ 18&-(v&1) ^ v&2<<1 }

// Trellis says what [Viterbi] minimises.
type Trellis struct {
	// The target for x is Scale x, clipped to a magnitude of Limit.
	Scale, Limit float32
	// OddCost is added for each odd integer.
	OddCost float32
}

func (t *Trellis) target(x float32) float32 { return max(-t.Limit, min(x*t.Scale, t.Limit)) }

// nearestInClass returns the integer nearest to u that leaves this remainder when divided by 4.
func nearestInClass(u, class float32) float32 {
	const wholeFrom = 3 << 22 // Adding it rounds a float32 to an integer.
	return float32((float32((u-class)*0.25)+wholeFrom-wholeFrom)*4) + class
}

// Viterbi sets v to the sequence that is nearest to the targets in squared distance, among those
// that [NextState] allows from state 0. Each is within 2 of its target.
func Viterbi(v []int32, x []float32, t Trellis) {
	var costs [trellisStates]float32
	for s := 1; s < trellisStates; s++ {
		costs[s] = float32(math.Inf(1))
	}
	// Until the way back, v holds each step's choices, a bit for each state.
	// Rebasing the costs after each block keeps their precision.
	const block = 512
	for at := 0; at < len(x); at += block {
		end := min(at+block, len(x))
		viterbiStepsPortable(v[at:end], x[at:end], &costs, &t)
		least := slices.Min(costs[:])
		for s := range costs {
			costs[s] -= least
		}
	}
	state := uint32(slices.Index(costs[:], 0))
	for i := len(v) - 1; i >= 0; i-- {
		parity, choice := state>>4, uint32(v[i])>>state&1
		v[i] = int32(nearestInClass(t.target(x[i]), float32(parity|choice<<1)))
		state = (state^parity<<1^choice<<2)<<1&31 | parity
	}
}

// viterbiStepsPortable advances the cheapest path into every state. The two ways into a state have the
// parity of its top bit, and differ in the second bit of the integer, which is the choice recorded.
func viterbiStepsPortable(choices []int32, x []float32, costs *[trellisStates]float32, t *Trellis) {
	for i, value := range x {
		u := t.target(value)
		var step [4]float32
		for class := range step {
			e := u - nearestInClass(u, float32(class))
			step[class] = float32(e*e) + float32(float32(class&1)*t.OddCost)
		}
		old := *costs
		var chosen uint32
		for s := range uint32(trellisStates) {
			parity := s >> 4
			from := (s^parity<<1)<<1&31 | parity
			low, high := old[from]+step[parity], old[from^8]+step[parity+2]
			costs[s] = min(low, high)
			var choice uint32
			if high < low {
				choice = 1
			}
			chosen |= choice << s
		}
		choices[i] = int32(chosen)
	}
}
