package method

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// The gap at the loss's own slopes is |g|^2/(2 l2), which a large column can keep high long after the model
// is good. So once the objective has settled, [descent] looks for a better dual point, in two ways.

func init() { handlers[opRepair] = (*Worker).serveRepair }

// repairDuals is for a Newton step that is lost in the rounding of the scores. It moves the dual variables
// as that step would, and assesses them with the model as it is.
func (d *descent) repairDuals(decrement float64) error {
	if !d.metric.exact || d.penalty.L2 == 0 || d.width > 0 || d.spec.Width() > 1 || d.bits > 0 || decrement > 1e-12*d.at.f || !d.workersAt {
		return nil
	}
	reply, err := d.ask(comm.Message{Op: opRepair, Vectors: []comm.Vector{perFeature(slices.Clone(d.step))}}, 1, d.size())
	if err != nil {
		return err
	}
	weights, _ := d.split(d.at.w)
	return d.assess(d.at.w, d.at.f-d.penalty.Value(weights), d.receiveDual(reply, reply.Scalars[0]))
}

func (w *Worker) serveRepair(_ context.Context, request comm.Message) (comm.Message, error) {
	if expect(request, 0, w.shard.Size()) != nil || w.shard.Outputs > 1 || !w.shard.Evaluated() || w.estimate == nil || !finite(request.Vectors[0].Values...) {
		return comm.Message{}, errMalformed
	}
	return w.sendDual(w.shard.Repair(request.Vectors[0].Values, w.estimate)), nil
}

// mixSteps finds the mix of the last steps that should leave the least gradient, as GMRES would, and
// evaluates that point if it would end the run.
func (d *descent) mixSteps(decrement float64) error {
	goal := d.spec.Tol * d.at.f
	if d.repairWait--; d.penalty.L1 > 0 || d.penalty.L2 == 0 || d.width > 0 || d.pairs.Len() == 0 || decrement > goal || d.repairWait >= 0 {
		return nil
	}
	copy(d.trial.w, d.at.w)
	copy(d.trial.g, d.at.g)
	affordable := 3 + int(math.Sqrt(d.passCost()/float64(d.size())))
	// Balancing turns an intercept's gradient into as much times a mean row.
	meanRow := kernel.Dot(d.moments.Sum, d.moments.Sum)
	dot := func(x, y []float64) float64 {
		_, intercepts := d.split(x)
		return kernel.Dot(x, y) + meanRow*kernel.Dot(intercepts, y[len(y)-len(intercepts):])
	}
	if d.pairs.LeastGradient(d.trial.w, d.trial.g, affordable, dot); !(dot(d.trial.g, d.trial.g)/(2*d.penalty.L2) < 0.8*goal) {
		return nil
	}
	if err := d.evaluate(&d.trial, false); err != nil {
		return err
	}
	d.repairs++
	d.repairWait = d.repairs / 2
	d.pairs.Add(d.at.w, d.trial.w, d.at.g, d.trial.g)
	return nil
}
