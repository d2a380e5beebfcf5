package consensus

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// metric is how the workers are tied together. Its slices have a value for each feature, and last the
// intercept.
type metric struct {
	// holders counts the workers that have the feature, and parameters holds its r before steering's factor.
	holders, parameters []float64
	// means holds what is taken off each column, and is nil with no intercept.
	means []float64
	// crowding is the number of features that the rows pin down more than the penalty does, over a worker's
	// number of rows. Far below 1, each worker's Hessian is much like the others'.
	crowding float64
}

// ADMM on a quadratic is fastest with r at the geometric mean of its least and greatest curvature, which are
// taken to be the penalty's and the column's. The factors below did best over the benchmark's sets.
const (
	// meanFactor multiplies that mean. It is larger for a loss with corners, which is more curved than any other
	// once the rows at its corners have been found.
	meanFactor, cornerFactor = 0.8, 1.2
	// leastShare of a column's curvature is r's floor, so that a weak penalty does not leave r far too small.
	leastShare = 0.01
	// The intercept has no penalty, but a move of it can stand in for one of the weights, of 1/|x| times the
	// size. It counts as penalised by this many times that.
	interceptPenalty = 4
	// leastVariance is the share of a column's mean square that it keeps if centring seems to leave nothing.
	leastVariance = 1e-6
)

// baseCurvature returns the penalty's curvature or, if it has none, that of the default penalty.
func baseCurvature(r *round.Run) float64 {
	if l2 := r.Penalty().L2; l2 > 0 {
		return l2
	}
	return 1 / r.Weight()
}

func newMetric(r *round.Run) metric {
	survey, last, base := r.Survey(), r.Spec().Features, baseCurvature(r)
	m := metric{holders: survey.Holders, parameters: make([]float64, last+1)}
	if m.holders == nil { // one worker has all rows
		m.holders = slices.Repeat([]float64{1}, last+1)
	}
	if r.Spec().Intercept {
		m.means = make([]float64, last+1)
	}
	factor := meanFactor
	if !r.Spec().Family().Smooth {
		factor = cornerFactor
	}
	rowSquare := 0.0
	for j, square := range survey.Squares[:last] {
		// A worker can take a mean off only those columns that it has.
		if m.means != nil && m.holders[j] == m.holders[last] && square > 0 {
			m.means[j], square = centred(survey.Means[j], square)
		}
		h := survey.Curvature * square
		m.parameters[j] = max(factor*math.Sqrt(base)*math.Sqrt(base+h), leastShare*h) / math.Sqrt(max(m.holders[j], 1))
		m.crowding += h / (base + h) * float64(r.Costs().Shards) / survey.Rows
		rowSquare += square
	}
	// A stiff intercept leaves the dual variables out of balance, which costs a proof the more, the more classes
	// there are.
	h, share := survey.Curvature, 1/float64(survey.Width)
	parameter := factor * math.Sqrt(share*interceptPenalty*base/rowSquare*h)
	m.parameters[last] = max(min(parameter, h), share*leastShare*h) / math.Sqrt(max(m.holders[last], 1))
	return m
}

// centred returns a column's mean, with no more bits than its variance needs, and that variance.
func centred(mean, square float64) (rounded, variance float64) {
	const bits = 4 // of a mean no larger than the column's spread
	variance = max(square-mean*mean, leastVariance*square)
	return round.KeepBits(mean, bits+int(math.Log2(square/variance))), variance
}

// thresholds returns l1/(R + l2) for each feature and 0 for the intercept, or nil with no L1 penalty.
func thresholds(p problem.Penalty, scale *round.Scale, holders []float64, factor float64) []float64 {
	if p.L1 == 0 || holders == nil {
		return nil
	}
	thresholds := make([]float64, len(holders))
	for j := range len(holders) - 1 {
		thresholds[j] = p.L1 / (float64(factor*scale.At(j)*scale.At(j)*max(holders[j], 1)) + p.L2)
	}
	return thresholds
}

func softThreshold(z, thresholds []float64) {
	for j, threshold := range thresholds {
		width := len(z) / len(thresholds)
		for k := j * width; k < (j+1)*width; k++ {
			z[k] = problem.Soft(z[k], threshold)
		}
	}
}
