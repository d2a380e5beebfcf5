// Package backtrack minimises a smooth convex function by gradient descent with a step size for each
// coordinate, found by multidimensional backtracking (Kunstner, Portella, Schmidt and Harvey, 2023),
// or with one step size, found by Armijo's rule.
//
// A vector of step sizes p is valid if Hessian(x) <= diag(1/p) everywhere. The search keeps a set of
// vectors that are not yet ruled out, and tries one of them. If the step x - p*g lowers f by less than
// a valid p must, the gradient at that point gives a plane between p and every valid vector, and the
// set is cut. This removes bad scaling of the coordinates, using only f and its gradient, in O(d) time
// and memory a trial. It does nothing about correlated coordinates.
//
// [Search] leaves the evaluations to its caller, and [Method] runs it under gonum's optimize.Minimize.
package backtrack

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Rule is the shape of the set of step sizes. Below, d is the dimension, kappa the condition number,
// and kappa* the least condition number that a diagonal preconditioner can give.
type Rule int

const (
	// Ellipsoid keeps the p with sum (p/w)^2 <= 1. A step cuts f - f* by a share of 1/(sqrt(2d) kappa*).
	Ellipsoid Rule = iota
	// Box keeps the p <= w. A step cuts f - f* by a share of 1/(2d kappa*), but fewer trials are rejected.
	Box
	// Armijo keeps one step size and halves it. A step cuts f - f* by a share of 1/(2 kappa).
	Armijo
)

// Options configure a search. The zero value suits most functions.
type Options struct {
	Rule Rule
	// Start is an upper bound on the valid step sizes; 0 means 1e10. Err on the large side: a search that
	// starts too small takes long to grow, and may stall at once.
	Start float64
	// Growth multiplies the step sizes after an accepted trial; 0 means 1.1, or its fourth root for Ellipsoid.
	Growth float64
}

// The reasons for which a search ends by itself.
var (
	// ErrStationary means that the gradient is exactly zero.
	ErrStationary = errors.New("backtrack: the gradient is zero")
	// ErrStalled means that rounding in f would hide the gain of the next step. That happens near the
	// minimum, but is no proof of being there.
	ErrStalled = errors.New("backtrack: the next step is too small to lower the function")
	// ErrStart means that the function or its gradient is not finite at the starting point.
	ErrStart = errors.New("backtrack: the function is not finite at the starting point")
)

// maxStep keeps the step sizes of idle coordinates, which only ever grow, from overflowing.
const maxStep = 1e50

// Search is the state of a minimisation. Its caller alternates [Search.Ask] and [Search.Tell], and
// decides when the result is good enough.
type Search struct {
	set    stepSet
	growth float64
	w      []float64 // the size of the set along each coordinate

	started bool
	x, g    []float64 // the best point and its gradient
	f       float64

	p, trial, u []float64 // the candidate, the point that it leads to, and the normal of the last cut
	promised    float64   // what f falls by, at least, if p is valid
}

// New starts a search from a copy of x.
func New(x []float64, o Options) (*Search, error) {
	d := len(x)
	start := cmp.Or(o.Start, 1e10)
	s := &Search{growth: 1.1, x: slices.Clone(x), f: math.NaN()}
	switch o.Rule {
	case Ellipsoid:
		s.set, s.growth = ellipsoid{bisections: 30}, math.Pow(s.growth, 0.25)
		start *= math.Sqrt(float64(d))
	case Box:
		s.set = box{}
	case Armijo:
		s.set = interval{}
	default:
		return nil, fmt.Errorf("backtrack: there is no rule %d", o.Rule)
	}
	s.growth = cmp.Or(o.Growth, s.growth)
	if d == 0 {
		return nil, errors.New("backtrack: the starting point has no coordinates")
	}
	if !(start > 0 && s.growth >= 1) {
		return nil, fmt.Errorf("backtrack: Start (%g) must be positive and Growth (%g) at least 1", o.Start, o.Growth)
	}
	for _, v := range []*[]float64{&s.w, &s.g, &s.p, &s.trial, &s.u} {
		*v = make([]float64, d)
	}
	floats.AddConst(min(start, maxStep), s.w)
	return s, nil
}

// Ask returns the next point to evaluate, beginning with the starting point, or the reason why there is
// none. The point belongs to the search: it must not be changed, and is valid until Tell.
func (s *Search) Ask() ([]float64, error) {
	switch {
	case !s.started:
		return s.x, nil
	case !finite(s.f, s.g):
		return nil, ErrStart
	case floats.Norm(s.g, math.Inf(1)) == 0:
		return nil, ErrStationary
	}
	s.set.candidate(s.p, s.w, s.g)
	s.promised = 0
	for i, g := range s.g {
		step := s.p[i] * g
		s.trial[i] = s.x[i] - step
		s.promised += g * step / 2
	}
	if !(s.promised > 4*0x1p-52*math.Abs(s.f)) {
		return nil, ErrStalled
	}
	return s.trial, nil
}

// Tell takes the value and the gradient at the point last asked for, and reports whether that point is
// now the best. They may be infinite or NaN, as they often are after the first, long steps.
func (s *Search) Tell(f float64, gradient []float64) bool {
	if len(gradient) != len(s.g) {
		panic("backtrack: the gradient and the point differ in length")
	}
	accepted := false
	switch {
	case !s.started:
		s.started, accepted = true, true
	case !finite(f, gradient):
		floats.Scale(s.set.retreat(), s.w)
	case f <= s.f-s.promised:
		s.x, s.trial, accepted = s.trial, s.x, true
		floats.Scale(s.growth, s.w)
	case s.separate(f, gradient):
		s.set.cut(s.w, s.u)
	default:
		floats.Scale(0.5, s.w)
	}
	if accepted {
		s.f = f
		copy(s.g, gradient)
	}
	for i, w := range s.w {
		s.w[i] = min(w, maxStep)
	}
	return accepted
}

// Best returns the best point so far, with its value and gradient. The slices are valid until Tell.
func (s *Search) Best() (x []float64, f float64, gradient []float64) { return s.x, s.f, s.g }

// separate finds u >= 0 with <u,p> > 1 for the rejected p, and <u,q> <= 1 for every valid q. It is the
// tangent at p of h(q) = f(x - q*g) - f(x) + <g, q*g>/2, which is convex, and at most 0 for valid q.
// It reports false if rounding, or a function that is not convex, has spoilt the plane.
func (s *Search) separate(f float64, gradient []float64) bool {
	slope := 0.0
	for i, g := range s.g {
		slope += gradient[i] * (s.p[i] * g)
	}
	offset := s.f - f - slope
	for i, g := range s.g {
		s.u[i] = max(0, (g/2-gradient[i])*g/offset)
	}
	return offset > 0 && finite(0, s.u) && floats.Dot(s.u, s.p) > 1
}

func finite(f float64, v []float64) bool {
	sum := f * 0
	for _, x := range v {
		sum += x * 0
	}
	return sum == 0
}
