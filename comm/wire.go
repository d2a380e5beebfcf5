package comm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/cursor"
)

// WireVersion is the version of the frames that the two ends exchange; docs/wire.md describes them.
const WireVersion = 2

// The low bits of a frame's first byte say which sections follow.
const (
	hasHello = 1 << iota
	hasScalars
	hasMaxima
	hasVectors
)

// A vector opens with its stream's ID and these bits.
const (
	tagFormat = 1 << iota // the stream's format follows, being new or changed
	tagWhole              // a per-feature request covers all features, not only the worker's
	tagCoded              // the payload is a codec's message, not a lossless one
	tagBits   = iota
)

// The bits of a format's first byte.
const (
	formatDelta = 1 << iota
	formatUnbiased
)

// Limits on what a frame may make its receiver allocate.
const (
	maxScalars  = 1 << 22
	maxFeatures = math.MaxInt32
	maxStreams  = 256
	maxName     = 64
)

// maxValues returns how many values an end will hold in all its streams, in a job with so many features.
func maxValues(features int) int {
	return min(1<<27+4096*features, 1<<34)
}

// ErrMalformed is wrapped by the error for a frame that is cut, corrupt or beyond a limit.
var ErrMalformed = errors.New("malformed message")

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// frame is a message whose vectors are encoded.
type frame struct {
	op              uint8
	hello           *hello
	scalars, maxima []float64
	parts           []part
}

// hello rides on a sender's first reply of an epoch.
type hello struct {
	// sender keys the codec, so that no two senders share a rotation.
	sender int
	total  int
	// set is the encoded set of the sender's features, or empty if it has them all.
	set []byte
}

// format is what both ends of a stream remember, so that it travels only when it changes.
type format struct {
	Stream
	// length counts the sender's values.
	length int
}

// part is one encoded vector.
type part struct {
	format
	tags uint64
	// bound is the error of a lossy reply.
	bound   float64
	payload []byte
}

// appendFrame encodes f. Only replies carry error bounds.
func appendFrame(b []byte, f *frame, reply bool) []byte {
	start := len(b)
	b = append(b, WireVersion<<4, f.op)
	if h := f.hello; h != nil {
		b[start] |= hasHello
		b = binary.AppendUvarint(b, uint64(h.sender))
		b = binary.AppendUvarint(b, uint64(h.total))
		b = cursor.AppendField(b, h.set)
	}
	if len(f.scalars) > 0 {
		b[start] |= hasScalars
		b = appendNumbers(b, f.scalars)
	}
	if len(f.maxima) > 0 {
		b[start] |= hasMaxima
		b = appendNumbers(b, f.maxima)
	}
	if len(f.parts) > 0 {
		b[start] |= hasVectors
		b = binary.AppendUvarint(b, uint64(len(f.parts)))
	}
	for i := range f.parts {
		p := &f.parts[i]
		b = binary.AppendUvarint(b, uint64(p.ID)<<tagBits|p.tags)
		if p.tags&tagFormat != 0 {
			b = appendFormat(b, p.format)
		}
		if reply && !p.exact() {
			b = binary.LittleEndian.AppendUint16(b, packBound(p.bound))
		}
		b = cursor.AppendField(b, p.payload)
	}
	return b
}

func appendNumbers(b []byte, x []float64) []byte {
	return cursor.AppendField(binary.AppendUvarint(b, uint64(len(x))), codec.AppendExact(nil, x))
}

func appendFormat(b []byte, f format) []byte {
	var flags byte
	if f.Delta {
		flags |= formatDelta
	}
	if f.Unbiased {
		flags |= formatUnbiased
	}
	b = append(b, flags)
	b = binary.AppendUvarint(b, uint64(f.length))
	b = binary.AppendUvarint(b, uint64(f.PerFeature))
	// Round numbers end in zero bytes, so reversed they are small.
	b = binary.AppendUvarint(b, bits.ReverseBytes64(math.Float64bits(f.Bits)))
	b = binary.AppendUvarint(b, bits.ReverseBytes64(math.Float64bits(f.Tolerance)))
	return cursor.AppendField(b, []byte(f.Codec))
}

// packBound rounds an error bound up to the leading 16 bits of a float32, which adds under 1%.
func packBound(x float64) uint16 {
	const infinity = 0x7f80
	if !(x < math.MaxFloat32) {
		return infinity
	}
	packed := uint16(math.Float32bits(float32(x)) >> 16)
	if unpackBound(packed) < x {
		packed++
	}
	return packed
}

func unpackBound(packed uint16) float64 {
	return float64(math.Float32frombits(uint32(packed) << 16))
}

// formats holds the last format of each stream on one link.
type formats map[uint8]format

// parseFrame decodes all of a frame but its payloads, which alias b. It updates the link's formats.
func parseFrame(b []byte, known formats, reply bool) (frame, error) {
	r := reader{cursor.Cursor{Rest: b}}
	head := r.fixed(2)
	if r.Err != nil {
		return frame{}, r.err()
	}
	if err := checkVersion(head[0]); err != nil {
		return frame{}, err
	}
	f := frame{op: head[1]}
	if head[0]&hasHello != 0 {
		f.hello = &hello{sender: r.Count(math.MaxInt), total: r.Count(maxFeatures), set: r.Field()}
	}
	if head[0]&hasScalars != 0 {
		f.scalars = r.numbers()
	}
	if head[0]&hasMaxima != 0 {
		f.maxima = r.numbers()
	}
	if head[0]&hasVectors != 0 {
		f.parts = make([]part, r.Count(maxStreams))
	}
	var seen [maxStreams]bool
	for i := range f.parts {
		p := &f.parts[i]
		tag := r.Count(maxStreams<<tagBits - 1)
		id := uint8(tag >> tagBits)
		p.tags = uint64(tag) & (1<<tagBits - 1)
		if p.tags&tagFormat != 0 {
			known[id] = r.format(id)
		}
		var ok bool
		if p.format, ok = known[id]; !ok || seen[id] {
			r.fail("stream %d is unknown or repeated", id)
		}
		seen[id] = true
		if reply && !p.exact() {
			if p.bound = unpackBound(binary.LittleEndian.Uint16(r.fixed(2))); !(p.bound >= 0) {
				r.fail("an error bound of %v", p.bound)
			}
		}
		p.payload = r.Field()
	}
	if len(r.Rest) > 0 {
		r.fail("%d bytes after its end", len(r.Rest))
	}
	return f, r.err()
}

// checkVersion reads the high four bits of a frame's first byte.
func checkVersion(first byte) error {
	if version := first >> 4; version != WireVersion {
		return fmt.Errorf("its messages have wire version %d, not %d: run the same release of laconic everywhere", version, WireVersion)
	}
	return nil
}

// reader takes a frame apart.
type reader struct{ cursor.Cursor }

func (r *reader) fail(format string, args ...any) { r.Fail(fmt.Errorf(format, args...)) }

// fixed returns the next n bytes, or zeros if the frame is cut short.
func (r *reader) fixed(n int) []byte {
	if b := r.Take(n); r.Err == nil {
		return b
	}
	return make([]byte, n)
}

// err returns the first fault, as one of a malformed message.
func (r *reader) err() error {
	if r.Err == nil {
		return nil
	}
	return malformed("%v", r.Err)
}

func (r *reader) numbers() []float64 { return r.numbersUpTo(maxScalars) }

func (r *reader) numbersUpTo(limit int) []float64 {
	n, payload := r.Count(limit), r.Field()
	if r.Err != nil {
		return nil
	}
	x := make([]float64, n)
	if err := codec.DecodeExact(x, payload); err != nil {
		r.fail("%v", err)
	}
	return x
}

func (r *reader) format(id uint8) format {
	flags := r.fixed(1)[0]
	f := format{Stream: Stream{ID: id, Delta: flags&formatDelta != 0, Unbiased: flags&formatUnbiased != 0}}
	f.length = r.Count(math.MaxInt)
	f.PerFeature = r.Count(math.MaxInt32)
	f.Bits = math.Float64frombits(bits.ReverseBytes64(r.Uvarint()))
	f.Tolerance = math.Float64frombits(bits.ReverseBytes64(r.Uvarint()))
	f.Codec = string(r.Take(r.Count(maxName)))
	return f
}
