package round

import (
	"math"
	"slices"
)

// Scale has a positive number for each feature, and last the intercept. Models travel times it and
// gradients over it, which evens out their coordinates for the codec. Each number is a whole count of
// quarter octaves above the smallest, its level, and so takes a bit or two to send.
type Scale struct {
	Levels []uint8

	base            float64
	values, inverse [256]float64
}

// NewScale returns the scale whose level 0 is base. Its values are the same on every platform.
func NewScale(base float64, levels []uint8) *Scale {
	quarters := [...]float64{1, 1.189207115002721, math.Sqrt2, 1.681792830507429}
	s := &Scale{Levels: levels, base: base}
	for level := range s.values {
		s.values[level] = math.Ldexp(base*quarters[level&3], level>>2)
		s.inverse[level] = 1 / s.values[level]
	}
	return s
}

// scaleOfSquares returns about the square roots of these positive numbers.
func scaleOfSquares(squares []float64) *Scale {
	least, levels := slices.Min(squares), make([]uint8, len(squares))
	for j, square := range squares {
		levels[j] = Level(square / least)
	}
	return NewScale(math.Sqrt(least), levels)
}

// Level returns the level of a number whose square is this many times that of level 0.
func Level(ratio float64) uint8 {
	_, exponent := math.Frexp(min(max(ratio*ratio*math.Sqrt2, 1), 0x1p255))
	return uint8(exponent - 1)
}

// At returns the number of feature j.
func (s *Scale) At(j int) float64 { return s.values[s.Levels[j]] }

// InverseSquare returns one over the square of a level's number.
func (s *Scale) InverseSquare(level uint8) float64 { return s.inverse[level] * s.inverse[level] }

// Multiply sets dst to the model-sized src times the scale. A nil scale is all ones.
func (s *Scale) Multiply(dst, src []float64) {
	if s == nil {
		copy(dst, src)
		return
	}
	s.apply(dst, src, &s.values)
}

// Divide sets dst to src over the scale.
func (s *Scale) Divide(dst, src []float64) {
	if s == nil {
		copy(dst, src)
		return
	}
	s.apply(dst, src, &s.inverse)
}

func (s *Scale) apply(dst, src []float64, factors *[256]float64) {
	width := len(src) / len(s.Levels)
	if width == 1 { // The usual case is several times as quick without the inner loop.
		dst, src = dst[:len(s.Levels)], src[:len(s.Levels)]
		for j, level := range s.Levels {
			dst[j] = src[j] * factors[level]
		}
		return
	}
	for j, level := range s.Levels {
		for k := j * width; k < (j+1)*width; k++ {
			dst[k] = src[k] * factors[level]
		}
	}
}
