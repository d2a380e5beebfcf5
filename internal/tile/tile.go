// Package tile multiplies a matrix by vectors, a few rows at a time. A tile is unpacked once into
// the cache and then serves both products, so that compact storage costs no second trip to memory.
//
// A model with several outputs keeps [Stride] values for each column and each row.
package tile

import (
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// MaxRows is the most rows in a tile.
const MaxRows = 256

// Height returns the most rows in a tile under so many outputs, whose scores must stay in the cache too.
func Height(outputs int) int {
	const cachedScores = 1 << 13
	return min(kernel.Pad(cachedScores/outputs+1), MaxRows)
}

// Stride returns the padded number of outputs.
func Stride(outputs int) int {
	if outputs == 1 {
		return 1
	}
	return kernel.Pad(outputs)
}

// Restride copies rows of outputs values from src to dst, where they start dstStride apart.
func Restride(dst []float64, dstStride int, src []float64, srcStride, outputs int) {
	for i := range len(src) / srcStride {
		copy(dst[i*dstStride:][:outputs], src[i*srcStride:])
	}
}

// Tile is the rows Lo to Hi-1 of a block. The first is row First of the matrix, in which the block has this Number.
type Tile struct {
	Block                 *data.Block
	Lo, Hi, First, Number int
}

// Rows returns the number of rows.
func (t Tile) Rows() int { return t.Hi - t.Lo }

// Size returns the number of stored values.
func (t Tile) Size() int { return t.Block.Position(t.Hi) - t.Block.Position(t.Lo) }

// Split cuts a matrix into tiles.
func Split(x *data.Matrix, outputs int) []Tile {
	var tiles []Tile
	first := 0
	for k := range x.Blocks {
		b := &x.Blocks[k]
		if b.Rows == 0 {
			continue
		}
		length := b.Position(b.Rows)/b.Rows + 1
		rows := min(max(2048/length, 1), Height(outputs))
		if b.Dense() && rows > 1 { // the kernels take dense rows in pairs
			rows &^= 1
		}
		if b.Dense() && outputs > 1 { // the matrix product wants whole register tiles
			rows = min(kernel.Pad(32768/length+1), Height(outputs))
		}
		for lo := 0; lo < b.Rows; lo += rows {
			tiles = append(tiles, Tile{b, lo, min(lo+rows, b.Rows), first + lo, k})
		}
		first += b.Rows
	}
	return tiles
}

// Reader holds one goroutine's unpacked tile. The zero value is ready.
type Reader struct {
	Tile
	values        []float64 // nil for ones
	scratch, ones []float64
	// index has a sparse tile's columns, once they are asked for.
	index, indexScratch []uint32
	// factors and starts list the rows of a dense tile that are to be added up.
	factors [MaxRows]float64
	starts  [MaxRows]int
}

// Load unpacks a tile.
func (r *Reader) Load(t Tile) {
	lo, hi := t.Block.Position(t.Lo), t.Block.Position(t.Hi)
	if hi-lo > len(r.scratch) && (t.Block.Decimals != nil || t.Block.Singles != nil) {
		r.scratch = kernel.Alloc[float64](2 * (hi - lo))
	}
	r.Tile, r.values, r.index = t, t.Block.Values(lo, hi, r.scratch), nil
}

// LoadColumns is Load for a sparse tile whose values are not needed. It returns where the rows start, and their columns.
func (r *Reader) LoadColumns(t Tile) (start, index []uint32) {
	r.Tile, r.index = t, nil
	return r.sparse()
}

// sparse returns where a sparse tile's rows start, and their columns.
func (r *Reader) sparse() (start, index []uint32) {
	start = r.Block.Start[r.Lo : r.Hi+1]
	if r.index == nil {
		lo, hi := int(start[0]), int(start[len(start)-1])
		if r.Block.Short != nil && hi-lo >= len(r.indexScratch) {
			r.indexScratch = kernel.Alloc[uint32](2*(hi-lo) + 1)
		}
		r.index = r.Block.Columns(lo, hi, r.indexScratch)
	}
	return start, r.index
}

// LoadSquares is Load with each value squared.
func (r *Reader) LoadSquares(t Tile) {
	if r.Load(t); r.values != nil {
		if len(r.values) > len(r.scratch) {
			r.scratch = make([]float64, 2*len(r.values))
		}
		kernel.Multiply(r.scratch, r.values, r.values)
		r.values = r.scratch[:len(r.values)]
	}
}

// SumOfSquares returns the sum of the squares of a tile's values. It leaves that tile loaded.
func (r *Reader) SumOfSquares(t Tile) float64 {
	r.Load(t)
	if r.values == nil {
		return float64(t.Size())
	}
	return kernel.Dot(r.values, r.values)
}

// Row returns the tile's row i: its columns, or nil if it is dense, and its values, or nil for ones.
func (r *Reader) Row(i int) (index []uint32, values []float64) {
	b := r.Block
	if b.Dense() {
		return nil, r.values[i*b.Width:][:b.Width]
	}
	start, index := r.sparse()
	lo, hi := start[i]-start[0], start[i+1]-start[0]
	if r.values != nil {
		values = r.values[lo:hi]
	}
	return index[lo:hi], values
}

// Spell returns a row's values, writing out the ones that nil stands for.
func (r *Reader) Spell(index []uint32, values []float64) []float64 {
	if values != nil {
		return values
	}
	for len(r.ones) < len(index) {
		r.ones = append(r.ones, 1)
	}
	return r.ones[:len(index)]
}

// AddMoments is [kernel.SparseMoments] for a sparse tile.
func (r *Reader) AddMoments(sums, weights []float64) {
	start, index := r.sparse()
	kernel.SparseMoments(weights, start, index, r.Spell(index, r.values), sums)
}

// Scores sets z to the tile times w.
func (r *Reader) Scores(z, w []float64, stride int) {
	rows, dense, width := r.Rows(), r.Block.Dense(), r.Block.Width
	switch {
	case stride == 1 && dense:
		kernel.DenseScores(z[:rows], r.values, w[:width])
	case stride == 1:
		start, index := r.sparse()
		kernel.SparseScores(z, start, index, r.values, w)
	case dense:
		clear(z[:rows*stride])
		kernel.MulAdd(z, stride, kernel.Strided{Data: r.values, Row: width, Col: 1}, w, stride, rows, stride, width)
	default:
		clear(z[:rows*stride])
		for i := range rows {
			index, values := r.Row(i)
			kernel.GatherRows(z[i*stride:][:stride], index, r.Spell(index, values), w)
		}
	}
}

// Accumulate adds the tile's transpose times a to u.
func (r *Reader) Accumulate(u, a []float64, stride int) {
	rows, dense, width := r.Rows(), r.Block.Dense(), r.Block.Width
	switch {
	case stride == 1 && dense:
		// Every row is written to the lists, and those with a factor stay, since a branch could not be predicted.
		n := uint(0)
		for i, factor := range a[:rows] {
			r.factors[n%MaxRows], r.starts[n%MaxRows] = factor, i*width
			n += uint(kernel.CountOf(factor))
		}
		kernel.DenseAccumulate(r.factors[:n], r.starts[:n], r.values, u[:width])
	case stride == 1:
		start, index := r.sparse()
		kernel.SparseAccumulate(a, start, index, r.values, u)
	case dense:
		kernel.MulAdd(u, stride, kernel.Strided{Data: r.values, Row: 1, Col: width}, a, stride, width, stride, rows)
	default:
		for i := range rows {
			index, values := r.Row(i)
			kernel.ScatterRows(a[i*stride:][:stride], index, r.Spell(index, values), u)
		}
	}
}
