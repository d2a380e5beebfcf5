package data

import (
	"slices"
	"sort"

	"github.com/laconic-ml/laconic/internal/kernel"
)

const (
	// blockValues is about the number of values in a block.
	blockValues = 1 << 18
	// denseFrom is the share of non-zeros from which a block is stored dense.
	denseFrom = 0.4
	// Wide blocks of Decimals with a share of non-zeros between these two are dense, with a mask.
	maskedFrom, maskedTo = 0.25, 0.85
	maskedWidth          = 128
	one                  = kernel.Decimal(1 << 4)
)

// A stage collects rows of non-zeros, and turns them into a block. It is reused for the next one.
type stage struct {
	ends     []uint32
	index    []uint32
	decimals []kernel.Decimal
	// floats takes over from decimals at the first value that does not fit one.
	floats []float64
	wide   bool
	// single says that the floats came from float32, and are to be stored so.
	single bool
}

func (s *stage) reset() {
	*s = stage{ends: s.ends[:0], index: s.index[:0], decimals: s.decimals[:0], floats: s.floats[:0]}
}

// reserve makes room for more rows and values.
func (s *stage) reserve(rows, values int) {
	s.ends, s.index, s.decimals = grow(s.ends, rows), grow(s.index, values), grow(s.decimals, values)
}

// grow is slices.Grow, but leaves the new room untouched, so that it takes no memory until it is used.
func grow[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(make([]T, 0, max(len(s)+n, 2*cap(s))), s...)
}

func (s *stage) add(column uint32, n number) {
	switch {
	case n.decimal == kernel.NotDecimal:
		s.addFloat(column, n.wide)
	case n.decimal>>4 == 0:
	case s.wide:
		s.addFloat(column, n.decimal.Float())
	default:
		s.index, s.decimals = append(s.index, column), append(s.decimals, n.decimal)
	}
}

func (s *stage) addFloat(column uint32, v float64) {
	if v == 0 {
		return
	}
	if !s.wide {
		s.widen()
	}
	s.index, s.floats = append(s.index, column), append(s.floats, v)
}

// widen moves the staged decimals to the end of floats.
func (s *stage) widen() {
	at := len(s.floats)
	s.floats = grow(s.floats, cap(s.index)-at)[:at+len(s.decimals)]
	kernel.Unpack(s.floats[at:], s.decimals)
	s.decimals, s.wide = s.decimals[:0], true
}

// addRow adds the values of a block's row to the open row.
func (s *stage) addRow(b *Block, row int) {
	lo, hi := b.Position(row), b.Position(row+1)
	switch {
	case b.Mask != nil:
		s.index = b.Mask.AppendMarked(s.index, lo, hi)
		s.decimals = append(s.decimals, b.Decimals[b.Mask.Rank(lo):b.Mask.Rank(hi)]...)
	case b.Singles != nil:
		for at := lo; at < hi; at++ {
			column := uint32(at - lo)
			if !b.Dense() {
				column = b.Column(at)
			}
			s.addFloat(column, float64(b.Singles[at]))
		}
	case b.Dense() && b.Floats != nil:
		s.widen()
		s.index, s.floats = appendNonZeros(s.index, s.floats, b.Floats[lo:hi])
	case b.Dense():
		s.index, s.decimals = appendNonZeros(s.index, s.decimals, b.Decimals[lo:hi])
	case b.Floats != nil:
		s.widen()
		s.addColumns(b, lo, hi)
		s.floats = append(s.floats, b.Floats[lo:hi]...)
	case b.Decimals != nil:
		s.addColumns(b, lo, hi)
		s.decimals = append(s.decimals, b.Decimals[lo:hi]...)
	default:
		s.addColumns(b, lo, hi)
		for range hi - lo {
			s.decimals = append(s.decimals, one)
		}
	}
	if s.wide {
		s.widen()
	}
}

func (s *stage) addColumns(b *Block, lo, hi int) {
	s.index = grow(s.index, hi-lo)
	s.index = append(s.index, b.Columns(lo, hi, s.index[len(s.index):cap(s.index)])...)
}

func (s *stage) addBlock(b *Block) {
	s.reserve(b.Rows, len(b.Decimals))
	for row := range b.Rows {
		s.addRow(b, row)
		s.endRow()
	}
}

// value is what a block stores.
type value interface {
	kernel.Decimal | float32 | float64
}

func appendNonZeros[T value](index []uint32, values, row []T) ([]uint32, []T) {
	index, values = grow(index, len(row)), grow(values, len(row))
	newIndex, newValues := index[len(index):][:len(row)], values[len(values):][:len(row)]
	n := 0
	for j, v := range row {
		newIndex[n], newValues[n] = uint32(j), v
		if v != 0 {
			n++
		}
	}
	return index[:len(index)+n], values[:len(values)+n]
}

func (s *stage) endRow() { s.ends = append(s.ends, uint32(len(s.index))) }

// rowsEndingAt counts the rows whose last value is in this column.
func (s *stage) rowsEndingAt(column uint32) (rows int64) {
	start := uint32(0)
	for _, end := range s.ends {
		if end > start && s.index[end-1] == column {
			rows++
		}
		start = end
	}
	return rows
}

// sortRow puts the open row in order, and returns a column that it holds twice, if there is one.
func (s *stage) sortRow() (repeated uint32, found bool) {
	lo := 0
	if len(s.ends) > 0 {
		lo = int(s.ends[len(s.ends)-1])
	}
	index := s.index[lo:]
	if s.wide {
		sort.Sort(byColumn[float64]{index, s.floats[lo:]})
	} else {
		sort.Sort(byColumn[kernel.Decimal]{index, s.decimals[lo:]})
	}
	for i := 1; i < len(index); i++ {
		if index[i] == index[i-1] {
			return index[i], true
		}
	}
	return 0, false
}

type byColumn[T value] struct {
	index  []uint32
	values []T
}

func (r byColumn[T]) Len() int           { return len(r.index) }
func (r byColumn[T]) Less(i, j int) bool { return r.index[i] < r.index[j] }
func (r byColumn[T]) Swap(i, j int) {
	r.index[i], r.index[j] = r.index[j], r.index[i]
	r.values[i], r.values[j] = r.values[j], r.values[i]
}

// keep renumbers the staged values, and drops those whose column is not in the list.
func (s *stage) keep(list *columnList) {
	if s.wide {
		s.index, s.floats = keepListed(s.ends, s.index, s.floats, list)
	} else {
		s.index, s.decimals = keepListed(s.ends, s.index, s.decimals, list)
	}
}

func keepListed[T value](ends, index []uint32, values []T, list *columnList) ([]uint32, []T) {
	n, at := uint32(0), uint32(0)
	for row, end := range ends {
		for ; at < end; at++ {
			if j := list.find(index[at]); j != absent {
				index[n], values[n] = j, values[at]
				n++
			}
		}
		ends[row] = n
	}
	return index[:n], values[:n]
}

// block moves the staged rows to the layout that suits them. A dense block is at least minWidth wide.
func (s *stage) block(arena *kernel.Arena, minWidth int) Block {
	defer s.reset()
	b := Block{Rows: len(s.ends)}
	width := max(minWidth, sparseWidth(s.ends, s.index))
	share := float64(len(s.index)) / max(1, float64(b.Rows)*float64(width))
	if !s.wide && width >= maskedWidth && share >= maskedFrom && share < maskedTo {
		b.Width, b.Mask = width, kernel.NewMask(arena, s.ends, s.index, width)
		b.Decimals = append(kernel.Take[kernel.Decimal](arena, len(s.decimals)+kernel.MaskSlack)[:0], s.decimals...)
		return b
	}
	if share >= denseFrom {
		b.Width = width
		switch {
		case s.wide && s.single:
			b.Singles = spread(arena, s.ends, s.index, narrowed(nil, s.floats), width)
		case s.wide:
			b.Floats = spread(arena, s.ends, s.index, s.floats, width)
		default:
			b.Decimals = spread(arena, s.ends, s.index, s.decimals, width)
		}
		return b
	}
	b.Start = kernel.Take[uint32](arena, b.Rows+1)
	copy(b.Start[1:], s.ends)
	b.setColumns(arena, s.index, width)
	switch {
	case s.wide && s.single:
		b.Singles = narrowed(arena, s.floats)
	case s.wide && slices.ContainsFunc(s.floats, func(v float64) bool { return v != 1 }):
		b.Floats = store(arena, s.floats)
	case !allOnes(s.decimals):
		b.Decimals = store(arena, s.decimals)
	}
	return b
}

// setColumns gives a sparse block a copy of some columns, which are all below width.
func (b *Block) setColumns(arena *kernel.Arena, columns []uint32, width int) {
	if width > shortColumns {
		b.Long, b.Short = store(arena, columns), nil
		return
	}
	b.Long, b.Short = nil, kernel.Take[uint16](arena, len(columns))
	kernel.Shorten(b.Short, columns)
}

func allOnes(values []kernel.Decimal) bool {
	for len(values) >= 8 && [8]kernel.Decimal(values) == [8]kernel.Decimal{one, one, one, one, one, one, one, one} {
		values = values[8:]
	}
	for _, d := range values {
		if d != one && float64(d>>4) != tens[d&15] {
			return false
		}
	}
	return true
}

// sparseWidth returns one more than the largest column of the rows that end at ends.
func sparseWidth[T uint16 | uint32](ends []uint32, index []T) int {
	width := 0
	for _, end := range ends {
		if end > 0 {
			width = max(width, int(index[end-1])+1)
		}
	}
	return width
}

func store[T kernel.Plain](arena *kernel.Arena, values []T) []T {
	out := kernel.Take[T](arena, len(values))
	copy(out, values)
	return out
}

func narrowed(arena *kernel.Arena, values []float64) []float32 {
	out := kernel.Take[float32](arena, len(values))
	kernel.Narrow(out, values, 1)
	return out
}

// spread stores sparse rows densely. It leaves spare capacity, so that a block in which the last few
// columns happen to be zero can be widened in place to match the others.
func spread[T value](arena *kernel.Arena, ends, index []uint32, values []T, width int) []T {
	out := kernel.Take[T](arena, len(ends)*(width+width/128))[:len(ends)*width]
	if len(values) == len(out) {
		copy(out, values)
		return out
	}
	lo := uint32(0)
	for i, hi := range ends {
		row, rowValues := out[i*width:][:width], values[lo:hi]
		for k, j := range index[lo:hi] {
			row[j] = rowValues[k]
		}
		lo = hi
	}
	return out
}
