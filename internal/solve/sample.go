package solve

import (
	"iter"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/tile"
)

// The passes of the mini-batch and stochastic gradient methods, which draw their rows as an [Ascent] does.

// draw yields the next rows of an endless series of shuffles, a batch at a time.
func (a *Ascent) draw(count int) iter.Seq[[]rowRef] {
	return func(yield func([]rowRef) bool) {
		for count > 0 && len(a.rows) > 0 {
			if a.cursor == 0 {
				a.shuffle()
			}
			refs := a.rows[a.cursor:][:min(count, batch, len(a.rows)-a.cursor)]
			a.cursor, count = (a.cursor+len(refs))%len(a.rows), count-len(refs)
			if !yield(refs) {
				return
			}
		}
	}
}

// Minibatch computes this many steps of dual coordinate ascent, all at the unchanged v, and takes a
// share of each.
func (a *Ascent) Minibatch(v []float64, steps int, share float64) {
	s, padded := a.s, a.s.pad(v)
	var old []float64
	for refs := range a.draw(steps) {
		old = old[:0]
		for _, ref := range refs {
			old = append(old, s.of(s.Dual, a.rowOf(ref), a.rowOf(ref)+1)...)
		}
		a.walkers[0].walk(a, padded, refs, nil, 0)
		for k, ref := range refs {
			dual := s.of(s.Dual, a.rowOf(ref), a.rowOf(ref)+1)
			for c, before := range s.of(old, k, k+1) {
				dual[c] = before + share*(dual[c]-before)
			}
		}
	}
	s.Loss.Clip(s.Y, s.Dual)
}

// Subgradients sets u to the sum of weight_i a_i x_i over this many rows, where -a_i is the slope of the
// row's loss. Its scores are those of the model v if stepSize is 0. Otherwise they follow a path of
// stochastic gradient descent, with no intercept: the model after k rows is (age v + stepSize u)/(age + k).
func (a *Ascent) Subgradients(u, v []float64, count int, age, stepSize float64) {
	s, w := a.s, &a.walkers[0]
	at, sum, moving := s.pad(v), kernel.Alloc[float64]((s.X.Cols+1)*s.stride), stepSize > 0
	if moving { // sum holds (age + k) times the model
		kernel.Axpy(age, at, sum)
		at = sum
	} else {
		stepSize = 1
	}
	start := slices.Clone(sum)
	value, slope, curvature := make([]float64, s.stride), make([]float64, s.stride), make([]float64, s.stride)
	for refs := range a.draw(count) {
		rows := w.fetch(a, refs)
		for k := range rows {
			f := &rows[k]
			w.load(a, at, rows, k)
			z := w.scores(a, at, f)
			if moving {
				s.rescale(z, f.row, 1/max(age, 1))
				age++
			}
			s.Loss.Evaluate(s.Y[f.row:][:1], z, value, slope[:s.Outputs], curvature[:s.Outputs])
			if w.add(s, sum, slope, stepSize*f.weight); moving {
				clear(sum[s.X.Cols*s.stride:])
			}
		}
	}
	for k := range sum {
		sum[k] = (sum[k] - start[k]) / stepSize
	}
	tile.Restride(u, s.Outputs, sum, s.stride, s.Outputs)
}

// rescale turns a row's scores into those of the model times a factor.
func (s *Shard) rescale(z []float64, row int, factor float64) {
	for c := range z {
		z[c] *= factor
	}
	if s.Offset != nil {
		z[0] += (1 - factor) * s.Offset[row]
	}
}

// add adds to the padded v the current row, with its 1 for the intercept, times a factor and each slope.
func (w *walker) add(s *Shard, v, slope []float64, factor float64) {
	for c := range s.Outputs {
		slope[c] *= factor
		v[s.X.Cols*s.stride+c] += slope[c]
	}
	switch {
	case s.Outputs > 1:
		kernel.ScatterRows(slope, w.index, w.values, v)
	case slope[0] != 0:
		w.axpy(slope[0], w.values, v)
	}
}
