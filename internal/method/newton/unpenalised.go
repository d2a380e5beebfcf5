package newton

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/round"
)

// unpenalised is the [finisher] of a problem with no penalty, which has no dual bound. It stops when the
// Newton decrement of the whole Hessian is far below the tolerance, and the optimum is known to exist.
//
// A method that forms less of the Hessian overlooks nearly collinear columns, so it forms all of it at the
// end. Where that cannot be done, the run goes on until its steps are down to rounding.
type unpenalised struct {
	// small says that the last step promised next to nothing, and calm counts such steps in a row.
	small bool
	calm  int
	// decrement is what it promised, from the objective lastF.
	decrement, lastF float64
	// completed says that the whole Hessian has been asked for.
	completed bool
	// step is the last one found.
	step       []float64
	separation separation
}

const (
	// finalDecrement is the share of the goal at which the run may stop. The step is still taken, and Newton's
	// method then has twice as many digits.
	finalDecrement = 1e-4
	// stuckDecrement takes its place where the rounding of the weights themselves keeps steps from gaining what
	// they promise.
	stuckDecrement = 0.3
	// flatDecrement is the share of the objective at which a piecewise quadratic loss may stop. Rows that are
	// about to lose their curvature can hide a long way down, but on the right pieces one step lands exactly.
	flatDecrement = 1e-13
	// roundingDecrement is the share of the objective below which a step is rounding.
	roundingDecrement = 1e-15
	// roundingSteps is how many such steps in a row end a run that has no Hessian.
	roundingSteps = 5
	// vanishedLoss is where a loss that never reaches 0 is taken to be on its way there.
	vanishedLoss = 1e-10
	// maxCalm is how many small steps may go to telling whether the rows are separated. Each makes it clearer by a factor of e.
	maxCalm = 30
)

func (u *unpenalised) before(d *descent, decrement float64) error {
	if d.directions.exact() {
		holdCollinear(d)
	}
	limit, exact := finalDecrement*d.goal(), d.directions.exact()
	switch {
	case exact && (d.failures > 0 || u.lastF-d.at.f < u.decrement/4):
		limit = stuckDecrement * d.goal()
	case u.completed && !exact:
		limit = 0
	case exact && d.damping.flat:
		limit = min(limit, flatDecrement*d.at.f)
	}
	u.small = decrement <= max(limit, roundingDecrement*d.at.f)
	u.decrement, u.lastF = decrement, d.at.f
	u.calm++
	if !u.small {
		u.calm = 0
	}
	u.step = append(u.step[:0], d.step...)
	return nil
}

// holdCollinear leaves out of later Hessians the columns that are combinations of others. It trusts only a
// Hessian in which all rows count alike, since separated rows lose their curvature as the fit goes on.
func holdCollinear(d *descent) {
	if d.run.Spec().Family().Quadratic {
		whole := d.preconditioner.blocks[0]
		for _, slot := range whole.basis.collinear {
			whole.held[slot] = true
		}
	}
}

func (u *unpenalised) after(d *descent, _ float64) error {
	family := d.run.Spec().Family()
	if family.Vanishes && family.Classifier && d.at.f < vanishedLoss {
		// The classes are separated but for rounding, and twice the model should have no loss at all.
		floats.ScaleTo(d.trial.w, 2, d.at.w)
		if err := d.evaluate(&d.trial, false); err != nil {
			return err
		}
	}
	if !family.Vanishes && family.Escape != nil && d.at.f < vanishedLoss {
		if _, err := u.separation.check(d.run, d.at.w); err != nil {
			return err
		}
		u.small, u.calm = true, u.calm+1
	}
	switch {
	case !u.small:
		return nil
	case d.directions.exact():
		return u.conclude(d)
	case !u.completed:
		return u.complete(d)
	case d.preconditioner.complete():
		d.forget()
	case u.calm >= roundingSteps:
		return u.conclude(d)
	}
	return nil
}

func (u *unpenalised) stuck(d *descent) error {
	if !u.completed && !d.directions.exact() {
		return u.complete(d)
	}
	if u.decrement <= stuckDecrement*d.goal() && (u.small || d.directions.exact()) {
		if err := u.conclude(d); err != nil && !errors.Is(err, round.Stalled) {
			return err
		}
	}
	if err := u.checkModel(d); err != nil {
		return err
	}
	return u.separation.giveUp(d.run)
}

// checkModel looks whether the model itself separates the classes, if its loss is so small that every row is
// likely to be on its right side.
func (u *unpenalised) checkModel(d *descent) (err error) {
	if family := d.run.Spec().Family(); family.Escape != nil && family.Classifier && d.at.f*d.run.Survey().Rows < math.Ln2 {
		_, err = u.separation.check(d.run, d.at.w)
	}
	return err
}

// complete has the next steps use as much of the Hessian as the workers will send.
func (u *unpenalised) complete(d *descent) error {
	r, p := d.run, &d.preconditioner
	u.completed, u.calm = true, 0
	features, err := trainedFeatures(r)
	if err != nil || r.Survey().Private || len(features) == 0 {
		return err
	}
	d.forget()
	p.hessians, p.sample = true, 0
	if width := r.Spec().Width(); len(features)*width <= round.MaxHessian {
		p.blockPlan = blockPlan{blocks: []*factor{newFactor(r, coordinatesOf(features, width, 0, width))}, whole: true}
		return nil
	}
	if p.blocks == nil {
		return p.grow(r, 1)
	}
	return nil
}

// conclude ends the run after a small step, unless the step suggests that the optimum lies at infinity and
// does not yet show it.
func (u *unpenalised) conclude(d *descent) error {
	r := d.run
	if d.damping.release(d) { // a damped step is small whatever lies ahead
		if err := d.restart(); err != nil {
			return err
		}
		slope, err := d.directions.find(d)
		if err != nil || !(-slope/2 <= stuckDecrement*d.goal()) {
			return err
		}
		copy(u.step, d.step)
	}
	if r.Spec().Family().Escape != nil {
		if err := u.checkModel(d); err != nil {
			return err
		}
		far, err := u.separation.check(r, u.step)
		switch {
		case err != nil:
			return err
		case far && u.calm >= maxCalm:
			return round.Stalled
		case far:
			r.ResetPatience(round.DefaultPatience)
			return nil
		}
	}
	if err := r.Closing(func() error { return infer(r) }); err != nil {
		return err
	}
	return round.Converged
}
