package data

import (
	"bytes"
	"maps"
	"math"
	"math/bits"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// Compact returns the matrix without its columns of zeros, and the columns that remain. It shares
// what it can with m, and is m itself if every column is used.
func (m *Matrix) Compact() (compact *Matrix, used []uint32) {
	threads := runtime.GOMAXPROCS(0)
	used = usedColumns(m.Blocks, threads)
	if len(used) == m.Cols {
		return m, used
	}
	compact = &Matrix{Rows: m.Rows, Cols: len(used), Blocks: slices.Clone(m.Blocks)}
	renumber(compact.Blocks, newColumnList(used, 0), compact.Cols, false, threads)
	return compact, used
}

// Transform returns the matrix of (x - shift[j]) * scale[j] in float64. Only stored values change, so
// shift must be 0 for a column that some row does not store. A nil shift is all zeros.
func (m *Matrix) Transform(shift, scale []float64) *Matrix {
	if shift == nil {
		shift = make([]float64, m.Cols)
	}
	out := &Matrix{Rows: m.Rows, Cols: m.Cols, Blocks: slices.Clone(m.Blocks)}
	threads := runtime.GOMAXPROCS(0)
	arenas := make([]kernel.Arena, threads)
	parallel.ForThreads(len(m.Blocks), threads, func(thread, i int) {
		b := &out.Blocks[i]
		values := kernel.Take[float64](&arenas[thread], b.Position(b.Rows))
		old := b.Values(0, len(values), values)
		switch {
		case b.Dense():
			for at := 0; at < len(values); at += b.Width {
				for j, x := range old[at : at+b.Width] {
					values[at+j] = (x - shift[j]) * scale[j]
				}
			}
		case old == nil:
			for at := range values {
				j := b.Column(at)
				values[at] = (1 - shift[j]) * scale[j]
			}
		default:
			for at := range values {
				j := b.Column(at)
				values[at] = (old[at] - shift[j]) * scale[j]
			}
		}
		b.Floats, b.Singles, b.Decimals, b.Mask = values, nil, nil, nil
	})
	return out
}

// width returns one more than the largest column that the block stores.
func (b *Block) width() int {
	switch {
	case b.Dense():
		return b.Width
	case b.Short != nil:
		return sparseWidth(b.Start, b.Short)
	}
	return sparseWidth(b.Start, b.Long)
}

// occurring returns the columns that hold a value other than 0, perhaps several times each. It may use scratch,
// which it grows.
func (b *Block) occurring(scratch *[]uint32) []uint32 {
	switch {
	case !b.Dense():
		*scratch = grow((*scratch)[:0], len(b.Short))
		return b.Columns(0, b.Position(b.Rows), *scratch)
	case b.Floats != nil:
		return b.nonZeroColumns(func(at int) bool { return b.Floats[at] != 0 })
	case b.Singles != nil:
		return b.nonZeroColumns(func(at int) bool { return b.Singles[at] != 0 })
	case b.Mask != nil:
		return b.nonZeroColumns(b.Mask.Has)
	}
	return b.nonZeroColumns(func(at int) bool { return b.Decimals[at] != 0 })
}

func (b *Block) nonZeroColumns(nonZero func(position int) bool) []uint32 {
	width := b.Width
	columns := counting(width)
	found := 0
	for at := 0; at < b.Rows*width && found < width; at += width {
		for k := found; k < width; k++ {
			if j := columns[k]; nonZero(at + int(j)) {
				columns[k], columns[found] = columns[found], j
				found++
			}
		}
	}
	return columns[:found]
}

// marksPerValue is how many possible columns there may be for each stored value, if each is to get a mark.
const marksPerValue = 16

// usedColumns returns, rising, the columns that hold a value other than 0.
func usedColumns(blocks []Block, threads int) []uint32 {
	widths := make([]int, len(blocks)+1)
	parallel.For(len(blocks), threads, func(i int) { widths[i] = blocks[i].width() })
	width, stored := slices.Max(widths), 0
	for i := range blocks {
		stored += blocks[i].Position(blocks[i].Rows)
	}
	if width > marksPerValue*stored {
		return scatteredColumns(blocks, threads)
	}
	// Each thread sets marks of its own, so wide data gets fewer threads. A mark is a byte, which is the quicker to set,
	// unless the bytes would take more memory than the values.
	marks, shift := make([][]byte, min(threads, 1+stored/(width+1))), 0
	if width > stored {
		shift = 3
	}
	for thread := range marks {
		marks[thread] = kernel.Alloc[byte]((width + 1<<shift - 1) >> shift)
	}
	var allUsed atomic.Bool
	parallel.ForThreads(len(blocks), len(marks), func(thread, i int) {
		switch b, own := &blocks[i], marks[thread]; {
		case allUsed.Load():
			return
		case b.Short != nil:
			mark(own, shift, b.Short)
		default:
			mark(own, shift, b.occurring(new([]uint32)))
		}
		if shift == 0 && bytes.IndexByte(marks[thread], 0) < 0 {
			allUsed.Store(true)
		}
	})
	all := marks[0]
	for _, other := range marks[1:] {
		for j, marked := range other[:len(all)] {
			all[j] |= marked
		}
	}
	used := kernel.Alloc[uint32](min(stored, (len(all)-bytes.Count(all, []byte{0}))<<shift))[:0]
	for at, marked := range all {
		for ; marked != 0; marked &= marked - 1 {
			used = append(used, uint32(at<<shift+bits.TrailingZeros8(marked)))
		}
	}
	return slices.Clip(used)
}

// mark sets a byte for each of the columns or, if shift is 3, a bit.
func mark[T uint16 | uint32](marks []byte, shift int, columns []T) {
	if shift == 0 {
		for _, j := range columns {
			marks[j] = 1
		}
		return
	}
	for _, j := range columns {
		marks[j/8] |= 1 << (j % 8)
	}
}

// scatteredColumns is usedColumns where a mark for every possible column would cost too much. Each
// thread collects its own share of the hash values.
func scatteredColumns(blocks []Block, threads int) []uint32 {
	shares := make([][]uint32, min(threads, len(blocks)))
	parallel.For(len(shares), threads, func(share int) {
		seen := map[uint32]struct{}{}
		var scratch []uint32
		for i := range blocks {
			for _, j := range blocks[i].occurring(&scratch) {
				if int(uint64(j*2654435761)*uint64(len(shares))>>32) == share {
					seen[j] = struct{}{}
				}
			}
		}
		shares[share] = slices.Sorted(maps.Keys(seen))
	})
	return union(shares)
}

// union merges rising lists.
func union(lists [][]uint32) []uint32 {
	switch len(lists) {
	case 0:
		return nil
	case 1:
		return lists[0]
	}
	a, b := union(lists[:len(lists)/2]), union(lists[len(lists)/2:])
	out := grow([]uint32(nil), max(len(a), len(b)))
	for len(a) > 0 && len(b) > 0 {
		least := min(a[0], b[0])
		out = append(out, least)
		if a[0] == least {
			a = a[1:]
		}
		if b[0] == least {
			b = b[1:]
		}
	}
	return append(append(out, a...), b...)
}

const absent = math.MaxUint32

// A columnList finds positions in a rising list of columns.
type columnList struct {
	// direct holds the answer for each column below its length. Those above are searched for in the
	// part of the list that buckets gives for their high bits.
	direct  []uint32
	columns []uint32
	buckets []uint32
	shift   int
	base    uint32
	// same says that every column is at its own position.
	same bool
}

// newColumnList returns a list that is asked for columns less base.
func newColumnList(columns []uint32, base uint32) *columnList {
	l := &columnList{columns: columns, base: base}
	if len(columns) == 0 {
		return l
	}
	last := columns[len(columns)-1]
	l.same = columns[0] == base && int(last-base) == len(columns)-1
	switch {
	case l.same:
		return l
	case int(last) < 8*len(columns)+1<<14:
		l.direct = kernel.Alloc[uint32](int(last) + 1)
		for j := range l.direct {
			l.direct[j] = absent
		}
		for at, j := range columns {
			l.direct[j] = uint32(at)
		}
		l.direct = l.direct[base:]
		return l
	}
	l.shift = bits.Len32(last) - bits.Len(uint(len(columns)))
	l.buckets = make([]uint32, last>>l.shift+2)
	for _, j := range columns {
		l.buckets[j>>l.shift+1]++
	}
	for i := 1; i < len(l.buckets); i++ {
		l.buckets[i] += l.buckets[i-1]
	}
	return l
}

// find returns the column's position, or absent.
func (l *columnList) find(column uint32) uint32 {
	if int(column) < len(l.direct) {
		return l.direct[column]
	}
	return l.search(column)
}

// findAll is find for each of the columns.
func findAll[T uint16 | uint32](l *columnList, positions, columns []T) []T {
	positions, direct := positions[:len(columns)], l.direct
	at := 0
	for ; at < len(columns) && int(columns[at]) < len(direct); at++ {
		positions[at] = T(direct[columns[at]])
	}
	for ; at < len(columns); at++ {
		positions[at] = T(l.find(uint32(columns[at])))
	}
	return positions
}

func (l *columnList) search(column uint32) uint32 {
	if l.same && int(column) < len(l.columns) {
		return column
	}
	column += l.base
	if i := int(column >> l.shift); i+1 < len(l.buckets) {
		if at, ok := slices.BinarySearch(l.columns[l.buckets[i]:l.buckets[i+1]], column); ok {
			return l.buckets[i] + uint32(at)
		}
	}
	return absent
}

// renumber moves the blocks' columns to where the list finds them, in a matrix of cols columns. The
// order of columns must not change, and only those of zeros may be absent. Unless inPlace, arrays that
// change are copied first.
func renumber(blocks []Block, to *columnList, cols int, inPlace bool, threads int) {
	arenas, stages := make([]kernel.Arena, threads), make([]stage, threads)
	parallel.ForThreads(len(blocks), threads, func(thread, i int) {
		b, arena := &blocks[i], &arenas[thread]
		if b.Dense() {
			b.renumberDense(to, cols, inPlace, arena, &stages[thread])
			return
		}
		switch n := b.Position(b.Rows); {
		case to.same:
		case inPlace && b.Short == nil:
			findAll(to, b.Long, b.Long)
		case inPlace && cols <= shortColumns:
			findAll(to, b.Short, b.Short)
		default:
			scratch := &stages[thread].index
			*scratch = grow(*scratch, n)
			b.setColumns(arena, findAll(to, *scratch, b.Columns(0, n, *scratch)), cols)
		}
	})
}

// A move takes n neighbouring columns from one place to another.
type move struct{ from, to, n int }

func (b *Block) renumberDense(to *columnList, cols int, inPlace bool, arena *kernel.Arena, s *stage) {
	var moves []move
	width := 0
	for j := range b.Width {
		target := to.find(uint32(j))
		if target == absent {
			continue
		}
		if last := len(moves) - 1; last >= 0 && moves[last].from+moves[last].n == j && width == int(target) {
			moves[last].n++
		} else {
			moves = append(moves, move{j, int(target), 1})
		}
		width = int(target) + 1
	}
	if width == 0 || width > 2*b.Width {
		s.addBlock(b)
		s.keep(to)
		*b = s.block(arena, cols)
		return
	}
	if cols <= b.Width+b.Width/128 {
		width = cols
	}
	switch {
	case width == b.Width && len(moves) == 1 && moves[0] == move{0, 0, width}:
	case b.Mask != nil:
		s.addBlock(b)
		findAll(to, s.index, s.index)
		b.Mask = kernel.NewMask(nil, s.ends, s.index, width)
		s.reset()
	case b.Floats != nil:
		b.Floats = moveColumns(b.Floats, b.Width, width, moves, inPlace, arena)
	case b.Singles != nil:
		b.Singles = moveColumns(b.Singles, b.Width, width, moves, inPlace, arena)
	default:
		b.Decimals = moveColumns(b.Decimals, b.Width, width, moves, inPlace, arena)
	}
	b.Width = width
}

func moveColumns[T value](values []T, oldWidth, width int, moves []move, inPlace bool, arena *kernel.Arena) []T {
	rows := len(values) / oldWidth
	var out []T
	if inPlace && rows*width <= cap(values) {
		out = values[:rows*width]
	} else {
		out = kernel.Take[T](arena, rows*width)
	}
	row := make([]T, width)
	for i := range rows {
		if width > oldWidth {
			i = rows - 1 - i // so that no row is overwritten before it is read
		}
		for _, m := range moves {
			copy(row[m.to:m.to+m.n], values[i*oldWidth+m.from:])
		}
		copy(out[i*width:], row)
	}
	return out
}
