package described

import (
	"math"

	"github.com/laconic-ml/laconic/internal/round"
)

// verdict is what a [stepSearch] makes of a round's objective.
type verdict int

const (
	wandered verdict = iota // above the best, as compressed methods often are for a while
	improved                // the best so far
	overshot                // so far above it that the method should go back to the best
)

// stepSearch adapts a method's step to the objectives that it reaches.
//
// The guaranteed step allows for the worst data and the worst errors of the codec, and is often a hundred
// times too small. The search lengthens the step while the objective falls by most of what the gradient
// promised, and shortens it while the objective falls by little or rises. It never goes below the guaranteed
// step, and after a bounded number of rounds without progress it stays there, where the guarantee holds from
// any state.
type stepSearch struct {
	step, floor float64
	fixed       bool
	// delay is about how many rounds it takes the codec to pass on a change of the gradient.
	delay float64
	// best is the least objective, and ceiling follows it down, a delay or so behind.
	best, ceiling float64
	// repeating says that the next model is the best one again.
	repeating bool

	// The rest describes the last model: its objective, and the smooth part's value and estimated gradient.
	objective, smooth float64
	model, gradient   []float64
}

// On a quadratic, the best step along a line gains half of what the gradient promises, and a step at the edge
// of stability gains nothing. The step grows above the first of these shares, and shrinks below the second.
const ampleGain, poorGain = 0.5, 0.3

// A step changes by these shares in a round, or by less under a slow codec.
const nudge, cut = 0.1, 0.5

// ceilingLag is how many rounds the ceiling trails the best objective by, besides the codec's delay.
const ceilingLag = 4

func newStepSearch(spec *round.Spec, t *tuning, stepped bool) stepSearch {
	s := stepSearch{step: t.Guaranteed, floor: t.Guaranteed, fixed: spec.TheoryStep || !stepped, delay: t.delay(), best: math.Inf(1)}
	if spec.Step > 0 {
		s.step, s.fixed = spec.Step, true
	} else if !s.fixed && !t.momentum {
		s.step = max(s.floor, 1/((t.L+t.Mu)*math.Sqrt(s.delay)))
	}
	return s
}

// judge takes the run's latest model and the gradient as estimated there, and sets the step for the next.
func (s *stepSearch) judge(r *round.Run, w, gradient []float64) verdict {
	if s.fixed {
		return wandered
	}
	objective := r.Current()
	gained, promised := s.moveTo(r, w, gradient)
	if s.repeating {
		s.repeating = false
		return wandered
	}
	if s.best == math.Inf(1) {
		s.best, s.ceiling = objective, 2*objective
		return improved
	}
	pace, result := 1/math.Sqrt(s.delay), wandered
	switch {
	case objective < s.best:
		s.best, result = objective, improved
		if gained > ampleGain*promised {
			s.step *= 1 + nudge*pace
		} else if gained < poorGain*promised {
			s.step /= 1 + nudge*pace
		}
	case !(objective <= s.ceiling) && s.step > s.floor:
		s.step, s.repeating, result = s.step/2, true, overshot
	default:
		s.step /= 1 + cut*pace
	}
	s.step = max(s.step, s.floor)
	s.ceiling += (s.best - s.ceiling) / (s.delay + ceilingLag)
	return result
}

// moveTo takes note of a model. It returns the fall of the objective since the last, and what that would have
// been if the smooth part were linear.
func (s *stepSearch) moveTo(r *round.Run, w, gradient []float64) (gained, promised float64) {
	objective, penalty := r.Current(), r.Penalty()
	smooth := objective
	if penalty.L1 > 0 {
		weights, _ := r.Split(w)
		penalty.L2 = 0
		smooth -= penalty.Value(weights)
	}
	gained = s.objective - objective
	promised = gained - (s.smooth - smooth)
	for k, x := range s.model {
		promised += s.gradient[k] * (x - w[k])
	}
	s.objective, s.smooth = objective, smooth
	s.model, s.gradient = append(s.model[:0], w...), append(s.gradient[:0], gradient...)
	return gained, promised
}
