package laconic

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/model"
)

// prices returns houses whose price, in this unit, is 2,000 dollars for each of area. One in twenty is far off.
func prices(unit float64) *data.Dataset {
	const n = 300
	random := rand.New(rand.NewPCG(1, 2))
	var x, y []float64
	for i := range n {
		area := 40 + 200*random.Float64()
		price := 2000*area + 15000*random.NormFloat64()
		if i%20 == 0 {
			price *= 100
		}
		x, y = append(x, area, float64(random.IntN(6))), append(y, price/unit)
	}
	return must(data.NewRegression(must(data.FromDense(n, 2, x)), y))
}

func TestLinearLossesIgnoreTheUnit(t *testing.T) {
	for _, loss := range []string{"huber", "quantile", "epsilon-insensitive"} {
		for name, options := range map[string]Options{"alone": {}, "standardized": {Standardize: true}, "workers": {Workers: 3}} {
			t.Run(loss+","+name, func(t *testing.T) {
				options.Loss = loss
				dollars, thousands := converged(t, prices(1), options), converged(t, prices(1000), options).Model
				wantClose(t, "the price of area", dollars.Model.Weights[0], 2000, 0.03)
				scaled := must(thousands.Predict(prices(1000)))
				for i, predicted := range must(dollars.Model.Predict(prices(1))) {
					wantClose(t, "a prediction", 1000*scaled[i], predicted, 1e-6)
				}
				// The values that the model stores state the same problem.
				m := must(model.Read(bytes.NewReader(must(dollars.Model.MarshalBinary()))))
				options.L2, options.HuberDelta = m.L2, m.HuberDelta
				if m.Epsilon > 0 {
					options.Epsilon = &m.Epsilon
				}
				wantClose(t, "the objective", converged(t, prices(1), options).Objective, dollars.Objective, 1e-6)
			})
		}
		dollars, thousands := must(Tune(t.Context(), prices(1), Options{Loss: loss}, TuneOptions{Values: 5, Metric: "mae"})),
			must(Tune(t.Context(), prices(1000), Options{Loss: loss}, TuneOptions{Values: 5, Metric: "mae"}))
		wantClose(t, loss+"'s tuned weight", 1000*thousands.Model.Weights[0], dollars.Model.Weights[0], 1e-4)
	}
}

func TestGivenValuesKeepTheirMeaning(t *testing.T) {
	if m := converged(t, prices(1000), Options{Loss: "huber", C: 1, HuberDelta: 1}).Model; m.L2 != 1.0/300 || m.HuberDelta != 1 {
		t.Errorf("the Huber loss used %+v", m.Problem)
	}
	if m := converged(t, prices(1000), Options{Loss: "epsilon-insensitive", C: 1}).Model; m.L2 != 1.0/300 || m.Epsilon != 0.1 {
		t.Errorf("the epsilon-insensitive loss used %+v", m.Problem)
	}
}

// withCopies returns rows of d columns, and the same rows with more: a 0, a constant, and so many combinations.
func withCopies(classes bool, d, copies int) (plain, padded *data.Dataset) {
	const n = 400
	random := rand.New(rand.NewPCG(3, 4))
	var x, wide, y []float64
	for range n {
		row := make([]float64, d)
		for j := range row {
			row[j] = float64(random.IntN(9))
		}
		x, wide = append(x, row...), append(append(wide, row...), 0, 2024)
		for k := range copies {
			wide = append(wide, row[k%d]+float64(k)*row[(k+1)%d])
		}
		y = append(y, math.Exp(row[0]/8)*random.ExpFloat64())
	}
	build := data.NewRegression
	if classes {
		build = data.NewClassification
		for i := range y {
			y[i] = min(math.Floor(y[i]), 1)
		}
	}
	return must(build(must(data.FromDense(n, d, x)), y)), must(build(must(data.FromDense(n, d+2+copies, wide)), y))
}

func TestCollinearColumnsAreLeftOut(t *testing.T) {
	const d = 3
	for _, loss := range []string{"logistic", "squared", "gamma", "quantile"} {
		for _, c := range []struct{ copies, workers int }{{2, 0}, {2, 3}, {300, 0}} {
			t.Run(fmt.Sprint(loss, c), func(t *testing.T) {
				options := Options{Loss: loss, Unpenalized: true, Workers: c.workers}
				plain, padded := withCopies(!options.Regression(), d, c.copies)
				want := converged(t, plain, options).Model
				got := must(model.Read(bytes.NewReader(must(converged(t, padded, options).Model.MarshalBinary()))))
				if left := got.Statistics.Collinear; len(left) != 2+c.copies || left[0] != d || floats.Norm(got.Weights[d:got.Features()], 1) != 0 {
					t.Fatalf("left out %v, with the weights %v", left, got.Weights)
				}
				for k, j := range []int{0, 1, 2, got.Features()} {
					wantClose(t, "a weight", got.Weights[j], want.Weights[k], 1e-4)
					if want.StandardErrors != nil {
						wantClose(t, "a p-value", got.Estimates(0.95)[j].P, want.Estimates(0.95)[k].P, 1e-4)
					}
				}
			})
		}
	}
}

// Each level's weight is its mean, whose errors have closed forms.
func TestErrorsOfManyLevels(t *testing.T) {
	const levels, each = 600, 4
	x, y := make([]float64, levels*each*levels), make([]float64, levels*each)
	for i := range y {
		x[i*levels+i%levels], y[i] = 1, float64(1+i%levels+i/levels)
	}
	rows := must(data.NewRegression(must(data.FromDense(len(y), levels, x)), y))
	for kind, variance := range map[string]func(mean float64) float64{
		"model":  func(mean float64) float64 { return 1 / (each * mean) },
		"robust": func(mean float64) float64 { return 5 / (each * mean * each * mean) },
	} {
		m := converged(t, rows, Options{Loss: "poisson", Unpenalized: true, NoIntercept: true, Errors: kind, Workers: 2}).Model
		for j := range levels {
			wantClose(t, kind+" error", m.StandardErrors[j], math.Sqrt(variance(float64(j)+2.5)), 1e-4)
		}
	}
}

func TestMissingErrorsHaveAReason(t *testing.T) {
	oneGroup := planeRegression(30, 3)
	oneGroup.Group = make([]int32, 30)
	for want, c := range map[string]struct {
		rows    *data.Dataset
		options Options
	}{
		"one --group": {oneGroup, Options{Loss: "squared", Errors: "robust"}},
		"two classes": {planeClasses(200, 3, 0, 1), Options{}},
		"stopped":     {planeClasses(200, 3, 0), Options{MaxRounds: 1}},
	} {
		c.options.Unpenalized = true
		m := must(Train(t.Context(), c.rows, c.options)).Model
		if m.StandardErrors != nil || !slices.ContainsFunc(m.Notices(), func(s string) bool { return strings.Contains(s, want) }) {
			t.Errorf("got the notices %q, want %q", m.Notices(), want)
		}
	}
	for _, options := range []Options{{Errors: "robust"}, {Errors: "robust", Loss: "huber", Unpenalized: true}, {Errors: "HC3"}} {
		if err := options.Validate(); !errors.Is(err, ErrOptions) || !strings.Contains(err.Error(), "--errors") {
			t.Errorf("%+v gave %v", options, err)
		}
	}
}
