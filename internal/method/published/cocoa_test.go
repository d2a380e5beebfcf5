package published

import (
	"math"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/method/methodtest"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// Theorem 2 of Jaggi et al. (2014) bounds the expected dual error for rows of norm at most 1.
func TestCoCoAMeetsItsRateBound(t *testing.T) {
	const workers, rows, rounds, seeds = 4, 25, 12, 20
	for _, steps := range []int{5, 25, 100} {
		job := methodtest.Random(Methods, 3, round.Spec{Problem: problem.Problem{Loss: "squared", Features: 8}, Workers: workers, Method: "cocoa"}, workers, rows)
		job.LocalSteps, job.MaxRounds, job.Tol, job.Bits, job.L2 = steps, rounds+1, 1e-14, 64, 0.1
		for _, row := range slices.Concat(job.X...) {
			kernel.Axpy(1/math.Sqrt(kernel.Dot(row, row))-1, row, row)
		}
		optimum, shortfalls := job.ObjectiveOf(job.Ridge(t)), make([]float64, rounds)
		for job.Seed = range seeds {
			done := 0
			job.Around = func(request comm.Message, exchange func() (comm.Message, error)) (comm.Message, error) {
				reply, err := exchange()
				if _, sums, ok := cocoaOp.Decode(&job.Spec, request, reply); ok {
					u := sums.U.Values[:job.Features]
					shortfalls[done] += (optimum - sums.Sums.Conjugate + kernel.Dot(u, u)/(2*job.L2)) / seeds
					done++
				}
				return reply, err
			}
			job.Run(t)
		}
		strength := job.L2 * workers * rows // the squared loss is 1-smooth
		local := math.Pow(1-strength/(1+strength)/rows, float64(steps))
		rate := 1 - (1-local)/workers*strength/(rows+strength)
		for done, got := range shortfalls {
			if bound := optimum * math.Pow(rate, float64(done+1)); !(got > 0 && got <= bound) {
				t.Errorf("%d steps, round %d: the dual error is %g, and its bound %g", steps, done+1, got, bound)
			}
		}
	}
}
