package tensorpack

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/kernel"
)

const (
	// sampleSize is the number of values that stand for the bulk of a chunk.
	sampleSize = 4096
	// Values larger than all but sampleTail of the sample are counted one by one, since a few can hold most of the energy.
	sampleTail = 8
	// octaves is the number of steps at which the entropy codec is tried. The finest is the finest that it has.
	octaves = 24
)

// A profile says how a chunk's error falls as it gets more bytes. Squared errors are in units of 4^exponent.
type profile struct {
	values, rawBytes int
	// centre is taken from each value before it is coded.
	centre   float64
	exponent int
	// energy is the error if the chunk is not coded at all.
	energy float64
	// scalar has the entropy codec's bits and error for a value, at the step 2^(2-j).
	scalar [octaves]struct{ bits, squares float32 }
}

func largestOf[T codec.Float](x []T) float64 {
	if narrow, ok := any(x).([]float32); ok {
		return float64(kernel.MaxAbs32(narrow))
	}
	return kernel.MaxAbs64(any(x).([]float64))
}

// sampleOf returns a random value from each of sampleSize equal parts of x, or all of a short x, in order of size.
func sampleOf[T codec.Float](x []T) []T {
	sample, random := make([]T, min(len(x), sampleSize)), rand.New(rand.NewPCG(1, 2))
	for i := range sample {
		from, to := i*len(x)/len(sample), (i+1)*len(x)/len(sample)
		sample[i] = x[from+random.IntN(to-from)]
	}
	slices.Sort(sample)
	return sample
}

// centreOf returns the median, if values lie so far to one side of zero that sending it saves more bits than
// it takes. A chunk with zeros has no centre, so that the entropy codec can keep them.
func centreOf[T codec.Float](sample []T, n int) float64 {
	const leastValues, quartilesApart = 16, 1.35 // for a Gaussian, in deviations
	median := float64(sample[len(sample)/2])
	low, high := float64(sample[len(sample)/4]), float64(sample[3*len(sample)/4])
	spread := (high - low) / quartilesApart
	if n < leastValues || slices.Contains(sample, 0) || math.Abs(median) < spread/4 {
		return 0
	}
	// Of values in two clusters around zero, such as signs, the median is one of them, and further from the rest than 0 is.
	if (low+high)/median < 1 {
		return 0
	}
	if saved := float64(n) * math.Log2(math.Hypot(1, median/spread)); saved < 8*centreBytes {
		return 0
	}
	return median
}

// measure returns the profile of x, which it changes. The scratch z is as long. The first value is number first of its tensor.
func measure[T codec.Float](x []T, z []float32, first int64) (profile, error) {
	p, largest := profile{values: len(x)}, largestOf(x)
	if !(largest <= math.MaxFloat64) {
		i := slices.IndexFunc(x, func(v T) bool { return v-v != 0 })
		return p, fmt.Errorf("value %d is %v: %w", first+int64(i), x[i], codec.ErrNotFinite)
	}
	if largest == 0 {
		return p, nil
	}
	sample := sampleOf(x)
	// Far below the largest float32, neither taking the centre away nor adding it back can overflow.
	if largest < 0x1p100 {
		p.centre = centreOf(sample, len(x))
	}
	if p.centre != 0 {
		shift(x, -p.centre)
		shift(sample, -p.centre)
		largest = largestOf(x)
	}
	scaled := make([]float32, len(sample))
	switch x := any(x).(type) {
	case []float32:
		p.exponent = max(math.Ilogb(largest), -126)
		kernel.Scale32(z, x, float32(math.Ldexp(1, -p.exponent)))
	case []float64:
		p.exponent = max(math.Ilogb(largest), -1022)
		kernel.Narrow(z, x, math.Ldexp(1, -p.exponent))
	}
	for i, v := range sample {
		scaled[i] = float32(float64(v) * math.Ldexp(1, -p.exponent))
	}
	p.energy, _, _ = kernel.Moments32(z, z)
	p.tryScalar(z, scaled)
	return p, nil
}

func shift[T codec.Float](x []T, by float64) {
	if by != 0 {
		for i := range x {
			x[i] += T(by)
		}
	}
}

// tryScalar fills in p.scalar from the values, which it overwrites, and a sorted sample of them. As the entropy
// codec does, it models the sign, the length and the first three bits of each multiple of the step.
func (p *profile) tryScalar(z, sample []float32) {
	tail, weight := z[:0], 1.0
	if len(sample) < len(z) {
		limit := max(-sample[sampleTail], sample[len(sample)-1-sampleTail], 0)
		isTail := func(v float32) bool { return math.Float32bits(v)<<1 > math.Float32bits(limit)<<1 }
		for _, v := range z {
			if isTail(v) {
				tail = append(tail, v)
			}
		}
		sample = slices.DeleteFunc(sample, isTail)
		weight = float64(len(z)-len(tail)) / float64(len(sample))
	}
	n, k := float64(len(z)), make([]int32, max(len(tail), len(sample)))
	for j := range p.scalar {
		var (
			counts        [(octaves + 2) * 8]float64
			bits, squares float64
		)
		step := float32(math.Ldexp(1, 2-j))
		add := func(values []float32, weight float64) {
			kernel.ToSteps(k[:len(values)], values, 1/step, roundingPoint)
			for i, v := range values {
				// The exponent and the first two bits of the fraction tell the multiples apart as far as the codec does.
				word, e := math.Float32bits(float32(k[i])), float64(v-float32(k[i])*step)
				class := max(int(word<<1>>22)-126*4, 0)
				counts[2*class+int(word>>31)] += weight
				bits, squares = bits+weight*float64(max(class/4-3, 0)), squares+weight*e*e
			}
		}
		add(sample, weight)
		add(tail, 1)
		for _, count := range &counts {
			if count > 0 {
				bits += count * math.Log2(n/count)
			}
		}
		p.scalar[j].bits, p.scalar[j].squares = float32(bits/n), float32(squares/n)
		// Once a step leaves no error, as with a mask, finer ones have nothing to add.
		if j > 0 && p.scalar[j-1].squares == 0 {
			p.scalar[j] = p.scalar[j-1]
		}
	}
}

// roundingPoint is how far short of a multiple of the step the entropy codec rounds a magnitude up.
const roundingPoint = 0.42
