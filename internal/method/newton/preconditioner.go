package newton

import (
	"math"

	"github.com/laconic-ml/laconic/internal/round"
)

// preconditioner is a guess at the inverse Hessian: whole blocks of it on the columns that carry the most
// curvature, which may be all, and the diagonal elsewhere.
//
// How many columns and rows go into the blocks is settled by a cost model (blocks.go), never by a clock, so
// that runs repeat. A block is formed again once about as much has been spent on passes as it costs, and
// grows when a run drags on.
type preconditioner struct {
	blockPlan
	diagonal diagonal
	// hessians says that blocks are allowed, and allowance is what they may cost, in passes.
	hessians  bool
	allowance float64
	// exact says that one block covers every coordinate, and was formed from all rows at the current point.
	exact bool

	// age counts the evaluations since the preconditioner was formed, at the objective formedAt.
	age      int
	formedAt float64
	stale    bool
	// steps counts those since the blocks were planned, and lastF is the objective before the last.
	steps int
	lastF float64

	coarse coarseness
}

// start prepares a preconditioner, with blocks if hessians is set.
func (p *preconditioner) start(r *round.Run, hessians bool) error {
	p.hessians, p.stale = hessians, true
	if r.Penalty().L1 > 0 { // which often needs no preconditioner at all
		return nil
	}
	if _, err := r.Moments(); err != nil {
		return err
	}
	return p.grow(r, 1)
}

// grow plans the blocks for an allowance.
func (p *preconditioner) grow(r *round.Run, allowance float64) error {
	p.allowance, p.steps, p.stale = allowance, 0, true
	if !p.hessians {
		return nil
	}
	moments, err := r.Moments()
	if err == nil {
		p.blockPlan = planBlocks(r, moments, allowance)
	}
	return err
}

// complete reports whether one block covers every coordinate, from all rows.
func (p *preconditioner) complete() bool { return p.whole && p.sample == 0 }

const (
	// The allowance grows by this factor after so many steps, and as many more for each pass that the blocks cost.
	allowanceGrowth, stepsBeforeGrowth = 4, 40
	// settled is the share of the tolerance below which a step's gain shows that only last digits are left.
	settled = 1e-3
	// With large columns the gap lags far behind, and many digits are left once the gain is this many tolerances.
	nearlySettled, farFromProof = 100, 1000
	// affordableHessian is the most passes that a Hessian of all rows may cost, to get those digits sooner.
	affordableHessian = 10
)

// escalate makes the blocks larger, or takes all rows for them, if the run has come to need that.
func (p *preconditioner) escalate(d *descent) error {
	r, gain := d.run, math.Abs(p.lastF-d.at.f)
	p.steps, p.lastF = p.steps+1, d.at.f
	if p.hessians && !p.complete() && float64(p.steps) > stepsBeforeGrowth+allowanceGrowth*p.cost {
		if err := p.grow(r, allowanceGrowth*p.allowance); err != nil {
			return err
		}
	}
	if p.coarse.refine(r, &p.blockPlan) {
		p.stale = true
	}
	lagging := gain < nearlySettled*d.goal() && r.Best()-r.Estimate() > farFromProof*d.goal() && d.smoothing.width == 0
	if p.sample > 0 && (gain < settled*d.goal() || lagging) {
		// A sample hides nearly collinear columns, so an ill-conditioned problem needs all rows at any price.
		if costOfAll := p.cost * r.Survey().Rows / p.sample; (p.whole && costOfAll < affordableHessian) || illConditioned(r) {
			p.sample, p.stale = 0, true
		}
	}
	return nil
}

// due reports whether the curvature has changed enough to be worth measuring again.
func (p *preconditioner) due(d *descent) bool {
	const (
		movedForBlocks, movedForDiagonal = 2e-3, 0.02 // shares of the objective
		ageOfPart, ageOfDiagonal         = 5, 10      // evaluations
	)
	r := d.run
	moved := math.Abs(p.formedAt-d.at.f) / r.Scale(d.size())
	switch {
	case r.Spec().Family().Quadratic || float64(p.age) < p.cost/2:
		return false
	case p.coarse.bits(r, &p.blockPlan) > 0:
		return moved > movedForCoarse || len(d.at.hessian) > 0
	case p.blocks == nil:
		return r.Costs().Cheap() && p.age >= ageOfDiagonal && moved > movedForDiagonal
	case !p.whole:
		return p.age >= ageOfPart && moved > movedForBlocks
	}
	return moved > movedForBlocks || p.sample == 0 || d.smoothing.width > 0
}

// exactPatience is how many exact Newton steps may go by without progress. They should need very few.
const exactPatience = round.DefaultPatience / 4

// refresh forms the preconditioner again, at d.at, if that is due.
func (p *preconditioner) refresh(d *descent) error {
	r := d.run
	if err := p.escalate(d); err != nil {
		return err
	}
	if !p.stale && !p.due(d) {
		p.exact = r.Spec().Family().Quadratic && p.complete() && p.coarse.bits(r, &p.blockPlan) == 0
		return nil
	}
	if p.bordered {
		d.pairs.Clear()
		p.exact, p.age, p.formedAt, p.stale = false, 0, d.at.f, false
		return formBorder(r, p.blocks[0], d.damping.amount)
	}
	// The diagonal follows the rows' curvature where a round is cheap, unless the blocks leave it no part.
	curved := r.Costs().Cheap() && !p.whole && (p.diagonal.inverse != nil || p.blocks != nil)
	centred := r.Spec().Intercept && p.blocks == nil && r.Penalty().L1 == 0
	if err := p.diagonal.form(r, curved, centred, d.damping.amount); err != nil {
		return err
	}
	bits := p.coarse.bits(r, &p.blockPlan)
	p.exact = p.whole && bits == 0
	for _, block := range p.blocks {
		h := hessianOptions{sample: p.sample, damping: d.damping.amount, careful: illConditioned(r) && bits == 0}
		if d.workersAt && len(d.at.hessian) > 0 {
			h.packed = d.at.hessian
		} else if bits > 0 {
			reply, err := r.Hessian(round.HessianRequest{Coordinates: block.coordinates, Bits: bits})
			if err != nil {
				return err
			}
			h.packed = reply.Packed
		}
		exact, err := block.form(r, h)
		if err != nil {
			return err
		}
		p.exact = p.exact && exact
	}
	if p.whole || p.stale {
		d.pairs.Clear()
	}
	if p.exact {
		r.SetPatience(exactPatience)
	}
	p.age, p.formedAt, p.stale = 0, d.at.f, false
	return nil
}

// apply multiplies v, in place, by the preconditioner.
func (p *preconditioner) apply(r *round.Run, v []float64) error {
	if p.bordered {
		return solveWithBorder(r, p.blocks[0], v)
	}
	if width := r.Spec().Width(); width > 1 {
		// The loss is flat along the classes' mean, which stays at its optimum of 0.
		round.CentreClasses(v, width)
		defer round.CentreClasses(v, width)
	}
	solved := make([][]float64, len(p.blocks))
	for b, block := range p.blocks {
		solved[b] = gather(v, block.coordinates)
		block.solve(solved[b])
	}
	p.diagonal.apply(r, v)
	for b, block := range p.blocks {
		for k, position := range block.coordinates {
			v[position] = solved[b][k]
		}
	}
	return nil
}

// gather returns the values of v at these positions.
func gather(v []float64, positions []int) []float64 {
	values := make([]float64, len(positions))
	for k, position := range positions {
		values[k] = v[position]
	}
	return values
}
