//go:build !noasm

package kernel

func unpackMasked(dst []float64, packed []Decimal, m *Mask, lo int) {
	n := len(dst) &^ 15
	used := m.Rank(lo+n) - m.Rank(lo)
	// A long run is part of a pass in order, and reads ahead. A short one is a single row, anywhere.
	ahead := 0
	if n >= 700 {
		ahead = 4096
	}
	switch {
	case n == 0 || used+MaskSlack > cap(packed) || !useAVX2:
		n, used = 0, 0
	case useAVX512:
		unpackMaskedAVX512(&dst[0], firstDecimal(packed), &m.words[0], lo, n, ahead, &tenths)
	default:
		unpackMaskedAVX2(&dst[0], firstDecimal(packed), &m.words[0], lo, n, ahead, &tenths)
	}
	unpackMaskedPortable(dst[n:], packed[used:], m, lo+n)
}
