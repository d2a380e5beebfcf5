package tensorfile

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Float is what holds a tensor's values in memory: float64 for [Float64], and float32 for the narrower floats.
type Float interface{ float32 | float64 }

var nativeBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// Load sets x from as many of a float tensor's values.
func Load[T Float](t *Tensor, x []T, raw []byte) {
	if t.Type.Bytes() > 2 {
		copy(bytesOf(x), raw)
		swapIf(t.BigEndian != nativeBigEndian, bytesOf(x), t.Type.Bytes())
		return
	}
	if t.BigEndian {
		raw = slices.Clone(raw)
		swapIf(true, raw, 2)
	}
	if t.Type == Float16 {
		kernel.FromFloat16(any(x).([]float32), raw)
	} else {
		kernel.FromBFloat16(any(x).([]float32), raw)
	}
}

// Store is the reverse of Load, for finite values. It rounds each to the nearest finite value of the type.
func Store[T Float](t *Tensor, raw []byte, x []T) {
	swap := t.BigEndian
	switch t.Type {
	case Float16:
		kernel.ToFloat16(raw, any(x).([]float32))
	case BFloat16:
		kernel.ToBFloat16(raw, any(x).([]float32))
	default:
		copy(raw, bytesOf(x))
		swap = t.BigEndian != nativeBigEndian
	}
	swapIf(swap, raw, t.Type.Bytes())
}

// RowMajor returns all of a tensor's values, given in the file's order, with the last index varying fastest.
func RowMajor[T Float](t *Tensor, x []T) []T {
	if !t.fortranOrder {
		return x
	}
	return reverseAxes(x, t.Shape)
}

// FileOrder is the reverse of RowMajor.
func FileOrder[T Float](t *Tensor, x []T) []T {
	if !t.fortranOrder {
		return x
	}
	shape := slices.Clone(t.Shape)
	slices.Reverse(shape)
	return reverseAxes(x, shape)
}

// reverseAxes copies an array whose first index varies fastest into one whose last index does.
func reverseAxes[T Float](x []T, shape []int64) []T {
	out := make([]T, len(x))
	for from, value := range x {
		rest, to := int64(from), int64(0)
		for _, extent := range shape {
			rest, to = rest/extent, to*extent+rest%extent
		}
		out[to] = value
	}
	return out
}

func bytesOf[T Float](x []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*int(unsafe.Sizeof(x[0])))
}

func swapIf(swap bool, raw []byte, width int) {
	if swap {
		for value := range slices.Chunk(raw, width) {
			slices.Reverse(value)
		}
	}
}
