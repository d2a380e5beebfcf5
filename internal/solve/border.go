package solve

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Border is the part of the Hessian that lies outside a block of columns:
//
//	H = | A  C' |
//	    | C  R  |
//
// Here R is replaced by a diagonal D that is at least as large. The two are equal if no row has two columns
// outside the block, as when those are the levels of one category. The loss has one score, and the rows are sparse.
type Border struct {
	// Block lists the block's columns, rising. The intercept, if it is trained, must be one of them.
	Block []int

	shard   *Shard
	outside []uint8 // 1 for each column that is not in the block
	// The rows that have column j, if that is outside, are rows[first[j]] to rows[first[j+1]-1].
	first []int
	rows  []rowRef
	// inverse has 1/D for each column outside, and 0 for the others.
	inverse []float64
	parts   []borderPart
	update  []float64
}

// borderPart is one thread's share of C: its rows for the columns from lo on, as sparse rows over the block.
type borderPart struct {
	lo           int
	start, slots []uint32
	values       []float64
	sum          outerSum
}

// NewBorder lists the rows of each column outside a block.
func NewBorder(s *Shard, block []int) *Border {
	columns, threads := s.X.Cols, len(s.threads)
	b := &Border{
		Block: slices.Clone(block), shard: s, outside: slices.Repeat([]uint8{1}, columns+1),
		first: make([]int, columns+1), inverse: make([]float64, columns+1), parts: make([]borderPart, threads),
	}
	for _, j := range block {
		b.outside[j] = 0
	}
	// This is a counting sort. Each thread's counts become the places for its next rows.
	next := make([][]int, threads)
	s.parallel(threads, func(k int) {
		next[k] = kernel.Alloc[int](columns)
		b.visit(s.threads[k], next[k], nil)
	})
	for j := range columns {
		b.first[j+1] = b.first[j]
		for k := range next {
			next[k][j], b.first[j+1] = b.first[j+1], b.first[j+1]+next[k][j]
		}
	}
	b.rows = kernel.Alloc[rowRef](b.first[columns])
	s.parallel(threads, func(k int) { b.visit(s.threads[k], next[k], b.rows) })
	for k := range b.parts {
		b.parts[k].lo, _ = slices.BinarySearch(b.first, len(b.rows)*k/threads)
	}
	return b
}

// visit counts in next a thread's values outside the block. If rows is not nil, it writes each one's row there.
func (b *Border) visit(t *thread, next []int, rows []rowRef) {
	for _, tile := range t.tiles {
		start, index := t.LoadColumns(tile)
		for i := range tile.Rows() {
			for _, j := range index[start[i]-start[0] : start[i+1]-start[0]] {
				if b.outside[j] == 0 {
					continue
				}
				if rows != nil {
					rows[next[j]] = refOf(tile.Number, tile.Lo+i)
				}
				next[j]++
			}
		}
	}
}

// Form finds C and D at the last model evaluated. Extra, which is positive, is added to each column's entry of
// D. It returns the packed upper triangle of C' C/D, from rounded rows if that is set. A less it is the Schur
// complement of D.
func (b *Border) Form(extra []float64, rounded bool) (update []float64) {
	b.shard.parallel(len(b.parts), func(k int) {
		p, hi := &b.parts[k], b.shard.X.Cols
		if k+1 < len(b.parts) {
			hi = b.parts[k+1].lo
		}
		p.sum.rounded = rounded
		p.sum.reset(len(b.Block))
		b.formPart(p, hi, extra)
		p.sum.flush()
	})
	b.update = zeros(b.update, Triangle(len(b.Block)))
	for k := range b.parts {
		b.parts[k].sum.AddTo(b.update, 1)
	}
	return b.update
}

// formPart does the work of Form for the columns p.lo to hi-1.
func (b *Border) formPart(p *borderPart, hi int, extra []float64) {
	s, n, refs := b.shard, len(b.Block), b.rows[b.first[p.lo]:b.first[hi]]
	p.start, p.slots, p.values = append(p.start[:0], 0), p.slots[:0], p.values[:0]
	sum := kernel.Alloc[float64](s.X.Cols + 1) // of one column's rows
	var row kernel.Row
	var places [batch]kernel.Place
	var masses [batch]float64
	for j, done := p.lo, 0; j < hi; j++ {
		diagonal := extra[j]
		for range b.first[j+1] - b.first[j] {
			k := done % batch
			for l := 0; k == 0 && l < min(batch, len(refs)-done); l++ { // in a loop whose loads overlap
				ref := refs[done+l]
				places[l], masses[l] = s.blocks.placeOf(ref), s.Weight[s.blocks.rowOf(ref)]*s.curvature[s.blocks.rowOf(ref)]
			}
			if done+batch < len(refs) {
				s.blocks.prefetch(refs[done+batch], s.Weight, s.curvature, s.curvature)
			}
			row.Load(&places[k], &places[min(k+ahead, batch-1, k+len(refs)-done-1)])
			value, count := b.find(&row, uint32(j))
			// By the Cauchy-Schwarz inequality, the square of a sum of m terms is at most m times the sum of their squares.
			diagonal += masses[k] * value * value * float64(count)
			row.Axpy(masses[k]*value, row.Values, sum)
			sum[s.X.Cols] += masses[k] * value
			done++
		}
		b.inverse[j] = float64(b.outside[j]) / diagonal
		from := len(p.slots)
		if b.first[j+1] > b.first[j] {
			p.reserve(n, hi-j)
			found := takeNonZeros(p.slots[from:from+n], p.values[from:from+n], b.Block, sum)
			p.slots, p.values = p.slots[:from+found], p.values[:from+found]
			p.sum.add(b.inverse[j], p.slots[from:], p.values[from:])
		}
		p.start = append(p.start, uint32(len(p.slots)))
	}
}

// reserve makes room for n more values. If it must grow, it allows for so many more rows like those so far.
func (p *borderPart) reserve(n, rows int) {
	if len(p.slots)+n > cap(p.slots) {
		size := len(p.slots) + 64*n + min(len(p.slots)*rows/len(p.start), 32*len(p.slots))
		p.slots, p.values = append(kernel.Alloc[uint32](size)[:0], p.slots...), append(kernel.Alloc[float64](size)[:0], p.values...)
	}
}

// find returns a row's value in a column, and how many values it has outside the block.
func (b *Border) find(row *kernel.Row, column uint32) (value float64, outside int) {
	at := 0
	for k, j := range row.Index {
		outside += int(b.outside[j])
		if j == column {
			at = k
		}
	}
	return row.Values[at], outside
}

// takeNonZeros moves the non-zeros of sum at these columns to a sparse row, and returns their number.
//
//go:noinline
func takeNonZeros(slots []uint32, values []float64, columns []int, sum []float64) (n int) {
	for slot, j := range columns {
		x := sum[j]
		slots[n], values[n], sum[j] = uint32(slot), x, 0
		n += kernel.CountOf(x)
	}
	return n
}

// Eliminate returns C' v/D, for a v that covers every column and the intercept.
func (b *Border) Eliminate(v []float64) []float64 {
	scaled, sums := make([]float64, len(v)), make([][]float64, len(b.parts))
	kernel.Multiply(scaled, v, b.inverse)
	b.shard.parallel(len(b.parts), func(k int) {
		p := &b.parts[k]
		sums[k] = make([]float64, len(b.Block))
		kernel.SparseAccumulate(scaled[p.lo:], p.start, p.slots, p.values, sums[k])
	})
	for _, sum := range sums[1:] {
		kernel.Axpy(1, sum, sums[0])
	}
	return sums[0]
}

// Substitute returns the vector that is inside on the block, and (v - C inside)/D elsewhere.
func (b *Border) Substitute(v, inside []float64) []float64 {
	x := make([]float64, len(v))
	b.shard.parallel(len(b.parts), func(k int) {
		p := &b.parts[k]
		kernel.SparseScores(x[p.lo:], p.start, p.slots, p.values, inside)
	})
	kernel.Combine(x, 1, v, -1, x)
	kernel.Multiply(x, x, b.inverse)
	for k, j := range b.Block {
		x[j] = inside[k]
	}
	return x
}
