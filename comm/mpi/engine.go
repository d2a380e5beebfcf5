package mpi

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/laconic-ml/laconic/comm"
)

// The last byte of a broadcast says what precedes it.
const (
	kindRequest = iota
	kindResult  // the result, and the job's rounds and bytes
)

// rank is one process's part in the rounds, and at rank 0 the method's group.
type rank struct {
	*World
	end      *comm.WorkerEnd
	adder    *comm.RootEnd
	features int

	root      *comm.RootEnd
	sum       comm.Message
	traffic   comm.Traffic
	interrupt func()
	failed    error
}

// Run implements [comm.Engine]. After an error the caller must Abort, since other ranks are waiting.
// Cancelling any rank's context ends the job after the current round.
func (w *World) Run(ctx context.Context, m comm.Member) (comm.Ending, error) {
	seed := binary.LittleEndian.AppendUint64(nil, w.Seed)
	if err := w.lib.broadcast(seed, true); err != nil {
		return comm.Ending{}, err
	}
	w.Seed = binary.LittleEndian.Uint64(seed)
	job, err := w.agree(m)
	if err != nil {
		return comm.Ending{}, err
	}
	worker, err := m.Worker(job, w.Rank)
	if err != nil {
		return comm.Ending{}, err
	}
	r := &rank{World: w, end: comm.NewWorkerEnd(worker, w.Rank, 0, w.Seed), adder: comm.NewRootEnd(w.Size, w.Seed)}
	r.features, _ = worker.Features()
	r.adder.Threads = w.Threads
	if w.Rank == 0 {
		return r.lead(ctx, m, job)
	}
	for {
		b, err := w.broadcast(nil)
		if err != nil {
			return comm.Ending{}, err
		}
		body, kind := b[:len(b)-1], b[len(b)-1]
		if kind == kindResult {
			result, rounds, bytes := cutCounts(body)
			return comm.Ending{Job: job, Result: result, Traffic: comm.Traffic{Rounds: int(rounds), Bytes: bytes}}, nil
		}
		if _, err := r.answer(ctx, body); err != nil {
			return comm.Ending{}, err
		}
	}
}

// agree merges the offers along a binomial tree, so that no rank holds more than two, and returns the job.
func (w *World) agree(m comm.Member) ([]byte, error) {
	merged := m.Offer()
	for step := 1; step < w.Size; step *= 2 {
		to := -1
		if w.Rank%(2*step) == step {
			to = w.Rank - step
		}
		received, err := w.sendTo(to, merged)
		if err != nil {
			return nil, err
		}
		if from := w.Rank + step; w.Rank%(2*step) == 0 && from < w.Size {
			if merged, err = m.Merge(merged, received[from]); err != nil {
				return nil, err
			}
		}
	}
	if w.Rank > 0 {
		return w.broadcast(nil)
	}
	job, err := m.Decide(merged, w.Size)
	if err != nil {
		return nil, err
	}
	return w.broadcast(job)
}

func (r *rank) lead(ctx context.Context, m comm.Member, job []byte) (comm.Ending, error) {
	ctx, r.interrupt = context.WithCancel(ctx)
	defer r.interrupt()
	r.root = comm.NewRootEnd(0, r.Seed)
	result, err := m.Lead(ctx, job, group{r})
	end := comm.Ending{Job: job, Result: result, Traffic: r.traffic, Leader: true}
	if err = cmp.Or(err, r.failed); err != nil {
		return end, err
	}
	end.Traffic.Rounds += 2 // the agreement and the result
	end.Traffic.Bytes += int64(r.Size-1) * int64(len(result))
	_, err = r.broadcast(append(appendCounts(result, int64(end.Traffic.Rounds), end.Traffic.Bytes), kindResult))
	return end, err
}

// answer takes this rank through a round. At rank 0 it returns each rank's sum and counts.
func (r *rank) answer(ctx context.Context, request []byte) ([][]byte, error) {
	// A rank that left a round early would strand the others in a collective.
	if err := r.end.Serve(context.WithoutCancel(ctx), request); err != nil {
		return nil, err
	}
	slices, err := r.end.Slices(r.Size)
	if err == nil {
		slices, err = r.exchange(slices)
	}
	if err != nil {
		return nil, err
	}
	sum, err := r.adder.Sum(slices)
	if err != nil {
		return nil, blame(err)
	}
	encoded, err := comm.AppendSum(nil, sum)
	if err != nil {
		return nil, err
	}
	var interrupted int64
	if errors.Is(ctx.Err(), context.Canceled) {
		interrupted = 1
	}
	return r.sendTo(0, appendCounts(encoded, interrupted, r.sent))
}

func blame(err error) error {
	if bad, ok := errors.AsType[*comm.ReplyError](err); ok {
		return fmt.Errorf("from rank %d: %w", bad.Child, bad.Err)
	}
	return err
}

func appendCounts(b []byte, x, y int64) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, uint64(x)), uint64(y))
}

func cutCounts(b []byte) (rest []byte, x, y int64) {
	rest, counts := b[:len(b)-16], b[len(b)-16:]
	return rest, int64(binary.LittleEndian.Uint64(counts)), int64(binary.LittleEndian.Uint64(counts[8:]))
}

// group is the leading rank as a [comm.Group]. MPI has one epoch: a fault ends the job.
type group struct{ rank *rank }

func (g group) Size() int { return g.rank.Size }

func (g group) Traffic() comm.Traffic { return g.rank.traffic }

func (g group) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	r := g.rank
	if err := ctx.Err(); err != nil {
		return comm.Message{}, err
	}
	if r.failed == nil {
		r.failed = r.round(ctx, request)
	}
	return r.sum, r.failed
}

func (r *rank) round(ctx context.Context, request comm.Message) error {
	frame, err := r.root.Broadcast(request)
	if err != nil {
		return err
	}
	if _, err := r.broadcast(append(frame, kindRequest)); err != nil {
		return err
	}
	sums, err := r.answer(ctx, frame)
	if err != nil {
		return err
	}
	r.traffic.Rounds++
	r.traffic.Bytes = 0
	for from, b := range sums {
		var interrupted, sent int64
		if sums[from], interrupted, sent = cutCounts(b); interrupted != 0 {
			r.interrupt()
		}
		// A rank's count cannot include the message that carries it.
		if r.traffic.Bytes += sent; from > 0 {
			r.traffic.Bytes += int64(len(b))
		}
	}
	r.sum, err = comm.Concat(sums, r.features, r.sum)
	return blame(err)
}
