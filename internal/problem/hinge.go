package problem

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// The hinge loss, of a support vector machine, is max(0, 1 - y z).
func init() {
	register(Family{
		Name: "hinge", Classifier: true, LinkFunction: identityLink,
		New: func(Parameters) Scalar { return &Piecewise{shape: kernel.Piecewise{Limit: 1, OneSided: true}} },

		BoundedSlope: true, Vanishes: true,
		Curvature: cornerCurvature, MaxCurvature: math.Inf(1),
	})
}
