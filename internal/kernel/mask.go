package kernel

import "math/bits"

//go:generate go run -C _generate ./mask -out ../mask_amd64.s -stubs ../mask_stubs_amd64.go -pkg kernel

// A Mask marks the cells of an array that are not zero, so that only those need be stored.
type Mask struct {
	words []uint64
	// before counts the marks before each word.
	before []uint32
}

// MaskSlack is the spare capacity that packed values need for the fastest Unpack.
const MaskSlack = 16

// NewMask marks the cells of sparse rows that are laid end to end, each of the given width. Row i has
// the columns in index up to position ends[i], rising.
func NewMask(arena *Arena, ends, index []uint32, width int) *Mask {
	size := len(ends)*width/64 + 2
	words, before := Take[uint64](arena, size), Take[uint32](arena, size)
	lo, at, word := uint32(0), uint(0), uint64(0)
	for i, hi := range ends {
		first := uint(i * width)
		for _, j := range index[lo:hi] {
			cell := first + uint(j)
			if cell/64 != at {
				word = 0
			}
			at, word = cell/64, word|1<<(cell%64) // the open word stays in a register
			words[at] = word
		}
		lo = hi
	}
	for w, word := range words[:size-1] {
		before[w+1] = before[w] + uint32(bits.OnesCount64(word))
	}
	return &Mask{words, before}
}

// Has reports whether a cell is marked.
func (m *Mask) Has(cell int) bool { return m.words[cell>>6]>>(cell&63)&1 != 0 }

// Rank counts the marks before a cell, which is its position among the packed values.
func (m *Mask) Rank(cell int) int {
	return int(m.before[cell>>6]) + bits.OnesCount64(m.words[cell>>6]&(1<<(cell&63)-1))
}

// AppendMarked appends, less lo, the marked cells from lo to hi-1.
func (m *Mask) AppendMarked(out []uint32, lo, hi int) []uint32 {
	for at := lo; at < hi; at = (at | 63) + 1 {
		word := m.words[at>>6] >> (at & 63)
		if hi-at < 64 {
			word &= 1<<(hi-at) - 1
		}
		for ; word != 0; word &= word - 1 {
			out = append(out, uint32(at-lo+bits.TrailingZeros64(word)))
		}
	}
	return out
}

// Unpack fills dst with the values of the cells from lo on, given those of all the marked cells.
func (m *Mask) Unpack(dst []float64, packed []Decimal, lo int) {
	unpackMasked(dst, packed[m.Rank(lo):], m, lo)
}

func unpackMaskedPortable(dst []float64, packed []Decimal, m *Mask, lo int) {
	clear(dst)
	for at, hi := lo, lo+len(dst); at < hi; at = (at | 63) + 1 {
		for word := m.words[at>>6] >> (at & 63); word != 0; word &= word - 1 {
			cell := at - lo + bits.TrailingZeros64(word)
			if cell >= len(dst) {
				return
			}
			dst[cell], packed = packed[0].Float(), packed[1:]
		}
	}
}
