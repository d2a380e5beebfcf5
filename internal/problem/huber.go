package problem

import (
	"github.com/laconic-ml/laconic/internal/kernel"
)

var huberDelta = &Parameter{
	Flag: "huber-delta", Label: "delta", Default: 1, Usage: "the Huber loss turns linear at errors of `X`",
	// That is half a deviation of normal targets, and so the usual 1.345 deviations of the residuals at an R2 of 0.87.
	Share: 0.4,
	Field: func(p *Parameters) *float64 { return &p.HuberDelta },
	Range: "positive", Allows: func(x float64) bool { return x > 0 },
}

// The Huber loss of a residual r = |y - z| is r^2/2 up to delta, and delta (r - delta/2) from there on.
func init() {
	register(Family{
		Name: "huber", LinkFunction: identityLink, Parameters: []*Parameter{huberDelta},
		New: func(p Parameters) Scalar {
			return &Piecewise{shape: kernel.Piecewise{Limit: p.HuberDelta, Softness: 1}}
		},

		Smooth: true, BoundedSlope: true, Vanishes: true, SquaredRounding: true,
		// About this share of the residuals lie in the quadratic part.
		Curvature:    func(p Parameters, _, spread float64) float64 { return min(1, p.HuberDelta/spread) },
		MaxCurvature: 1,
	})
}
