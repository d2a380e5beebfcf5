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
	factors, first := make([]float64, groups), eliminate(flow, groups)
	factors[first] = 1
	for k := first; k < groups; k++ {
		kernel.Axpy(factors[k], flow[k*groups:][k+1:groups], factors[k+1:])
	}
	largest := slices.Max(factors)
	for c := range factors {
		factors[c] /= largest
	}
	return factors
}

// panel is how many groups are eliminated together, so that most of the work is one product of matrices.
const panel = 8 * kernel.Lanes

// eliminate takes the groups out of the chain from the last down, passing on the flow through each. It stops
// at the first group, or at one from which nothing leaves for those below, which must then be scaled to 0.
func eliminate(flow []float64, groups int) (first int) {
	for hi := groups; ; {
		lo := (hi - 1) / panel * panel
		var out [panel]float64
		// pass passes on the flow from group k to group c, for the destinations from start to c-1.
		pass := func(k, c, start int) {
			flow[k*groups+c] /= out[c-lo]
			kernel.Axpy(flow[k*groups+c], flow[c*groups:][start:c], flow[k*groups+start:])
		}
		for c := hi - 1; c >= lo; c-- {
			if out[c-lo] = kernel.Sum(flow[c*groups:][:c]); !(out[c-lo] > 0) {
				return c
			}
			for k := lo; k < c; k++ {
				pass(k, c, 0)
			}
		}
		for k := 0; k < lo; k += panel {
			for c := hi - 1; c >= lo; c-- {
				for row := k; row < k+panel; row++ {
					pass(row, c, lo)
				}
			}
			into := kernel.Strided{Data: flow[k*groups+lo:], Row: groups, Col: 1}
			kernel.MulAdd(flow[k*groups:], groups, into, flow[lo*groups:], groups, panel, lo, hi-lo)
		}
		hi = lo
	}
}
