package proof

import (
	"math"
	"slices"
)

// The margins are worst cases, by the standard model of rounding (Higham, Accuracy and Stability of
// Numerical Algorithms, chapters 3 and 4): a sum of m products, in any order, is off by at most m units of
// roundoff times the sum of the products' magnitudes.

const (
	// unit is the relative error of one operation in float64.
	unit = 0x1p-53

	// evaluationError bounds the relative error of one row's loss or conjugate, and of the few operations
	// that put a bound together. The exponential and the logarithm are good to a unit or two each.
	evaluationError = 16 * unit

	// checksumFactor turns a difference in [Errors].Checksum into a bound on the error behind it. An error
	// changes the checksum by less than a thousandth of its norm with a chance of about one in a thousand,
	// and only a fault in a method or an engine makes it more than rounding.
	checksumFactor = 1000
)

// rowSumError bounds the relative error of a sum over all rows and workers. It includes the rounding of
// the weights, and of columns that were centred or standardised.
func (c *Checker) rowSumError() float64 { return (c.Rows+c.Workers)*unit + evaluationError }

// balanceError bounds how far the factors of [Balance] are from those that would balance exactly. They
// come from sums of positive terms, by a method that never subtracts, so each group adds at most twice the
// error of such a sum (O'Cinneide, 1993).
func (c *Checker) balanceError() float64 {
	if !c.Problem.Intercept {
		return 0
	}
	return 2 * float64(Groups(c.Problem.Width())-1) * c.rowSumError()
}

// termError bounds the relative error of each row's term in the sums of a [Point]. The bound holds for the
// exactly balanced dual variables, whose terms differ from the computed ones by no more.
func (c *Checker) termError() float64 { return c.rowSumError() + c.balanceError() }

// balanced reports whether a point's imbalance is down to rounding, as the factors promise. The mean of
// |a_i| is at most the root of their mean square.
func (c *Checker) balanced(p Point) bool {
	limit := c.termError() * math.Sqrt(p.Sums.Square)
	return len(p.Imbalance) == c.Problem.Width() &&
		!slices.ContainsFunc(p.Imbalance, func(sum float64) bool { return !(math.Abs(sum) <= limit) })
}

// sumError bounds the Euclidean norm of the rounding error in u. The magnitudes of its terms add up to
// sum_i weight_i |a_i| |x_i|, which the Cauchy-Schwarz inequality bounds.
func (c *Checker) sumError(s Sums) float64 { return c.termError() * math.Sqrt(s.Square*c.RowSquare) }

// scoreSize bounds the root mean square of the magnitudes that go into a row's residual.
func (c *Checker) scoreSize(model []float64) float64 {
	weights, intercepts := c.split(model)
	return math.Sqrt(c.RowSquare)*norm(weights) + norm(intercepts) + math.Sqrt(c.LabelSquare)
}

// conjugateMargin bounds the rounding error of Sums.Conjugate, and of the penalty's conjugate, which a
// useful bound has smaller. A row's conjugate is computed from its label, or as loss + a z. Its positive
// part is at most |a| times the size of the label or the score, and its negative part shows in the total.
func (c *Checker) conjugateMargin(model []float64, s Sums) float64 {
	magnitudes := math.Abs(s.Conjugate) + 2*math.Sqrt(s.Square)*c.scoreSize(model)
	return c.termError()*magnitudes + float64(len(model))*unit*math.Abs(s.Conjugate) + c.logarithmError()
}

// logarithmError is for the losses that take the logarithm of a label, and so cancel sizeable terms
// even where the slope is 0.
func (c *Checker) logarithmError() float64 {
	cancelled := c.Problem.Family().Cancelled
	if cancelled == nil {
		return 0
	}
	return evaluationError * cancelled(c.Problem.Parameters, math.Sqrt(c.LabelSquare))
}

// objectiveMargin bounds the rounding error of P at a model. A score is a sum over the features, and its
// error reaches the loss through the slope. The model that is written has the shifts moved into its
// intercepts, which rounds those too.
func (c *Checker) objectiveMargin(model []float64, objective float64) float64 {
	weights, _ := c.split(model)
	width, shifted := c.Problem.Width(), 0.0
	for j, shift := range c.Shifts {
		for _, w := range weights[j*width:][:width] {
			shifted += math.Abs(shift * w)
		}
	}
	featureSumError := float64(c.Problem.Features)*unit + evaluationError
	scoreError := featureSumError*c.scoreSize(model) + 4*unit*shifted
	return c.slopeBound(objective)*scoreError + (c.rowSumError()+float64(len(model))*unit)*objective + c.logarithmError()
}

// slopeBound bounds the root mean square of the loss's slopes, at a model whose mean loss is at most this.
func (c *Checker) slopeBound(loss float64) float64 {
	family := c.Problem.Family()
	switch {
	case !family.Smooth: // a piecewise linear loss, whose slopes lie between -1 and 1
		return 1
	case math.IsInf(family.MaxCurvature, 1): // a log link, whose slope is a mean less a label, or their ratio
		return (1 + math.Sqrt(c.LabelSquare)) * (1 + loss)
	}
	// A loss that is L-smooth and not negative has slope^2 <= 2 L loss. Softmax has twice the L of one score.
	return math.Sqrt(4 * family.MaxCurvature * loss)
}
