package method

import (
	"context"
	"math"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
	"github.com/laconic-ml/laconic/objective"
)

// In these methods each worker sends an unbiased estimate of its subgradient, from H of its rows.
//
// minibatch-sgd takes a step of 1/(l2 t) on their sum, as Pegasos does (Shalev-Shwartz et al., 2007).
// In local-sgd the workers take H such steps each, and their models are averaged. That is the same step
// at the root, on subgradients taken along each worker's path.
//
// dq-psgd (Saha, Pilanci and Goldsmith, 2022) quantises the subgradients, projects each iterate on a ball
// that holds the optimum, and returns the mean iterate. Its step is a distance over the root of the sum of
// the squared subgradients. The distance to the optimum is unknown, so it uses the furthest that it has
// come (Ivgi, Hinder and Carmon, 2023).
//
// The slopes at one noisy iterate, or of a loss with corners, make a poor dual point, so the certificate
// takes their mean over the run. Its vector goes exactly, and so only now and then.

func init() {
	pegasos := needs(needsEveryWeightPenalised, withoutL1, boundedSlope, ownStep, unbiasedCodec)
	register(method{name: "minibatch-sgd", refuses: pegasos, solve: stochasticDescent})
	register(method{name: "local-sgd", refuses: pegasos, solve: stochasticDescent})
	register(method{name: "dq-psgd", solve: projectedDescent, refuses: needs(unbiasedCodec, func(s *Spec) string {
		if s.Family().Smooth && !finite(s.Family().MaxCurvature) {
			return boundedSlope(s)
		}
		return refuseIf(s.TheoryStep, "has no closed-form step: leave out --step, or give a number")
	})})
	handlers[opSubgradient] = (*Worker).serveSubgradient
}

func boundedSlope(s *Spec) string {
	return refuseIf(!s.Family().BoundedSlope, "needs a loss of bounded slope, which "+s.Loss+" is not")
}

func unbiasedCodec(s *Spec) string {
	options, coded := codecOptions(s.subgradientStream())
	return refuseIf(coded && options.Check() != nil, "needs an unbiased codec, and "+s.Codec+" has no such form")
}

func (s *Spec) subgradientStream() comm.Stream {
	stream := s.uplink(0)
	if s.averages() {
		stream = s.uplink(compressedBits)
	}
	stream.Unbiased = true
	return stream
}

// averages reports whether the job's model is the mean of its iterates.
func (s *Spec) averages() bool { return s.Method == "dq-psgd" }

// maxSubgradientRounds ends a run that has no limit of its own. The error of these methods falls as a
// power of the rounds, so they would never reach a small tolerance.
const maxSubgradientRounds = 10_000

func stochasticDescent(r *run, w []float64) error {
	t := 0.0
	if r.warm() {
		t = float64(r.models + 1)
	}
	return subgradientRounds(r, w, t, func(u []float64) {
		t++
		weights, _ := r.split(w)
		for k := range weights {
			weights[k] += (u[k]/r.penalty.L2 - weights[k]) / t
		}
	})
}

func projectedDescent(r *run, w []float64) error {
	start := append(r.vector()[:0], w...)
	reach, squares := 0.0, 0.0
	direction := r.vector()
	return subgradientRounds(r, w, 0, func(u []float64) {
		weights, _ := r.split(w)
		if copy(direction, u); !r.spec.Intercept {
			clear(direction[len(weights):])
		}
		kernel.Axpy(-r.penalty.L2, weights, direction)
		if squares += kernel.Dot(direction, direction); squares == 0 {
			return
		}
		if reach == 0 { // by convexity, a model this near cannot be better by more than a hundredth
			reach = 0.01 * r.current / math.Sqrt(squares)
		}
		step := r.spec.Step
		if step == 0 {
			step = reach / math.Sqrt(squares)
		}
		advance(w, direction, step, r.spec, r.penalty.L1)
		// The optimum's penalty is no more than any model's objective.
		best := r.record().objective
		if radius, norm := min(math.Sqrt(2*best/r.penalty.L2), best/r.penalty.L1), math.Sqrt(kernel.Dot(weights, weights)); norm > radius {
			for k := range weights {
				weights[k] *= radius / norm
			}
		}
		distance := 0.0
		for k, x := range w {
			distance += (x - start[k]) * (x - start[k])
		}
		reach = max(reach, math.Sqrt(distance))
	})
}

// subgradientRounds calls step, which moves w, with minus each estimate of the loss's subgradient.
// Age counts the rounds that led to the first w.
func subgradientRounds(r *run, w []float64, age float64, step func(u []float64)) error {
	r.compressUplink(r.spec.subgradientStream())
	model, u := w, r.vector()
	if r.spec.averages() {
		model = r.vector()
	}
	for t, nextProof := 0, 8; ; t++ {
		exhausted := r.spec.MaxRounds == 0 && t == maxSubgradientRounds
		prove := t == nextProof || exhausted || r.roundsLeft() <= r.closingRounds()+1
		lengths := []int{r.size(), r.size()}[:1+int(asNumber(prove))]
		request := comm.Message{Op: opSubgradient, Scalars: []float64{asNumber(prove), r.penalty.L2, age}}
		if t > 0 {
			request.Scalars = request.Scalars[:1]
		}
		reply, err := r.askAbout(w, r.penalty.L1 > 0, request, len(lengths), lengths...)
		if err != nil {
			return err
		}
		if copy(u, reply.Vectors[0].Values); r.spec.averages() {
			blend(model, w, t)
		}
		if prove {
			nextProof = t + 8 + t/4
			err = r.assess(model, reply.Scalars[0], problem.Dual{Conjugate: reply.Scalars[1], U: append(r.vector()[:0], reply.Vectors[1].Values...)})
		} else {
			r.observe(model, reply.Scalars[0])
		}
		switch {
		case err != nil:
			return err
		case !finite(r.current):
			return stop(objective.Diverged)
		case exhausted:
			return r.stalled()
		}
		step(u)
	}
}

// blend adds the t-th term, counted from 0, to a mean that weighs each by about t^2, so that a poor
// start is soon forgotten.
func blend(mean, term []float64, t int) {
	share := 3 / float64(t+3)
	for k, x := range term {
		mean[k] += float64(share * (x - mean[k]))
	}
}

type subgradientState struct {
	ascent          *solve.Ascent
	rounds          int
	l2, age         float64
	u, mean, slopes []float64
}

func (w *Worker) serveSubgradient(_ context.Context, request comm.Message) (comm.Message, error) {
	s, fresh := stateOf[subgradientState](w)
	if expect(request, 1+2*int(asNumber(fresh)), w.shard.Size()) != nil {
		w.state = nil
		return comm.Message{}, errMalformed
	}
	if fresh {
		*s = subgradientState{ascent: w.newAscent(), l2: request.Scalars[1], age: request.Scalars[2], u: w.vector(), mean: w.vector()}
		if !w.spec.Family().Smooth || !w.spec.averages() {
			s.slopes = kernel.Alloc[float64](len(w.shard.Dual))
		}
	}
	w.receive(request)
	s.estimate(w)
	reply := comm.Message{Scalars: []float64{s.evaluate(w)}, Vectors: []comm.Vector{{Stream: w.spec.subgradientStream(), Values: s.u}}}
	s.rounds++
	if request.Scalars[0] > 0 {
		copy(w.shard.Dual, s.slopes)
		w.shard.Loss.Clip(w.shard.Y, w.shard.Dual)
		w.shard.Measure(nil, w.estimate)
		reply.Scalars = append(reply.Scalars, w.shard.Conjugate())
		reply.Vectors = append(reply.Vectors, comm.Vector{Stream: comm.Stream{ID: streamDual, PerFeature: w.shard.Outputs}, Values: w.estimate})
	}
	return reply, nil
}

// estimate sets u to an estimate of minus the subgradient of the worker's loss.
func (s *subgradientState) estimate(w *Worker) {
	rows, count, give := float64(w.x.Rows), max(w.localSteps(1), 1), 0.0
	if w.spec.Method == "local-sgd" {
		give = float64(max(w.spec.Workers, 1)) * rows / s.l2
	}
	if give == 0 && count == w.x.Rows {
		w.shard.Evaluate(w.model, s.u, solve.Smoothing{})
	} else {
		s.ascent.Subgradients(s.u, w.model, count, (s.age+float64(s.rounds))*float64(count), give)
	}
	for k := range s.u {
		s.u[k] *= rows / float64(count)
	}
	if !w.spec.Intercept {
		clear(s.u[len(w.penalised(s.u)):])
	}
}

// evaluate adds the iterate in w.model to the means, leaves the method's model there, and returns its loss.
func (s *subgradientState) evaluate(w *Worker) (loss float64) {
	w.warm = true
	if s.slopes != nil {
		loss = w.shard.Evaluate(w.model, nil, solve.Smoothing{}).Loss
		if blend(s.slopes, w.shard.Dual, s.rounds); !w.spec.averages() {
			return loss
		}
	}
	if w.spec.averages() {
		blend(s.mean, w.model, s.rounds)
		copy(w.model, s.mean)
	}
	return w.shard.Evaluate(w.model, nil, solve.Smoothing{}).Loss
}
