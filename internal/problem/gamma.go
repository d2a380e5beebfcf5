package problem

import (
	"errors"
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

func init() {
	register(Family{
		Name: "gamma", LinkFunction: logLink,
		New: func(Parameters) Scalar { return Gamma{} },

		Smooth: true, Vanishes: true,
		// The second derivative is the ratio of the label to its prediction.
		Curvature: constantCurvature(1), MaxCurvature: math.Inf(1),
		// Only the 1 in the ratio cancels, and the ratio is off by under a quarter of the error that is allowed
		// for a whole loss. The rounding of log y acts as that of a score does, through the slope.
		Cancelled: func(Parameters, float64) float64 { return 0.25 },

		CheckLabel: func(y float64) error {
			if !(y > 0) {
				return errors.New("the gamma loss needs targets above 0; --loss tweedie also takes 0")
			}
			return nil
		},
		Likelihood: &Likelihood{
			EstimatesDispersion: true,
			Information:         func(Parameters, float64) float64 { return 1 },
			Constant:            func(y float64) float64 { return -math.Log(y) },
			Log: func(n, deviance, constants float64) float64 {
				shape := n / deviance
				return n*(shape*math.Log(shape)-shape-logGamma(shape)) - n/2 + constants
			},
		},
		Deviance: func(_ Parameters, y, z float64) float64 {
			t := math.Log(y) - z
			return 2 * (math.Expm1(t) - t)
		},
	})
}

// Gamma is half the deviance of an amount y > 0 with mean exp(z): y exp(-z) + z - log y - 1.
// Its dual variable is the ratio of y to the mean, less 1.
type Gamma struct{}

// Evaluate implements [Loss].
func (Gamma) Evaluate(y, z, value, dual, curvature []float64) {
	logRatio, ratio := value[:copy(value, y[:len(z)])], curvature[:len(z)]
	kernel.Log(logRatio)
	kernel.Axpy(-1, z, logRatio)
	copy(ratio, logRatio)
	kernel.Exp(ratio)
	for i := range ratio {
		dual[i] = ratio[i] - 1
		value[i] = max(0, dual[i]-logRatio[i])
	}
}

// Conjugate implements [Loss].
func (Gamma) Conjugate(y, a, value, scratch []float64) {
	logLabel, logRatio := value[:copy(value, y[:len(a)])], scratch[:len(a)]
	for i := range a {
		logRatio[i] = 1 + a[i] + tiny
	}
	kernel.Log(logLabel)
	kernel.Log(logRatio)
	for i := range a {
		value[i] = a[i]*(1+logLabel[i]) - (1+a[i])*logRatio[i]
	}
}

// Clip implements [Loss].
func (Gamma) Clip(_, a []float64) {
	for i := range a {
		a[i] = max(a[i], -1)
	}
}

// Ascend implements [Scalar]. The loss is the Poisson loss of a count of 1 at the score log y - z.
func (Gamma) Ascend(y, a, z, q float64) float64 {
	return -Poisson{}.Ascend(1, -a, math.Log(y)-z, q)
}
