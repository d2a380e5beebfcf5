package newton

import (
	"errors"
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// descent minimises P by line searches along Newton-like directions (Nocedal and Wright, Numerical
// Optimization, chapters 3 and 7). Each evaluation is also assessed, which is what ends the loop.
type descent struct {
	run *round.Run
	// at is the point reached, and trial the one being tried along step.
	at, trial iterate
	step      []float64
	// workersAt says that the last model evaluated is at, to the last bit.
	workersAt bool
	// failures counts the line searches in a row that have failed.
	failures int

	directions     directions
	pairs          solve.Pairs
	preconditioner preconditioner
	damping        damping
	smoothing      smoothing
	finisher       finisher
}

// iterate is a model with what is known of it.
type iterate struct {
	// g is the gradient of the smooth part, and f the objective, both with the corners smoothed.
	w, g []float64
	f    float64
	// smoothedAway is how much the smoothing takes off the objective, and smoothingGap is the part of the
	// duality gap that is due to it.
	smoothedAway, smoothingGap float64
	// hessian is packed, if it came with the evaluation.
	hessian []float64
}

// directions is a source of steps.
type directions interface {
	// find sets d.step, and returns the objective's slope along it.
	find(d *descent) (slope float64, err error)
	// exact reports whether that step was Newton's, from a fresh Hessian of all rows.
	exact() bool
	// remember adds the step from d.at to d.trial to the memory of L-BFGS, if later steps will use that.
	remember(d *descent)
	// project keeps d.trial where the step's model of the objective holds.
	project(d *descent)
}

// finisher brings a descent to its end once the objective has settled.
type finisher interface {
	// before is called with each step's Newton decrement, which is what a full step should gain, while the
	// step is still in d.step. After is called once the step has been taken.
	before(d *descent, decrement float64) error
	after(d *descent, decrement float64) error
	// stuck is called when no step helps any more. It returns the run's stop, or nil to try again.
	stuck(d *descent) error
}

// maxFailures is how many line searches in a row may fail, each from a fresh preconditioner.
const maxFailures = 3

// descend stalls after this many evaluations, if not before.
func descend(r *round.Run, w []float64, hessians bool, evaluations int) error {
	first := r.Models()
	d, err := newDescent(r, w, hessians)
	for err == nil {
		if r.Models()-first >= evaluations {
			return r.Stall()
		}
		err = d.iterate()
		if errors.Is(err, round.Stalled) {
			r.ResetPatience(round.DefaultPatience)
			d.failures, err = 0, d.finisher.stuck(d)
		}
	}
	return err
}

// iterate takes one step, or prepares for one.
func (d *descent) iterate() error {
	slope, err := d.directions.find(d)
	if err != nil {
		return err
	}
	decrement := -slope / 2
	if d.smoothing.due(d, decrement) {
		return d.smoothing.sharpen(d)
	}
	if err := d.finisher.before(d, decrement); err != nil {
		return err
	}
	moved, err := d.search(slope)
	switch {
	case err != nil:
		return err
	case moved:
		d.failures = 0
		return d.finisher.after(d, decrement)
	case d.raiseBits():
		d.failures = 0
	case d.failures == maxFailures:
		return round.Stalled
	default:
		d.failures++
	}
	return d.restart()
}

const (
	// The pairs of L-BFGS should take no more memory than a data set of some size does.
	minPairs, maxPairs, pairValues = 5, 30, 4_000_000
	// hopelessStart is how many times the labels' mean square makes a given model worse than none.
	hopelessStart = 1e3
)

// pairsFor returns how many pairs to keep of so many coordinates.
func pairsFor(size int) int { return min(maxPairs, max(minPairs, pairValues/max(size, 1))) }

// newDescent returns a descent that has evaluated its starting point.
func newDescent(r *round.Run, w []float64, hessians bool) (*descent, error) {
	spec, penalty := r.Spec(), r.Penalty()
	d := &descent{run: r, at: iterate{w: w, g: r.Vector()}, trial: iterate{w: r.Vector(), g: r.Vector()}, step: r.Vector()}
	d.pairs.Limit = pairsFor(spec.Size())
	d.damping, d.smoothing = newDamping(r), newSmoothing(r)
	d.directions, d.finisher = quasiNewton{&d.preconditioner}, &prover{hessians: hessians}
	r.ResetPatience(round.DefaultPatience)
	if penalty.None() {
		d.finisher = &unpenalised{lastF: math.Inf(1)}
		r.ForceBits(0) // the Newton decrement is all that tells when to stop, and it needs true gradients
	}
	if penalty.L1 > 0 {
		d.directions = &sparse{hessians: hessians}
	} else if spec.Width() > 1 {
		round.CentreClasses(w, spec.Width())
	}
	if err := d.preconditioner.start(r, hessians && penalty.L1 == 0); err != nil {
		return nil, err
	}
	if err := scaleMessages(r); err != nil {
		return nil, err
	}
	if err := d.evaluate(&d.at, false); err != nil {
		return nil, err
	}
	if r.Warm() && !(d.at.f < hopelessStart*(1+r.Survey().Labels.MeanSquare)) {
		clear(d.at.w)
		return d, d.evaluate(&d.at, false)
	}
	return d, nil
}

// scaleMessages has compressed models and gradients travel in the scale of the Hessian's diagonal.
func scaleMessages(r *round.Run) error {
	const leastPenalty = 1e-3 // times the default, so that an empty column has a scale too
	survey := r.Survey()
	if r.Bits() == 0 {
		return nil
	}
	if survey.Squares == nil {
		if _, err := r.Moments(); err != nil {
			return err
		}
	}
	squares := make([]float64, len(survey.Squares))
	for j, square := range survey.Squares {
		squares[j] = survey.Curvature*square + max(survey.L2, leastPenalty/survey.Rows*survey.Curvature)
	}
	r.SetScale(squares)
	return nil
}

// overshoot is how many times the objective a trial's loss must be, before a line search learns little from it.
const overshoot = 2

// evaluate fills in an iterate, whose model may be changed a little by the codec.
func (d *descent) evaluate(it *iterate, recentre bool) error {
	r := d.run
	probe := round.Probe{Width: d.smoothing.width, Recentre: recentre}
	if it == &d.trial && r.Spec().Family().Exponential {
		probe.Ceiling = overshoot * d.at.f
	}
	e, err := r.Evaluate(it.w, d.preconditioner.probe(r, probe))
	if err != nil {
		return err
	}
	weights, _ := r.Split(it.w)
	r.Gradient(it.g, it.w, e.U)
	it.f, it.hessian = e.Smoothed+r.Penalty().Value(weights), e.Hessian
	if d.smoothing.width > 0 {
		it.smoothedAway = e.Loss - e.Smoothed
		it.smoothingGap = e.Loss - e.Conjugate + kernel.Dot(e.U, it.w) + e.Errors.Along
	}
	d.preconditioner.age++
	d.workersAt = it == &d.at
	return nil
}

// size returns the size of the objective at d.at. Smoothing can take f itself to 0 and below.
func (d *descent) size() float64 { return math.Abs(d.at.f) + d.at.smoothedAway }

// goal returns the error in the objective that the job's tolerance allows.
func (d *descent) goal() float64 { return d.run.Spec().Tol * d.run.Scale(d.size()) }

// limit shortens a step that promises more than the whole objective, and returns its slope.
func (d *descent) limit(slope float64) float64 {
	most := 2 * d.size()
	if -slope <= most || math.IsNaN(slope) {
		return slope
	}
	for k := range d.step {
		d.step[k] *= most / -slope
	}
	return -most
}

// accept moves to the trial point, which lies this far along the step.
func (d *descent) accept(length float64) {
	d.directions.remember(d)
	d.at, d.trial = d.trial, d.at
	d.smoothing.steps, d.smoothing.lastLength = d.smoothing.steps+1, length
	d.damping.adapt(d, length)
}

// raiseBits doubles an automatic budget after a failed line search, since the codec may be at fault, and
// reports whether it did.
func (d *descent) raiseBits() bool {
	const mostBits = 16
	r := d.run
	if r.Bits() == 0 || (r.Spec().Bits != 0 && r.Spec().Method != "auto") {
		return false
	}
	if bits := 2 * r.Bits(); bits <= mostBits {
		r.ForceBits(bits)
	} else {
		r.ForceBits(0)
	}
	return true
}

// forget drops all that has been learned of the curvature.
func (d *descent) forget() {
	d.pairs.Clear()
	d.preconditioner.stale = true
}

// restart forgets the curvature, and evaluates d.at again.
func (d *descent) restart() error {
	d.forget()
	return d.evaluate(&d.at, false)
}
