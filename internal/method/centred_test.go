package method

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

// An intercept absorbs a shift of the columns, so dual ascent must reach the same optimum with one, and about as soon.
func TestAShiftOfDenseColumnsCostsDualAscentNothing(t *testing.T) {
	for _, c := range []struct {
		loss                   string
		rows, columns, classes int
	}{{"hinge", 300, 250, 2}, {"logistic", 300, 250, 3}, {"hinge", 120, 600, 2}, {"logistic", 600, 200, 2}} {
		train := func(shift float64, init []float64) *round.Outcome {
			rng, values, y := rand.New(rand.NewPCG(3, 3)), make([]float64, c.rows*c.columns), make([]float64, c.rows)
			for k := range values {
				y[k/c.columns] = float64(k / c.columns % c.classes)
				values[k] = shift + rng.NormFloat64()/4 + 0.02*y[k/c.columns]
			}
			x, err := data.FromDense(c.rows, c.columns, values)
			if err != nil {
				t.Fatal(err)
			}
			spec := round.Spec{Problem: problem.Problem{Loss: c.loss, C: 1, Intercept: true, Features: c.columns, Classes: c.classes}, Tol: 1e-6, Method: "sdca"}
			worker := NewWorker(&data.Dataset{X: x, Y: y}, &spec, 0, round.WorkerOptions{Threads: 2})
			outcome, err := Run(t.Context(), round.Direct(worker), &spec, round.Hooks{Init: init})
			if err != nil || outcome.Status != objective.Converged {
				t.Fatalf("%+v with a shift of %v: %+v, %v", c, shift, outcome, err)
			}
			return outcome
		}
		want, shifted := train(0, nil), train(3, nil)
		for _, got := range []*round.Outcome{shifted, train(3, shifted.Weights)} {
			if got.Round > want.Round+3 || math.Abs(got.Objective-want.Objective) > 2e-6*want.Objective {
				t.Errorf("%+v took %d rounds to %v, want %d to %v", c, got.Round, got.Objective, want.Round, want.Objective)
			}
		}
	}
}

// With no columns, the hinge loss is least where the intercept sides with the larger class.
func TestDualAscentWithNoColumns(t *testing.T) {
	builder, y := data.NewBuilder(0), []float64{0, 1, 1, 1, 0}
	for range y {
		builder.EndRow()
	}
	x, err := builder.Matrix()
	if err != nil {
		t.Fatal(err)
	}
	spec := round.Spec{Problem: problem.Problem{Loss: "hinge", C: 1, Intercept: true, Classes: 2}, Tol: 1e-6, Method: "sdca"}
	outcome, err := Run(t.Context(), round.Direct(NewWorker(&data.Dataset{X: x, Y: y}, &spec, 0, round.WorkerOptions{})), &spec, round.Hooks{})
	if err != nil || outcome.Status != objective.Converged || math.Abs(outcome.Objective-0.8) > 1e-5 {
		t.Errorf("%+v, %v", outcome, err)
	}
}
