package method

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/certify/theory"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/objective"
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

func init() {
	suits := needs(smoothLoss, knownStep, contractiveCodec)
	for _, m := range []recursion{
		{theory: "cgd"},
		{theory: "ef", beta: 1},
		{theory: "ef21", tracks: true},
		{theory: "ef21-bc", tracks: true, twoWay: true},
		{theory: "econtrol", tracks: true},
	} {
		register(method{name: m.theory, refuses: suits, detail: always(roughSquares), solve: m.solve})
	}
	register(method{name: "dgd-def", refuses: needs(withoutL1, suits), detail: always(roughSquares), solve: func(r *run, w []float64) error {
		if r.group.Size() > 1 {
			return recursion{theory: "ef21", tracks: true}.solve(r, w)
		}
		return recursion{theory: "gd", beta: 1, looksAhead: true}.solve(r, w)
	}})
}

// knownStep refuses a job for which the step that it asks for has no closed form.
func knownStep(s *Spec) string {
	if s.TheoryStep && needsEveryWeightPenalised(s) != "" {
		return "with --step theory " + needsEveryWeightPenalised(s)
	}
	return refuseIf(s.Step == 0 && maxCurvature(s) == 0, "has no safe step for the "+s.Loss+" loss, whose curvature is unbounded: give --step X")
}

// maxCurvature bounds the second derivative of a smooth loss, or is 0 if nothing does.
func maxCurvature(s *Spec) float64 {
	if bound := s.Family().MaxCurvature; finite(bound) {
		return bound * float64(min(s.Width(), 2))
	}
	return 0
}

// feedbackStream returns the stream of the workers' messages. Only gd sends them exactly by default.
func (s *Spec) feedbackStream() comm.Stream {
	if s.Method == "gd" {
		return s.uplink(0)
	}
	return s.uplink(compressedBits)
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

// advance takes a proximal step, with the same result on every machine.
func advance(w, direction []float64, step float64, spec *Spec, l1 float64) {
	weights := len(w) - spec.Width()
	for k := range weights {
		w[k] = problem.Soft(w[k]+float64(step*direction[k]), float64(step*l1))
	}
	for k := weights; k < len(w) && spec.Intercept; k++ {
		w[k] += float64(step * direction[k])
	}
}

// feedback is the root of a recursion.
type feedback struct {
	*run
	recursion
	memory
	search stepSearch
}

// runaway is how many times its first value the objective may reach before the run has diverged.
const runaway = 1e6

func (m recursion) solve(r *run, w []float64) error {
	f := &feedback{run: r, recursion: m, memory: newMemory(len(w))}
	if err := f.start(); err != nil {
		return err
	}
	copy(f.point, w)
	err := f.iterate()
	if r.steps != nil {
		r.steps.Last = f.search.step
	}
	if !errors.Is(err, stop(objective.Stalled)) || r.bits == 0 {
		return err
	}
	// The codec's error may be all that keeps the best model from a certificate.
	r.compressUplink(comm.Stream{})
	_, exactErr := r.evaluate(r.start(), probe{})
	return cmp.Or(exactErr, err)
}

// start tells the workers which recursion to run, and chooses the step from their constants.
func (f *feedback) start() error {
	f.compressUplink(f.spec.feedbackStream())
	holders := f.holders
	if holders == nil {
		holders = slices.Repeat([]float64{1}, f.spec.Features+1)
	}
	request := comm.Message{Op: opFeedbackStart, Vectors: []comm.Vector{perFeature(slices.Clone(holders))}}
	request.Scalars = []float64{f.penalty.L2, f.penalty.L1, asNumber(f.tracks), asNumber(f.looksAhead)}
	reply, err := f.ask(request, 0)
	if err != nil {
		return err
	}
	if len(reply.Maxima) != 2 {
		return errors.New("the workers' reply is malformed")
	}
	// The closed forms are for a mean of functions, and put the step at the edge of stability if mu is small.
	k := theory.Constants{Mu: f.penalty.L2, L: 1.02 * float64(f.group.Size()) * reply.Maxima[0], Eps: min(reply.Maxima[1], 0.9999)}
	if k.L = max(k.L, k.Mu, 1e-100); f.twoWay {
		k.Down = min(distortion(f.spec.feedbackStream(), f.size()), 0.9999)
	}
	tuning, _ := theory.Tune(f.theory, k)
	f.beta = max(f.beta, tuning.Beta)
	f.search = newStepSearch(f.spec, k, tuning.Step)
	if f.spec.Step == 0 {
		f.steps = &Steps{Mu: k.Mu, L: k.L, Eps: k.Eps, Guaranteed: tuning.Step}
	}
	f.patience *= int(min(f.search.delay, 20))
	return nil
}

func asNumber(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (f *feedback) iterate() error {
	var (
		slow  crawl
		first float64
		last  = opening
	)
	saved, u, w := newMemory(f.size()), f.vector(), f.point
	for {
		reply, err := f.exchange(last)
		if err != nil {
			return err
		}
		dual := f.gather(reply, u)
		if last == opening {
			weights, _ := f.split(w)
			first = reply.Scalars[0] + f.penalty.Value(weights)
		}
		if !(reply.Scalars[0] <= 100*first) { // such a model proves nothing, and its rounding errors are large
			f.observe(w, reply.Scalars[0])
			f.model = nil
		} else if err := f.assess(w, reply.Scalars[0], dual); err != nil {
			return err
		} else {
			slow.note(f.run, dual)
		}
		if err := slow.tick(f.run); err != nil {
			return err
		}
		last = f.search.judge(f.current)
		if last != overshot && !(f.current <= runaway*first && f.current < math.Inf(1)) {
			return stop(objective.Diverged)
		}
		f.judge(last, &saved)
	}
}

// exchange takes a step, unless the run is just opening, and asks for the messages at the new model.
func (f *feedback) exchange(last verdict) (comm.Message, error) {
	w, step := f.point, f.search.step
	request := comm.Message{Op: opFeedback, Scalars: []float64{float64(last), step, f.beta}}
	if last == opening || !f.twoWay {
		if last != opening {
			advance(w, f.tracked, step, f.spec, f.penalty.L1)
		}
		return f.askAbout(w, last == overshot || f.penalty.L1 > 0, request, 5, f.size())
	}
	change := comm.Vector{Stream: f.spec.feedbackStream(), Values: slices.Clone(f.tracked)}
	change.Stream.ID = streamDirection
	kernel.Axpy(-1, f.direction, change.Values)
	request.Op, request.Vectors = opFeedbackFollow, []comm.Vector{change}
	reply, err := f.ask(request, 5, f.size())
	if err == nil {
		kernel.Axpy(1, change.Values, f.direction)
		advance(w, f.direction, step, f.spec, f.penalty.L1)
	}
	return reply, err
}

// gather adds the workers' messages to d, and returns the dual point that it stands for, in u.
func (f *feedback) gather(reply comm.Message, u []float64) problem.Dual {
	if !f.tracks {
		clear(f.tracked)
	}
	kernel.Axpy(1, reply.Vectors[0].Values, f.tracked)
	weights, _ := f.split(f.point)
	for k, x := range weights {
		if f.holders != nil && f.holders[k/f.spec.Width()] == 0 { // its penalty is no worker's
			f.tracked[k] = -f.penalty.L2 * x
		}
	}
	copy(u, f.tracked)
	kernel.Axpy(f.penalty.L2, weights, u)
	dual := problem.Dual{Conjugate: reply.Scalars[1], U: u}
	setErrors(&dual, reply.Scalars[2:])
	return dual
}
