package method

import (
	"math"

	"github.com/laconic-ml/laconic/internal/solve"
	"github.com/laconic-ml/laconic/objective"
)

// finishUnpenalised ends a run that stopped on the Newton decrement. For a likelihood of few enough
// weights it adds their standard errors, from the inverse of the Hessian.
func (d *descent) finishUnpenalised() error {
	likelihood := d.spec.Outputs() == 1 && d.spec.Family().Likelihood != nil
	coordinates := d.trained()
	freedom := d.n - float64(len(coordinates))
	if !likelihood || !d.sparse.hessians || len(coordinates) == 0 || len(coordinates) > 1000 || freedom <= 0 || d.roundsLeft() < 1 {
		return stop(objective.Converged)
	}
	var h solve.Symmetric
	d.closing = true
	_, err := d.hessian(&h, coordinates, 0, 0)
	if d.closing = false; err != nil {
		return err
	}
	if !h.Factor() {
		return stop(objective.Converged)
	}
	dispersion := 1.0
	if d.spec.Family().Likelihood.EstimatesDispersion {
		dispersion = 2 * d.at.f * d.n / freedom
	}
	// Column k of the inverse is a covariance with every weight, and so changes columns as a model does.
	covariance := make([][]float64, len(coordinates))
	for k := range coordinates {
		column := make([]float64, len(coordinates))
		column[k] = dispersion / d.n
		h.Solve(column)
		covariance[k] = make([]float64, d.size())
		for l, j := range coordinates {
			covariance[k][j] = column[l]
		}
		d.columns.original(covariance[k], 1)
	}
	d.standardErrors = make([]float64, d.size())
	for _, j := range coordinates {
		row := make([]float64, d.size())
		for k, other := range coordinates {
			row[other] = covariance[k][j]
		}
		d.standardErrors[j] = math.Sqrt(d.columns.original(row, 1)[j])
	}
	return stop(objective.Converged)
}
