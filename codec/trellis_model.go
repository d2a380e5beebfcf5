package codec

import (
	"math"

	"github.com/laconic-ml/laconic/codec/internal/coder"
	"github.com/laconic-ml/laconic/internal/kernel"
)

const (
	leastVariance = -4 * octave
	mostVariance  = 34 * octave

	modelPrecision = 20
	// A model has at most this many buckets on each side of zero, for each parity.
	halfBuckets = 112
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

func (m *trellisModel) set(variance dial) {
	m.variance, m.lowBits = variance.value(), 0
	reach := int32(3*math.Sqrt(m.variance)) + 3
	for reach>>m.lowBits >= halfBuckets {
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
			m.starts[parity][b] = uint32(b) + uint32(sums[b]/m.weights[parity]*float64(1<<modelPrecision-2*m.half))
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

// quantize sets v to the sequence that the trellis allows and that is best for x, of this deviation.
// Shrinking the targets towards zero makes the nearest sequence the best trade of error for bits.
func (m *trellisModel) quantize(v []int32, x []float32, deviation float64) {
	distortion := 1 / (1 + trellisStep*trellisStep*m.variance)
	targets := floatPool.get(len(x))
	defer targets.release()
	kernel.Scale32(targets.values, x, float32((1-distortion)/(trellisStep*math.Sqrt(distortion)*deviation)))
	if limit := float32(2*m.half<<m.lowBits - 4); kernel.MaxAbs32(targets.values) > limit {
		for i, u := range targets.values {
			targets.values[i] = clip(u, limit)
		}
	}
	oddCost := 2 / (trellisStep * trellisStep) * (1 - distortion) * math.Log(m.weights[1]/m.weights[0])
	kernel.Viterbi(v, targets.values, float32(oddCost))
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

func (m *trellisModel) decodeIntegers(y []float32, body []byte) error {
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
