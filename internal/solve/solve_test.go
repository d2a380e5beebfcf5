package solve

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

func normal(rng *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}

func near(t *testing.T, name string, got, want []float64, tol float64) {
	t.Helper()
	for k := range want {
		if !(math.Abs(got[k]-want[k]) <= tol*(1+math.Abs(want[k]))) {
			t.Fatalf("%s[%d] = %v, want %v", name, k, got[k], want[k])
		}
	}
}

// randomShard draws rows with this share of non-zeros, each of which is value of a normal number.
func randomShard(t *testing.T, rng *rand.Rand, rows, columns, outputs int, density float64, value func(float64) float64) *Shard {
	cells := normal(rng, rows*columns)
	for k, x := range cells {
		if cells[k] = 0; rng.Float64() < density {
			cells[k] = value(x)
		}
	}
	x, err := data.FromDense(rows, columns, cells)
	if err != nil {
		t.Fatal(err)
	}
	s := NewShard(x, outputs, 3)
	s.Loss = problem.Softmax(outputs)
	for range rows {
		s.Y, s.Weight = append(s.Y, float64(rng.IntN(outputs))), append(s.Weight, 2*rng.Float64()/float64(rows))
		if outputs == 1 {
			s.Loss, s.Y[len(s.Y)-1] = problem.Logistic{}, float64(2*rng.IntN(2)-1)
		}
	}
	return s
}

// TestDerivatives checks the gradient against differences of the loss, and the Hessian against differences
// of the gradient, for each layout of the matrix.
func TestDerivatives(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	values := []func(float64) float64{
		func(x float64) float64 { return x },
		func(x float64) float64 { return math.Round(100*x) / 100 },
		func(float64) float64 { return 1 },
	}
	for _, outputs := range []int{1, 3} {
		for _, density := range []float64{0.08, 0.6, 1} {
			for _, value := range values {
				const columns, h = 40, 1e-5
				s := randomShard(t, rng, 3000, columns, outputs, density, value)
				w, step, u, before, after := normal(rng, s.Size()), make([]float64, s.Size()), make([]float64, s.Size()), make([]float64, s.Size()), make([]float64, s.Size())
				var coordinates []Coordinate
				var along []float64
				for c := range outputs {
					for j := c % 2; j <= columns; j += 2 {
						step[j*outputs+c] = rng.NormFloat64()
						coordinates, along = append(coordinates, Coordinate{j, c}), append(along, step[j*outputs+c])
					}
				}
				at := func(length float64, u []float64) float64 {
					moved := slices.Clone(w)
					kernel.Axpy(length, step, moved)
					return s.Evaluate(moved, u, Smoothing{}).Loss
				}
				slope := (at(h, after) - at(-h, before)) / (2 * h)
				at(0, u)
				near(t, "slope", []float64{-kernel.Dot(u, step)}, []float64{slope}, 1e-7)

				var hessian Symmetric
				packed, _, _ := (&Hessians{Shard: s}).Form(coordinates, 0, 0)
				hessian.SetPacked(len(coordinates), packed)
				hessian.Mirror()
				for k, c := range coordinates {
					position := c.Column*outputs + c.Class
					near(t, "curvature", []float64{kernel.Dot(hessian.Row(k), along)}, []float64{(before[position] - after[position]) / (2 * h)}, 1e-7)
				}
			}
		}
	}
}

// randomGram returns A'A for a random A, and the same as a gonum matrix.
func randomGram(rng *rand.Rand, rows, n int) (*Symmetric, *mat.SymDense) {
	var product mat.SymDense
	product.SymOuterK(1, mat.NewDense(n, rows, normal(rng, n*rows)))
	m := NewSymmetric(n)
	for i := range n {
		for j := range n {
			m.Row(i)[j] = product.At(i, j)
		}
	}
	return m, &product
}

func TestFactorSolvesEvenWhenSingular(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for _, n := range []int{1, 7, 8, 9, 64, 300} {
		for _, rows := range []int{2 * n, n/2 + 1} {
			m, want := randomGram(rng, rows, n)
			var b, got mat.VecDense
			b.MulVec(want, mat.NewVecDense(n, normal(rng, n)))
			x := slices.Clone(b.RawVector().Data)
			if full := m.Factor(); full != (rows >= n) {
				t.Errorf("%d by %d: full rank is %v", rows, n, full)
			}
			m.Solve(x)
			got.MulVec(want, mat.NewVecDense(n, x))
			near(t, "product", got.RawVector().Data, b.RawVector().Data, 1e-5)
		}
	}
}

func TestLassoMeetsItsOptimalityConditions(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for trial := range 60 {
		n := 1 + rng.IntN(60)
		h, dense := randomGram(rng, 1+rng.IntN(2*n), n)
		var linear, gradient mat.VecDense
		linear.MulVec(dense, mat.NewVecDense(n, normal(rng, n)))
		q := Lasso{H: h, X: make([]float64, n), Gradient: slices.Clone(linear.RawVector().Data), L1: slices.Repeat([]float64{math.Exp(2 * rng.NormFloat64())}, n)}
		q.L1[0] = 0
		q.Solve(t.Context(), 1e-9, 12)
		gradient.MulVec(dense, mat.NewVecDense(n, q.X))
		for j, x := range q.X {
			if violation := Violation(x, gradient.AtVec(j)+linear.AtVec(j), q.L1[j]); violation > 1e-7 {
				t.Fatalf("trial %d: coordinate %d is off by %g", trial, j, violation)
			}
		}
	}
}

// Whatever the steps, v - c stays the dual variables' sum over r, and the gap closes.
func TestAscentKeepsItsInvariant(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for _, c := range []struct {
		rows, columns, outputs int
		density, mean          float64
	}{
		{500, 50, 1, 0.1, 0}, {500, 50, 4, 0.1, 0}, {500, 50, 4, 1, 0}, {40, 300, 1, 1, 0},
		{500, 50, 1, 0.1, 0.1}, {500, 50, 3, 0.1, 0.1}, {40, 300, 1, 1, 0.1},
	} {
		s := randomShard(t, rng, c.rows, c.columns, c.outputs, c.density, math.Sin)
		a, levels := NewAscent(s, 1, 0), make([]uint8, c.columns)
		for j := range levels {
			levels[j] = uint8(j % 5)
		}
		a.SetLevels(levels, func(level uint8) float64 { return 1 + float64(level) }, 2)
		a.Centre(slices.Repeat([]float64{c.mean, 0}, c.columns/2))
		want := normal(rng, s.Size())
		v, u := slices.Clone(want), make([]float64, s.Size())
		a.Steps(v, 77)
		a.PassGradually(v, normal(rng, s.Size()))
		if math.IsInf(a.GramCost(), 1) {
			for range 30 {
				a.Pass(v)
			}
		} else {
			a.GramPasses(v, 1000, 1e-11, false)
		}
		s.Measure(nil, u)
		a.Add(want, u)
		near(t, "v", v, want, 1e-12)
		if gap, _ := a.Gap(v); !(math.Abs(gap) < 1e-9) {
			t.Errorf("%+v: the gap is %g", c, gap)
		}
	}
}

// With exact line searches, n pairs of a quadratic give its inverse Hessian.
func TestPairsLearnAQuadratic(t *testing.T) {
	const n = 6
	rng := rand.New(rand.NewPCG(5, 5))
	h, _ := randomGram(rng, 3*n, n)
	times := func(x []float64) (product []float64) {
		for i := range n {
			product = append(product, kernel.Dot(h.Row(i), x))
		}
		return product
	}
	pairs, x := Pairs{Limit: n}, normal(rng, n)
	for range n {
		g := times(x)
		step, next := slices.Clone(g), slices.Clone(x)
		pairs.Apply(step, func([]float64) {})
		kernel.Axpy(-kernel.Dot(step, g)/kernel.Dot(step, times(step)), step, next)
		pairs.Add(x, next, g, times(next))
		x = next
	}
	x = normal(rng, n)
	g := times(x)
	pairs.Apply(g, func([]float64) {})
	near(t, "inverse", g, x, 1e-8)
	pairs.LeastGradient(x, times(x), n, kernel.Dot)
	near(t, "minimiser", x, make([]float64, n), 1e-8)
}

// Two copies of a row with opposite labels move by 2/q a step, so plain passes would need hundreds to reach their bounds.
func TestRestlessRowsAreRevisited(t *testing.T) {
	const rows, l2 = 2000, 1e-6
	builder := data.NewBuilder(rows)
	for i := range rows {
		builder.Add(max(i, 1), 1)
		builder.EndRow()
	}
	x, err := builder.Matrix()
	if err != nil {
		t.Fatal(err)
	}
	s := NewShard(x, 1, 1)
	s.Loss, s.Y, s.Weight = problem.Lookup("hinge").New(problem.Parameters{}), slices.Repeat([]float64{1, -1}, rows/2), slices.Repeat([]float64{1.0 / rows}, rows)
	a, v := NewAscent(s, 1, 0), make([]float64, s.Size())
	a.SetUniform(1/l2, 0)
	for range 3 {
		a.Pass(v)
	}
	near(t, "the copies' dual variables", s.Dual[:2], []float64{1, -1}, 0.01)
}
