package described

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/certify/theory"
	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/method/firstorder"
	"github.com/laconic-ml/laconic/internal/round"
)

// ErrNoStep is wrapped by the error of a run with --step theory for which no step is proved.
var ErrNoStep = errors.New("no step is proved to converge")

// tuning is a problem's constants, and what follows from them.
type tuning struct {
	round.Steps
	// up and down are the codec's eps in each direction, or 0 where it is not used.
	up, down float64
	// momentum says that the description sets its own constants from mu and L.
	momentum bool
	patience int
}

const (
	// The best step is at the edge of stability if mu is small, so L is raised by this factor.
	smoothnessMargin = 1.02
	// maxDistortion keeps the step positive for a codec that passes on next to nothing.
	maxDistortion = 0.9999
	// maxDelay bounds the factor by which a slow codec lengthens the run's patience.
	maxDelay = 20
	// unknownCondition stands for L/mu where nothing bounds mu, and maxCondition is the most that a search
	// assumes. The analysis runs out of digits beyond it, and the best step no longer moves.
	unknownCondition, maxCondition = 1e4, 1e6
	// The step is found to these relative precisions for --step theory, and as the floor of a search.
	theoryPrecision, floorPrecision = 1e-7, 0.02
)

// delay is about how many rounds it takes the codecs to pass on a change of the gradient.
func (t *tuning) delay() float64 { return 1/(1-t.up) + t.down/(1-t.down) }

// tune works out the constants that hold for every worker's function, and the step that they allow.
func (p *plan) tune(ctx context.Context, reply startReply, l2 float64) (*tuning, error) {
	spec := p.spec
	t := &tuning{up: min(reply.Distortion, maxDistortion), down: min(p.distortion(download, spec.Size()), maxDistortion), momentum: p.usesCurvature}
	t.Eps, t.Exchanges = max(t.up, t.down), p.exchangesPerRound()
	t.Mu, t.L = reply.Least, reply.Most
	if n := float64(spec.Costs().Shards); !p.pooled() {
		t.Mu, t.L = 0, n*reply.Largest
		if !reply.Flat && reply.Flattest > 0 {
			t.Mu = n / reply.Flattest
		}
	}
	if !spec.Intercept || (t.Mu == 0 && !spec.TheoryStep) { // which is only a guess, with an intercept
		t.Mu = max(t.Mu, l2)
	}
	t.L = smoothnessMargin * max(t.L, t.Mu, 1e-40)
	if t.Mu == 0 && spec.TheoryStep {
		return nil, fmt.Errorf("%w for %s: a worker's columns are dependent, so that mu is 0; give --l2, use fewer workers, or leave out --step theory", ErrNoStep, spec.Method)
	}
	if t.Mu == 0 && p.usesCurvature {
		t.Mu = t.L / unknownCondition
	}
	t.patience = round.DefaultPatience * int(min(t.delay(), maxDelay))
	if p.usesCurvature { // Momentum makes the objective swing, about once in so many rounds.
		t.patience += int(2 * math.Pi * math.Sqrt(min(t.L/t.Mu, maxCondition)))
	}
	switch {
	case spec.TheoryStep:
		return t, p.proveStep(ctx, t)
	case spec.Step == 0:
		return t, p.findFloor(ctx, t)
	}
	return t, nil
}

// closedForm returns what package theory knows of a built-in method at its default parameters.
func (p *plan) closedForm(t *tuning) (theory.Tuning, bool) {
	if len(p.spec.Params) > 0 {
		return theory.Tuning{}, false
	}
	k := theory.Constants{Mu: t.Mu, L: t.L, Eps: t.Eps, Down: t.Eps}
	return theory.Tune(p.theory, k)
}

// problem returns the problem to analyse, with at most so many workers.
func (p *plan) problem(t *tuning, workers int) certify.Problem {
	if p.pooled() {
		workers = 1
	}
	return certify.Problem{Workers: min(p.spec.Costs().Shards, workers), Mu: []float64{t.Mu}, L: []float64{t.L}, Eps: t.Eps, Params: p.spec.Params}
}

// findFloor sets the least step of a search. Two workers stand for any number.
func (p *plan) findFloor(ctx context.Context, t *tuning) error {
	known, ok := p.closedForm(t)
	if ok && known.Rate > 0 {
		t.Guaranteed = known.Step
		return nil
	}
	problem := p.problem(t, 2)
	problem.Mu[0] = max(t.Mu, t.L/maxCondition)
	result, err := certify.BestStep(ctx, p.method, problem, floorPrecision, certify.Options{NoExact: true})
	switch {
	case err == nil && result.Verdict == certify.Converges:
		t.Guaranteed = result.Problem.Step
	case ok:
		t.Guaranteed = known.Step
	case err == nil && result.Lower < 1: // It converges on quadratics, with room to spare at half the step.
		t.Guaranteed, t.Caveat = result.Problem.Step/2, "no step is proved to converge"
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		// wildGuess, over L, is a step at which a method that works at all is likely to.
		const wildGuess = 1e-3
		t.Guaranteed, t.Caveat = wildGuess/(t.L*t.delay()), "no step is proved to converge"
	}
	return nil
}

// proveStep sets the best step that is proved, and its rate. A closed form stands in for the analysis where it
// gives that very step, and for a built-in method beyond the analysis's reach.
func (p *plan) proveStep(ctx context.Context, t *tuning) error {
	known, ok := p.closedForm(t)
	shared := known.SharedMinimiser && p.spec.Costs().Shards > 1
	t.Guaranteed, t.Rate = known.Step, known.Rate
	if !ok || known.Rate == 0 || p.spec.L1 > 0 {
		result, err := p.analyse(ctx, t)
		switch {
		case err == nil:
			t.Guaranteed, t.Rate, shared = result.Problem.Step, result.Rate, result.SharedMinimiser
		case ok && ctx.Err() == nil:
			t.Rate, t.Caveat = 0, "no step is proved for these constants, so this one is from the closed form"
			return nil
		default:
			return fmt.Errorf("%w for %s, with mu %.4g, L %.4g and eps %.4g: %w; give --step X, or leave it out for a search",
				ErrNoStep, p.spec.Method, t.Mu, t.L, t.Eps, err)
		}
	}
	if p.theory == "gd" && t.Eps > 0 { // dgd-def has the step of gd, but its rate depends on the codec too.
		problem := p.problem(t, 1)
		problem.Step, t.Rate = t.Guaranteed, 0
		if result, err := certify.Analyse(ctx, p.method, problem, certify.Options{}); err == nil && result.Verdict == certify.Converges {
			t.Rate = result.Rate
		}
	}
	options, coded := firstorder.CodecOptions(codecStream(p.spec))
	if shared {
		t.Rate, t.Caveat = 0, "no step is proved unless all parts of the objective have the same minimiser"
	} else if _, bound := codec.Distortion(p.spec.Size(), options); coded && !bound && t.Eps > 0 {
		t.Caveat = "eps is this codec's mean error, and the proof takes it for a bound"
	}
	return nil
}

// analyse returns the analysis at the best step, or why there is no proof of convergence.
func (p *plan) analyse(ctx context.Context, t *tuning) (*certify.Result, error) {
	problem := p.problem(t, math.MaxInt)
	result, err := certify.BestStep(ctx, p.method, problem, theoryPrecision, certify.Options{})
	if err != nil {
		return nil, err
	}
	if result.Verdict != certify.Converges {
		return nil, fmt.Errorf("the verdict of certify is %s", result.Verdict)
	}
	k := certify.Numbers{Workers: float64(problem.Workers), Mu: t.Mu, L: t.L, Eps: t.Eps, Step: result.Problem.Step, Params: problem.Params}
	for _, call := range p.method.Recursion(k) {
		if call.Op == "compress" && call.Parameter > 0 && call.Parameter < t.Eps {
			return nil, fmt.Errorf("a call of compress states an eps of %.4g, which is less than the codec's", call.Parameter)
		}
	}
	return result, nil
}
