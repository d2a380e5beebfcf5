package kernel

import "math"

// FlipSigns multiplies x[i] by c, and by -1 if bit i of signs is set.
func FlipSigns(x []float32, signs []uint64, c float32) {
	for i, v := range x {
		x[i] = math.Float32frombits(math.Float32bits(v*c) ^ uint32(signs[i>>6]>>(i&63))<<31)
	}
}

// Butterfly sets a and b to c (a + b) and c (a - b).
func Butterfly(a, b []float32, c float32) {
	for i, v := range b[:len(a)] {
		a[i], b[i] = (a[i]+v)*c, (a[i]-v)*c
	}
}

// Hadamard applies the Walsh-Hadamard transform, unscaled, to x, whose length is a power of two.
func Hadamard(x []float32) {
	for stride := 1; stride < len(x); stride *= 2 {
		for at := 0; at < len(x); at += 2 * stride {
			Butterfly(x[at:at+stride], x[at+stride:], 1)
		}
	}
}

// SignedHadamard is FlipSigns followed by Hadamard.
func SignedHadamard(x []float32, signs []uint64, c float32) {
	FlipSigns(x, signs, c)
	Hadamard(x)
}
