package laconic_test

import (
	"errors"
	"math"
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
