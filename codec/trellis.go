package codec

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/laconic-ml/laconic/codec/internal/coder"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// trellis rotates the vector and applies entropy-coded trellis quantization (Marcellin and Fischer,
// 1990; Fischer and Wang, 1991). Each coordinate becomes an integer whose parity is dictated by a
// machine of 32 states, which the integers before it drive. The encoder finds the nearest such sequence
// by Viterbi's algorithm. The parity then costs nothing to send, and the error is 1.08 times Shannon's bound.
//
// Its body is the number of coordinates left out at the end, the model's dial, and the range-coded integers.
var trellis = Codec{
	Name: "trellis", ID: 1, Rotated: true, HasUnbiased: true, MinBytes: 8,
	Encode: encodeTrellis, Decode: decodeTrellis,
	Distortion: func(n int, p Params) (float64, bool) {
		coded, rate := trellisPlan(n, p)
		leastError := 1 - float64(coded)/float64(n)*(1-trellisLoss*shannon(rate))
		return fittedDistortion(leastError, p.Unbiased), false
	},
}

const (
	// trellisLoss is the ratio of the error to Shannon's bound.
	trellisLoss = 1.085
	// Below lowestRate the model collapses to zeros, so fewer coordinates are coded, at this rate.
	lowestRate = 0.5
	// trellisStep is the spacing of the integers, in units of the root mean square error.
	trellisStep = 1.5
	// trellisHeader is the usual number of bytes in a body beyond the integers' information.
	trellisHeader = 4
)

// trellisPlan returns how many coordinates to code, and the bits for each.
func trellisPlan(n int, p Params) (coded int, rate float64) {
	rate = 8 * float64(p.Bytes-trellisHeader) / float64(n)
	if p.Soft {
		rate = p.bits(n)
	}
	if p.Tolerance > 0 {
		rate = min(rate, math.Log2(trellisLoss/p.Tolerance)/2)
	}
	if rate >= 0.95*lowestRate {
		return n, min(rate, MaxBits)
	}
	return max(1, int(float64(n)*rate/lowestRate)), lowestRate
}

// varianceFor returns the model whose code takes about this many bits a coordinate.
func varianceFor(rate float64) dial {
	// The trellis's own loss, in bits, between the rate and the model's nominal one.
	gap := interpolate(rate, []point{{0.5, 0.049}, {0.75, 0.095}, {1, 0.156}, {1.5, 0.28}, {2, 0.358}, {3, 0.433}, {4, 0.455}, {6, 0.462}})
	return dialFor((1/shannon(rate-gap) - 1) / (trellisStep * trellisStep))
}

func encodeTrellis(dst []byte, y, x []float32, p Params) ([]byte, float64) {
	coded, rate := trellisPlan(len(x), p)
	energy := sumOfSquares(x[:coded])
	if energy == 0 {
		return dst, 0
	}
	dst = binary.AppendUvarint(dst, uint64(len(x)-coded))
	clear(y)
	v := integerPool.get(coded)
	defer v.release()
	var model trellisModel
	quantize := func(dst []byte, y []float32, variance dial) []byte {
		model.set(variance)
		model.quantize(v.values, x[:coded], math.Sqrt(energy/float64(coded)))
		kernel.FromSteps(y[:coded], v.values, 0)
		return model.appendIntegers(binary.LittleEndian.AppendUint16(dst, uint16(variance-leastVariance)), v.values)
	}
	guess := varianceFor(rate)
	if p.Soft {
		return quantize(dst, y, guess), fittedGain(y, x, p.Unbiased)
	}

	// The length is a rough function of the model, so keep the best of all the tries that fit.
	body, trial, leastError := bytePool.get(0), floatPool.get(coded), math.Inf(1)
	defer body.release()
	defer trial.release()
	start := len(dst)
	s := search{
		lowest: leastVariance, highest: mostVariance, guess: guess,
		slope: float64(coded) / 16, limit: float64(p.Bytes - uvarintLength(len(x)-coded)), slack: slackFor(coded, p),
	}
	if p.Tolerance > 0 && rate < 8*float64(p.Bytes-trellisHeader)/float64(len(x)) {
		s.highest = guess
	}
	s.run(func(variance dial) float64 {
		body.values = quantize(body.values[:0], trial.values, variance)
		if float64(len(body.values)) <= s.limit {
			if e := squaredError(x[:coded], trial.values, fittedGain(trial.values, x[:coded], false)); e < leastError {
				dst, leastError = append(dst[:start], body.values...), e
				copy(y, trial.values)
			}
		}
		return float64(len(body.values))
	})
	return dst, fittedGain(y, x, p.Unbiased)
}

func uvarintLength(v int) int { return (bits.Len(uint(v)|1) + 6) / 7 }

func decodeTrellis(y []float32, body []byte, _ Params) error {
	omitted, body, err := coder.Uvarint(body, len(y))
	if err != nil || len(body) < 2 {
		return ErrCorrupt
	}
	variance := leastVariance + dial(binary.LittleEndian.Uint16(body))
	if variance > mostVariance {
		return ErrCorrupt
	}
	var model trellisModel
	model.set(variance)
	clear(y[len(y)-omitted:])
	return model.decodeIntegers(y[:len(y)-omitted], body[2:])
}
