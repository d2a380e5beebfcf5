package codec

import (
	"iter"
	"math/bits"
)

// The uses of a message's key.
const (
	forRotation = iota
	forCodec
	forFrame
	forRounding
	forSample
)

// Key derives a key from a seed and any numbers that tell messages apart, such as round and sender.
func Key(seed uint64, parts ...uint64) uint64 {
	for _, part := range parts {
		g := generator(seed)
		g = generator(g.next() ^ part)
		seed = g.next()
	}
	return seed
}

// generator is SplitMix64 (Steele, Lea and Flood, 2014). Both ends draw from it, so it is part of the format.
type generator uint64

func (g *generator) next() uint64 {
	*g += 0x9e3779b97f4a7c15
	z := uint64(*g)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// uniform returns a number from 0 up to 1.
func (g *generator) uniform() float64 { return float64(int64(g.next()>>11)) * 0x1p-53 }

// below returns an integer from 0 to n-1.
func (g *generator) below(n int) int {
	v, _ := bits.Mul64(g.next(), uint64(n))
	return int(v)
}

// randomSubset yields k of the numbers below n, in rising order. It draws them by Floyd's algorithm.
func randomSubset(n, k int, key uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		chosen := wordPool.get((n + 63) / 64)
		defer chosen.release()
		clear(chosen.values)
		g := generator(key)
		for last := n - k; last < n; last++ {
			i := g.below(last + 1)
			if chosen.values[i/64]>>(i%64)&1 != 0 {
				i = last
			}
			chosen.values[i/64] |= 1 << (i % 64)
		}
		for at, word := range chosen.values {
			for ; word != 0; word &= word - 1 {
				if !yield(64*at + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
