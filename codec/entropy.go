package codec

import (
	"math"

	"github.com/laconic-ml/laconic/codec/internal/coder"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// entropy rounds the vector, as it stands, to multiples of one step and codes the integers
// adaptively. It keeps zeros, and gains from sparsity, heavy tails and runs of like magnitudes, all
// of which a rotation would destroy. Its body is the offset, and then the integers.
var entropy = Codec{
	Name: "entropy", ID: 3, HasUnbiased: true, MinBytes: 6,
	Encode: func(dst []byte, y, x []float32, p Params) ([]byte, float64) {
		k := integerPool.get(len(x))
		defer k.release()
		step, offset := roundToBudget(k.values, x, p)
		kernel.FromSteps(y, k.values, offset.value())
		return appendEntropy(dst, k.values, offset, p.Soft), step
	},
	Decode: func(y []float32, body []byte, _ Params) error {
		k := integerPool.get(len(y))
		defer k.release()
		if err := coder.DecodeIntegers(k.values, body[1:]); err != nil {
			return err
		}
		kernel.FromSteps(y, k.values, offset(body[0]).value())
		return nil
	},
	Distortion: func(n int, p Params) (float64, bool) {
		if p.Unbiased {
			return shannon(p.bits(n)) * interpolate(p.bits(n), []point{{0.1, 70}, {0.5, 14.4}, {1, 7.5}, {2, 3.56}, {4, 2.95}}), false
		}
		return shannon(p.bits(n)) * interpolate(p.bits(n), []point{{0, 1}, {0.5, 1.25}, {1, 1.42}, {2, 1.47}}), false
	},
}

// offset moves every level but zero outwards, to the mean of the values that round to it. It is in 128ths of a step.
type offset int8

func (o offset) value() float32 { return float32(o) / 128 }

func appendEntropy(dst []byte, k []int32, o offset, quick bool) []byte {
	return coder.AppendIntegers(append(dst, byte(o)), k, quick)
}

// A magnitude rounds up from this far short of a level. Less than a half widens the cell of zero,
// which saves more in bits than it adds in error.
const roundingPoint = 0.42

// roundToSteps sets k to x in steps of 1/fineness.
func roundToSteps(k []int32, x []float32, fineness dial, p Params) (step float64, o offset) {
	step = (-fineness).value()
	if p.Unbiased {
		g, perStep := generator(Key(p.Key, forRounding)), 1/step
		for i, v := range x {
			k[i] = int32(math.Floor(float64(v)*perStep + g.uniform()))
		}
		return step, 0
	}
	excess, count := kernel.ToSteps(k, x, float32(1/step), roundingPoint)
	return step, offset(max(-128, min(math.Round(128*excess/float64(max(count, 1))), 127)))
}

// stepSearch prepares the search for the finest step within the budget. The finest of all leaves
// the largest value 23 bits. The coarsest rounds all to zero, or nearly all if rounding is random.
func stepSearch(x []float32, p Params) search {
	n, largest := float64(len(x)), dialFor(float64(kernel.MaxAbs32(x)))
	gaussianStep := math.Sqrt(2 * math.Pi * math.E * shannon(p.bits(len(x))) * sumOfSquares(x) / n)
	s := search{
		lowest: -largest - octave, highest: 22*octave - largest, guess: -dialFor(gaussianStep),
		slope: n / 8, limit: float64(p.Bytes), slack: slackFor(len(x), p),
	}
	if p.Unbiased {
		s.lowest -= dialFor(n) + 8*octave
	}
	return s
}

// sampleSize is the number of values from which a step is estimated.
const sampleSize = 2048

// roundToBudget sets k to x in the finest steps whose code fits the budget, or meets the tolerance.
func roundToBudget(k []int32, x []float32, p Params) (step float64, o offset) {
	// Choosing the step for the very draws that are then used would bias them. Under a hard cap it cannot
	// be helped, but that bias shrinks with the number of non-zeros.
	s, final := stepSearch(x, p), p
	if p.Soft {
		p.Key++
	}
	sample := sampleOf(x, p.Key)
	defer sample.release()
	rounded := k[:len(sample.values)]
	if p.Tolerance > 0 {
		s.highest = tolerableStep(s, rounded, sample.values, p.Tolerance*sumOfSquares(x)/float64(len(x)), p)
		s.guess = s.highest
	}
	if len(rounded) < len(x) {
		s.guess, _ = s.run(func(fineness dial) float64 {
			roundToSteps(rounded, sample.values, fineness, p)
			return coder.Entropy(rounded) * float64(len(x)) / 8
		})
		if p.Soft {
			return roundToSteps(k, x, s.guess, final)
		}
	}
	trial := bytePool.get(0)
	defer trial.release()
	fineness, _ := s.run(func(fineness dial) float64 {
		roundToSteps(k, x, fineness, p)
		trial.values = appendEntropy(trial.values[:0], k, 0, p.Soft)
		return float64(len(trial.values))
	})
	return roundToSteps(k, x, fineness, final)
}

// tolerableStep returns the fineness at which the sample's mean squared error is about the target.
func tolerableStep(s search, k []int32, sample []float32, target float64, p Params) dial {
	y := floatPool.get(len(sample))
	defer y.release()
	// Large values, which the sample may have missed, are each out by up to a step: keep that small too.
	s.lowest = min(max(s.lowest, -dialFor(math.Sqrt(target*float64(len(sample))))), s.highest)
	s.guess, s.slope, s.limit, s.slack = -dialFor(math.Sqrt(12*target)), 2, -math.Log2(target), 0.1
	fineness, _ := s.run(func(fineness dial) float64 {
		step, o := roundToSteps(k, sample, fineness, p)
		kernel.FromSteps(y.values, k, o.value())
		return -math.Log2(squaredError(sample, y.values, step)/float64(len(k)) + target/1024)
	})
	return max(fineness, s.lowest)
}

// sampleOf returns one random value from each of sampleSize equal parts of x, or all of a short x.
func sampleOf(x []float32, key uint64) *buffer[float32] {
	sample := floatPool.get(min(len(x), sampleSize))
	if len(x) <= sampleSize {
		copy(sample.values, x)
		return sample
	}
	g := generator(Key(key, forSample))
	for i := range sample.values {
		from, to := i*len(x)/sampleSize, (i+1)*len(x)/sampleSize
		sample.values[i] = x[from+g.below(to-from)]
	}
	return sample
}
