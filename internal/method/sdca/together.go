package sdca

import (
	"context"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// A step on a sparse row mostly waits for its weights, and a vector of them arrives almost as soon as one. So
// classes that are trained against the rest first go through the rows together. Each then starts from that
// work, finishes alone if it has to, and is proved like any other problem.

const (
	// worthTogether is the fewest classes that fill a vector on each of two threads.
	worthTogether = 2 * kernel.Lanes
	// So many classes go together. Fewer do not fill half a vector, and more would only leave the cache.
	fewestTogether, mostTogether = 4, 64
	// togetherValues is how many numbers they may keep for the rows and columns, unless the data has more.
	togetherValues = 1 << 23
	// They part after so many passes, since a class on its own can set rows aside.
	togetherPasses = 24
	// togetherGoal is the share of the tolerance that their total gap must meet, so that most meet all of it.
	togetherGoal = 0.3
)

// companions returns the classes that the current one should start with, itself first, or nil.
func companions(r *round.Run) []int {
	shape := &r.Survey().Shape
	if r.Spec().Parts() < worthTogether || r.Warm() || !r.Spec().Family().Piecewise || shape.Dense > shape.Sparse {
		return nil
	}
	parts := r.Unsolved()
	most := min(mostTogether, int(max(togetherValues, shape.Sparse)/(shape.Rows+4*float64(shape.Features))))
	if most < fewestTogether {
		return nil
	}
	groups := (len(parts) + most - 1) / most
	return parts[:(len(parts)+groups-1)/groups]
}

// headStart is what some classes have achieved together.
type headStart struct {
	classes []int
	l2      float64
	// duals and models have a value for each of the classes. Reached says that they met their goal.
	duals, models []float64
	reached       bool
}

// startTogether gives the worker the dual variables that its class got among the request's companions, and
// sets the model to match. It reports whether they are likely to be good enough already.
func startTogether(ctx context.Context, w *round.Worker, request *ascendRequest, model []float64) bool {
	shard, class := w.Shard(), request.Companions[0]
	head, _ := shard.Memo.(*headStart)
	if head == nil || head.l2 != w.Penalty().L2 || !slices.Contains(head.classes, class) {
		if shard.Memo = nil; len(request.Companions) < fewestTogether {
			return false
		}
		head = ascendTogether(ctx, w, request)
		shard.Memo = head
	}
	width, score := len(head.classes), slices.Index(head.classes, class)
	for i := range shard.Dual {
		shard.Dual[i] = head.duals[i*width+score]
	}
	for j := range model {
		model[j] = head.models[j*width+score]
	}
	if w.Warm(); score == width-1 {
		shard.Memo = nil
	}
	return head.reached
}

func ascendTogether(ctx context.Context, w *round.Worker, request *ascendRequest) *headStart {
	own, classes := w.Shard(), slices.Clone(request.Companions)
	shard := solve.NewShard(own.X, len(classes), own.Threads())
	shard.Y, shard.Weight = w.Classes(), own.Weight
	shard.Loss = problem.NewAgainstRest(own.Loss.(*problem.Piecewise), classes, w.Spec().Classes)
	s := &state{
		Ascent: solve.NewAscent(shard, w.Spec().Seed, 0), shard: shard, l2: w.Penalty().L2,
		v: kernel.Alloc[float64](shard.Size()), u: kernel.Alloc[float64](shard.Size()),
	}
	// The classes' best constants are near enough to one another.
	intercepts := s.v[len(s.weights(s.v)):]
	kernel.Affine(intercepts, 0, intercepts, request.Start[own.X.Cols])
	s.prepare(request)
	head := &headStart{classes: classes, l2: s.l2, duals: shard.Dual, models: s.v}
	for pass := 0; pass < togetherPasses && !head.reached && ctx.Err() == nil; pass++ {
		s.recentre()
		head.reached = s.ascend(&ascendRequest{Tolerance: togetherGoal * request.Tolerance})
	}
	return head
}
