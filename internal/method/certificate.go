package method

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
	"github.com/laconic-ml/laconic/objective"
)

// Every method ends its rounds in [run.assess], with a model's loss and a summary of the dual variables
// that the workers hold. With no intercept that is a proof. With one it is an estimate until the dual
// variables are balanced, which takes two rounds of scalars and is done when the estimate passes. Under an
// L1 penalty one more such round tightens the bound.

func init() {
	handlers[opFlow] = (*Worker).serveFlow
	handlers[opBalanced] = (*Worker).serveBalanced
	handlers[opScaled] = (*Worker).serveBalanced
}

// defaultPatience is how many models may go by without progress before a run has stalled.
const defaultPatience = 200

// proof is the state of the current problem's certificate.
type proof struct {
	// model and dual are those last assessed, while the workers still hold what they describe.
	model []float64
	dual  problem.Dual
	// estimate is the best lower bound, balanced or not.
	estimate float64
	// failures counts the balancings that fell short, and wait the models until the next may be tried.
	failures, wait int

	// idle counts the models since the objective or the gap last moved from its mark.
	idle, patience         int
	objectiveMark, gapMark float64
}

// gap returns the relative gap between an objective and a lower bound, with room for their rounding.
func (r *run) gap(objective, lower float64) float64 {
	if objective == 0 {
		return 0
	}
	if !(lower > 0 && objective >= 0) {
		return math.Inf(1)
	}
	return max(0, objective-lower)/lower + min(max(r.spec.Tol/100, 1e-15), 1e-10)
}

// observe takes note of a model and its mean loss.
func (r *run) observe(w []float64, loss float64) {
	weights, _ := r.split(w)
	r.current = loss + r.penalty.Value(weights)
	r.models++
	r.unreported = true
	if best := r.record(); finite(r.current) && !(best.objective <= r.current) {
		if best.weights == nil {
			best.weights = r.vector()
		}
		copy(best.weights, w)
		best.objective = r.current
	}
}

// assess takes note of the model w that the workers last received, its mean loss, and the dual variables
// that they hold. Here dual.U ends with the intercepts' sums, and each worker keeps its part of it in
// Worker.estimate. Neither slice may be a reply's own. Assess returns a stop if the problem is solved
// or the method has stalled.
func (r *run) assess(w []float64, loss float64, dual problem.Dual) error {
	r.observe(w, loss)
	best := r.record()
	dual.Conjugate -= 1e-14 * loss // for its rounding, when a wild model's scores are huge
	_, intercepts := r.split(w)
	_, imbalance := r.split(dual.U)
	dual.Conjugate -= kernel.Dot(intercepts, imbalance)
	r.model, r.dual = w, dual
	if r.spec.Intercept { // close may come after the method has moved on
		r.assessed = append(r.assessed[:0], w...)
		r.model = r.assessed
	}
	estimate := r.lower(dual)
	if !r.spec.Intercept {
		best.lower = max(best.lower, estimate)
	}
	if shrink := 1 - r.feasibleShare(dual); r.penalty.L1 > 0 && shrink < 0.1 {
		// The conjugate's slope along the dual point is u.w, far less than the bound has to allow for.
		estimate = max(estimate, dual.Conjugate*(1-2*shrink*shrink)-shrink*math.Abs(kernel.Dot(dual.U, w)-kernel.Dot(intercepts, imbalance)))
	}
	r.estimate = max(r.estimate, estimate)
	if r.wait--; r.wait < 0 && !r.certified() && r.gap(best.objective, estimate) <= r.spec.Tol {
		if err := r.prove(); err != nil {
			return err
		}
		r.failures++
		r.wait, r.estimate = r.failures/2, best.lower
	}
	if r.certified() {
		return stop(objective.Converged)
	}

	gap := best.objective - max(estimate, best.lower)
	if r.idle++; r.objectiveMark == 0 || best.objective < r.objectiveMark*(1-r.spec.Tol/1000) || gap < 0.99*r.gapMark && r.failures == 0 {
		r.idle, r.objectiveMark, r.gapMark = 0, best.objective, gap
	}
	if r.idle > r.patience {
		return r.stalled()
	}
	return nil
}

// certified reports whether the current problem's best model meets the tolerance. An optimum of 0
// allows no relative gap, and is met when the residuals are down to rounding.
func (r *run) certified() bool {
	best := r.record()
	return r.gap(best.objective, best.lower) <= r.spec.Tol || best.objective <= 1e-28*r.meanSquare && r.mayReachZero()
}

// mayReachZero reports whether the optimum can be 0. A classifier needs weights for that, and so no penalty.
func (r *run) mayReachZero() bool {
	return r.spec.Classes == 0 || (r.spec.Family().Vanishes && r.penalty.None())
}

// stalled returns the stop for a method that can do no better.
func (r *run) stalled() stop {
	rounding := 1e-26*r.meanSquare + 1e-20*r.spread()*r.spread()
	if !r.spec.Family().SquaredRounding {
		rounding = 1e-14 * math.Sqrt(r.meanSquare)
	}
	if r.record().objective <= rounding && r.record().lower == 0 && r.mayReachZero() {
		return stop(objective.Converged) // an optimum of 0, behind the rounding of ill-conditioned columns
	}
	return stop(objective.Stalled)
}

// lower returns the bound that a dual point gives, if it is balanced.
func (r *run) lower(dual problem.Dual) float64 {
	weights, _ := r.split(r.model)
	dual.U, _ = r.split(dual.U)
	if len(r.huge) > 0 {
		// In a huge column, such as a time in nanoseconds, the rounding of U alone would spoil the bound.
		// So what a change of the column in its last few bits could remove is removed.
		dual.U = slices.Clone(dual.U)
		for _, j := range r.huge {
			noise := 1e-14 * math.Sqrt(r.moments.Square[j]*min(r.current+1e-300, r.record().objective*4))
			for k := j * r.spec.Width(); k < (j+1)*r.spec.Width(); k++ {
				excess := dual.U[k] - r.penalty.L2*weights[k]
				excess = min(max(-solve.Subgradient(weights[k], -excess, r.penalty.L1), -noise), noise)
				dual.U[k] -= excess
				dual.Conjugate -= weights[k] * excess
			}
		}
	}
	dual.Conjugate -= 1e-15 * math.Abs(r.mean) * math.Sqrt(r.record().objective) // the rounding of large targets
	lower := r.penalty.Lower(weights, dual)
	if lower > r.record().objective*(1+1e-9) { // no true bound does that, so the sums are not to be trusted
		return 0
	}
	return lower
}

func (r *run) feasibleShare(dual problem.Dual) float64 {
	dual.U, _ = r.split(dual.U)
	return r.penalty.FeasibleShare(dual)
}

// prove gets the best bound that it can from the dual point last assessed.
func (r *run) prove() error {
	defer func(was bool) { r.closing, r.model = was, nil }(r.closing)
	spare := func(rounds int) bool { return r.spec.Workers == 0 || r.roundsLeft() >= rounds }
	if r.model == nil || r.spec.Intercept && !spare(2) {
		return nil
	}
	r.closing = true
	best, dual, groups := r.record(), r.dual, solve.Groups(r.spec.Width())
	factors := slices.Repeat([]float64{1}, groups)
	if r.spec.Intercept {
		reply, err := r.ask(comm.Message{Op: opFlow}, groups*groups)
		if err != nil {
			return err
		}
		if factors = problem.Balance(slices.Clone(reply.Scalars), groups); !finite(factors...) {
			return nil
		}
	}
	if slices.Min(factors) < 1-1e-14 {
		reply, err := r.ask(comm.Message{Op: opBalanced, Scalars: slices.Clone(factors)}, 4)
		if err != nil {
			return err
		}
		dual.Conjugate = reply.Scalars[0]
		setErrors(&dual, reply.Scalars[1:])
	}
	best.lower = max(best.lower, r.lower(dual))
	if share := r.feasibleShare(dual); share > 0.5 && !r.certified() && spare(1) {
		for k := range factors {
			factors[k] *= share
		}
		reply, err := r.ask(comm.Message{Op: opScaled, Scalars: factors}, 1)
		if err != nil {
			return err
		}
		if finite(reply.Scalars...) {
			best.lower = max(best.lower, reply.Scalars[0])
		}
	}
	return nil
}

// closingRounds returns how many rounds to keep back for close.
func (r *run) closingRounds() int {
	if r.spec.Intercept && r.spec.Workers > 0 && r.spec.MaxRounds >= 8 {
		return 2
	}
	return 0
}

// close proves what it can of a run that stops short.
func (r *run) close() {
	if r.spec.Intercept && r.penalty != (problem.Penalty{}) {
		_ = r.prove() // without it the model is as good, and its gap unknown
	}
}

func (w *Worker) serveFlow(_ context.Context, request comm.Message) (comm.Message, error) {
	return comm.Message{Scalars: w.shard.Flow()}, expect(request, 0)
}

// serveBalanced scales the dual variables by the given factors and returns their conjugate. For
// opBalanced it also says how far that takes their sum from what the root has.
func (w *Worker) serveBalanced(_ context.Context, request comm.Message) (comm.Message, error) {
	if expect(request, solve.Groups(w.shard.Outputs)) != nil || w.model == nil || w.estimate == nil {
		return comm.Message{}, errMalformed
	}
	if request.Op == opScaled {
		return comm.Message{Scalars: []float64{w.shard.Scaled(request.Scalars, nil)}}, nil
	}
	if len(w.scratch) < w.shard.Size() {
		w.scratch = w.vector()
	}
	u := w.scratch[:w.shard.Size()]
	conjugate := w.shard.Scaled(request.Scalars, u)
	return comm.Message{Scalars: append([]float64{conjugate}, w.errors(u)...)}, nil
}

// errors returns the three numbers that bound the error of w.estimate, given the exact u, which it
// overwrites. Their sums over the workers bound the error of the sum.
func (w *Worker) errors(u []float64) []float64 {
	kernel.Axpy(-1, w.estimate, u)
	e, largest := w.penalised(u), 0.0
	for _, x := range e {
		if size := math.Abs(x); size > largest {
			largest = size
		}
	}
	return []float64{kernel.Dot(e, w.model), math.Sqrt(kernel.Dot(e, e)), largest}
}

func setErrors(dual *problem.Dual, errors []float64) {
	dual.Along, dual.Norm, dual.Largest = errors[0], errors[1], errors[2]
}
