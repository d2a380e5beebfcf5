package comm

import (
	"math"
	"slices"
)

// minSlice is the fewest values, or features, that are worth a slice and its header.
const minSlice = 256

// sliceOf returns the range of length items that falls to slice s of n.
func sliceOf(length, s, n int) (from, to int) {
	used := min(n, max(1, length/minSlice))
	return min(s, used) * length / used, min(s+1, used) * length / used
}

// Slices is [WorkerEnd.Reply] for engines that spread the adding over n nodes. It cuts the answer into
// n replies, each to be added to the other workers' by a [RootEnd] of its own. [Concat] joins the sums.
func (e *WorkerEnd) Slices(n int) ([][]byte, error) {
	frames := make([]frame, n)
	if e.slices == nil {
		e.slices = make([]uplink, n)
		for s := range e.slices {
			up := &e.slices[s]
			up.id, up.features = e.rank*n+s, e.features.slice(sliceOf(e.features.total, s, n))
			frames[s].hello = up.features.hello(up.id)
		}
	}
	for _, v := range e.reply.Vectors {
		var from, to int
		for s := range e.slices {
			up := &e.slices[s]
			if width := v.Stream.PerFeature; width > 0 {
				from, to = to, to+width*up.features.size()
			} else {
				from, to = sliceOf(len(v.Values), s, n)
			}
			p, err := e.send(up, v.Stream, v.Values[from:to])
			if err != nil {
				return nil, err
			}
			frames[s].parts = append(frames[s].parts, p)
		}
	}
	if e.reply.Sent != nil {
		e.reply.Sent(&e.reply)
	}
	cut := func(x []float64, s int) []float64 {
		from, to := sliceOf(len(x), s, n)
		return x[from:to]
	}
	replies := make([][]byte, n)
	for s := range frames {
		f := &frames[s]
		f.op, f.scalars, f.maxima = e.reply.Op, cut(e.reply.Scalars, s), cut(e.reply.Maxima, s)
		replies[s] = appendFrame(nil, f, true)
	}
	return replies, nil
}

// slice returns the features in a range, counted from its start.
func (s *featureSet) slice(from, to int) *featureSet {
	if s.full() {
		return &featureSet{total: to - from}
	}
	start, _ := slices.BinarySearch(s.own, uint32(from))
	end, _ := slices.BinarySearch(s.own, uint32(to))
	own := slices.Clone(s.own[start:end])
	for i := range own {
		own[i] -= uint32(from)
	}
	return newFeatureSet(to-from, own)
}

// AppendSum encodes the sum of one slice, losslessly, for [Concat].
func AppendSum(b []byte, sum Message) ([]byte, error) {
	f := frame{op: sum.Op, scalars: sum.Scalars, maxima: sum.Maxima}
	for _, v := range sum.Vectors {
		var p part
		if err := p.encode(v.Values, 0); err != nil {
			return nil, err
		}
		p.format, p.tags, p.bound = format{v.Stream, len(v.Values)}, tagFormat, v.Error
		f.parts = append(f.parts, p)
	}
	return appendFrame(b, &f, true), nil
}

// Concat joins the slices' sums, in a job with so many features, into the sum of the whole replies.
// It reuses the storage of last, the result of an earlier call.
func Concat(sums [][]byte, features int, last Message) (Message, error) {
	var m Message
	for s, sum := range sums {
		f, err := parseFrame(sum, formats{}, true)
		if err != nil {
			return Message{}, &ReplyError{s, err}
		}
		if s == 0 {
			m.Op, m.Vectors = f.op, make([]Vector, len(f.parts))
			for i := range min(len(m.Vectors), len(last.Vectors)) {
				m.Vectors[i].Values = last.Vectors[i].Values[:0]
			}
		}
		if len(f.parts) != len(m.Vectors) {
			return Message{}, &ReplyError{s, malformed("its shape differs from the other slices'")}
		}
		m.Scalars, m.Maxima = append(m.Scalars, f.scalars...), append(m.Maxima, f.maxima...)
		for i, p := range f.parts {
			v, from := &m.Vectors[i], len(m.Vectors[i].Values)
			if p.length > maxValues(features)-from {
				return Message{}, &ReplyError{s, malformed("a slice of %d values", p.length)}
			}
			v.Stream, v.Error = p.Stream, math.Hypot(v.Error, p.bound)
			v.Values = slices.Grow(v.Values, p.length)[:from+p.length]
			if err := p.decode(v.Values[from:], 0); err != nil {
				return Message{}, &ReplyError{s, err}
			}
		}
	}
	return m, nil
}
