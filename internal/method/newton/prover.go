package newton

import (
	"cmp"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
)

// prover is the [finisher] of a penalised problem. The gap at the loss's own slopes is |g|^2/(2 l2), which a
// large column can keep high long after the model is good. So once the objective has settled, the prover
// looks for a better dual point, in two ways: by mixing the last steps, and by [round.Run.Repair].
type prover struct {
	hessians bool
	// calm counts the steps in a row that promised next to nothing, and repairs those that fell short.
	calm, repairs int
	// calmNewton counts those of the calm steps that were Newton's own.
	calmNewton int
	// retries counts the times that the run has stalled with the decrement still above the goal.
	retries   int
	decrement float64
	// mixes counts those that fell short, and mixWait the steps until the next.
	mixes, mixWait int
}

const (
	// lostStep is the share of the goal below which a Newton step is lost in the rounding of the scores.
	lostStep = 1e-8
	// A repair is also due after so many settled steps in a row. Newton's own should have needed fewer. On one
	// machine, plain steps cost so much less than a repair that a few more are worth trying.
	calmSteps, calmNewtonSteps, cheapNewtonSteps = 40, 3, 6
)

func (p *prover) before(d *descent, decrement float64) error {
	p.calm, p.decrement = p.calm+1, decrement
	if d.directions.exact() {
		p.calmNewton++
	}
	if !(decrement <= settled*d.goal()) {
		p.calm, p.calmNewton = 0, 0
	}
	calm, wait := p.calm, calmSteps
	switch {
	case !d.directions.exact():
	case d.run.Costs().Free && !d.run.Compensated():
		calm, wait = p.calmNewton, cheapNewtonSteps
	case decrement <= lostStep*d.goal() && p.repairs == 0:
		wait = 1
	default:
		wait = calmNewtonSteps
	}
	if calm < wait<<min(p.repairs, 10) {
		return nil
	}
	return p.repair(d)
}

// maxRetries is how often a run goes on after a stall, if Newton's steps still promise much. On rows that can
// be fitted almost exactly, they may be cut short by one row after another for a long while.
const maxRetries = 5

func (p *prover) stuck(d *descent) error {
	if d.damping.flat && d.smoothing.width == 0 && d.directions.exact() && p.decrement > d.goal() && p.retries < maxRetries {
		p.retries++
		return d.restart()
	}
	if err := p.repair(d); err != nil {
		return err
	}
	return d.run.Stall()
}

// repair tries to certify d.at by moving the dual variables alone.
func (p *prover) repair(d *descent) error {
	if !p.hessians {
		return nil
	}
	p.calm, p.calmNewton, p.repairs = 0, 0, p.repairs+1
	if !d.workersAt {
		if err := d.evaluate(&d.at, false); err != nil {
			return err
		}
	}
	if d.preconditioner.whole {
		return repair(d.run, d.at.w, d.preconditioner.blocks[0].coordinates)
	}
	coordinates, err := repairCoordinates(d.run, d.at.w)
	if err != nil {
		return err
	}
	return repair(d.run, d.at.w, coordinates)
}

// repairCoordinates returns those on which to repair the dual point of a model whose whole Hessian is not
// at hand: under an L1 penalty its support, and otherwise or if that is too large, the largest columns.
func repairCoordinates(r *round.Run, w []float64) ([]int, error) {
	moments, err := r.Moments()
	if err != nil {
		return nil, err
	}
	width, most := r.Spec().Width(), maxWorkingSet
	coordinates := supportOf(r, w)
	if r.Penalty().L1 == 0 || len(coordinates) > most {
		most = max(Narrow, 2*width)
	}
	if len(coordinates) > most {
		size := func(position int) float64 {
			if position/width == r.Spec().Features {
				return math.Inf(1)
			}
			return moments.Square[position/width]
		}
		slices.SortStableFunc(coordinates, func(a, b int) int { return cmp.Compare(size(b), size(a)) })
		coordinates = coordinates[:min(most, round.MaxHessian)]
	}
	sortByClass(coordinates, width)
	return coordinates, nil
}

// repair calls [round.Run.Repair] with the Hessian on these coordinates, at the last model evaluated.
func repair(r *round.Run, w []float64, coordinates []int) error {
	f := newFactor(r, coordinates)
	if len(coordinates) > 0 {
		if _, err := f.form(r, hessianOptions{careful: true}); err != nil {
			return err
		}
	}
	return r.Repair(w, coordinates, f.refiner())
}

// after finds the mix of the last steps that should leave the least gradient, as GMRES would, and evaluates
// that point if it would end the run.
func (p *prover) after(d *descent, decrement float64) error {
	const fewSteps, promising = 3, 0.8
	r, penalty := d.run, d.run.Penalty()
	p.mixWait--
	if penalty.L1 > 0 || d.smoothing.width > 0 || d.pairs.Len() == 0 || decrement > d.goal() || p.mixWait >= 0 {
		return nil
	}
	moments, err := r.Moments()
	if err != nil {
		return err
	}
	// Balancing turns an intercept's gradient into as much times a mean row.
	meanRow := kernel.Dot(moments.Sum, moments.Sum)
	dot := func(x, y []float64) float64 {
		_, intercepts := r.Split(x)
		return kernel.Dot(x, y) + meanRow*kernel.Dot(intercepts, y[len(y)-len(intercepts):])
	}
	copy(d.trial.w, d.at.w)
	copy(d.trial.g, d.at.g)
	steps := fewSteps + int(math.Sqrt(r.Survey().PassCost()/float64(len(d.step)))) // their products cost a pass
	d.pairs.LeastGradient(d.trial.w, d.trial.g, steps, dot)
	if !(dot(d.trial.g, d.trial.g)/(2*penalty.L2) < promising*d.goal()) {
		return nil
	}
	if err := d.evaluate(&d.trial, false); err != nil {
		return err
	}
	p.mixes++
	p.mixWait = p.mixes / 2
	d.pairs.Add(d.at.w, d.trial.w, d.at.g, d.trial.g)
	return nil
}
