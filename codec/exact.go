package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/laconic-ml/laconic/codec/internal/coder"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// none sends every bit of the vector, whatever the budget. It has no functions of its own, since it
// must see the vector before it is narrowed to float32.
var none = Codec{
	Name: "none", ID: 0, HasUnbiased: true,
	Distortion: func(int, Params) (float64, bool) { return 0, true },
}

// The first byte of an exact vector says how its values are stored.
const (
	exactFloat64 = iota
	exactFloat32
	// exactIntegers is an exponent, and then integers to multiply by that power of two.
	exactIntegers
	// exactSparse is the set of the values that are not zero, and then those in one of the forms above.
	exactSparse
)

var floatBytes = [...]int{exactFloat64: 8, exactFloat32: 4}

// longExact is the length from which exact integers get the quick code. They range widely, so its tables are large.
const longExact = 1 << 11

// AppendExact appends a lossless code for x, but not its length. Vectors that are mostly zeros, or
// hold only float32 values, or small integers times one power of two, take little room. No vector takes
// more than 8 bytes a value and one more. Only the sign of a zero may be lost.
func AppendExact(dst []byte, x []float64) []byte { return appendExact(dst, x) }

// DecodeExact fills x from the whole of a code that [AppendExact] wrote for as many values.
func DecodeExact(x []float64, code []byte) error { return decodeExact(x, code) }

// exactForms says which forms can hold a vector.
type exactForms struct {
	zeros int
	// floats is the smaller of the float forms that holds it.
	floats uint8
	// If integers is set, every value is an int32 times 2^unit.
	integers bool
	unit     int
}

// formsChunk is how many values are looked at before asking whether only float64 can hold them.
const formsChunk = 256

func formsOf[T Float](x []T) exactForms {
	const fractionBits, integerBits = 52, 31
	var f exactForms
	for _, v := range x {
		f.zeros += 1 - kernel.CountOf(float64(v))
	}
	var notFloat32 uint64
	// The places of the lowest and highest bits of any value, counted as float64 exponents are.
	lowest, highest := math.MaxInt, 0
	for chunk := range slices.Chunk(x, formsChunk) {
		for _, v := range chunk {
			if v == 0 {
				continue
			}
			pattern := math.Float64bits(float64(v))
			notFloat32 |= pattern ^ math.Float64bits(float64(float32(v)))
			exponent := int(pattern >> fractionBits & 0x7ff)
			lowest, highest = min(lowest, exponent-fractionBits+bits.TrailingZeros64(pattern|1<<fractionBits)), max(highest, exponent)
		}
		if notFloat32 != 0 && highest-lowest >= integerBits {
			return f
		}
	}
	if notFloat32 == 0 {
		f.floats = exactFloat32
	}
	lowest = min(lowest, max(highest, 1023))
	// Subnormals, infinities and NaN have exponents at the ends of the range.
	f.integers, f.unit = lowest > 0 && highest < 0x7fe && highest-lowest < integerBits, lowest-1023
	return f
}

func appendExact[T Float](dst []byte, x []T) []byte {
	start, f := len(dst), formsOf(x)
	// The integer code makes zeros cheap by itself, unless there is little else.
	sparse := f.zeros > 2+len(x)/32
	if f.integers {
		sparse = len(x) >= longExact && f.zeros > len(x)-len(x)/8
	}
	values := x
	if sparse {
		places, n := make([]uint32, len(x)-f.zeros+1), 0
		values = make([]T, len(places))
		for i, v := range x {
			places[n], values[n] = uint32(i), v
			n += kernel.CountOf(float64(v))
		}
		places, values = places[:n], values[:n]
		dst = coder.AppendSection(append(dst, exactSparse), AppendSet(nil, places))
	}
	if f.integers {
		dst = appendMultiples(dst, values, f.unit)
	} else {
		dst = appendFloats(dst, values, f.floats)
	}
	if len(dst)-start > 1+len(x)*floatBytes[f.floats] {
		return appendFloats(dst[:start], x, f.floats)
	}
	return dst
}

func appendMultiples[T Float](dst []byte, x []T, unit int) []byte {
	integers, perUnit := integerPool.get(len(x)), math.Ldexp(1, -unit)
	defer integers.release()
	for i, v := range x {
		integers.values[i] = int32(float64(v) * perUnit)
	}
	return coder.AppendIntegers(binary.AppendVarint(append(dst, exactIntegers), int64(unit)), integers.values, len(x) >= longExact)
}

func appendFloats[T Float](dst []byte, x []T, form uint8) []byte {
	start := len(dst) + 1
	dst = append(slices.Grow(dst, 1+len(x)*floatBytes[form]), form)[:start+len(x)*floatBytes[form]]
	body := dst[start:]
	if form == exactFloat32 {
		for i, v := range x {
			binary.LittleEndian.PutUint32(body[4*i:4*i+4], math.Float32bits(float32(v)))
		}
		return dst
	}
	for i, v := range x {
		binary.LittleEndian.PutUint64(body[8*i:8*i+8], math.Float64bits(float64(v)))
	}
	return dst
}

func decodeExact[T Float](x []T, code []byte) error {
	if len(code) == 0 || code[0] != exactSparse {
		return decodeDense(x, code)
	}
	set, rest, err := coder.Section(code[1:])
	if err != nil {
		return err
	}
	places, err := DecodeSet(set, len(x))
	if err != nil {
		return err
	}
	values := make([]T, len(places))
	if err := decodeDense(values, rest); err != nil {
		return err
	}
	clear(x)
	for i, place := range places {
		x[place] = values[i]
	}
	return nil
}

func decodeDense[T Float](x []T, code []byte) error {
	if len(code) == 0 {
		return ErrCorrupt
	}
	switch form, body := code[0], code[1:]; {
	case form == exactIntegers:
		unit, used := binary.Varint(body)
		if used <= 0 || unit < -1022 || unit > 1023 {
			return ErrCorrupt
		}
		integers, scale := integerPool.get(len(x)), math.Ldexp(1, int(unit))
		defer integers.release()
		if err := coder.DecodeIntegers(integers.values, body[used:]); err != nil {
			return err
		}
		for i, v := range integers.values {
			x[i] = T(float64(v) * scale)
		}
	case form == exactFloat32 && len(body) == 4*len(x):
		for i := range x {
			x[i] = T(math.Float32frombits(binary.LittleEndian.Uint32(body[4*i : 4*i+4])))
		}
	case form == exactFloat64 && len(body) == 8*len(x):
		for i := range x {
			x[i] = T(math.Float64frombits(binary.LittleEndian.Uint64(body[8*i : 8*i+8])))
		}
	default:
		return ErrCorrupt
	}
	return nil
}

// AppendSet appends a lossless code for a set of numbers, which are given in rising order.
// It codes the gaps between them, and so takes about the entropy of the set.
func AppendSet(dst []byte, members []uint32) []byte {
	gaps := integerPool.get(len(members))
	defer gaps.release()
	next := uint32(0)
	for i, member := range members {
		gaps.values[i], next = int32(member-next), member+1
	}
	// The quick code wastes a bit on each wide gap, so a set whose gaps are mostly wide must be longer to get it.
	const wideGap, longSet = 64, 4 * longExact
	quick := len(members) >= longSet || (len(members) >= longExact && int(next) < wideGap*len(members))
	return coder.AppendIntegers(binary.AppendUvarint(dst, uint64(len(members))), gaps.values, quick)
}

// DecodeSet returns the members, all below total, from the whole of a code that [AppendSet] wrote.
func DecodeSet(code []byte, total int) ([]uint32, error) {
	n, rest, err := coder.Uvarint(code, min(total, MaxLength))
	if err != nil {
		return nil, err
	}
	gaps := integerPool.get(n)
	defer gaps.release()
	if err := coder.DecodeIntegers(gaps.values, rest); err != nil {
		return nil, err
	}
	members, next := make([]uint32, n), uint64(0)
	for i, gap := range gaps.values {
		member := next + uint64(uint32(gap))
		if member >= min(uint64(total), 1<<32) {
			return nil, ErrCorrupt
		}
		members[i], next = uint32(member), member+1
	}
	return members, nil
}
