package described

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/method/firstorder"
	"github.com/laconic-ml/laconic/internal/round"
)

// root is the root's end of a run.
type root struct {
	*machine
	r      *round.Run
	search stepSearch
	// request is the next one, but for its vectors.
	request followRequest
	// ahead has the coefficients that the request's PerEstimate is for.
	ahead table
	// estimated is the gradient as the last messages tell it, and u the dual point's sum that goes with it.
	estimated, u []float64
	// convexity bounds the curvature of an unpenalised objective from below, or is 0. After a check on it has
	// failed, the next waits for the run to reach checkAfter models.
	convexity  float64
	checkAfter int
}

const (
	// runaway is how many times its first value the objective may reach before the run has diverged.
	runaway = 1e6
	// useless is how many times its first value makes a model's dual point not worth assessing.
	useless = 100
)

// solve runs the job's description from the model w.
func solve(r *round.Run, w []float64) error {
	p, err := newPlan(r.Spec())
	if err != nil {
		return err
	}
	t := &root{r: r, estimated: r.Vector(), u: r.Vector()}
	if err := t.start(p, w); err != nil {
		return err
	}
	err = t.iterate()
	if steps := r.Findings().Steps; steps != nil {
		steps.Last = t.search.step
	}
	if !errors.Is(err, round.Stalled) || (r.Bits() == 0 && p.pooled() && p.estimate >= 0) {
		return err
	}
	// A poor estimate of the gradient may be all that keeps the best model from a certificate.
	r.SetExact()
	_, exactErr := r.Evaluate(r.Start(), round.Probe{})
	return cmp.Or(exactErr, err)
}

// start sends the workers the first model, and chooses the step from their constants.
func (t *root) start(p *plan, w []float64) error {
	r, spec := t.r, t.r.Spec()
	r.SetExact()
	if p.method.Compresses() {
		firstorder.PrepareDownlink(r, codecStream(spec))
	}
	holders := slices.Clone(r.Survey().Holders)
	if holders == nil {
		holders = slices.Repeat([]float64{1}, spec.Features+1)
	}
	t.dropUnheld(w)
	reply, err := startOp.AskAbout(r, w, round.Exactly, startRequest{Holders: holders})
	if err != nil {
		return err
	}
	tuned, err := p.tune(r.Context(), reply, r.Penalty().L2)
	if err != nil {
		return err
	}
	if r.Penalty().None() {
		t.convexity = reply.Least
	}
	if spec.Step == 0 {
		r.Findings().Steps = &tuned.Steps
	}
	t.search = newStepSearch(spec, tuned, p.method.Stepped())
	r.SetPatience(tuned.patience)

	k := certify.Numbers{Workers: float64(r.Costs().Shards), Mu: tuned.Mu, L: tuned.L, Eps: tuned.Eps, Step: t.search.step, Params: spec.Params}
	rest, err := p.restFor(k)
	if err != nil {
		return err
	}
	t.machine = newMachine(p.program, spec, r.Penalty().L1, k, rest, w, func(register int) bool {
		if register < len(p.vectors) {
			return !p.own[register] && p.opOf(register) != "mean"
		}
		return register == p.model() || p.known[register-len(p.vectors)]
	})
	t.ahead = p.newTable(k)
	t.request = followRequest{Step: k.Step, PerEstimate: t.perEstimate(), Opening: append([]float64{k.Mu, k.L, k.Eps}, rest...)}
	return nil
}

// dropUnheld zeroes the weights of the features that no worker has. That is their optimum, and no gradient
// would bring them back to it.
func (t *root) dropUnheld(x []float64) {
	width := t.r.Spec().Width()
	for feature, holders := range t.r.Survey().Holders {
		if holders == 0 {
			clear(x[feature*width:][:width])
		}
	}
}

func (t *root) iterate() error {
	r, w := t.r, t.registers[t.model()]
	var slow firstorder.SlowProgress
	var first float64
	for opening := true; ; opening = false {
		sums, err := t.nextModel()
		if err != nil {
			return err
		}
		loss, dual := r.Described(sums, t.u)
		if opening {
			weights, _ := r.Split(w)
			first = loss + r.Penalty().Value(weights)
		}
		if loss <= useless*first {
			err = r.Assess(w, loss, dual)
			slow.Note(r, dual)
		} else {
			r.Observe(w, loss)
		}
		if err := cmp.Or(err, slow.Tick(r)); err != nil {
			return err
		}
		v := t.search.judge(r, w, t.estimated)
		if err := t.checkUnpenalised(w); err != nil {
			return err
		}
		if v != overshot && !(r.Current() <= runaway*first && kernel.Finite(r.Current())) {
			return round.Diverged
		}
		t.request.Verdict, t.request.Step = v, t.search.step
	}
}

// checkUnpenalised ends a least-squares fit that has no penalty, and so no dual bound. A function that is
// mu-strongly convex is within |gradient|^2/(2 mu) of its minimum. Once the estimated gradient passes that test,
// one more round takes the true one. As for every unpenalised fit, the run then reports no gap.
func (t *root) checkUnpenalised(w []float64) error {
	r := t.r
	passes := func(norm float64) bool {
		excess := norm * norm / (2 * t.convexity)
		return excess <= r.Tolerance()*(r.Current()-excess)
	}
	if t.convexity == 0 || r.Models() < t.checkAfter || !passes(floats.Norm(t.estimated, 2)) {
		return nil
	}
	e, err := r.Evaluate(slices.Clone(w), round.Probe{})
	if err != nil {
		return err
	}
	copy(t.u, e.U)
	t.dropIntercepts(t.u)
	if passes(floats.Norm(t.u, 2) + e.Errors.Norm) {
		return round.Converged
	}
	// A poor estimate then costs a number of checks that grows only as the logarithm of the rounds.
	t.checkAfter = r.Models() + r.Models()/4 + 1
	return nil
}

// nextModel makes exchanges until one has a model's loss, and estimates the gradient there.
func (t *root) nextModel() (round.PassSums, error) {
	for overflow := false; ; {
		e := t.begin(t.request.Verdict, t.request.Step)
		sums, err := t.exchange(e)
		if err != nil {
			return sums, err
		}
		overflow = overflow || sums.Overflow
		t.request.Verdict, t.request.Opening = wandered, nil
		if e.watches {
			t.compute(t.estimated, t.rootEstimate())
			if t.request.PerEstimate != 1 {
				scale(t.estimated, t.request.PerEstimate, t.estimated)
			}
			weights, intercepts := t.r.Split(t.u)
			setSum2(weights, t.r.Penalty().L2, t.registers[t.model()], -1, t.estimated)
			scale(intercepts, -1, t.estimated[len(weights):])
			sums.Overflow = overflow
			return sums, nil
		}
	}
}

// perEstimate returns the gradient over the program's estimate of it, under the next step.
func (t *root) perEstimate() float64 {
	// A gain this near 1 is 1 but for rounding.
	const rounding = 1e-11
	t.ahead.setStep(t.program, t.nextStep)
	x := 1 / t.gain(t.ahead.forms, t.ahead.forms[t.workerEstimate()])
	if math.Abs(x-1) < rounding {
		return 1
	} else if kernel.Finite(x) {
		return x
	}
	return 0
}

func (t *root) exchange(e *exchange) (sums round.PassSums, err error) {
	if !t.fixedGain && t.ahead.numbers.Step != t.nextStep {
		t.request.PerEstimate = t.perEstimate()
	}
	request, model, downs := t.request, t.registers[t.model()], 0
	for _, at := range e.code[:e.ahead] {
		i := t.code[at]
		if i.op != download && i.op != broadcast {
			t.runAtRoot(i)
			continue
		}
		x := t.registers[i.register]
		if i.op == download {
			t.compute(x, i.register)
		}
		if !kernel.AllFinite(x...) {
			return sums, round.Diverged
		}
		*request.Down.at(downs) = comm.Vector{Stream: t.stream(i, downs), Values: x}
		downs++
	}
	var answer reply
	if e.watches && !t.copied[t.model()] {
		// A codec would fill in the zeros of a sparse model, and keep the rounding of a wild one.
		answer, err = modelOp.AskAbout(t.r, model, round.Precision(t.l1 > 0 || request.Verdict == overshot), modelRequest{Follow: request})
	} else {
		answer, err = followOp.Ask(t.r, request)
	}
	if err != nil {
		return sums, err
	}
	if answer.Up.count() != e.ups {
		return sums, round.ErrMalformed
	}
	for place := range downs {
		t.dropUnheld(request.Down.at(place).Values)
		t.dropIntercepts(request.Down.at(place).Values)
	}
	ups := 0
	for _, at := range e.code[e.ahead:] {
		i := t.code[at]
		if i.op != upload {
			t.runAtRoot(i)
			continue
		}
		mean := t.registers[t.meanOf(i.register)]
		scale(mean, 1/t.numbers.Workers, answer.Up.at(ups).Values)
		t.dropIntercepts(mean)
		ups++
	}
	return answer.PassSums, nil
}

func (t *root) runAtRoot(i instruction) {
	if t.watches(i) {
		t.compute(t.registers[t.model()], t.model())
	} else {
		t.run(i)
	}
}
