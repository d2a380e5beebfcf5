package coder

import (
	"math"
	"math/bits"
)

// The adaptive code spells an integer as the bit length of its magnitude in unary, the two bits
// below the leading one, the remaining bits, and the sign. All but the remaining bits have their
// odds learnt as the sequence goes by.

const (
	oddsPrecision = 24
	contexts      = 12
	lengths       = 33
)

// odds counts the zeros and ones that one binary decision has seen.
type odds [2]uint32

// zeroSlots returns P(0) = (zeros + 0.4) / (total + 0.8), in slots of the range coder.
func (o *odds) zeroSlots() uint32 {
	zeros, ones := uint64(o[0]), uint64(o[1])
	return max(1, uint32((5*zeros+2)<<oddsPrecision/(5*(zeros+ones)+4)))
}

// interval returns the slots of bit, and counts it.
func (o *odds) interval(bit, zeroSlots uint32) (start, size uint32) {
	o[bit&1]++
	return zeroSlots & -bit, zeroSlots + (1<<oddsPrecision-2*zeroSlots)&-bit
}

func (o *odds) encode(e *RangeEncoder, bit uint32) {
	start, size := o.interval(bit, o.zeroSlots())
	e.Encode(start, size, oddsPrecision)
}

func (o *odds) decode(d *RangeDecoder) uint32 {
	var bit uint32
	zeroSlots := o.zeroSlots()
	if d.offset >= d.width>>oddsPrecision*uint64(zeroSlots) {
		bit = 1
	}
	start, size := o.interval(bit, zeroSlots)
	d.Consume(start, size, oddsPrecision)
	return bit
}

type adaptiveModel struct {
	length [contexts][lengths]odds
	// leading is a binary tree over the two modelled bits, for each length.
	leading [lengths][4]odds
	sign    odds
}

// recent is a running mean of the last few magnitudes, in 256ths.
type recent uint64

func (m recent) context() int             { return min(contexts-1, bits.Len64(uint64(m)>>6)) }
func (m recent) after(size uint32) recent { return (m + recent(size)<<8) / 2 }

func magnitude(v int32) uint32 { return uint32(v^v>>31) - uint32(v>>31) }

// neighboursHelp reports whether the magnitudes just before a value say more about its bit length
// than it costs to learn odds for each of their contexts.
func neighboursHelp(values []int32) bool {
	var counts [contexts][lengths]int
	var m recent
	for _, v := range values {
		counts[m.context()][bits.Len32(magnitude(v))]++
		m = m.after(magnitude(v))
	}
	var pooled [lengths]int
	apart := 0.0
	for c := range counts {
		apart += learningCost(&counts[c])
		for length, n := range counts[c] {
			pooled[length] += n
		}
	}
	return apart < learningCost(&pooled)
}

// learningCost estimates the bits that the adaptive code spends on lengths with these counts.
func learningCost(counts *[lengths]int) float64 {
	cost, total := 0.0, 0.0
	for length := lengths - 1; length >= 0; length-- {
		if n := float64(counts[length]); n > 0 {
			total += n
			cost -= n * math.Log2(n)
		}
		if total > 0 {
			cost += math.Log2(total)/2 + 0.6
		}
	}
	return cost + total*math.Log2(max(total, 1))
}

func appendAdaptive(dst []byte, values []int32, neighbours bool) []byte {
	e := NewRangeEncoder(dst)
	var model adaptiveModel
	var m recent
	for _, v := range values {
		size := magnitude(v)
		length := bits.Len32(size)
		unary := &model.length[m.context()]
		for i := range length {
			unary[i].encode(&e, 1)
		}
		if length < lengths-1 {
			unary[length].encode(&e, 0)
		}
		if neighbours {
			m = m.after(size)
		}
		if size == 0 {
			continue
		}
		rest := uint(length - 1)
		for ; rest > 0 && size>>rest < 4; rest-- {
			model.leading[length][size>>rest].encode(&e, size>>(rest-1)&1)
		}
		if rest > 0 {
			e.EncodeBits(size, rest)
		}
		model.sign.encode(&e, uint32(v)>>31)
	}
	return e.Close()
}

func decodeAdaptive(values []int32, b []byte, neighbours bool) error {
	d := NewRangeDecoder(b)
	var model adaptiveModel
	var m recent
	for i := range values {
		length := 0
		for unary := &model.length[m.context()]; length < lengths-1 && unary[length].decode(&d) == 1; {
			length++
		}
		var size, negative uint32
		if length > 0 {
			rest := uint(length - 1)
			for size = 1; rest > 0 && size < 4; rest-- {
				size = size<<1 | model.leading[length][size].decode(&d)
			}
			if rest > 0 {
				size = size<<rest | d.DecodeBits(rest)
			}
			negative = model.sign.decode(&d)
		}
		if neighbours {
			m = m.after(size)
		}
		values[i] = int32(size ^ -negative + negative)
	}
	return d.Close()
}
