package problem

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// DefaultLoss is the loss of a problem that names none.
const DefaultLoss = "logistic"

func init() {
	register(Family{
		Name: DefaultLoss, Classifier: true, LinkFunction: logitLink,
		New:   func(Parameters) Scalar { return Logistic{} },
		Joint: func(classes int) Loss { return Softmax(classes) },

		Smooth: true, BoundedSlope: true, SquaredRounding: true,
		Curvature: constantCurvature(0.15), MaxCurvature: 0.25,
		Escape:     func(y float64) float64 { return y },
		Likelihood: &Likelihood{Log: fixedDispersion},
	})
}

// Logistic is log(1 + exp(-y z)). Its dual variable is y b, where b in [0, 1] is the probability
// of the other class, and its conjugate is the entropy of b.
type Logistic struct{}

// Evaluate implements [Loss].
func (Logistic) Evaluate(y, z, value, dual, curvature []float64) {
	kernel.Logistic(y, z, value, dual, curvature)
}

// Conjugate implements [Loss].
func (Logistic) Conjugate(y, a, value, scratch []float64) {
	y, value, scratch = y[:len(a)], value[:len(a)], scratch[:len(a)]
	for i := range a {
		b := y[i] * a[i]
		value[i], scratch[i] = b+tiny, 1-b+tiny
	}
	kernel.Log(value)
	kernel.Log(scratch)
	for i := range a {
		b := y[i] * a[i]
		value[i] = -b*value[i] - (1-b)*logOfRest(b, scratch[i])
	}
}

// logOfRest returns log(1 - b), given the logarithm of that difference as rounded, which loses a small b.
// The rounding error is known exactly, and is put back to first order.
func logOfRest(b, rounded float64) float64 {
	rest := 1 - b
	return rounded + (1-rest-b)/(rest+tiny)
}

// Clip implements [Loss].
func (Logistic) Clip(y, a []float64) {
	for i := range a {
		a[i] = y[i] * min(max(y[i]*a[i], 0), 1)
	}
}

// Ascend implements [Scalar]. It finds the root of t + y z + q (sigmoid(t) - b) by Newton's method
// inside a bracket, starting from the root for b at its optimum, so that one exponential usually does.
func (Logistic) Ascend(y, a, z, q float64) float64 {
	b, margin := y*a, y*z
	t, low, high := -margin, -margin-q*(1-b), -margin+q*b
	for range 100 {
		// With e = exp(-t), p is 1/(1 + e) and its slope e p^2. The two divisions below do not wait for each other.
		e := kernel.RoughExp(-t)
		square := (1 + e) * (1 + e)
		p, give := 1/(1+e), square/(square+q*e)
		residual := t + margin + q*(p-b)
		step := -residual * give
		if math.Abs(step) < 0.25 {
			return y * (p + e*p*p*step*(1+(0.5-p)*step*give))
		}
		if residual > 0 {
			high = t
		} else {
			low = t
		}
		if t += step; t <= low || t >= high {
			t = (low + high) / 2
		}
	}
	return a
}
