package method

import (
	"math"
	"testing"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/method/methodtest"
	"github.com/laconic-ml/laconic/objective"
)

// Two workers of three overflow at one trial, which would leave the third alone in the total. With a
// weight of 20 they only overshoot, but their gradient would be nearly a multiple of one row.
func TestAnOverflowUnderMasksHidesTheTotalAndCostsOnlyRounds(t *testing.T) {
	const modelStream = 0
	for _, name := range []string{"newton", "lbfgs"} {
		for _, variant := range []struct {
			bits, l1, weight float64
			intercept        bool
		}{{0, 0, 1e4, true}, {8, 0, 1e4, true}, {8, 0, 1e4, false}, {8, 0.01, 1e4, false}, {0, 0, 20, true}} {
			spec := plainSpec(name, "poisson", 3)
			spec.Classes, spec.Bits, spec.L1, spec.Intercept = 0, variant.bits, variant.l1, variant.intercept
			job := methodtest.Random(methods, 1, spec, 3, 30)
			for _, labels := range job.Y {
				for i, y := range labels {
					labels[i] = math.Round(math.Abs(y))
				}
			}
			optimum := job.Optimum(t).Objective
			models, voids := 0, 0
			job.AllFeatures, job.Masked, job.MinRows = true, true, 5
			job.Around = func(request comm.Message, exchange func() (comm.Message, error)) (comm.Message, error) {
				for _, v := range request.Vectors {
					if v.Stream.ID != modelStream {
						continue
					}
					if models++; models == 3 {
						v.Values[2] = variant.weight // The last worker lacks this feature.
					}
				}
				sum, err := exchange()
				if sum.Void {
					voids++
				}
				return sum, err
			}
			outcome := job.Run(t)
			if voids == 0 || outcome.Status != objective.Converged || outcome.Objective/optimum-1 > outcome.Gap+1e-12 {
				t.Errorf("%s %+v: %d void sums, and %s at %v with a gap of %g, for %v", name, variant, voids, outcome.Status, outcome.Objective, outcome.Gap, optimum)
			}
		}
	}
}
