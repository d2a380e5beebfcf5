package problem

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Dual sums up a dual point a for the certificate. If the model has an intercept, the point proves
// something only when it is balanced, that is, when sum_i a_i = 0: see [Balance].
type Dual struct {
	// Conjugate is (1/n) sum_i conjugate(a_i).
	Conjugate float64
	// U is (1/n) sum_i a_i x_i, less an error e that compression may have left.
	U []float64
	// Along is w.e for the model w, Norm bounds the Euclidean norm of e, and Largest its entries.
	Along, Norm, Largest float64
}

// FeasibleShare returns a factor for the dual variables that brings U + e within L1 of 0, where
// penalty* vanishes. Their Conjugate is then a lower bound by itself.
func (p Penalty) FeasibleShare(d Dual) float64 {
	if p.L1 == 0 {
		return 0
	}
	largest := 0.0
	for _, u := range d.U {
		if size := math.Abs(u); !(size <= largest) {
			largest = max(largest, size)
		}
	}
	return min(1, p.L1/(largest+d.Largest))
}

// Lower returns a lower bound on the optimum, by Fenchel duality: P* >= Conjugate - penalty*(U + e).
// Both w and d.U leave out the intercepts. With no penalty the bound is 0.
func (p Penalty) Lower(w []float64, d Dual) float64 {
	lower := 0.0
	if p.L1 > 0 {
		lower = d.Conjugate * p.FeasibleShare(d) // the concave Conjugate keeps at least that share
	}
	if p.L2 > 0 {
		// penalty* has the gradient soft(U)/L2, and is (1/L2)-smooth.
		var square, distance float64
		if p.L1 == 0 && d.Norm == 0 {
			square = kernel.Dot(d.U, d.U)
		} else {
			for j, u := range d.U {
				u = Soft(u, p.L1)
				square += u * u
				distance += (u - p.L2*w[j]) * (u - p.L2*w[j])
			}
		}
		lower = max(lower, d.Conjugate-d.Along-(square+d.Norm*(2*math.Sqrt(distance)+d.Norm))/(2*p.L2))
	}
	if !(lower > 0) || math.IsInf(lower, 1) {
		return 0
	}
	return lower
}

// Balance returns a factor in [0, 1] for each group of rows, such that the dual variables sum to 0
// once scaled. Every loss's domain allows that scaling.
//
// For one score, the two groups are the rows with negative and with positive a, and flow[0][1] and
// flow[1][0] are their sums of |a|. For softmax the groups are the classes, and flow[c][k] is the
// probability that the rows of class c give to class k. Flow is stored by rows, and overwritten.
//
// The factors are the stationary distribution of the Markov chain with those rates, found without
// subtraction by the method of Grassmann, Taksar and Heyman.
func Balance(flow []float64, groups int) []float64 {
	factors := make([]float64, groups)
	first := 0
	for c := groups - 1; c > 0; c-- {
		row, out := flow[c*groups:][:c], 0.0
		for _, rate := range row {
			out += rate
		}
		if !(out > 0) { // nothing leaves the groups from c up, so those below must be scaled to 0
			first = c
			break
		}
		for k := range c {
			flow[k*groups+c] /= out
			kernel.Axpy(flow[k*groups+c], row, flow[k*groups:])
		}
	}
	factors[first] = 1
	for c := first + 1; c < groups; c++ {
		for k := range c {
			factors[c] += factors[k] * flow[k*groups+c]
		}
	}
	largest := slices.Max(factors)
	for c := range factors {
		factors[c] /= largest
	}
	return factors
}
