package sdp

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// stein is the pencil P > 0, r P - A' P A > 0, which is feasible just above the squared spectral radius of A.
func stein(a *mat.Dense) Pencil {
	n, _ := a.Dims()
	p := Pencil{Shape: Shape{Blocks: []int{n, n}}}
	for i := range n {
		for j := range i + 1 {
			e := mat.NewDense(n, n, nil)
			e.Set(i, j, 1)
			e.Set(j, i, 1)
			var next mat.Dense
			next.Product(a.T(), e, a)
			next.Scale(-1, &next)
			p.Base = append(p.Base, append(append([]float64{}, e.RawMatrix().Data...), next.RawMatrix().Data...))
			p.Slope = append(p.Slope, append(make([]float64, n*n), e.RawMatrix().Data...))
		}
	}
	return p
}

func TestLeastFindsTheSpectralRadius(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 40 {
		n := 1 + trial%5
		a := mat.NewDense(n, n, nil)
		a.Apply(func(_, _ int, _ float64) float64 { return random.NormFloat64() }, a)
		var eigen mat.Eigen
		eigen.Factorize(a, mat.EigenNone)
		want := 0.0
		for _, z := range eigen.Values(nil) {
			want = max(want, real(z)*real(z)+imag(z)*imag(z))
		}
		found, err := NewSolver(stein(a)).Least(t.Context(), Search{High: 1, Tol: 1e-8, Hopeful: trial%2 == 0})
		if err != nil || len(found) == 0 {
			t.Fatalf("trial %d: no solution, error %v", trial, err)
		}
		if got := found[len(found)-1].Parameter; got < want-1e-12 || got > want+2e-8 {
			t.Errorf("trial %d: got %v, want %v", trial, got, want)
		}
	}
}

func TestMarginOfOneMatrixIsItsLeastEigenvalue(t *testing.T) {
	// The block has eigenvalues 3 and -1, and the whole has trace 4.
	p := Pencil{Shape{[]int{2}, 1}, [][]float64{{1, 2, 2, 1, 2}}, [][]float64{{1, 0, 0, 1, 0}}}
	y, margin := NewSolver(p).Margin(0)
	if math.Abs(margin+0.25) > 1e-9 || !floats.EqualApprox(y, []float64{0.25}, 1e-12) {
		t.Errorf("got y %v and margin %v, want 0.25 and -0.25", y, margin)
	}
	for r, want := range map[float64]Status{0.9: Infeasible, 1.1: Feasible, math.NaN(): Undecided} {
		if _, got := NewSolver(p).Solve(r); got != want {
			t.Errorf("at %v: got status %v, want %v", r, got, want)
		}
	}
}

func TestManySolvesKeepTheirScale(t *testing.T) {
	solver := NewSolver(stein(mat.NewDense(2, 2, []float64{0.5, 1, 0, 0.2})))
	for i := range 1000 {
		if y, status := solver.Solve(0.3); status != Feasible || floats.Norm(y, 2) < 0.1 {
			t.Fatalf("solve %d: got %v with status %v", i, y, status)
		}
	}
}
