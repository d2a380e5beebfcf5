package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/laconic-ml/laconic/codec/internal/coder"
)

// A message is
//
//	tag       1 byte: the codec's ID and the flags below
//	length    uvarint, unless bare
//	key       uvarint, unless bare
//	scale     4 bytes, unless the codec is none; 0 stands for a vector of zeros, with no body
//	body
//	checksum  4 bytes, CRC-32 of all the rest, unless bare
//
// and decodes to scale times the body's vector, rotated back if the tag says so.
const (
	idMask       = 1<<5 - 1
	rotatedFlag  = 1 << 5
	unbiasedFlag = 1 << 6
	// laterFormatFlag is reserved for the next version of the format.
	laterFormatFlag = 1 << 7

	scaleBytes    = 4
	checksumBytes = 4
)

// MaxLength is the most values that one message holds.
const MaxLength = 1 << 30

// Errors that callers may want to tell apart.
var (
	// ErrNotFinite reports a NaN or an infinity in a vector.
	ErrNotFinite = errors.New("only finite values can be encoded")
	// ErrCorrupt reports a message that is cut short, has been changed, or is no message at all.
	ErrCorrupt = coder.ErrCorrupt
	// ErrTooLong reports a vector with more values than are allowed.
	ErrTooLong = errors.New("the vector is too long")
)

// Float is the type of a vector's values. A message may be decoded to either.
type Float interface{ float32 | float64 }

// Encode appends a message for x to dst. Unless decoded is nil, it is set to exactly what the
// receiver will get. It has the length of x, and may be x itself.
func Encode[T Float](dst []byte, x, decoded []T, o Options) ([]byte, error) {
	c, err := o.codec()
	if err != nil {
		return dst, err
	}
	largest, err := checkVector(x, decoded)
	if err != nil {
		return dst, err
	}
	start := len(dst)
	if c == &none {
		dst = appendExact(o.appendHeader(dst, none.ID, len(x)), x)
		copy(decoded, x)
		return o.seal(dst, start), nil
	}

	s := newSource(x, largest)
	defer s.release()
	var best attempt
	switch {
	case largest == 0:
		best.tag = entropy.ID
	case c == nil:
		best = s.encodeAuto(o)
	default:
		best = s.encode(c, o)
	}
	defer best.release()

	scale := packScale(best.gain, s.exponent)
	dst = binary.LittleEndian.AppendUint32(o.appendHeader(dst, best.tag, len(x)), scale)
	if scale == 0 {
		clear(decoded)
	} else if dst = append(dst, best.body.values...); decoded != nil {
		reconstruct(decoded, best.y.values, best.tag, scale, o.Key)
	}
	return o.seal(dst, start), nil
}

func (o Options) appendHeader(dst []byte, tag uint8, n int) []byte {
	if dst = append(dst, tag); o.Bare {
		return dst
	}
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(n)), o.Key)
}

// seal ends the message that begins at dst[start].
func (o Options) seal(dst []byte, start int) []byte {
	if o.Bare {
		return dst
	}
	return binary.LittleEndian.AppendUint32(dst, crc32.ChecksumIEEE(dst[start:]))
}

// overhead returns the bytes of a message that are not its body.
func (o Options) overhead(n int) int {
	var header [1 + 2*binary.MaxVarintLen64]byte
	bytes := len(o.appendHeader(header[:0], 0, n)) + scaleBytes
	if o.Bare {
		return bytes
	}
	return bytes + checksumBytes
}

// packScale rounds gain * 2^exponent to the 32 bits of a float64 that follow its sign.
func packScale(gain float64, exponent int) uint32 {
	if !(gain > 0) {
		return 0
	}
	return uint32(min((math.Float64bits(math.Ldexp(gain, exponent))+1<<30)>>31, largestScale))
}

const largestScale = 0x7ff<<21 - 1

func unpackScale(scale uint32) float64 { return math.Float64frombits(uint64(scale) << 31) }

// Decode returns the vector in a message. It refuses one of more than limit values before it
// allocates anything.
func Decode[T Float](message []byte, limit int) ([]T, error) {
	end := len(message) - checksumBytes
	if end < 1 || crc32.ChecksumIEEE(message[:end]) != binary.LittleEndian.Uint32(message[end:]) {
		return nil, ErrCorrupt
	}
	n, rest, err := coder.Uvarint(message[1:end], math.MaxInt)
	if err != nil {
		return nil, err
	}
	if limit = min(limit, MaxLength); n > limit {
		return nil, fmt.Errorf("%w: the message has %d values, and the limit is %d", ErrTooLong, n, limit)
	}
	key, used := binary.Uvarint(rest)
	if used <= 0 {
		return nil, ErrCorrupt
	}
	x := make([]T, n)
	if err := decode(x, message[0], rest[used:], key); err != nil {
		return nil, err
	}
	return x, nil
}

// DecodeBare fills x from a message that was encoded with [Options.Bare] and this key, from a vector
// of the same length. With no checksum to go by, it cannot notice every change to the message.
func DecodeBare[T Float](x []T, message []byte, key uint64) error {
	if len(message) == 0 {
		return ErrCorrupt
	}
	return decode(x, message[0], message[1:], key)
}

func decode[T Float](x []T, tag uint8, rest []byte, key uint64) error {
	c := find(func(c *Codec) bool { return c.ID == tag&idMask })
	switch {
	case tag&laterFormatFlag != 0:
		return fmt.Errorf("%w, or in a later format than this program reads", ErrCorrupt)
	case c == nil:
		return fmt.Errorf("%w, or needs a codec with ID %d to be registered", ErrCorrupt, tag&idMask)
	case c == &none:
		if err := decodeExact(x, rest); err != nil {
			return err
		}
		_, err := checkVector(x, nil)
		return err
	case len(rest) < scaleBytes:
		return ErrCorrupt
	}
	scale, body := binary.LittleEndian.Uint32(rest), rest[scaleBytes:]
	if scale == 0 && len(body) == 0 {
		clear(x)
		return nil
	}
	if scale == 0 || scale > largestScale || len(body) == 0 || len(x) == 0 {
		return ErrCorrupt
	}
	y := floatPool.get(len(x))
	defer y.release()
	if err := c.Decode(y.values, body, Params{Key: Key(key, forCodec), Unbiased: tag&unbiasedFlag != 0}); err != nil {
		return err
	}
	reconstruct(x, y.values, tag, scale, key)
	return nil
}
