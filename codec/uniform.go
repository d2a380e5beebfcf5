package codec

import (
	"math"

	"github.com/laconic-ml/laconic/codec/internal/coder"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// uniform rounds to evenly spaced levels that span the largest magnitude. Its unbiased form rounds
// up or down at random.
var uniform = uniformCodec("uniform", 6, false)

// nearDemocratic is uniform after a rotation, which brings the largest magnitude down to a few times
// the root mean square (Saha, Pilanci and Goldsmith, 2022).
var nearDemocratic = uniformCodec("near-democratic", 5, true)

func uniformCodec(name string, id uint8, rotated bool) Codec {
	return Codec{
		Name: name, ID: id, Rotated: rotated, HasUnbiased: true,
		Encode: func(dst []byte, y, x []float32, p Params) ([]byte, float64) {
			return encodeUniform(dst, y, x, share(p.Bytes, len(x), MaxBits), p)
		},
		Decode: func(y []float32, body []byte, p Params) error {
			return decodeUniform(y, body, share(len(body), len(y), MaxBits), p)
		},
		Distortion: func(n int, p Params) (float64, bool) {
			return uniformDistortion(share(p.Bytes, n, MaxBits), gaussianPeak(n), p.Unbiased), false
		},
	}
}

// uniformLevels is a set of 2^width levels, which lie within [-1, 1] at the odd multiples of 1/span.
type uniformLevels struct{ top, span float32 }

// newUniformLevels centres the levels in equal cells or, if they are to be unbiased, puts the outer ones at ±1.
func newUniformLevels(width uint, unbiased bool) uniformLevels {
	top := float32(int(1)<<width - 1)
	if unbiased {
		return uniformLevels{top, top}
	}
	return uniformLevels{top, top + 1}
}

func (l uniformLevels) value(code uint64) float32 { return (float32(2*int32(code)) - l.top) / l.span }

// eachCoded clears y and visits the coordinates that get bits. If some get none, an unbiased
// code must choose the others at random.
func eachCoded(y []float32, runs [2]run, p Params, visit func(i int, width uint, l uniformLevels)) {
	clear(y)
	if p.Unbiased && runs[1].width == 0 {
		for i := range randomSubset(len(y), runs[0].to, p.Key) {
			visit(i, 1, newUniformLevels(1, true))
		}
		return
	}
	for _, r := range runs {
		l := newUniformLevels(r.width, p.Unbiased)
		for i := r.from; i < r.to && r.width > 0; i++ {
			visit(i, r.width, l)
		}
	}
}

func encodeUniform(dst []byte, y, x []float32, runs [2]run, p Params) ([]byte, float64) {
	largest := float64(kernel.MaxAbs32(x))
	w := coder.BitWriter{Bytes: dst}
	g := generator(Key(p.Key, forRounding))
	eachCoded(y, runs, p, func(i int, width uint, l uniformLevels) {
		rounding := 0.5
		if p.Unbiased {
			rounding = g.uniform()
		}
		position := (float64(x[i])/largest*float64(l.span)+float64(l.top))/2 + rounding
		code := uint64(min(int(position), int(l.top)))
		w.Write(code, width)
		y[i] = l.value(code)
	})
	if p.Unbiased && runs[1].width == 0 {
		largest *= float64(len(x)) / float64(runs[0].to)
	}
	return w.Close(), largest
}

func decodeUniform(y []float32, body []byte, runs [2]run, p Params) error {
	r := coder.BitReader{Bytes: body}
	eachCoded(y, runs, p, func(i int, width uint, l uniformLevels) { y[i] = l.value(r.Read(width)) })
	return r.Close()
}

// gaussianPeak returns the typical largest magnitude among n standard Gaussians.
func gaussianPeak(n int) float64 { return max(1, math.Sqrt2*math.Erfcinv(0.56/float64(n))) }

// uniformDistortion estimates the NMSE of a Gaussian-like vector whose largest magnitude is peak
// times its root mean square.
func uniformDistortion(runs [2]run, peak float64, unbiased bool) float64 {
	if unbiased && runs[1].width == 0 {
		return peak*peak*float64(runs[1].to)/float64(runs[0].to) - 1
	}
	return meanOverRuns(runs, func(width uint) float64 {
		spacing := 2 * peak / float64(newUniformLevels(width, unbiased).span)
		switch {
		case width == 0:
			return 1
		case width == 1 && unbiased:
			return peak*peak - 1
		case width == 1:
			return 1 - spacing*math.Sqrt(2/math.Pi) + spacing*spacing/4
		case unbiased:
			return spacing * spacing / 6
		}
		return spacing * spacing / 12
	})
}
