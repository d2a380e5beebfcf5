package gram_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/gram"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
)

// randomRows returns weighted rows whose columns are correlated, and differ in scale and mean. Hard rows also
// have a repeated column, a constant one, and one that varies little beside its mean.
func randomRows(random *rand.Rand, n, d int, density float64, hard bool) *data.Dataset {
	values, y, weight := make([]float64, n*d), make([]float64, n), make([]float64, n)
	for i := range n {
		row, x := values[i*d:][:d], 0.0
		for j := range row {
			x = 0.8*x + random.NormFloat64()
			if random.Float64() < density {
				row[j] = (x + 1) * math.Pow(10, float64(j%3-1))
				y[i] += x / float64(1+j)
			}
		}
		if hard {
			row[0], row[1], row[2] = row[3], 7, 1e7+row[2]
		}
		y[i], weight[i] = y[i]+100+random.NormFloat64(), float64(random.IntN(4))
	}
	x, _ := data.FromDense(n, d, values)
	rows, _ := data.NewRegression(x, y)
	rows.Weight = weight
	return rows
}

func span(lo, hi int) (rows []int) {
	for i := lo; i < hi; i++ {
		rows = append(rows, i)
	}
	return rows
}

// Every gap must bound the error of the model on the rows themselves, as the usual methods find it.
func TestFitsAgreeWithThoseFromRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 32 {
		d, density, hard, intercept := []int{5, 70}[trial%2], []float64{1, 0.1}[trial/2%2], trial/4%2 == 1, trial/8%2 == 0
		tol := []float64{1e-2, 1e-6}[trial/16]
		all := randomRows(random, 150, d, density, hard)
		train, test := all.Select(span(0, 100)), all.Select(span(100, 150))
		parts := gram.Measure([]*data.Dataset{all.Select(span(0, 40)), test, all.Select(span(40, 100))}, intercept, 2)
		path, heldOut := parts.Of([]int{0, 2}).Path(), parts.Of([]int{1})
		for _, penalty := range []problem.Penalty{{L1: 50}, {L1: 0.3}, {L1: 0.1}, {L1: 0.03}, {L1: 0.01, L2: 0.01}, {L2: 0.1}} {
			fit, _ := path.Fit(t.Context(), penalty, tol)
			if fit.Gap > tol && !hard {
				t.Errorf("trial %d at %+v has the gap %v", trial, penalty, fit.Gap)
			}
			options := laconic.Options{Loss: "squared", L1: penalty.L1, L2: penalty.L2, NoIntercept: !intercept, Tol: 1e-11}
			best, err := laconic.Train(t.Context(), train, options)
			if err != nil {
				t.Fatal(err)
			}
			own := &model.Model{Problem: best.Model.Problem, Schema: best.Model.Schema, Weights: fit.Weights}
			value := own.Evaluate(train).MSE/2 + penalty.Value(fit.Weights[:d])
			if excess := value/best.Objective - 1; excess > fit.Gap {
				t.Errorf("trial %d at %+v has the error %v and the gap %v", trial, penalty, excess, fit.Gap)
			}
			if got, want := heldOut.MSE(fit.Weights), own.Evaluate(test).MSE; fit.Gap <= tol && math.Abs(got/want-1) > tol {
				t.Errorf("trial %d at %+v has the held-out error %v, want %v", trial, penalty, got, want)
			}
		}
	}
}

func TestWhatRoundingHidesHasNoProof(t *testing.T) {
	for name, c := range map[string]struct{ x, y []float64 }{
		"constant labels": {[]float64{1, 2, 4}, []float64{5, 5, 5}},
		"overflow":        {[]float64{1e200, 2e200, 4e200}, []float64{1, 2, 3}},
		"underflow":       {[]float64{1, 2, 4}, []float64{1e-160, 2e-160, 3e-160}},
		"a perfect fit":   {[]float64{1, 2, 4}, []float64{1e20, 2e20, 4e20}},
	} {
		x, _ := data.FromDense(3, 1, c.x)
		rows, _ := data.NewRegression(x, c.y)
		path := gram.Measure([]*data.Dataset{rows}, true, 1).Of(nil).Path()
		if fit, certified := path.Fit(t.Context(), problem.Penalty{L1: 1e-170}, 1e-4); certified || fit.Gap <= 1e-4 {
			t.Errorf("%s: the gap is %v", name, fit.Gap)
		}
	}
}
