package method

import (
	"context"
	"math"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

func init() { handlers[opEvaluate] = (*Worker).serveEvaluate }

// askAbout is [run.ask] for a request whose first vector is the model w, which it overwrites with what
// the workers received. The first model of a problem is an anchor: it goes exactly, and the reply starts its
// differences afresh. Every model goes exactly if exact is set.
func (r *run) askAbout(w []float64, exact bool, request comm.Message, scalars int, lengths ...int) (comm.Message, error) {
	model := comm.Vector{Stream: r.stream(streamModel, r.spec), Values: w}
	if exact || !r.anchored {
		model.Stream.Bits, model.Stream.Delta = 0, r.anchored && model.Stream.Delta
	}
	if r.scale != nil {
		if r.outgoing == nil {
			r.outgoing = r.vector()
		}
		model.Values = r.outgoing
		r.times(model.Values, w)
	}
	request.Vectors = append([]comm.Vector{model}, request.Vectors...)
	reply, err := r.ask(request, scalars, lengths...)
	if err != nil {
		return reply, err
	}
	r.anchored, r.model = true, nil
	if r.scale != nil {
		r.over(w, model.Values)
	}
	if _, intercepts := r.split(w); !r.spec.Intercept {
		clear(intercepts)
	}
	return reply, nil
}

// receive sets w.model from the first vector of a request made by [run.askAbout].
func (w *Worker) receive(request comm.Message) {
	if w.model == nil {
		w.model = w.vector()
	}
	if w.estimate == nil {
		w.estimate = w.vector()
	}
	w.over(w.model, request.Vectors[0].Values)
	w.anchor = !request.Vectors[0].Stream.Delta
	if !w.spec.Intercept {
		clear(w.model[len(w.penalised(w.model)):])
	}
}

// sendDual returns a reply with these scalars that carries w.estimate, which holds the worker's exact
// part of Dual.U. If the codec changes it, w.estimate follows, and bounds on the error are appended.
func (w *Worker) sendDual(scalars ...float64) comm.Message {
	dual := comm.Vector{Stream: w.stream(streamDual, w.spec), Values: w.estimate}
	dual.Stream.Delta = dual.Stream.Delta && !w.anchor
	reply := comm.Message{Scalars: scalars}
	if w.bits > 0 {
		w.scratch = append(append(w.scratch[:0], w.estimate...), w.estimate...)
		exact := w.scratch[:len(w.estimate)]
		dual.Values = w.scratch[len(w.estimate):]
		w.over(dual.Values, exact)
		reply.Sent = func(sent *comm.Message) {
			w.times(w.estimate, sent.Vectors[0].Values)
			sent.Scalars = append(sent.Scalars, w.errors(exact)...)
		}
	}
	reply.Vectors = []comm.Vector{dual}
	return reply
}

// dualScalars returns how many scalars a reply of [Worker.sendDual] has, given its own.
func (r *run) dualScalars(own int) int {
	if r.bits > 0 {
		return own + 3
	}
	return own
}

// receiveDual reads a reply of [Worker.sendDual]. The result's U is the run's own buffer.
func (r *run) receiveDual(reply comm.Message, conjugate float64) problem.Dual {
	if r.incoming == nil {
		r.incoming = r.vector()
	}
	dual := problem.Dual{Conjugate: conjugate, U: r.incoming}
	if r.bits == 0 {
		copy(dual.U, reply.Vectors[0].Values)
		return dual
	}
	r.times(dual.U, reply.Vectors[0].Values)
	setErrors(&dual, reply.Scalars[len(reply.Scalars)-3:])
	// The rounding of a wild trial's gradient would stay in the sum of the differences, where no worker sees it.
	if reply.Scalars[0] > 1e3*r.record().objective {
		r.anchored = false
	}
	return dual
}

// probe says what to evaluate besides the loss and its gradient.
type probe struct {
	// width, if positive, smooths the loss; recentre first makes the dual variables its centre.
	width    float64
	recentre bool
	// hessian, if not nil, lists the coordinates of a Hessian to bring along.
	hessian []float64
}

// evaluation is the answer to a probe.
type evaluation struct {
	solve.Sums
	// u is minus the gradient of the loss. It and hessian are valid until the next round.
	u, hessian []float64
}

// evaluate finds the loss of the model w and its gradient, and assesses them. It overwrites w with what
// the workers received.
func (r *run) evaluate(w []float64, p probe) (evaluation, error) {
	request, scalars, lengths := comm.Message{Op: opEvaluate}, 2, []int{r.size()}
	if p.width > 0 {
		request.Scalars, scalars = []float64{p.width}, 3
		if p.recentre {
			request.Scalars[0] = -p.width
		}
	}
	if p.hessian != nil {
		request.Vectors, lengths = []comm.Vector{{Values: p.hessian}}, append(lengths, solve.Triangle(len(p.hessian)))
	}
	// A codec would fill in the zeros of a sparse model, which is cheap to send exactly.
	reply, err := r.askAbout(w, r.penalty.L1 > 0, request, r.dualScalars(scalars), lengths...)
	if err != nil {
		return evaluation{}, err
	}
	e := evaluation{Sums: solve.Sums{Loss: reply.Scalars[0], Smoothed: reply.Scalars[0], Conjugate: reply.Scalars[1]}}
	if p.width > 0 {
		e.Smoothed = reply.Scalars[2]
	}
	if p.hessian != nil {
		e.hessian = append(kernel.Alloc[float64](lengths[1])[:0], reply.Vectors[1].Values...)
	}
	dual := r.receiveDual(reply, e.Conjugate)
	e.u = dual.U
	return e, r.assess(w, e.Loss, dual)
}

func (w *Worker) serveEvaluate(_ context.Context, request comm.Message) (comm.Message, error) {
	size := w.shard.Size()
	if expect(request, anyLength, size) != nil && expect(request, anyLength, size, anyLength) != nil {
		return comm.Message{}, errMalformed
	}
	w.receive(request)
	w.smoothing.Width = 0
	if len(request.Scalars) > 0 {
		if _, ok := w.shard.Loss.(*problem.Piecewise); !ok {
			return comm.Message{}, errMalformed
		}
		if w.smoothing.Centre == nil || request.Scalars[0] < 0 {
			w.smoothing.Centre = append(w.smoothing.Centre[:0], w.shard.Dual...)
		}
		w.smoothing.Width = math.Abs(request.Scalars[0])
	}
	sums := w.shard.Evaluate(w.model, w.estimate, w.smoothing)
	w.warm = true
	scalars := []float64{sums.Loss, sums.Conjugate}
	if len(request.Scalars) > 0 {
		scalars = append(scalars, sums.Smoothed)
	}
	if !finite(sums.Loss, kernel.Dot(w.estimate, w.estimate)) { // a wild trial: no codec takes its gradient
		clear(w.estimate)
		w.clearDuals()
		scalars = []float64{math.Inf(1), 0, math.Inf(1)}[:len(scalars)]
	}
	reply := w.sendDual(scalars...)
	if len(request.Vectors) > 1 {
		hessian, _, err := w.hessian(request.Vectors[1].Values, 0)
		if err != nil {
			return comm.Message{}, err
		}
		reply.Vectors = append(reply.Vectors, comm.Vector{Values: hessian})
	}
	return reply, nil
}
