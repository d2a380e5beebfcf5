// Package newton minimises P by Newton-like steps. It holds the methods newton and lbfgs.
//
// Both are the line search of descent.go. They differ in where a direction comes from: quasinewton.go for a
// smooth penalty, and proximal.go and orthant.go under L1. A loss with corners is smoothed (smoothing.go), or
// left to the interior-point method (interior.go). With no penalty there is no proof, and unpenalised.go
// or vertex.go decides when to stop.
package newton

import (
	"errors"
	"math"

	"github.com/laconic-ml/laconic/internal/round"
)

// Ops lists the requests of this package's own.
var Ops = []round.Handler{interiorStartOp, interiorSystemOp, interiorStepOp, borderOp, eliminateOp}

// Methods lists newton and lbfgs.
var Methods = []round.Method{
	{
		Name: "newton", Refuses: round.OwnStep, Detail: round.Always(round.RoughMoments), Ops: Ops,
		Solve: func(r *round.Run, w []float64) error {
			r.SetBits(0)
			return Solve(r, w)
		},
	},
	{
		Name: "lbfgs", Refuses: round.OwnStep, Detail: round.Always(round.RoughMoments),
		Solve: func(r *round.Run, w []float64) error { return LBFGS(r, w, math.MaxInt) },
	},
}

// Narrow is the most coordinates for which the whole Hessian is always worth forming and sending.
const Narrow = 256

// Smoothing is far cheaper than the interior-point method with many rows to a column or many columns, and
// it keeps the zeros of an L1 penalty. But with few rows near the corners its Newton steps zigzag, so it gets
// a limited number of evaluations first.
const (
	manyRowsPerColumn    = 30
	manyColumns          = 1000
	smoothingEvaluations = 200
)

// Solve is Newton's method, at the budget that the run has been given.
func Solve(r *round.Run, w []float64) error {
	r.SetName("newton")
	survey := r.Survey()
	if r.Spec().Family().Smooth || (survey.Private && !LinearProgramme(r.Spec())) {
		return descend(r, w, !survey.Private, math.MaxInt)
	}
	features, err := trainedFeatures(r)
	if err != nil {
		return err
	}
	if LinearProgramme(r.Spec()) {
		return withoutPenalty(r, features)
	}
	size := len(features)
	if size == 0 || size > round.MaxHessian {
		return descend(r, w, true, math.MaxInt)
	}
	if survey.Rows > manyRowsPerColumn*float64(size) || r.Penalty().L1 > 0 || size > manyColumns {
		if err := descend(r, w, true, smoothingEvaluations+size); !errors.Is(err, round.Stalled) {
			return err
		}
	}
	return interior(r, features, nil)
}

// The automatic budgets of L-BFGS. Smoothed corners make its steps more sensitive to a codec's error.
const smoothBits, cornerBits = 8, 16

// LBFGS is L-BFGS with no Hessian. It stalls after so many evaluations, if not before.
func LBFGS(r *round.Run, w []float64, evaluations int) error {
	if LinearProgramme(r.Spec()) {
		return round.Stalled
	}
	r.SetName("lbfgs")
	switch {
	case r.Costs().Bandwidth >= round.FastBandwidth:
		r.SetBits(0)
	case r.Spec().Family().Smooth:
		r.SetBits(smoothBits)
	default:
		r.SetBits(cornerBits)
	}
	return descend(r, w, false, evaluations)
}

// trainedFeatures lists the features that occur in some row, and last the intercept if there is one.
func trainedFeatures(r *round.Run) (features []int, err error) {
	moments, err := r.Moments()
	if err != nil {
		return nil, err
	}
	for j, count := range moments.Count {
		if count > 0 && (j < r.Spec().Features || r.Spec().Intercept) {
			features = append(features, j)
		}
	}
	return features, nil
}

// l1At returns the L1 penalty on one coordinate of the model.
func l1At(r *round.Run, position int) float64 {
	if position >= r.Spec().Size()-r.Spec().Width() {
		return 0
	}
	return r.Penalty().L1
}
