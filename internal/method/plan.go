package method

import (
	"github.com/laconic-ml/laconic/internal/method/newton"
	"github.com/laconic-ml/laconic/internal/method/sdca"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// Dual coordinate ascent, alone or inside consensus, is the fastest on wide problems but cannot finish every
// one. So every plan ends with Newton's method, with no codec, since a codec may be what held the others back.

// solver names what a stage runs.
type solver string

const (
	dualAscent       solver = "sdca"
	splitting        solver = "consensus"
	quasiNewton      solver = "lbfgs"
	compressedNewton solver = "newton with compressed gradients"
	exactNewton      solver = "newton"
)

// stage is one step of a plan.
type stage struct {
	solver solver
	// limit is how many more passes or rounds it may expect to need before the next stage takes over.
	limit float64
}

// choice holds what a plan depends on besides the shape of the rows.
type choice struct {
	problem *problem.Problem
	costs   round.Costs
	// compress says that the user asked for a codec, and exact that they asked for none.
	compress, exact bool
}

// plan returns the stages for a problem. It is a pure function, so runs repeat.
func plan(c choice, shape *round.Shape) (stages []stage) {
	if c.costs.Free && c.suitsAscent(shape) {
		stages = append(stages, stage{dualAscent, c.tolerable(shape, tolerablePasses)})
	}
	if c.startsWithConsensus() {
		stages = append(stages, stage{splitting, c.tolerable(shape, tolerableRounds)})
	}
	if c.costs.Relayed {
		stages = append(stages, stage{quasiNewton, float64(evaluationsOnGraph + evaluationsPerWeight*c.size())})
	} else if c.compressesGradients() {
		stages = append(stages, stage{solver: compressedNewton})
	}
	return append(stages, stage{solver: exactNewton})
}

// size returns the number of weights that are trained together.
func (c choice) size() int { return (c.problem.Features + 1) * c.problem.Width() }

const (
	// Newton's method would finish a smooth problem in about the time of so many passes of dual ascent, or so
	// many rounds of consensus.
	tolerablePasses, tolerableRounds = 60, 150
	// On corners, its Hessians cost about a pass for every few columns. With no whole Hessian, it is slower by
	// far than on a smooth loss.
	columnsPerPass, cornersWithoutHessian = 4, 50
	// By so many evaluations, L-BFGS on a graph has sent about as much as Newton's method would in all.
	evaluationsOnGraph, evaluationsPerWeight = 2000, 5
)

// tolerable returns how much longer to put up with dual ascent, given that for a smooth loss.
func (c choice) tolerable(shape *round.Shape, smooth float64) float64 {
	switch {
	case c.problem.Family().Smooth:
		return smooth
	case shape.Features < round.MaxHessian && !shape.Private && !c.costs.Relayed:
		return max(smooth, float64(shape.Features)/columnsPerPass)
	}
	return cornersWithoutHessian * smooth
}

const (
	// A Hessian that costs up to cheapHessian passes makes Newton's method the one to beat. Dual ascent then wins
	// only if the rows are coupled so loosely that it needs a few passes, and a Hessian costs more than that.
	cheapHessian, fewPasses, looseCoupling = 16, 3, 0.3
	// With so many rows to a column, dual ascent loses to Newton's method once they are coupled this tightly.
	tallRows, tightCoupling = 10, 2
	// On rows of fewer values than this, a pass of dual ascent takes as long as ten evaluations.
	shortRow = 16
	// Many classes would need as many Hessians, so on sparse rows dual ascent wins up to this coupling.
	manyClassesCoupling = 24
)

// suitsAscent reports whether dual coordinate ascent should beat Newton's method on one machine.
func (c choice) suitsAscent(shape *round.Shape) bool {
	if !c.problem.HasL2() || c.problem.L1 > 0 {
		return false
	}
	smooth, hessian := c.problem.Family().Smooth, shape.WholeHessianCost()
	switch {
	case shape.Width >= sdca.ManyClasses && shape.Sparse > shape.Dense:
		return shape.Coupling() < manyClassesCoupling
	case shape.Features < newton.Narrow || (shape.Features < round.MaxHessian && hessian <= cheapHessian):
		return smooth && shape.Coupling() < looseCoupling && hessian > fewPasses
	case smooth && shape.Rows > tallRows*float64(shape.Features) && shape.Sparse+shape.Dense < shortRow*shape.Rows:
		return shape.Coupling() < looseCoupling
	case smooth && shape.Rows > tallRows*float64(shape.Features):
		return shape.Coupling() < tightCoupling
	}
	return true
}

const (
	// wideModel is the size from which gradients outweigh the Hessians of an L1 penalty's few weights.
	wideModel = 10 * newton.Narrow
	// gradientBits is the budget for them, which costs no rounds.
	gradientBits = 8
)

// compressesGradients reports whether Newton's method would send mostly gradients. Under a piecewise
// quadratic loss, exact steps end so soon that the extra Hessians would cost more than the codec saved.
func (c choice) compressesGradients() bool {
	p := c.problem
	return !c.costs.Free && !c.exact && !p.HasL2() && p.L1 > 0 && p.Family().Probabilistic && c.size()-p.Width() > wideModel
}

const (
	// wideOnGraph is the size from which consensus sends less over a graph than L-BFGS does.
	wideOnGraph = 1000
	// On a narrow problem, Newton's method sends about so many Hessians, and consensus takes so many more rounds.
	usualHessians, extraRounds = 8, 30
)

// startsWithConsensus reports whether consensus should take fewer rounds or bytes than the alternative.
func (c choice) startsWithConsensus() bool {
	switch {
	case c.costs.Free || !c.problem.HasL2():
		return false
	case c.costs.Relayed:
		return c.size() > wideOnGraph
	case c.size() > newton.Narrow+1 || c.compress:
		return true
	}
	hessianBits := usualHessians * 64 * float64(c.size()*c.size()) / 2
	return c.problem.Family().Smooth && c.costs.Bandwidth > 0 && hessianBits/c.costs.Bandwidth > extraRounds*c.costs.RoundTrip
}
