package comm

import (
	"fmt"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// exact reports whether the stream loses nothing.
func (s Stream) exact() bool { return s.Bits == 0 || s.Bits == 64 }

// differences reports whether the stream's payloads are differences. Exact values need none.
func (s Stream) differences() bool { return s.Delta && !s.exact() }

func (s Stream) options(key uint64) codec.Options {
	return codec.Options{
		Codec: s.Codec, Bits: s.Bits, Unbiased: s.Unbiased, Tolerance: s.Tolerance,
		Key: key, Soft: true, Bare: true,
	}
}

// separable reports whether the stream's codec can send any subset of one quantised vector.
func (s Stream) separable() bool {
	return s.Codec == "" || s.Codec == "auto" || s.Codec == "entropy" || s.Codec == "none"
}

// largest is the greatest magnitude that is rounded or quantised. A vector with more, or with a NaN,
// comes from a method that has diverged, and travels unchanged for the method to notice.
const largest = 1e30

// prepare reports whether x is for the codec. If not, it leaves in x the values to send losslessly.
func prepare(x []float64, s Stream) (coded bool) {
	if s.exact() || len(x) == 0 || !(kernel.MaxAbs64(x) <= largest) {
		return false
	}
	if s.Bits != 32 {
		return s.Codec != "none"
	}
	for i, v := range x {
		x[i] = float64(float32(v))
	}
	return false
}

// encode fills in p's payload, and overwrites x with what the receiver will decode.
func (p *part) encode(x []float64, key uint64) (err error) {
	if !prepare(x, p.Stream) {
		p.payload = codec.AppendExact(nil, x)
		return nil
	}
	p.tags |= tagCoded
	if p.payload, err = codec.Encode(nil, x, x, p.options(key)); err != nil {
		return fmt.Errorf("stream %d: %w", p.ID, err)
	}
	return nil
}

// encodeSubsets is encode for receivers that have different features. It rounds x once, so that all
// agree on each coordinate, and returns a function, safe for concurrent use, that makes one's payload.
func (p *part) encodeSubsets(x []float64, key uint64) (func(*featureSet) []byte, error) {
	if !prepare(x, p.Stream) {
		return func(set *featureSet) []byte {
			own := borrow(set.size() * p.PerFeature)
			defer release(own)
			set.gather(*own, x, p.PerFeature)
			return codec.AppendExact(nil, *own)
		}, nil
	}
	p.tags |= tagCoded
	grid, err := codec.Quantize(x, x, p.options(key))
	if err != nil {
		return nil, fmt.Errorf("stream %d: %w", p.ID, err)
	}
	return func(set *featureSet) []byte {
		if set.size() == 0 {
			return nil
		}
		return grid.AppendSubset(nil, set.own, p.PerFeature)
	}, nil
}

// decode fills x from p's payload.
func (p *part) decode(x []float64, key uint64) (err error) {
	switch {
	case len(x) == 0:
	case p.tags&tagCoded != 0:
		err = codec.DecodeBare(x, p.payload, key)
	default:
		err = codec.DecodeExact(x, p.payload)
	}
	if err != nil {
		return malformed("stream %d: %v", p.ID, err)
	}
	return nil
}
