package comm

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm/internal/mask"
)

// Exchange delivers one request to every worker, and returns the replies of the root's children.
type Exchange func(request []byte) (replies [][]byte, err error)

// MaskedRoot is a [RootEnd] for [MaskedWorker] ends. It lasts for one epoch, and is spent after an error.
//
// Scalars and exact vectors come out at least as accurate as sums in float64, whatever their scale.
// Maxima are rounded up by at most 3.2%. A lossy vector is rotated and rounded to a grid that all workers
// share, about as finely as a codec of its stream's bits would, whichever codec that names.
type MaskedRoot struct {
	// Features, if positive, is the number that the workers must say the job has.
	Features int

	end       *RootEnd
	workers   int
	forecasts forecasts
	grids     map[series]*mask.Series
	// next holds the forecasts that the workers have yet to be told.
	next []instruction
	// void says that some worker had no part to give in the last exchange.
	void bool
}

// NewMaskedRoot returns the end for so many workers in all. Both ends of a link need the same seed.
func NewMaskedRoot(workers int, seed uint64) *MaskedRoot {
	return &MaskedRoot{end: NewRootEnd(0, seed), workers: workers, forecasts: forecasts{}, grids: map[series]*mask.Series{}}
}

// Round sends a request and returns the sum of the replies, after as many exchanges as that takes. A bad
// reply gives a [*ReplyError], unless only the sum shows that one was bad.
func (r *MaskedRoot) Round(request Message, exchange Exchange) (Message, error) {
	frame, err := r.end.Broadcast(request)
	if err != nil {
		return Message{}, err
	}
	ask := byte(askAnew)
	if r.void {
		ask = askAfterVoid
	}
	replies, err := exchange(append(appendInstructions(ask, r.next), frame...))
	if err != nil {
		return Message{}, err
	}
	s, header, err := r.shapeOf(replies)
	if err != nil {
		return Message{}, err
	}
	if blocks := r.forecasts.unmeasured(s.formats); blocks != nil {
		if replies, err = r.measure(blocks, header, replies, exchange); err != nil {
			return Message{}, err
		}
		if s, header, err = r.shapeOf(replies); err != nil {
			return Message{}, err
		}
		if r.forecasts.unmeasured(s.formats) != nil {
			return Message{}, &ReplyError{0, malformed("its shape has changed within a round")}
		}
	}
	blocks := r.forecasts.blocks(request.Op, &s)
	totals, err := r.collect(blocks, header, replies, exchange)
	if err != nil {
		return Message{}, err
	}
	if r.void {
		return r.voidMessage(&s, blocks), nil
	}
	r.forecast(blocks, totals)
	return r.message(&s, blocks, totals)
}

// shapeOf returns the shape of the replies, and its bytes. With three or more, the odd one out is ignored.
func (r *MaskedRoot) shapeOf(replies [][]byte) (s shape, header []byte, err error) {
	if len(replies) == 0 {
		return s, nil, errors.New("there are no replies")
	}
	read := func(k int) error {
		var fields []byte
		if s, fields, err = parseShape(replies[k]); err != nil {
			return &ReplyError{k, err}
		}
		if header = replies[k][:len(replies[k])-len(fields)]; r.Features > 0 && s.features != r.Features {
			return &ReplyError{k, malformed("it has %d features, where the job has %d", s.features, r.Features)}
		}
		return nil
	}
	if len(replies) > 2 && read(1) == nil && bytes.HasPrefix(replies[2], header) {
		return s, header, nil
	}
	err = read(0)
	return s, header, err
}

// add returns the sum of the replies' fields, from which the masks are gone, and notes whether it is void.
func (r *MaskedRoot) add(blocks []block, header []byte, replies [][]byte) (*mask.Packed, error) {
	runs := runsOf(blocks, r.workers)
	if len(replies[0]) != len(header)+mask.Size(runs) { // This is checked before so much is allocated.
		return nil, &ReplyError{0, misshapen(replies[0])}
	}
	sum := mask.NewPacked(runs)
	if err := addReplies(sum, header, replies); err != nil {
		return nil, err
	}
	if err := sum.Check(); err != nil {
		return nil, malformed("%v", err)
	}
	r.void = sum.Void(r.workers)
	return sum, nil
}

// measure chooses grids for the vectors that have none, and returns the replies on those.
func (r *MaskedRoot) measure(blocks []block, header []byte, replies [][]byte, exchange Exchange) ([][]byte, error) {
	sum, err := r.add(blocks, header, replies)
	if err != nil {
		return nil, err
	}
	grids := make([]instruction, len(blocks))
	for i, b := range blocks {
		total := mask.Total{Task: b.Task, Members: r.workers}
		if !r.void { // A void round is finished on any grid, since the workers' Sent hooks are still to be called.
			if err := total.Read(sum); err != nil {
				return nil, malformed("%v", err)
			}
		}
		grid := r.seriesOf(b).Measured(total.Largest)
		grids[i] = instruction{grid.Task(), grid.Step}
	}
	r.forecasts.update(blocks, grids)
	return exchange(appendInstructions(askResume, grids))
}

func (r *MaskedRoot) seriesOf(b block) *mask.Series {
	s := r.grids[b.series]
	if s == nil {
		s = &mask.Series{Members: r.workers, Bits: b.series.bits}
		r.grids[b.series] = s
	}
	s.Length = b.length
	return s
}

// collect reads the replies, and asks again until every block's total is complete, or the sum is void.
func (r *MaskedRoot) collect(blocks []block, header []byte, replies [][]byte, exchange Exchange) ([]mask.Total, error) {
	var totals []mask.Total
	for range maxExchanges {
		sum, err := r.add(blocks, header, replies)
		if err != nil || r.void {
			return nil, err
		}
		tasks, complete := make([]instruction, len(blocks)), true
		for i, b := range blocks {
			if i == len(totals) {
				totals = append(totals, mask.Total{Task: b.Task, Values: make([]float64, b.length), Members: r.workers})
			}
			if err := totals[i].Read(sum); err != nil {
				return nil, malformed("%v", err)
			}
			next := totals[i].Task
			blocks[i].Task, tasks[i].Task, complete = next, next, complete && next.Kind == mask.Nothing
		}
		if complete {
			return totals, nil
		}
		if replies, err = exchange(appendInstructions(askAgain, tasks)); err != nil {
			return nil, err
		}
	}
	return nil, malformed("%v", mask.ErrInconsistent)
}

// forecast prepares the next round of each block's series.
func (r *MaskedRoot) forecast(blocks []block, totals []mask.Total) {
	r.next = make([]instruction, len(blocks))
	for i, b := range blocks {
		if b.step == 0 {
			r.next[i].Task = totals[i].Forecast()
		} else if grid := r.seriesOf(b).Next(totals[i].Largest * b.step); grid.Step > 0 {
			r.next[i] = instruction{grid.Task(), grid.Step}
		}
	}
	r.forecasts.update(blocks, r.next)
}

// voidMessage returns zeros in the shape of the replies, and forgets their streams and forecasts.
func (r *MaskedRoot) voidMessage(s *shape, blocks []block) Message {
	r.end.sums, r.next = references{}, make([]instruction, len(blocks))
	r.forecasts.update(blocks, r.next)
	m := Message{Op: s.op, Scalars: make([]float64, s.scalars), Maxima: make([]float64, s.maxima), Void: true}
	for _, f := range s.formats {
		m.Vectors = append(m.Vectors, Vector{Stream: f.Stream, Values: make([]float64, f.length), Error: math.Inf(1)})
	}
	return m
}

// message turns the blocks' totals into the sum of the replies.
func (r *MaskedRoot) message(s *shape, blocks []block, totals []mask.Total) (Message, error) {
	scalars := totals[len(s.formats)].Values
	m, bounds := Message{Op: s.op, Scalars: slices.Clip(scalars[:s.scalars])}, scalars[s.scalars:]
	for _, total := range totals[len(s.formats)+1:] {
		m.Maxima = append(m.Maxima, total.Values[0])
	}
	for i, f := range s.formats {
		ref, err := r.end.sums.get(f.Stream, f.length, maxValues(s.features))
		if err != nil {
			return Message{}, &ReplyError{0, err}
		}
		x, rounding := totals[i].Values, float64(r.workers)*epsilon
		if f.gridded() {
			floats.Scale(blocks[i].step, x)
			mask.Unrotate(x, rotationKey(r.end.seed, r.end.requests, f.ID))
			rounding += mask.RotationError(len(x))
		}
		if ref.apply(x, f.Stream); f.differences() {
			ref.drift += rounding*norm(x) + epsilon*norm(ref.values)
		} else {
			ref.drift = rounding * norm(x)
		}
		v := Vector{Stream: f.Stream, Values: ref.values}
		if !f.exact() {
			if v.Error, bounds = bounds[0]*(1+rounding)+ref.drift, bounds[1:]; !(v.Error >= 0) {
				v.Error = math.Inf(1)
			}
		}
		m.Vectors = append(m.Vectors, v)
	}
	return m, nil
}
