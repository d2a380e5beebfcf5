//go:build !amd64 || noasm

package kernel

func unpackMasked(dst []float64, packed []Decimal, m *Mask, lo int) {
	unpackMaskedPortable(dst, packed, m, lo)
}
