package published

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
)

var (
	feedbackStartOp = round.NewOp(codeFeedbackStart, "smoothness of the loss", serveFeedbackStart)
	feedbackOp      = round.NewOp(codeFeedback, "compressed gradient", serveFeedback)
	followOp        = round.NewOp(codeFollow, "compressed gradient after a compressed step", serveFollow)
)

type feedbackStartRequest struct {
	Tracks, LooksAhead bool
	// Holders counts the workers that have each feature.
	Holders []float64 `wire:"features"`
}

type feedbackStartReply struct {
	// Smoothness is that of a worker's function, and Distortion the codec's on its vectors.
	Smoothness, Distortion float64 `wire:"max"`
}

// feedbackStep says how the last round was judged, and how to take the next.
type feedbackStep struct {
	Verdict    verdict
	Step, Beta float64
}

type feedbackRequest struct {
	round.About
	Step feedbackStep
}

// followRequest has the change of the direction, from which a worker takes the root's step itself.
type followRequest struct {
	Step   feedbackStep
	Change comm.Vector `wire:"model"`
}

type feedbackReply struct {
	round.PassSums
	Message comm.Vector `wire:"sum,model"`
}

// feedbackState is a worker's end of a [recursion].
type feedbackState struct {
	memory
	saved              memory
	tracks, looksAhead bool
	// l2 is this worker's share of the penalty, for each weight and intercept.
	l2 []float64
	// g is minus the gradient of the worker's function, at the point at if that looks ahead.
	g, at, message []float64
}

func serveFeedbackStart(_ context.Context, w *round.Worker, request *feedbackStartRequest, reply *feedbackStartReply) error {
	spec, shard := w.Spec(), w.Shard()
	s := round.Keep(w, &feedbackState{
		memory: newMemory(shard.Size()), saved: newMemory(shard.Size()), l2: w.Vector(), g: w.Vector(), message: w.Vector(),
		tracks: request.Tracks, looksAhead: request.LooksAhead,
	})
	for k := range w.Weights(s.l2) {
		s.l2[k] = w.Penalty().L2 / request.Holders[k/shard.Outputs]
	}
	reply.Smoothness = slices.Max(s.l2)
	if spec.Step == 0 {
		reply.Smoothness += maxCurvature(spec) * shard.EigenvalueBound(spec.Intercept, rand.New(rand.NewPCG(spec.Seed, uint64(w.Rank()))))
	}
	if eps := distortion(feedbackStream(spec), shard.Size()); shard.X.Rows > 0 && eps > 0 {
		reply.Distortion = eps
	}
	return nil
}

func serveFeedback(_ context.Context, w *round.Worker, request *feedbackRequest, reply *feedbackReply) error {
	s := round.StateOf[feedbackState](w)
	if s == nil {
		return round.ErrMalformed
	}
	s.judge(request.Step.Verdict, &s.saved)
	copy(s.point, w.Model())
	s.send(w, request.Step, reply)
	return nil
}

func serveFollow(_ context.Context, w *round.Worker, request *followRequest, reply *feedbackReply) error {
	s := round.StateOf[feedbackState](w)
	if s == nil {
		return round.ErrMalformed
	}
	s.judge(request.Step.Verdict, &s.saved)
	kernel.Axpy(1, request.Change.Values, s.direction)
	proximalStep(s.point, s.direction, request.Step.Step, w.Spec(), w.Penalty().L1)
	copy(w.Model(), s.point)
	s.send(w, request.Step, reply)
	return nil
}

// send puts the recursion's message in the reply, and goes on from what the root receives of it.
func (s *feedbackState) send(w *round.Worker, step feedbackStep, reply *feedbackReply) {
	pass := s.gradient(w, step.Step)
	if !s.tracks {
		clear(s.tracked)
	}
	for k, g := range s.g {
		s.message[k] = g - s.tracked[k] + step.Beta*s.residual[k]
	}
	w.DropIntercepts(s.message)
	reply.Message = comm.Vector{Stream: feedbackStream(w.Spec()), Values: s.message}
	w.OnceSent(func() {
		share := w.Share()
		for k, m := range s.message {
			s.tracked[k] += m
			s.residual[k] += s.g[k] - s.tracked[k]
			share[k] = s.tracked[k] + s.l2[k]*s.point[k]
		}
		reply.PassSums = w.Describe(pass)
	})
}

// gradient sets s.g. The pass that it returns has the loss of the model, wherever the gradient was taken.
func (s *feedbackState) gradient(w *round.Worker, step float64) round.Pass {
	at := s.point
	if s.looksAhead {
		s.at = append(s.at[:0], s.point...)
		proximalStep(s.at, s.residual, step, w.Spec(), 0)
		at = s.at
	}
	pass := w.Evaluate(at)
	if s.looksAhead && !pass.Overflow {
		pass = w.Measure(s.point)
	}
	for k, u := range pass.U() {
		s.g[k] = u - s.l2[k]*at[k]
	}
	return pass
}
