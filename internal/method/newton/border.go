package newton

import (
	"context"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// A table often has one category of thousands of levels beside a few hundred other columns. No row has two of
// those levels, so their part of the Hessian is diagonal, and eliminating them leaves a small block: see
// [solve.Border]. That gives nearly Newton's steps where the whole Hessian would be far too large. It matters
// most if the category is nested in another, as aircraft are in airlines, which a diagonal alone cannot see.

var (
	borderOp    = round.NewOp(round.FirstCode+7, "the Hessian outside a block", serveBorder)
	eliminateOp = round.NewOp(round.FirstCode+20, "a product with the Hessian outside a block", serveEliminate)
)

type borderRequest struct {
	Block   []int
	Extra   []float64 `wire:"features"`
	Rounded bool
}

type borderReply struct {
	Values []float64 `wire:"sum"`
}

func serveBorder(_ context.Context, w *round.Worker, request *borderRequest, reply *borderReply) error {
	shard, block := w.Shard(), request.Block
	// The result does not add up over workers, and would spell out rare rows.
	if !w.Spec().Costs().Free || !shard.Evaluated() || shard.Outputs > 1 || len(block) == 0 || slices.Max(block) > shard.X.Cols {
		return round.ErrMalformed
	}
	if slices.ContainsFunc(shard.X.Blocks, func(b data.Block) bool { return b.Dense() }) {
		return round.ErrMalformed
	}
	border := round.StateOf[solve.Border](w)
	if border == nil || !slices.Equal(border.Block, block) {
		border = round.Keep(w, solve.NewBorder(shard, block))
	}
	reply.Values = border.Form(request.Extra, request.Rounded)
	return nil
}

// eliminateRequest asks for [solve.Border.Eliminate] or, if it has Inside, for [solve.Border.Substitute].
type eliminateRequest struct {
	V      []float64 `wire:"features"`
	Inside []float64 `wire:"optional"`
}

func serveEliminate(_ context.Context, w *round.Worker, request *eliminateRequest, reply *borderReply) error {
	switch border := round.StateOf[solve.Border](w); {
	case border == nil:
		return round.ErrMalformed
	case request.Inside == nil:
		reply.Values = border.Eliminate(request.V)
	default:
		reply.Values = border.Substitute(request.V, request.Inside)
	}
	return nil
}

const (
	// worthOfBorder is the most passes that a border and its block may cost.
	worthOfBorder = 16
	// roundingError is a typical error of the rounded sum of products, beside its largest entry.
	roundingError = 1e-6
	// These are times in nanoseconds: to visit a row out of order, and to look at one entry of the border.
	visitCost, entryCost = 40, 1
)

// planBorder returns a block with a border, if a block of the first features leaves about one value to a row
// and the two are cheap enough.
func planBorder(r *round.Run, moments *solve.Moments, features []int) (plan blockPlan, ok bool) {
	shape := &r.Survey().Shape
	if !r.Costs().Free || shape.Width > 1 || shape.Dense > 0 || !r.Spec().Family().Smooth || r.Penalty().L2 == 0 || illConditioned(r) {
		return plan, false
	}
	counts := moments.Count[:shape.Features]
	n, all := 0, kernel.Sum(counts)
	outside := all
	for ; n < len(features) && (outside > shape.Rows || n < smallestBlock); n++ {
		if features[n] < shape.Features {
			outside -= counts[features[n]]
		}
	}
	if n == 0 || outside > shape.Rows {
		return plan, false
	}
	coordinates := slices.Sorted(slices.Values(features[:n]))
	// The levels of a category are usually neighbours. Leaving out just those is exact, and worth a larger block.
	if lo, hi := longestCategory(counts, shape.Rows); shape.Features-(hi-lo) <= n+n/2 && hi-lo < shape.Features {
		coordinates = coordinates[:0]
		for j := range shape.Features + 1 {
			if (j < lo || j >= hi) && (j < shape.Features || r.Spec().Intercept) {
				coordinates = append(coordinates, j)
			}
		}
	}
	size, levels, values := float64(len(coordinates)), float64(shape.Features+1-len(coordinates)), (all-outside)/shape.Rows+1
	_, cost := shape.HessianCost(values, size, 0)
	eachLevel := entryCost*size + round.ProductCost(min(size, values*outside/levels), size, true)
	cost += 1 + (visitCost*outside+levels*eachLevel)/shape.PassCost()
	if len(coordinates) > round.MaxHessian || !(cost <= worthOfBorder) {
		return plan, false
	}
	return blockPlan{blocks: []*factor{newFactor(r, coordinates)}, bordered: true, cost: cost}, true
}

// longestCategory returns the longest run of columns, lo to hi-1, that has at most one value for each row.
func longestCategory(counts []float64, rows float64) (lo, hi int) {
	first, values := 0, 0.0
	for last, count := range counts {
		for values += count; values > rows; first++ {
			values -= counts[first]
		}
		if last+1-first > hi-lo {
			lo, hi = first, last+1
		}
	}
	return lo, hi
}

// formBorder has the worker find the border of a block, and factors its Schur complement there.
func formBorder(r *round.Run, block *factor, damping float64) error {
	moments, err := r.Moments()
	if err != nil {
		return err
	}
	extra := make([]float64, len(moments.Square))
	kernel.Affine(extra, damping, moments.Square, r.Penalty().L2)
	// The complement is a difference, and only the penalty keeps it from 0. So rounding must be small beside that.
	rounded := kernel.FastRounding() && roundingError*r.Survey().Curvature*slices.Max(moments.Square) < r.Penalty().L2
	reply, err := borderOp.Ask(r, borderRequest{block.coordinates, extra, rounded})
	if err != nil {
		return err
	}
	// The worker is in this process, and leaves its reply as it is until it next forms the border.
	h, err := askHessian(r, block.coordinates, hessianOptions{damping: damping})
	if err != nil {
		return err
	}
	kernel.Axpy(-1, reply.Values, h.packed)
	h.exact = false // the workers cannot multiply by this matrix
	return block.compute(r, h, false)
}

// solveWithBorder multiplies v, in place, by the inverse of the Hessian that [formBorder] found.
func solveWithBorder(r *round.Run, block *factor, v []float64) error {
	reply, err := eliminateOp.Ask(r, eliminateRequest{V: v})
	if err != nil {
		return err
	}
	inside := gather(v, block.coordinates)
	kernel.Axpy(-1, reply.Values, inside)
	block.solve(inside)
	reply, err = eliminateOp.Ask(r, eliminateRequest{v, inside})
	copy(v, reply.Values)
	return err
}
