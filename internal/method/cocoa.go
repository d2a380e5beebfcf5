package method

import (
	"context"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

// CoCoA (Jaggi et al., 2014) and CoCoA+ (Ma et al., 2015) maximise the dual of P, whose model is
// w = soft(u, l1)/l2 for u = (1/n) sum_i a_i x_i. In each round every worker takes H steps of dual
// coordinate ascent on its own rows from the shared w. CoCoA averages the K workers' changes. CoCoA+
// adds them, having made each worker count its own K times.

func init() {
	register(method{name: "cocoa", refuses: needs(ownStep, needsEveryWeightPenalised), solve: func(r *run, w []float64) error {
		return cocoa(r, w, 1, 1/float64(r.group.Size()))
	}})
	register(method{name: "cocoa+", refuses: needs(ownStep, needsEveryWeightPenalised), solve: func(r *run, w []float64) error {
		return cocoa(r, w, float64(r.group.Size()), 1)
	}})
	handlers[opCoCoA] = (*Worker).serveCoCoA
}

func needsEveryWeightPenalised(s *Spec) string {
	switch {
	case !s.HasL2():
		return "needs an L2 penalty"
	case s.Intercept:
		return "needs every weight penalised, which the intercept is not: add --no-intercept"
	}
	return ""
}

// cocoa has each worker count its changes this many times, and keep this share of them.
func cocoa(r *run, w []float64, count, share float64) error {
	r.setBits(0)
	keepDuals := 0.0
	if r.warm() {
		e, err := r.evaluate(w, probe{})
		if err != nil {
			return err
		}
		if clear(w); r.estimate > 0 { // its slopes are better dual variables than zeros
			r.dualModel(w, e.u)
			keepDuals = 1
		}
	}
	request := comm.Message{Op: opCoCoA, Scalars: []float64{count / r.penalty.L2, share, keepDuals}}
	for {
		if err := r.dualRound(w, request); err != nil {
			return err
		}
		request.Scalars = nil
	}
}

// dualModel sets w to the model that belongs to the dual point u.
func (r *run) dualModel(w, u []float64) {
	weights, _ := r.split(w)
	for k := range weights {
		weights[k] = problem.Soft(u[k], r.penalty.L1) / r.penalty.L2
	}
}

type cocoaState struct {
	ascent      *solve.Ascent
	give, share float64
	u, v, duals []float64
}

func (w *Worker) serveCoCoA(_ context.Context, request comm.Message) (comm.Message, error) {
	s, fresh := stateOf[cocoaState](w)
	if fresh && expect(request, 3, w.shard.Size()) != nil || expect(request, anyLength, w.shard.Size()) != nil {
		w.state = nil
		return comm.Message{}, errMalformed
	}
	if fresh {
		*s = cocoaState{ascent: w.newAscent(), give: request.Scalars[0], share: request.Scalars[1], u: w.vector()}
		s.ascent.SetUniform(s.give, 0)
		if request.Scalars[2] == 0 {
			w.clearDuals()
		} else {
			w.shard.Measure(nil, s.u)
		}
		w.warm = true
	}
	w.receive(request)
	loss := w.shard.Measure(w.model, nil)
	s.v, s.duals = append(s.v[:0], w.model...), append(s.duals[:0], w.shard.Dual...)
	s.ascent.Steps(s.v, w.localSteps(1))
	kernel.Axpy(-1, w.model, s.v)
	kernel.Axpy(s.share/s.give, s.v, s.u)
	if s.share < 1 {
		for i, old := range s.duals {
			w.shard.Dual[i] = old + s.share*(w.shard.Dual[i]-old)
		}
		w.shard.Loss.Clip(w.shard.Y, w.shard.Dual)
	}
	copy(w.estimate, s.u)
	return w.sendDual(loss, w.shard.Conjugate()), nil
}

// localSteps returns the job's steps a round or, if they are automatic, this many passes' worth.
func (w *Worker) localSteps(passes int) int {
	if w.spec.LocalSteps > 0 {
		return w.spec.LocalSteps
	}
	return passes * w.x.Rows
}
