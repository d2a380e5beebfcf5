package comm

import (
	"fmt"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// epsilon bounds the relative error of one floating-point addition, with a factor of 2 to spare.
const epsilon = 0x1p-52

// streamKey keys the codec for one vector. The root is sender -1.
func streamKey(seed uint64, sender, round int, id uint8) uint64 {
	return codec.Key(seed, uint64(sender+1), uint64(round), uint64(id))
}

// reference is what a stream last delivered: at the root, the sum of that over the workers.
type reference struct {
	values []float64
	width  int
	// drift bounds the rounding errors made in adding differences to values.
	drift float64
}

// references holds one end's streams of one direction.
type references struct {
	streams map[uint8]*reference
	held    int
}

// get returns a stream's reference, which starts again at zero if the vector has changed its shape.
func (r *references) get(s Stream, length, limit int) (*reference, error) {
	ref := r.streams[s.ID]
	if ref != nil && len(ref.values) == length && ref.width == s.PerFeature {
		return ref, nil
	}
	if ref != nil {
		r.held -= len(ref.values)
		delete(r.streams, s.ID)
	}
	if length > limit-r.held {
		return nil, malformed("a vector of %d values, where the limit is %d", length, limit-r.held)
	}
	if r.streams == nil {
		r.streams = map[uint8]*reference{}
	}
	ref = &reference{values: kernel.Alloc[float64](length), width: s.PerFeature}
	r.streams[s.ID] = ref
	r.held += length
	return ref, nil
}

// apply makes a decoded payload the reference, or adds it.
func (ref *reference) apply(decoded []float64, s Stream) {
	if s.differences() {
		kernel.Axpy(1, decoded, ref.values)
	} else {
		copy(ref.values, decoded)
	}
}

// difference sets x to values less the reference.
func (ref *reference) difference(x, values []float64) {
	if kernel.AllFinite(floats.SubTo(x, values, ref.values)...) {
		return
	}
	for i, v := range x {
		// An infinity would stay in the reference for good. The error bound reports it instead.
		if !kernel.Finite(v) {
			x[i] = 0
		}
	}
}

// sender is the sending end of one direction's streams.
type sender struct {
	references
	formats formats
}

// send encodes one vector, by calling encode on a copy of it or on its difference from the reference.
// It overwrites values with what the receiver will hold, and sets the part's error bound.
func (s *sender) send(stream Stream, values []float64, encode func(*part, []float64) error) (part, error) {
	p := part{format: format{stream, len(values)}}
	if s.formats == nil {
		s.formats = formats{}
	}
	if last, ok := s.formats[stream.ID]; !ok || last != p.format {
		s.formats[stream.ID] = p.format
		p.tags |= tagFormat
	}
	ref, err := s.get(stream, len(values), math.MaxInt)
	if err != nil {
		return p, err
	}
	if stream.exact() {
		copy(ref.values, values)
		ref.drift = 0
		return p, encode(&p, ref.values)
	}

	buffer := borrow(len(values))
	defer release(buffer)
	x := *buffer
	if stream.Delta {
		ref.difference(x, values)
	} else {
		copy(x, values)
		ref.drift = 0
	}
	if err := encode(&p, x); err != nil {
		return p, err
	}
	ref.apply(x, stream)
	if stream.Delta {
		ref.drift += epsilon * norm(ref.values)
	}
	p.bound = norm(floats.SubTo(x, values, ref.values))*(1+float64(len(x))*epsilon) + ref.drift
	copy(values, ref.values)
	return p, nil
}

// checkStreams refuses a message that uses a stream twice, or has a per-feature vector that does not
// cover so many features. A negative number of features is unknown.
func checkStreams(vectors []Vector, features int) error {
	var seen [maxStreams]bool
	for _, v := range vectors {
		s := v.Stream
		if seen[s.ID] {
			return fmt.Errorf("stream %d occurs twice in one message", s.ID)
		}
		seen[s.ID] = true
		if s.PerFeature < 0 || s.PerFeature > 0 && features >= 0 && len(v.Values) != features*s.PerFeature {
			return fmt.Errorf("stream %d has %d values, not %d for each of %d features", s.ID, len(v.Values), s.PerFeature, features)
		}
	}
	return nil
}

func norm(x []float64) float64 {
	if squares := kernel.Dot(x, x); squares > 1e-280 && squares < 1e280 {
		return math.Sqrt(squares)
	}
	return floats.Norm(x, 2)
}

// buffers is shared by all ends, so that scratch space grows with the threads and not the workers.
var buffers = sync.Pool{New: func() any { return new([]float64) }}

// borrow returns n values of scratch space, not cleared.
func borrow(n int) *[]float64 {
	b := buffers.Get().(*[]float64)
	if cap(*b) < n {
		*b = make([]float64, n)
	}
	*b = (*b)[:n]
	return b
}

func release(b *[]float64) { buffers.Put(b) }
