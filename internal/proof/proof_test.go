package proof

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/internal/problem"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestBalanceEvensOutEveryGroup(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for groups := 2; groups < 200; groups++ {
		n := 2 + groups%6
		if groups%8 < 2 { // several panels, whole or not
			n = groups
		}
		flow := make([]float64, n*n)
		for k := range flow {
			if k%(n+1) != 0 && rng.IntN(4) > 0 {
				flow[k] = rng.Float64()
			}
		}
		factors := Balance(slices.Clone(flow), n)
		near(t, "largest factor", slices.Max(factors), 1, 0)
		for c := range n {
			net := 0.0
			for k := range n {
				net += factors[c]*flow[c*n+k] - factors[k]*flow[k*n+c]
			}
			near(t, "net flow", net, 0, 1e-13*max(1, float64(n)/20))
		}
	}
}

// oneRow is the squared loss on one row with x = 1 and y = 2, which has a closed-form optimum.
func oneRow(p problem.Penalty) (c *Checker, w, optimum float64) {
	c = &Checker{Problem: &problem.Problem{Loss: "squared", Features: 1}, Penalty: p, Rows: 1, Workers: 1, RowSquare: 1, LabelSquare: 4}
	w = problem.Soft(2, p.L1) / (1 + p.L2)
	return c, w, (2-w)*(2-w)/2 + p.Value([]float64{w})
}

// pointOf returns the dual point a of [oneRow], whose u reached the root with the error e.
func pointOf(w, a, e float64) Point {
	u, model := []float64{a - e, a}, []float64{w}
	errors := Measure([]float64{a}, u, model)
	errors.Checksum = Checksum(u[:1], model, nil, 1)
	return Point{Round: 7, Sums: Sums{Conjugate: 2*a - a*a/2, Square: a * a}, U: u, Compressed: true, Errors: errors}
}

var penalties = []problem.Penalty{{L2: 0.5}, {L1: 0.5}, {L2: 0.1, L1: 1}}

func TestBoundHoldsWhateverTheError(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for _, p := range penalties {
		c, w, optimum := oneRow(p)
		exact := c.Check([]float64{w, 0}, pointOf(w, 2-w, 0))
		near(t, "bound at the optimum", exact.Bound.Value(), optimum, 1e-13)
		near(t, "bound before its margins", float64(exact.Unrounded), optimum, 4e-15)
		for range 1000 {
			model := w + rng.NormFloat64()
			point := pointOf(model, 2-w+rng.NormFloat64()/9, rng.NormFloat64()/9)
			if got := c.Check([]float64{model, 0}, point).Bound.Value(); got > optimum {
				t.Fatalf("%+v: bound %v is above the optimum %v", p, got, optimum)
			}
		}
	}
}

// A method's fault may leave the root with another U or model than its workers measured their errors from.
func TestBoundHoldsIfTheRootIsOutOfStep(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for _, p := range penalties {
		c, w, optimum := oneRow(p)
		for range 1000 {
			point := pointOf(w, 2-w+rng.NormFloat64()/9, 0)
			point.U[0] -= math.Pow(10, -6*rng.Float64())
			if got := c.Check([]float64{w, 0}, point).Bound.Value(); got > optimum {
				t.Fatalf("%+v: bound %v is above the optimum %v", p, got, optimum)
			}
		}
	}
}

func TestAnUnbalancedPointProvesNothing(t *testing.T) {
	c, w, _ := oneRow(penalties[0])
	c.Problem.Intercept = true // the optimum is then 0
	point := pointOf(w, 2-w, 0)
	for _, point.Imbalance = range [][]float64{nil, {2 - w}, {1e-9}, {math.NaN()}} {
		if got := c.Check([]float64{w, 0}, point); got != (Finding{}) {
			t.Errorf("an imbalance of %v gave %+v", point.Imbalance, got)
		}
	}
}

func TestAScaledConjugateMustComeFromTheNextRound(t *testing.T) {
	c, w, optimum := oneRow(penalties[1])
	f := c.Check([]float64{w, 0}, pointOf(w, 0.6, 0))
	a := 0.6 * f.Share
	near(t, "bound", f.Scaled(8, 2*a-a*a/2).Bound.Value(), optimum, 1e-13)
	near(t, "bound from a later round", f.Scaled(9, 2*a-a*a/2).Bound.Value(), 0, 0)
}

func TestGap(t *testing.T) {
	for _, c := range []struct{ objective, margin, lower, want float64 }{
		{3, 0, 2, 0.5}, {3, 1, 2, 1}, {0, 0, 0, 0}, {3, 0, 0, math.Inf(1)}, {math.NaN(), 0, 2, math.Inf(1)},
		{3, 0, 3.1, math.Inf(1)}, // a bound above the objective shows that some sum was wrong
	} {
		if got := Gap(Objective{c.objective, c.margin}, newBound(c.lower), 1e-4); got < c.want || got > c.want+2e-10 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

// Workers' parts that cancel to 25 digits still add up, and the margin covers what is lost.
func TestPartsOnAGridAddUpExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	c, _, _ := oneRow(penalties[0])
	c.Workers = 8
	for range 200 {
		highs := make([]float64, 8)
		for k := range 7 {
			highs[k] = 1e15 * rng.NormFloat64()
			highs[7] -= highs[k]
		}
		const magnitude = 4e16
		p := &PrecisePoint{Grid: []float64{Grid(magnitude)}, Coarse: []float64{0}, Fine: []float64{0}, Magnitude: []float64{magnitude}}
		exact := new(big.Float).SetPrec(300)
		for _, high := range highs {
			low := rng.NormFloat64() / 100
			exact.Add(exact, big.NewFloat(high)).Add(exact, big.NewFloat(low))
			coarse, fine := Split(high, low, p.Grid[0])
			p.Coarse[0], p.Fine[0] = p.Coarse[0]+coarse, p.Fine[0]+fine
		}
		want, _ := exact.Float64()
		got, margin := c.U(p, 0)
		near(t, "sum", got, want, margin)
		near(t, "margin", margin, 0, 1e-10)
	}
}
