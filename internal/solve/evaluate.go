package solve

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// Sums are a shard's parts of the means that the certificate needs.
type Sums struct {
	// Loss is the loss of a model, and Smoothed that of its smooth stand-in.
	Loss, Smoothed float64
	// Conjugate is the sum of conjugate(a_i) - a_i offset_i.
	Conjugate float64
	// Square is the sum of |a_i|^2. Only a pass that finds u sets it.
	Square float64
}

func (s *Sums) add(t Sums) {
	s.Loss += t.Loss
	s.Smoothed += t.Smoothed
	s.Conjugate += t.Conjugate
	s.Square += t.Square
}

// Smoothing rounds off the corners of a piecewise linear loss; see [problem.Piecewise.Smooth].
// The zero value leaves a loss as it is.
type Smoothing struct {
	Centre []float64
	Width  float64
}

// of returns the part of a slice laid out as Dual that belongs to rows lo to hi-1.
func (s *Shard) of(x []float64, lo, hi int) []float64 { return x[lo*s.Outputs : hi*s.Outputs] }

// Evaluate returns the loss of the model w. It sets each dual variable to minus the slope of the
// loss there, and u to sum_i weight_i a_i x_i, which is then minus the gradient.
func (s *Shard) Evaluate(w, u []float64, smoothing Smoothing) Sums {
	s.keepCurvature()
	return s.sweep(w, u, func(t *thread, lo, hi int, z []float64) []float64 {
		y, weights, a, curvature := s.Y[lo:hi], s.Weight[lo:hi], s.of(s.Dual, lo, hi), s.of(s.curvature, lo, hi)
		s.Loss.Evaluate(y, z, t.value, a, curvature)
		loss := kernel.Dot(weights, t.value)
		t.sums.Loss += loss
		if smoothing.Width > 0 {
			s.Loss.(*problem.Piecewise).Smooth(y, z, smoothing.Centre[lo:hi], smoothing.Width, t.value, a, curvature)
			t.sums.Smoothed += kernel.Dot(weights, t.value)
			s.addConjugate(t, lo, hi, a)
			return a
		}
		// At the slope, conjugate(a) = loss(z) + a z.
		t.sums.Smoothed += loss
		if s.Offset != nil {
			kernel.Axpy(-1, s.Offset[lo:hi], z)
		}
		if s.Outputs == 1 {
			kernel.Multiply(z, z, a)
			kernel.Axpy(1, z, t.value)
		} else {
			for i := range weights {
				t.value[i] += kernel.Dot(s.of(a, i, i+1), z[i*s.Outputs:])
			}
		}
		t.sums.Conjugate += kernel.Dot(weights, t.value)
		return a
	})
}

func (s *Shard) keepCurvature() {
	if !s.evaluated {
		s.curvature, s.evaluated = kernel.Alloc[float64](len(s.Dual)), true
	}
}

// Evaluated reports whether Evaluate has been called, so that the rows' curvatures are known.
func (s *Shard) Evaluated() bool { return s.evaluated }

// Imbalance sets sums to sum_i weight_i a_i.
func (s *Shard) Imbalance(sums []float64) {
	if s.Outputs == 1 {
		sums[0] = kernel.Dot(s.Weight, s.Dual)
		return
	}
	clear(sums)
	for i, weight := range s.Weight {
		kernel.Axpy(weight, s.of(s.Dual, i, i+1), sums)
	}
}

func (s *Shard) addConjugate(t *thread, lo, hi int, a []float64) {
	s.Loss.Conjugate(s.Y[lo:hi], a, t.value, t.scratch)
	if s.Offset != nil {
		for i, offset := range s.Offset[lo:hi] {
			t.value[i] -= a[i] * offset
		}
	}
	t.sums.Conjugate += kernel.Dot(s.Weight[lo:hi], t.value)
}

func (s *Shard) addLoss(t *thread, lo, hi int, z []float64) {
	s.Loss.Evaluate(s.Y[lo:hi], z, t.value, t.dual, t.scratch)
	t.sums.Loss += kernel.Dot(s.Weight[lo:hi], t.value)
}

// Measure returns the loss of the model w, and sets u to sum_i weight_i a_i x_i for the dual
// variables as they are. Either may be nil.
func (s *Shard) Measure(w, u []float64) float64 {
	return s.sweep(w, u, func(t *thread, lo, hi int, z []float64) []float64 {
		if z != nil {
			s.addLoss(t, lo, hi, z)
		}
		return s.of(s.Dual, lo, hi)
	}).Loss
}

// Conjugate returns Sums.Conjugate for the dual variables as they are.
func (s *Shard) Conjugate() float64 {
	return s.sweep(nil, nil, func(t *thread, lo, hi int, _ []float64) []float64 {
		s.addConjugate(t, lo, hi, s.of(s.Dual, lo, hi))
		return nil
	}).Conjugate
}

// Summarise is Measure and Conjugate in one pass.
func (s *Shard) Summarise(w, u []float64) Sums {
	return s.sweep(w, u, func(t *thread, lo, hi int, z []float64) []float64 {
		if z != nil {
			s.addLoss(t, lo, hi, z)
		}
		s.addConjugate(t, lo, hi, s.of(s.Dual, lo, hi))
		return s.of(s.Dual, lo, hi)
	})
}

// signGroup returns the group that a row of one score is balanced with. Under softmax, that is its class.
func signGroup(dual float64) int { return 1 - int(math.Float64bits(dual)>>63) }

// Flow returns the shard's part of the flows between groups that balancing takes.
func (s *Shard) Flow() []float64 {
	if s.Outputs == 1 {
		var negative, positive float64
		for i, weight := range s.Weight {
			size := math.Abs(s.Dual[i])
			negative += weight * (size - s.Dual[i])
			positive += weight * (size + s.Dual[i])
		}
		return []float64{0, negative / 2, positive / 2, 0}
	}
	flow := kernel.Alloc[float64](s.Outputs * s.Outputs)
	for i, weight := range s.Weight {
		kernel.Axpy(-weight, s.of(s.Dual, i, i+1), flow[int(s.Y[i])*s.Outputs:])
	}
	return flow
}

// Scaled is Summarise, with no model, for the dual variables times their groups' factors. It leaves them
// unchanged.
func (s *Shard) Scaled(factors, u []float64) Sums {
	return s.sweep(nil, u, func(t *thread, lo, hi int, _ []float64) []float64 {
		a := s.of(t.dual, 0, hi-lo)
		s.scale(a, factors, lo, hi)
		s.addConjugate(t, lo, hi, a)
		return a
	})
}

// scale sets a to the dual variables of rows lo to hi-1, times their groups' factors.
func (s *Shard) scale(a, factors []float64, lo, hi int) {
	if s.Outputs == 1 {
		for i, dual := range s.Dual[lo:hi] {
			a[i] = dual * factors[signGroup(dual)]
		}
		return
	}
	for i := lo; i < hi; i++ {
		kernel.Affine(a[(i-lo)*s.Outputs:], factors[int(s.Y[i])], s.of(s.Dual, i, i+1), 0)
	}
}
