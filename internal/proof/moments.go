package proof

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// Moments bound a least-squares problem from its second moments, with no pass over the rows.
//
// Let z_i be row i's features and then its label, each less its shift, and then 1. The moments are the
// matrix A = sum_i weight_i z_i z_i', where the weights sum to 1. A model's residuals are r_i = z_i.v for
// v = (-w, 1, -c), where c is its intercept for the shifted rows. So g = A v holds all that a bound needs:
// the products of the residuals with each feature, with the labels and with 1, and v.g is their mean square.
//
// The dual variables are a_i = t (r_i - m), for a share t. With an intercept m is the mean residual, which
// balances them, so that the shifts drop out. Without one, m and the shifts are 0.
type Moments struct {
	// Rows counts the terms of A's sums, and Roots holds the square roots of its diagonal.
	Rows  float64
	Roots []float64
	// Shifts holds those of the features and then that of the label.
	Shifts    []float64
	Intercept bool
}

// Check returns P of the model with the weights w, and a bound on the optimum. g must have been computed
// afresh as A v. The model's intercept is taken to be c + shift_y - shift_x.w, computed in float64.
func (m *Moments) Check(penalty problem.Penalty, w, v, g []float64) (Objective, Bound) {
	label, one := len(w), len(w)+1
	// By the Cauchy-Schwarz inequality, the magnitudes of the terms of A_jk add up to at most the product
	// of two Roots. The rows round A, and the total weight that divides it. The features round g and v.g.
	relative := 2*(m.Rows+float64(len(v)))*unit + 2*evaluationError
	size, shifted := 0.0, math.Abs(v[one])
	for j, x := range v {
		size += math.Abs(x) * m.Roots[j]
	}
	for j, shift := range m.Shifts {
		shifted += math.Abs(v[j] * shift)
	}
	square := max(0, kernel.Dot(v, g))
	mostSquare := square + relative*size*size
	value := square/2 + penalty.Value(w)
	// Rounding the intercept moves every residual by the same amount.
	mostRoot := math.Sqrt(mostSquare) + float64(len(v))*unit*shifted
	objective := Objective{value, (mostRoot*mostRoot-square)/2 + relative*value}

	// Entry j of g is within slip times Roots[j] of the exact product with the balanced residuals.
	slip := relative * size
	if m.Intercept {
		slip += slip + math.Abs(g[one])
	}
	largest, excess := 0.0, 0.0
	for j := range w {
		u := math.Abs(g[j]) + slip*m.Roots[j]
		over := max(0, u-penalty.L1)
		largest, excess = max(largest, u), excess+over*over
	}
	product := g[label] - slip*m.Roots[label]
	conjugate := func(t float64) float64 { return t*product - t*t*mostSquare/2 }
	lower := conjugate(min(1, penalty.L1/largest*(1-evaluationError)))
	if penalty.L2 > 0 {
		whole := conjugate(1) - excess*(1+relative)/(2*penalty.L2)
		if whole > lower || math.IsNaN(lower) {
			lower = whole
		}
	}
	return objective, newBound(lower - evaluationError*(math.Abs(product)+mostSquare))
}
