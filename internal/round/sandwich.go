package round

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// The sandwich variance (White, 1980; Liang and Zeger, 1986) of a combination c of the weights is
//
//	sum_g (sum_{i in g} weight_i a_i x_i.d)^2,    where d is the inverse information times c,
//
// over the groups g. With no groups, each repeat that a row's weight stands for is one. The root sends the
// directions d, so that the workers square numbers in which the columns have already cancelled.
//
// A group that lies on several workers must be summed before it is squared, so the root first finds those by
// the hashes of their names. A worker with a MinRows tells nothing of single groups, and counts its own as whole.

// RobustErrors is the value of [Spec].Errors that asks for sandwich errors.
const RobustErrors = "robust"

var (
	groupsOp    = NewOp(codeGroups, "number of groups", serveGroups)
	influenceOp = NewOp(codeInfluence, "squared slopes for robust errors", serveInfluence)
)

type groupsRequest struct {
	// Starts, if given, says where each worker writes its hashes, and last how many there are in all.
	Starts []float64 `wire:"optional"`
}

type groupsReply struct {
	// Groups counts the groups, and Ungrouped the workers that have rows but no groups.
	Groups, Ungrouped float64 `wire:"sum"`
	// Private says that some worker keeps its groups to itself, and TooFew that it has too few to hide them.
	Private, TooFew bool `wire:"sum"`
	// Listed has each worker's number of hashes, at its rank, or else the hashes.
	Listed []float64 `wire:"sum,optional"`
}

// Clusters describes the groups of all workers' rows.
type Clusters struct {
	// Count is 0 if the rows have no groups.
	Count int
	// Mixed says that only some workers have groups. Private says that some count their own as whole, and TooFew
	// that one of those has too few to send sums over them.
	Mixed, Private, TooFew bool

	// shared lists, rising, the hashes of the groups that lie on several workers.
	shared []float64
}

// Clusters finds out about the rows' groups.
func (r *Run) Clusters() (Clusters, error) {
	reply, err := groupsOp.Ask(r, groupsRequest{})
	c := Clusters{Count: int(reply.Groups), Mixed: reply.Groups > 0 && reply.Ungrouped > 0, Private: reply.Private, TooFew: reply.TooFew}
	if err != nil || c.Count == 0 || c.Private || r.Costs().Shards == 1 {
		return c, err
	}
	starts := []float64{0}
	for rank, count := range reply.Listed {
		starts = append(starts, starts[rank]+count)
	}
	if reply, err = groupsOp.Ask(r, groupsRequest{starts}); err != nil {
		return c, err
	}
	hashes := slices.Sorted(slices.Values(reply.Listed))
	for k := 1; k < len(hashes); k++ {
		if hashes[k] == hashes[k-1] {
			c.shared = append(c.shared, hashes[k])
		}
	}
	c.Count -= len(c.shared)
	c.shared = slices.Compact(c.shared)
	return c, nil
}

// groupHash returns a whole number that a float64 holds exactly. Among a million groups, two collide with a
// chance of 1 in 10,000, and then count as one.
func groupHash(name string) float64 {
	sum := sha256.Sum256([]byte(name))
	return float64(binary.LittleEndian.Uint64(sum[:]) >> 12)
}

// groups lists, rising, the groups that have a row of positive weight here.
func (w *Worker) groups() (groups []int) {
	if len(w.rows.Group) == 0 {
		return nil
	}
	present := make([]bool, slices.Max(w.rows.Group)+1)
	for i, g := range w.rows.Group {
		present[g] = present[g] || w.shard.Weight[i] > 0
	}
	for g, has := range present {
		if has {
			groups = append(groups, g)
		}
	}
	return groups
}

// hashOf returns the hash of a group's name or, if it has none, its number.
func (w *Worker) hashOf(group int) float64 {
	if group < len(w.rows.GroupNames) {
		return groupHash(w.rows.GroupNames[group])
	}
	return float64(group)
}

// hasTooFew reports whether sums of squares over so many groups could spell them out. The sum of one group is
// the worker's gradient, which it sends anyway.
func (w *Worker) hasTooFew(groups int) bool { return groups > 1 && groups < w.options.MinRows }

func serveGroups(_ context.Context, w *Worker, request *groupsRequest, reply *groupsReply) error {
	groups, workers := w.groups(), w.spec.Costs().Shards
	reply.Groups, reply.Private, reply.TooFew = float64(len(groups)), w.options.MinRows > 0, w.hasTooFew(len(groups))
	if w.rows.Group == nil && w.x.Rows > 0 {
		reply.Ungrouped = 1
	}
	switch {
	case reply.Private && request.Starts == nil:
		return nil
	case reply.Private || w.rank >= workers:
		return ErrMalformed
	case request.Starts == nil:
		reply.Listed = make([]float64, workers)
		reply.Listed[w.rank] = float64(len(groups))
		return nil
	}
	const maxGroups = 1 << 28
	if len(request.Starts) != workers+1 {
		return ErrMalformed
	}
	start, total := request.Starts[w.rank], request.Starts[workers]
	if !(start >= 0 && start+float64(len(groups)) <= total && total <= maxGroups) {
		return ErrMalformed
	}
	reply.Listed = make([]float64, int(total))
	for k, g := range groups {
		reply.Listed[int(start)+k] = w.hashOf(g)
	}
	return nil
}

type influenceRequest struct {
	// Directions lie end to end, each over the coordinates of the last Hessian.
	Directions []float64
	Shared     []float64 `wire:"optional"`
}

type influenceReply struct {
	// Squares has, for each direction, the variance due to the groups that are not shared, and Sums the sum of each
	// one that is.
	Squares []float64 `wire:"sum"`
	Sums    []float64 `wire:"sum,optional"`
}

// SandwichVariances returns the variance for each direction over the coordinates of the last Hessian, at the last
// model evaluated.
func (r *Run) SandwichVariances(directions [][]float64, c Clusters) (variances []float64, err error) {
	const messageValues = 1 << 20
	for chunk := range slices.Chunk(directions, max(1, messageValues/max(len(directions[0]), len(c.shared)))) {
		reply, err := influenceOp.Ask(r, influenceRequest{slices.Concat(chunk...), c.shared})
		if err != nil {
			return nil, err
		}
		if len(reply.Squares) != len(chunk) || len(reply.Sums) != len(chunk)*len(c.shared) {
			return nil, ErrMalformed
		}
		for k, square := range reply.Squares {
			sums := reply.Sums[k*len(c.shared):][:len(c.shared)]
			variances = append(variances, square+kernel.Dot(sums, sums))
		}
	}
	return variances, nil
}

func serveInfluence(ctx context.Context, w *Worker, request *influenceRequest, reply *influenceReply) error {
	coordinates, groups := w.hessians.coordinates, w.groups()
	withheld := w.hessians.forbidden || w.hasTooFew(len(groups)) || (w.options.MinRows > 0 && request.Shared != nil)
	if withheld || w.shard.Outputs > 1 || len(coordinates) == 0 || len(request.Directions)%len(coordinates) != 0 {
		return ErrMalformed
	}
	// places has each group's place among the shared ones, or -1.
	places := slices.Repeat([]int{-1}, len(groups))
	for k := 0; k < len(groups) && request.Shared != nil; k++ {
		if place, found := slices.BinarySearch(request.Shared, w.hashOf(groups[k])); found {
			places[k] = place
		}
	}
	direction, slopes := w.Vector(), make([]float64, w.x.Rows)
	for values := range slices.Chunk(request.Directions, len(coordinates)) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for k, c := range coordinates {
			if c.Column >= 0 {
				direction[c.Column] = values[k]
			}
		}
		w.shard.Slopes(slopes, direction)
		shared := make([]float64, len(request.Shared))
		reply.Squares = append(reply.Squares, w.sumSquares(slopes, groups, places, shared))
		reply.Sums = append(reply.Sums, shared...)
	}
	return nil
}

// sumSquares returns the variance that rows of these slopes add, but for the groups that have a place among the
// shared ones, whose sums it leaves there.
func (w *Worker) sumSquares(slopes []float64, groups, places []int, shared []float64) (squares float64) {
	weights := w.shard.Weight
	if groups == nil {
		kernel.Multiply(slopes, slopes, slopes)
		return kernel.Dot(slopes, weights) / w.settings.n
	}
	sums := make([]float64, groups[len(groups)-1]+1)
	for i, g := range w.rows.Group {
		if weights[i] > 0 {
			sums[g] += weights[i] * slopes[i]
		}
	}
	for k, g := range groups {
		if places[k] >= 0 {
			shared[places[k]] += sums[g]
		} else {
			squares += sums[g] * sums[g]
		}
	}
	return squares
}
