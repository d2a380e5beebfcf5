package method

import (
	"github.com/laconic-ml/laconic/internal/method/newton"
	"github.com/laconic-ml/laconic/internal/method/sdca"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// Where exchanges are cheap, a plan saves passes over the rows, and elsewhere it saves rounds and bytes. Dual
// coordinate ascent, alone or inside consensus, does best at either on most problems, but cannot finish every
// one. So every plan ends with Newton's method, with no codec, since a codec may be what held the others back.

// solver names what a stage runs.
type solver string

const (
	dualAscent       solver = "sdca"
	splitting        solver = "consensus"
	quasiNewton      solver = "lbfgs"
	roughQuasiNewton solver = "lbfgs, rough"
	compressedNewton solver = "newton, compressed"
	exactNewton      solver = "newton"
)

// stage is one step of a plan.
type stage struct {
	solver solver
	// limit is how many more passes or rounds it may expect to need before the next stage takes over. Consensus
	// first takes the least number of rounds.
	limit, least float64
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
	switch {
	case c.costs.Free && c.suitsAscent(shape):
		stages = append(stages, stage{solver: dualAscent, limit: c.tolerable(shape, passesOfNewton(shape))})
	case c.savesTime():
		stages = c.inCluster(shape)
	case c.suitsConsensus(shape):
		if c.isCrowded(shape) {
			stages = append(stages, stage{solver: roughQuasiNewton, limit: evaluationsWhenCrowded})
		}
		stages = append(stages, c.consensus(shape))
	}
	// L-BFGS sends less than Newton's method, unless the problem is ill-conditioned.
	illConditioned := len(stages) > 0 || hasHugeColumns(shape)
	needsHessian := illConditioned && c.smoothWithL2() && c.hasWholeHessian(shape)
	if c.costs.Relayed && !needsHessian {
		stages = append(stages, stage{solver: quasiNewton, limit: float64(evaluationsOnGraph + evaluationsPerWeight*c.size())})
	} else if c.compressesNewton() {
		stages = append(stages, stage{solver: compressedNewton})
	}
	return append(stages, stage{solver: exactNewton})
}

// size returns the number of weights that are trained together.
func (c choice) size() int { return (c.problem.Features + 1) * c.problem.Width() }

// narrow reports whether the whole Hessian is small enough to come with an evaluation.
func (c choice) narrow() bool { return c.size() <= newton.Narrow+1 }

// savesTime reports whether the plan is that of one machine. A user who asks for a codec wants few bytes.
func (c choice) savesTime() bool { return c.costs.Free || (c.costs.Cheap() && !c.compress) }

func (c choice) smoothWithL2() bool { return c.problem.Family().Smooth && c.problem.HasL2() }

// hasWholeHessian reports whether Newton's method on workers would have all of the Hessian.
func (c choice) hasWholeHessian(shape *round.Shape) bool {
	return c.size() <= round.MaxHessian/2 && !shape.Private
}

const (
	// Newton's method would finish a smooth problem in about the time of so many passes of dual ascent or, with
	// only part of the Hessian, so many rounds of consensus.
	tolerablePasses, tolerableRounds = 60, 150
	// On corners, its Hessians cost about a pass for every few columns. With no whole Hessian, it is slower by
	// far than on a smooth loss.
	columnsPerPass, cornersWithoutHessian = 4, 50
	// By so many evaluations, L-BFGS on a graph has sent about as much as Newton's method would in all.
	evaluationsOnGraph, evaluationsPerWeight = 2000, 5
)

// passesOfNewton returns about how many passes of dual ascent Newton's method would take to finish a smooth problem. Its
// few Hessians add to that until they are too dear to be formed whole.
func passesOfNewton(shape *round.Shape) float64 {
	const passesPerHessian, mostPasses = 2, 300 // for each evaluation that one Hessian costs, and in all
	return min(max(tolerablePasses, passesPerHessian*shape.WholeHessianCost()), mostPasses)
}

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
	// A Hessian of fewer products than this takes less time than setting dual ascent up.
	trivialHessian = 1e6
	// Many classes would need as many Hessians, so on sparse rows dual ascent wins up to this coupling.
	manyClassesCoupling = 24
)

// suitsAscent reports whether dual coordinate ascent should take less time than Newton's method.
func (c choice) suitsAscent(shape *round.Shape) bool {
	if !c.problem.HasL2() || c.problem.L1 > 0 || shape.Rows*float64(c.size())*float64(c.size()) < trivialHessian {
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

// In a cluster, a round of consensus takes about as long as five of L-BFGS. That needs so many more only under
// corners, or from tightCoupling on. It gets so many evaluations before Newton's method takes over.
const evaluationsInCluster = 200

// inCluster returns the stages before Newton's method, where exchanges are cheap but not free.
func (c choice) inCluster(shape *round.Shape) []stage {
	smooth := c.problem.Family().Smooth
	switch {
	case c.costs.Free:
	case c.suitsAscent(shape) && (!smooth || shape.Coupling() > tightCoupling):
		return []stage{c.consensus(shape)}
	case c.smoothWithL2() && c.problem.L1 == 0 && shape.Features >= newton.Narrow && shape.WholeHessianCost() > cheapHessian:
		return []stage{{solver: quasiNewton, limit: evaluationsInCluster}}
	}
	return nil
}

// hopelessCoupling is that of columns so large beside the penalty that no dual ascent gets near a proof.
const hopelessCoupling = 1e4

// hasHugeColumns reports whether the columns are so large, both as they were read and once they are prepared.
func hasHugeColumns(shape *round.Shape) bool {
	return min(shape.Coupling(), shape.Curvature*shape.RowSquare/(shape.L2*shape.Rows)) >= hopelessCoupling
}

// Up to smallModel weights, a run's few coarse Hessians weigh little more than its messages' headers. A quadratic
// loss needs only one.
const smallModel, smallQuadratic = 32, 64

// suitsConsensus reports whether consensus should take fewer rounds or bytes than Newton's method.
func (c choice) suitsConsensus(shape *round.Shape) bool {
	switch {
	case !c.problem.HasL2():
		return false
	case !c.narrow() || c.compress:
		return true
	case c.costs.Relayed: // bytes count the most, and on peers with unlike rows L-BFGS sends fewer
		return false
	case c.size() <= smallModel || (c.size() <= smallQuadratic && c.problem.Family().Quadratic):
		return false
	}
	return c.problem.Family().Smooth && !c.exact && !hasHugeColumns(shape)
}

// Consensus gains from what each worker's own rows tell of the curvature, and so takes more rounds as the rows
// are split further. L-BFGS does not. On loosely coupled rows it takes fewer, with half the work in each, from so
// many workers on, if there are so many features to each of a worker's rows. Consensus takes over if it has not
// finished in so many evaluations.
const manyWorkers, featuresPerRow, evaluationsWhenCrowded = 48, 16, 25

// isCrowded reports whether L-BFGS should take fewer rounds than consensus.
func (c choice) isCrowded(shape *round.Shape) bool {
	if !c.smoothWithL2() || c.problem.L1 > 0 || c.narrow() || shape.Width > 1 || shape.Coupling() >= looseCoupling {
		return false
	}
	return c.costs.Shards >= manyWorkers && float64(shape.Features*c.costs.Shards) >= featuresPerRow*shape.Rows
}

const (
	// With the whole Hessian, Newton's method finishes from a fair model in about so many rounds, and with so
	// many Hessians.
	newtonRounds, newtonHessians = 10, 2
	// roundBits prices a Hessian in rounds: one is worth the bits of a weight and its gradient in float64.
	roundBits = 128
	// The rate of consensus says little before so many rounds. It wavers for longer on the wide problems that are
	// worth a long wait, and for longer still under corners.
	leastRounds, leastWideRounds, leastCornerRounds = 6, 30, 100
)

// consensus returns that stage. Where a Hessian would end the run, it goes on until it has spent about what one
// costs, and after that for as long as it expects to finish more cheaply.
func (c choice) consensus(shape *round.Shape) stage {
	switch {
	case !c.problem.Family().Smooth:
		return stage{splitting, c.tolerable(shape, tolerableRounds), leastCornerRounds}
	case c.compress || c.costs.Relayed || !c.hasWholeHessian(shape):
		return stage{splitting, tolerableRounds, leastWideRounds}
	}
	price := newton.HessianBits(c.size()) * float64(c.size()) / 2 / roundBits
	return stage{splitting, newtonRounds + newtonHessians*price, max(leastRounds, price)}
}

const (
	// wideModel is the size from which gradients outweigh the Hessians of an L1 penalty's few weights.
	wideModel = 10 * newton.Narrow
	// sparseBits is the budget for those gradients, which costs no rounds. Under an L2 penalty, Newton's method
	// gets the ill-conditioned problems, whose gradients need more.
	sparseBits, denseBits = 8, 16
)

// compressesNewton reports whether a codec should save Newton's method bytes at little cost in rounds. Under
// L1 and a piecewise quadratic loss, exact steps end so soon that the extra Hessians would cost more.
func (c choice) compressesNewton() bool {
	p := c.problem
	switch {
	case c.savesTime() || c.exact:
		return false
	case p.L1 > 0:
		return !p.HasL2() && p.Family().Probabilistic && c.size()-p.Width() > wideModel
	}
	return c.smoothWithL2()
}
