//go:build !noasm

package kernel

import "golang.org/x/sys/cpu"

// FastRounding reports whether a [RoundedPanel] is faster than float64 on this processor.
func FastRounding() bool { return useAVX2 }

func addSquares(sums, x []float64) {
	widest(addSquaresAVX512, addSquaresAVX2, addSquaresPortable)(sums, x)
}

func roundPair(pairs []uint32, stripSize int, x, y, factors []float64) {
	widest(roundPairAVX512, roundPairAVX2, roundPairPortable)(pairs, stripSize, x, y, factors)
}

// roundedTiles is roundedProductsPortable, and reports whether it could.
func roundedTiles(c []float64, stride int, pairs []uint32, scales []float64, n, depth int) bool {
	for first := 0; first < n && useAVX2; {
		tile, height, strips := rounded4x16AVX2, 4, 1
		if left := (n - first + Strip - 1) / Strip; useAVX512 && cpu.X86.HasAVX512VNNI && left >= 2 {
			tile, height, strips = rounded8x48AVX512, 8, 3
			if left == 2 || left == 4 {
				tile, strips = rounded8x32AVX512, 2
			}
		}
		next := first + strips*Strip
		for i := 0; i < min(next, n); i += height {
			tile(&c[i*stride+first], 8*stride, &pairs[i/Strip*depth*Strip+i%Strip], &pairs[first*depth], depth, &scales[i], &scales[first])
		}
		first = next
	}
	return useAVX2
}
