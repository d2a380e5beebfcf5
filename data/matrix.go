package data

import "github.com/laconic-ml/laconic/internal/kernel"

// Matrix is a list of row blocks. It is not changed once built, so goroutines can share it.
type Matrix struct {
	Rows, Cols int
	Blocks     []Block
}

// Block stores consecutive rows in the smallest layout that keeps their values.
//
// A block is dense if Start is nil: row i holds columns 0 to Width-1, at positions i*Width onward.
// Otherwise row i is at positions Start[i] to Start[i+1]-1, and Columns gives each position's column,
// rising within a row. Values come from Decimals, Floats or Singles, whichever is not nil; a sparse
// block with none holds only ones. A dense block with a Mask keeps only its non-zeros in Decimals,
// so read them through Values.
type Block struct {
	Rows  int
	Width int
	Start []uint32
	kernel.Stored
	Mask *kernel.Mask
}

// shortColumns is how many columns can be numbered in 16 bits.
const shortColumns = 1 << 16

// Bytes returns about how much memory the block takes.
func (b *Block) Bytes() int {
	return 2*len(b.Short) + 4*(len(b.Start)+len(b.Long)+len(b.Decimals)+len(b.Singles)) + 8*len(b.Floats)
}

// Dense reports whether the block stores every column of its rows.
func (b *Block) Dense() bool { return b.Start == nil }

// Position returns where row i starts; Position(Rows) is the number of positions.
func (b *Block) Position(i int) int {
	if b.Dense() {
		return i * b.Width
	}
	return int(b.Start[i])
}

// Values returns the values at positions lo to hi-1, or nil if they are all ones. Packed values
// are written to scratch, which must be long enough. The result must not be changed.
func (b *Block) Values(lo, hi int, scratch []float64) []float64 {
	switch {
	case b.Floats != nil:
		return b.Floats[lo:hi]
	case b.Singles != nil:
		kernel.Widen(scratch[:hi-lo], b.Singles[lo:hi], 1)
		return scratch[:hi-lo]
	case b.Mask != nil:
		b.Mask.Unpack(scratch[:hi-lo], b.Decimals, lo)
		return scratch[:hi-lo]
	case b.Decimals != nil:
		kernel.Unpack(scratch, b.Decimals[lo:hi])
		return scratch[:hi-lo]
	}
	return nil
}

// Prefetch asks for the values at positions lo to hi-1 to be brought into the cache.
func (b *Block) Prefetch(lo, hi int) {
	switch {
	case b.Floats != nil:
		kernel.Prefetch(b.Floats[lo:hi])
	case b.Singles != nil:
		kernel.Prefetch(b.Singles[lo:hi])
	case b.Mask != nil:
		kernel.Prefetch(b.Decimals[b.Mask.Rank(lo):b.Mask.Rank(hi)])
	case b.Decimals != nil:
		kernel.Prefetch(b.Decimals[lo:hi])
	}
}
