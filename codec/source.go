package codec

import (
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// checkVector returns the largest magnitude in x, or the reason why x cannot be encoded.
func checkVector[T Float](x, decoded []T) (largest float64, err error) {
	if len(x) > MaxLength {
		return 0, fmt.Errorf("%w: it has %d values, and the limit is %d", ErrTooLong, len(x), MaxLength)
	}
	if decoded != nil && len(decoded) != len(x) {
		return 0, fmt.Errorf("there is room for %d decoded values, but the vector has %d", len(decoded), len(x))
	}
	switch x := any(x).(type) {
	case []float32:
		largest = float64(kernel.MaxAbs32(x))
	case []float64:
		largest = kernel.MaxAbs64(x)
	}
	if largest <= math.MaxFloat64 {
		return largest, nil
	}
	i := slices.IndexFunc(x, func(v T) bool { return v-v != 0 })
	return 0, fmt.Errorf("value %d is %v: %w", i, x[i], ErrNotFinite)
}

// source is a vector on its way to a codec. It is held as float32, divided by 2^exponent so that
// its largest magnitude is from 1 to 2, whatever its type and size were.
type source struct {
	*buffer[float32]
	exponent int
	rotated  bool
}

func newSource[T Float](x []T, largest float64) source {
	s := source{buffer: floatPool.get(len(x))}
	switch x := any(x).(type) {
	case []float32:
		s.exponent = max(math.Ilogb(largest), -126)
		kernel.Scale32(s.values, x, float32(math.Ldexp(1, -s.exponent)))
	case []float64:
		s.exponent = max(math.Ilogb(largest), -1022)
		kernel.Narrow(s.values, x, math.Ldexp(1, -s.exponent))
	}
	return s
}

// attempt is one codec's work on a source.
type attempt struct {
	tag  uint8
	body *buffer[byte]
	y    *buffer[float32]
	gain float64
}

func (a attempt) release() {
	a.body.release()
	a.y.release()
}

// encode runs a codec. It rotates the source for good, so unrotated codecs must come first.
func (s *source) encode(c *Codec, o Options) attempt {
	p := o.params(c, len(s.values))
	c = c.formFor(len(s.values), p)
	a := attempt{tag: c.ID, body: bytePool.get(p.Bytes + 16), y: floatPool.get(len(s.values))}
	if p.Unbiased {
		a.tag |= unbiasedFlag
	}
	if p.Rotated {
		a.tag |= rotatedFlag
		if !s.rotated {
			rotate(s.values, Key(o.Key, forRotation))
			s.rotated = true
		}
	}
	a.body.values, a.gain = c.Encode(a.body.values[:0], a.y.values, s.values, p)
	return a
}

// reconstruct turns a codec's vector y, which it overwrites, into the receiver's x.
func reconstruct[T Float](x []T, y []float32, tag uint8, packed uint32, key uint64) {
	if tag&rotatedFlag != 0 {
		unrotate(y, Key(key, forRotation))
	}
	scale, largest := unpackScale(packed), math.MaxFloat64
	switch x := any(x).(type) {
	case []float32:
		largest = math.MaxFloat32
		// A product of two float32 values is exact in float64, so both ways round once, to the same bits.
		if narrow := float32(scale); float64(narrow) == scale {
			kernel.Scale32(x, y, narrow)
			break
		}
		for i, v := range y {
			x[i] = float32(float64(v) * scale)
		}
	case []float64:
		kernel.Widen(x, y, scale)
	}
	// Rounding can carry a value that was near the top of its type's range over it.
	if scale > largest*0x1p-64 {
		for i, v := range x {
			x[i] = max(-T(largest), min(v, T(largest)))
		}
	}
}

// fittedGain returns the gain for a quantized vector y of x. It leaves the least error or, if x has been
// rotated at random, it can make the result unbiased (Vargaftik et al., "EDEN", 2022).
func fittedGain(y, x []float32, unbiased bool) float64 {
	xx, xy, yy := kernel.Moments32(x, y)
	switch {
	case xy <= 0:
		return 0
	case unbiased:
		return xx / xy
	}
	return xy / yy
}

// fittedDistortion returns the NMSE of fittedGain's result, from that of the least-error gain.
func fittedDistortion(leastError float64, unbiased bool) float64 {
	if unbiased {
		return leastError / (1 - leastError)
	}
	return leastError
}

func sumOfSquares(x []float32) float64 {
	xx, _, _ := kernel.Moments32(x, x)
	return xx
}

// squaredError returns |x - gain y|^2.
func squaredError(x, y []float32, gain float64) float64 {
	sum := 0.0
	for i, v := range y[:len(x)] {
		e := float64(x[i]) - gain*float64(v)
		sum += e * e
	}
	return sum
}
