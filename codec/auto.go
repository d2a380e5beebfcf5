package codec

import "math"

const (
	// Below this length the trellis does not earn its header.
	trellisFrom = 128
	// From this length a soft target of 2 bits or more goes to the entropy codec whatever the vector.
	// It is seven times as quick as the trellis, and a quarter of a bit behind at worst.
	quickFrom = 1 << 16
)

// forGaussian returns the codec that auto uses on a Gaussian vector.
func forGaussian(n int, o Options) *Codec {
	switch {
	case n < trellisFrom:
		return &fast
	case o.Soft && n >= quickFrom && o.Bits >= 2:
		return &entropy
	}
	return &trellis
}

// flatness estimates |x|_1 / (sqrt(n) |x|_2), which is 0.80 for a Gaussian, and less for heavier tails.
func flatness(x []float32) float64 {
	sample, sum := sampleOf(x, 0), 0.0
	defer sample.release()
	for _, v := range sample.values {
		sum += math.Abs(float64(v))
	}
	return sum / float64(len(sample.values)) / math.Sqrt(sumOfSquares(x)/float64(len(x)))
}

// encodeAuto chooses between the entropy codec and a rotated one. A rotation makes every vector
// Gaussian, which is the hardest kind to compress, so it pays only for those that nearly are already.
// Under a hard cap both are tried, unless the first is plainly better; a soft target goes by flatness.
func (s *source) encodeAuto(o Options) attempt {
	n := len(s.values)
	rotated := forGaussian(n, o)
	switch {
	case o.Rotate || rotated == &entropy:
		return s.encode(rotated, o)
	case o.Soft:
		// The two are level at 0.7. For a long vector, the entropy codec's speed is worth a tenth of a bit.
		if flat := flatness(s.values); flat > 0.74 || flat > 0.7 && n < 1<<13 {
			return s.encode(rotated, o)
		}
		// Random rounding is so costly at low rates that flatness is no guide, nor is it for short vectors.
		if n >= trellisFrom && (!o.Unbiased || o.Bits >= 2) {
			return s.encode(&entropy, o)
		}
	}
	plain := s.encode(&entropy, o)
	plainError := squaredError(s.values, plain.y.values, plain.gain)
	expected, _ := rotated.Distortion(n, o.params(rotated, n))
	// Choosing by the errors that this key happens to give would bias an unbiased form.
	if o.Unbiased {
		if roundingVariance(s.values, plain.gain) < expected*sumOfSquares(s.values) {
			return plain
		}
		plain.release()
		return s.encode(rotated, o)
	}
	if plainError < 0.9*expected*sumOfSquares(s.values) {
		return plain
	}
	other := s.encode(rotated, o)
	if plainError < squaredError(s.values, other.y.values, other.gain) {
		plain, other = other, plain
	}
	plain.release()
	return other
}

// roundingVariance returns the expected squared error of rounding x at random to multiples of step.
func roundingVariance(x []float32, step float64) float64 {
	sum := 0.0
	for _, v := range x {
		steps := float64(v) / step
		up := steps - math.Floor(steps)
		sum += up * (1 - up)
	}
	return sum * step * step
}
