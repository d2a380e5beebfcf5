package newton

import (
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
	"github.com/laconic-ml/laconic/internal/round"
)

// Leaving out collinear features may raise the loss by harmlessRise times the tolerance. A loss that is under
// exactFit times the labels' mean square counts as 0.
const harmlessRise, exactFit = 0.1, 1e-20

// infer reports on an unpenalised optimum of one score. It leaves out the collinear features and, for a
// likelihood, finds the deviance and the weights' standard errors. Those are the roots of the diagonal of the
// inverse of Fisher's information, times the dispersion (McCullagh and Nelder, Generalized Linear Models, 1989).
func infer(r *round.Run) error {
	spec, findings := r.Spec(), r.Findings()
	if spec.Outputs() > 1 {
		return nil
	}
	features, err := trainedFeatures(r)
	if err != nil {
		return err
	}
	switch {
	case r.Survey().Private:
		findings.NoErrors = "some site has a column so rare that a Hessian would spell out its rows; merge the rare levels"
	case len(features) > round.MaxHessian:
		findings.NoErrors = fmt.Sprintf("there are %d weights, and the limit is %d", len(features), round.MaxHessian)
	case r.RoundsLeft() < 1:
		findings.NoErrors = "--max-rounds left no round for them"
	}
	if findings.NoErrors != "" || len(features) == 0 {
		return nil
	}
	w, f := r.Start(), newFactor(r, features)
	fit, err := r.Information(w, features)
	if err != nil {
		return err
	}
	if err := dropCollinear(r, f, fit.Packed, w); err != nil {
		return err
	}
	if !slices.Equal(w, r.Start()) {
		optimum := fit.Loss
		if fit, err = r.Information(w, nil); err != nil {
			return err
		}
		// Rows that have no curvature are missing from the information, so their scores may have moved.
		if !(fit.Loss-optimum <= harmlessRise*spec.Tol*r.Scale(optimum)+exactFit*r.Survey().Labels.MeanSquare) {
			findings.Collinear, findings.NoErrors = nil, "some weights are fixed only by rows that the model fits all but exactly"
			return nil
		}
		r.Adopt(w, fit.Loss)
	}
	if spec.Family().Likelihood == nil {
		return nil
	}
	return standardErrors(r, f, describeFit(r, fit))
}

// dropCollinear factors the information, and holds the features that are combinations of earlier ones. It moves
// their weights in w to those, so that the scores stay as they are.
func dropCollinear(r *round.Run, f *factor, packed, w []float64) error {
	n := len(f.coordinates)
	for k, diagonal := 0, 0; k < n; k, diagonal = k+1, diagonal+n-k {
		f.held[f.slots[k]] = packed[diagonal] == 0
	}
	for found := fewCombinations; found >= fewCombinations; { // one factor may not have had the time for all
		if err := f.compute(r, hessian{packed: packed, diagonal: make([]float64, n), exact: true}, true); err != nil {
			return err
		}
		weights := f.toSlots(gather(w, f.coordinates))
		for _, c := range slices.Backward(f.basis.columns) {
			if slices.Contains(f.basis.collinear, c.slot) {
				kernel.Axpy(-weights[c.slot], c.weights, weights)
				f.held[c.slot] = true
			}
		}
		for k, j := range f.coordinates {
			w[j] = weights[f.slots[k]]
		}
		found = len(f.basis.collinear)
	}
	noteCollinear(r, f)
	for _, j := range r.Findings().Collinear {
		w[j] = 0
	}
	return nil
}

// noteCollinear lists in the findings the features that the factor holds, or lacks since they are always 0.
func noteCollinear(r *round.Run, f *factor) {
	findings := r.Findings()
	findings.Collinear = nil
	for j := range r.Spec().Features {
		if k, found := slices.BinarySearch(f.coordinates, j); !found || f.held[f.slots[k]] {
			findings.Collinear = append(findings.Collinear, j)
		}
	}
}

// describeFit notes the deviance, the AIC and the dispersion. It returns the factor by which that multiplies the
// variances, or NaN if the rows are too few to tell.
func describeFit(r *round.Run, fit round.Information) (dispersion float64) {
	spec, s, n := r.Spec(), &r.Findings().Statistics, r.Weight()
	likelihood := spec.Family().Likelihood
	s.Estimated, s.Deviance = spec.Features-len(s.Collinear), 2*n*fit.Loss
	if spec.Intercept {
		s.Estimated++
	}
	parameters, freedom := float64(s.Estimated), n-float64(s.Estimated)
	if likelihood.EstimatesDispersion {
		parameters++
	}
	if likelihood.Log != nil {
		if aic := 2*parameters - 2*likelihood.Log(n, s.Deviance, n*fit.Constant); kernel.Finite(aic) {
			s.AIC = &aic
		}
	}
	if pearson := n * fit.Pearson / freedom; freedom > 0 && kernel.Finite(pearson) {
		s.Dispersion = pearson
	}
	switch {
	case freedom <= 0 && (likelihood.EstimatesDispersion || spec.Errors == round.RobustErrors):
		return math.NaN()
	case likelihood.EstimatesDispersion:
		return s.Dispersion
	}
	return 1
}

// standardErrors notes those of the weights of the columns as they were read, or why there are none.
func standardErrors(r *round.Run, f *factor, dispersion float64) (err error) {
	findings, combinations := r.Findings(), originalWeights(r, f.coordinates)
	variances := make([]float64, len(combinations))
	switch {
	case math.IsNaN(dispersion):
		findings.NoErrors = "there are no more rows than weights"
		return nil
	case r.Spec().Errors == round.RobustErrors:
		if variances, err = sandwich(r, f, combinations); variances == nil {
			return err
		}
	default:
		parallel.For(len(variances), runtime.GOMAXPROCS(0), func(k int) {
			y := f.whiten(combinations[k])
			variances[k] = kernel.Dot(y, y) * dispersion / r.Weight()
		})
	}
	findings.StandardErrors = r.Vector()
	for k, j := range f.coordinates {
		if !f.held[f.slots[k]] {
			findings.StandardErrors[j] = math.Sqrt(variances[k])
		}
	}
	return nil
}

// originalWeights returns each feature's weight as a combination of the solver's. That of a column as it was
// read is a multiple of the solver's, and the intercept takes in a part of every weight whose column was centred.
func originalWeights(r *round.Run, features []int) [][]float64 {
	intercept, last := r.Spec().Features, len(features)-1
	combinations := make([][]float64, len(features))
	for k := range combinations {
		combinations[k] = make([]float64, len(features))
	}
	scales := r.Original(slices.Repeat([]float64{1}, intercept+1))
	for k, j := range features {
		if j == intercept {
			combinations[k][k] = 1
			continue
		}
		combinations[k][k] = scales[j]
		if features[last] == intercept {
			combinations[last][k] = -r.Shift(j)
		}
	}
	return combinations
}

// sandwich returns the robust variances of some combinations of the weights, which it overwrites. It returns nil
// if it has noted why there are none.
func sandwich(r *round.Run, f *factor, combinations [][]float64) ([]float64, error) {
	findings := r.Findings()
	clusters, err := r.Clusters()
	switch {
	case err != nil:
		return nil, err
	case clusters.Mixed:
		findings.NoErrors = "only some of the sites or ranks were given --group"
	case clusters.Count == 1:
		findings.NoErrors = "all rows are in one --group"
	case clusters.TooFew:
		findings.NoErrors = "some site has so few groups that sums over them would spell them out"
	}
	if findings.NoErrors != "" {
		return nil, nil
	}
	findings.Robust, findings.Groups, findings.WithinSites = true, clusters.Count, clusters.Count > 0 && clusters.Private
	parallel.For(len(combinations), runtime.GOMAXPROCS(0), func(k int) { f.solve(combinations[k]) })
	return r.SandwichVariances(combinations, clusters)
}
