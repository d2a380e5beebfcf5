package method

import (
	"cmp"
	"context"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

// The two ends of the scale on which CoCoA lies, which work on the same dual problem.
//
// In minibatch-sdca (Takáč et al., 2013) each of the K workers computes H steps of dual coordinate ascent
// at the shared model, without applying any, and all K H are averaged. In one-shot (Zinkevich et al.,
// 2010) each minimises P on its own rows, and their models are averaged once. That does not reach the
// optimum.

func init() {
	register(method{name: "minibatch-sdca", refuses: needs(needsEveryWeightPenalised, ownStep), solve: minibatchSDCA})
	register(method{name: "one-shot", refuses: needs(needsEveryWeightPenalised, withoutL1, ownStep), solve: oneShot})
	handlers[opMinibatchSDCA] = (*Worker).serveMinibatchSDCA
	handlers[opOneShot] = (*Worker).serveOneShot
}

// dualRound has the workers improve their dual variables at w, and moves w to the model of the result.
func (r *run) dualRound(w []float64, request comm.Message) error {
	reply, err := r.askAbout(w, false, request, r.dualScalars(2), r.size())
	if err != nil {
		return err
	}
	dual := r.receiveDual(reply, reply.Scalars[1])
	if err := r.assess(w, reply.Scalars[0], dual); err != nil {
		return err
	}
	r.dualModel(w, dual.U)
	return nil
}

func minibatchSDCA(r *run, w []float64) error {
	for slow := (crawl{}); ; slow.note(r, r.dual) {
		if err := r.dualRound(w, comm.Message{Op: opMinibatchSDCA, Scalars: []float64{r.penalty.L2}}); err != nil {
			return err
		}
		if err := slow.tick(r); err != nil {
			return err
		}
	}
}

func oneShot(r *run, w []float64) error {
	if err := r.dualRound(w, comm.Message{Op: opOneShot, Scalars: []float64{r.penalty.L2}}); err != nil {
		return err
	}
	_, err := r.evaluate(w, probe{})
	return cmp.Or[error](err, r.stalled())
}

type dualState struct{ *solve.Ascent }

// beginDualRound receives the model and the L2 penalty. The worker counts its changes this many times.
func (w *Worker) beginDualRound(request comm.Message, count float64) (*solve.Ascent, error) {
	if err := expect(request, 1, w.shard.Size()); err != nil {
		return nil, err
	}
	s, fresh := stateOf[dualState](w)
	if fresh {
		s.Ascent = w.newAscent()
		s.SetUniform(count/request.Scalars[0], 0)
		w.clearDuals()
	}
	w.warm = true
	w.receive(request)
	return s.Ascent, nil
}

func (w *Worker) endDualRound() comm.Message {
	return w.sendDual(w.shard.Measure(w.model, w.estimate), w.shard.Conjugate())
}

func (w *Worker) serveMinibatchSDCA(_ context.Context, request comm.Message) (comm.Message, error) {
	ascent, err := w.beginDualRound(request, 1)
	if err != nil {
		return comm.Message{}, err
	}
	steps := max(w.localSteps(1), 1)
	ascent.Minibatch(w.model, steps, 1/float64(max(w.spec.Workers, 1)*steps))
	return w.endDualRound(), nil
}

func (w *Worker) serveOneShot(ctx context.Context, request comm.Message) (comm.Message, error) {
	const maxPasses, passesBetweenChecks = 2000, 5
	workers := float64(max(w.spec.Workers, 1))
	ascent, err := w.beginDualRound(request, workers)
	if err != nil {
		return comm.Message{}, err
	}
	v := w.vector()
	for passes := 0; passes < maxPasses && ctx.Err() == nil; passes += passesBetweenChecks {
		for range passesBetweenChecks {
			ascent.Pass(v)
		}
		penalty := request.Scalars[0] / workers * kernel.Dot(v, v) / 2
		if primal, dual := ascent.Measure(v, nil)+penalty, w.shard.Conjugate()-penalty; primal-dual <= w.spec.Tol/2*dual {
			break
		}
	}
	return w.endDualRound(), nil
}
