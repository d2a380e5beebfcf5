package certify

import (
	"math"
	"slices"
)

// negligible is the share of a simple function's trace below which a square is taken for the solver's noise.
const negligible = 1e-6

// squares writes the solution y for a semidefinite candidate as a sum of squares, the first of weight 1.
//
// For equal workers there are two sums: one in the shared vectors and the workers' means, and one in each worker's
// deviation from the mean.
func (x *relaxation) squares(y []float64, rate float64) *Lyapunov {
	proof := x.proof(y)
	v := x.newLyapunov(rate, x.vectors, x.values, proof.Values, symmetric(proof.Quadratic))
	trace := 0.0
	for a, size := range x.sizes {
		trace += v.Quadratic[a][a] * size * size
	}
	for i, j := range x.values {
		trace += v.Weights[i] * x.valueUnits[j]
	}
	for i, j := range x.values {
		if v.Weights[i]*x.valueUnits[j] < negligible*trace {
			v.Weights[i] = 0
		}
	}

	// part completes the squares of the quadratic on the axes that direction gives for each vector that it includes.
	part := func(format string, name func(quantity) string, direction func(first, other quantity) float64) {
		var names []string
		var sizes []float64
		axes := make([][]float64, len(x.vectors))
		for a, first := range x.vectors {
			if name(first) == "" {
				continue
			}
			names, sizes = append(names, name(first)), append(sizes, x.sizes[a])
			for b, other := range x.vectors {
				axes[b] = append(axes[b], 0)
				if other.family == first.family {
					axes[b][len(names)-1] = direction(first, other)
				}
			}
		}
		if len(names) > 0 {
			v.terms = append(v.terms, completeSquares(congruence(v.Quadratic, axes), names, sizes, negligible*trace, format)...)
		}
	}
	if x.equalWorkers() {
		part("|%s|^2", func(q quantity) string {
			return map[int]string{shared: q.name, 0: "mean(" + q.family + ")"}[q.worker]
		}, func(_, _ quantity) float64 { return 1 })
		spread := math.Sqrt(float64(x.problem.Workers) / 2)
		part("mean(|%s|^2)", func(q quantity) string {
			return map[int]string{0: "dev(" + q.family + ")"}[q.worker]
		}, func(_, other quantity) float64 { return map[int]float64{0: spread, 1: -spread}[other.worker] })
	} else {
		part("|%s|^2", func(q quantity) string { return q.name }, func(first, other quantity) float64 {
			return map[int]float64{first.worker: 1}[other.worker]
		})
	}
	v.terms = append(v.terms, x.valueTerms(x.values, v.Weights)...)
	first := v.terms[0].weight
	for i := range v.terms {
		v.terms[i].weight /= first
	}
	v.scale(1 / first)
	v.Text = write(v.terms, digits(3))
	return v
}

// completeSquares writes the semidefinite q, which it overwrites, as a sum of squares. sizes are those of the named
// vectors, and squares below floor are dropped. Of the pivots that are safely large, it takes the one whose square
// has the fewest coefficients other than 0, 1 and -1.
func completeSquares(q [][]float64, names []string, sizes []float64, floor float64, format string) (squares []printed) {
	for {
		heights := make([]float64, len(q))
		for a := range q {
			heights[a] = q[a][a] * sizes[a] * sizes[a]
		}
		if !(slices.Max(heights) > floor) {
			return squares
		}
		var best printed
		pivot, leastOdd := -1, math.MaxInt
		for a := range q {
			if heights[a] < max(floor, 1e-3*slices.Max(heights)) {
				continue
			}
			square, odd := printed{q[a][a], format, []printed{{weight: 1, format: names[a]}}}, 0
			for b := range q {
				if c := q[a][b] / q[a][a]; b != a && math.Abs(c)*sizes[b] > 5e-4*sizes[a] {
					if square.parts = append(square.parts, printed{weight: c, format: names[b]}); math.Abs(math.Abs(c)-1) > 5e-3 {
						odd++
					}
				}
			}
			if odd < leastOdd || odd == leastOdd && heights[a] > heights[pivot] {
				best, pivot, leastOdd = square, a, odd
			}
		}
		squares = append(squares, best)
		column := slices.Clone(q[pivot])
		for a := range q {
			for b := range q {
				q[a][b] -= column[a] * column[b] / column[pivot]
			}
		}
	}
}
