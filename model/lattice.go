package model

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/internal/kernel"
)

const (
	// A multiple rounds up from roundingPoint short of the next. Leaning a little towards zero saves more
	// in bits than it adds in error.
	roundingPoint   = 0.45
	largestMultiple = 1 << 23
)

// A lattice is a quadratic form H on some features, in which to find multiples of a step near a point.
type lattice struct {
	// features are in the reverse of the order in which they are rounded.
	features []int
	// places gives each one's place in the block of the moments.
	places []int
	// H is L L', with L lower triangular.
	cholesky mat.Cholesky
	lower    mat.TriDense
	// ridge is what damping added to the diagonal.
	ridge float64
}

// newLattice takes the block's second moments, multiplies each feature by its unit, and adds ridge to the
// diagonal. It returns nil if rounding errors have left the result indefinite.
func newLattice(block []int, second mat.Symmetric, unit []float64, ridge float64) *lattice {
	l := &lattice{ridge: ridge}
	at := func(a, b int) float64 { return second.At(a, b) * unit[block[a]] * unit[block[b]] }
	for a := range block {
		l.places = append(l.places, a)
	}
	// Features of least variance are rounded last, when they can do the least harm.
	slices.SortStableFunc(l.places, func(a, b int) int { return cmp.Compare(at(a, a), at(b, b)) })
	h := mat.NewSymDense(len(block), nil)
	for a, from := range l.places {
		l.features = append(l.features, block[from])
		for b := range a + 1 {
			h.SetSym(a, b, at(from, l.places[b]))
		}
		h.SetSym(a, a, h.At(a, a)+ridge)
	}
	if !l.cholesky.Factorize(h) {
		return nil
	}
	l.cholesky.LTo(&l.lower)
	return l
}

// solve replaces x by the inverse of H times x, by substitution forwards and backwards.
func (l *lattice) solve(x []float64) {
	for a := range x {
		row := l.row(a)
		x[a] = (x[a] - kernel.Dot(row[:a], x)) / row[a]
	}
	for a := len(x) - 1; a >= 0; a-- {
		row := l.row(a)
		x[a] /= row[a]
		kernel.Axpy(-x[a], row[:a], x)
	}
}

func (l *lattice) row(a int) []float64 {
	raw := l.lower.RawTriangular()
	return raw.Data[a*raw.Stride:][:a+1]
}

// nearest returns integers k for which (k - target)' H (k - target) is small, with zeros where fixed says so.
//
// It rounds one coordinate at a time, aimed so as to undo the errors made so far, and keeps the best few ways
// of doing so: the M-algorithm (Anderson and Mohan, 1984). With a width of 1 this is Babai's nearest plane,
// which is GPTQ (Frantar et al., 2023).
func (l *lattice) nearest(target []float64, fixed func(a int) bool, width int) []int32 {
	type path struct {
		cost   float64
		k      int32
		parent int32
	}
	var (
		history = make([][]path, len(target))
		store   = make([]path, 0, width*len(target))
		paths   = []path{{}}
		longer  []path
		// pulls has, for each path, what its errors so far add to each remaining coordinate of L'(k - target).
		pulls, nextPulls = [][]float64{make([]float64, len(target))}, [][]float64(nil)
		spare            [][]float64
		children         = make([]int, width)
	)
	for a := len(target) - 1; a >= 0; a-- {
		row := l.row(a)
		longer = longer[:0]
		for i, p := range paths {
			aim := target[a] - pulls[i][a]/row[a]
			extend := func(k float64) {
				cost := p.cost + row[a]*row[a]*((k-aim)*(k-aim)+(1-2*roundingPoint)*math.Abs(k))
				longer = append(longer, path{cost, int32(k), int32(i)})
			}
			if below := math.Floor(max(-largestMultiple, min(aim, largestMultiple-1))); fixed(a) {
				extend(0)
			} else {
				extend(below)
				extend(below + 1)
			}
		}
		slices.SortFunc(longer, func(p, q path) int { return cmp.Compare(p.cost, q.cost) })
		start := len(store)
		store = append(store, longer[:min(len(longer), width)]...)
		paths, history[a] = store[start:], store[start:]

		// A path's last child inherits its pulls, and the others copy them.
		clear(children)
		for _, p := range paths {
			children[p.parent]++
		}
		for i, pull := range pulls {
			if children[i] == 0 {
				spare = append(spare, pull)
			}
		}
		nextPulls = nextPulls[:0]
		for _, p := range paths {
			pull := pulls[p.parent]
			if children[p.parent]--; children[p.parent] > 0 {
				var room []float64
				if last := len(spare) - 1; last >= 0 {
					room, spare = spare[last][:0], spare[:last]
				}
				pull = append(room, pull[:a]...)
			}
			kernel.Axpy(float64(p.k)-target[a], row[:a], pull)
			nextPulls = append(nextPulls, pull)
		}
		pulls, nextPulls = nextPulls, pulls
	}
	k, best := make([]int32, len(target)), int32(0)
	for a := range k {
		k[a], best = history[a][best].k, history[a][best].parent
	}
	return k
}
