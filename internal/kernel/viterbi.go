package kernel

import (
	"math"
	"slices"
)

const trellisStates = 32

// NextState returns the state of the trellis after the integer v, which has the parity of state.
func NextState(state, v int32) int32 { return state>>1 ^ 18&-(v&1) ^ v&2<<1 }

// nearestInClass returns the integer nearest to u that leaves this remainder when divided by 4.
func nearestInClass(u, class float32) float32 {
	const wholeFrom = 3 << 22 // Adding it rounds a float32 to an integer.
	return float32((float32((u-class)*0.25)+wholeFrom-wholeFrom)*4) + class
}

// Viterbi sets v to the sequence that is nearest to the targets in squared distance, with oddCost
// added for each odd integer, among those that [NextState] allows from state 0. Each is within 2
// of its target, whose magnitude must be below 2^22.
func Viterbi(v []int32, targets []float32, oddCost float32) {
	v = v[:len(targets)]
	var costs [trellisStates]float32
	for s := 1; s < trellisStates; s++ {
		costs[s] = float32(math.Inf(1))
	}
	// Until the way back, v holds each step's choices, a bit for each state.
	// Rebasing the costs after each block keeps their precision.
	const block = 1024
	for at := 0; at < len(v); at += block {
		end := min(at+block, len(v))
		viterbiSteps(v[at:end], targets[at:end], &costs, oddCost)
		least := slices.Min(costs[:])
		for s := range costs {
			costs[s] -= least
		}
	}
	state := uint32(slices.Index(costs[:], 0))
	for i := len(v) - 1; i >= 0; i-- {
		choice := uint32(v[i]) >> (state & 31) & 1
		v[i] = int32(state>>4 | choice<<1)
		state = lowWayInto(state) ^ choice<<3
	}
	nearestInClasses(v, targets)
}

// lowWayInto returns one of the two states that lead to s; the other differs in bit 3. Both ways have
// the parity of the top bit of s. The integer's second bit is 0 on this way and 1 on the other.
func lowWayInto(s uint32) uint32 { return s<<1&31 ^ s>>4*5 }

// viterbiStepsPortable advances the cheapest path into every state, and records which way it came.
func viterbiStepsPortable(choices []int32, targets []float32, costs *[trellisStates]float32, oddCost float32) {
	for i, u := range targets {
		var step [4]float32
		for class := range step {
			e := u - nearestInClass(u, float32(class))
			step[class] = float32(e*e) + float32(float32(class&1)*oddCost)
		}
		old := *costs
		var chosen uint32
		for s := range uint32(trellisStates) {
			parity, from := s>>4, lowWayInto(s)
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

func nearestInClassesPortable(v []int32, targets []float32) {
	for i, class := range v {
		v[i] = int32(nearestInClass(targets[i], float32(class)))
	}
}
