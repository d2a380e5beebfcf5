package comm

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/parallel"
)

// wholeShare is the mean share of the features above which workers are sent one compressed vector
// over all of them: the codecs that cannot send subsets save more than the spare coordinates cost.
const wholeShare = 0.96

// ReplyError says which of the replies given to an end was at fault.
type ReplyError struct {
	Child int
	Err   error
}

func (e *ReplyError) Error() string { return fmt.Sprintf("reply %d: %v", e.Child, e.Err) }
func (e *ReplyError) Unwrap() error { return e.Err }

// RootEnd turns the root's requests into bytes, and its children's replies into their sum. It lasts
// for one epoch, in which every frame must be delivered once and in order. It is spent after an error.
type RootEnd struct {
	// Threads bounds the goroutines that encode and decode. The default starts none.
	Threads int
	// Features, if positive, is the number that the children must say the job has.
	Features int

	seed              uint64
	requests, replies int
	down              sender
	sums              references
	children          []child
	// sets holds the children's distinct sets of features, once their first replies have told them.
	sets []*featureSet
}

type child struct {
	sender  int
	set     int
	formats formats
}

// NewRootEnd returns the end for so many children. Both ends of a link need the same seed.
func NewRootEnd(children int, seed uint64) *RootEnd {
	return &RootEnd{seed: seed, children: make([]child, children)}
}

// Broadcast encodes a request as one frame over all features, which any worker can read.
func (r *RootEnd) Broadcast(request Message) ([]byte, error) {
	frames, err := r.encode(request, nil)
	if err != nil {
		return nil, err
	}
	return frames[0], nil
}

// Requests encodes a request as one frame for each child, cut to that child's features. Children
// with the same features share a frame.
func (r *RootEnd) Requests(request Message) ([][]byte, error) {
	distinct, err := r.encode(request, r.sets)
	if err != nil {
		return nil, err
	}
	frames := make([][]byte, len(r.children))
	for k, c := range r.children {
		frames[k] = distinct[c.set%len(distinct)]
	}
	return frames, nil
}

// encode returns a frame for each set of features, or one for all of them.
func (r *RootEnd) encode(request Message, sets []*featureSet) ([][]byte, error) {
	total := -1
	if r.sets != nil {
		total = r.sets[0].total
	}
	if err := checkStreams(request.Vectors, total); err != nil {
		return nil, err
	}
	r.requests++
	common := frame{op: request.Op, scalars: request.Scalars, maxima: request.Maxima}
	subsets := map[int][][]byte{}
	for i, v := range request.Vectors {
		key := streamKey(r.seed, -1, r.requests, v.Stream.ID)
		p, err := r.down.send(v.Stream, v.Values, func(p *part, x []float64) error {
			payloads, err := r.encodeFor(sets, p, x, key)
			if payloads != nil {
				subsets[i] = payloads
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		common.parts = append(common.parts, p)
	}
	if len(subsets) == 0 {
		return [][]byte{appendFrame(nil, &common, false)}, nil
	}
	frames := make([][]byte, len(sets))
	for s := range sets {
		for i, payloads := range subsets {
			common.parts[i].payload, payloads[s] = payloads[s], nil
		}
		frames[s] = appendFrame(nil, &common, false)
	}
	return frames, nil
}

// encodeFor encodes x into p if one payload serves all the sets, and otherwise returns one for each.
func (r *RootEnd) encodeFor(sets []*featureSet, p *part, x []float64, key uint64) ([][]byte, error) {
	width, coded := p.PerFeature, !p.exact() && p.Bits != 32
	switch {
	case width == 0:
		return nil, p.encode(x, key)
	case len(sets) == 1 && !sets[0].full():
		own := borrow(sets[0].size() * width)
		defer release(own)
		sets[0].gather(*own, x, width)
		err := p.encode(*own, key)
		sets[0].scatter(x, *own, width)
		return nil, err
	case len(sets) <= 1 || coded && (!p.separable() || r.share() > wholeShare):
		p.tags |= tagWhole
		return nil, p.encode(x, key)
	}
	subset, err := p.encodeSubsets(x, key)
	if err != nil {
		return nil, err
	}
	payloads := make([][]byte, len(sets))
	return payloads, parallel.Try(len(sets), r.Threads, func(s int) error {
		payloads[s] = subset(sets[s])
		return nil
	})
}

// share returns the mean share of the features that a child has.
func (r *RootEnd) share() float64 {
	sum := 0
	for _, c := range r.children {
		sum += r.sets[c.set].size()
	}
	return float64(sum) / float64(len(r.children)*r.sets[0].total)
}

// Sum decodes one reply from each child and adds them in order, so that runs repeat exactly.
// A bad reply gives a [*ReplyError].
func (r *RootEnd) Sum(replies [][]byte) (Message, error) {
	if len(replies) != len(r.children) || len(replies) == 0 {
		return Message{}, fmt.Errorf("%d replies from %d workers", len(replies), len(r.children))
	}
	r.replies++
	frames := make([]frame, len(replies))
	interned := map[string]int{}
	for k, reply := range replies {
		if err := r.parse(k, reply, frames, interned); err != nil {
			return Message{}, &ReplyError{k, err}
		}
	}
	// With three replies or more, the odd one out can be told.
	usual := &frames[0]
	if len(frames) > 2 && frames[1].addsTo(&frames[2]) {
		usual = &frames[1]
	}
	for k := range frames {
		if !frames[k].addsTo(usual) {
			return Message{}, &ReplyError{k, malformed("its shape differs from another reply's")}
		}
	}
	sum := Message{Op: frames[0].op, Scalars: frames[0].scalars, Maxima: frames[0].maxima}
	for _, f := range frames[1:] {
		sum.addNumbers(f.scalars, f.maxima)
	}
	for i := range frames[0].parts {
		v, err := r.sumVector(frames, i)
		if err != nil {
			return Message{}, err
		}
		sum.Vectors = append(sum.Vectors, v)
	}
	return sum, nil
}

func (m *Message) addNumbers(scalars, maxima []float64) {
	floats.Add(m.Scalars, scalars)
	for i, x := range maxima {
		m.Maxima[i] = max(m.Maxima[i], x)
	}
}

// parse reads child k's reply into frames[k], and checks it against the child's features.
func (r *RootEnd) parse(k int, reply []byte, frames []frame, interned map[string]int) (err error) {
	c, f := &r.children[k], &frames[k]
	if c.formats == nil {
		c.formats = formats{}
	}
	if *f, err = parseFrame(reply, c.formats, true); err != nil {
		return err
	}
	if (f.hello != nil) != (r.replies == 1) {
		return malformed("it belongs to another epoch")
	}
	if h := f.hello; h != nil {
		if total := cmp.Or(r.Features, frames[0].hello.total); h.total != total {
			return malformed("it has %d features, where the job has %d", h.total, total)
		}
		index, ok := interned[string(h.set)]
		if !ok {
			set, err := decodeFeatureSet(h)
			if err != nil {
				return err
			}
			index, r.sets = len(r.sets), append(r.sets, set)
			interned[string(h.set)] = index
		}
		c.sender, c.set = h.sender, index
	}
	for _, p := range f.parts {
		if p.PerFeature > 0 && p.length != p.PerFeature*r.sets[c.set].size() {
			return malformed("stream %d does not cover its features", p.ID)
		}
	}
	return nil
}

// addsTo reports whether two replies have the same shape.
func (f *frame) addsTo(g *frame) bool {
	return len(f.scalars) == len(g.scalars) && len(f.maxima) == len(g.maxima) &&
		slices.EqualFunc(f.parts, g.parts, func(a, b part) bool { return a.addsTo(b.format) })
}

// addsTo reports whether two workers' vectors belong in one sum.
func (f format) addsTo(g format) bool {
	return f.ID == g.ID && f.PerFeature == g.PerFeature && f.differences() == g.differences() &&
		(f.PerFeature > 0 || f.length == g.length)
}

// sumVector adds up the i-th vectors. It decodes them in batches, on all threads.
func (r *RootEnd) sumVector(frames []frame, i int) (Vector, error) {
	first, total := frames[0].parts[i].format, r.sets[0].total
	length := first.length
	if first.PerFeature > 0 {
		length = first.PerFeature * total
	}
	sum, err := r.sums.get(first.Stream, length, maxValues(total))
	if err != nil {
		return Vector{}, &ReplyError{0, err}
	}
	v := Vector{Stream: first.Stream, Values: sum.values}
	var magnitude float64 // bounds every partial sum
	if first.differences() {
		magnitude = norm(sum.values)
	} else {
		clear(sum.values)
		sum.drift = 0
	}
	threads := max(1, r.Threads)
	if length < parallelLength {
		threads = 1
	}
	batch := min(threads*max(1, batchValues/max(first.length, 1)), len(frames))
	decoded, norms := make([]*[]float64, batch), make([]float64, batch)
	for start := 0; start < len(frames); start += len(decoded) {
		n := min(len(decoded), len(frames)-start)
		err := parallel.Try(n, threads, func(b int) error {
			k := start + b
			p := &frames[k].parts[i]
			decoded[b] = borrow(p.length)
			if err := p.decode(*decoded[b], streamKey(r.seed, r.children[k].sender, r.replies, p.ID)); err != nil {
				return &ReplyError{k, err}
			}
			if !first.exact() {
				norms[b] = norm(*decoded[b])
			}
			return nil
		})
		if err != nil {
			return Vector{}, err
		}
		for b, x := range decoded[:n] {
			r.sets[r.children[start+b].set].scatterAdd(sum.values, *x, first.PerFeature)
			v.Error += frames[start+b].parts[i].bound
			magnitude += norms[b]
			release(x)
		}
	}
	if !first.exact() {
		sum.drift += float64(len(frames)) * epsilon * magnitude
		v.Error += sum.drift
	}
	return v, nil
}

// From parallelLength on, decoding a vector is worth a goroutine. Each thread decodes about batchValues before
// they are added up, which fit in its cache.
const parallelLength, batchValues = 2048, 1 << 16
