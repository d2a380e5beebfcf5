package codec

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/laconic-ml/laconic/codec/internal/coder"
)

// trellis rotates the vector and applies entropy-coded trellis quantization (Marcellin and Fischer,
// 1990; Fischer and Wang, 1991). Each coordinate becomes an integer whose parity is dictated by a
// machine of 32 states, which the integers before it drive. The encoder finds the nearest such sequence
// by Viterbi's algorithm. The parity then costs nothing to send, and the error is 1.08 times Shannon's bound.
//
// Its body is the number of coordinates left out at the end, the model's dial, and the range-coded integers.
// Long vectors get another form, [longTrellis].
var trellis = singleTrellis.codec(1)

// A trellisForm is a machine and a code for its integers. The forms share the model and the search for the budget.
type trellisForm struct {
	// loss is the ratio of the error to Shannon's bound.
	loss float64
	// header is the usual number of bytes in a body beyond the integers' information.
	header int
	// gaps gives, for a rate, how many bits it is above the nominal rate of the model that yields it.
	gaps []point
	// slack returns how many bytes of the budget for n values at this rate may be left unused, and aim is
	// the share of those that the first try leaves.
	slack func(n int, rate float64) float64
	aim   float64

	appendIntegers func(dst []byte, y, x []float32, deviation float64, variance dial) []byte
	decodeIntegers func(y []float32, body []byte, variance dial) error
}

var singleTrellis = trellisForm{
	loss: 1.085, header: 4,
	gaps:           []point{{0.5, 0.049}, {0.75, 0.095}, {1, 0.156}, {1.5, 0.28}, {2, 0.358}, {3, 0.433}, {4, 0.455}, {6, 0.462}},
	slack:          func(n int, _ float64) float64 { return slackFor(n, Params{}) },
	appendIntegers: appendSingle, decodeIntegers: decodeSingle,
}

const (
	// Below lowestRate the model collapses to zeros, so fewer coordinates are coded, at this rate.
	lowestRate = 0.5
	// trellisStep is the spacing of the integers, in units of the root mean square error.
	trellisStep = 1.5
)

func (f *trellisForm) codec(id uint8) Codec {
	return Codec{
		Name: "trellis", ID: id, Rotated: true, HasUnbiased: true, MinBytes: 8, Encode: f.encode, Decode: f.decode,
		Distortion: func(n int, p Params) (float64, bool) {
			coded, rate := f.plan(n, p)
			leastError := 1 - float64(coded)/float64(n)*(1-f.loss*shannon(rate))
			return fittedDistortion(leastError, p.Unbiased), false
		},
	}
}

// plan returns how many coordinates to code, and the bits for each.
func (f *trellisForm) plan(n int, p Params) (coded int, rate float64) {
	rate = 8 * float64(p.Bytes-f.header) / float64(n)
	if p.Soft {
		rate = p.bits(n)
	}
	if p.Tolerance > 0 {
		rate = min(rate, math.Log2(f.loss/p.Tolerance)/2)
	}
	if rate >= 0.95*lowestRate {
		return n, min(rate, MaxBits)
	}
	return max(1, int(float64(n)*rate/lowestRate)), lowestRate
}

// varianceFor returns the model whose code takes about this many bits a coordinate.
func (f *trellisForm) varianceFor(rate float64) dial {
	return dialFor((1/shannon(rate-interpolate(rate, f.gaps)) - 1) / (trellisStep * trellisStep))
}

func (f *trellisForm) encode(dst []byte, y, x []float32, p Params) ([]byte, float64) {
	coded, rate := f.plan(len(x), p)
	energy := sumOfSquares(x[:coded])
	if energy == 0 {
		return dst, 0
	}
	dst = binary.AppendUvarint(dst, uint64(len(x)-coded))
	clear(y[coded:])
	quantize := func(dst []byte, y []float32, variance dial) []byte {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(variance-leastVariance))
		return f.appendIntegers(dst, y[:coded], x[:coded], math.Sqrt(energy/float64(coded)), variance)
	}
	if p.Soft {
		return quantize(dst, y, f.varianceFor(rate)), fittedGain(y, x, p.Unbiased)
	}

	s := search{
		lowest: leastVariance, highest: mostVariance,
		slope: float64(coded) / 16, limit: float64(p.Bytes - uvarintLength(len(x)-coded)), slack: f.slack(coded, rate),
	}
	s.guess = f.varianceFor(rate - 8*f.aim*s.slack/float64(coded))
	if p.Tolerance > 0 && rate < 8*float64(p.Bytes-f.header)/float64(len(x)) {
		s.highest = s.guess
	}
	// The length is a rough function of the model, so keep the best of all the tries that fit.
	body, start := bytePool.get(0), len(dst)
	defer body.release()
	errorOf := func(y []float32) float64 { return squaredError(x[:coded], y, fittedGain(y[:coded], x[:coded], false)) }
	s.run(func(variance dial) float64 {
		first, trial := len(dst) == start, y
		if !first {
			spare := floatPool.get(coded)
			defer spare.release()
			trial = spare.values
		}
		body.values = quantize(body.values[:0], trial, variance)
		if float64(len(body.values)) <= s.limit && (first || errorOf(trial) < errorOf(y)) {
			dst = append(dst[:start], body.values...)
			copy(y, trial)
		}
		return float64(len(body.values))
	})
	if len(dst) == start {
		return dst, 0
	}
	return dst, fittedGain(y, x, p.Unbiased)
}

func uvarintLength(v int) int { return (bits.Len(uint(v)|1) + 6) / 7 }

func (f *trellisForm) decode(y []float32, body []byte, _ Params) error {
	omitted, body, err := coder.Uvarint(body, len(y))
	if err != nil || len(body) < 2 {
		return ErrCorrupt
	}
	variance := leastVariance + dial(binary.LittleEndian.Uint16(body))
	if variance > mostVariance {
		return ErrCorrupt
	}
	clear(y[len(y)-omitted:])
	return f.decodeIntegers(y[:len(y)-omitted], body[2:], variance)
}
