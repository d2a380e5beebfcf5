package method

import (
	"context"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

// interior minimises P for the hinge and epsilon-insensitive losses by an interior-point method: see
// [solve.Interior]. Each step needs the whole Hessian and two exchanges, but there are only some dozens,
// however the columns are scaled and however nearly the rows can be fitted.

func init() {
	handlers[opInteriorStart] = (*Worker).serveInteriorStart
	handlers[opInteriorSystem] = (*Worker).serveInteriorSystem
	handlers[opInteriorStep] = (*Worker).serveInteriorStep
}

// trained lists the features that occur in some row, and the intercept if there is one.
func (r *run) trained() (features []int) {
	for j, count := range r.moments.Count {
		if count > 0 && (j < r.spec.Features || r.spec.Intercept) {
			features = append(features, j)
		}
	}
	return features
}

func interior(r *run) error {
	r.setExact()
	r.idle, r.patience = 0, defaultPatience/2
	if r.warm() { // the method cannot start from a model, but it may end with nothing better
		if _, err := r.evaluate(r.start(), probe{}); err != nil {
			return err
		}
	}
	w, step, coordinates := r.vector(), r.vector(), r.trained()
	if _, intercepts := r.split(w); r.spec.Intercept {
		r.constant(intercepts)
	}
	reply, err := r.askAbout(w, true, comm.Message{Op: opInteriorStart, Scalars: []float64{r.spread()}}, 1)
	if err != nil {
		return err
	}
	q := solve.Lasso{H: new(solve.Symmetric), X: make([]float64, len(coordinates)), Gradient: make([]float64, len(coordinates))}
	for _, j := range coordinates {
		q.L1 = append(q.L1, r.l1At(j))
	}
	share, mu := 0.0, reply.Scalars[0]/4
	for {
		request := comm.Message{Op: opInteriorSystem, Scalars: []float64{share, mu}, Vectors: []comm.Vector{{Values: convert[float64](coordinates)}}}
		if reply, err = r.askAbout(w, true, request, 2, r.size(), r.size(), solve.Triangle(len(coordinates))); err != nil {
			return err
		}
		q.H.SetPacked(len(coordinates), reply.Vectors[2].Values)
		for k, j := range coordinates {
			if q.X[k], q.Gradient[k] = w[j], -reply.Vectors[1].Values[j]; j < r.spec.Features {
				q.Gradient[k] += r.penalty.L2 * w[j]
			}
		}
		if err := r.assess(w, reply.Scalars[0], r.receiveDual(reply, reply.Scalars[1])); err != nil {
			return err
		}
		if err := r.regularise(q.H, coordinates, 0, 0); err != nil {
			return err
		}
		r.interiorStep(step, &q, coordinates)
		request = comm.Message{Op: opInteriorStep, Vectors: []comm.Vector{perFeature(slices.Clone(step))}}
		if reply, err = r.ask(request, 3); err != nil {
			return err
		}
		if len(reply.Maxima) != 1 || !finite(reply.Maxima[0]) || !finite(reply.Scalars...) {
			return r.stalled()
		}
		c := reply.Scalars
		share = min(1, 0.99/reply.Maxima[0])
		mu = max(0.1, (1-share)*(1-share)/2) * (c[0] + share*(c[1]+share*c[2]))
		mu = max(mu, 0.02*r.spec.Tol*r.record().objective) // any less only worsens the Hessian's condition
		kernel.Axpy(share, step, w)
	}
}

// interiorStep sets step to the minimiser of the Newton model q, with the L1 penalty if there is one.
func (r *run) interiorStep(step []float64, q *solve.Lasso, coordinates []int) {
	if r.penalty.L1 == 0 {
		q.H.Factor()
		q.H.Solve(q.Gradient)
		for k, j := range coordinates {
			step[j] = -q.Gradient[k]
		}
		return
	}
	from := slices.Clone(q.X)
	q.H.Mirror()
	q.Solve(r.ctx, 0.1*r.spec.Tol*r.penalty.L1)
	for k, j := range coordinates {
		step[j] = q.X[k] - from[k]
	}
}

type interiorState struct {
	*solve.Interior
	pull []float64
}

func (w *Worker) serveInteriorStart(_ context.Context, request comm.Message) (comm.Message, error) {
	if expect(request, 1, w.shard.Size()) != nil || w.spec.Family().Smooth {
		return comm.Message{}, errMalformed
	}
	w.receive(request)
	p, mu := solve.NewInterior(w.shard, w.model, w.spec.Classes == 0, w.spec.Epsilon, request.Scalars[0])
	w.state, w.warm = &interiorState{p, w.vector()}, true
	return comm.Message{Scalars: []float64{mu}}, nil
}

func (w *Worker) serveInteriorSystem(_ context.Context, request comm.Message) (comm.Message, error) {
	p, ok := w.state.(*interiorState)
	if !ok || expect(request, 2, w.shard.Size(), anyLength) != nil {
		return comm.Message{}, errMalformed
	}
	w.receive(request)
	sums := p.Linearise(w.model, request.Scalars[0], request.Scalars[1], w.estimate, p.pull)
	hessian, _, err := w.hessian(request.Vectors[1].Values, 0)
	reply := w.sendDual(sums.Loss, sums.Conjugate)
	reply.Vectors = append(reply.Vectors, perFeature(p.pull), comm.Vector{Values: hessian})
	return reply, err
}

func (w *Worker) serveInteriorStep(_ context.Context, request comm.Message) (comm.Message, error) {
	p, ok := w.state.(*interiorState)
	if !ok || expect(request, 0, w.shard.Size()) != nil {
		return comm.Message{}, errMalformed
	}
	c, limit := p.Step(request.Vectors[0].Values)
	return comm.Message{Scalars: c[:], Maxima: []float64{limit}}, nil
}
