package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// TestTrainingKernels checks each kernel against its definition, at every length of tail, and that
// it writes nothing past its slice.
func TestTrainingKernels(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	normal := func(n int) []float64 {
		x := make([]float64, n)
		for i := range x {
			x[i] = rng.NormFloat64()
		}
		return x
	}
	near := func(name string, got, want, tol float64) {
		t.Helper()
		if !(math.Abs(got-want) <= tol) {
			t.Fatalf("%s = %v, want %v", name, got, want)
		}
	}
	for n := range 80 {
		x, y := normal(n), normal(n+1)
		packed, index := make([]Decimal, n), make([]uint32, n)
		wide, positive := make([]float64, n), make([]float64, n)
		var product, sum float64
		for i := range x {
			product += x[i] * y[i]
			sum += y[i]
			index[i] = uint32(i)
			packed[i] = NewDecimal(rng.Int32N(2*MaxMantissa)-MaxMantissa, rng.IntN(MaxPlaces+1))
			wide[i] = x[i] * math.Pow(10, float64(i%5-1))
			positive[i] = math.Exp(x[i] * math.Pow(10, float64(i%6-3)))
		}
		for _, v := range wide {
			near("RoughExp", RoughExp(v)/math.Exp(min(max(v, -300), 300)), 1, 1e-10)
		}
		near("Dot", Dot(x, y), product, 1e-13)
		count, first, second := make([]float64, n+1), make([]float64, n+1), make([]float64, n+1)
		Moments(3, append([]float64{0}, x...), count, first, second)
		near("count of a zero", count[0], 0, 0)
		for i, v := range x {
			near("count", count[i+1], 1, 0)
			near("sum", first[i+1], 3*v, 0)
			near("square", second[i+1], 3*v*v, 1e-14)
		}
		sums := make([]float64, MomentsWidth*n)
		SparseMoments([]float64{9, 3}, []uint32{5, 5, uint32(5 + n)}, index, x, sums)
		for i := range x {
			for k, want := range []float64{1, first[i+1], second[i+1]} {
				near("SparseMoments", sums[MomentsWidth*i+k], want, 1e-14)
			}
		}
		near("AbsSum", AbsSum(x), absSumPortable(x), 1e-13)
		rows, scores, moved := normal(5*n), make([]float64, 5), slices.Clone(y)
		DenseScores(scores, rows, x)
		for i, z := range scores {
			near("DenseScores", z, dotPortable(x, rows[i*n:]), 1e-13)
		}
		DenseAccumulate([]float64{2, 3}, []int{n, 4 * n}, rows, moved[:n])
		for j := range n {
			near("DenseAccumulate", moved[j], y[j]+2*rows[n+j]+3*rows[4*n+j], 1e-13)
		}
		near("DenseAccumulate past the end", moved[n], y[n], 0)
		near("Sum", Sum(y[:n]), sum, 1e-13)
		if below := make([]float64, n); n > 0 { // a lane past the end must not count as 0
			Affine(below, 1, x, -10)
			near("Largest", Largest(below), slices.Max(below), 0)
		}
		width := Lanes * (1 + n%13)
		w, z, outer := normal(width*n), make([]float64, width), make([]float64, width*n)
		GatherRows(z, index, x, w)
		ScatterRows(z, index, x, outer)
		for c := range z {
			want := 0.0
			for i, v := range x {
				want += v * w[width*i+c]
				near("ScatterRows", outer[width*i+c], v*z[c], 0)
			}
			near("GatherRows", z[c], want, 1e-13)
		}
		h := make([]float64, n*n)
		OuterProduct(3, index, x, h, n)
		for i := range x {
			for j := i; j < n; j++ {
				near("OuterProduct", h[i*n+j], 3*x[i]*x[j], 1e-14)
			}
		}
		labels, got, want := make([]float64, n), make([]float64, 3*n), make([]float64, 3*n)
		for i := range labels {
			labels[i] = math.Copysign(1, y[i])
		}
		same := func(name string, slack float64) {
			for i := range got {
				near(name, got[i], want[i], 1e-14*math.Abs(want[i])+slack)
			}
		}
		Logistic(labels, wide, got, got[n:], got[2*n:])
		logisticPortable(labels, wide, want, want[n:], want[2*n:])
		same("Logistic", 0)
		p := Piecewise{Limit: 1, Softness: float64(n%3) / 2, Epsilon: float64(n%5) / 9, Width: float64(n%7) / 9, OneSided: n%2 == 0}
		p.Evaluate(labels, x, y, got, got[n:], got[2*n:])
		piecewisePortable(&p, labels, x, y, want, want[n:], want[2*n:])
		same("Piecewise", 1e-14)
		for i, v := range x { // t, then p, then the scratch space
			got[i], got[n+i] = -math.Abs(v), math.Exp(-math.Abs(v))
		}
		copy(want, got)
		total, slope := softmaxSystemPortable(3, y, want[:n], want[n:], want[2*n:])
		largest := softmaxMovePortable(3, (1-total)/slope, y, want[:n], want[n:], want[2*n:])
		near("SoftmaxStep's size", SoftmaxStep(3, y, got[:n], got[n:], got[2*n:]), largest, 1e-13)
		same("SoftmaxStep", 1e-13)
		singles := make([]float32, n)
		Narrow(singles, x, 1)
		for name, c := range map[string]struct {
			run  func(out []float64)
			want func(i int) float64
		}{
			"Axpy":        {func(out []float64) { Axpy(2, x, out) }, func(i int) float64 { return y[i] + 2*x[i] }},
			"AxpySingles": {func(out []float64) { AxpySingles(2, singles, out) }, func(i int) float64 { return y[i] + 2*float64(singles[i]) }},
			"Affine":      {func(out []float64) { Affine(out, 2, x, 3) }, func(i int) float64 { return 2*x[i] + 3 }},
			"Combine":     {func(out []float64) { Combine(out, 2, x, 4, out) }, func(i int) float64 { return 2*x[i] + 4*y[i] }},
			"Multiply":    {func(out []float64) { Multiply(out, x, y) }, func(i int) float64 { return x[i] * y[i] }},
			"Unpack":      {func(out []float64) { Unpack(out, packed) }, func(i int) float64 { return packed[i].Float() }},
			"Exp":         {func(out []float64) { Exp(out[:copy(out, wide)]) }, func(i int) float64 { return math.Exp(min(max(wide[i], -600), 700)) }},
			"Log":         {func(out []float64) { Log(out[:copy(out, positive)]) }, func(i int) float64 { return math.Log(positive[i]) }},
		} {
			out := slices.Clone(y)
			c.run(out)
			for i := range n {
				near(name, out[i], c.want(i), 1e-15*math.Abs(c.want(i)))
			}
			near(name+" past the end", out[n], y[n], 0)
		}
	}
	for range 100 {
		m, n, k := rng.IntN(20), Lanes*rng.IntN(8), rng.IntN(9)
		a := Strided{normal(m * k), k, 1}
		if rng.IntN(2) == 0 {
			a.Row, a.Col = 1, m
		}
		b, c := normal(k*(n+1)), normal(m*(n+3))
		want := slices.Clone(c)
		for i := range m {
			for j := range n {
				for l := range k {
					want[i*(n+3)+j] += a.Data[i*a.Row+l*a.Col] * b[l*(n+1)+j]
				}
			}
		}
		MulAdd(c, n+3, a, b, n+1, m, n, k)
		for i := range c {
			near("MulAdd", c[i], want[i], 1e-13)
		}
	}
}
