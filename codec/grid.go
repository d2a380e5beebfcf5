package codec

import (
	"encoding/binary"
	"errors"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Grid is a vector that has been rounded once, so that receivers of different parts of it agree on
// every coordinate that they share.
type Grid struct {
	steps  []int32
	scale  uint32
	offset offset
	quick  bool
}

// Quantize rounds x as the entropy codec does, to the budget that the options give the whole of it.
// Unless decoded is nil, it is set to what receivers will get; it may be x itself.
func Quantize[T Float](x, decoded []T, o Options) (*Grid, error) {
	c, err := o.codec()
	if err != nil {
		return nil, err
	}
	if c != nil && c != &entropy || o.Rotate {
		return nil, errors.New("only the entropy codec, unrotated, can send parts of a vector")
	}
	largest, err := checkVector(x, decoded)
	if err != nil {
		return nil, err
	}
	g := &Grid{steps: make([]int32, len(x)), quick: o.Soft}
	if largest == 0 {
		clear(decoded)
		return g, nil
	}
	s := newSource(x, largest)
	defer s.release()
	o.Bare = true
	step, offset := roundToBudget(g.steps, s.values, o.params(&entropy, len(x)))
	g.scale, g.offset = packScale(step, s.exponent), offset
	if g.scale == 0 {
		clear(decoded)
	} else if decoded != nil {
		kernel.FromSteps(s.values, g.steps, offset.value())
		reconstruct(decoded, s.values, entropy.ID, g.scale, 0)
	}
	return g, nil
}

// AppendSubset appends a message with some rows of the vector, which is read as rows of width values.
// If rows is nil, it has them all. [DecodeBare] reads the message, with any key.
func (g *Grid) AppendSubset(dst []byte, rows []uint32, width int) []byte {
	steps := g.steps
	if rows != nil {
		subset := integerPool.get(len(rows) * width)
		defer subset.release()
		steps = subset.values
		for column := range width {
			for i, row := range rows {
				steps[i*width+column] = g.steps[int(row)*width+column]
			}
		}
	}
	if dst = append(dst, entropy.ID); g.scale == 0 || len(steps) == 0 {
		return binary.LittleEndian.AppendUint32(dst, 0)
	}
	return appendEntropy(binary.LittleEndian.AppendUint32(dst, g.scale), steps, g.offset, g.quick)
}
