package problem

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

var quantile = &Parameter{
	Flag: "quantile", Label: "quantile", Default: 0.5, Usage: "the quantile loss puts this share `X` of the targets below the fit",
	Field: func(p *Parameters) *float64 { return &p.Quantile },
	Range: "above 0 and below 1", Allows: func(x float64) bool { return x > 0 && x < 1 },
}

// The quantile loss, or pinball loss, is max(q (y - z), (q - 1)(y - z)) (Koenker and Bassett, 1978).
func init() {
	register(Family{
		Name: "quantile", LinkFunction: identityLink, Parameters: []*Parameter{quantile},
		New: func(p Parameters) Scalar {
			return &Piecewise{shape: kernel.Piecewise{Limit: p.Quantile}, below: 1 - p.Quantile}
		},

		BoundedSlope: true, Vanishes: true,
		Curvature:    func(p Parameters, mean, spread float64) float64 { return cornerCurvature(p, mean, spread) / 2 },
		MaxCurvature: math.Inf(1),
		// Twice the loss is the deviance of the asymmetric Laplace distribution. At the median it is the absolute error.
		Deviance: func(p Parameters, y, z float64) float64 { return 2 * max(p.Quantile*(y-z), (p.Quantile-1)*(y-z)) },
	})
}
