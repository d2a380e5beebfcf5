package consensus

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

// anderson is the root's history for Anderson acceleration: the last rounds' plain iterates, and the inner
// products of their residuals.
type anderson struct {
	depth           int
	mostRatio       float64
	iterates, spare [][]float64
	gram            [][]float64
	// excused says that the next residual follows a reset, and need not fall.
	excused bool
}

// A history holds smoothDepth rounds, or maxDepth under corners, where the iterates go round in slow spirals. It
// holds fewer where all workers' together would take over about historyValues numbers.
const smoothDepth, maxDepth, historyValues = 9, 20, 200_000_000

// newAnderson returns an empty history, of which a round takes so many numbers.
func newAnderson(values int, smooth bool) anderson {
	a := anderson{depth: maxDepth, mostRatio: cornerRatio}
	if smooth {
		a = anderson{depth: smoothDepth, mostRatio: smoothRatio}
	}
	a.depth = max(2, min(a.depth, historyValues/values))
	return a
}

func (a *anderson) len() int { return len(a.iterates) }

func (a *anderson) clear() { a.spare, a.iterates, a.gram = append(a.spare, a.iterates...), nil, nil }

// next adds an iterate for the caller to fill in.
func (a *anderson) next(vector func() []float64) []float64 {
	if len(a.spare) == 0 {
		a.spare = append(a.spare, vector())
	}
	a.iterates, a.spare = append(a.iterates, a.spare[0]), a.spare[1:]
	return a.iterates[len(a.iterates)-1]
}

const (
	// Extrapolation can stall, so the history is dropped for a plain step if the squared residual is over this
	// many times the last. Under corners it often falls more slowly than that, and plain steps do far worse.
	smoothRatio, cornerRatio = 0.98, 4
	// The weights are regularised by these shares of the newest squared residual, and of the sum of all.
	newestRidge, traceRidge = 1e-3, 1e-10
)

// mix takes the newest residual's inner products with those held and with itself, and sets m to the mix of the
// newest iterates whose residual is least. It returns their weights, and holds only that many rounds.
func (a *anderson) mix(m, products []float64) []float64 {
	a.gram = append(a.gram, slices.Clone(products))
	n := len(a.gram)
	keep := min(n, a.depth)
	if n > 1 && !a.excused && !(products[n-1] < a.mostRatio*a.gram[n-2][n-2]) {
		keep = 1
	}
	a.excused = false
	a.spare, a.iterates, a.gram = append(a.spare, a.iterates[:n-keep]...), a.iterates[n-keep:], a.gram[n-keep:]
	gram, trace := solve.NewSymmetric(keep), 0.0
	for i := range a.gram {
		a.gram[i] = a.gram[i][n-keep:]
		for j, product := range a.gram[i] {
			gram.Row(j)[i] = product
		}
		trace += a.gram[i][i]
	}
	for i := range keep {
		gram.Row(i)[i] += newestRidge*products[n-1] + traceRidge*trace
	}
	weights := slices.Repeat([]float64{1}, keep)
	gram.Factor()
	gram.Solve(weights)
	floats.Scale(1/floats.Sum(weights), weights)
	combine(m, weights, func(i int) []float64 { return a.iterates[i] })
	return weights
}

// combine sets dst to the sum of vectors times weights.
func combine(dst, weights []float64, vector func(i int) []float64) {
	clear(dst)
	for i, weight := range weights {
		kernel.Axpy(weight, vector(i), dst)
	}
}
