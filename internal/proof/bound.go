package proof

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// Checker makes the bounds of one problem. Models and dual points are for the columns as the solver has
// them, which may have been centred or standardised.
type Checker struct {
	Problem *problem.Problem
	Penalty problem.Penalty
	// Rows and Workers count the terms of the sums.
	Rows, Workers float64
	// RowSquare is at least the weighted mean of |x_i|^2, and LabelSquare that of (|y_i| + |offset_i|)^2.
	RowSquare, LabelSquare float64
	// Shifts holds what was subtracted from each column, in the column's new unit, or is nil.
	Shifts []float64
}

// split returns the weights and the intercepts of a model-sized vector.
func (c *Checker) split(x []float64) (weights, intercepts []float64) {
	return x[:len(x)-c.Problem.Width()], x[len(x)-c.Problem.Width():]
}

// Objective returns P of a model whose mean loss was computed in float64.
func (c *Checker) Objective(model []float64, loss float64) Objective {
	weights, _ := c.split(model)
	value := loss + c.Penalty.Value(weights)
	return Objective{value, c.objectiveMargin(model, value)}
}

// ConstantObjective returns P of the model of zeros, given the loss that it has on every row.
func ConstantObjective(loss float64) Objective { return Objective{loss, evaluationError * loss} }

// norms are what a bound needs to know of U.
type norms struct {
	// square is |soft(U, l1)|^2, distance is |soft(U, l1) - l2 w|, and largest is max_j |U_j|.
	square, distance, largest float64
}

func (c *Checker) normsOf(u, w []float64) (n norms) {
	l1, l2, distance := c.Penalty.L1, c.Penalty.L2, 0.0
	if l1 > 0 {
		n.largest = kernel.MaxAbs64(u)
	}
	if l2 == 0 {
		return n
	}
	if l1 == 0 {
		// Three products are several times faster than the loop below, but their difference cancels.
		n.square = kernel.Dot(u, u)
		magnitude := n.square + l2*l2*kernel.Dot(w, w)
		n.distance = math.Sqrt(max(0, magnitude-2*l2*kernel.Dot(u, w)) + 2*float64(len(u)+2)*unit*magnitude)
		return n
	}
	for k, x := range u {
		x = problem.Soft(x, l1)
		n.square += x * x
		distance += (x - l2*w[k]) * (x - l2*w[k])
	}
	n.distance = math.Sqrt(distance)
	return n
}

// share returns a factor for the dual variables that brings every entry of U + e within l1 of 0, where
// the penalty's conjugate vanishes.
func (c *Checker) share(n norms, e Errors) float64 {
	if c.Penalty.L1 == 0 {
		return 0
	}
	return min(1, c.Penalty.L1/(n.largest+e.Largest)*(1-evaluationError))
}

// lower returns D for the worst u = U + e that the errors allow.
func (c *Checker) lower(conjugate float64, n norms, e Errors) float64 {
	// The concave conjugate keeps at least the share by which the dual variables are scaled.
	lower := conjugate * c.share(n, e)
	if l2 := c.Penalty.L2; l2 > 0 {
		// The penalty's conjugate has the gradient g = soft(U, l1)/l2, and is (1/l2)-smooth. So e raises it
		// by at most g.e + |e|^2/(2 l2), and g.e is at most w.e + |g - w| |e|.
		lower = max(lower, conjugate-e.Along-(n.square+e.Norm*(2*n.distance+e.Norm))/(2*l2))
	}
	return lower
}

// Estimate returns the bound that a guess should give once it has been balanced and scaled. The model is
// the one that the workers last received. The estimate may be negative.
func (c *Checker) Estimate(model []float64, g Guess) Estimate {
	weights, intercepts := c.split(model)
	u, imbalance := c.split(g.U)
	n := c.normsOf(u, weights)
	conjugate := g.Conjugate - kernel.Dot(intercepts, imbalance)
	estimate := c.lower(conjugate, n, g.Errors)
	// For a share near 1, the conjugate's slope along the dual point is u.w, which is far less than
	// concavity alone has to allow for.
	const nearlyFeasible = 0.1
	if cut := 1 - c.share(n, g.Errors); cut < nearlyFeasible {
		estimate = max(estimate, conjugate*(1-2*cut*cut)-cut*math.Abs(kernel.Dot(u, weights)))
	}
	if math.IsNaN(estimate) {
		return Estimate(math.Inf(-1))
	}
	return Estimate(estimate)
}

// Finding is what a [Point] proves.
type Finding struct {
	Bound Bound
	// Unrounded is the bound before the margins for rounding were taken off. If only they stand in the way
	// of a certificate, a [PrecisePoint] will give it.
	Unrounded Estimate
	// Share is the factor that the dual variables need under an L1 penalty. Their conjugate after that
	// scaling gives a better bound: see [Finding.Scaled].
	Share float64

	round  int
	margin float64
}

// Check returns what a point proves. The model is the one that the workers last received.
func (c *Checker) Check(model []float64, p Point) Finding {
	if c.Problem.Intercept && !c.balanced(p) {
		return Finding{}
	}
	weights, _ := c.split(model)
	u, _ := c.split(p.U)
	n, e := c.normsOf(u, weights), p.Errors
	f := Finding{Unrounded: Estimate(newBound(c.lower(p.Sums.Conjugate, n, e)).lower), round: p.Round}

	// Whatever else separates U from u has no known direction, so it may lie all along w.
	slip := c.sumError(p.Sums)
	if p.Compressed {
		slip += checksumFactor * math.Abs(Checksum(u, weights, nil, c.Problem.Width())-e.Checksum)
	}
	e.Along += slip * norm(weights)
	e.Norm += slip
	e.Largest += slip
	f.margin = c.conjugateMargin(model, p.Sums)
	f.Bound, f.Share = newBound(c.lower(p.Sums.Conjugate-f.margin, n, e)), c.share(n, e)
	return f
}

// Scaled returns what follows from the conjugate of the point's dual variables times f.Share. It must come
// from the very next round, so that the workers cannot have changed them.
func (f Finding) Scaled(round int, conjugate float64) Finding {
	if round != f.round+1 || !(f.Share > 0) {
		return Finding{}
	}
	return Finding{Bound: newBound(conjugate - f.margin), Unrounded: Estimate(newBound(conjugate).lower)}
}

func norm(x []float64) float64 { return math.Sqrt(kernel.Dot(x, x)) }
