package kernel

import "math"

// Strip is the multiple to which the vectors of a [RoundedPanel] are padded.
const Strip = 16

// roundedNorm is the norm that each coordinate is scaled to. No entry can then overflow 16 bits and, by the
// Cauchy-Schwarz inequality, no sum of products can overflow 32.
const roundedNorm = 32000

// RoundedPanel adds up outer products of vectors that it first rounds to 16 bits, which is about four times as
// fast as float64. The sum is exactly that of the rounded vectors, so it is positive semidefinite. Each entry is
// off by about 1e-5 of the geometric mean of the two on the diagonal. The zero value is ready.
type RoundedPanel struct {
	// pairs holds the strips one after another. A word has the values of two vectors.
	pairs                    []uint32
	squares, factors, scales []float64
}

// AddProducts adds the outer products of an even count of vectors to the upper triangle of c, which has n rows.
// The vectors, like those rows, lie stride apart and are padded with zeros to a multiple of [Strip].
func (p *RoundedPanel) AddProducts(c, vectors []float64, n, stride, count int) {
	width, depth := roundUp(n, Strip), count/2
	if len(p.squares) != width {
		p.squares, p.factors, p.scales = make([]float64, width), make([]float64, width), make([]float64, width)
	}
	if len(p.pairs) < width*depth {
		p.pairs = Alloc[uint32](width * depth)
	}
	_, _ = c[(Pad(n)-1)*stride+width-1], vectors[(count-1)*stride+width-1]
	clear(p.squares)
	for k := range count {
		addSquares(p.squares, vectors[k*stride:][:width])
	}
	for j, square := range p.squares {
		p.factors[j], p.scales[j] = 0, math.Sqrt(square)/roundedNorm
		if square > minSquare {
			p.factors[j] = 1 / p.scales[j]
		}
	}
	for k := range depth {
		roundPair(p.pairs[k*Strip:], depth*Strip, vectors[2*k*stride:][:width], vectors[(2*k+1)*stride:][:width], p.factors)
	}
	if !roundedTiles(c, stride, p.pairs, p.scales, n, depth) {
		roundedProductsPortable(c, stride, p.pairs, p.scales, n, depth)
	}
}

// minSquare is the least sum of squares that underflow cannot have spoilt. A smaller coordinate counts as 0.
const minSquare = 1e-290

func addSquaresPortable(sums, x []float64) {
	for j, v := range x {
		sums[j] += v * v
	}
}

func roundPairPortable(pairs []uint32, stripSize int, x, y, factors []float64) {
	for j, factor := range factors {
		low, high := int16(math.RoundToEven(x[j]*factor)), int16(math.RoundToEven(y[j]*factor))
		pairs[j/Strip*stripSize+j%Strip] = uint32(uint16(low)) | uint32(uint16(high))<<16
	}
}

func roundedProductsPortable(c []float64, stride int, pairs []uint32, scales []float64, n, depth int) {
	for i := range n {
		own := pairs[i/Strip*depth*Strip+i%Strip:]
		for first := i / Strip * Strip; first < n; first += Strip {
			var sums [Strip]int32
			for k := range depth {
				low, high := int32(int16(own[k*Strip])), int32(own[k*Strip])>>16
				for j, pair := range (*[Strip]uint32)(pairs[first*depth+k*Strip:]) {
					sums[j] += low*int32(int16(pair)) + high*(int32(pair)>>16)
				}
			}
			for j, sum := range sums {
				c[i*stride+first+j] += float64(sum) * scales[first+j] * scales[i]
			}
		}
	}
}
