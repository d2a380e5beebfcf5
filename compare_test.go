package laconic_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
)

// diagonalRidge has P(w) = ((w1 - 1)^2 + (2 w2 - 2)^2)/4 + |w|^2/4, so P* = 1/8 + 1/5.
func diagonalRidge(t *testing.T) (*data.Dataset, laconic.Options) {
	x, err := data.FromDense(2, 2, []float64{1, 0, 0, 2})
	if err != nil {
		t.Fatal(err)
	}
	rows, err := data.NewRegression(x, []float64{1, 2})
	if err != nil {
		t.Fatal(err)
	}
	return rows, laconic.Options{Loss: "squared", L2: 0.5, NoIntercept: true, Method: "gd", Step: 0.4, Tol: 1e-6}
}

func TestCompareMeasuresTrueErrors(t *testing.T) {
	rows, options := diagonalRidge(t)
	c, err := laconic.Compare(t.Context(), rows, options)
	if err != nil {
		t.Fatal(err)
	}
	// The first step solves for w2, and each multiplies the error of w1 by 0.6.
	want := func(round int) float64 { return math.Pow(0.36, float64(round-1)) / 8 / 0.325 }
	for i, p := range c.Runs[0].Trace[1:] {
		if got := c.Runs[0].Errors[i+1]; math.Abs(got-want(p.Round)) > 1e-12 {
			t.Errorf("round %d: error %g, want %g", p.Round, got, want(p.Round))
		}
	}
	if p, ok := c.Runs[0].Reached(1e-3); !ok || want(p.Round) > 1e-3 || want(p.Round-1) <= 1e-3 {
		t.Errorf("reached 1e-3: %v, in round %d", ok, p.Round)
	}
}

func TestCompareRefusesBeforeAnyWork(t *testing.T) {
	rows, good := diagonalRidge(t)
	good.Progress = func(laconic.Progress) { t.Error("a run has started") }
	unfit, different := good, good
	unfit.Method, different.L2 = "mdb", 1
	for _, other := range []laconic.Options{unfit, different} {
		if _, err := laconic.Compare(t.Context(), rows, good, other); !errors.Is(err, laconic.ErrOptions) {
			t.Errorf("got %v", err)
		}
	}
}

func TestInterruptedCompareKeepsFinishedRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rows, first := diagonalRidge(t)
	second := first
	second.Progress = func(laconic.Progress) { cancel() }
	if c, err := laconic.Compare(ctx, rows, first, second); !errors.Is(err, context.Canceled) || len(c.Runs) != 1 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestCompareWithAnOptimumOfZero(t *testing.T) {
	rows, options := diagonalRidge(t)
	options.L2, options.Unpenalized, options.Step = 0, true, 0.5
	c, err := laconic.Compare(t.Context(), rows, options)
	if err != nil {
		t.Fatal(err)
	}
	// P starts at 5/4. The first step solves for w2, and leaves 3/4 of the error of w1.
	if got := c.Runs[0].Errors; got[0] != 1 || math.Abs(got[1]-0.75*0.75/5) > 1e-12 || got[len(got)-1] > options.Tol {
		t.Errorf("errors %v", got)
	}
}
