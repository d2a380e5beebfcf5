package model

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/cursor"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// The payload of a [Packed] is a field that holds a bare message of the entropy codec, with a value for
// each weight, and then an exact vector of exponents: one for each feature that is not all zeros.
// A weight is its value divided by 2 to its feature's exponent.

// maxExponent bounds the exponents, so that powers of two are finite.
const maxExponent = 1000

// appendExponents appends the exponents of the features whose multiples k are not all zeros.
func appendExponents(dst []byte, exponents []float64, k []int32) []byte {
	var needed []float64
	outputs := len(k) / len(exponents)
	for j, e := range exponents {
		if slices.ContainsFunc(k[j*outputs:][:outputs], func(v int32) bool { return v != 0 }) {
			needed = append(needed, e)
		}
	}
	return codec.AppendExact(dst, needed)
}

// unpack decodes the payload of a [Packed] into outputs weights for each feature.
func unpack(payload []byte, features, outputs int) ([]float64, error) {
	d := &cursor.Cursor{Rest: payload}
	weights := make([]float64, features*outputs, (features+1)*outputs)
	if err := codec.DecodeBare(weights, d.Field(), 0); err != nil {
		return nil, err
	}
	used := 0
	for feature := range slices.Chunk(weights, outputs) {
		if !allZero(feature) {
			used++
		}
	}
	exponents := make([]float64, used)
	if err := codec.DecodeExact(exponents, d.Rest); err != nil {
		return nil, err
	}
	for feature := range slices.Chunk(weights, outputs) {
		if allZero(feature) {
			continue
		}
		if !(math.Abs(exponents[0]) <= maxExponent) {
			return nil, codec.ErrCorrupt
		}
		for c, w := range feature {
			feature[c] = math.Ldexp(w, -int(exponents[0]))
		}
		exponents = exponents[1:]
	}
	return weights, nil
}

// interceptBytes is the room for a packed model's intercepts: up to 16 fit whole, and more get 2 bytes each.
func interceptBytes(outputs int) int { return max(1+8*16, 2*outputs) }

// roundIntercepts rounds finite intercepts to the finest power of two at which their exact code fits its room.
func roundIntercepts(b []float64) {
	exact, top := slices.Clone(b), math.Ilogb(kernel.MaxAbs64(b))
	for bits := 24; len(codec.AppendExact(nil, b)) > interceptBytes(len(b)); bits-- {
		for c, x := range exact {
			b[c] = math.Ldexp(math.Trunc(math.Ldexp(x, bits-top)), top-bits)
		}
	}
}
