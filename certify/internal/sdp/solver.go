// Package sdp decides small dense linear matrix inequalities. Given symmetric block-diagonal matrices F_i, it looks
// for a y that makes S(y) = sum y_i F_i positive definite, by solving
//
//	maximise t   subject to   S(y) - t I >= 0,   trace S(y) = 1.
//
// In this max-margin form both the problem and its dual have known interior points, so there is no infeasibility to
// detect: the sign of t is the answer. The method is a primal-dual interior-point one, with the direction of Helmberg,
// Kojima and Monteiro and Mehrotra's predictor and corrector.
//
// The F_i may depend on one parameter, such as a rate, and Least finds the smallest value that has a solution.
package sdp

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Pencil is a family of inequalities, with F_i = Base[i] + r Slope[i] at parameter r. The F_i must be independent.
type Pencil struct {
	Shape
	Base, Slope [][]float64
}

// Status is the outcome of a solve.
type Status int

const (
	// Undecided means that rounding error or the iteration limit ended the solve.
	Undecided Status = iota
	// Feasible means that S(y), rebuilt from the pencil in floating point, has a Cholesky factor.
	Feasible
	// Infeasible means that the dual bounds the margin below zero.
	Infeasible
)

// Solver solves one pencil at many parameters. It is not safe for concurrent use.
//
// Near the least feasible parameter every solution is nearly singular, and the margin drowns in rounding error. So
// after each success the solver factors S(y) = R R', and poses later problems in terms of R^-1 F_i R^-T, for which the
// last solution is the identity. That changes no answer, and keeps the margin large.
type Solver struct {
	shape       Shape
	m, size     int       // the number of unknowns, and the length of a matrix
	base, slope []float64 // interleaved, as for sandwich
	identity    []float64
	rescale     []float64 // R^-1

	f      []float64 // the F_i, interleaved
	factor []float64 // the rescaled F_i is the sum over j <= i of factor[i*m+j] Q_j, for orthonormal Q_j
	traces []float64 // of the Q_j
	path
}

// NewSolver returns a solver for p, which it copies.
func NewSolver(p Pencil) *Solver {
	m, size := len(p.Base), p.Len()
	s := &Solver{shape: p.Shape, m: m, size: size, identity: p.identity(), rescale: p.identity()}
	allocate(m*size, &s.base, &s.slope, &s.f, &s.a, &s.interleaved, &s.work, &s.rows)
	allocate(m*m, &s.factor, &s.schur)
	allocate(m, &s.traces, &s.w, &s.dw)
	allocate(size, &s.c, &s.x, &s.z, &s.dx, &s.dz, &s.zInverse, &s.target, &s.t1, &s.t2, &s.t3)
	for i := range m {
		for e := range size {
			s.base[e*m+i], s.slope[e*m+i] = p.Base[i][e], p.Slope[i][e]
		}
	}
	return s
}

func allocate(n int, slices ...*[]float64) {
	for _, s := range slices {
		*s = make([]float64, n)
	}
}

// Solve looks for a y that makes S(y) positive definite at parameter r. It stops as soon as the answer is clear.
func (s *Solver) Solve(r float64) ([]float64, Status) {
	if !s.prepare(r) {
		return nil, Undecided
	}
	t, gap := s.follow(true)
	if t+gap < 0 {
		return nil, Infeasible
	}
	if !(t > 0) {
		return nil, Undecided
	}
	y := s.solution()
	combine(s.dw, s.identity, s.f, s.m)
	floats.Scale(1/kernel.Dot(s.dw, y), y) // back to trace 1, or the scale would drift with each rescaling
	if s.centre(y) {
		return y, Feasible
	}
	return nil, Undecided
}

// Centre tells the solver of a solution y at parameter r, which helps it to find others if there are few. It reports
// whether y is one.
func (s *Solver) Centre(r float64, y []float64) bool {
	floats.AddScaledTo(s.f, s.base, r, s.slope)
	return s.centre(y)
}

// Inherit gives s the rescaling of a solver for a nearby pencil of the same shape.
func (s *Solver) Inherit(from *Solver) {
	if from != nil && from.size == s.size {
		copy(s.rescale, from.rescale)
	}
}

func (s *Solver) centre(y []float64) bool {
	for e := range s.t1 {
		s.t1[e] = kernel.Dot(s.f[e*s.m:e*s.m+s.m], y)
	}
	floats.AddScaledTo(s.t2, s.t1, 1e-12*kernel.Dot(s.t1, s.identity), s.identity)
	if !s.shape.cholesky(s.t1) || !s.shape.cholesky(s.t2) {
		return false
	}
	s.shape.invertFactor(s.t2)
	copy(s.rescale, s.t2)
	return true
}

// Margin maximises t at parameter r, for inequalities that may have only singular solutions. It returns nil and -Inf
// if the problem cannot be posed.
func (s *Solver) Margin(r float64) (y []float64, t float64) {
	if !s.prepare(r) {
		return nil, math.Inf(-1)
	}
	t, _ = s.follow(false)
	return s.solution(), t
}

// prepare puts the problem at r in standard form: maximise w_p subject to C - sum w_j A_j >= 0. With Q_p the
// orthonormal matrix of largest trace, C = Q_p/trace(Q_p), A_p = I, and the other A_j = C trace(Q_j) - Q_j.
func (s *Solver) prepare(r float64) bool {
	m := s.m
	floats.AddScaledTo(s.f, s.base, r, s.slope)
	s.shape.sandwich(s.work, s.f, m, s.rescale, s.rescale, false, s.rows)
	transpose(s.a, s.work, s.size, m)
	s.pivot = 0
	for i := range m {
		q, factor := s.matrix(i), s.factor[i*m:i*m+i+1]
		s.shape.symmetrise(q)
		clear(factor)
		for range 2 { // one pass of Gram-Schmidt loses orthogonality
			for j := range i {
				s.dw[j] = kernel.Dot(q, s.matrix(j))
				factor[j] += s.dw[j]
			}
			combine(s.t1, s.dw[:i], s.a, s.size)
			floats.Sub(q, s.t1)
		}
		factor[i] = math.Sqrt(kernel.Dot(q, q))
		if !(factor[i] > 0) || math.IsInf(factor[i], 0) {
			return false
		}
		floats.Scale(1/factor[i], q)
		if s.traces[i] = kernel.Dot(q, s.identity); math.Abs(s.traces[i]) > math.Abs(s.traces[s.pivot]) {
			s.pivot = i
		}
	}
	if s.traces[s.pivot] == 0 {
		return false
	}
	floats.ScaleTo(s.c, 1/s.traces[s.pivot], s.matrix(s.pivot))
	for j := range m {
		floats.Scale(-1, s.matrix(j))
		floats.AddScaled(s.matrix(j), s.traces[j], s.c)
	}
	copy(s.matrix(s.pivot), s.identity)
	transpose(s.interleaved, s.a, m, s.size)
	return true
}

func (s *Solver) matrix(i int) []float64 { return s.a[i*s.size : (i+1)*s.size] }

// solution maps w back to the pencil's unknowns.
func (s *Solver) solution() []float64 {
	y := append([]float64(nil), s.w...)
	y[s.pivot] = 0
	y[s.pivot] = (1 - kernel.Dot(y, s.traces)) / s.traces[s.pivot]
	for i := s.m - 1; i >= 0; i-- {
		y[i] /= s.factor[i*s.m+i]
		floats.AddScaled(y[:i], -y[i], s.factor[i*s.m:i*s.m+i])
	}
	return y
}
