package solve

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/tile"
)

const allClasses = -1

// rowCurvature returns a row's second derivative for one class's score, or their sum.
func (s *Shard) rowCurvature(row, class int) float64 {
	if s.Outputs == 1 {
		return s.curvature[row]
	}
	p := s.of(s.curvature, row, row+1)
	if class == allClasses {
		return max(0, 1-kernel.Dot(p, p))
	}
	return p[class] * (1 - p[class])
}

// Coordinate is one weight: a column, which is X.Cols for the intercept and negative for a column
// that the shard lacks, and a class.
type Coordinate struct{ Column, Class int }

// Hessians forms Hessians of a shard's loss, and keeps its memory from one to the next.
type Hessians struct {
	Shard   *Shard
	slots   [][]uint16 // for each class and column, 1 + its place among the coordinates, or 0
	threads []hessianThread
	packed  []float64
	calls   uint64
	damping float64
	// x is the matrix that the rows are read from, which is the shard's or that of its focus.
	x      *data.Matrix
	blocks blockTable
	// whole says that the coordinates are all of one class's, so that a row's columns are their slots.
	whole bool
}

type hessianThread struct {
	plus, minus outerSum
	row         kernel.Row
	slots       []uint32
	values      []float64
	mass        [tile.MaxRows]float64
	drawn       [tile.MaxRows]int
	left        bool // some row was left out
}

// maxHessianValues bounds the memory of all threads' sums together.
const maxHessianValues = 1 << 25

// Form returns the packed upper triangle of the Hessian at the last model evaluated, on coordinates
// that are sorted by class and then by column. It is valid until the next call.
//
// With a positive budget, it is an unbiased estimate from about that many rows, drawn in proportion
// to their curvature. Quantum is then the weighted curvature that one drawn row stands for, or 0 if
// no row was left out after all. Any budget, even one of all rows, also allows the rows to be rounded.
//
// Damping is added to the curvature of every row, under a loss of one score.
func (h *Hessians) Form(coordinates []Coordinate, budget, damping float64) (packed []float64, quantum float64, rounded bool) {
	s, n := h.Shard, len(coordinates)
	h.damping = damping
	coordinates = h.useFocus(coordinates, budget)
	classes := h.assign(coordinates)
	class := allClasses
	if len(classes) == 1 {
		class = classes[0]
	}
	sampled := budget > 0 && budget < float64(s.X.Rows)
	if sampled && s.Outputs == 1 {
		quantum = kernel.Dot(s.Weight, s.curvature) / budget
	} else if sampled {
		for i, weight := range s.Weight {
			quantum += weight * s.rowCurvature(i, class) / budget
		}
	}
	h.calls++
	// Rounding adds nothing to the error of a sample, but could make softmax's difference of two sums indefinite.
	rounded = budget > 0 && class != allClasses && n >= RoundedFrom && kernel.FastRounding() && (!sampled || h.curvedRows(class) > budget)
	h.whole = class != allClasses && n == h.x.Cols+1 && !slices.ContainsFunc(coordinates, func(c Coordinate) bool { return c.Column < 0 })
	count := min(len(s.threads), maxHessianValues/(n*n+1)+1)
	if len(h.threads) < count {
		h.threads = make([]hessianThread, count)
	}
	s.parallel(count, func(k int) {
		t := &h.threads[k]
		t.left = false
		t.plus.rounded = rounded
		t.plus.reset(n)
		if class == allClasses {
			t.minus.reset(n)
		}
		for _, owner := range part(s.threads, k, count) {
			for _, rows := range owner.tiles {
				rows.Block = &h.x.Blocks[rows.Number]
				h.addTile(t, &owner.Reader, rows, classes, class, quantum)
			}
		}
		t.plus.flush()
		t.minus.flush()
	})
	h.x, h.blocks, h.packed = nil, nil, zeros(h.packed, Triangle(n))
	left := false
	for k := range count {
		h.threads[k].plus.AddTo(h.packed, 1)
		if class == allClasses {
			h.threads[k].minus.AddTo(h.packed, -1)
		}
		left = left || h.threads[k].left
	}
	if !left {
		quantum = 0
	}
	return h.packed, quantum, rounded
}

// useFocus sets h.x, and returns the coordinates in its columns. A sample reads too few rows to pay for a copy.
func (h *Hessians) useFocus(coordinates []Coordinate, budget float64) []Coordinate {
	s := h.Shard
	h.x, h.blocks = s.X, s.blocks
	var columns []uint32
	for _, c := range coordinates {
		if budget == 0 && c.Column >= 0 && c.Column < s.X.Cols {
			columns = append(columns, uint32(c.Column))
		}
	}
	f := s.focusOn(columns)
	if f == nil {
		return coordinates
	}
	h.x, h.blocks, coordinates = f.x, f.blocks, slices.Clone(coordinates)
	for k, c := range coordinates {
		if c.Column >= 0 { // the intercept falls at the end
			coordinates[k].Column, _ = slices.BinarySearch(f.columns, uint32(c.Column))
		}
	}
	return coordinates
}

// curvedRows counts the rows that have any part in a class's Hessian.
func (h *Hessians) curvedRows(class int) float64 {
	count := 0
	for i, weight := range h.Shard.Weight {
		count += isPositive(weight * h.Shard.rowCurvature(i, class))
	}
	return float64(count)
}

// Multiply sets product to the last Hessian formed times v, where both cover all of the model. Along a
// combination of columns that nearly cancels, this keeps the digits that the Hessian's entries lose.
func (h *Hessians) Multiply(product, v []float64) {
	s := h.Shard
	s.sweepStep(v, product, func(_ *thread, lo, hi int, dz []float64) []float64 {
		s.curve(dz, lo, hi, h.damping)
		return dz
	})
}

// curve multiplies the changes of the scores of rows lo to hi-1, in place, by the rows' curvatures.
func (s *Shard) curve(dz []float64, lo, hi int, damping float64) {
	if s.Outputs == 1 {
		for i, curvature := range s.curvature[lo:hi] {
			dz[i] *= curvature + damping
		}
		return
	}
	for i := range hi - lo {
		row, p := s.of(dz, i, i+1), s.of(s.curvature, lo+i, lo+i+1)
		mean := kernel.Dot(p, row)
		for c := range row {
			row[c] = p[c] * (row[c] - mean)
		}
	}
}

// assign fills h.slots and returns the classes that have a coordinate.
func (h *Hessians) assign(coordinates []Coordinate) (classes []int) {
	if h.slots == nil {
		h.slots = make([][]uint16, h.Shard.Outputs)
	}
	for slot, c := range coordinates {
		if len(classes) == 0 || classes[len(classes)-1] != c.Class {
			classes = append(classes, c.Class)
			if cap(h.slots[c.Class]) <= h.x.Cols {
				h.slots[c.Class] = kernel.Alloc[uint16](h.x.Cols + 1)
			}
			h.slots[c.Class] = h.slots[c.Class][:h.x.Cols+1]
			clear(h.slots[c.Class])
		}
		if c.Column >= 0 {
			h.slots[c.Class][c.Column] = uint16(slot + 1)
		}
	}
	return classes
}

// draw sets t.mass to the weighted curvatures of a tile's rows, and returns the rows drawn.
func (h *Hessians) draw(t *hessianThread, rows tile.Tile, class int, quantum float64) []int {
	s, mass := h.Shard, t.mass[:rows.Rows()]
	if s.Outputs == 1 {
		copy(mass, s.curvature[rows.First:])
		for i := 0; h.damping > 0 && i < len(mass); i++ {
			mass[i] += h.damping
		}
	} else {
		for i := range mass {
			mass[i] = s.rowCurvature(rows.First+i, class)
		}
	}
	kernel.Multiply(mass, mass, s.Weight[rows.First:])
	// This is systematic sampling: a row is drawn when the sum of the rows' chances passes a whole number. The chances
	// are in fixed point, and the sum starts at random in each tile.
	const certain = 1 << 32
	sum, drawn, curved := uint64(uniform(h.calls, rows.First)*certain), uint(0), 0
	scale := certain / quantum
	for i, m := range mass {
		chance := uint64(certain * isPositive(m))
		if quantum > 0 {
			chance = min(chance, uint64(int64(m*scale)))
		}
		t.drawn[drawn%tile.MaxRows] = i
		sum = sum%certain + chance
		drawn, curved = drawn+uint(sum/certain), curved+isPositive(m)
	}
	t.left = t.left || int(drawn) < curved
	return t.drawn[:drawn]
}

func isPositive(x float64) (is int) {
	if x > 0 {
		is = 1
	}
	return is
}

func (h *Hessians) addTile(t *hessianThread, reader *tile.Reader, rows tile.Tile, classes []int, class int, quantum float64) {
	s := h.Shard
	drawn := h.draw(t, rows, class, quantum)
	together := 2*len(drawn) > rows.Rows()
	if together {
		reader.Load(rows)
	}
	source := &h.blocks[rows.Number].source
	placeOf := func(k int) kernel.Place {
		i := rows.Lo + drawn[min(k, len(drawn)-1)]
		return kernel.Place{Source: source, Lo: rows.Block.Position(i), Hi: rows.Block.Position(i + 1)}
	}
	for k, i := range drawn {
		row, mass := rows.First+i, t.mass[i]
		boost := max(1, quantum/mass)
		var index []uint32
		var values []float64
		switch {
		case together:
			index, values = reader.Row(i)
			values = reader.Spell(index, values)
		case rows.Block.Dense():
			reader.Load(tile.Tile{Block: rows.Block, Lo: rows.Lo + i, Hi: rows.Lo + i + 1})
			_, values = reader.Row(0)
		default:
			place, later := placeOf(k), placeOf(k+ahead)
			t.row.Load(&place, &later)
			index, values = t.row.Index, t.row.Values
		}
		if h.whole {
			t.addWhole(boost*mass, index, values, rows.Block.Dense())
			continue
		}
		t.slots, t.values = t.slots[:0], t.values[:0]
		if class != allClasses {
			t.pick(h.slots[class], index, values, rows.Block.Dense())
			t.plus.add(boost*mass, t.slots, t.values)
			continue
		}
		// The softmax's second derivative is diag(p) - p p'.
		weight := boost * s.Weight[row]
		for _, c := range classes {
			first, p := len(t.slots), s.curvature[row*s.Outputs+c]
			t.pick(h.slots[c], index, values, rows.Block.Dense())
			t.plus.add(weight*p, t.slots[first:], t.values[first:])
			for k := first; k < len(t.values); k++ {
				t.values[k] *= p
			}
		}
		t.minus.add(weight, t.slots, t.values)
	}
}

// addWhole adds the outer product of all of a row, with the intercept's 1.
func (t *hessianThread) addWhole(weight float64, index []uint32, values []float64, dense bool) {
	last := t.plus.N - 1
	if dense {
		x, root := t.plus.next(), math.Sqrt(weight)
		kernel.Affine(x, root, values, 0)
		x[last] = root
		return
	}
	t.slots, t.values = append(append(t.slots[:0], index...), uint32(last)), append(append(t.values[:0], values...), 1)
	t.plus.add(weight, t.slots, t.values)
}

// pick appends those of a row's values that have a slot, and the intercept's 1. It writes every value
// and then moves on or not, since a branch here could not be predicted.
func (t *hessianThread) pick(slotOf []uint16, index []uint32, values []float64, dense bool) {
	n, room := len(t.slots), len(t.slots)+len(values)+1
	slots, picked := slices.Grow(t.slots, room-n)[:room], slices.Grow(t.values, room-n)[:room]
	if dense {
		for j, slot := range slotOf[:len(values)] {
			slots[n], picked[n] = uint32(slot)-1, values[j]
			n += int(min(slot, 1))
		}
	} else {
		n += pickSparse(slots[n:], picked[n:], slotOf, index, values)
	}
	slot := slotOf[len(slotOf)-1]
	slots[n], picked[n] = uint32(slot)-1, 1
	n += int(min(slot, 1))
	t.slots, t.values = slots[:n], picked[:n]
}

// pickSparse is the inner loop of pick, which would lose its registers there.
//
//go:noinline
func pickSparse(slots []uint32, picked []float64, slotOf []uint16, index []uint32, values []float64) (n int) {
	values, picked = values[:len(index)], picked[:len(slots)]
	for k, j := range index {
		slot := uint32(slotOf[j]) - 1
		slots[n], picked[n] = slot, values[k]
		n += int(^slot >> 31)
	}
	return n
}

// uniform hashes a row's number to [0, 1), so that a sample does not depend on the threads.
func uniform(key uint64, row int) float64 {
	x := (key<<40 + uint64(row)) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>29) * 0x94d049bb133111eb
	return float64(int64(x>>11)) / (1 << 53)
}
