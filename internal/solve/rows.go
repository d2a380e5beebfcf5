package solve

import (
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// rowRef is a row's block and its place there.
type rowRef uint64

func refOf(block, row int) rowRef { return rowRef(block)<<32 | rowRef(row) }

func (r rowRef) block() int { return int(r >> 32) }
func (r rowRef) row() int   { return int(uint32(r)) }

// blockTable finds a matrix's rows from their references.
type blockTable []blockEntry

type blockEntry struct {
	*data.Block
	firstRow int
	source   kernel.Source
}

func newBlockTable(x *data.Matrix) (table blockTable) {
	first := 0
	for k := range x.Blocks {
		b := &x.Blocks[k]
		table, first = append(table, blockEntry{b, first, kernel.NewSource(b.Stored)}), first+b.Rows
	}
	return table
}

// rowOf returns a row's number in the matrix.
func (t blockTable) rowOf(ref rowRef) int { return t[ref.block()].firstRow + ref.row() }

func (t blockTable) placeOf(ref rowRef) kernel.Place {
	b := &t[ref.block()]
	return kernel.Place{Source: &b.source, Lo: b.Position(ref.row()), Hi: b.Position(ref.row() + 1)}
}

// prefetch asks for a row's place, and for its values in up to three arrays that have one for each row.
func (t blockTable) prefetch(ref rowRef, x, y, z []float64) {
	b, row := &t[ref.block()], t.rowOf(ref)
	var start *uint32
	if !b.Dense() {
		start = &b.Start[ref.row()]
	}
	kernel.PrefetchFour(start, &x[row], &y[row], &z[row])
}
