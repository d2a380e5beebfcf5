package kernel

import "math"

//go:generate go run -C _generate ./train -out ../train_amd64.s -stubs ../train_stubs_amd64.go -pkg kernel

// Dot returns the inner product of x with the first len(x) values of y.
func Dot(x, y []float64) float64 { return dot(x, y[:len(x)]) }

// Axpy adds a*x to the first len(x) values of y.
func Axpy(a float64, x, y []float64) { axpy(a, x, y[:len(x)]) }

// AxpySingles is Axpy for an x in float32.
func AxpySingles(a float64, x []float32, y []float64) { axpySingles(a, x, y[:len(x)]) }

func axpySinglesPortable(a float64, x []float32, y []float64) {
	for i, v := range x {
		y[i] += a * float64(v)
	}
}

// DenseScores sets z[i] to the inner product of w with row i of x, whose rows have len(w) values.
func DenseScores(z, x, w []float64) {
	for i := denseScorePairs(z, x[:len(z)*len(w)], w); i < len(z); i++ {
		z[i] = Dot(w, x[i*len(w):])
	}
}

// DenseAccumulate adds a[k] times the row of x that starts at starts[k] to u, whose length the rows have. The starts rise.
func DenseAccumulate(a []float64, starts []int, x, u []float64) {
	if len(starts) > 0 && !denseAccumulate(a[:len(starts)], starts, x[:starts[len(starts)-1]+len(u)], u) {
		for k, start := range starts {
			axpyPortable(a[k], x[start:][:len(u)], u)
		}
	}
}

// Multiply sets dst[i] to x[i]*y[i].
func Multiply(dst, x, y []float64) { multiply(dst[:len(x)], x, y[:len(x)]) }

// Exp replaces each x by its exponential, after clamping it to [-600, 700] so that the result is
// finite and products with it do not become subnormal.
func Exp(x []float64) { exp(x) }

// Log replaces each x, which must be positive, normal and finite, by its logarithm.
func Log(x []float64) { log(x) }

// Moments adds weight*x to sum, weight*x*x to square, and 1 to count wherever x is not zero.
// (A subnormal x counts for less.)
func Moments(weight float64, x, count, sum, square []float64) {
	moments(weight, x, count[:len(x)], sum[:len(x)], square[:len(x)])
}

func momentsPortable(weight float64, x, count, sum, square []float64) {
	for i, v := range x {
		count[i] += min(1, math.Abs(v)*math.MaxFloat64)
		sum[i] += weight * v
		square[i] += weight * v * v
	}
}

func dotPortable(x, y []float64) float64 {
	var s0, s1, s2, s3 float64
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0 += x[0] * y[0]
		s1 += x[1] * y[1]
		s2 += x[2] * y[2]
		s3 += x[3] * y[3]
	}
	for i, v := range x {
		s0 += v * y[i]
	}
	return (s0 + s1) + (s2 + s3)
}

func axpyPortable(a float64, x, y []float64) {
	y = y[:len(x)]
	for i, v := range x {
		y[i] += a * v
	}
}

func multiplyPortable(dst, x, y []float64) {
	for i, v := range x {
		dst[i] = v * y[i]
	}
}

func expPortable(x []float64) {
	for i, v := range x {
		x[i] = math.Exp(min(max(v, -600), 700))
	}
}

func logPortable(x []float64) {
	for i, v := range x {
		x[i] = math.Log(v)
	}
}
