package method

import (
	"github.com/laconic-ml/laconic/internal/kernel"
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

	// width is how far the corners are rounded, and inner counts the steps since that changed.
	width float64
	inner int
	// damping is added to the loss's curvature after steps that were far too long (Levenberg-Marquardt).
	damping, minDamping float64
}

// iterate is a model with what is known of it.
type iterate struct {
	// g is the gradient of the smooth part, and f the objective, both with the corners rounded.
	w, g []float64
	f    float64
	// rounding is the part of the duality gap that is due to the rounded corners.
	rounding float64
	hessian  []float64 // packed, if it came along
}

func init() {
	register(method{name: "newton", detail: always(roughMoments), solve: newton})
	register(method{name: "lbfgs", detail: always(roughMoments), solve: lbfgs})
}

func newton(r *run, w []float64) error {
	r.name = "newton"
	r.setBits(0)
	return descend(r, w, !r.private)
}

func lbfgs(r *run, w []float64) error {
	r.name = "lbfgs"
	r.setBits(8)
	return descend(r, w, false)
}

func descend(r *run, w []float64, hessians bool) error {
	d, err := newDescent(r, w, hessians)
	if err != nil {
		return err
	}
	if err := d.evaluate(&d.at, false); err != nil {
		return err
	}
	if !finite(d.at.f) { // a starting model so wild that it overflows
		clear(d.at.w)
		if err := d.evaluate(&d.at, false); err != nil {
			return err
		}
	}
	for failures, calm := 0, 0; ; {
		slope, err := d.direction()
		if err != nil {
			return err
		}
		// Half the slope is the Newton decrement: what a full step should gain.
		if d.width > 0 && -slope/2 < 0.1*d.at.rounding && d.at.rounding > 0.1*r.spec.Tol*d.at.f {
			if err := d.sharpen(); err != nil {
				return err
			}
			continue
		}
		if calm++; -slope/2 > max(1e-4*r.spec.Tol, 1e-15)*d.at.f {
			calm = 0
		}
		moved, err := d.search(slope)
		if err != nil {
			return err
		}
		if r.penalty == (objective.Penalty{}) {
			if r.spec.Loss == "logistic" && d.at.f < 1e-10 {
				return stop(objective.NoOptimum)
			}
			if calm >= 5 || calm > 0 && d.metric.exact {
				return d.finishUnpenalised()
			}
		}
		if moved {
			failures = 0
			continue
		}
		if failures++; failures > 3 {
			return r.stalled()
		}
		d.pairs.Clear()
		d.metric.stale = true
		if err := d.evaluate(&d.at, false); err != nil {
			return err
		}
	}
}

func newDescent(r *run, w []float64, hessians bool) (*descent, error) {
	d := &descent{run: r, at: iterate{w: w, g: r.vector()}, trial: iterate{w: r.vector(), g: r.vector()}, step: r.vector()}
	d.pairs.Limit = min(30, max(5, 4_000_000/r.size())) // their memory should stay near the data's
	r.idle, r.patience = 0, defaultPatience
	if !r.spec.family().Smooth {
		d.width = r.spread()
	}
	if loss, ok := r.spec.loss().(*objective.Piecewise); ok && !loss.Quadratic() {
		d.minDamping = 1e-12 * r.curvature() // its curvature can be 0 where its slope is not
		d.damping = d.minDamping
	}
	if r.spec.width() > 1 && r.penalty.L1 == 0 {
		centre(w, r.spec.width())
	}
	d.sparse.hessians = hessians
	if r.penalty.L1 == 0 || r.bits > 0 {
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
	}
	d.metric.age++
	return nil
}

// sharpen starts the next problem of the augmented Lagrangian method, the sharper the easier the last was.
func (d *descent) sharpen() error {
	if d.inner <= 8 {
		d.width = max(d.width*0.3, 1e-7*d.spread())
	}
	d.inner, d.metric.stale = 0, true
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
	if most := 2 * d.at.f; -slope > most {
		for k := range d.step {
			d.step[k] *= most / -slope
		}
		return -most
	}
	return slope
}

func (d *descent) accept(length float64) {
	if !d.metric.alwaysFresh() && !d.sparse.exact {
		d.pairs.Add(d.at.w, d.trial.w, d.at.g, d.trial.g)
	}
	d.at, d.trial = d.trial, d.at
	d.inner++
	if length < 0.02 {
		d.damping = max(10*d.damping, 1e-6*d.curvature())
	} else if length >= 1 {
		d.damping = max(d.damping/10, d.minDamping)
	}
}
