package objective

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Poisson is half the deviance of a count y >= 0 with mean exp(z): exp(z) - y - y (z - log y).
// Its dual variable is y less the mean.
type Poisson struct{}

// Evaluate implements [Loss].
func (Poisson) Evaluate(y, z, value, dual, curvature []float64) {
	y, value, mean := y[:len(z)], value[:len(z)], curvature[:copy(curvature, z)]
	kernel.Exp(mean)
	for i := range y {
		value[i] = y[i] + tiny
	}
	kernel.Log(value)
	for i := range y {
		value[i] = max(0, mean[i]-y[i]-y[i]*(z[i]-value[i]))
		dual[i] = y[i] - mean[i]
	}
}

// Conjugate implements [Loss].
func (Poisson) Conjugate(y, a, value, scratch []float64) {
	y, value, scratch = y[:len(a)], value[:len(a)], scratch[:len(a)]
	for i := range a {
		value[i], scratch[i] = y[i]+tiny, y[i]-a[i]+tiny
	}
	kernel.Log(value)
	kernel.Log(scratch)
	for i := range a {
		value[i] = y[i]*(value[i]-scratch[i]) + a[i]*(scratch[i]-1)
	}
}

// Clip implements [Loss].
func (Poisson) Clip(y, a []float64) {
	for i := range a {
		a[i] = min(a[i], y[i])
	}
}

// Ascend implements [Scalar]. The new log mean is the root of t + q exp(t) = z + q (y - a), a convex
// equation that Newton's method solves from any point above the root.
func (Poisson) Ascend(y, a, z, q float64) float64 {
	target := z + q*(y-a)
	t := min(target, max(z, math.Log(y-a)), 700)
	for range 1000 {
		mean := math.Exp(t)
		step := (target - t - q*mean) / (1 + q*mean)
		if math.Abs(step) < 0.01 {
			return y - mean*(1+step)
		}
		t += step
	}
	return a
}
