package laconic_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
)

// With one column of ±1 and no intercept, the elastic net's weight is soft(x.y/n, l1)/(1 + l2).
func TestPathFollowsAnyOrderOfPenalties(t *testing.T) {
	x, _ := data.FromDense(4, 1, []float64{1, -1, 1, -1})
	rows, _ := data.NewRegression(x, []float64{3, -1, 2, -2})
	path, err := laconic.NewPath(rows, laconic.Options{Loss: "squared", NoIntercept: true, Tol: 1e-12})
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range [][2]float64{{0, 3}, {0, 1}, {0, 0.5}, {0, 0.5}, {1, 0.5}, {4, 0}, {2, 0}, {0, 0}, {9, 1}} {
		result, err := path.Fit(t.Context(), p[0], p[1])
		if err != nil {
			t.Fatal(err)
		}
		want := max(0, 2-p[1]) / (1 + p[0])
		if got := result.Model.Weights[0]; !result.Converged() || math.Abs(got-want) > 1e-5 {
			t.Errorf("at l2, l1 = %v the weight is %v (%s), want %v", p, got, result.Status, want)
		}
	}
	if _, err := path.Fit(t.Context(), -1, 0); !errors.Is(err, laconic.ErrOptions) {
		t.Errorf("a negative penalty gave %v", err)
	}
	for _, options := range []laconic.Options{{Loss: "squared", L2: 1}, {Loss: "squared", Workers: 2}} {
		if _, err := laconic.NewPath(rows, options); !errors.Is(err, laconic.ErrOptions) {
			t.Errorf("%+v gave %v", options, err)
		}
	}
}

// An expected path starts on working sets, and changes methods when a third of the columns have a weight.
func TestExpectedPathGivesTheFitsOfTrain(t *testing.T) {
	const n, cols = 300, 120
	rng := rand.New(rand.NewPCG(1, 2))
	values, y := make([]float64, n*cols), make([]float64, n)
	for k := range values {
		values[k] = 3 + rng.NormFloat64()
		y[k/cols] += values[k] / float64(1+k%cols)
	}
	x, _ := data.FromDense(n, cols, values)
	rows, _ := data.NewRegression(x, y)
	path, err := laconic.NewPath(rows, laconic.Options{Loss: "squared"})
	if err != nil {
		t.Fatal(err)
	}
	var l1 []float64
	for value := 2.0; value > 1e-3; value *= 0.7 {
		l1 = append(l1, value)
	}
	path.Expect(make([]float64, len(l1)), l1)
	var methods []string
	for _, value := range l1 {
		got, err := path.Fit(t.Context(), 0, value)
		want, other := laconic.Train(t.Context(), rows, laconic.Options{Loss: "squared", L1: value, Tol: 1e-9})
		if err != nil || other != nil {
			t.Fatal(err, other)
		}
		if excess := got.Objective/want.Objective - 1; !got.Converged() || excess > got.Gap+1e-12 || excess < -1e-8 {
			t.Errorf("at l1 = %g the objective is %v with a gap of %g, but the optimum is %v", value, got.Objective, got.Gap, want.Objective)
		}
		methods = append(methods, got.Method)
	}
	if methods[0] != "active-set" || methods[len(methods)-1] == "active-set" {
		t.Errorf("the methods were %v", methods)
	}
}

// Tuning takes short cuts through moments and working sets, which a named method does not.
func TestTuningScoresDoNotDependOnTheMethod(t *testing.T) {
	for _, shape := range [][2]int{{200, 12}, {40, 1100}} {
		n, cols := shape[0], shape[1]
		rng := rand.New(rand.NewPCG(3, 4))
		values, y, weights := make([]float64, n*cols), make([]float64, n), make([]float64, n)
		for k := range values {
			j := float64(k % cols)
			values[k] = (2 + rng.NormFloat64()) * math.Mod(j, 4)
			y[k/cols] += values[k] / (1 + j*j)
			weights[k/cols] = rng.Float64()
		}
		x, _ := data.FromDense(n, cols, values)
		rows, _ := data.NewRegression(x, y)
		rows.Weight = weights
		for _, options := range []laconic.Options{{}, {Standardize: true}, {C: 0.5}, {NoIntercept: true, L2: 0.3}} {
			var paths [2][]laconic.PathPoint
			for k, method := range []string{"auto", "newton"} {
				options.Loss, options.Method, options.Tol = "squared", method, 1e-8
				tuning, err := laconic.Tune(t.Context(), rows, options, laconic.TuneOptions{Penalty: "l1", Folds: 3, Grid: []float64{1, 0.5, 0.2, 0.1, 0.05}})
				if err != nil {
					t.Fatal(err)
				}
				paths[k] = tuning.Path
			}
			for k, point := range paths[0] {
				if want := paths[1][k].Score; !point.Certified || math.Abs(point.Score/want-1) > 1e-3 {
					t.Errorf("%d columns, %+v: the score at %g is %v, want %v", cols, options, point.Value, point.Score, want)
				}
			}
		}
	}
}
