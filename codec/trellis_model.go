package codec

import (
	"math"

	"github.com/laconic-ml/laconic/codec/internal/coder"
	"github.com/laconic-ml/laconic/internal/kernel"
)

const (
	leastVariance = -4 * octave
	mostVariance  = 34 * octave

	// The single trellis's model has 2^modelPrecision slots, and at most halfBuckets buckets on each side
	// of zero, for each parity. No model has more.
	modelPrecision = 20
	halfBuckets    = 112
	// The decoder's index has an entry for every 2^indexShift slots.
	indexShift = modelPrecision - 10
)

// trellisModel is the law of the trellis's integers: a Gaussian, restricted to the parity that the
// state dictates. An integer is 2m + parity. The top of m picks a bucket, and its low bits, if the
// Gaussian is wide, are sent as they are. Both ends must build the very same model, so set uses only
// correctly rounded operations, and converts each product so that none is fused with a sum.
type trellisModel struct {
	variance float64
	lowBits  uint
	// half is the number of buckets on each side of zero.
	half int32
	// starts holds the first slot of each bucket, and weights their unscaled sum, for each parity.
	starts  [2][2*halfBuckets + 1]uint32
	weights [2]float64
}

// set builds the model, with 2^precision slots and at most mostBuckets buckets on each side of zero.
func (m *trellisModel) set(variance dial, precision uint, mostBuckets int32) {
	m.variance, m.lowBits = variance.value(), 0
	reach := int32(3*math.Sqrt(m.variance)) + 3
	for reach>>m.lowBits >= mostBuckets {
		m.lowBits++
	}
	m.half = reach>>m.lowBits + 1
	for parity := range m.starts {
		var sums [2*halfBuckets + 1]float64
		for b := range 2 * m.half {
			centre := float64((2*(b-m.half)+1)<<m.lowBits - 1 + int32(parity))
			sums[b+1] = sums[b] + portableExp(-centre*centre/(2*m.variance))
		}
		// Every bucket gets one slot, and its share of the rest.
		m.weights[parity] = sums[2*m.half]
		for b := range 2*m.half + 1 {
			m.starts[parity][b] = uint32(b) + uint32(sums[b]/m.weights[parity]*float64(int32(1)<<precision-2*m.half))
		}
	}
}

// portableExp returns about e^x, for x <= 0, and the same bits on every platform, unlike math.Exp.
func portableExp(x float64) float64 {
	t := float64(max(x, -64) / 1024)
	e := 1 + t + float64(float64(t*t)/2)
	for range 10 {
		e = float64(e * e)
	}
	return e
}

// aim sets the targets for values x of this deviation. Shrinking them towards zero makes the nearest
// sequence that the trellis allows the best trade of error for bits.
func (m *trellisModel) aim(targets, x []float32, deviation float64) {
	distortion := m.distortion()
	kernel.Scale32(targets, x, float32((1-distortion)/(trellisStep*math.Sqrt(distortion)*deviation)))
	if limit := float32(2*m.half<<m.lowBits - 4); kernel.MaxAbs32(targets) > limit {
		for i, u := range targets {
			targets[i] = clip(u, limit)
		}
	}
}

// distortion returns the NMSE for which the model is made.
func (m *trellisModel) distortion() float64 { return 1 / (1 + trellisStep*trellisStep*m.variance) }

// oddCost returns the bits that an odd integer takes beyond an even one, as a squared distance.
func (m *trellisModel) oddCost() float32 {
	return float32(2 / (trellisStep * trellisStep) * (1 - m.distortion()) * math.Log(m.weights[1]/m.weights[0]))
}

// appendSingle quantizes x with a single trellis, sets y to the integers, and appends their range code.
func appendSingle(dst []byte, y, x []float32, deviation float64, variance dial) []byte {
	var m trellisModel
	m.set(variance, modelPrecision, halfBuckets)
	v := integerPool.get(len(x))
	defer v.release()
	m.aim(y, x, deviation)
	kernel.Viterbi(v.values, y, m.oddCost())
	kernel.FromSteps(y, v.values, 0)
	return m.appendIntegers(dst, v.values)
}

func (m *trellisModel) appendIntegers(dst []byte, values []int32) []byte {
	e := coder.NewRangeEncoder(dst)
	for _, v := range values {
		starts := m.starts[v&1][v>>(1+m.lowBits&15)+m.half:]
		e.Encode(starts[0], starts[1]-starts[0], modelPrecision)
		if m.lowBits > 0 {
			e.EncodeBits(uint32(v>>1), m.lowBits)
		}
	}
	return e.Close()
}

func decodeSingle(y []float32, body []byte, variance dial) error {
	var m trellisModel
	m.set(variance, modelPrecision, halfBuckets)
	// index gives the first bucket that can hold a slot.
	var index [2][1 << (modelPrecision - indexShift)]uint8
	for parity := range index {
		b := 0
		for i := range index[parity] {
			for m.starts[parity][b+1] <= uint32(i)<<indexShift {
				b++
			}
			index[parity][i] = uint8(b)
		}
	}
	d := coder.NewRangeDecoder(body)
	state := int32(0)
	for i := range y {
		parity := state & 1
		starts, slot := &m.starts[parity], d.Slot(modelPrecision)
		b := int32(index[parity][slot>>indexShift])
		for starts[b+1] <= slot {
			b++
		}
		d.Consume(starts[b], starts[b+1]-starts[b], modelPrecision)
		half := b - m.half
		if m.lowBits > 0 {
			half = half<<m.lowBits | int32(d.DecodeBits(m.lowBits))
		}
		v := 2*half + parity
		y[i], state = float32(v), kernel.NextState(state, v)
	}
	return d.Close()
}
