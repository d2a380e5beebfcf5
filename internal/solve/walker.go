package solve

import (
	"math"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// A step on a random row waits on memory unless the row was asked for ahead. So rows' labels and places are
// fetched a batch at a time, in a loop whose loads overlap, and their values a few rows ahead. A sparse row is then
// copied out early enough to ask for its weights too.
const batch, ahead, early = 256, 6, 2

// cachedWeights is how many weights stay in a core's own cache.
const cachedWeights = 1 << 17

// walker is one thread of an [Ascent].
type walker struct {
	fetched [batch]fetched
	copy    []float64 // of v
	// copied holds the sparse rows from the current one on, in turn.
	copied [2 * early]kernel.Row
	// The current row: its copy, or nil if it is dense, and its columns and values.
	sparse *kernel.Row
	index  []uint32
	values []float64
	// moves counts the steps that changed something, and moved sums the squares of what they
	// would have moved their scores by.
	moved, moves float64

	// pending holds, for each score, the sum of the steps that a [centring] has yet to apply.
	pending []float64

	unpacked, scaled, z, scratch []float64
	identity                     []uint32
}

type fetched struct {
	kernel.Place
	// dense is the row's block, unless that is sparse.
	dense *data.Block
	// row is its number in the shard, and position that among the batch's references.
	row, position   int
	y, weight, dual float64
}

// fetch returns a batch of rows, mixed if it is full. The caller then loads each in order.
func (w *walker) fetch(a *Ascent, refs []rowRef) []fetched {
	s, rows := a.s, w.fetched[:len(refs)]
	for k, ref := range refs {
		b, f := a.blockTable[ref.block()].Block, &rows[k]
		if len(refs) == batch {
			f = &rows[a.mix[k]]
		}
		f.position = k
		f.Place, f.dense = a.placeOf(ref), nil
		if b.Dense() {
			f.dense = b
		}
		f.row = a.rowOf(ref)
		f.y, f.weight, f.dual = s.Y[f.row], s.Weight[f.row], s.Dual[f.row*s.Outputs]
	}
	if w.z == nil {
		w.z, w.scratch, w.pending = make([]float64, s.stride), make([]float64, 4*s.stride), make([]float64, s.Outputs)
		w.unpacked, w.scaled, w.identity = make([]float64, a.denseWidth), make([]float64, a.denseWidth), make([]uint32, a.denseWidth)
		for j := range w.identity {
			w.identity[j] = uint32(j)
		}
	}
	return rows
}

// prepare copies out rows[k] if it is sparse, and asks for what the steps to come will need.
func (w *walker) prepare(a *Ascent, v []float64, rows []fetched, k int) {
	later := &rows[min(k+ahead-early, len(rows)-1)]
	if later.dense != nil {
		later.dense.Prefetch(later.Lo, min(later.Hi, later.Lo+kernel.Followed))
	}
	if rows[k].dense == nil {
		row := &w.copied[uint(k)%uint(len(w.copied))]
		if row.Load(&rows[k].Place, &later.Place); len(v) > cachedWeights {
			row.PrefetchWeights(v, a.s.stride, a.levels)
		}
	}
	if s := a.s; s.Outputs > 1 {
		kernel.Prefetch(s.of(s.Dual, rows[k].row, rows[k].row+1))
	}
}

// load makes rows[k] the current row, for steps on the padded v.
func (w *walker) load(a *Ascent, v []float64, rows []fetched, k int) {
	for first := 0; k == 0 && first < min(early, len(rows)); first++ {
		w.prepare(a, v, rows, first)
	}
	if k+early < len(rows) {
		w.prepare(a, v, rows, k+early)
	}
	if f := &rows[k]; f.dense != nil {
		w.sparse, w.index, w.values = nil, w.identity[:f.Hi-f.Lo], f.dense.Values(f.Lo, f.Hi, w.unpacked)
		return
	}
	w.sparse = &w.copied[uint(k)%uint(len(w.copied))]
	w.index, w.values = w.sparse.Index, w.sparse.Values
}

// axpy adds to v a factor times values at the current row's columns.
func (w *walker) axpy(factor float64, values, v []float64) {
	if w.sparse == nil {
		kernel.Axpy(factor, values, v)
	} else {
		w.sparse.Axpy(factor, values, v)
	}
}

// scores returns the current row's scores under the padded v.
func (w *walker) scores(a *Ascent, v []float64, f *fetched) []float64 {
	s := a.s
	if s.Outputs > 1 {
		copy(w.z, v[s.X.Cols*s.stride:])
		kernel.GatherRows(w.z, w.index, w.values, v)
		return w.z[:s.Outputs]
	}
	z := v[s.X.Cols]
	if w.sparse == nil {
		z += kernel.Dot(w.values, v)
	} else {
		z += w.sparse.Dot(v)
	}
	if s.Offset != nil {
		z += s.Offset[f.row]
	}
	w.z[0] = z
	return w.z
}

// direction returns the current row over r, as a factor and values, and its inner product with the row.
func (w *walker) direction(a *Ascent) (factor float64, values []float64, square float64) {
	switch {
	case a.levels != nil && w.sparse != nil:
		scaled, product := w.sparse.Scale(a.levels, &a.steps)
		return 1, scaled, product + a.intercept
	case a.levels != nil:
		scaled := w.scaled[:len(w.values)]
		kernel.Multiply(scaled, w.values, a.denseSteps)
		return 1, scaled, kernel.Dot(scaled, w.values) + a.intercept
	case w.sparse != nil:
		return a.uniform, w.values, a.uniform*w.sparse.Square + a.intercept
	}
	return a.uniform, w.values, a.uniform*kernel.Dot(w.values, w.values) + a.intercept
}

// walk takes a step for each row, in order, counting each change of v boost times. If moves is not
// nil, it gets what each step would have moved its row's score by, or the mark of a row that has settled.
func (w *walker) walk(a *Ascent, v []float64, refs []rowRef, moves []float32, boost float64) {
	s, bounded := a.s, a.bounded()
	clear(moves)
	if moves == nil {
		bounded = nil
	}
	scalar, _ := s.Loss.(problem.Scalar)
	caution := max(1, boost/2) // steps up to twice the best one still ascend
	for first := 0; first < len(refs); first += batch {
		rows := w.fetch(a, refs[first:min(first+batch, len(refs))])
		for k := range rows {
			f := &rows[k]
			if later := first + batch + k; later < len(refs) {
				a.prefetch(refs[later], s.Y, s.Weight, s.Dual)
			}
			w.load(a, v, rows, k)
			z := w.scores(a, v, f)
			if a.centring != nil {
				kernel.Axpy(-a.centring.products[f.row], w.pending, z)
			}
			if bounded != nil && bounded.Settled(f.y, f.dual, z[0], 0) { // a step of any length would change nothing
				moves[first+f.position] = markIf(bounded.Settled(f.y, f.dual, z[0], a.slack))
				continue
			}
			factor, values, square := w.direction(a)
			intercept := a.intercept // what the intercept moves by, for each unit of the step
			if c := a.centring; c != nil {
				product := c.products[f.row]
				intercept += c.square - product
				square = max(square+c.square-2*product, a.intercept)
			}
			q := caution * f.weight * square
			if scalar == nil {
				w.stepSoftmax(a, v, f, q, boost*f.weight, factor, intercept, values)
				continue
			}
			dual := scalar.Ascend(f.y, f.dual, z[0], q)
			change := dual - f.dual
			if change == 0 {
				continue
			}
			s.Dual[f.row] = dual
			w.moved += change * change * q * q
			w.moves++
			if moves != nil {
				moves[first+f.position] = float32(math.Abs(change * q))
			}
			change *= boost * f.weight
			w.axpy(change*factor, values, v)
			v[s.X.Cols] += change * intercept
			w.pending[0] += change
		}
	}
	if a.centring != nil {
		a.centring.settle(v, w.pending, s.stride)
	}
	clear(w.pending)
}

// markIf returns the mark of a row that has settled, which is negative, or else 0.
func markIf(settled bool) (mark float32) {
	if settled {
		mark = -1
	}
	return mark
}

// stepSoftmax is the rest of a step for a row whose scores are in w.z.
func (w *walker) stepSoftmax(a *Ascent, v []float64, f *fetched, q, weight, factor, intercept float64, values []float64) {
	s := a.s
	dual, old := s.of(s.Dual, f.row, f.row+1), w.scratch[3*s.stride:]
	copy(old, dual)
	s.Loss.(problem.Vector).Ascend(f.y, dual, w.z, q, w.scratch)
	change := w.z[:s.Outputs]
	kernel.Combine(change, 1, dual, -1, old)
	kernel.Affine(change, weight*factor, change, 0)
	kernel.Axpy(intercept/factor, change, v[s.X.Cols*s.stride:])
	if a.centring != nil {
		kernel.Axpy(1/factor, change, w.pending)
	}
	kernel.ScatterRows(w.z, w.index, values, v)
}
