package mask

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

// Rotate applies the random orthogonal matrix that the key chooses, which leaves the values of any vector
// about equally large. With p the largest power of two up to the length, it gives the first p values random
// signs and the Walsh-Hadamard transform. If there are more, it does the same for the last p, and replaces
// the two halves by their sum and difference.
//
// The codecs' rotation is in float32. This one is in float64, because the members and the root each undo
// it, on the parts and on their sum, and a certificate must allow for any difference.
func Rotate(x []float64, key uint64) {
	n, p := len(x), 1<<bits.Len(uint(len(x)))>>1
	flipSigns(x[:p], key, 0)
	hadamard(x[:p])
	if p < n {
		flipSigns(x[n-p:], key, 1)
		hadamard(x[n-p:])
		mixHalves(x)
	}
}

// Unrotate undoes [Rotate].
func Unrotate(x []float64, key uint64) {
	n, p := len(x), 1<<bits.Len(uint(len(x)))>>1
	if p < n {
		mixHalves(x)
		hadamard(x[n-p:])
		flipSigns(x[n-p:], key, 1)
	}
	hadamard(x[:p])
	flipSigns(x[:p], key, 0)
}

// RotationError bounds the rounding error of scaling n values and rotating them, relative to their norm.
// There are two transforms of log2 n stages and a few more steps. Each errs by at most 2^-53, and a
// factor of 2 is to spare.
func RotationError(n int) float64 { return float64(2*bits.Len(uint(n))+12) * 0x1p-52 }

// flipSigns also scales x, so that the transform keeps its norm.
func flipSigns(x []float64, key, series uint64) {
	random, scale := rand.NewPCG(key, series), 1/math.Sqrt(float64(len(x)))
	var signs uint64
	for i, v := range x {
		if i%64 == 0 {
			signs = random.Uint64()
		}
		x[i] = math.Float64frombits(math.Float64bits(v*scale) ^ signs<<63)
		signs >>= 1
	}
}

// hadamard applies the unscaled transform by quarters, which keeps most of the work in the cache.
func hadamard(x []float64) {
	switch n := len(x); {
	case n == 2:
		x[0], x[1] = x[0]+x[1], x[0]-x[1]
	case n >= 4:
		a, b, c, d := x[:n/4], x[n/4:n/2], x[n/2:n/4*3], x[n/4*3:]
		if n > 4 {
			hadamard(a)
			hadamard(b)
			hadamard(c)
			hadamard(d)
		}
		b, c, d = b[:len(a)], c[:len(a)], d[:len(a)]
		for i := range a {
			p, q, r, s := a[i]+b[i], a[i]-b[i], c[i]+d[i], c[i]-d[i]
			a[i], b[i], c[i], d[i] = p+r, q+s, p-r, q-s
		}
	}
}

func mixHalves(x []float64) {
	half := len(x) / 2
	a, b := x[:half], x[len(x)-half:]
	for i, v := range b {
		a[i], b[i] = (a[i]+v)*(math.Sqrt2/2), (a[i]-v)*(math.Sqrt2/2)
	}
}
