package codec

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/codec/internal/coder"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// fast rotates the vector, which makes its coordinates Gaussian, and rounds each to the nearest
// Lloyd-Max level. It is EDEN (Vargaftik et al., 2022) and, at one bit, DRIVE (2021).
var fast = Codec{
	Name: "fast", ID: 2, Rotated: true, HasUnbiased: true,
	Encode: func(dst []byte, y, x []float32, p Params) ([]byte, float64) {
		return encodeLevels(dst, y, x, share(p.Bytes, len(x), MaxBits)), fittedGain(y, x, p.Unbiased)
	},
	Decode: func(y []float32, body []byte, _ Params) error {
		return decodeLevels(y, body, share(len(body), len(y), MaxBits))
	},
	Distortion: func(n int, p Params) (float64, bool) {
		return fittedDistortion(meanOverRuns(share(p.Bytes, n, MaxBits), levelError), p.Unbiased), false
	},
}

// sign sends the signs and their best scale, the mean magnitude (Karimireddy et al., 2019). It uses
// one bit a coordinate at most. Its unbiased form draws each sign at random.
var sign = Codec{
	Name: "sign", ID: 8, HasUnbiased: true,
	Encode: func(dst []byte, y, x []float32, p Params) ([]byte, float64) {
		runs := share(p.Bytes, len(x), 1)
		if p.Unbiased {
			return encodeUniform(dst, y, x, runs, p)
		}
		return encodeLevels(dst, y, x, runs), fittedGain(y, x, false)
	},
	Decode: func(y []float32, body []byte, p Params) error {
		runs := share(len(body), len(y), 1)
		if p.Unbiased {
			return decodeUniform(y, body, runs, p)
		}
		return decodeLevels(y, body, runs)
	},
	Distortion: func(n int, p Params) (float64, bool) {
		runs := share(p.Bytes, n, 1)
		switch {
		case p.Unbiased:
			return uniformDistortion(runs, gaussianPeak(n), true), false
		case p.Rotated || 8*p.Bytes < n:
			return meanOverRuns(runs, levelError), false
		}
		return 1 - 1/float64(n), true
	},
}

// chunk is the number of values that a kernel is given at a time, so that they stay in the nearest cache.
const chunk = 2048

// encodeLevels rounds x, divided by its root mean square, to the levels for a standard Gaussian.
// A value's code is twice the index of its positive level, plus 1 if it is negative.
func encodeLevels(dst []byte, y, x []float32, runs [2]run) []byte {
	deviation := float32(math.Sqrt(sumOfSquares(x) / float64(len(x))))
	w := coder.BitWriter{Bytes: dst}
	for _, r := range runs {
		x, y := x[r.from:r.to], y[r.from:r.to]
		switch {
		case r.width == 0 || len(x) == 0:
			clear(y)
		case r.width <= 4:
			var q kernel.Levels
			levels := positiveLevels(r.width)
			copy(q.Values[:], levels)
			for i := range q.Bounds {
				q.Bounds[i] = float32(math.Inf(1))
				if i+1 < len(levels) {
					q.Bounds[i] = (levels[i] + levels[i+1]) / 2 * deviation
				}
			}
			var codes [chunk]uint8
			for part := range slices.Chunk(x, chunk) {
				kernel.NearestLevels(codes[:len(part)], y[:len(part)], part, &q)
				w.WriteCodes(codes[:len(part)], r.width)
				y = y[len(part):]
			}
		default:
			levels := positiveLevels(r.width)
			for i, v := range x {
				code := nearestLevel(levels, v/deviation)
				w.Write(code, r.width)
				y[i] = level(levels, code)
			}
		}
	}
	return w.Close()
}

// nearestLevel returns the code for z, by a binary search without branches.
func nearestLevel(levels []float32, z float32) uint64 {
	twice, at := 2*float32(math.Abs(float64(z))), 0
	for step := len(levels) / 2; step > 0; step /= 2 {
		at += step & int(int32(math.Float32bits(levels[at+step-1]+levels[at+step]-twice))>>31)
	}
	return uint64(at)<<1 | uint64(math.Float32bits(z)>>31)
}

func level(levels []float32, code uint64) float32 {
	return math.Float32frombits(math.Float32bits(levels[code>>1]) | uint32(code)<<31)
}

func decodeLevels(y []float32, body []byte, runs [2]run) error {
	in := coder.BitReader{Bytes: body}
	for _, r := range runs {
		y := y[r.from:r.to]
		switch {
		case r.width == 0 || len(y) == 0:
			clear(y)
		case r.width <= 4:
			kernel.UnpackLevels(y, body, in.Skip(len(y)*int(r.width)), int(r.width), positiveLevels(r.width))
		default:
			levels := positiveLevels(r.width)
			for i := range y {
				y[i] = level(levels, in.Read(r.width))
			}
		}
	}
	return in.Close()
}
