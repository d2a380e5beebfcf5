package certify

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// MaxWorkers is the largest number of workers that can be analysed.
const MaxWorkers = 16

// ErrProblem is wrapped by every error that a Problem's values cause.
var ErrProblem = errors.New("cannot analyse this")

func problemf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProblem, fmt.Sprintf(format, args...))
}

// Problem is a class of functions and compressors, and the settings of a method.
type Problem struct {
	// Workers counts the functions. If it is 0, the lengths of Mu and L decide.
	Workers int `json:"workers"`
	// Mu and L are the constants of strong convexity and smoothness, with 0 < Mu < L. Each is one value for all
	// workers, or one for each.
	Mu []float64 `json:"mu"`
	L  []float64 `json:"L"`
	// Eps bounds the compressor's relative squared error. Top-k of d coordinates has 1 - k/d.
	Eps float64 `json:"eps"`
	// Step is the step size. Tune ignores it, and Sweep tunes it if it is 0.
	Step float64 `json:"step"`
	// Params overrides the defaults of the method's parameters.
	Params map[string]float64 `json:"params"`
}

// complete checks p, and returns a copy with Workers set and a value of Mu and L for each.
func (p Problem) complete(m *Method) (Problem, error) {
	if p.Workers == 0 {
		p.Workers = max(len(p.Mu), len(p.L), 1)
	}
	if p.Workers < 1 || p.Workers > MaxWorkers {
		return p, problemf("there are %d workers, and there must be from 1 to %d", p.Workers, MaxWorkers)
	}
	for _, list := range []*[]float64{&p.Mu, &p.L} {
		if len(*list) != 1 && len(*list) != p.Workers {
			return p, problemf("mu has %d values and L has %d; each needs one, or one for each of the %d workers",
				len(p.Mu), len(p.L), p.Workers)
		}
	}
	p.Mu, p.L = slices.Repeat(p.Mu, p.Workers/len(p.Mu)), slices.Repeat(p.L, p.Workers/len(p.L))
	moderate := func(x float64) bool { return 1e-50 <= x && x <= 1e50 }
	for i, mu := range p.Mu {
		if !(0 < mu && mu < p.L[i]) {
			return p, problemf("mu is %g and L is %g, but a linear rate needs 0 < mu < L", mu, p.L[i])
		}
		if !moderate(mu) || !moderate(p.L[i]) {
			return p, problemf("mu is %g and L is %g; rescale them to lie between 1e-50 and 1e50", mu, p.L[i])
		}
	}
	if !(0 <= p.Eps && p.Eps < 1) {
		return p, problemf("eps is %g, and must be at least 0 and below 1", p.Eps)
	}
	if !(1e-80 <= p.Step && p.Step <= 1e80) {
		return p, problemf("the step is %g, and must be from 1e-80 to 1e80", p.Step)
	}
	given := p.Params
	p.Params = map[string]float64{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(m.Params(), name) {
			return p, problemf("%s has no parameter %s; it takes %s", m.name, name, strings.Join(append(m.Params(), "step"), ", "))
		}
		if p.Params[name] = given[name]; math.IsNaN(given[name]) || math.IsInf(given[name], 0) {
			return p, problemf("%s is %g, and must be finite", name, given[name])
		}
	}
	return p, nil
}

// classes maps each worker to the first one with the same constants.
func (p Problem) classes() []int {
	class := make([]int, p.Workers)
	for i := range class {
		for p.Mu[class[i]] != p.Mu[i] || p.L[class[i]] != p.L[i] {
			class[i]++
		}
	}
	return class
}
