package problem

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// The squared loss, of least squares, is (y - z)^2/2.
func init() {
	register(Family{
		Name: "squared", LinkFunction: identityLink,
		New: func(Parameters) Scalar { return &Piecewise{shape: kernel.Piecewise{Limit: unlimited, Softness: 1}} },

		Smooth: true, Quadratic: true, Vanishes: true, SquaredRounding: true,
		Curvature: constantCurvature(1), MaxCurvature: 1,
		Likelihood: &Likelihood{
			EstimatesDispersion: true,
			Log:                 func(n, deviance, _ float64) float64 { return -n / 2 * (math.Log(2*math.Pi*deviance/n) + 1) },
		},
	})
}
