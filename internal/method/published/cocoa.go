package published

import (
	"cmp"
	"context"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/method/firstorder"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// These methods maximise the dual of P, whose model is w = soft(u, l1)/l2 for u = (1/n) sum_i a_i x_i.
//
// In CoCoA (Jaggi et al., 2014) and CoCoA+ (Ma et al., 2015), every worker takes H steps of dual coordinate
// ascent on its own rows from the shared w. CoCoA averages the K workers' changes. CoCoA+ adds them, having
// made each worker count its own K times.
//
// The other two are the ends of the scale on which CoCoA lies. In minibatch-sdca (Takáč et al., 2013) each
// worker computes H steps at the shared model, without applying any, and all K H are averaged. In one-shot
// (Zinkevich et al., 2010) each minimises P on its own rows, and their models are averaged once. That does
// not reach the optimum.

var dualMethods = []round.Method{
	{Name: "cocoa", Refuses: suitsDual, Ops: []round.Handler{cocoaOp}, Solve: func(r *round.Run, w []float64) error {
		return cocoa(r, w, cocoaRequest{Count: 1, Share: 1 / float64(r.Costs().Shards)})
	}},
	{Name: "cocoa+", Refuses: suitsDual, Ops: []round.Handler{cocoaOp}, Solve: func(r *round.Run, w []float64) error {
		return cocoa(r, w, cocoaRequest{Count: float64(r.Costs().Shards), Share: 1})
	}},
	{Name: "minibatch-sdca", Refuses: suitsDual, Ops: []round.Handler{minibatchOp}, Solve: minibatchSDCA},
	{Name: "one-shot", Refuses: round.Needs(suitsDual, firstorder.WithoutL1), Ops: []round.Handler{oneShotOp}, Solve: oneShot},
}

var suitsDual = round.Needs(round.OwnStep, firstorder.EveryWeightPenalised)

var (
	cocoaOp     = round.NewOp(codeCoCoA, "dual point after local steps", serveCoCoA)
	minibatchOp = round.NewOp(codeMinibatchSDCA, "dual point after a mini-batch", serveMinibatch)
	oneShotOp   = round.NewOp(codeOneShot, "dual point of the local optimum", serveOneShot)
)

type cocoaRequest struct {
	round.About
	// A worker counts its changes Count times, and keeps this Share of them. Both are 0 after the first request.
	Count, Share float64
	// KeepDuals starts from the dual variables of the last evaluation, and not from zeros.
	KeepDuals bool
}

func cocoa(r *round.Run, w []float64, request cocoaRequest) error {
	r.SetBits(0)
	if r.Warm() {
		e, err := r.Evaluate(w, round.Probe{})
		if err != nil {
			return err
		}
		clear(w)
		request.KeepDuals = r.Estimate() > 0 // its slopes are then better dual variables than zeros
		if request.KeepDuals {
			setDualModel(r, w, e.U)
		}
	}
	for ; ; request = (cocoaRequest{}) {
		if _, err := dualRound(r, w, cocoaOp, request); err != nil {
			return err
		}
	}
}

func minibatchSDCA(r *round.Run, w []float64) error {
	var slow firstorder.SlowProgress
	for {
		dual, err := dualRound(r, w, minibatchOp, round.About{})
		if err := cmp.Or(err, slow.Tick(r)); err != nil {
			return err
		}
		slow.Note(r, dual)
	}
}

func oneShot(r *round.Run, w []float64) error {
	if _, err := dualRound(r, w, oneShotOp, round.About{}); err != nil {
		return err
	}
	_, err := r.Evaluate(w, round.Probe{})
	return cmp.Or[error](err, r.Stall())
}

// dualRound has the workers improve their dual variables at w, and moves w to the model of the result.
func dualRound[Request any](r *round.Run, w []float64, op *round.Op[Request, round.PassReply], request Request) (round.Dual, error) {
	reply, err := op.AskAbout(r, w, round.Coded, request)
	if err != nil {
		return round.Dual{}, err
	}
	loss, dual := r.Receive(reply)
	if err := r.Assess(w, loss, dual); err != nil {
		return dual, err
	}
	setDualModel(r, w, dual.U)
	return dual, nil
}

// setDualModel sets w to the model that belongs to the dual point u.
func setDualModel(r *round.Run, w, u []float64) {
	weights, _ := r.Split(w)
	penalty := r.Penalty()
	for k := range weights {
		weights[k] = penalty.Model(u[k])
	}
}

type dualState struct {
	ascent   *solve.Ascent
	share    float64
	v, duals []float64
}

// startDuals returns the worker's state, which counts its changes this many times if it is new.
func startDuals(w *round.Worker, count float64, keep bool) *dualState {
	s := round.StateOf[dualState](w)
	if s == nil {
		s = round.Keep(w, &dualState{ascent: w.NewAscent()})
		s.ascent.SetUniform(count/w.Penalty().L2, 0)
		if !keep {
			w.ClearDuals()
		}
	}
	w.Warm()
	return s
}

// localSteps returns the job's steps a round or, if they are automatic, one pass's worth.
func localSteps(w *round.Worker) int { return cmp.Or(w.Spec().LocalSteps, w.Shard().X.Rows) }

func serveCoCoA(_ context.Context, w *round.Worker, request *cocoaRequest, reply *round.PassReply) error {
	s, shard := startDuals(w, request.Count, request.KeepDuals), w.Shard()
	s.share = cmp.Or(s.share, request.Share)
	s.v, s.duals = append(s.v[:0], w.Model()...), append(s.duals[:0], shard.Dual...)
	s.ascent.Steps(s.v, localSteps(w))
	if s.share < 1 {
		for i, old := range s.duals {
			shard.Dual[i] = old + s.share*(shard.Dual[i]-old)
		}
		shard.Loss.Clip(shard.Y, shard.Dual)
	}
	w.Send(reply, w.Measure(w.Model()))
	return nil
}

func serveMinibatch(_ context.Context, w *round.Worker, _ *round.About, reply *round.PassReply) error {
	steps := max(localSteps(w), 1)
	startDuals(w, 1, false).ascent.Minibatch(w.Model(), steps, 1/float64(w.Spec().Costs().Shards*steps))
	w.Send(reply, w.Measure(w.Model()))
	return nil
}

func serveOneShot(ctx context.Context, w *round.Worker, _ *round.About, reply *round.PassReply) error {
	const maxPasses, passesBetweenChecks = 2000, 5
	workers := float64(w.Spec().Costs().Shards)
	ascent, v := startDuals(w, workers, false).ascent, w.Vector()
	for passes := 0; passes < maxPasses && ctx.Err() == nil; passes += passesBetweenChecks {
		for range passesBetweenChecks {
			ascent.Pass(v)
		}
		penalty := w.Penalty().L2 / workers * kernel.Dot(v, v) / 2
		if primal, dual := ascent.Measure(v, nil)+penalty, w.Shard().Conjugate()-penalty; primal-dual <= w.Spec().Tol/2*dual {
			break
		}
	}
	w.Send(reply, w.Measure(w.Model()))
	return nil
}
