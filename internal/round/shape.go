package round

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

// Shape is what the choice of a method and of its effort depends on, besides the problem and the [Costs].
// Its methods model the time of one core, in nanoseconds. The constants were fitted to x86-64 with AVX-512,
// and only their ratios matter.
type Shape struct {
	solve.Shape
	Rows            float64
	Features, Width int
	// Shards is the number of workers, or 0 on one machine.
	Shards int
	// Curvature is a typical second derivative of the loss, and L2 the penalty.
	Curvature, L2 float64
	// RowSquare is at least the weighted mean of the rows' squared norms, once the columns are prepared.
	RowSquare float64
	// Private says that some worker sends no Hessian, and Guarded that some worker sends none of a sample.
	Private, Guarded bool
}

// PassCost returns the cost of an evaluation: for the sparse and dense values, the losses and the model.
func (s *Shape) PassCost() float64 {
	width := float64(s.Width)
	return (0.9*s.Sparse+0.2*s.Dense)*(0.85+0.15*width) + 8*s.Rows*width + 4*float64(s.Features+1)*width
}

// ProductCost returns the cost of adding to a Hessian the outer product of a vector, with this many values among n
// coordinates: as a sparse or a dense one, which may be rounded.
func ProductCost(values, n float64, rounded bool) float64 {
	dense := 0.012 * n * n
	if rounded && n >= solve.RoundedFrom && kernel.FastRounding() {
		dense = dense/4 + 0.8*n
	}
	return min(0.3*values*values, dense+values)
}

// rowCost is ProductCost for a row, whose values must first be picked out.
func (s *Shape) rowCost(values, n float64, rounded bool) float64 {
	return ProductCost(values, n, rounded) + 1.2*(s.Sparse+s.Dense)/s.Rows + 15
}

// factorCost returns the cost of a Cholesky factor. Any workers first send their Hessians, and then all wait.
func (s *Shape) factorCost(n float64) float64 {
	const entryCost = 20 // to encode, send and add one
	if s.Shards == 0 {
		return (0.008*n + 3) * n * n
	}
	return float64(s.Shards) * (0.012*n + 3 + entryCost/2) * n * n
}

// HessianCost returns how many rows to draw for a Hessian of n coordinates, or 0 for all, and what it then
// costs in passes. A row has this many values among the coordinates. Effort multiplies the rows drawn, and
// with an effort of 0 all are taken. A sample of as many rows as there are stands for all of them, rounded.
func (s *Shape) HessianCost(values, n, effort float64) (sample, passes float64) {
	const (
		rowsPerCoordinate = 10  // fewer leave a sample's Hessian too noisy to help
		worthSampling     = 1.5 // how many times the sample the rows must be
		roundingCost      = 5e6 // from which a Hessian of all rows is worth rounding, though it is then not exact
		negligibleCost    = 3e5
		// Further rows save few steps, so they may cost only this share of a pass, or all of a very short one.
		passShare, shortPass = 1.0 / 3, 2.5e5
	)
	row, drawnRow, pass := s.rowCost(values, n, false), s.rowCost(values, n, true), s.PassCost()
	least := rowsPerCoordinate * n
	if drawnRow < row/2 {
		least *= 2
	}
	sample = effort * max(least, max(passShare*pass, min(pass, shortPass))/drawnRow)
	if sample > 0 && worthSampling*sample >= s.Rows && drawnRow < row/2 && !s.Guarded && s.Rows*row > roundingCost {
		return s.Rows, (s.Rows*drawnRow + s.factorCost(n)) / pass
	}
	if sample == 0 || s.Guarded || worthSampling*sample >= s.Rows || s.Rows*row < negligibleCost {
		return 0, (s.Rows*row + s.factorCost(n)) / pass
	}
	return sample, (sample*drawnRow + s.factorCost(n)) / pass
}

// WholeHessianCost returns the cost in passes of a sampled Hessian of all of one score's coordinates.
func (s *Shape) WholeHessianCost() float64 {
	_, passes := s.HessianCost(math.Sqrt(s.Pairs/s.Rows)+1, float64(s.Features+1), 1)
	return passes
}

// Coupling returns how far one row's dual variable moves its own score, beside what the loss's curvature
// allows. Plain dual coordinate ascent needs the more passes the larger it is.
func (s *Shape) Coupling() float64 { return s.Curvature * s.Norms / s.Rows / (s.L2 * s.Rows) }
