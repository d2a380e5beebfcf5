package solve

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// gram holds the rows' inner products x_i.(x_k/r), without the intercept. With few, long rows, a step
// on it costs a row of that matrix in place of a row of the data, and nothing if it changes nothing.
type gram struct {
	// Either exact is set, or rounded, which holds the rows one after another. Rounding only slows the passes down,
	// since each call of [Ascent.GramPasses] starts from exact scores.
	exact   *Symmetric
	rounded []float32
	// unit is what the rounded entries are multiples of.
	unit        float64
	diagonal, z []float64
}

// addRow adds a factor times row i to the scores.
func (g *gram) addRow(factor float64, i int) {
	if n := len(g.z); g.exact == nil {
		kernel.AxpySingles(factor*g.unit, g.rounded[i*n:][:n], g.z)
	} else {
		kernel.Axpy(factor, g.exact.Row(i), g.z)
	}
}

const (
	// RoundedFrom is the least size of a matrix whose products take long enough to be worth rounding.
	RoundedFrom = 96
	// A rounded Gram matrix is replaced by the exact one if it misjudges the curvature along a step by this share.
	tolerableRounding = 0.01
)

// maxGramRows bounds the matrix at 288 MB, and its rounded copy at half of that.
const maxGramRows = 6000

// GramCost returns what it costs to form the rows' Gram matrix, in passes: 0 if that has been done,
// and +Inf if it would not speed them up.
func (a *Ascent) GramCost() float64 {
	x := a.s.X
	if a.gram != nil {
		return 0
	}
	if a.s.Outputs > 1 || x.Rows > maxGramRows || 2*x.Rows > x.Cols {
		return math.Inf(1)
	}
	for k := range x.Blocks {
		if !x.Blocks[k].Dense() {
			return math.Inf(1)
		}
	}
	rowsPerPass := 40
	if kernel.FastRounding() {
		rowsPerPass *= 3
	}
	return 3 + float64(x.Rows)/float64(rowsPerPass*len(a.s.threads))
}

func (a *Ascent) formGram(rounded bool) {
	x := a.s.X
	a.gram = nil
	means, roots := make([]float64, x.Cols), make([]float64, x.Cols)
	for j := range roots {
		roots[j] = math.Sqrt(a.StepSize(j))
	}
	if c := a.centring; c != nil {
		for k, j := range c.columns {
			means[j] = c.means[k]
		}
	}
	sums := make([]outerSum, min(len(a.s.threads), maxHessianValues/(x.Rows*x.Rows+1)+1))
	a.s.parallel(len(sums), func(k int) {
		sum := &sums[k]
		sum.rounded = rounded
		sum.reset(x.Rows)
		for lo := k * sum.depth(); lo < x.Cols; lo += len(sums) * sum.depth() {
			hi := min(lo+sum.depth(), x.Cols)
			addColumns(sum, x, lo, means[lo:hi], roots[lo:hi])
		}
	})
	total := new(sums[0].Symmetric) // a copy, so that the other sums can be freed
	a.s.parallel(len(sums), func(k int) {
		for i := k; i < x.Rows; i += len(sums) {
			for other := range sums[1:] {
				kernel.Axpy(1, sums[other+1].Row(i)[i:], total.Row(i)[i:])
			}
		}
	})
	total.Mirror()
	g := &gram{exact: total, diagonal: make([]float64, x.Rows), z: make([]float64, x.Rows)}
	for i := range g.diagonal {
		g.diagonal[i] = total.Row(i)[i]
	}
	if g.unit = kernel.MaxAbs64(g.diagonal); rounded && g.unit > 0 {
		g.exact, g.rounded = nil, kernel.Alloc[float32](x.Rows*x.Rows)
		a.s.parallel(len(sums), func(k int) {
			for i := k * x.Rows / len(sums); i < (k+1)*x.Rows/len(sums); i++ {
				kernel.Narrow(g.rounded[i*x.Rows:][:x.Rows], total.Row(i), 1/g.unit)
			}
		})
	}
	a.gram = g
}

// addColumns adds the outer products of a dense matrix's columns from lo on, less their means and times their
// scales. They must fit one panel.
func addColumns(sum *outerSum, x *data.Matrix, lo int, means, scales []float64) {
	const together = kernel.Lanes // rows, so that each line of the panel is written at once
	n := len(means)
	for range n {
		sum.next()
	}
	rows, row := make([]float64, together*n), 0
	for b := range x.Blocks {
		block := &x.Blocks[b]
		first, last := min(lo, block.Width), min(lo+n, block.Width)
		for i := range block.Rows {
			if ahead := block.Position(i + 2); i+2 < block.Rows {
				block.Prefetch(ahead+first, ahead+last)
			}
			values, start := rows[row%together*n:][:n], block.Position(i)
			clear(values[copy(values, block.Values(start+first, start+last, values)):])
			kernel.Axpy(-1, means, values)
			kernel.Multiply(values, values, scales)
			if row++; row%together != 0 && row < x.Rows {
				continue
			}
			top := (row - 1) / together * together
			clear(rows[(row-top)*n:])
			for j := range n {
				line := (*[together]float64)(sum.panel[j*sum.stride+top:])
				for k := range line {
					line[k] = rows[k*n+j]
				}
			}
		}
	}
	sum.flush()
}

// GramPasses is up to limit passes over all rows, on their Gram matrix, and ends early when the
// duality gap is at most target. GramCost must be finite. If drift is set, the intercept's centre
// follows the intercept between passes, which in the limit leaves it unpenalised.
func (a *Ascent) GramPasses(v []float64, limit int, target float64, drift bool) {
	if a.gram == nil {
		a.formGram(a.s.X.Rows >= RoundedFrom && kernel.FastRounding())
	}
	s, z, loss := a.s, a.gram.z, a.s.Loss.(problem.Scalar)
	intercept, imbalance := v[s.X.Cols], kernel.Dot(s.Weight, s.Dual)
	v[s.X.Cols] = 0
	s.sweep(v, nil, func(_ *thread, lo, _ int, scores []float64) []float64 {
		copy(z[lo:], scores)
		return nil
	})
	changes, before := make([]float64, len(z)), slices.Clone(z)
	for {
		for _, i := range a.rng.Perm(len(z)) {
			dual := loss.Ascend(s.Y[i], s.Dual[i], z[i]+intercept, s.Weight[i]*(a.gram.diagonal[i]+a.intercept))
			if change := s.Weight[i] * (dual - s.Dual[i]); change != 0 {
				a.gram.addRow(change, i)
				changes[i] += dual - s.Dual[i]
				s.Dual[i] = dual
				intercept += change * a.intercept
				imbalance += change
			}
		}
		if limit--; limit <= 0 || a.gramGap(intercept) <= target {
			break
		}
		if drift {
			intercept += imbalance * a.intercept
		}
	}
	u, step := make([]float64, len(v)), make([]float64, len(v))
	s.sweep(nil, u, func(_ *thread, lo, hi int, _ []float64) []float64 { return changes[lo:hi] })
	a.Add(step, u)
	step[s.X.Cols] -= a.intercept * u[s.X.Cols]
	kernel.Axpy(1, step, v)
	v[s.X.Cols] += intercept
	a.visited += 2

	curvature, believed := kernel.Dot(step, u), 0.0
	for i, change := range changes {
		believed += s.Weight[i] * change * (z[i] - before[i])
	}
	if a.gram.exact == nil && math.Abs(believed-curvature) > tolerableRounding*curvature {
		a.formGram(false)
	}
}

func (a *Ascent) gramGap(intercept float64) (gap float64) {
	s, t := a.s, a.s.threads[0]
	for lo := 0; lo < s.X.Rows; lo += len(t.z) {
		hi := min(lo+len(t.z), s.X.Rows)
		z, dual := t.z[:hi-lo], s.Dual[lo:hi]
		for i := range z {
			z[i] = a.gram.z[lo+i] + intercept
		}
		gap += s.gap(t, s.Y[lo:hi], s.Weight[lo:hi], z, dual)
	}
	return gap
}
