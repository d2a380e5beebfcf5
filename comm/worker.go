package comm

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/codec"
)

// WorkerEnd decodes requests for one worker and encodes its replies. As an inner node of a tree, it
// adds its children's replies to its own. It lasts for one epoch, and is spent after an error.
type WorkerEnd struct {
	worker   Worker
	rank     int
	seed     uint64
	round    int
	features *featureSet
	formats  formats
	down     references
	reply    Message

	children *RootEnd
	up       uplink
	slices   []uplink
}

// uplink is the sending end of the link to one parent.
type uplink struct {
	sender
	// features are those that the link carries. They are nil before the first reply.
	features *featureSet
	id       int
}

// NewWorkerEnd returns the end of the worker with this rank, which has so many children in a tree.
func NewWorkerEnd(w Worker, rank, children int, seed uint64) *WorkerEnd {
	e := &WorkerEnd{worker: w, rank: rank, seed: seed, formats: formats{}, features: newFeatureSet(w.Features())}
	e.up.id = rank
	if children > 0 {
		e.children = NewRootEnd(children, seed)
	}
	return e
}

// Serve decodes a request and has the worker answer it. [WorkerEnd.Reply] must come next.
func (e *WorkerEnd) Serve(ctx context.Context, request []byte) error {
	f, err := parseFrame(request, e.formats, false)
	if err != nil {
		return err
	}
	e.round++
	m := Message{Op: f.op, Scalars: f.scalars, Maxima: f.maxima}
	for i := range f.parts {
		values, err := e.receive(&f.parts[i])
		if err != nil {
			return err
		}
		m.Vectors = append(m.Vectors, Vector{Stream: f.parts[i].Stream, Values: values})
	}
	if e.reply, err = e.worker.Serve(ctx, m); err != nil {
		return err
	}
	return checkStreams(e.reply.Vectors, e.features.size())
}

// receive decodes one vector of a request, and returns the worker's share of it.
func (e *WorkerEnd) receive(p *part) ([]float64, error) {
	own, limit := p.length, maxValues(e.features.total)
	if p.PerFeature > 0 {
		if p.length != p.PerFeature*e.features.total || p.length > limit {
			return nil, malformed("stream %d does not cover the %d features", p.ID, e.features.total)
		}
		own = p.PerFeature * e.features.size()
	}
	ref, err := e.down.get(p.Stream, own, limit)
	if err != nil {
		return nil, err
	}
	key := streamKey(e.seed, -1, e.round, p.ID)
	decoded := borrow(own)
	defer release(decoded)
	if p.tags&tagWhole != 0 && own != p.length {
		whole := borrow(p.length)
		defer release(whole)
		err = p.decode(*whole, key)
		e.features.gather(*decoded, *whole, p.PerFeature)
	} else {
		err = p.decode(*decoded, key)
	}
	ref.apply(*decoded, p.Stream)
	return ref.values, err
}

// Reply encodes the worker's answer, added to one reply from each child. A child's bad reply gives a
// [*ReplyError].
//
// The error of encoding a subtree's sum counts as this worker's own: its Sent hook sees the decoded
// sum less the children's. If the subtree has features that the worker lacks, there is no place for
// their error, so the vectors of a reply with that hook go exactly.
func (e *WorkerEnd) Reply(children [][]byte) ([]byte, error) {
	var below Message
	if e.children != nil {
		var err error
		if below, err = e.children.Sum(children); err != nil {
			return nil, err
		}
		if !slices.EqualFunc(e.reply.Vectors, below.Vectors, func(a, b Vector) bool {
			return format{a.Stream, len(a.Values)}.addsTo(format{b.Stream, len(b.Values)})
		}) {
			return nil, errChildShape
		}
	}
	f := frame{op: e.reply.Op}
	if e.up.features == nil {
		e.up.features = e.features
		if e.children != nil {
			for _, set := range e.children.sets {
				e.up.features = e.up.features.union(set)
			}
			if e.children.sets[0].total != e.features.total {
				return nil, errChildShape
			}
		}
		f.hello = e.up.features.hello(e.up.id)
	}
	f.parts = make([]part, len(e.reply.Vectors))
	for i, v := range e.reply.Vectors {
		var err error
		if e.children == nil {
			f.parts[i], err = e.send(&e.up, v.Stream, v.Values)
		} else {
			f.parts[i], err = e.sendSum(v, below.Vectors[i])
		}
		if err != nil {
			return nil, err
		}
	}
	if e.reply.Sent != nil {
		e.reply.Sent(&e.reply)
	}
	f.scalars, f.maxima = e.reply.Scalars, e.reply.Maxima
	if e.children != nil {
		if len(f.scalars) != len(below.Scalars) || len(f.maxima) != len(below.Maxima) {
			return nil, errChildShape
		}
		below.addNumbers(f.scalars, f.maxima)
		f.scalars, f.maxima = below.Scalars, below.Maxima
	}
	return appendFrame(nil, &f, true), nil
}

var errChildShape = &ReplyError{0, errors.New("its shape differs from this worker's")}

func (e *WorkerEnd) send(up *uplink, s Stream, values []float64) (part, error) {
	return up.send(s, values, func(p *part, x []float64) error {
		return p.encode(x, streamKey(e.seed, up.id, e.round, s.ID))
	})
}

// sendSum encodes own plus the children's sum, which covers all features.
func (e *WorkerEnd) sendSum(own, below Vector) (p part, err error) {
	s, width := own.Stream, own.Stream.PerFeature
	all := borrow(len(below.Values))
	defer release(all)
	copy(*all, below.Values)
	e.features.scatterAdd(*all, own.Values, width)
	length := len(own.Values)
	if width > 0 {
		length = width * e.up.features.size()
	}
	sum := borrow(length)
	defer release(sum)
	e.up.features.gather(*sum, *all, width)
	rounding := epsilon * norm(*sum)

	if e.reply.Sent != nil && length > len(own.Values) {
		p, err = e.up.send(s, *sum, func(p *part, x []float64) error {
			p.payload = codec.AppendExact(nil, x)
			return nil
		})
	} else if p, err = e.send(&e.up, s, *sum); !s.exact() {
		e.up.features.scatter(*all, *sum, width)
		floats.Sub(*all, below.Values)
		e.features.gather(own.Values, *all, width)
	}
	p.bound += below.Error + rounding
	return p, err
}
