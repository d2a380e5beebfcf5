package published

import (
	"context"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

var subgradientOp = round.NewOp(codeSubgradient, "stochastic subgradient", serveSubgradient)

type subgradientRequest struct {
	round.About
	// Age counts the rounds that led to the first model.
	Age float64
	// Prove asks for the dual point too.
	Prove bool
}

type subgradientReply struct {
	round.PassSums
	Subgradient comm.Vector `wire:"sum,model"`
	U           []float64   `wire:"sum,model,optional"`
}

type subgradientState struct {
	ascent *solve.Ascent
	rounds int
	// mean is that of the iterates, and slopes that of the rows' slopes, if those are the dual point.
	u, mean, slopes []float64
}

func serveSubgradient(_ context.Context, w *round.Worker, request *subgradientRequest, reply *subgradientReply) error {
	shard, s := w.Shard(), round.StateOf[subgradientState](w)
	if s == nil {
		s = round.Keep(w, &subgradientState{ascent: w.NewAscent(), u: w.Vector(), mean: w.Vector()})
		if !w.Spec().Family().Smooth || !averages(w.Spec()) {
			s.slopes = kernel.Alloc[float64](len(shard.Dual))
		}
	}
	w.Warm()
	s.estimate(w, request.Age)
	reply.Subgradient = comm.Vector{Stream: subgradientStream(w.Spec()), Values: s.u}
	if loss := s.evaluate(w); kernel.Finite(loss) {
		reply.Loss = loss
	} else {
		reply.SetVoid()
		w.Void()
	}
	s.rounds++
	if request.Prove {
		copy(shard.Dual, s.slopes)
		shard.Loss.Clip(shard.Y, shard.Dual)
		var pass round.PassReply
		w.SendExactly(&pass, w.Measure(w.Model()))
		reply.PassSums, reply.U = pass.PassSums, pass.U.Values
	}
	return nil
}

// estimate sets u to an estimate of minus the subgradient of the worker's loss.
func (s *subgradientState) estimate(w *round.Worker, age float64) {
	shard := w.Shard()
	rows, count, stepSize := float64(shard.X.Rows), max(localSteps(w), 1), 0.0
	if w.Spec().Method == "local-sgd" {
		stepSize = float64(w.Spec().Costs().Shards) * rows / w.Penalty().L2
	}
	if stepSize == 0 && count == shard.X.Rows {
		shard.Evaluate(w.Model(), s.u, solve.Smoothing{})
	} else {
		s.ascent.Subgradients(s.u, w.Model(), count, (age+float64(s.rounds))*float64(count), stepSize)
	}
	for k := range s.u {
		s.u[k] *= rows / float64(count)
	}
	w.DropIntercepts(s.u)
}

// evaluate adds the iterate to the means, leaves the method's model in its place, and returns that one's loss.
func (s *subgradientState) evaluate(w *round.Worker) (loss float64) {
	shard, model := w.Shard(), w.Model()
	if s.slopes != nil {
		loss = shard.Evaluate(model, nil, solve.Smoothing{}).Loss
		blend(s.slopes, shard.Dual, s.rounds)
	}
	if !averages(w.Spec()) {
		return loss
	}
	blend(s.mean, model, s.rounds)
	copy(model, s.mean)
	return shard.Evaluate(model, nil, solve.Smoothing{}).Loss
}
