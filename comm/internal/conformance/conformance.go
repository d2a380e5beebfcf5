// Package conformance is the test that every engine must pass. Its workers answer with values that the
// root can work out for itself, so the root checks each promise of package comm in each round.
package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm"
)

const (
	features = 900
	width    = 2
	plain    = 600
)

const (
	opNumbers = iota + 1
	opVectors
)

// Member is one process of the test job. Ranks must be given out in the order of Rank.
type Member struct {
	// Rank is -1 for a process without rows.
	Rank int
	// AllFeatures gives every worker every feature. It must be the same in all members.
	AllFeatures bool
}

// Offer implements [comm.Member].
func (m Member) Offer() []byte {
	if m.Rank < 0 {
		return nil
	}
	return fmt.Appendf(nil, "%d,", m.Rank)
}

// Merge implements [comm.Member].
func (Member) Merge(a, b []byte) ([]byte, error) { return slices.Concat(a, b), nil }

// Decide implements [comm.Member].
func (Member) Decide(merged []byte, size int) ([]byte, error) {
	if !bytes.Equal(merged, job(size)) {
		return nil, fmt.Errorf("the offers of %d workers were merged to %q", size, merged)
	}
	return merged, nil
}

func job(size int) (b []byte) {
	for rank := range size {
		b = append(b, Member{Rank: rank}.Offer()...)
	}
	return b
}

// Worker implements [comm.Member].
func (m Member) Worker(_ []byte, rank int) (comm.Worker, error) {
	if rank != m.Rank {
		return nil, fmt.Errorf("member %d was given rank %d", m.Rank, rank)
	}
	return NewWorker(rank, m.AllFeatures), nil
}

// Lead implements [comm.Member].
func (m Member) Lead(ctx context.Context, _ []byte, g comm.Group) ([]byte, error) {
	if err := Lead(ctx, g, m.AllFeatures); err != nil {
		return nil, err
	}
	return result(), nil
}

func result() []byte { return bytes.Repeat([]byte("result"), 1000) }

// Check returns an error unless this is how the job of so many workers should end.
func Check(end comm.Ending, size int) error {
	if !bytes.Equal(end.Job, job(size)) || !bytes.Equal(end.Result, result()) {
		return fmt.Errorf("ended with the job %q and a result of %d bytes", end.Job, len(end.Result))
	}
	if end.Traffic.Rounds <= len(streams()) || end.Traffic.Bytes < int64(8*plain*(size-1)) {
		return fmt.Errorf("counted too little: %+v", end.Traffic)
	}
	return nil
}

type worker struct {
	rank int
	own  []uint32
}

// NewWorker returns a test worker. Unless it has all features, it has two fifths, or at rank 2 only the last.
func NewWorker(rank int, all bool) comm.Worker { return newWorker(rank, all) }

func newWorker(rank int, all bool) *worker {
	w := &worker{rank: rank}
	for j := range uint32(features) {
		if all || j == features-1 || rank != 2 && (7*int(j)+3*rank)%5 < 2 {
			w.own = append(w.own, j)
		}
	}
	return w
}

func (w *worker) Features() (int, []uint32) { return features, w.own }

func probe(i int) float64 { return math.Cos(float64(i)) }

// position returns the place in the root's vector of this worker's i-th value.
func (w *worker) position(i int) int { return int(w.own[i/width])*width + i%width }

func (w *worker) Serve(_ context.Context, request comm.Message) (comm.Message, error) {
	reply := comm.Message{Op: request.Op, Scalars: []float64{1}, Maxima: []float64{float64(w.rank), -float64(w.rank)}}
	if request.Op == opNumbers {
		reply.Scalars = append(reply.Scalars, floats.Sum(request.Scalars)+floats.Sum(request.Maxima))
		return reply, nil
	}
	if len(request.Vectors) != 2 || len(request.Vectors[0].Values) != width*len(w.own) {
		return reply, errors.New("the request has the wrong shape")
	}
	for _, v := range request.Vectors {
		answer := comm.Vector{Stream: v.Stream, Values: make([]float64, len(v.Values))}
		for i, x := range v.Values {
			answer.Values[i] = x*float64(w.rank+1) + probe(i+w.rank)
		}
		reply.Vectors = append(reply.Vectors, answer)
	}
	zeros := comm.Vector{Stream: request.Vectors[0].Stream, Values: make([]float64, width*len(w.own))}
	zeros.Stream.ID = 200
	reply.Vectors = append(reply.Vectors, zeros)
	reply.Sent = func(m *comm.Message) {
		dot := 0.0
		for i, x := range m.Vectors[0].Values {
			dot += x * probe(w.position(i))
		}
		m.Scalars = append(m.Scalars, dot)
	}
	return reply, nil
}

// streams lists the rounds. They end with enough of one difference stream for its error to vanish.
func streams() []comm.Stream {
	return slices.Concat([]comm.Stream{
		{Bits: 4, Delta: true}, {}, {Bits: 32, Delta: true}, {Bits: 32}, {Bits: 64, Delta: true},
		{Bits: 2, Codec: "fast", Unbiased: true}, {Bits: 3, Codec: "qsgd", Delta: true}, {Bits: 1},
	}, slices.Repeat([]comm.Stream{{Bits: 8, Delta: true}}, 6))
}

// Lead runs the test's rounds, from the start after each new epoch, and returns the first broken promise.
func Lead(ctx context.Context, g comm.Group, allFeatures bool) error {
	for {
		if err := epoch(ctx, g, allFeatures); !errors.Is(err, comm.ErrNewEpoch) {
			return err
		}
	}
}

func epoch(ctx context.Context, g comm.Group, allFeatures bool) error {
	before, size := g.Traffic(), float64(g.Size())
	var relative float64
	for round, s := range streams() {
		request := comm.Message{Op: opVectors, Vectors: []comm.Vector{
			{Stream: s, Values: make([]float64, width*features)},
			{Stream: s, Values: make([]float64, plain)},
		}}
		request.Vectors[0].Stream.PerFeature, request.Vectors[1].Stream.ID = width, 1
		for _, v := range request.Vectors {
			for i := range v.Values {
				v.Values[i] = probe(i*i + min(round, 7))
			}
		}
		sum, err := g.Round(ctx, request)
		if err != nil {
			return err
		}
		if relative, err = check(request, sum, g.Size(), allFeatures); err != nil {
			return fmt.Errorf("round %d, %+v: %w", round, s, err)
		}
	}
	if relative > 1e-8 {
		return fmt.Errorf("a settled difference stream still has a relative error of %g", relative)
	}
	sum, err := g.Round(ctx, comm.Message{Op: opNumbers, Scalars: []float64{0.5, 2}, Maxima: []float64{0.25}})
	if err != nil {
		return err
	}
	if !slices.Equal(sum.Scalars, []float64{size, 2.75 * size}) || !slices.Equal(sum.Maxima, []float64{size - 1, 0}) || len(sum.Vectors) > 0 {
		return fmt.Errorf("a round of numbers gave %+v", sum)
	}
	if after := g.Traffic(); after.Rounds <= before.Rounds+len(streams()) || after.Bytes < before.Bytes {
		return fmt.Errorf("traffic went from %+v to %+v", before, after)
	}
	return nil
}

// check compares a sum with the exact one for the request as it was delivered. It returns the largest
// error bound, relative to its vector.
func check(request, sum comm.Message, size int, allFeatures bool) (relative float64, err error) {
	exact := [][]float64{make([]float64, width*features), make([]float64, plain), make([]float64, width*features)}
	for rank := range size {
		w := newWorker(rank, allFeatures)
		for i := range width * len(w.own) {
			exact[0][w.position(i)] += request.Vectors[0].Values[w.position(i)]*float64(rank+1) + probe(i+rank)
		}
		for i, x := range request.Vectors[1].Values {
			exact[1][i] += x*float64(rank+1) + probe(i+rank)
		}
	}
	if !slices.EqualFunc(sum.Vectors, exact, func(v comm.Vector, x []float64) bool { return len(v.Values) == len(x) }) ||
		len(sum.Scalars) != 2 || sum.Scalars[0] != float64(size) {
		return 0, errors.New("the sum has the wrong shape")
	}
	scale := floats.Norm(exact[0], 2)
	for i, v := range sum.Vectors {
		if distance := floats.Distance(v.Values, exact[i], 2); !(distance <= v.Error+1e-14*scale) {
			return 0, fmt.Errorf("vector %d is off by %g, but its bound is %g", i, distance, v.Error)
		}
		if bits := request.Vectors[0].Stream.Bits; (bits == 0 || bits == 64) && v.Error != 0 {
			return 0, fmt.Errorf("exact vector %d has an error of %g", i, v.Error)
		}
		relative = max(relative, v.Error/scale)
	}
	dot := 0.0
	for i, x := range sum.Vectors[0].Values {
		dot += x * probe(i)
	}
	if !(math.Abs(dot-sum.Scalars[1]) <= 1e-11*scale) {
		return 0, fmt.Errorf("the workers were told that %g was applied, but %g was", sum.Scalars[1], dot)
	}
	return relative, nil
}
