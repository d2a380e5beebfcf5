package model

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// With several classes, an error e in a row's scores changes its probabilities p by a divergence of about
// e' (diag(p) - p p') e / 2. So a class's weights matter only on the rows that it contests, and an error does
// no harm if the rival classes share it. Rounding for that form, one class at a time, is block coordinate descent.

const (
	// maxContested is the most classes that each get a covariance of their own, which takes up to 24 MB.
	maxContested = 32
	// contestRows is about the most rows that are copied for this, at up to 8 kB each.
	contestRows = 1 << 15
	// A class takes no part in a row where p (1 - p) is below leastCurvature.
	leastCurvature = 0.002
	// Each class's covariance gets this share of the common one, for the rows that the sample lacks.
	commonShare = 0.05
)

// A contest is a sample of the rows near class boundaries, with the features of the moments' block.
type contest struct {
	outputs int
	// x has each row's features, and p its probabilities.
	x, p [][]float64
	// weights are scaled so that the mean of the classes' covariances is about the common one.
	weights []float64
	classes []contestant
	centred bool
}

// A contestant is a class, and the moments of the rows that it contests, weighted by p (1 - p).
type contestant struct {
	rows   []int
	total  float64
	mean   []float64
	second *mat.SymDense
}

// sampleContested returns a weight for each row, which is 0 for all but about contestRows of them. A row's
// chance of being kept grows with its sensitivity, and its weight is divided by that chance.
func (m *Model) sampleContested(rows *data.Dataset) []float64 {
	weights := m.sensitivities(rows)
	total := floats.Sum(weights)
	// Rows that are more sensitive than the threshold are all kept. The iteration approaches it from above.
	threshold := total / contestRows
	for range 30 {
		var certain, rest float64
		for _, w := range weights {
			if w >= threshold {
				certain++
			} else {
				rest += w
			}
		}
		if rest == 0 || certain >= contestRows {
			break
		}
		threshold = rest / (contestRows - certain)
	}
	due := 0.5
	for i, w := range weights {
		chance := min(w/threshold, 1)
		weights[i] = 0
		if due += chance; due >= 1 {
			due, weights[i] = due-1, rowWeight(rows, i)/chance*float64(m.Outputs())/total
		}
	}
	return weights
}

func (m *Model) newContest(ctx context.Context, rows *data.Dataset, seen *moments) (*contest, error) {
	s := &contest{outputs: m.Outputs(), classes: make([]contestant, m.Outputs()), centred: m.Intercept}
	weights, scores, n := m.sampleContested(rows), m.Scores(rows), len(seen.block)
	err := eachRow(ctx, rows.X, seen.placesOf(rows.Schema.Match(&m.Schema)), 1, func(i int, places []int, values []float64) {
		if weights[i] == 0 {
			return
		}
		x := make([]float64, n)
		for at, a := range places {
			x[a] = values[at]
		}
		s.x, s.weights = append(s.x, x), append(s.weights, weights[i])
		s.p = append(s.p, m.AppendProbabilities(nil, scores[i*s.outputs:][:s.outputs]))
	})
	everyPlace := make([]int, n)
	for a := range everyPlace {
		everyPlace[a] = a
	}
	for c := 0; c < s.outputs && err == nil; c++ {
		class, sums := &s.classes[c], newGram(n)
		for i, p := range s.p {
			if curvature := p[c] * (1 - p[c]); curvature >= leastCurvature {
				class.rows = append(class.rows, i)
				sums.add(s.weights[i]*curvature, everyPlace, s.x[i])
			}
		}
		class.second = sums.moments(s.centred)
		class.total, class.mean = sums.total, sums.mean
		for a := range n {
			for b := range a + 1 {
				class.second.SetSym(a, b, class.total*class.second.At(a, b)+commonShare*seen.second.At(a, b))
			}
		}
		err = ctx.Err()
	}
	return s, err
}

// pull returns the slope of the divergence in the weights and the intercept of class c, when its own scores
// are right and its rivals' have these errors. They are given class by class, for each row.
func (s *contest) pull(c int, errors [][]float64) (weights []float64, intercept float64) {
	class := &s.classes[c]
	weights = make([]float64, len(class.mean))
	for _, i := range class.rows {
		rivals := 0.0
		for d, p := range s.p[i] {
			if d != c {
				rivals += p * errors[d][i]
			}
		}
		slope := -s.weights[i] * s.p[i][c] * rivals
		kernel.Axpy(slope, s.x[i], weights)
		intercept += slope
	}
	kernel.Axpy(-intercept, class.mean, weights)
	return weights, intercept
}

// scoreErrors returns the errors of class c in the rows that it contests, if its weights have these errors
// and its intercept, which has this slope, makes up for what it can.
func (s *contest) scoreErrors(c int, weightErrors []float64, slope float64) []float64 {
	class, errors, shift := &s.classes[c], make([]float64, len(s.x)), 0.0
	if s.centred && class.total > 0 {
		shift = -kernel.Dot(weightErrors, class.mean) - slope/class.total
	}
	for _, i := range class.rows {
		errors[i] = kernel.Dot(weightErrors, s.x[i]) + shift
	}
	return errors
}

// fitIntercepts moves the intercepts of a compressed copy, if it has any, to make the divergence on the rows
// least. It returns that divergence, up to a factor.
func (m *Model) fitIntercepts(copied *Model, rows *data.Dataset) float64 {
	const sweeps = 10
	outputs, scores, errors := m.Outputs(), m.Scores(rows), copied.Scores(rows)
	floats.Sub(errors, scores)
	// With each row's errors taken about their mean under p, the divergence is a weighted sum of squares.
	slopes, overlaps, loss := make([]float64, outputs), make([]float64, outputs*outputs), 0.0
	var p []float64
	for i := range rows.X.Rows {
		p = m.AppendProbabilities(p[:0], scores[i*outputs:][:outputs])
		e := errors[i*outputs:][:outputs]
		floats.AddConst(-floats.Dot(p, e), e)
		for c := range outputs {
			weight := rowWeight(rows, i) * p[c]
			slopes[c], loss = slopes[c]+weight*e[c], loss+weight*e[c]*e[c]
			overlaps[c*outputs+c] += weight
			kernel.Axpy(-weight, p, overlaps[c*outputs:])
		}
	}
	// A class that contests next to no rows keeps its intercept.
	ridge := 1e-6*slices.Max(overlaps) + math.SmallestNonzeroFloat64
	for turn := 0; turn < sweeps*outputs && m.Intercept; turn++ {
		c := turn % outputs
		curvature := overlaps[c*outputs+c] + ridge
		move := -slopes[c] / curvature
		copied.Intercepts()[c] += move
		loss -= move * move * curvature
		kernel.Axpy(move, overlaps[c*outputs:][:outputs], slopes)
	}
	return loss
}
