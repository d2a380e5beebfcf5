package newton

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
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
	// decrement is what it promised.
	decrement float64
	// completed says that the whole Hessian has been asked for, and columnsChecked that no one column
	// separates the rows.
	completed, columnsChecked bool
	// step is the last small step, and moves what it does to the scores.
	step  []float64
	moves solve.Moves
}

const (
	// finalDecrement is the share of the goal at which the run may stop. The step is still taken, and Newton's
	// method then has twice as many digits.
	finalDecrement = 1e-4
	// Where the rounding of the weights themselves keeps the decrement from falling below this share of the
	// last, a larger share of the goal will do.
	stuckShare, stuckDecrement = 0.9, 0.3
	// roundingDecrement is the share of the objective below which a step is rounding.
	roundingDecrement = 1e-15
	// roundingSteps is how many such steps in a row end a run that has no Hessian.
	roundingSteps = 5
	// vanishedLoss is where a loss that never reaches 0 is taken to be on its way there.
	vanishedLoss = 1e-10
	// A direction separates the rows if the changes of the scores that raise a loss are under this share of
	// those that lower one for ever. The looser share is for a run that can get no further.
	cleanSeparation, likelySeparation = 1e-9, 1e-2
	// maxCalm is how many more steps may go to telling which is the case. Each makes it clearer by a factor of e.
	maxCalm = 30
)

func (u *unpenalised) before(d *descent, decrement float64) error {
	if d.directions.exact() {
		holdCollinear(d)
	}
	switch exact := d.directions.exact(); {
	case exact && (decrement >= stuckShare*u.decrement || d.failures > 0):
		u.small = decrement <= stuckDecrement*d.goal()
	case exact || !u.completed:
		u.small = decrement <= finalDecrement*d.goal()
	default:
		u.small = false
	}
	u.small, u.decrement = u.small || decrement <= roundingDecrement*d.at.f, decrement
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
		if err := u.checkSeparation(d, d.at.w, 0); err != nil {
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
	if u.small {
		u.calm = maxCalm
		if err := u.conclude(d); err != nil {
			return err
		}
	}
	return d.run.Stall()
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
		share := cleanSeparation
		if u.calm >= maxCalm {
			share = likelySeparation
		}
		if err := u.checkSeparation(d, u.step, share); err != nil {
			return err
		}
		if u.moves.Far > 0 && u.calm >= maxCalm {
			return r.Stall()
		} else if u.moves.Far > 0 {
			r.ResetPatience(round.DefaultPatience)
			return nil
		}
	}
	if d.directions.exact() {
		if err := r.Closing(func() error { return infer(d) }); err != nil {
			return err
		}
	}
	return round.Converged
}

// checkSeparation returns [round.NoOptimum], and notes the features at fault, if some column separates the
// rows by itself, or if the direction does so but for this share of its moves.
func (u *unpenalised) checkSeparation(d *descent, direction []float64, share float64) (err error) {
	r := d.run
	var features []int
	if u.columnsChecked {
		u.moves, err = r.Moves(direction)
	} else {
		u.moves, features, err = r.Separation(direction)
	}
	if err != nil {
		return err
	}
	u.columnsChecked = true
	if features != nil {
		r.Findings().Separating, r.Findings().Alone = features, true
		return round.NoOptimum
	}
	if u.moves.Far == 0 || !(u.moves.Against <= share*u.moves.Toward) {
		return nil
	}
	r.Findings().Separating, err = leadingFeatures(r, direction)
	return cmp.Or[error](err, round.NoOptimum)
}

// leadingFeatures lists the features that have a real part in a direction, the largest first.
func leadingFeatures(r *round.Run, direction []float64) (features []int, err error) {
	const realPart = 1e-3
	moments, err := r.Moments()
	if err != nil {
		return nil, err
	}
	weights, _ := r.Split(direction)
	parts := make([]float64, r.Spec().Features+1)
	for k, x := range weights {
		j := k / r.Spec().Width()
		typicalValue := math.Sqrt(moments.Square[j] * r.Survey().Rows / max(moments.Count[j], 1))
		parts[j] = max(parts[j], math.Abs(x)*typicalValue)
	}
	least := realPart * slices.Max(parts)
	for j, part := range parts {
		if part > least {
			features = append(features, j)
		}
	}
	slices.SortStableFunc(features, func(a, b int) int { return cmp.Compare(parts[b], parts[a]) })
	return features, nil
}
