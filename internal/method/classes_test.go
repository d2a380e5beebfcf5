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

// manyClasses returns sparse rows of ones, in which one feature hints at the class.
func manyClasses(t *testing.T, rows, features, classes int) *data.Dataset {
	rng, builder := rand.New(rand.NewPCG(5, 5)), data.NewBuilder(features)
	y := make([]float64, rows)
	for i := range y {
		for j := range features {
			if rng.IntN(features) < 5 || (j == i%classes && rng.IntN(2) == 0) {
				builder.Add(j, 1)
			}
		}
		builder.EndRow()
		y[i] = float64(i % classes)
	}
	x, err := builder.Matrix()
	if err != nil {
		t.Fatal(err)
	}
	return &data.Dataset{X: x, Y: y}
}

// Dual ascent takes many classes through the rows at once. L-BFGS shares none of that code.
func TestManyClassesTakeFewRoundsToTheSameOptimum(t *testing.T) {
	const features, classes = 400, 70
	rows := manyClasses(t, 1400, features, classes)
	for _, loss := range []string{"logistic", "squared-hinge"} {
		train := func(method string, threads int) *round.Outcome {
			spec := round.Spec{Problem: problem.Problem{Loss: loss, L2: 5e-3, Intercept: true, Features: features, Classes: classes}, Tol: 1e-4, Method: method}
			outcome, err := Run(t.Context(), round.Direct(NewWorker(rows, &spec, 0, round.WorkerOptions{Threads: threads})), &spec, round.Hooks{})
			if err != nil || outcome.Status != objective.Converged {
				t.Fatalf("%s by %s: %+v, %v", loss, method, outcome, err)
			}
			if method == "auto" && (outcome.Method != "sdca" || outcome.Round > 1+spec.Parts()*3/2) {
				t.Errorf("%s took %d rounds of %s", loss, outcome.Round, outcome.Method)
			}
			return outcome
		}
		want := train("lbfgs", 1).Objective
		for _, threads := range []int{1, 3} {
			if got := train("auto", threads).Objective; math.Abs(got-want) > 1e-4*want {
				t.Errorf("%s on %d threads reached %v, want %v", loss, threads, got, want)
			}
		}
	}
}

// So tight a gap takes the passes in twice the precision, whose tiles must be as short as many classes need.
func TestManyClassesReachATightGap(t *testing.T) {
	rows := manyClasses(t, 700, 80, 70)
	spec := round.Spec{Problem: problem.Problem{Loss: "logistic", L2: 1e-2, Intercept: true, Features: 80, Classes: 70}, Tol: 1e-11, Method: "auto"}
	outcome, err := Run(t.Context(), round.Direct(NewWorker(rows, &spec, 0, round.WorkerOptions{Threads: 2})), &spec, round.Hooks{})
	if err != nil || outcome.Status != objective.Converged {
		t.Fatalf("%+v, %v", outcome, err)
	}
}
