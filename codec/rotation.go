package codec

import (
	"math"
	"math/bits"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// The rotation takes O(n log n) time for any length n, with no padding. Let p be the largest power
// of two up to n. A round gives all values random signs and applies the Walsh-Hadamard transform to
// the first p. If p < n, it does the same for the last p, and then replaces the two halves of the
// vector by their sum and difference. One round leaves spiky vectors biased; two do not.
const rotationRounds = 2

// rotate applies the orthogonal matrix that the key chooses.
func rotate(x []float32, key uint64) {
	n, p := len(x), 1<<(bits.Len(uint(len(x)))-1)
	for round := range uint64(rotationRounds) {
		transform(x[:p], x[p:], Key(key, round, 0), false)
		if p < n {
			transform(x[n-p:], x[:n-p], Key(key, round, 1), false)
			mixHalves(x)
		}
	}
}

// unrotate undoes rotate.
func unrotate(x []float32, key uint64) {
	n, p := len(x), 1<<(bits.Len(uint(len(x)))-1)
	for round := uint64(rotationRounds); round > 0; {
		if round--; p < n {
			mixHalves(x)
			transform(x[n-p:], x[:n-p], Key(key, round, 1), true)
		}
		transform(x[:p], x[p:], Key(key, round, 0), true)
	}
}

// transform gives block and rest random signs and then transforms block, or does the inverse.
func transform(block, rest []float32, key uint64, inverse bool) {
	words := (len(block) + 63) / 64
	signs := wordPool.get(words + (len(rest)+63)/64)
	defer signs.release()
	g := generator(key)
	for i := range signs.values {
		signs.values[i] = g.next()
	}
	scale := float32(1 / math.Sqrt(float64(len(block))))
	if inverse {
		kernel.Hadamard(block)
		kernel.FlipSigns(block, signs.values, scale)
	} else {
		kernel.SignedHadamard(block, signs.values, scale)
	}
	kernel.FlipSigns(rest, signs.values[words:], 1)
}

func mixHalves(x []float32) {
	half := len(x) / 2
	kernel.Butterfly(x[:half], x[len(x)-half:], math.Sqrt2/2)
}
