package method

import (
	"errors"
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
	"github.com/laconic-ml/laconic/objective"
)

// descent minimises P by line searches along Newton-like directions, and is both `newton` and `lbfgs`.
//
// A direction comes from L-BFGS (Liu and Nocedal, 1989), started from a [metric]: the Hessian's centred
// diagonal for `lbfgs`, and as much of the Hessian as is worth its cost for `newton`. With all of it,
// fresh, that is Newton's method. An L1 penalty takes its directions from lasso.go.
//
// A loss with corners is minimised by the augmented Lagrangian method (Rockafellar, 1976): a series of
// problems in which the corners are rounded off, each centred on the dual variables of the one before.
type descent struct {
	*run
	// at is the point reached, and trial the one being tried along step.
	at, trial iterate
	step      []float64
	pairs     solve.Pairs
	metric    metric
	sparse    sparseSteps

	// repairs counts those that fell short, and repairWait the steps until the next.
	repairs, repairWait int
	// workersAt says that the last model evaluated is at, to the last bit.
	workersAt bool
	// quadratic says that the objective is.
	quadratic bool
	// width is how far the corners are rounded, and inner counts the steps since that changed.
	width  float64
	inner  int
	length float64 // of the last step
	// damping is added to the loss's curvature after steps that were far too long (Levenberg-Marquardt).
	damping float64
	// flat is 1 for a loss whose curvature can be 0 where its slope is not, which always needs a little.
	flat float64
}

// size returns the scale of the objective. Rounded corners can take f to 0 and below.
func (it *iterate) size() float64 { return math.Abs(it.f) + it.rounded }

// iterate is a model with what is known of it.
type iterate struct {
	// g is the gradient of the smooth part, and f the objective, both with the corners rounded.
	w, g []float64
	f    float64
	// rounding is the part of the duality gap that is due to the rounded corners.
	rounding float64
	// rounded is how much they take off the objective.
	rounded float64
	hessian []float64 // packed, if it came along
}

func init() {
	register(method{name: "newton", refuses: ownStep, detail: always(roughMoments), solve: newton})
	register(method{name: "lbfgs", refuses: ownStep, detail: always(roughMoments), solve: lbfgs})
}

func newton(r *run, w []float64) error { return newtonAt(r, w, 0) }

// newtonAt takes the automatic budget for models and gradients. Hessians always go exactly.
func newtonAt(r *run, w []float64, bits float64) error {
	r.setBits(bits)
	return newtonSteps(r, w)
}

// newtonSteps is newton at the budget that has been set.
func newtonSteps(r *run, w []float64) error {
	r.name = "newton"
	if r.spec.Family().Smooth || r.private {
		return descend(r, w, !r.private, math.MaxInt)
	}
	if err := r.measure(); err != nil {
		return err
	}
	size := len(r.trained())
	if size == 0 || size > maxHessian {
		return descend(r, w, true, math.MaxInt)
	}
	// Rounded corners are far cheaper with many rows to a column, and they keep a model's zeros. But with
	// few rows near the corners, their Newton steps zigzag.
	if r.rows > 30*float64(size) || r.penalty.L1 > 0 || size > 1000 {
		if err := descend(r, w, true, 200+size); !errors.Is(err, stop(objective.Stalled)) {
			return err
		}
	}
	return interior(r)
}

func lbfgs(r *run, w []float64) error {
	r.name = "lbfgs"
	bits, evaluations := 8.0, math.MaxInt
	if !r.spec.Family().Smooth {
		bits = 16
	}
	if r.spec.Method == "auto" { // by then it has sent about as much as Newton's method would in all
		evaluations = 2000 + 5*r.size()
	}
	r.setBits(bits)
	return descend(r, w, false, evaluations)
}

// descend stalls after this many evaluations, if not before.
func descend(r *run, w []float64, hessians bool, evaluations int) error {
	first := r.models
	d, err := newDescent(r, w, hessians)
	if err != nil {
		return err
	}
	if err := d.evaluate(&d.at, false); err != nil {
		return err
	}
	if !(d.at.f < 1e3*(1+r.meanSquare)) && r.warm() { // a starting model far worse than none
		clear(d.at.w)
		if err := d.evaluate(&d.at, false); err != nil {
			return err
		}
	}
	for failures, calm := 0, 0; r.models-first < evaluations; {
		slope, err := d.direction()
		if err != nil {
			return err
		}
		// Half the slope is the Newton decrement: what a full step should gain.
		if d.metric.release(d, -slope/2) {
			continue
		}
		if d.readyToSharpen(-slope / 2) {
			if err := d.sharpen(); err != nil {
				return err
			}
			continue
		}
		// Without the Hessian it overlooks nearly collinear columns, until all else is down to rounding.
		small := -slope/2 <= max(1e-4*r.spec.Tol, 1e-15)*d.at.f
		if calm++; !small || !d.metric.exact && -slope/2 > 1e-15*d.at.f {
			calm = 0
		}
		if err := d.repairDuals(-slope / 2); err != nil {
			return err
		}
		moved, err := d.search(slope)
		if err != nil {
			return err
		}
		if r.penalty == (problem.Penalty{}) {
			if !r.spec.Family().Vanishes && d.at.f < 1e-10 {
				return stop(objective.NoOptimum)
			}
			if calm >= 5 || calm > 0 && d.metric.exact {
				return d.finishUnpenalised()
			}
		}
		if moved {
			if err := d.mixSteps(-slope / 2); err != nil {
				return err
			}
			failures = 0
			continue
		}
		if failures++; failures > 3 && small && r.penalty == (problem.Penalty{}) {
			return d.finishUnpenalised()
		} else if failures > 3 {
			return r.stalled()
		}
		if r.bits > 0 && (r.spec.Bits == 0 || r.spec.Method == "auto") { // the codec may be at fault
			if r.bits, r.unsent = 2*r.bits, true; r.bits > 16 {
				r.bits = 0
			}
			failures = 0
		}
		d.pairs.Clear()
		d.metric.stale = true
		if err := d.evaluate(&d.at, false); err != nil {
			return err
		}
	}
	return r.stalled()
}

func newDescent(r *run, w []float64, hessians bool) (*descent, error) {
	d := &descent{run: r, at: iterate{w: w, g: r.vector()}, trial: iterate{w: r.vector(), g: r.vector()}, step: r.vector()}
	d.pairs.Limit = min(30, max(5, 4_000_000/r.size())) // their memory should stay near the data's
	r.idle, r.patience = 0, defaultPatience
	if r.penalty == (problem.Penalty{}) {
		r.bits = 0 // the Newton decrement is all that tells when to stop, and it needs true gradients
	}
	if !r.spec.Family().Smooth {
		d.width = 2 * r.spread() // so that most rows start on the rounded part
	}
	if loss, ok := r.spec.NewLoss().(*problem.Piecewise); ok && loss.Quadratic() {
		d.quadratic = r.penalty.L1 == 0 && r.penalty.L2 > 0
	} else if ok {
		d.flat, d.damping = 1, 1e-12*r.curvature()
	}
	if r.spec.Width() > 1 && r.penalty.L1 == 0 {
		centre(w, r.spec.Width())
	}
	d.sparse.hessians = hessians
	if r.penalty.L1 == 0 || r.bits > 0 && r.squares == nil {
		if err := r.measure(); err != nil {
			return nil, err
		}
	}
	d.metric.plan(d, hessians && r.penalty.L1 == 0)
	if r.bits > 0 {
		squares := make([]float64, len(r.squares))
		for j, square := range r.squares {
			squares[j] = r.curvature()*square + max(r.penalty.L2, 1e-3/r.rows*r.curvature())
		}
		r.setScale(squares)
	}
	return d, nil
}

// evaluate fills in an iterate, whose model may be changed a little by the codec.
func (d *descent) evaluate(it *iterate, recentre bool) error {
	e, err := d.run.evaluate(it.w, probe{d.width, recentre, d.metric.riding})
	if err != nil {
		return err
	}
	weights, _ := d.split(it.w)
	for k, x := range weights {
		it.g[k] = d.penalty.L2*x - e.u[k]
	}
	for k := len(weights); k < len(it.g) && d.spec.Intercept; k++ {
		it.g[k] = -e.u[k]
	}
	it.f, it.hessian = e.Smoothed+d.penalty.Value(weights), e.hessian
	if d.width > 0 {
		it.rounding = e.Loss - e.Conjugate + kernel.Dot(e.u, it.w) + d.dual.Along
		it.rounded = e.Loss - e.Smoothed
	}
	d.metric.age++
	d.workersAt = it == &d.at
	return nil
}

// readyToSharpen reports whether the rounded corners are now most of the error. After a short step the
// decrement is trusted less, since the next corner may hide a long way down.
func (d *descent) readyToSharpen(decrement float64) bool {
	rounding := d.at.rounding
	return d.width > 0 && rounding > 0.1*d.spec.Tol*d.at.size() &&
		(decrement < 0.1*rounding && d.length >= 0.5 || decrement < 5e-5*rounding)
}

// sharpen starts the next problem of the augmented Lagrangian method, the sharper the easier the last was.
func (d *descent) sharpen() error {
	if d.inner <= 5 {
		d.width = max(d.width*0.3, 1e-7*d.spread())
	}
	d.inner, d.length, d.metric.stale = 0, 0, true
	d.pairs.Clear()
	return d.evaluate(&d.at, true)
}

// direction sets d.step and returns the objective's slope along it.
func (d *descent) direction() (slope float64, err error) {
	if d.penalty.L1 > 0 {
		return d.sparse.direction(d)
	}
	if err := d.metric.refresh(d); err != nil {
		return 0, err
	}
	for k, g := range d.at.g {
		d.step[k] = -g
	}
	d.pairs.Apply(d.step, func(v []float64) { d.metric.apply(d.run, v) })
	return d.limit(kernel.Dot(d.step, d.at.g)), nil
}

// limit shortens a step that promises more than the whole objective, and returns its slope.
func (d *descent) limit(slope float64) float64 {
	if most := 2 * d.at.size(); -slope > most {
		for k := range d.step {
			d.step[k] *= most / -slope
		}
		return -most
	}
	return slope
}

func (d *descent) accept(length float64) {
	if !d.metric.alwaysFresh() && (!d.sparse.exact || d.sparse.cheapSteps > 0) {
		d.pairs.Add(d.at.w, d.trial.w, d.at.g, d.trial.g)
	}
	d.at, d.trial = d.trial, d.at
	d.inner++
	// With this much damping, no step moves the scores by more than their own size.
	most := d.at.size() / (d.spread() * d.spread())
	if d.length = length; length < 0.02 && d.penalty.L2 == 0 {
		d.damping = min(max(10*d.damping, 1e-5*most), most/10)
	} else if length >= 0.3 {
		d.damping = min(d.damping/10, most/10)
	}
	d.damping = max(d.damping, d.flat*1e-10*most)
}
