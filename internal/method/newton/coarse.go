package newton

import "github.com/laconic-ml/laconic/internal/round"

// coarseness says how finely a [preconditioner]'s Hessians travel. They only guide the steps, and the pairs of
// L-BFGS make up for their errors. So where gradients are compressed they are too, and are sent only when the
// objective has moved far. If the run drags on, their budget is doubled until they are exact.
type coarseness struct {
	// doublings counts those of the budget, and steps the steps since the last.
	doublings, steps int
	// waits says that the next evaluation should bring no Hessian.
	waits bool
}

const (
	// movedForCoarse is the share of itself by which the objective must move for a coarse Hessian to be stale.
	movedForCoarse = 0.2
	// stepsBeforeDoubling is more than a good Hessian takes from a poor start.
	stepsBeforeDoubling = 15
)

// HessianBits returns the first budget for an entry of a Hessian of so many coordinates. A small one costs
// little at any budget, and its columns are the likeliest to be nearly collinear.
func HessianBits(coordinates int) float64 {
	switch {
	case coordinates <= Narrow/4:
		return 16
	case coordinates <= Narrow+1:
		return 12
	}
	return 8
}

// bits returns the budget for the blocks' entries, or 0 if they travel exactly.
func (c *coarseness) bits(r *round.Run, plan *blockPlan) float64 {
	if plan.blocks == nil || r.Bits() == 0 || r.Costs().Cheap() || !r.Spec().Family().Smooth {
		return 0
	}
	switch bits := HessianBits(len(plan.blocks[0].coordinates)) * float64(int(1)<<c.doublings); {
	case bits <= 16:
		return bits
	case bits <= 32:
		return 32
	}
	return 0
}

// refine takes note of a step, and reports whether it has doubled the budget.
func (c *coarseness) refine(r *round.Run, plan *blockPlan) bool {
	c.steps++
	if c.bits(r, plan) == 0 || !plan.whole || float64(c.steps) <= stepsBeforeDoubling+plan.cost {
		return false
	}
	c.doublings, c.steps = c.doublings+1, 0
	return true
}

// foresee takes note of what the next step should gain, which tells whether a Hessian will then be due.
func (p *preconditioner) foresee(d *descent, decrement float64) {
	moved := (p.formedAt - d.at.f + decrement) / d.run.Scale(d.size())
	p.coarse.waits = d.run.Spec().Family().Quadratic || moved <= movedForCoarse/2
}

// probe adds to a probe the Hessian that should come with the next evaluation, if any.
func (p *preconditioner) probe(r *round.Run, probe round.Probe) round.Probe {
	if bits := p.coarse.bits(r, &p.blockPlan); bits == 0 || !p.coarse.waits || p.stale {
		probe.Hessian, probe.HessianBits = p.attached, bits
	}
	return probe
}
