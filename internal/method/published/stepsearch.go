package published

import (
	"math"

	"github.com/laconic-ml/laconic/certify/theory"
	"github.com/laconic-ml/laconic/internal/round"
)

// verdict is what a [stepSearch] makes of a round's objective.
type verdict int

const (
	opening  verdict = iota // there has been no round yet
	wandered                // above the best, as compressed methods often are for a while
	improved                // the best so far
	overshot                // so far above it that the method should go back to the best
)

// stepSearch adapts the step of a compressed gradient method to the objectives that it reaches.
//
// The guaranteed step allows for the worst data and the worst errors of the codec, and is often a
// hundred times too small. The search lengthens the step while the objective falls, and shortens it
// while it does not. It never goes below the guaranteed step, and after a bounded number of rounds
// without progress it stays there, where the guarantee holds from any state.
type stepSearch struct {
	step, floor float64
	fixed       bool
	// delay is about how many rounds it takes the codec to pass on a change of the gradient.
	delay float64
	// best is the least objective, and ceiling follows it down, a delay or so behind.
	best, ceiling float64
}

func newStepSearch(spec *round.Spec, k theory.Constants, guaranteed float64) stepSearch {
	s := stepSearch{floor: guaranteed, delay: 1/(1-k.Eps) + k.Down/(1-k.Down), best: math.Inf(1)}
	switch {
	case spec.Step > 0:
		s.step, s.fixed = spec.Step, true
	case spec.TheoryStep:
		s.step, s.fixed = guaranteed, true
	default:
		s.step = max(guaranteed, 1/(k.L*math.Sqrt(s.delay)))
	}
	return s
}

// judge takes the objective of a round, and sets the step for the next.
func (s *stepSearch) judge(objective float64) verdict {
	if s.fixed {
		return wandered
	}
	if s.best == math.Inf(1) {
		s.ceiling = 2 * objective
	}
	pace, result := 1/math.Sqrt(s.delay), wandered
	switch {
	case objective < s.best:
		s.best, s.step, result = objective, s.step*(1+0.1*pace), improved
	case !(objective <= s.ceiling) && s.step > s.floor:
		s.step, result = s.step/2, overshot
	default:
		s.step /= 1 + 0.5*pace
	}
	s.step = max(s.step, s.floor)
	s.ceiling += (s.best - s.ceiling) / (s.delay + 4)
	return result
}
