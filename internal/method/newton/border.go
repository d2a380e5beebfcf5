package newton

import (
	"context"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// A table often has one category of thousands of levels beside a few hundred other columns. No row has two of
// those levels, so their part of the Hessian is diagonal, and eliminating them leaves a small block: see
// [solve.Border]. That gives nearly Newton's steps where the whole Hessian would be far too large. It matters
// most if the category is nested in another, as aircraft are in airlines, which a diagonal alone cannot see.

var borderOp = round.NewOp(round.FirstCode+7, "the Hessian outside a block", serveBorder)

type borderRequest struct {
	Block []int
	Extra []float64 `wire:"features"`
}

type borderReply struct {
	Border solve.Border `wire:"sum"`
}

func serveBorder(_ context.Context, w *round.Worker, request *borderRequest, reply *borderReply) error {
	shard, block := w.Shard(), request.Block
	// The result does not add up over workers, and would spell out rare rows.
	if !w.Spec().Costs().Free || !shard.Evaluated() || shard.Outputs > 1 || len(block) == 0 || slices.Max(block) > shard.X.Cols {
		return round.ErrMalformed
	}
	border := round.StateOf[solve.Border](w)
	if border == nil {
		border = round.Keep(w, new(solve.Border))
	}
	border.Form(shard, block, request.Extra)
	reply.Border = *border
	return nil
}

const (
	// borderValues bounds the border at 64 MB, and worthOfBorder is the most passes that it and its block may cost.
	borderValues, worthOfBorder = 1 << 23, 16
	// productCost is the time of one multiplication in a product of matrices, in nanoseconds.
	productCost = 0.024
)

// planBorder returns a block with a border, if a block of the first features leaves about one value to a row
// and the two are cheap enough.
func planBorder(r *round.Run, moments *solve.Moments, features []int) (plan blockPlan, ok bool) {
	shape := &r.Survey().Shape
	if !r.Costs().Free || shape.Width > 1 || !r.Spec().Family().Smooth || r.Penalty().L2 == 0 || illConditioned(r) {
		return plan, false
	}
	n, all := 0, kernel.Sum(moments.Count[:shape.Features])
	outside := all
	for ; n < len(features) && (outside > shape.Rows || n < smallestBlock); n++ {
		if features[n] < shape.Features {
			outside -= moments.Count[features[n]]
		}
	}
	size, values := float64(n), float64(n)*float64(shape.Features+1)
	_, cost := shape.HessianCost((all-outside)/shape.Rows+1, size, 0)
	cost += 1 + productCost*values*size/2/shape.PassCost()
	if n == 0 || outside > shape.Rows || values > borderValues || cost > worthOfBorder {
		return plan, false
	}
	block := newFactor(r, slices.Sorted(slices.Values(features[:n])))
	return blockPlan{blocks: []*factor{block}, border: new(border), cost: cost}, true
}

// border inverts the Hessian together with the one block of a [preconditioner].
type border struct{ solve.Border }

// form finds the border, and factors its Schur complement in the block.
func (b *border) form(r *round.Run, block *factor, damping float64) error {
	moments, err := r.Moments()
	if err != nil {
		return err
	}
	extra := make([]float64, len(moments.Square))
	kernel.Affine(extra, damping, moments.Square, r.Penalty().L2)
	reply, err := borderOp.Ask(r, borderRequest{block.coordinates, extra})
	if err != nil {
		return err
	}
	b.Border = reply.Border
	h, err := askHessian(r, block.coordinates, hessianOptions{damping: damping})
	if err != nil {
		return err
	}
	kernel.Axpy(-1, b.Update, h.packed)
	h.exact = false // the workers cannot multiply by this matrix
	return block.compute(r, h, false)
}

// apply multiplies v, in place, by the inverse.
func (b *border) apply(block *factor, v []float64) {
	inside := gather(v, block.coordinates)
	outside := make([]float64, len(v))
	kernel.Multiply(outside, v, b.Inverse)
	for k := range inside {
		inside[k] -= kernel.Dot(outside, b.Cross[k*len(v):])
	}
	block.solve(inside)
	for k, x := range inside {
		kernel.Axpy(-x, b.Cross[k*len(v):][:len(v)], v)
	}
	kernel.Multiply(v, v, b.Inverse)
	for k, position := range block.coordinates {
		v[position] = inside[k]
	}
}
