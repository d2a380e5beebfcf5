package codec

import (
	"encoding/binary"
	"math"
)

// Rounding is a caller's own rule for rounding a vector to multiples of a step, such as one that
// minimises another error than the Euclidean.
type Rounding struct {
	// Length is the number of values, and Largest, which is positive, their largest magnitude.
	Length  int
	Largest float64
	// Round sets k to the multiples. It returns what one of them should decode to, which is usually
	// the step, and the number of bytes that the caller will send besides.
	Round func(k []int32, step float64) (spacing float64, besides int)
}

// Append appends a message for the finest step at which it and the bytes besides fit in this many.
// The last call of Round is for that step. [DecodeBare] reads the message, with any key.
func (r Rounding) Append(dst []byte, bytes int) []byte {
	k, start, n := make([]int32, r.Length), len(dst), float64(r.Length)
	encode := func(fineness dial) float64 {
		spacing, besides := r.Round(k, r.Largest*(-fineness).value())
		scale := packScale(spacing, 0)
		if dst = binary.LittleEndian.AppendUint32(append(dst[:start], entropy.ID), scale); scale != 0 {
			dst = appendEntropy(dst, k, 0, false)
		}
		return float64(len(dst) - start + besides)
	}
	s := search{
		lowest: -2 * octave, highest: 22 * octave, guess: dialFor(math.Exp2(1 + min(8*float64(bytes)/n, 21))),
		slope: n / 8, limit: float64(bytes), slack: float64(bytes) / 512,
	}
	fineness, _ := s.run(encode)
	encode(max(fineness, s.lowest))
	return dst
}
