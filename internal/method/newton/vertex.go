package newton

import (
	"errors"
	"fmt"
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
)

// vertex decides when the interior-point method has solved a problem with no penalty, which is a linear
// programme. For dual variables with the conjugate D and the sum u, as package proof defines them,
//
//	P(w) - P* <= (P(w) - D + u.w) + u.(w* - w).
//
// The bracket is the method's own duality gap. The last term vanishes with u, of which each step removes the
// share that it goes. Rounding leaves u a little short of 0, so this is no proof, and the run reports no gap.
type vertex struct {
	// infeasible is the share of the first u that the steps so far have left.
	infeasible float64
	// gap is the least estimate of P - P* so far.
	gap float64
	// first is the loss of a typical row at the start, and 0 until then.
	first float64
}

// vertexGap is the share of the tolerance at which the run stops. Weights can lie far from the optimum's where
// the objective is nearly flat, and each further digit costs about one step.
const vertexGap = 1e-5

func newVertex() *vertex { return &vertex{infeasible: 1, gap: math.Inf(1)} }

// LinearProgramme reports whether a job has corners and no penalty. Only the interior-point method can tell
// when to stop on one.
func LinearProgramme(spec *round.Spec) bool { return !spec.Family().Smooth && !spec.Penalised() }

// withoutPenalty solves a [LinearProgramme].
func withoutPenalty(r *round.Run, features []int) error {
	const remedy = "give --l2, -C or --l1"
	switch loss := r.Spec().Loss; {
	case r.Survey().Private:
		return fmt.Errorf("with no penalty, the %s loss needs Hessians, which a site with a rare column does not send: %s", loss, remedy)
	case len(features) > round.MaxHessian:
		return fmt.Errorf("with no penalty, the %s loss can fit %d weights, and there are %d: %s", loss, round.MaxHessian, len(features), remedy)
	case len(features) == 0:
		_, err := r.Evaluate(r.Constant(), round.Probe{})
		if err == nil {
			err = round.Converged
		}
		return err
	}
	v := newVertex()
	err := interior(r, features, v)
	if errors.Is(err, round.Stalled) && v.gap <= r.Tolerance()*r.Best() {
		return round.Converged
	}
	return err
}

// assess takes note of the model w, its loss, its dual variables and the step from it, which stands in for
// w* - w. It returns [round.Converged] if the run is done.
func (v *vertex) assess(r *round.Run, f *factor, w, step []float64, loss float64, dual round.Dual) error {
	// Rounding hides this share of the objective and, where every row can be fitted, of the first loss.
	const rounding, exactFit = 1e-13, 2e-12
	if v.first == 0 {
		// Only in the first Hessian do all rows count about alike, so that it shows which columns are redundant.
		v.first = r.Scale(loss)
		for _, slot := range f.basis.collinear {
			f.held[slot] = true
		}
		noteCollinear(r, f)
	}
	gap := math.Abs(loss-dual.Conjugate+kernel.Dot(dual.U, w)) + math.Abs(kernel.Dot(dual.U, step))
	if v.infeasible <= r.Tolerance() && gap < v.gap {
		v.gap = gap
	}
	if v.gap <= max(vertexGap*r.Tolerance(), rounding)*r.Best() || r.Best() <= exactFit*v.first {
		return round.Converged
	}
	return nil
}
