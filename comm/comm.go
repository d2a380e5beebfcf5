// Package comm is the one interface between training methods and the engines that move their
// messages.
//
// A method is a loop at the root, which holds no rows, and a [Worker] beside each shard. In a round
// the root broadcasts a request, every worker answers, and the root receives the sum of the answers.
// It never sees one worker's own vector, so an engine may add the answers anywhere: at the root,
// in slices or along a tree.
package comm

import (
	"context"
	"errors"
)

// ErrNewEpoch reports that a round was lost with the workers' state, and that the group is ready again.
var ErrNewEpoch = errors.New("the workers have started a new epoch")

// Message is a request or a reply. Every worker's reply to one request has the same shape.
type Message struct {
	// Op tells a worker what is asked of it. Engines do not interpret it.
	Op uint8
	// Scalars travel exactly. Replies' scalars are added up.
	Scalars []float64
	// Maxima travel exactly. The root receives the largest of each.
	Maxima []float64
	// Vectors travel as their streams say. Replies' vectors are added up.
	Vectors []Vector
	// Sent, if set on a reply, is called once each of its vectors holds what the root will really
	// apply for this worker. It may append to the reply's Scalars and Maxima.
	Sent func(*Message)
	// Void says that a worker could not work out its part, and that its numbers only stand in for it. The sum
	// would show the other workers' parts without it, so under masks the root receives zeros with Void set, and
	// the replies' streams start again from zero. Without masks it has no effect.
	Void bool
}

// Vector is one message of a stream.
type Vector struct {
	Stream Stream
	// Values is overwritten, on sending, with what the other end receives. All workers receive the
	// same value for a coordinate. Received values may be read until the next round, but not changed.
	Values []float64
	// Error, in the sum that the root receives, bounds the Euclidean distance to the exact sum.
	Error float64
}

// Stream says how a series of vectors is encoded. Each direction has its own IDs. The zero value of
// all but ID sends float64 values exactly.
type Stream struct {
	ID uint8
	// Bits is the budget for a coordinate: 0 or 64 is exact, 32 is float32, and 16 or fewer uses Codec.
	// It may change from one message to the next.
	Bits float64
	// Codec names the codec; empty means auto.
	Codec string
	// Unbiased asks for the codec's unbiased form.
	Unbiased bool
	// Tolerance, if positive, lets the codec spend less than Bits once the squared error is below this
	// share of the squared norm of what it encodes.
	Tolerance float64
	// Delta encodes the difference from what the stream last delivered, so that errors do not add up
	// and shrink as the vectors settle. Sender and receiver still see whole vectors.
	Delta bool
	// PerFeature, if positive, says that the vector has this many values for each feature. At the
	// root it covers all features; at a worker, only that worker's own, in order.
	PerFeature int
}

// Worker answers the root's requests about one shard.
type Worker interface {
	// Features returns the number of features in the job and, in rising order, those of this worker.
	// A worker sends nothing for the others, and is sent them only where one broadcast costs less.
	Features() (total int, own []uint32)
	// Serve answers a request, which may be malformed. The reply's slices belong to the engine until
	// the next call.
	Serve(ctx context.Context, request Message) (Message, error)
}

// Group is the root's view of its workers, for one epoch. When a worker restarts or routes change,
// Round fails with [ErrNewEpoch]: all streams are then reset, and the method starts again on the same
// Group from its best model.
type Group interface {
	// Size returns the number of workers.
	Size() int
	// Round broadcasts the request and returns the sum of the replies.
	Round(ctx context.Context, request Message) (Message, error)
	// Traffic returns the running totals.
	Traffic() Traffic
}

// Traffic counts what a group has exchanged.
type Traffic struct {
	// Rounds counts every exchange that workers waited for.
	Rounds int
	// Bytes counts every encoded byte on every link, in both directions, headers included.
	Bytes int64
	// LinkSeconds is the time on a simulated link, or 0 without one.
	LinkSeconds float64
}
