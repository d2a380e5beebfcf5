package kernel

import "math"

//go:generate go run -C _generate ./codec -out ../codec_amd64.s -stubs ../codec_stubs_amd64.go -pkg kernel

const signBit32 = 1 << 31

// MaxAbs32 returns the largest magnitude in x, which is NaN or infinite if any value is.
func MaxAbs32(x []float32) float32 { return maxAbs32(x) }

func maxAbs32Portable(x []float32) float32 {
	var largest uint32
	for _, v := range x {
		largest = max(largest, math.Float32bits(v)&^signBit32)
	}
	return math.Float32frombits(largest)
}

// MaxAbs64 is [MaxAbs32] for float64.
func MaxAbs64(x []float64) float64 { return maxAbs64(x) }

func maxAbs64Portable(x []float64) float64 {
	var largest uint64
	for _, v := range x {
		largest = max(largest, math.Float64bits(v)&^(1<<63))
	}
	return math.Float64frombits(largest)
}

// Scale32 sets dst to c x.
func Scale32(dst, x []float32, c float32) { scale32(dst, x[:len(dst)], c) }

func scale32Portable(dst, x []float32, c float32) {
	for i, v := range x[:len(dst)] {
		dst[i] = v * c
	}
}

// Narrow sets dst to c x, rounded to float32.
func Narrow(dst []float32, x []float64, c float64) { narrow(dst, x[:len(dst)], c) }

func narrowPortable(dst []float32, x []float64, c float64) {
	for i, v := range x[:len(dst)] {
		dst[i] = float32(v * c)
	}
}

// Widen sets dst to c x.
func Widen(dst []float64, x []float32, c float64) { widen(dst, x[:len(dst)], c) }

func widenPortable(dst []float64, x []float32, c float64) {
	for i, v := range x[:len(dst)] {
		dst[i] = float64(v) * c
	}
}

// Moments32 returns x.x, x.y and y.y, to about the precision of float32.
func Moments32(x, y []float32) (xx, xy, yy float64) { return moments32(x, y[:len(x)]) }

func moments32Portable(x, y []float32) (xx, xy, yy float64) {
	for i, v := range y[:len(x)] {
		a, b := float64(x[i]), float64(v)
		xx += a * a
		xy += a * b
		yy += b * b
	}
	return xx, xy, yy
}
