package comm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm/internal/mask"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// Replier is a worker's end of an epoch: a [WorkerEnd] or a [MaskedWorker].
type Replier interface {
	Serve(ctx context.Context, request []byte) error
	Reply(children [][]byte) ([]byte, error)
}

// MaskedWorker is a [WorkerEnd] whose replies say nothing until all workers' are added up, by a
// [MaskedRoot] or on the way to it. It lasts for one epoch, and is spent after an error.
type MaskedWorker struct {
	end       *WorkerEnd
	masks     *mask.Masks
	forecasts forecasts

	// request is the one to be answered, and op that of the round. exchanges counts the round's requests.
	request   []byte
	op        uint8
	exchanges int
	// The reply under way has this shape and these blocks, with these values. While it is measuring, the
	// worker's Sent hook has yet to be called.
	shape     shape
	blocks    []block
	values    [][]float64
	measuring bool
}

// NewMaskedWorker returns the end of the worker that holds these masks.
func NewMaskedWorker(w Worker, masks *mask.Masks, seed uint64) *MaskedWorker {
	return &MaskedWorker{end: NewWorkerEnd(w, masks.Rank(), 0, seed), masks: masks, forecasts: forecasts{}}
}

// Serve takes a request, and has the worker answer it if it is a round's first. Reply must come next.
func (w *MaskedWorker) Serve(ctx context.Context, request []byte) error {
	ask, instructions, frame, err := parseInstructions(request, w.blocks)
	if err != nil {
		return err
	}
	w.request = request
	w.exchanges++
	switch {
	case (ask == askAnew || ask == askAfterVoid) && !w.measuring:
		if ask == askAfterVoid {
			w.end.up.references = references{}
		}
		w.forecasts.update(w.blocks, instructions)
		if !w.end.features.full() {
			return errors.New("a worker whose sums are masked must take part for all features")
		}
		if err := w.end.Serve(ctx, frame); err != nil {
			return err
		}
		w.op, w.exchanges = frame[1], 1
		return w.begin()
	case w.exchanges > maxExchanges:
	case ask == askResume && w.measuring:
		w.forecasts.update(w.blocks, instructions)
		return w.begin()
	case ask == askAgain && !w.measuring && w.blocks != nil:
		for i, in := range instructions {
			w.blocks[i].Task = in.Task
		}
		return nil
	}
	return malformed("a masked request is out of place")
}

// begin turns the worker's answer into blocks or, if some of its vectors have no grid yet, only those.
func (w *MaskedWorker) begin() (err error) {
	reply := &w.end.reply
	w.shape, w.values = shape{op: reply.Op, features: w.end.features.total}, nil
	for _, v := range reply.Vectors {
		w.shape.formats = append(w.shape.formats, format{v.Stream, len(v.Values)})
	}
	w.blocks = w.forecasts.unmeasured(w.shape.formats)
	if w.measuring = len(w.blocks) > 0; w.measuring {
		return w.measure()
	}
	var bounds []float64
	for i, v := range reply.Vectors {
		p, err := w.end.up.send(v.Stream, v.Values, func(_ *part, x []float64) error {
			w.values = append(w.values, w.round(w.shape.formats[i], x))
			return nil
		})
		if err != nil {
			return err
		}
		if !p.exact() {
			bounds = append(bounds, p.bound)
		}
	}
	if reply.Sent != nil {
		reply.Sent(reply)
	}
	w.shape.scalars, w.shape.maxima = len(reply.Scalars), len(reply.Maxima)
	if w.shape.maxima > maxMaskedMaxima {
		return fmt.Errorf("%d maxima cannot be masked: the limit is %d", w.shape.maxima, maxMaskedMaxima)
	}
	w.values = append(w.values, slices.Concat(reply.Scalars, bounds))
	w.values = slices.AppendSeq(w.values, slices.Chunk(reply.Maxima, 1))
	w.blocks = w.forecasts.blocks(w.op, &w.shape)
	return nil
}

// measure rotates what the vectors without a grid would send.
func (w *MaskedWorker) measure() error {
	for i, v := range w.end.reply.Vectors {
		if len(w.forecasts.unmeasured(w.shape.formats[i:i+1])) == 0 {
			continue
		}
		ref, err := w.end.up.get(v.Stream, len(v.Values), math.MaxInt)
		if err != nil {
			return err
		}
		x := slices.Clone(v.Values)
		if v.Stream.Delta {
			ref.difference(x, v.Values)
		}
		mask.Rotate(x, rotationKey(w.end.seed, w.end.round, v.Stream.ID))
		w.values = append(w.values, x)
	}
	return nil
}

// round overwrites x with what the root will apply for this worker, and returns the values of its block.
func (w *MaskedWorker) round(f format, x []float64) []float64 {
	if f.exact() {
		return x // It is the stream's reference, which lasts until the next round.
	}
	if !f.gridded() {
		prepare(x, f.Stream)
		return slices.Clone(x)
	}
	key := rotationKey(w.end.seed, w.end.round, f.ID)
	var random *rand.Rand
	if f.Unbiased {
		random = rand.New(rand.NewPCG(key, uint64(w.end.rank)+2)) // The rotation uses the series 0 and 1.
	}
	grid := mask.Grid{Step: w.forecasts[f.series(w.op)].step}
	multiples := slices.Clone(x)
	mask.Rotate(multiples, key)
	grid.Round(multiples, random)
	floats.ScaleTo(x, grid.Step, multiples)
	mask.Unrotate(x, key)
	if f.Delta && !kernel.AllFinite(x...) {
		// An infinity would stay in the reference for good. The error bound reports it instead.
		clear(x)
		clear(multiples)
	}
	w.end.up.streams[f.ID].drift += mask.RotationError(len(x)) * norm(x)
	return multiples
}

// Reply masks the worker's answer, and adds one reply from each child in a tree. A child's bad reply gives
// a [*ReplyError].
func (w *MaskedWorker) Reply(children [][]byte) ([]byte, error) {
	if w.request == nil {
		return nil, errors.New("there is no request to reply to")
	}
	workers := w.masks.Members()
	fields := mask.NewPacked(runsOf(w.blocks, workers))
	if fields.PutVoid(w.end.reply.Void, workers); !w.end.reply.Void {
		for i, b := range w.blocks {
			b.Rotated = b.series.bits > 0
			b.Put(fields, w.values[i], workers)
		}
	}
	err := w.masks.Apply(fields, w.request)
	if w.request = nil; err != nil {
		return nil, err
	}
	header := w.shape.append(nil)
	if err := addReplies(fields, header, children); err != nil {
		return nil, err
	}
	return fields.Append(header), nil
}

// addReplies adds the fields of replies that must all open with this header.
func addReplies(sum *mask.Packed, header []byte, replies [][]byte) error {
	for k, reply := range replies {
		fields, ok := bytes.CutPrefix(reply, header)
		if !ok || len(fields) != sum.Size() {
			return &ReplyError{k, misshapen(reply)}
		}
		sum.Add(fields)
	}
	return nil
}

func misshapen(reply []byte) error {
	if _, _, err := parseShape(reply); err != nil {
		return err
	}
	return malformed("its shape or length differs from what was asked")
}
