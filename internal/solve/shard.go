// Package solve holds the solvers for the rows in this process, and the passes over those rows that
// methods are built from. It never sees a socket.
//
// A model has Outputs weights for each column, and then Outputs intercepts.
package solve

import (
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/tile"
)

// Shard is some rows, their loss and their dual variables. Work is dealt to threads in a fixed way
// and added up in a fixed order, so results repeat.
type Shard struct {
	X       *data.Matrix
	Outputs int
	Loss    problem.Loss
	// Y holds the labels as the loss takes them. Weight holds each row's share of the mean loss.
	// Offset, which is added to the scores, may be nil.
	Y, Weight, Offset []float64
	// Dual has Outputs values for each row, always in the loss's domain.
	Dual []float64
	// Memo is for a method to keep a starting point in, from one problem on these rows to the next. It is
	// dropped with the matrix.
	Memo any

	curvature   []float64 // as Dual, at the last model evaluated
	evaluated   bool
	compensated bool
	focus       *focus  // nil unless a Hessian has made one
	scoring     scoring // of the sweep under way
	stride      int
	maxThreads  int
	blocks      blockTable
	threads     []*thread
	padded      []float64
	team
}

// thread is one goroutine's tiles and scratch space.
type thread struct {
	tile.Reader
	focused tile.Reader
	tiles   []tile.Tile
	sums    Sums
	u       []float64
	// Each of these has room for one tile's rows.
	z, padded, value, dual, scratch []float64
	// wideZ and wideU take the place of z and u in a compensated sweep.
	wideZ, wideU []kernel.Wide
}

// minThreadWork is the fewest stored values that are worth waking a thread for.
const minThreadWork = 1 << 15

// NewShard prepares x for passes on up to this many threads. The caller sets the loss and labels.
func NewShard(x *data.Matrix, outputs, threads int) *Shard {
	s := &Shard{maxThreads: threads, Outputs: outputs, stride: tile.Stride(outputs), Dual: kernel.Alloc[float64](x.Rows * outputs)}
	s.SetMatrix(x)
	return s
}

// SetMatrix replaces the matrix by another of the same size.
func (s *Shard) SetMatrix(x *data.Matrix) {
	s.X, s.blocks, s.threads, s.focus, s.Memo = x, newBlockTable(x), nil, nil, nil
	outputs := s.Outputs
	tiles := tile.Split(x, outputs)
	work := func(t tile.Tile) int { return (t.Size() + 4*t.Rows()) * outputs }
	total := 0
	for _, t := range tiles {
		total += work(t)
	}
	// Every thread has its own copy of a model-sized sum, which must not outweigh its rows.
	threads := max(1, min(s.maxThreads, total/max(minThreadWork, s.Size())))
	done := 0
	for k := range threads {
		n := 0
		for ; n < len(tiles) && (done < total/threads*(k+1) || k == threads-1); n++ {
			done += work(tiles[n])
		}
		scratch := func() []float64 { return make([]float64, max(1, min(x.Rows, tile.Height(outputs)))*s.stride) }
		s.threads = append(s.threads, &thread{
			tiles: tiles[:n], z: scratch(), padded: scratch(), value: scratch(), dual: scratch(), scratch: scratch(),
		})
		tiles = tiles[n:]
	}
}

// Threads returns how many threads the shard may use.
func (s *Shard) Threads() int { return s.maxThreads }

// Size returns the length of a model.
func (s *Shard) Size() int { return (s.X.Cols + 1) * s.Outputs }

// part returns the k-th of n nearly equal parts of x.
func part[T any](x []T, k, n int) []T { return x[len(x)*k/n : len(x)*(k+1)/n] }

// pad returns w in the layout of package tile. The result is w itself or the shard's own buffer.
func (s *Shard) pad(w []float64) []float64 {
	if s.stride == s.Outputs || w == nil {
		return w
	}
	if s.padded == nil {
		s.padded = kernel.Alloc[float64]((s.X.Cols + 1) * s.stride)
	}
	tile.Restride(s.padded, s.stride, w, s.Outputs, s.Outputs)
	return s.padded
}

// unpad undoes pad.
func (s *Shard) unpad(w, padded []float64) {
	if s.stride != s.Outputs {
		tile.Restride(w, s.Outputs, padded, s.stride, s.Outputs)
	}
}

// sweep is one pass over the rows. For each tile it calls visit with the scores of the model w, if
// there is one. If there is a u, it is set to sum_i weight_i a_i x_i, for the a that visit returns;
// x_i ends with a 1 for the intercept. The result is the total of what visit adds to t.sums.
func (s *Shard) sweep(w, u []float64, visit func(t *thread, lo, hi int, z []float64) []float64) Sums {
	s.scoring = s.scoringOf(w)
	w = s.pad(w)
	inPlace := s.stride == s.Outputs
	sum := func(k int) []float64 {
		if k == 0 && inPlace {
			return u
		}
		t := s.threads[k]
		if t.u == nil {
			t.u = kernel.Alloc[float64]((s.X.Cols + 1) * s.stride)
		}
		return t.u
	}
	s.parallel(len(s.threads), func(k int) {
		t := s.threads[k]
		t.sums = Sums{}
		if u != nil {
			clear(sum(k))
		}
		for _, rows := range t.tiles {
			t.Tile = rows
			var z []float64
			if w != nil && s.scoring == allColumns {
				t.Load(rows)
			}
			if w != nil {
				z = s.scores(t, w)
			}
			if a := visit(t, rows.First, rows.First+rows.Rows(), z); u != nil {
				if w == nil || s.scoring != allColumns {
					t.Load(rows)
				}
				s.accumulate(t, sum(k), a)
			}
		}
	})
	total := s.threads[0].sums
	for k, t := range s.threads[1:] {
		total.add(t.sums)
		if u != nil {
			kernel.Axpy(1, sum(k+1), sum(0))
		}
	}
	if u != nil {
		if s.compensated {
			s.addCompensated(sum(0))
		}
		s.unpad(u, sum(0))
	}
	return total
}

// scoring says which columns a model's scores need.
type scoring int

const (
	allColumns scoring = iota
	focusColumns
	noColumns // as at the start of most runs
)

func (s *Shard) scoringOf(w []float64) scoring {
	switch {
	case w == nil || s.compensated || s.Outputs > 1:
	case s.focus.holds(w[:s.X.Cols]):
		return focusColumns
	case allZero(w[:s.X.Cols]):
		return noColumns
	}
	return allColumns
}

func allZero(x []float64) bool {
	const piece = 1 << 10 // so that an early answer is quick
	for ; len(x) > 0; x = x[min(piece, len(x)):] {
		if kernel.AbsSum(x[:min(piece, len(x))]) != 0 {
			return false
		}
	}
	return true
}

// scores returns the scores of the thread's tile under the padded model w.
func (s *Shard) scores(t *thread, w []float64) []float64 {
	if s.compensated {
		return s.compensatedScores(t, w, s.stride)
	}
	rows, intercepts := t.Rows(), w[s.X.Cols*s.stride:][:s.Outputs]
	z := t.z[:rows*s.Outputs]
	if s.Outputs > 1 {
		t.Scores(t.padded, w, s.stride)
		for i := range rows {
			kernel.Combine(z[i*s.Outputs:], 1, intercepts, 1, t.padded[i*s.stride:])
		}
		return z
	}
	switch s.scoring {
	case noColumns:
		clear(z)
	case focusColumns:
		t.focused.Load(s.focus.of(t.Tile))
		t.focused.Scores(z, s.focus.weights, 1)
	default:
		t.Scores(z, w, 1)
	}
	if b := intercepts[0]; b != 0 {
		kernel.Affine(z, 1, z, b)
	}
	if s.Offset != nil {
		kernel.Axpy(1, s.Offset[t.First:][:rows], z)
	}
	return z
}

// sweepStep is sweep for a change of the model, whose scores have no offset.
func (s *Shard) sweepStep(step, u []float64, visit func(t *thread, lo, hi int, dz []float64) []float64) Sums {
	offset := s.Offset
	s.Offset = nil
	defer func() { s.Offset = offset }()
	return s.sweep(step, u, visit)
}

// accumulate adds sum_i weight_i a_i x_i over the thread's tile to the padded u.
func (s *Shard) accumulate(t *thread, u, a []float64) {
	weights, intercepts := s.Weight[t.First:][:t.Rows()], u[s.X.Cols*s.stride:]
	if s.Outputs > 1 {
		for i, weight := range weights {
			row := t.padded[i*s.stride:][:s.Outputs]
			clear(t.padded[i*s.stride:][s.Outputs:s.stride])
			kernel.Affine(row, weight, s.of(a, i, i+1), 0)
			kernel.Combine(intercepts, 1, row, 1, intercepts)
			t.sums.Square += kernel.Dot(row, a[i*s.Outputs:])
		}
	} else {
		intercepts[0] += kernel.Dot(weights, a)
		kernel.Multiply(t.padded, weights, a)
		t.sums.Square += kernel.Dot(t.padded[:len(weights)], a)
	}
	if s.compensated {
		s.accumulateCompensated(t)
	} else {
		t.Accumulate(u, t.padded, s.stride)
	}
}
