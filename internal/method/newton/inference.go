package newton

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// infer notes what the Hessian at an unpenalised optimum of one score tells: the collinear features and,
// for a likelihood, the weights' standard errors. Those are the roots of the diagonal of the inverse of the
// observed information.
func infer(d *descent) error {
	r, spec := d.run, d.run.Spec()
	if spec.Outputs() > 1 || r.RoundsLeft() < 1 {
		return nil
	}
	f := newFactor(r, d.preconditioner.blocks[0].coordinates)
	if _, err := f.form(r, hessianOptions{careful: true}); err != nil {
		return err
	}
	findings := r.Findings()
	findings.Collinear = nil
	for k, j := range f.coordinates {
		if f.redundant(f.slots[k]) {
			findings.Collinear = append(findings.Collinear, j)
		}
	}
	likelihood, n := spec.Family().Likelihood, r.Weight()
	freedom := n - float64(len(f.coordinates))
	if likelihood == nil || findings.Collinear != nil || freedom <= 0 {
		return nil
	}
	dispersion := 1.0
	if likelihood.EstimatesDispersion {
		dispersion = 2 * d.at.f * n / freedom
	}
	standardError := func(combination []float64) float64 {
		y := f.whiten(combination)
		return math.Sqrt(kernel.Dot(y, y) * dispersion / n)
	}
	// The weight of a column as it was read is a multiple of the solver's, and the intercept takes in a part of
	// every weight whose column was centred.
	findings.StandardErrors = r.Vector()
	intercept := make([]float64, len(f.coordinates))
	for k, j := range f.coordinates {
		original, own := r.Vector(), make([]float64, len(f.coordinates))
		original[j] = 1
		r.Original(original)
		own[k], intercept[k] = original[j], original[spec.Features]
		findings.StandardErrors[j] = standardError(own)
	}
	findings.StandardErrors[spec.Features] = standardError(intercept)
	return nil
}
