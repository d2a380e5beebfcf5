package codec

import (
	"encoding/binary"
	"math"

	"github.com/laconic-ml/laconic/codec/internal/coder"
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
	exactIntegers
	// exactSparse is the set of the values that are not zero, and then those in one of the forms above.
	exactSparse
)

// AppendExact appends a lossless code for x, but not its length. Vectors that are mostly zeros, or
// hold only small integers or float32 values, take little room; no vector takes more than 8 bytes
// a value and one more.
func AppendExact(dst []byte, x []float64) []byte { return appendExact(dst, x) }

// DecodeExact fills x from the whole of a code that [AppendExact] wrote for as many values.
func DecodeExact(x []float64, code []byte) error { return decodeExact(x, code) }

// exactForm returns the smallest form that holds every value, and the number of zeros.
func exactForm[T Float](x []T) (form uint8, zeros int) {
	var notInteger, notFloat32 uint64
	for _, value := range x {
		v := float64(value)
		pattern := math.Float64bits(v)
		notInteger |= pattern ^ math.Float64bits(float64(int32(v)))
		notFloat32 |= pattern ^ math.Float64bits(float64(float32(v)))
		if pattern == 0 {
			zeros++
		}
	}
	switch {
	case notInteger == 0:
		return exactIntegers, zeros
	case notFloat32 == 0:
		return exactFloat32, zeros
	}
	return exactFloat64, zeros
}

func appendExact[T Float](dst []byte, x []T) []byte {
	start := len(dst)
	form, zeros := exactForm(x)
	// The integer code makes zeros cheap by itself, unless there is little else.
	sparse := zeros > 2+len(x)/32
	if form == exactIntegers {
		sparse = len(x) >= coder.TabledFrom && zeros > len(x)-len(x)/8
	}
	if sparse {
		places, values := make([]uint32, 0, len(x)-zeros), make([]T, 0, len(x)-zeros)
		for i, v := range x {
			if math.Float64bits(float64(v)) != 0 {
				places, values = append(places, uint32(i)), append(values, v)
			}
		}
		dst = appendDense(coder.AppendSection(append(dst, exactSparse), AppendSet(nil, places)), values, form)
	} else {
		dst = appendDense(dst, x, form)
	}
	if len(dst)-start > 1+8*len(x) {
		return appendDense(dst[:start], x, exactFloat64)
	}
	return dst
}

func appendDense[T Float](dst []byte, x []T, form uint8) []byte {
	switch dst = append(dst, form); form {
	case exactIntegers:
		integers := integerPool.get(len(x))
		defer integers.release()
		for i, v := range x {
			integers.values[i] = int32(v)
		}
		return coder.AppendIntegers(dst, integers.values, true)
	case exactFloat32:
		for _, v := range x {
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v)))
		}
	default:
		for _, v := range x {
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(v)))
		}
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
		integers := integerPool.get(len(x))
		defer integers.release()
		if err := coder.DecodeIntegers(integers.values, body); err != nil {
			return err
		}
		for i, v := range integers.values {
			x[i] = T(v)
		}
	case form == exactFloat32 && len(body) == 4*len(x):
		for i := range x {
			x[i] = T(math.Float32frombits(binary.LittleEndian.Uint32(body[4*i:])))
		}
	case form == exactFloat64 && len(body) == 8*len(x):
		for i := range x {
			x[i] = T(math.Float64frombits(binary.LittleEndian.Uint64(body[8*i:])))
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
	return coder.AppendIntegers(binary.AppendUvarint(dst, uint64(len(members))), gaps.values, true)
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
