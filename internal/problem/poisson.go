package problem

import (
	"errors"
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

func init() {
	register(Family{
		Name: "poisson", LinkFunction: logLink,
		New: func(Parameters) Scalar { return Poisson{} },

		Smooth: true, Vanishes: true,
		// The second derivative is the predicted mean. The floor keeps steps finite if nearly all counts are 0.
		Curvature:    func(_ Parameters, mean, _ float64) float64 { return max(mean, 1e-3) },
		MaxCurvature: math.Inf(1),
		Cancelled:    func(_ Parameters, label float64) float64 { return label * math.Log(2+label) },

		CheckLabel: func(y float64) error {
			if y < 0 {
				return errors.New("the Poisson loss needs targets of 0 or more")
			}
			return nil
		},
		CheckMean: func(mean float64) error {
			if mean == 0 {
				return errors.New("every count is 0, so the Poisson loss has no optimum")
			}
			return nil
		},
		Escape: escapeAtZero,
		Likelihood: &Likelihood{
			ShowsDispersion: true, Log: fixedDispersion,
			Constant: func(y float64) float64 { return y*math.Log(y+tiny) - y - logGamma(y+1) },
		},
		Deviance: func(_ Parameters, y, z float64) float64 {
			if y == 0 {
				return 2 * math.Exp(z)
			}
			return 2 * (math.Exp(z) - y + y*(math.Log(y)-z))
		},
	})
}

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
