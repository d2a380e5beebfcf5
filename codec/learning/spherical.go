package learning

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/codec/internal/coder"
)

// MaxSphericalBits is the most bits in all for the spherical code, which tries every codeword.
const MaxSphericalBits = 22

// codebook draws the unit vectors that a key stands for, each from its own seed.
type codebook struct {
	key    uint64
	source rand.PCG
}

func (c *codebook) word(dst []float64, index int) {
	c.source.Seed(c.key, codec.Key(c.key, uint64(index)))
	r := rand.New(&c.source)
	for i := range dst {
		dst[i] = r.NormFloat64()
	}
	floats.Scale(1/math.Sqrt(floats.Dot(dst, dst)), dst)
}

// appendNearestDirection appends the size of the codebook in bits, and the index of the word nearest to t.
func appendNearestDirection(dst []byte, t []float64, bits float64, key uint64) ([]byte, error) {
	total := math.Floor(bits * float64(len(t)))
	if !(total >= 1 && total <= MaxSphericalBits) {
		return nil, fmt.Errorf("the spherical code takes 1 to %d bits in all, not %g: choose another code", MaxSphericalBits, total)
	}
	book, word := codebook{key: key}, make([]float64, len(t))
	nearest, best := 0, math.Inf(-1)
	for index := range 1 << int(total) {
		book.word(word, index)
		if along := floats.Dot(word, t); along > best {
			nearest, best = index, along
		}
	}
	return binary.AppendUvarint(append(dst, byte(total)), uint64(nearest)), nil
}

// decodeDirection sets y to the codeword, shrunk by its expected cosine with the true direction.
func decodeDirection(y []float64, body []byte, key uint64) error {
	if len(body) == 0 || body[0] > MaxSphericalBits {
		return codec.ErrCorrupt
	}
	index, rest, err := coder.Uvarint(body[1:], 1<<body[0]-1)
	if err != nil || len(rest) > 0 {
		return codec.ErrCorrupt
	}
	book := codebook{key: key}
	book.word(y, index)
	floats.Scale(math.Sqrt(1-math.Exp2(-2*float64(body[0])/float64(len(y)))), y)
	return nil
}
