package kernel

import (
	"encoding/binary"
	"math"
)

// These kernels convert between float32 and little-endian floats of 16 bits. Narrowing takes finite values,
// rounds them to the nearest, with ties to even, and stops at the largest finite value instead of overflowing.

const (
	largestFloat16  = 65504
	largestBFloat16 = 0x1.fep127
)

// FromFloat16 sets x from IEEE 754 half-precision values.
func FromFloat16(x []float32, src []byte) { fromFloat16(x, src[:2*len(x)]) }

func fromFloat16Portable(x []float32, src []byte) {
	for i := range x {
		h := uint32(binary.LittleEndian.Uint16(src[2*i:]))
		// Multiplying corrects the exponent's bias, for subnormal values too.
		size := math.Float32bits(math.Float32frombits(h&0x7fff<<13) * 0x1p112)
		if h&0x7c00 == 0x7c00 {
			size |= 0xff << 23
		}
		x[i] = math.Float32frombits(size | h>>15<<31)
	}
}

// ToFloat16 writes x as IEEE 754 half-precision values.
func ToFloat16(dst []byte, x []float32) { toFloat16(dst[:2*len(x)], x) }

func toFloat16Portable(dst []byte, x []float32) {
	const leastNormal, biasChange = 0x1p-14, (127 - 15) << 23
	for i, v := range x {
		size := min(math.Float32bits(v)&^signBit32, math.Float32bits(largestFloat16))
		h := (size - biasChange + 0xfff + size>>13&1) >> 13
		if size < math.Float32bits(leastNormal) {
			// Near a half, float32 values are as far apart as subnormal float16 values are.
			h = math.Float32bits(math.Float32frombits(size)+0.5) - math.Float32bits(0.5)
		}
		binary.LittleEndian.PutUint16(dst[2*i:], uint16(h|math.Float32bits(v)>>31<<15))
	}
}

// FromBFloat16 sets x from bfloat16 values, which are the top halves of float32 values.
func FromBFloat16(x []float32, src []byte) { fromBFloat16(x, src[:2*len(x)]) }

func fromBFloat16Portable(x []float32, src []byte) {
	for i := range x {
		x[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(src[2*i:])) << 16)
	}
}

// ToBFloat16 writes x as bfloat16 values.
func ToBFloat16(dst []byte, x []float32) { toBFloat16(dst[:2*len(x)], x) }

func toBFloat16Portable(dst []byte, x []float32) {
	for i, v := range x {
		word := math.Float32bits(max(-largestBFloat16, min(v, largestBFloat16)))
		binary.LittleEndian.PutUint16(dst[2*i:], uint16((word+0x7fff+word>>16&1)>>16))
	}
}
