//go:build !noasm

package kernel

import "unsafe"

// Source is some arrays that rows are loaded from, with the kernel that suits them.
type Source struct {
	Stored
	index, values array
	// readable is how many positions the kernel may read, which is up to Lanes past a row's end.
	readable int
	load     rowLoader
}

type array struct {
	first unsafe.Pointer
	size  int // of an element
}

func (a array) at(position int) *byte { return (*byte)(unsafe.Add(a.first, position*a.size)) }

// address is at for a position that may lie past the end.
func (a array) address(position int) uintptr { return uintptr(a.first) + uintptr(position*a.size) }

func arrayOf[T any](s []T) (a array, readable int) {
	return array{unsafe.Pointer(unsafe.SliceData(s)), int(unsafe.Sizeof(s[0]))}, cap(s)
}

type rowLoader func(index []uint32, values *float64, fromIndex, fromValues *byte, aheadIndex, aheadValues uintptr, aheadLength int,
	tenths *[16]float64) (float64, uint32)

// These list the loaders of ones, Decimals, Floats and Singles, for long and then for short columns.
var (
	rowLoadersAVX512 = [2][4]rowLoader{
		{loadOnes32AVX512, loadDecimals32AVX512, loadFloats32AVX512, loadSingles32AVX512},
		{loadOnes16AVX512, loadDecimals16AVX512, loadFloats16AVX512, loadSingles16AVX512},
	}
	rowLoadersAVX2 = [2][4]rowLoader{
		{loadOnes32AVX2, loadDecimals32AVX2, loadFloats32AVX2, loadSingles32AVX2},
		{loadOnes16AVX2, loadDecimals16AVX2, loadFloats16AVX2, loadSingles16AVX2},
	}
)

// NewSource prepares to load rows from some arrays.
func NewSource(stored Stored) Source {
	s, all := Source{Stored: stored}, widest(rowLoadersAVX512, rowLoadersAVX2, [2][4]rowLoader{})
	loaders := all[0]
	s.index, s.readable = arrayOf(s.Long)
	if s.Short != nil {
		loaders = all[1]
		s.index, s.readable = arrayOf(s.Short)
	}
	kind, readable := 0, s.readable
	switch s.values = s.index; {
	case s.Decimals != nil:
		kind = 1
		s.values, readable = arrayOf(s.Decimals)
	case s.Floats != nil:
		kind = 2
		s.values, readable = arrayOf(s.Floats)
	case s.Singles != nil:
		kind = 3
		s.values, readable = arrayOf(s.Singles)
	}
	s.load, s.readable = loaders[kind], min(s.readable, readable)
	return s
}

func loadRow(r *Row, row, ahead *Place) bool {
	s := row.Source
	if s.load == nil || row.Lo < 0 || row.Hi+Lanes > s.readable {
		return false
	}
	r.Square, r.largest = s.load(r.Index, unsafe.SliceData(r.Values), s.index.at(row.Lo), s.values.at(row.Lo),
		ahead.Source.index.address(ahead.Lo), ahead.Source.values.address(ahead.Lo), min(ahead.Hi-ahead.Lo, Followed), &tenths)
	return true
}

func rowDot(index []uint32, values, w []float64) float64 {
	if useAVX2 {
		return rowDotFMA(index, unsafe.SliceData(values), unsafe.SliceData(w))
	}
	return rowDotPortable(index, values, w)
}

func rowAxpy(a float64, index []uint32, values, w []float64) {
	if useAVX2 && len(index) > 0 {
		rowAxpyFMA(a, index, unsafe.SliceData(values), unsafe.SliceData(w))
	} else {
		rowAxpyPortable(a, index, values, w)
	}
}

func rowScale(scaled []float64, index []uint32, values []float64, levels []uint8, table *[256]float64) float64 {
	if useAVX2 {
		return rowScaleFMA(unsafe.SliceData(scaled), index, unsafe.SliceData(values), unsafe.SliceData(levels), table)
	}
	return rowScalePortable(scaled, index, values, levels, table)
}

// PrefetchWeights asks for the row's weights, which are stride apart in w, and for its levels unless those are nil.
func (r *Row) PrefetchWeights(w []float64, stride int, levels []uint8) {
	if levels == nil {
		rowPrefetch(r.Index, unsafe.SliceData(w), stride)
	} else {
		rowPrefetchLevels(r.Index, unsafe.SliceData(w), stride, unsafe.SliceData(levels))
	}
}

// wholeVectors returns how many of n columns the kernels convert. They take 16 at a time.
func wholeVectors(n int) int {
	if !useAVX2 {
		return 0
	}
	return n &^ 15
}

func lengthen(dst []uint32, src []uint16) {
	n := wholeVectors(len(src))
	if n > 0 {
		lengthenAVX2(&dst[0], src[:n])
	}
	lengthenPortable(dst[n:], src[n:])
}

func shorten(dst []uint16, src []uint32) {
	n := wholeVectors(len(src))
	if n > 0 {
		shortenAVX2(&dst[0], src[:n])
	}
	shortenPortable(dst[n:], src[n:])
}
