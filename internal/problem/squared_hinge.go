package problem

import (
	"github.com/laconic-ml/laconic/internal/kernel"
)

// The squared hinge loss is max(0, 1 - y z)^2.
func init() {
	register(Family{
		Name: "squared-hinge", Classifier: true, LinkFunction: identityLink,
		New: func(Parameters) Scalar {
			return &Piecewise{shape: kernel.Piecewise{Limit: unlimited, Softness: 0.5, OneSided: true}}
		},

		Smooth: true, Vanishes: true, SquaredRounding: true,
		Curvature: constantCurvature(1), MaxCurvature: 2,
	})
}
