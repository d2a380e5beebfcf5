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

// A category of many levels, nested in a small one, leaves a diagonal preconditioner dozens of steps. With the
// border, the Hessian of least squares is exact.
func TestNestedCategoriesTakeAFewSteps(t *testing.T) {
	const groups, levels = 20, 4200
	rng, builder, y := rand.New(rand.NewPCG(9, 9)), data.NewBuilder(1+groups+levels), make([]float64, 10*levels)
	for i := range y {
		x, level := rng.NormFloat64(), rng.IntN(levels)
		builder.Add(0, x)
		builder.Add(1+level%groups, 1)
		builder.Add(1+groups+level, 1)
		builder.EndRow()
		y[i] = x + math.Sin(float64(level)) + float64(level%groups) + rng.NormFloat64()
	}
	x, err := builder.Matrix()
	if err != nil {
		t.Fatal(err)
	}
	for _, intercept := range []bool{true, false} {
		train := func(method string, threads int) *round.Outcome {
			spec := round.Spec{Problem: problem.Problem{Loss: "squared", C: 1, Intercept: intercept, Features: x.Cols}, Tol: 1e-9, Method: method}
			worker := NewWorker(&data.Dataset{X: x, Y: y}, &spec, 0, round.WorkerOptions{Threads: threads})
			outcome, err := Run(t.Context(), round.Direct(worker), &spec, round.Hooks{})
			if err != nil || outcome.Status != objective.Converged {
				t.Fatalf("%s: %+v, %v", method, outcome, err)
			}
			return outcome
		}
		want := train("lbfgs", 1).Objective
		for _, threads := range []int{1, 3} {
			if got := train("auto", threads); got.Round > 3 || math.Abs(got.Objective-want) > 1e-9*want {
				t.Errorf("%d threads took %d rounds to %v, want %v", threads, got.Round, got.Objective, want)
			}
		}
	}
}
