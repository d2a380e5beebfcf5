package problem

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

var epsilon = &Parameter{
	Flag: "epsilon", Label: "epsilon", Default: 0.1, Usage: "errors up to `X` are free in the epsilon-insensitive losses",
	// So narrow a tube hides no real effect.
	Share: 0.01, FixedUnderL2: true,
	Field: func(p *Parameters) *float64 { return &p.Epsilon },
	Range: "finite and not negative", Allows: func(x float64) bool { return x >= 0 },
}

// The epsilon-insensitive loss, of support vector regression, is max(0, |y - z| - epsilon).
func init() {
	register(Family{
		Name: "epsilon-insensitive", LinkFunction: identityLink, Parameters: []*Parameter{epsilon},
		New: func(p Parameters) Scalar { return &Piecewise{shape: kernel.Piecewise{Limit: 1, Epsilon: p.Epsilon}} },

		BoundedSlope: true, Vanishes: true,
		Curvature: cornerCurvature, MaxCurvature: math.Inf(1),
	})
}
