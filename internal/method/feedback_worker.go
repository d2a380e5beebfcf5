package method

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

func init() {
	handlers[opFeedbackStart] = (*Worker).serveFeedbackStart
	handlers[opFeedback] = (*Worker).serveFeedback
	handlers[opFeedbackFollow] = (*Worker).serveFeedback
}

// feedbackState is a worker's end of a [recursion].
type feedbackState struct {
	memory
	saved              memory
	tracks, looksAhead bool
	l1                 float64
	l2                 []float64 // this worker's share, for each weight and intercept
	u, g, message, at  []float64
}

// serveFeedbackStart takes the number of workers that have each feature. It returns the smoothness of
// this worker's function, and the codec's distortion on its vectors.
func (w *Worker) serveFeedbackStart(_ context.Context, request comm.Message) (comm.Message, error) {
	if err := expect(request, 4, w.x.Cols+1); err != nil {
		return comm.Message{}, err
	}
	size := w.shard.Size()
	s := &feedbackState{
		memory: newMemory(size), saved: newMemory(size), l2: w.vector(), u: w.vector(), g: w.vector(), message: w.vector(),
		l1: request.Scalars[1], tracks: request.Scalars[2] > 0, looksAhead: request.Scalars[3] > 0,
	}
	for k := range w.penalised(s.l2) {
		s.l2[k] = request.Scalars[0] / request.Vectors[0].Values[k/w.shard.Outputs]
	}
	w.state = s
	smoothness, eps := slices.Max(s.l2), 0.0
	if w.spec.Step == 0 {
		smoothness += maxCurvature(w.spec) * w.shard.EigenvalueBound(w.spec.Intercept, rand.New(rand.NewPCG(w.spec.Seed, uint64(w.rank))))
	}
	if e := distortion(w.spec.feedbackStream(), size); w.x.Rows > 0 && e > 0 {
		eps = e
	}
	return comm.Message{Maxima: []float64{smoothness, eps}}, nil
}

func (w *Worker) serveFeedback(_ context.Context, request comm.Message) (comm.Message, error) {
	s, ok := w.state.(*feedbackState)
	if !ok || expect(request, 3, w.shard.Size()) != nil || request.Op == opFeedbackFollow && w.model == nil {
		return comm.Message{}, errMalformed
	}
	step, beta := request.Scalars[1], request.Scalars[2]
	s.judge(verdict(request.Scalars[0]), &s.saved)
	if request.Op == opFeedbackFollow {
		kernel.Axpy(1, request.Vectors[0].Values, s.direction)
		advance(s.point, s.direction, step, w.spec, s.l1)
		copy(w.model, s.point)
	} else {
		w.receive(request)
		copy(s.point, w.model)
	}
	sums := s.gradient(w, step)
	if !s.tracks {
		clear(s.tracked)
	}
	for k, g := range s.g {
		s.message[k] = g - s.tracked[k] + beta*s.residual[k]
	}
	if !w.spec.Intercept {
		clear(s.message[len(w.penalised(s.message)):])
	}
	return comm.Message{
		Scalars: []float64{sums.Loss, sums.Conjugate},
		Vectors: []comm.Vector{{Stream: w.spec.feedbackStream(), Values: s.message}},
		Sent: func(sent *comm.Message) {
			for k, m := range sent.Vectors[0].Values {
				s.tracked[k] += m
				s.residual[k] += s.g[k] - s.tracked[k]
				w.estimate[k] = s.tracked[k] + s.l2[k]*s.point[k]
			}
			sent.Scalars = append(sent.Scalars, w.errors(s.u)...)
		},
	}, nil
}

// gradient sets u to minus the gradient of the loss, and g to minus that of the worker's function.
// The sums have the loss of the model, wherever the gradient was taken.
func (s *feedbackState) gradient(w *Worker, step float64) solve.Sums {
	at := s.point
	if s.looksAhead {
		s.at = append(s.at[:0], s.point...)
		advance(s.at, s.residual, step, w.spec, 0)
		at = s.at
	}
	sums := w.shard.Evaluate(at, s.u, solve.Smoothing{})
	w.warm = true
	if !finite(sums.Loss, kernel.Dot(s.u, s.u)) {
		clear(s.u)
		w.clearDuals()
		sums = solve.Sums{Loss: math.Inf(1)}
	} else if s.looksAhead {
		sums.Conjugate -= 1e-14 * sums.Loss // for its rounding, which the root allows for only at the model
		sums.Loss = w.shard.Measure(s.point, nil)
	}
	for k, u := range s.u {
		s.g[k] = u - s.l2[k]*at[k]
	}
	return sums
}
