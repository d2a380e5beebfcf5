package sdp

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	lapack "gonum.org/v1/gonum/lapack/gonum"

	"github.com/laconic-ml/laconic/internal/kernel"
)

const (
	maxIterations = 60
	leastGap      = 1e-11
)

// path is the state of the interior-point method for
//
//	maximise w_p   subject to   Z = C - sum w_j A_j >= 0,
//	minimise <C, X>   subject to   <A_j, X> = [j = p],  X >= 0.
type path struct {
	pivot          int       // p
	c              []float64 // C
	a, interleaved []float64 // the A_j, one after another and interleaved
	x, z, w        []float64
	dx, dz, dw     []float64
	zInverse       []float64
	schur          []float64 // the Cholesky factor of H, where H_ij = trace(A_i X A_j Z^-1)

	target, t1, t2, t3, work, rows []float64 // scratch
}

// follow runs the method from its interior starting point, and returns the margin t reached and the duality gap:
// the best margin is between t and t + gap. If decide is set it stops once the sign of that margin is known.
func (s *Solver) follow(decide bool) (t, gap float64) {
	order := kernel.Dot(s.identity, s.identity)
	floats.ScaleTo(s.x, 1/order, s.identity)
	clear(s.w)
	s.w[s.pivot] = -1.1 / math.Abs(s.traces[s.pivot])
	floats.AddScaledTo(s.z, s.c, -s.w[s.pivot], s.identity)

	for iteration := 0; ; iteration++ {
		t, gap = s.w[s.pivot], kernel.Dot(s.x, s.z)
		if decide && (t > gap || t+gap < 0) || gap < leastGap || iteration == maxIterations || !s.factorise() {
			return t, gap
		}

		clear(s.target)
		s.direction()
		floats.AddScaledTo(s.t2, s.x, s.stepLength(s.x, s.dx), s.dx)
		floats.AddScaledTo(s.t3, s.z, s.stepLength(s.z, s.dz), s.dz)
		shrink := kernel.Dot(s.t2, s.t3) / gap

		s.secondOrder(s.target, s.dx)
		floats.Scale(-1, s.target)
		floats.AddScaled(s.target, shrink*shrink*shrink*gap/order, s.zInverse)
		s.direction()
		primal, dual := s.stepLength(s.x, s.dx), s.stepLength(s.z, s.dz)
		if primal == 0 || dual == 0 {
			return t, gap
		}
		floats.AddScaled(s.x, primal, s.dx)
		floats.AddScaled(s.z, dual, s.dz)
		floats.AddScaled(s.w, dual, s.dw)
	}
}

// factorise inverts Z and factors H. With X = Lx Lx' and Z = Lz Lz', H is built as the Gram matrix of the
// Lz^-1 A_i Lx, which keeps it positive definite much longer than the product formula would.
func (s *Solver) factorise() bool {
	lx, lz, m := s.t1, s.t2, s.m
	copy(lx, s.x)
	copy(lz, s.z)
	if !s.shape.cholesky(lx) || !s.shape.cholesky(lz) {
		return false
	}
	s.shape.invertFactor(lz)
	s.shape.transpose(s.t3, lz)
	s.shape.mul(s.zInverse, s.t3, lz)
	s.shape.transpose(s.t3, lx)
	s.shape.sandwich(s.work, s.interleaved, m, lz, s.t3, true, s.rows)
	transpose(s.rows, s.work, s.size, m)
	for i := range m {
		for j := range i + 1 {
			s.schur[i*m+j] = kernel.Dot(s.rows[i*s.size:(i+1)*s.size], s.rows[j*s.size:(j+1)*s.size])
		}
	}
	return lapack.Implementation{}.Dpotf2(blas.Lower, m, s.schur, m)
}

// direction sets dw, dZ and dX to the Newton step that aims X at the target matrix.
func (s *Solver) direction() {
	combine(s.dw, s.target, s.interleaved, s.m)
	s.dw[s.pivot]--
	factor := blas64.Triangular{N: s.m, Stride: s.m, Data: s.schur, Uplo: blas.Lower, Diag: blas.NonUnit}
	dw := blas64.Vector{N: s.m, Inc: 1, Data: s.dw}
	blas64.Trsv(blas.NoTrans, factor, dw)
	blas64.Trsv(blas.Trans, factor, dw)
	combine(s.dz, s.dw, s.a, s.size)
	floats.Scale(-1, s.dw)
	s.secondOrder(s.t2, s.x)
	floats.SubTo(s.dx, s.target, s.x)
	floats.Sub(s.dx, s.t2)
}

// secondOrder sets dst to the symmetric part of u dZ Z^-1.
func (s *Solver) secondOrder(dst, u []float64) {
	s.shape.mul(s.t1, u, s.dz)
	s.shape.mul(dst, s.t1, s.zInverse)
	s.shape.symmetrise(dst)
}

// stepLength returns a step of at most 1 along d that keeps u well inside the cone, or 0 if there is none.
func (s *Solver) stepLength(u, d []float64) float64 {
	for step := 1.0; step > 1e-6; step *= 0.8 {
		if floats.AddScaledTo(s.t1, u, step/0.95, d); s.shape.cholesky(s.t1) {
			return step
		}
	}
	return 0
}
