package newton

import (
	"cmp"
	"slices"

	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// blockPlan says which blocks of the Hessian a [preconditioner] holds.
type blockPlan struct {
	blocks []*factor
	// bordered says that a border joins the one block to all other coordinates.
	bordered bool
	// whole says that one block covers every coordinate.
	whole bool
	// attached lists its coordinates if it is so small that it comes with every evaluation, and saves a round.
	attached []int
	// sample is the number of rows to draw, or 0 for all, and cost is that of all blocks, in passes.
	sample, cost float64
}

// A block is worth so many passes for each unit of the allowance. One of all coordinates makes every step
// nearly Newton's, and one for each class is cheap for its size, so both are worth far more than a part.
const worthOfWhole, worthOfClass, worthOfPart = 16, 32, 2

const (
	// smallestBlock is the fewest columns for which a part is better than the diagonal.
	smallestBlock = 8
	// unnoticedCost is the time, in nanoseconds, that a block may always take.
	unnoticedCost = 2e6
	// classBlockValues bounds the entries of all classes' blocks together, at about 200 MB of factors and sums.
	classBlockValues = 1 << 23
)

// planBlocks chooses the largest blocks that the allowance pays for.
func planBlocks(r *round.Run, moments *solve.Moments, allowance float64) blockPlan {
	width, features := r.Spec().Width(), byCurvature(r, moments)
	var plan blockPlan
	fits := func(n, classes int, worth float64) (ok bool) {
		plan.sample, plan.cost, ok = priceBlocks(r, moments, features[:n], classes, allowance, worth)
		return ok
	}
	n := len(features)
	plan.whole = n > 0 && fits(n, width, worthOfWhole)
	if !plan.whole {
		if bordered, ok := planBorder(r, moments, features); ok {
			return bordered
		}
	}
	if !plan.whole && (width == 1 || !fits(n, 1, worthOfClass)) {
		n = min(n/2, round.MaxHessian)
		for n >= smallestBlock && !fits(n, 1, worthOfPart) {
			n = n * 3 / 4
		}
		if n < smallestBlock {
			n = 0
		}
	}
	if n == 0 {
		return blockPlan{cost: plan.cost}
	}
	features = slices.Sorted(slices.Values(features[:n]))
	if !plan.whole {
		for class := range width {
			plan.blocks = append(plan.blocks, newFactor(r, coordinatesOf(features, width, class, class+1)))
		}
		return plan
	}
	plan.blocks = []*factor{newFactor(r, coordinatesOf(features, width, 0, width))}
	if !r.Costs().Cheap() && n*width <= Narrow+width {
		plan.attached, plan.cost = plan.blocks[0].coordinates, 0
	}
	return plan
}

// coordinatesOf returns the positions in the model of some features, for the classes first to last-1.
func coordinatesOf(features []int, width, first, last int) (coordinates []int) {
	for class := first; class < last; class++ {
		for _, j := range features {
			coordinates = append(coordinates, j*width+class)
		}
	}
	return coordinates
}

// priceBlocks returns the sample and the cost of blocks on these features, each for so many classes, and
// whether the allowance covers them. Where exchanges are not cheap, the cost is in rounds and not in passes.
func priceBlocks(r *round.Run, moments *solve.Moments, features []int, classes int, allowance, worth float64) (sample, cost float64, fits bool) {
	shape := &r.Survey().Shape
	size, count := float64(len(features)*classes), float64(shape.Width/classes)
	if !r.Costs().Cheap() {
		return 0, size * count / Narrow, size <= min(Narrow*allowance*worth/2, round.MaxHessian/2)
	}
	if count > 1 && count*size*size > classBlockValues*allowance {
		return 0, 0, false
	}
	values := 0.0
	for _, j := range features {
		values += moments.Count[j] / shape.Rows
	}
	values = max(values, float64(len(features))*shape.Dense/(shape.Dense+shape.Sparse+1))
	sample, cost = shape.HessianCost(values*float64(classes), size, allowance)
	cost *= count
	cheap := cost <= worth*allowance || cost*shape.PassCost() < unnoticedCost*allowance
	return sample, cost, size <= round.MaxHessian && (cheap || (size <= Narrow && worth > worthOfPart))
}

// byCurvature returns the features that occur and are trained: the intercept, and then the others from the
// most curved down.
func byCurvature(r *round.Run, moments *solve.Moments) []int {
	spec, floor := r.Spec(), 0.0
	if spec.Features > round.MaxHessian { // the rest could not matter, and would take long to sort
		floor = r.Penalty().L2 / r.Survey().Curvature
	}
	var features []int
	for j, square := range moments.Square[:spec.Features] {
		if square > floor {
			features = append(features, j)
		}
	}
	slices.SortStableFunc(features, func(a, b int) int { return cmp.Compare(moments.Square[b], moments.Square[a]) })
	if spec.Intercept {
		features = slices.Insert(features, 0, spec.Features)
	}
	return features
}
