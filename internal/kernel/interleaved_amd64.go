//go:build !noasm

package kernel

import (
	"math/bits"
	"sync"
)

func advanceLanes(choices []rowChoices, targets []float32, costs *[2]laneCosts, oddCost int16) {
	if useAVX2 {
		advanceLanesAVX2(&choices[0][0][0], targets, &costs[0][0][0], uint32(uint16(oddCost)))
	} else {
		advanceLanesPortable(choices, targets, costs, oddCost)
	}
}

func traceLanes(classes []int32, choices []rowChoices, states *laneWords) {
	if useAVX2 && len(choices) > 0 {
		traceLanesAVX2(classes[:len(choices)*TrellisLanes], &choices[0][0][0], states)
	} else {
		traceLanesPortable(classes, choices, states)
	}
}

// wordShuffles returns two byte shuffles for each subset of eight lanes. The first gathers those lanes' words
// at the end of a register. The second deals a register's first words out to those lanes, and zeros to the rest.
var wordShuffles = sync.OnceValue(func() *[2][256][8]uint16 {
	var shuffles [2][256][8]uint16
	word := func(i int) uint16 { return 0x0100 + 0x0202*uint16(i) }
	for subset := range uint(256) {
		rank := 0
		for lane := range 8 {
			if shuffles[1][subset][lane] = 0x8080; subset>>lane&1 != 0 {
				shuffles[0][subset][8-bits.OnesCount(subset)+rank], shuffles[1][subset][lane] = word(lane), word(rank)
				rank++
			}
		}
	}
	return &shuffles
})

func ransEncode(room []byte, v []int32, m *RANSModel, coders *laneWords) int {
	if !useAVX2 {
		return ransEncodePortable(room, v, m, coders)
	}
	return ransEncodeAVX2(room, v, &m.Slots, m.LowBits, m.Half, coders, &wordShuffles()[0])
}

// ransDecode takes whole rows for as long as the words are sure to last. It returns the values and bytes that it took.
func ransDecode(y []float32, words []byte, m *RANSModel, index *ransIndex, lanes *ransLanes) (done, used int) {
	if !useAVX2 {
		return 0, 0
	}
	y = y[:whole(len(y), TrellisLanes)]
	return ransDecodeAVX2(y, words, &m.Slots, &index[0], m.LowBits, m.Half, &lanes.coders, &lanes.states, &wordShuffles()[1])
}
