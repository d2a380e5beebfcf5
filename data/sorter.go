package data

import (
	"math/bits"
	"slices"
)

// A rowSorter puts sparse rows in order with a sparse accumulator: it scatters a row over a dense one,
// and gathers it from there. The columns are found again through a bitmap, and that bitmap's non-zero
// words through a second one, which is several times faster than comparing them.
type rowSorter struct {
	sums         []float64
	marks, words []uint64
}

// wordsPerValue is about how many words of a bitmap can be scanned in the time that sorting by
// comparison takes for one value.
const wordsPerValue = 32

// sort orders a row by column, adds up the values that share a column, and drops the zeros. It returns
// the row's new length, and a column that it held twice or else -1.
func (s *rowSorter) sort(cols int, index []uint32, values []float64) (n, repeat int) {
	if len(s.sums) < cols {
		*s = rowSorter{make([]float64, cols), make([]uint64, cols>>6+1), make([]uint64, cols>>12+1)}
	}
	repeat = -1
	for k, j := range index {
		if s.marks[j>>6]>>(j&63)&1 != 0 {
			repeat = int(j)
			s.sums[j] += values[k]
			continue
		}
		s.sums[j] = values[k]
		s.marks[j>>6] |= 1 << (j & 63)
		s.words[j>>12] |= 1 << (j >> 6 & 63)
	}
	for _, j := range s.takeMarked(index) {
		if v := s.sums[j]; v != 0 {
			index[n], values[n] = j, v
			n++
		}
	}
	return n, repeat
}

// takeMarked overwrites index, whose columns are marked, with each of them once and in rising order.
// It clears the marks.
func (s *rowSorter) takeMarked(index []uint32) []uint32 {
	if len(s.words) > wordsPerValue*len(index) {
		for _, j := range index {
			s.marks[j>>6], s.words[j>>12] = 0, 0
		}
		slices.Sort(index)
		return slices.Compact(index)
	}
	index = index[:0]
	for high, words := range s.words {
		for ; words != 0; words &= words - 1 {
			word := high<<6 + bits.TrailingZeros64(words)
			for marks := s.marks[word]; marks != 0; marks &= marks - 1 {
				index = append(index, uint32(word<<6+bits.TrailingZeros64(marks)))
			}
			s.marks[word] = 0
		}
	}
	clear(s.words)
	return index
}
