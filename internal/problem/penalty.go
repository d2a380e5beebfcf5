package problem

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Penalty is the elastic net, (L2/2)|w|^2 + L1 |w|_1. It never applies to an intercept, so the vectors
// that its methods take leave the intercepts out.
type Penalty struct {
	L2, L1 float64
}

// None reports whether there is no penalty at all.
func (p Penalty) None() bool { return p == Penalty{} }

// Value returns the penalty of w.
func (p Penalty) Value(w []float64) float64 {
	value := 0.0
	if p.L2 > 0 || p.L1 == 0 {
		value = p.L2 / 2 * kernel.Dot(w, w)
	}
	if p.L1 > 0 {
		value += p.L1 * kernel.AbsSum(w)
	}
	return value
}

// Prox returns the weight w that minimises penalty(w) + stiffness w^2/2 - x w. The proximal step of
// length t from a point v is Prox(v/t, 1/t).
func (p Penalty) Prox(x, stiffness float64) float64 { return Soft(x, p.L1) / (stiffness + p.L2) }

// Model returns the weight at which the penalty has the slope u, which is the derivative of its
// conjugate. L2 must be positive.
func (p Penalty) Model(u float64) float64 { return Soft(u, p.L1) / p.L2 }

// Conjugate returns the largest value of u.w - penalty(w). Without L2, that is 0 if all of u lies
// within L1 of 0, and +Inf otherwise.
func (p Penalty) Conjugate(u []float64) float64 {
	if p.L2 > 0 && p.L1 == 0 {
		return kernel.Dot(u, u) / (2 * p.L2)
	}
	square := 0.0
	for _, x := range u {
		x = Soft(x, p.L1)
		if p.L2 == 0 && x != 0 {
			return math.Inf(1)
		}
		square += x * x
	}
	if p.L2 == 0 {
		return 0
	}
	return square / (2 * p.L2)
}

// Soft is soft thresholding: it moves x toward 0 by threshold, and no further.
func Soft(x, threshold float64) float64 {
	return x - min(max(x, -threshold), threshold)
}
