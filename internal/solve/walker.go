package solve

import (
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// A step on a random row waits on memory unless the row was asked for ahead. So rows' labels and
// places are fetched a batch at a time, in a loop whose loads overlap, and their values a few rows ahead.
const batch, ahead = 128, 6

// cachedWeights is how many weights stay in a core's own cache.
const cachedWeights = 1 << 17

// walker is one thread of an [Ascent].
type walker struct {
	fetched [batch]fetched
	copy    []float64 // of v
	// The current row: its columns, and its values, which are nil for ones.
	index  []uint32
	values []float64
	dense  bool
	// moves counts the steps that changed something, and moved sums the squares of what they
	// would have moved their scores by.
	moved, moves float64

	// pending holds, for each score, the sum of the steps that a [centring] has yet to apply.
	pending []float64

	unpacked, scaled, z, scratch []float64
	identity                     []uint32
	ones                         []float64
}

type fetched struct {
	block           *data.Block
	lo, hi, row     int
	y, weight, dual float64
}

func (w *walker) fetch(a *Ascent, refs []rowRef) []fetched {
	s, rows, longest := a.s, w.fetched[:len(refs)], 0
	for k, ref := range refs {
		b, row := &s.X.Blocks[ref.block()], a.rowOf(ref)
		rows[k] = fetched{b, b.Position(ref.row()), b.Position(ref.row() + 1), row, s.Y[row], s.Weight[row], s.Dual[row*s.Outputs]}
	}
	for k := range rows {
		longest = max(longest, rows[k].hi-rows[k].lo)
	}
	for k := len(w.ones); k <= longest; k++ {
		w.identity, w.ones = append(w.identity, uint32(k)), append(w.ones, 1)
		w.unpacked, w.scaled = append(w.unpacked, 0), append(w.scaled, 0)
	}
	if w.z == nil {
		w.z, w.scratch, w.pending = make([]float64, s.stride), make([]float64, 4*s.stride), make([]float64, s.Outputs)
	}
	for k := range min(ahead, len(rows)) {
		rows[k].prefetch()
	}
	return rows
}

func (f *fetched) prefetch() {
	f.block.Prefetch(f.lo, min(f.hi, f.lo+256)) // the processor follows a longer row by itself
}

func (f *fetched) prefetchWeights(a *Ascent, v []float64) {
	if !f.block.Dense() {
		index := f.block.Index[f.lo:f.hi]
		if kernel.PrefetchColumns(index, v, a.s.stride); a.levels != nil {
			kernel.PrefetchColumns(index, a.levels, 1)
		}
	}
}

// load makes rows[k] the current row.
func (w *walker) load(a *Ascent, rows []fetched, k int) {
	if k+ahead < len(rows) {
		rows[k+ahead].prefetch()
	}
	if s := a.s; s.Outputs > 1 && k+1 < len(rows) {
		kernel.Prefetch(s.of(s.Dual, rows[k+1].row, rows[k+1].row+1))
	}
	f := &rows[k]
	w.values, w.dense = f.block.Values(f.lo, f.hi, w.unpacked), f.block.Dense()
	if w.dense {
		w.index = w.identity[:f.hi-f.lo]
	} else {
		w.index = f.block.Index[f.lo:f.hi]
	}
	if w.values == nil && a.s.Outputs > 1 {
		w.values = w.ones[:len(w.index)]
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
	if w.dense {
		z += kernel.Dot(w.values, v)
	} else {
		z += kernel.SparseDot(w.index, w.values, v)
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
	case a.levels != nil:
		scaled := w.scaled[:len(w.index)]
		if !w.dense {
			return 1, scaled, kernel.ScaleRow(scaled, w.index, w.values, a.levels, &a.steps) + a.intercept
		}
		kernel.Multiply(scaled, w.values, a.denseSteps)
		return 1, scaled, kernel.Dot(scaled, w.values) + a.intercept
	case w.values == nil:
		return a.uniform, nil, a.uniform*float64(len(w.index)) + a.intercept
	}
	return a.uniform, w.values, a.uniform*kernel.Dot(w.values, w.values) + a.intercept
}

// walk takes a step for each row, in order, counting each change of v boost times. If settled is not
// nil, it marks the rows that have settled.
func (w *walker) walk(a *Ascent, v []float64, refs []rowRef, settled []bool, boost float64) {
	s, bounded := a.s, a.bounded()
	scalar, _ := s.Loss.(problem.Scalar)
	caution := max(1, boost/2) // steps up to twice the best one still ascend
	for first := 0; first < len(refs); first += batch {
		rows := w.fetch(a, refs[first:min(first+batch, len(refs))])
		for k := range rows {
			f := &rows[k]
			if k+2 < len(rows) && len(v) > cachedWeights {
				rows[k+2].prefetchWeights(a, v)
			}
			w.load(a, rows, k)
			z := w.scores(a, v, f)
			if a.centring != nil {
				kernel.Axpy(-a.centring.products[f.row], w.pending, z)
			}
			if settled != nil && bounded.Settled(f.y, f.dual, z[0], 0) { // a step of any length would change nothing
				settled[first+k] = bounded.Settled(f.y, f.dual, z[0], a.slack)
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
				if settled != nil {
					settled[first+k] = bounded.Settled(f.y, dual, z[0], a.slack)
				}
				continue
			}
			s.Dual[f.row] = dual
			w.moved += change * change * q * q
			w.moves++
			change *= boost * f.weight
			if w.dense {
				kernel.Axpy(change*factor, values, v)
			} else {
				kernel.SparseAxpy(change*factor, w.index, values, v)
			}
			v[s.X.Cols] += change * intercept
			w.pending[0] += change
		}
	}
	if a.centring != nil {
		a.centring.settle(v, w.pending, s.stride)
	}
	clear(w.pending)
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
