package proof

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Sums are what one pass over a worker's rows finds of its dual variables, besides u. The workers' Sums
// add up.
type Sums struct {
	// Conjugate is sum_i weight_i (conjugate_i(a_i) - a_i offset_i).
	Conjugate float64
	// Square is sum_i weight_i |a_i|^2, which sets the size of the rounding errors.
	Square float64
}

// Errors describe e = u - U, where u is a worker's exact part of the sum and U is the part that the root
// has in its place. Added over the workers, they describe the error of the root's total in the same way.
// Intercepts are left out. The zero value says that u arrived exactly.
type Errors struct {
	// Along is w.e, for the model w that the worker last received.
	Along float64
	// Norm bounds the Euclidean norm of e, and Largest its entries.
	Norm, Largest float64
	// Checksum is the product of U with a fixed random vector, plus U.w. It shows whether the U and w of
	// the root are really those that the workers take them to be.
	Checksum float64
}

// Measure returns the Errors of the part U that stands for the exact u, under the model w. All three
// cover the same features. The checksum is left for [Checksum].
func Measure(u, part, w []float64) Errors {
	var e Errors
	square := 0.0
	for k, exact := range u {
		difference := exact - part[k]
		e.Along += difference * w[k]
		square += difference * difference
		if size := math.Abs(difference); size > e.Largest {
			e.Largest = size
		}
	}
	e.Norm = math.Sqrt(square)
	return e
}

// Checksum returns Errors.Checksum for a part of U under the model w. Both have width values for each of
// the features that own lists, or for all features if own is nil.
func Checksum(part, w []float64, own []uint32, width int) float64 {
	sum := kernel.Dot(part, w)
	for j := range len(part) / width {
		feature := uint64(j)
		if own != nil {
			feature = uint64(own[j])
		}
		for c, x := range part[j*width:][:width] {
			sum += x * scatter(feature*uint64(width)+uint64(c))
		}
	}
	return sum
}

// scatter hashes a position to a number that is spread evenly over [-1, 1).
func scatter(position uint64) float64 {
	x := (position + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xbf58476d1ce4e5b9
	return float64(int64(x)) * 0x1p-63
}

// Guess is what a method believes of the dual variables that its workers hold.
type Guess struct {
	// Conjugate is as in [Sums].
	Conjugate float64
	// U is laid out as a model. In place of the intercepts it has sum_i weight_i a_i.
	U      []float64
	Errors Errors
}

// Point is a dual point as the workers summed it up in one pass over their rows.
type Point struct {
	// Round numbers the exchange that brought the point.
	Round int
	Sums  Sums
	// U is laid out as a model, but its intercepts are not used. If Compressed is set, it is the total
	// that Errors describes, and otherwise it is exact.
	U          []float64
	Compressed bool
	Errors     Errors
	// Imbalance is sum_i weight_i a_i for each score. It is nil unless the dual variables were scaled by
	// the factors of [Balance], and without it a problem with an intercept gets no bound.
	Imbalance []float64
}
