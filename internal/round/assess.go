package round

import (
	"math"

	"github.com/laconic-ml/laconic/internal/proof"
)

var infinity = math.Inf(1)

// DefaultPatience is how many models may go by without progress before a run has stalled.
const DefaultPatience = 200

// watch follows one part's way to its certificate.
type watch struct {
	// model and dual are those last assessed. The model is nil until there is one, and after a proof.
	model []float64
	dual  Dual
	spare []float64
	// estimate is the best guess at the bound, and unrounded the best that only rounding has spoilt.
	estimate, unrounded proof.Estimate
	// latest is the guess from the dual variables last assessed.
	latest proof.Estimate
	// needsOwnRounds says that the last proof that a request carried needed steps that none can.
	needsOwnRounds bool
	// failures counts the proofs that fell short, and wait the models until the next may be tried.
	failures, wait int

	// idle counts the models since the objective or the gap last moved from its mark.
	idle, patience         int
	objectiveMark, gapMark float64
}

func newWatch() watch { return watch{estimate: proof.Estimate(-infinity), patience: DefaultPatience} }

// SetPatience sets how many models may go by without progress before the run has stalled.
func (r *Run) SetPatience(models int) { r.watch.patience = models }

// ResetPatience is SetPatience for a method that starts afresh.
func (r *Run) ResetPatience(models int) { r.watch.idle, r.watch.patience = 0, models }

// Estimate returns the best guess so far at the optimum from below. It is at least 0.
func (r *Run) Estimate() float64 { return max(float64(r.watch.estimate), r.record().bound.Value()) }

// Assess takes note of the model w that the workers last received, its mean loss, and the dual variables
// that they hold. If those look good enough it asks for a proof, which may take a few rounds. It returns a
// [Stop] if the part is solved or the method has stalled. The Dual's U must stay as it is until the next call.
func (r *Run) Assess(w []float64, loss float64, d Dual) error {
	r.Observe(w, loss)
	watch := &r.watch
	if watch.spare == nil {
		watch.spare = r.Vector()
	}
	copy(watch.spare, w)
	watch.model, watch.dual = watch.spare, d
	if d.point != nil && !r.spec.Intercept && !r.settings.penalty.None() {
		r.accept(r.checker.Check(w, *d.point))
	}
	estimate := r.checker.Estimate(w, d.Guess)
	watch.estimate, watch.latest = max(watch.estimate, estimate), estimate
	watch.wait--
	if watch.wait < 0 && !r.solved() && r.wouldSolve(estimate) && !r.waitsForCarry(estimate) {
		if err := r.prove(); err != nil {
			return err
		}
		watch.failures++
		watch.wait, watch.estimate = watch.failures/2, proof.Estimate(r.record().bound.Value())
	}
	if r.solved() {
		return Converged
	}
	if watch.stagnates(r.Best(), r.Best()-max(float64(estimate), r.record().bound.Value()), r.Tolerance()) {
		return r.Stall()
	}
	return nil
}

// stagnates takes note of the best objective and its distance from the bound, and reports whether neither
// has moved for too long. Once a proof has failed, the distance is no longer believed.
func (w *watch) stagnates(objective, gap, tolerance float64) bool {
	const objectiveProgress, gapProgress = 1e-3, 0.01 // as shares of the tolerance, and of the gap
	w.idle++
	lower := objective < w.objectiveMark*(1-objectiveProgress*tolerance)
	narrower := gap < (1-gapProgress)*w.gapMark && w.failures == 0
	if w.objectiveMark == 0 || lower || narrower {
		w.idle, w.objectiveMark, w.gapMark = 0, objective, gap
	}
	return w.idle > w.patience
}

// A few huge labels can make up nearly all of P under a loss that grows linearly. A gap of tol P is then
// true but says nothing of the other rows. So P - D must also be within tol of a typical row's loss. That
// further demand needs no proof, and ends where float64 does.
const (
	// finestTolerance is the least share of P that sums in float64 can tell apart.
	finestTolerance = 1e-14
	// stalledTolerance is the share of a typical loss that will do for a run that can get no further.
	stalledTolerance = 1e-3
)

// Scale returns the size beside which the error of an objective is judged: the objective itself, unless
// outliers make up most of it.
func (r *Run) Scale(objective float64) float64 {
	return min(objective, max(r.survey.Labels.typicalLoss, objective*finestTolerance/r.spec.Tol))
}

// Tolerance returns the relative gap that the method should aim for. It is the job's, unless outliers make
// up most of the objective.
func (r *Run) Tolerance() float64 {
	if best := r.Best(); best > 0 {
		return r.spec.Tol * r.Scale(best) / best
	}
	return r.spec.Tol
}

// resolved reports whether the error is within this share of a typical row's loss.
func (r *Run) resolved(share float64) bool {
	lower := max(float64(r.watch.unrounded), r.record().bound.Value())
	return r.Best()-lower <= share*r.survey.Labels.typicalLoss
}

// wouldSolve reports whether a proof of this estimate would end the part.
func (r *Run) wouldSolve(e proof.Estimate) bool {
	return proof.EstimatedGap(r.Best(), e, r.spec.Tol) <= r.spec.Tol && r.Best()-float64(e) <= r.spec.Tol*r.Scale(r.Best())
}

// certified reports whether the best model is proved to meet the job's tolerance.
func (r *Run) certified() bool {
	return proof.Gap(r.record().objective, r.record().bound, r.spec.Tol) <= r.spec.Tol
}

// An optimum of 0 allows no relative gap. It is met when the residuals are down to the rounding of the
// labels or, for a method that can get no further, to that of ill-conditioned scores.
const (
	labelRounding = 1e-15
	scoreRounding = 1e-10
	// linearRounding takes the place of both for a loss whose rounding errors are not squared.
	linearRounding = 1e-14
)

// solved reports whether the part is done.
func (r *Run) solved() bool {
	if r.certified() && r.resolved(r.spec.Tol) {
		return true
	}
	return r.Best() <= labelRounding*labelRounding*r.survey.Labels.MeanSquare && r.mayReachZero()
}

// mayReachZero reports whether the optimum can be 0. A classifier needs weights for that, and so no penalty.
func (r *Run) mayReachZero() bool {
	family := r.spec.Family()
	return family.Vanishes && (!family.Classifier || r.settings.penalty.None())
}

// Stall returns the stop for a method that can do no better.
func (r *Run) Stall() Stop {
	labels := &r.survey.Labels
	rounding := scoreRounding * scoreRounding * labels.Spread * labels.Spread
	if !r.spec.Family().SquaredRounding {
		rounding = linearRounding * math.Sqrt(labels.MeanSquare)
	}
	reachedZero := r.Best() <= rounding && r.record().bound.Value() == 0 && r.mayReachZero()
	if reachedZero || (r.certified() && r.resolved(max(r.spec.Tol, stalledTolerance))) {
		return Converged
	}
	return Stalled
}
