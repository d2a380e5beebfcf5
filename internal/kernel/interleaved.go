package kernel

import "math"

// An interleaved trellis is [TrellisLanes] independent trellises, of which number i mod TrellisLanes takes
// value i. A row holds one value of each, and SIMD instructions advance a whole row at once.
const (
	TrellisLanes = 16

	// The machine is Ungerboeck's code of 64 states for one dimension, with parity checks 103 and 024 in octal.
	laneStates = 64
	oddFlips   = 0o103 >> 1
	twoFlips   = 0o024 >> 1

	// Costs are 16-bit integers, in which a squared distance of 1 is costUnit. A step costs less than
	// 5 units and any state leads to any other in 6 steps, so no path is dearer than unreachable.
	costUnit    = 512
	unreachable = 31 * costUnit

	// The search looks this many rows past a block before it settles the block. Paths nearly always merge before that.
	lookahead = 192
	// blockRows keeps the choices of a block within the second-level cache.
	blockRows = 2048
)

type (
	// laneCosts holds the cost of the cheapest path into each state of each lane.
	laneCosts [laneStates][TrellisLanes]int16
	// rowChoices has a bit for each state of each lane, which says by which of two ways that path came.
	rowChoices [laneStates / 32][TrellisLanes]uint32
	// laneWords holds a number for each lane.
	laneWords = [TrellisLanes]uint32
)

// nextLaneState returns the state of a lane after the integer v, which has the parity of state.
func nextLaneState(state, v uint32) uint32 { return state>>1 ^ oddFlips&-(v&1) ^ twoFlips&-(v>>1&1) }

// wayInto returns the state that leads to s by an integer whose second bit is choice, and that integer modulo 4.
func wayInto(s, choice uint32) (from, class uint32) {
	parity := s / (laneStates / 2)
	return (s^oddFlips&-parity^twoFlips&-choice)<<1 | parity, choice<<1 | parity
}

// InterleavedViterbi is [Viterbi] for an interleaved trellis. It holds scratch space, and its zero value is ready for use.
type InterleavedViterbi struct {
	choices [blockRows + lookahead]rowChoices
	targets [(blockRows + lookahead) * TrellisLanes]float32
	costs   [2]laneCosts
}

// Search sets v, which has whole rows, to the allowed sequence that is nearest to the targets, with oddCost,
// from -1 to 1, added for each odd integer. The function targets fills a slice with those from an index on.
func (s *InterleavedViterbi) Search(v []int32, oddCost float32, targets func(dst []float32, from int)) {
	var states laneWords
	odd := int16(math.Round(costUnit * float64(max(-1, min(oddCost, 1)))))
	for at := 0; at < len(v); at += blockRows * TrellisLanes {
		n := min(len(s.targets), len(v)-at)
		rows, settled := n/TrellisLanes, min(n/TrellisLanes, blockRows)
		targets(s.targets[:n], at)
		for state := range s.costs[0] {
			for lane, start := range states {
				if s.costs[0][state][lane] = unreachable; uint32(state) == start {
					s.costs[0][state][lane] = 0
				}
			}
		}
		advanceLanes(s.choices[:rows], s.targets[:n], &s.costs, odd)
		states = s.costs[rows%2].cheapest()
		traceLanes(v[at+settled*TrellisLanes:], s.choices[settled:rows], &states)
		first := states
		traceLanes(v[at:], s.choices[:settled], &first)
		nearestInClasses(v[at:at+settled*TrellisLanes], s.targets[:])
	}
}

// cheapest returns the state of least cost in each lane.
func (c *laneCosts) cheapest() (states laneWords) {
	for state := range c {
		for lane, best := range states {
			if c[state][lane] < c[best][lane] {
				states[lane] = uint32(state)
			}
		}
	}
	return states
}

// advanceLanesPortable advances the cheapest paths by a row for each element of choices. It starts from costs[0],
// and leaves the result in costs[len(choices) mod 2]. Costs are kept relative to that of state 0.
//
// It works on four lanes at a time, as the 16-bit fields of a word. Each field holds a cost plus 2^15,
// which never leaves its range, so that words can be added and subtracted whole.
func advanceLanesPortable(choices []rowChoices, targets []float32, costs *[2]laneCosts, oddCost int16) {
	const topBits = 0x8000_8000_8000_8000
	for first := 0; first < TrellisLanes; first += 4 {
		old, next := new([laneStates]uint64), new([laneStates]uint64)
		for s := range old {
			for field := range 4 {
				old[s] |= uint64(uint16(costs[0][s][first+field])^0x8000) << (16 * field)
			}
		}
		for r := range choices {
			var step [4]uint64
			for field, u := range targets[r*TrellisLanes+first:][:4] {
				// The phase is the target modulo 4, in 16 bits, so that distances wrap around as the classes do.
				fours := float64(u * 0.25)
				phase := int16(min(int32(math.RoundToEven((fours-math.RoundToEven(fours))*(1<<16))), math.MaxInt16))
				base := int64(int16(old[0]>>(16*field) ^ 0x8000))
				for class := range step {
					e := int64(phase - int16(class<<14))
					step[class] += uint64(e*e/(1<<28/costUnit)+int64(class&1)*int64(oddCost)-base) << (16 * field)
				}
			}
			var chosen [laneStates / 16]uint64
			for group := range chosen {
				parity := uint32(group) / (laneStates / 32)
				lowStep, highStep, bits := step[parity%2], step[parity%2+2], uint64(0)
				for s := 16 * uint32(group); s < 16*uint32(group+1); s++ {
					from, _ := wayInto(s, 0)
					low, high := old[from%laneStates]+lowStep, old[(from^twoFlips<<1)%laneStates]+highStep
					less := topBits &^ (high - low + topBits)
					next[s%laneStates], bits = low^(low^high)&(less<<1-less>>15), bits>>1|less
				}
				chosen[group] = bits
			}
			for half := range choices[r] {
				for field := range 4 {
					choices[r][half][first+field] = uint32(uint16(chosen[2*half]>>(16*field))) | uint32(chosen[2*half+1]>>(16*field))<<16
				}
			}
			old, next = next, old
		}
		for s, word := range old {
			for field := range 4 {
				costs[len(choices)%2][s][first+field] = int16(word>>(16*field) ^ 0x8000)
			}
		}
	}
}

// traceLanesPortable follows the choices backwards from the states, and sets the integers modulo 4 on the way.
func traceLanesPortable(classes []int32, choices []rowChoices, states *laneWords) {
	for r := len(choices) - 1; r >= 0; r-- {
		for lane, s := range states {
			from, class := wayInto(s, choices[r][s/32][lane]>>(s%32)&1)
			states[lane], classes[r*TrellisLanes+lane] = from, int32(class)
		}
	}
}
