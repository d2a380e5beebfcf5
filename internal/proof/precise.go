package proof

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// In a column of huge values, the rounding of u alone can exceed all that the penalty allows. Then the
// dual variables are held as the sum of two float64 values each, and u is summed in that precision from
// the rows as they were read (Ogita, Rump and Oishi, 2005). The bound is the same D, with far smaller
// margins.
//
// Two float64 values can overshoot the edge of a loss's domain by a unit of roundoff. Scaling all dual
// variables down by that much brings them back, and costs the same share of D.

// PreciseSums are what a compensated pass over a worker's rows finds. The workers' sums add up.
type PreciseSums struct {
	// Conjugate is as in [Sums].
	Conjugate float64
	// Magnitude is the weighted sum of the magnitudes that went into the rows' conjugates.
	Magnitude float64
}

// PrecisePoint is a dual point as the workers summed it up in a compensated pass. Its vectors are laid
// out as a model, with sum_i weight_i a_i in place of the intercepts.
type PrecisePoint struct {
	Sums PreciseSums
	// Each worker splits its part of u into Coarse, a whole multiple of Grid, and the Fine rest. The
	// multiples add up without rounding, however much they cancel. A Grid that is nil or 0 does not split.
	Grid, Coarse, Fine []float64
	// Magnitude is the sum of the magnitudes of the terms of u.
	Magnitude []float64
	// Scales, if not nil, has the factor that standardises each feature.
	Scales []float64
}

// gridSteps is how many steps of its grid a sum may reach and stay exact, with room for each worker's
// rounding to the grid.
const gridSteps = 0x1p51

// Grid returns a grid for a sum whose terms have magnitudes that add up to about this much.
func Grid(magnitude float64) float64 {
	const headroom = 16 // the magnitude changes a little from one pass to the next
	if !(magnitude > 0) || math.IsInf(magnitude, 1) {
		return 0
	}
	_, exponent := math.Frexp(magnitude * headroom / gridSteps)
	return math.Ldexp(1, exponent)
}

// Split returns the Coarse and Fine parts of high + low on a grid.
func Split(high, low, grid float64) (coarse, fine float64) {
	if !(grid > 0) {
		return high, low
	}
	coarse = math.Round(high/grid) * grid
	return coarse, (high - coarse) + low
}

// U returns entry k of u, for the columns as the solver has them, and a bound on its error.
func (c *Checker) U(p *PrecisePoint, k int) (u, margin float64) {
	// A compensated sum of m terms is off by (m unit)^2 of their magnitudes at most.
	margin = c.rowSumError() * c.rowSumError() * p.Magnitude[k]
	if p.Grid != nil && p.Magnitude[k] <= gridSteps*p.Grid[k] {
		margin += c.Workers * c.Workers * unit * p.Grid[k] // from the fine parts, each within a step
	} else {
		margin += (c.Workers - 1) * 2 * unit * p.Magnitude[k]
	}
	u = p.Coarse[k] + p.Fine[k]
	margin += 4 * unit * math.Abs(u)
	if j := k / c.Problem.Width(); j < len(p.Scales) {
		return u * p.Scales[j], margin * p.Scales[j]
	}
	return u, margin
}

// maxImbalance is the largest relative imbalance that still counts as rounding.
const maxImbalance = 1e-9

// CheckPrecise returns the bound that a precise point proves.
func (c *Checker) CheckPrecise(p *PrecisePoint) Bound {
	width := c.Problem.Width()
	worst := make([]float64, len(p.Coarse)-width)
	// What is left of the imbalance would go if some rows were scaled down by this much more. That changes
	// each term of u and of the conjugate by no greater share.
	rebalancing := 0.0
	for k := len(worst); k < len(p.Coarse) && c.Problem.Intercept; k++ {
		if sum, margin := c.U(p, k); p.Magnitude[k] != 0 {
			rebalancing = max(rebalancing, float64(Groups(width))*(math.Abs(sum)+margin)/p.Magnitude[k])
		}
	}
	if !(rebalancing <= maxImbalance) {
		return Bound{}
	}
	for k := range worst {
		u, margin := c.U(p, k)
		magnitude := p.Magnitude[k]
		if p.Scales != nil {
			magnitude *= p.Scales[k/width]
		}
		worst[k] = math.Abs(u) + margin + rebalancing*magnitude
	}
	conjugate := p.Sums.Conjugate - (evaluationError+c.Workers*unit+rebalancing)*p.Sums.Magnitude - c.logarithmError()
	lower := conjugate * c.share(norms{largest: kernel.MaxAbs64(worst)}, Errors{})
	if c.Penalty.L2 > 0 {
		lower = max(lower, conjugate-c.Penalty.Conjugate(worst)*(1+float64(len(worst))*unit))
	}
	return newBound(lower)
}

// PreciseLoss is the loss of a model as it will be written, from scores that were rounded only once. The
// workers' parts add up.
type PreciseLoss struct {
	// Ceiling takes for each row the greatest loss within that rounding.
	Mean, Ceiling float64
}

// PreciseObjective returns P of a model, given its precise loss.
func (c *Checker) PreciseObjective(model []float64, l PreciseLoss) Objective {
	weights, _ := c.split(model)
	penalty := c.Penalty.Value(weights)
	margin := max(0, l.Ceiling-l.Mean) + (evaluationError+c.Workers*unit)*l.Ceiling + c.logarithmError()
	return Objective{l.Mean + penalty, margin + (float64(len(weights))*unit+evaluationError)*penalty}
}
