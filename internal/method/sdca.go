package method

import (
	"context"
	"errors"
	"math"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
	"github.com/laconic-ml/laconic/objective"
)

// sdca minimises P, with an L2 penalty alone and on one machine, by dual coordinate ascent: see
// [solve.Ascent]. The intercept is a penalised weight whose centre follows it after each pass.
// A round is as many passes as a sample says are needed, and then an exact measure of the loss.

func init() {
	register(method{name: "sdca", solve: func(r *run, w []float64) error { return sdca(r, w, false) }, refuses: func(s *Spec) string {
		switch {
		case s.Workers > 0:
			return "runs on one machine, without --workers"
		case !s.hasL2() || s.L1 > 0:
			return "needs an L2 penalty and no other"
		}
		return ""
	}})
	handlers[opAscend] = (*Worker).serveAscend
}

// errSlow is how a method tells auto that another should take over.
var errSlow = errors.New("the method is slow on this problem")

// sdca returns errSlow, if it may, once it expects to need too many more passes.
func sdca(r *run, w []float64, mayGiveUp bool) error {
	r.name = "sdca"
	if r.warm() && r.spec.family().Smooth { // which also sets the dual variables
		if _, err := r.evaluate(w, probe{}); err != nil {
			return err
		}
	}
	interceptGive := 0.0
	if r.spec.Intercept {
		interceptGive = 0.1 * max(r.shape.Norms/r.rows, r.penalty.L2) / r.penalty.L2
	}
	tolerable, pace := 60.0, pace{}
	if !r.spec.family().Smooth {
		tolerable = 600
	}
	for gap := math.Inf(1); ; {
		request := comm.Message{Op: opAscend, Scalars: []float64{r.penalty.L2, interceptGive, r.spec.Tol, r.estimate, gap}}
		request.Vectors = []comm.Vector{{Values: w}}
		reply, err := r.ask(request, 4, r.size(), r.size())
		if err != nil {
			return err
		}
		if start := reply.Scalars[3]; r.warm() && finite(start) {
			r.observe(w, start)
		}
		// A direct group's vectors stay as they are through the rounds that balance them.
		model, dual := reply.Vectors[0].Values, objective.Dual{Conjugate: reply.Scalars[1], U: reply.Vectors[1].Values}
		if err := r.assess(model, reply.Scalars[0], dual); err != nil {
			return err
		}
		gap = max(r.current-r.estimate, 0)
		if work := reply.Scalars[2]; mayGiveUp && pace.remaining(r, work, 16) > tolerable {
			return errSlow
		}
	}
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

type ascentState struct{ *solve.Ascent }

func (w *Worker) newAscent() *solve.Ascent {
	return solve.NewAscent(w.shard, w.spec.Seed, uint64(w.rank))
}

func (w *Worker) serveAscend(ctx context.Context, request comm.Message) (comm.Message, error) {
	if expect(request, 5, w.shard.Size()) != nil || w.spec.Workers > 0 {
		return comm.Message{}, errMalformed
	}
	l2, interceptGive, tol := request.Scalars[0], request.Scalars[1], request.Scalars[2]
	lower, lastGap, startLoss := request.Scalars[3], request.Scalars[4], math.NaN()
	a, fresh := stateOf[ascentState](w)
	if fresh {
		a.Ascent = w.newAscent()
		a.SetUniform(1/l2, interceptGive)
		startLoss = w.startAscent(request, l2)
	}
	v, u := w.model, w.estimate
	weights, intercepts, imbalance := w.penalised(v), v[len(v)-w.shard.Outputs:], u[len(u)-w.shard.Outputs:]
	for passes, start := 0, a.Work(); passes < 300 && a.Work() < start+8+start/4 && ctx.Err() == nil; passes++ {
		if a.Work() >= a.GramCost()/6 {
			a.GramPasses(v, 1000, max(0.3*tol*lower, 0.3*tol*l2*kernel.Dot(weights, weights)/2), true)
			break
		}
		a.Pass(v)
		if w.spec.Intercept {
			w.shard.Imbalance(imbalance)
			kernel.Axpy(interceptGive, imbalance, intercepts)
		}
		gap, loss := a.Gap(v)
		goal := 0.8 * tol * max(lower, loss+l2*kernel.Dot(weights, weights)/2)
		if a.Active() < 0.9 { // the rows set aside may have come unsettled, which only a full measure shows
			goal = max(goal/2, min(lastGap, 1e3*goal)/100)
		}
		if gap <= goal {
			break
		}
	}
	for k, x := range weights {
		u[k] = l2 * x
	}
	w.shard.Imbalance(imbalance)
	return comm.Message{
		Scalars: []float64{a.Measure(v, nil), w.shard.Conjugate(), a.Work(), startLoss},
		Vectors: []comm.Vector{{Values: v}, {Values: u}},
	}, nil
}

// startAscent sets w.model to the model of the dual variables, scaled down if that suits this penalty
// better, with the request's intercepts. It returns the loss of the request's model, if the root
// has not evaluated it, or NaN.
func (w *Worker) startAscent(request comm.Message, l2 float64) (loss float64) {
	w.receive(request)
	v, u := w.model, w.estimate
	given := kernel.Dot(w.penalised(v), v) > 0
	if loss = math.NaN(); given && !w.spec.family().Smooth {
		loss = w.shard.Measure(v, nil)
	}
	clear(w.penalised(v))
	if w.warm {
		w.shard.Measure(nil, u)
		share := min(max(w.shard.Conjugate()*l2/kernel.Dot(w.penalised(u), u), 0), 1)
		if !(share > 0) {
			share = 0
		}
		for i := range w.shard.Dual {
			w.shard.Dual[i] *= share
		}
		kernel.Axpy(share/l2, w.penalised(u), v)
	}
	w.warm = true
	return loss
}
