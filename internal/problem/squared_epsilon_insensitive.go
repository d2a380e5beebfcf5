package problem

import (
	"github.com/laconic-ml/laconic/internal/kernel"
)

// The squared epsilon-insensitive loss is max(0, |y - z| - epsilon)^2.
func init() {
	register(Family{
		Name: "squared-epsilon-insensitive", LinkFunction: identityLink, Parameters: []*Parameter{epsilon},
		New: func(p Parameters) Scalar {
			return &Piecewise{shape: kernel.Piecewise{Limit: unlimited, Softness: 0.5, Epsilon: p.Epsilon}}
		},

		Smooth: true, Vanishes: true, SquaredRounding: true,
		Curvature: constantCurvature(2), MaxCurvature: 2,
	})
}
