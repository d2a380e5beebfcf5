package published

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/method/firstorder"
	"github.com/laconic-ml/laconic/internal/round"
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

var subgradientMethods = []round.Method{
	{Name: "minibatch-sgd", Refuses: suitsPegasos, Solve: stochasticDescent, Ops: subgradientOps},
	{Name: "local-sgd", Refuses: suitsPegasos, Solve: stochasticDescent, Ops: subgradientOps},
	{Name: "dq-psgd", Solve: projectedDescent, Ops: subgradientOps, Refuses: round.Needs(unbiasedCodec, func(s *round.Spec) string {
		if s.Family().Smooth && math.IsInf(s.Family().MaxCurvature, 1) {
			return boundedSlope(s)
		}
		return round.RefuseIf(s.TheoryStep, "has no closed-form step: leave out --step, or give a number")
	})},
}

var (
	subgradientOps = []round.Handler{subgradientOp}
	suitsPegasos   = round.Needs(firstorder.EveryWeightPenalised, firstorder.WithoutL1, boundedSlope, round.OwnStep, unbiasedCodec)
)

func boundedSlope(s *round.Spec) string {
	return round.RefuseIf(!s.Family().BoundedSlope, "needs a loss of bounded slope, which "+s.Loss+" is not")
}

func unbiasedCodec(s *round.Spec) string {
	options, coded := firstorder.CodecOptions(subgradientStream(s))
	return round.RefuseIf(coded && options.Check() != nil, "needs an unbiased codec, and "+s.Codec+" has no such form")
}

func subgradientStream(s *round.Spec) comm.Stream {
	stream := firstorder.Uplink(s, 0)
	if averages(s) {
		stream = firstorder.Uplink(s, firstorder.CompressedBits)
	}
	stream.Unbiased = true
	return stream
}

// averages reports whether the job's model is the mean of its iterates.
func averages(s *round.Spec) bool { return s.Method == "dq-psgd" }

// maxSubgradientRounds ends a run that has no limit of its own. The error of these methods falls as a
// power of the rounds, so they would never reach a small tolerance.
const maxSubgradientRounds = 10_000

func stochasticDescent(r *round.Run, w []float64) error {
	t, l2 := 0.0, r.Penalty().L2
	if r.Warm() {
		t = float64(r.Models() + 1)
	}
	return subgradientRounds(r, w, t, func(u []float64) {
		t++
		weights, _ := r.Split(w)
		for k := range weights {
			weights[k] += (u[k]/l2 - weights[k]) / t
		}
	})
}

func projectedDescent(r *round.Run, w []float64) error {
	const firstGain = 0.01 // by convexity, no model within the first reach is better by more than this share
	spec, penalty := r.Spec(), r.Penalty()
	start, direction := slices.Clone(w), r.Vector()
	reach, squares := 0.0, 0.0
	return subgradientRounds(r, w, 0, func(u []float64) {
		weights, _ := r.Split(w)
		copy(direction, u)
		if !spec.Intercept {
			clear(direction[len(weights):])
		}
		kernel.Axpy(-penalty.L2, weights, direction)
		squares += kernel.Dot(direction, direction)
		if squares == 0 {
			return
		}
		if reach == 0 {
			reach = firstGain * r.Current() / math.Sqrt(squares)
		}
		step := spec.Step
		if step == 0 {
			step = reach / math.Sqrt(squares)
		}
		proximalStep(w, direction, step, spec, penalty.L1)
		// The optimum's penalty is no more than any model's objective.
		radius := min(math.Sqrt(2*r.Best()/penalty.L2), r.Best()/penalty.L1)
		if norm := math.Sqrt(kernel.Dot(weights, weights)); norm > radius {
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

// roundsBetweenProofs is the least number of rounds between two dual points. It grows by a quarter of the
// rounds so far.
const roundsBetweenProofs = 8

// subgradientRounds calls step, which moves w, with minus each estimate of the loss's subgradient.
// Age counts the rounds that led to the first w.
func subgradientRounds(r *round.Run, w []float64, age float64, step func(u []float64)) error {
	spec := r.Spec()
	firstorder.PrepareDownlink(r, subgradientStream(spec))
	model, u := w, r.Vector()
	if averages(spec) {
		model = r.Vector()
	}
	for t, nextProof := 0, roundsBetweenProofs; ; t++ {
		exhausted := spec.MaxRounds == 0 && t == maxSubgradientRounds
		request := subgradientRequest{Age: age, Prove: t == nextProof || exhausted || r.RoundsLeft() <= 1}
		reply, err := subgradientOp.AskAbout(r, w, round.Precision(r.Penalty().L1 > 0), request)
		if err != nil {
			return err
		}
		copy(u, reply.Subgradient.Values)
		if averages(spec) {
			blend(model, w, t)
		}
		switch {
		case !request.Prove:
			r.Observe(model, reply.MeanLoss())
		case reply.U == nil:
			err = round.ErrMalformed
		default:
			nextProof = t + roundsBetweenProofs + t/4
			loss, dual := r.Receive(round.PassReply{PassSums: reply.PassSums, U: comm.Vector{Values: reply.U}})
			err = r.Assess(model, loss, dual)
		}
		switch {
		case err != nil:
			return err
		case !kernel.Finite(r.Current()):
			return round.Diverged
		case exhausted:
			return r.Stall()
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
