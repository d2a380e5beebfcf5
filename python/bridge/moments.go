//go:build unix

package main

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/gram"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/objective"
)

// measured is the moments of a matrix's parts, with all else that they depend on. The fit that follows a
// cross-validation finds them here.
type measured struct {
	parts     *gram.Parts
	y, weight []float64
	intercept bool
}

// measure returns the moments of the parts if the request is for least squares that they suit, or else nil.
func (f *fitting) measure() *gram.Parts {
	m, intercept := f.server.matrix, !f.Options.NoIntercept
	family, scoredAlike := problem.Lookup(f.Options.Loss), f.Metric == "" || slices.Equal(f.weight, f.testWeight)
	if family == nil || !family.Quadratic || !scoredAlike || f.Options.MaxRounds > 0 {
		return nil
	}
	last := m.measured
	if last != nil && last.intercept == intercept && slices.Equal(last.y, f.y) && slices.Equal(last.weight, f.weight) {
		return last.parts
	}
	if !gram.Suits(m.Cols, m.Parts, len(f.Paths)*len(f.Paths[0].L2)) {
		return nil
	}
	parts := make([]*data.Dataset, m.Parts)
	for k := range parts {
		parts[k] = m.dataset([]int{k}, f.y, f.weight, f.schema)
		if parts[k].Validate() != nil {
			return nil // the usual way reports the fault
		}
	}
	m.measured = &measured{gram.Measure(parts, intercept, m.Threads), f.y, f.weight, intercept}
	return m.measured.parts
}

// followMoments adds a path's fits to out, until one has no proof. It then returns weights from which
// to start that fit again, or nil.
func (f *fitting) followMoments(request pathRequest, out *results) []float64 {
	path := f.moments.Of(request.Train).Path()
	var test *gram.Moments
	if f.Metric != "" {
		test = f.moments.Of(request.Test)
	}
	for k, l2 := range request.L2 {
		fit, certified := path.Fit(context.Background(), problem.Penalty{L2: l2, L1: request.L1[k]}, f.Options.Tol)
		if !certified {
			return fit.Weights
		}
		score := math.NaN()
		if test != nil {
			score = test.MSE(fit.Weights)
		}
		result := laconic.Result{Status: objective.Converged, Method: gram.Name, Gap: fit.Gap, Objective: fit.Objective, Rounds: fit.Rounds}
		f.record(out, &result, fit.Weights, score)
	}
	return nil
}
