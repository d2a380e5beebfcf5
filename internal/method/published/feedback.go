package published

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/certify/theory"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
)

// These methods minimise sum_k f_k + l1 |w|_1 by proximal gradient steps on compressed gradients. Here
// f_k is worker k's part of the loss, plus an equal share of the L2 penalty on each feature that it has.
// With g_k = -grad f_k(w) and the codec C, they are all one recursion:
//
//	m_k = C(g_k - d_k + beta e_k)     sent up
//	d_k = d_k + m_k                   or m_k alone, and d_k = 0 above, for a method that does not track
//	e_k = e_k + g_k - d_k
//	w   = prox(w + step sum_k d_k)
//
// cgd does not track, and has beta = 0. ef (Seide et al., 2014) has beta = 1. ef21 (Richtárik et al.,
// 2021) tracks with beta = 0, and econtrol (Gao, Islamov and Stich, 2023) with a small beta. ef21-bc
// (Fatkhullin et al., 2021) sends sum_k d_k down in the same way, in place of the model.
// dgd-def (Saha, Pilanci and Goldsmith, 2022) is ef with the gradient taken at w + step e, which is the
// path of uncompressed descent. Several workers' gradients do not vanish at the optimum, so then it sends
// differences, as ef21 does.
type recursion struct {
	theory                     string // its name in package theory
	tracks, looksAhead, twoWay bool
	beta                       float64
}

var feedbackOps = []round.Handler{feedbackStartOp, feedbackOp, followOp}

func feedbackMethods() (methods []round.Method) {
	suits := round.Needs(smoothLoss, knownStep, contractiveCodec)
	add := func(name string, refuses round.Condition, solve func(*round.Run, []float64) error) {
		methods = append(methods, round.Method{Name: name, Refuses: refuses, Detail: round.Always(round.RoughSquares), Solve: solve, Ops: feedbackOps})
	}
	for _, m := range []recursion{
		{theory: "cgd"},
		{theory: "ef", beta: 1},
		{theory: "ef21", tracks: true},
		{theory: "ef21-bc", tracks: true, twoWay: true},
		{theory: "econtrol", tracks: true},
	} {
		add(m.theory, suits, m.solve)
	}
	add("dgd-def", round.Needs(withoutL1, suits), func(r *round.Run, w []float64) error {
		if r.Costs().Shards > 1 {
			return recursion{theory: "ef21", tracks: true}.solve(r, w)
		}
		return recursion{theory: "gd", beta: 1, looksAhead: true}.solve(r, w)
	})
	return methods
}

// knownStep refuses a job for which the step that it asks for has no closed form.
func knownStep(s *round.Spec) string {
	if s.TheoryStep && everyWeightPenalised(s) != "" {
		return "with --step theory " + everyWeightPenalised(s)
	}
	return round.RefuseIf(s.Step == 0 && math.IsInf(maxCurvature(s), 1), "has no safe step for the "+s.Loss+" loss, whose curvature is unbounded: give --step X")
}

// maxCurvature bounds the second derivative of the loss. Softmax has twice that of one score.
func maxCurvature(s *round.Spec) float64 { return s.Family().MaxCurvature * float64(min(s.Width(), 2)) }

// feedbackStream returns the stream of the workers' messages. Only gd sends them exactly by default.
func feedbackStream(s *round.Spec) comm.Stream {
	if s.Method == "gd" {
		return uplink(s, 0)
	}
	return uplink(s, compressedBits)
}

// memory is what one end of the recursion carries between rounds, and a step search may go back to.
type memory struct {
	// point is w, and tracked is d. Residual is a worker's e, and direction is what ef21-bc has sent down.
	point, tracked, residual, direction []float64
}

func newMemory(size int) memory {
	vector := func() []float64 { return kernel.Alloc[float64](size) }
	return memory{vector(), vector(), vector(), vector()}
}

func (m *memory) set(to memory) {
	copy(m.point, to.point)
	copy(m.tracked, to.tracked)
	copy(m.residual, to.residual)
	copy(m.direction, to.direction)
}

// judge saves the memory if its model is the best so far, and restores it after an overshoot.
func (m *memory) judge(v verdict, saved *memory) {
	switch v {
	case improved:
		saved.set(*m)
	case overshot:
		m.set(*saved)
	}
}

// feedback is the root of a recursion.
type feedback struct {
	run *round.Run
	recursion
	memory
	search stepSearch
}

const (
	// runaway is how many times its first value the objective may reach before the run has diverged.
	runaway = 1e6
	// useless is how many times its first value makes a model's dual point not worth assessing.
	useless = 100
)

func (m recursion) solve(r *round.Run, w []float64) error {
	f := &feedback{run: r, recursion: m, memory: newMemory(len(w))}
	if err := f.start(); err != nil {
		return err
	}
	copy(f.point, w)
	err := f.iterate()
	if steps := r.Findings().Steps; steps != nil {
		steps.Last = f.search.step
	}
	if !errors.Is(err, round.Stalled) || r.Bits() == 0 {
		return err
	}
	// The codec's error may be all that keeps the best model from a certificate.
	r.SetExact()
	_, exactErr := r.Evaluate(r.Start(), round.Probe{})
	return cmp.Or(exactErr, err)
}

const (
	// The closed forms put the step at the edge of stability if mu is small, so L is raised by this factor.
	smoothnessMargin = 1.02
	// maxDistortion keeps the closed forms finite for a codec that passes on next to nothing.
	maxDistortion = 0.9999
	// maxDelay bounds the factor by which a slow codec lengthens the run's patience.
	maxDelay = 20
)

// start tells the workers which recursion to run, and chooses the step from their constants.
func (f *feedback) start() error {
	r, spec := f.run, f.run.Spec()
	prepareDownlink(r, feedbackStream(spec))
	request := feedbackStartRequest{Tracks: f.tracks, LooksAhead: f.looksAhead, Holders: slices.Clone(r.Survey().Holders)}
	if request.Holders == nil {
		request.Holders = slices.Repeat([]float64{1}, spec.Features+1)
	}
	reply, err := feedbackStartOp.Ask(r, request)
	if err != nil {
		return err
	}
	// The closed forms are for a mean of functions, and each worker's is a term of a sum.
	k := theory.Constants{Mu: r.Penalty().L2, Eps: min(reply.Distortion, maxDistortion)}
	k.L = max(smoothnessMargin*float64(r.Costs().Shards)*reply.Smoothness, k.Mu, 1e-100)
	if f.twoWay {
		k.Down = min(distortion(feedbackStream(spec), spec.Size()), maxDistortion)
	}
	tuning, _ := theory.Tune(f.theory, k)
	f.beta = max(f.beta, tuning.Beta)
	f.search = newStepSearch(spec, k, tuning.Step)
	if spec.Step == 0 {
		r.Findings().Steps = &round.Steps{Mu: k.Mu, L: k.L, Eps: k.Eps, Guaranteed: tuning.Step}
	}
	r.SetPatience(round.DefaultPatience * int(min(f.search.delay, maxDelay)))
	return nil
}

func (f *feedback) iterate() error {
	r := f.run
	saved, u, w := newMemory(len(f.point)), r.Vector(), f.point
	var slow slowProgress
	var first float64
	for last := opening; ; {
		reply, err := f.exchange(last)
		if err != nil {
			return err
		}
		f.gather(reply.Message.Values, u)
		loss, dual := r.Described(reply.PassSums, u)
		if last == opening {
			weights, _ := r.Split(w)
			first = loss + r.Penalty().Value(weights)
		}
		if loss <= useless*first {
			err = r.Assess(w, loss, dual)
			slow.note(r, dual)
		} else {
			r.Observe(w, loss)
		}
		if err := cmp.Or(err, slow.tick(r)); err != nil {
			return err
		}
		last = f.search.judge(r.Current())
		if last != overshot && !(r.Current() <= runaway*first && kernel.Finite(r.Current())) {
			return round.Diverged
		}
		f.judge(last, &saved)
	}
}

// exchange takes a step, unless the run is just opening, and asks for the messages at the new model.
func (f *feedback) exchange(last verdict) (feedbackReply, error) {
	r, w, l1 := f.run, f.point, f.run.Penalty().L1
	step := feedbackStep{Verdict: last, Step: f.search.step, Beta: f.beta}
	if last == opening || !f.twoWay {
		if last != opening {
			proximalStep(w, f.tracked, step.Step, r.Spec(), l1)
		}
		return feedbackOp.AskAbout(r, w, round.Precision(last == overshot || l1 > 0), feedbackRequest{Step: step})
	}
	change := comm.Vector{Stream: feedbackStream(r.Spec()), Values: slices.Clone(f.tracked)}
	change.Stream.ID = round.StreamDown
	kernel.Axpy(-1, f.direction, change.Values)
	reply, err := followOp.Ask(r, followRequest{step, change})
	if err == nil {
		kernel.Axpy(1, change.Values, f.direction)
		proximalStep(w, f.direction, step.Step, r.Spec(), l1)
	}
	return reply, err
}

// gather adds the workers' messages to d, and sets u to the sum of the dual point that it stands for.
func (f *feedback) gather(messages, u []float64) {
	r := f.run
	if !f.tracks {
		clear(f.tracked)
	}
	kernel.Axpy(1, messages, f.tracked)
	weights, _ := r.Split(f.point)
	holders, l2, width := r.Survey().Holders, r.Penalty().L2, r.Spec().Width()
	for k, x := range weights {
		if holders != nil && holders[k/width] == 0 { // its penalty is no worker's
			f.tracked[k] = -l2 * x
		}
	}
	copy(u, f.tracked)
	kernel.Axpy(l2, weights, u)
}
