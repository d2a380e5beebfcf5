package kernel

import "math"

// These kernels give the same bits on every platform.

// FlipSigns multiplies x[i] by c, and by -1 if bit i of signs is set.
func FlipSigns(x []float32, signs []uint64, c float32) { flipSigns(x, signs[:(len(x)+63)/64], c) }

func flipSignsPortable(x []float32, signs []uint64, c float32) {
	for i, v := range x {
		x[i] = math.Float32frombits(math.Float32bits(v*c) ^ uint32(signs[i>>6]>>(i&63))<<31)
	}
}

// Butterfly sets a and b to c (a + b) and c (a - b).
func Butterfly(a, b []float32, c float32) { butterfly(a, b[:len(a)], c) }

func butterflyPortable(a, b []float32, c float32) {
	for i, v := range b[:len(a)] {
		a[i], b[i] = (a[i]+v)*c, (a[i]-v)*c
	}
}

// Hadamard applies the Walsh-Hadamard transform, unscaled, to x, whose length is a power of two.
func Hadamard(x []float32) { hadamard(x, nil, 1) }

// SignedHadamard is FlipSigns followed by Hadamard, in one pass fewer.
func SignedHadamard(x []float32, signs []uint64, c float32) { hadamard(x, signs[:(len(x)+63)/64], c) }

// hadamardPortable does its stages by rising stride, two at a time.
func hadamardPortable(x []float32, signs []uint64, c float32) {
	if signs != nil {
		flipSignsPortable(x, signs, c)
	}
	stride := 1
	for ; 4*stride <= len(x); stride *= 4 {
		for at := 0; at < len(x); at += 4 * stride {
			for i := at; i < at+stride; i++ {
				p, q, r, s := &x[i], &x[i+stride], &x[i+2*stride], &x[i+3*stride]
				a, b, c, d := *p+*q, *p-*q, *r+*s, *r-*s
				*p, *q, *r, *s = a+c, b+d, a-c, b-d
			}
		}
	}
	if stride < len(x) {
		butterflyPortable(x[:stride], x[stride:], 1)
	}
}
