package method

import (
	"context"
	"errors"
	"math"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

// sdca minimises P, with an L2 penalty alone and on one machine, by dual coordinate ascent: see
// [solve.Ascent]. The intercept, and frequent columns if that helps, are held near a centre that follows
// them after each pass: an inexact proximal-point method.
// A round is as many passes as a sample says are needed, and then an exact measure of the loss.

func init() {
	register(method{name: "sdca", solve: func(r *run, w []float64) error { return sdca(r, w, false) }, refuses: func(s *Spec) string {
		switch {
		case s.Workers > 0:
			return "runs on one machine, without --workers"
		case !s.HasL2() || s.L1 > 0:
			return "needs an L2 penalty and no other"
		}
		return ownStep(s)
	}})
	handlers[opAscend] = (*Worker).serveAscend
}

// errSlow is how a method tells auto that another should take over.
var errSlow = errors.New("the method is slow on this problem")

// sdca returns errSlow, if it may, once it expects to need too many more passes.
func sdca(r *run, w []float64, mayGiveUp bool) error {
	r.name = "sdca"
	if r.warm() && r.spec.Family().Smooth { // which also sets the dual variables
		if _, err := r.evaluate(w, probe{}); err != nil {
			return err
		}
	}
	interceptGive := 0.0
	if r.spec.Intercept {
		interceptGive = 0.1 * max(r.shape.Norms/r.rows, r.penalty.L2) / r.penalty.L2
	}
	curvature := 0.0
	if r.coupling() > 2 || !r.spec.Family().Smooth && r.rows > 2*float64(r.spec.Features) {
		curvature = r.curvature()
	}
	tolerable, pace := r.tolerable(60), pace{}
	r.patience = 30
	for gap := math.Inf(1); ; {
		request := comm.Message{Op: opAscend, Scalars: []float64{r.penalty.L2, interceptGive, curvature, r.spec.Tol, r.estimate, gap}}
		request.Vectors = []comm.Vector{{Values: w}}
		reply, err := r.ask(request, 4, r.size(), r.size())
		if err != nil {
			return err
		}
		if start := reply.Scalars[3]; r.warm() && finite(start) {
			r.observe(w, start)
		}
		// A direct group's vectors stay as they are through the rounds that balance them.
		model, dual := reply.Vectors[0].Values, problem.Dual{Conjugate: reply.Scalars[1], U: reply.Vectors[1].Values}
		if err := r.assess(model, reply.Scalars[0], dual); err != nil {
			return err
		}
		gap = max(r.current-r.estimate, 0)
		if work := reply.Scalars[2]; mayGiveUp && pace.remaining(r, work, 16) > tolerable {
			return errSlow
		}
	}
}

// tolerable returns how many more passes or rounds of dual ascent to put up with, given that for a smooth
// loss. Descent is slower on corners, and much slower if they are too wide for the whole Hessian.
func (r *run) tolerable(smooth float64) float64 {
	switch {
	case r.spec.Family().Smooth:
		return smooth
	case r.spec.Features < maxHessian && !r.private && !r.spec.Graph:
		return max(smooth, float64(r.spec.Features)/4)
	}
	return 50 * smooth
}

// pace follows the gap over time.
type pace struct{ times, gaps []float64 }

// remaining notes the gap at this time, and returns how much longer it would take to reach the tolerance
// at the rate of the last third or so of the run. It returns 0 until the time given.
func (p *pace) remaining(r *run, now, after float64) float64 {
	best := r.record()
	gap := max(1-max(r.estimate, best.lower, 0)/best.objective, r.spec.Tol)
	p.times, p.gaps = append(p.times, now), append(p.gaps, gap)
	k := len(p.times) - 1
	for k > 0 && p.times[k] > 0.67*now {
		k--
	}
	if now < after || p.times[k] == now {
		return 0
	}
	return (now - p.times[k]) * math.Log(1.5*gap/r.spec.Tol) / max(math.Log(p.gaps[k]/gap), 0)
}

type ascentState struct {
	*solve.Ascent
	l2 float64
	// pull is (r - l2) times the centre, so that the model is (u + pull)/r. It is nil if only the
	// intercept is stiffened.
	pull []float64
}

func (w *Worker) newAscent() *solve.Ascent {
	return solve.NewAscent(w.shard, w.spec.Seed, uint64(w.rank))
}

func (w *Worker) serveAscend(ctx context.Context, request comm.Message) (comm.Message, error) {
	if expect(request, 6, w.shard.Size()) != nil || w.spec.Workers > 0 {
		return comm.Message{}, errMalformed
	}
	tol, lower, lastGap, startLoss := request.Scalars[3], request.Scalars[4], request.Scalars[5], math.NaN()
	a, fresh := stateOf[ascentState](w)
	if fresh {
		startLoss = w.startAscent(a, request)
	}
	v := w.model
	for passes, start := 0, a.Work(); passes < 300 && a.Work() < start+8+start/4 && ctx.Err() == nil; passes++ {
		if !fresh || passes > 0 {
			w.recentre(a)
		}
		penalty := a.l2 * kernel.Dot(w.penalised(v), v) / 2
		if a.Work() >= a.GramCost()/12 {
			a.GramPasses(v, 1000, 0.3*tol*max(lower, penalty), true)
			w.findDual(a)
			break
		}
		a.Pass(v)
		gap, loss := a.Gap(v)
		goal := 0.8 * tol * max(lower, loss+penalty)
		if a.Active() < 0.9 { // the rows set aside may have come unsettled, which only a full measure shows
			goal = max(goal/2, min(lastGap, 1e4*goal)/100)
		}
		if gap += w.findDual(a); gap <= goal {
			break
		}
	}
	if err := ctx.Err(); err != nil {
		return comm.Message{}, err
	}
	return comm.Message{
		Scalars: []float64{a.Measure(v, nil), w.shard.Conjugate(), a.Work(), startLoss},
		Vectors: []comm.Vector{{Values: v}, {Values: w.estimate}},
	}, nil
}

// findDual sets w.estimate to the u that the model stands for, and returns the part of the duality gap
// that is due to centres which lag behind it.
func (w *Worker) findDual(a *ascentState) (gap float64) {
	u, width := w.estimate, w.shard.Outputs
	w.shard.Imbalance(u[len(u)-width:])
	if a.pull == nil {
		clear(w.penalised(u))
		kernel.Axpy(a.l2, w.penalised(w.model), u)
		return 0
	}
	for j := range w.x.Cols {
		for k, r := j*width, 1/a.Give(j); k < (j+1)*width; k++ {
			u[k] = r*w.model[k] - a.pull[k]
			gap += (u[k] - a.l2*w.model[k]) * (u[k] - a.l2*w.model[k])
		}
	}
	return gap / (2 * a.l2)
}

// recentre moves the centres to the model, given its u in w.estimate.
func (w *Worker) recentre(a *ascentState) {
	u, v, width := w.estimate, w.model, w.shard.Outputs
	kernel.Axpy(a.Give(w.x.Cols), u[len(u)-width:], v[len(v)-width:])
	for j := 0; j < w.x.Cols && a.pull != nil; j++ {
		for k, give := j*width, a.Give(j); k < (j+1)*width; k++ {
			lag := u[k] - a.l2*v[k]
			a.pull[k] += lag
			v[k] += give * lag
		}
	}
}

// startAscent sets w.model to the model of the dual variables, scaled down if that suits this penalty
// better, with the request's intercepts. It returns the loss of the request's model, if the root has not
// evaluated it, or NaN.
func (w *Worker) startAscent(a *ascentState, request comm.Message) (loss float64) {
	l2, interceptGive, curvature := request.Scalars[0], request.Scalars[1], request.Scalars[2]
	a.Ascent, a.l2 = w.newAscent(), l2
	a.SetUniform(1/l2, interceptGive)
	w.receive(request)
	v, u := w.model, w.estimate
	given := kernel.Dot(w.penalised(v), v) > 0
	if loss = math.NaN(); given && !w.spec.Family().Smooth {
		loss = w.shard.Measure(v, nil)
	}
	clear(u)
	if w.warm {
		w.shard.Measure(nil, u)
		share := min(max(w.shard.Conjugate()*l2/kernel.Dot(w.penalised(u), u), 0), 1)
		if !(share > 0) {
			share = 0
		}
		for i := range w.shard.Dual {
			w.shard.Dual[i] *= share
		}
		for k := range u {
			u[k] *= share
		}
	}
	w.warm = true
	if curvature > 0 && math.IsInf(a.GramCost(), 1) {
		w.stiffen(a, curvature, interceptGive)
	}
	for k := range w.penalised(v) {
		if v[k] = u[k]; a.pull != nil {
			v[k] += a.pull[k]
		}
		v[k] *= a.Give(k / w.shard.Outputs)
	}
	return loss
}

// stiffen gives each column r = sqrt(l2 (l2 + its curvature)), centred on w.model. Frequent columns are
// what ties the rows together, so holding them back lets each row take a longer step. Along collinear
// columns the centre closes in by only l2/r a pass, so r/l2 is kept near the root of the rows' coupling.
// A column of large values gets whatever keeps it from ruling a row's step.
func (w *Worker) stiffen(a *ascentState, curvature, interceptGive float64) {
	squares, coupling, rows := w.shard.Squares()[:w.x.Cols], 0.0, float64(w.x.Rows)
	for _, square := range squares {
		coupling += curvature * min(square, 1) / (a.l2 * rows)
	}
	levels, steps, most := make([]uint8, w.x.Cols), settings{base: math.Sqrt(a.l2)}, 4*math.Sqrt(max(coupling, 1))
	for j, square := range squares {
		h := curvature * square / a.l2
		levels[j] = levelOf(max(min(math.Sqrt(1+h), most), h/rows))
	}
	give := func(level uint8) float64 { return 1 / (steps.scaleAt(level) * steps.scaleAt(level)) }
	a.SetLevels(levels, give, min(interceptGive/5, 0.02*max(coupling, 1)*rows/curvature))
	a.pull = w.vector()
	for k, x := range w.penalised(w.model) {
		a.pull[k] = (1/a.Give(k/w.shard.Outputs) - a.l2) * x
	}
}
