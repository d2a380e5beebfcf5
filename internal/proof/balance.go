package proof

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Groups returns the number of groups of rows that [Balance] scales, for a loss of so many scores.
func Groups(width int) int { return max(2, width) }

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
