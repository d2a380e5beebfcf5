package solve

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// gram holds the rows' inner products x_i.(x_k/r), without the intercept. With few, long rows, a step
// on it costs a row of that matrix in place of a row of the data, and nothing if it changes nothing.
type gram struct {
	Symmetric
	z []float64
}

// maxGramRows bounds the matrix at 288 MB.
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
	return 3 + float64(x.Rows)/float64(40*len(a.s.threads))
}

func (a *Ascent) formGram() {
	x := a.s.X
	sums := make([]outerSum, min(len(a.s.threads), maxHessianValues/(x.Rows*x.Rows+1)+1))
	a.s.parallel(len(sums), func(k int) {
		sum, scratch := &sums[k], make([]float64, panelRows)
		sum.reset(x.Rows)
		var columns [panelRows][]float64
		var scales [panelRows]float64
		for lo := k * panelRows; lo < x.Cols; lo += len(sums) * panelRows {
			for j := range min(panelRows, x.Cols-lo) {
				columns[j], scales[j] = sum.next(), math.Sqrt(a.StepSize(lo+j))
			}
			for b := range x.Blocks {
				block := &x.Blocks[b]
				for i := 0; i < block.Rows && lo < block.Width; i++ {
					start, row := block.Position(i), a.firstRow[b]+i
					for j, value := range block.Values(start+lo, start+min(lo+panelRows, block.Width), scratch) {
						columns[j][row] = scales[j] * value
					}
				}
			}
			sum.flush()
		}
	})
	for k := range sums[1:] {
		kernel.Axpy(1, sums[k+1].data, sums[0].data)
	}
	a.gram = &gram{sums[0].Symmetric, make([]float64, x.Rows)}
	a.gram.Mirror()
	if c := a.centring; c != nil {
		for i, product := range c.products {
			for k, other := range c.products {
				a.gram.Row(i)[k] += c.square - product - other
			}
		}
	}
}

// GramPasses is up to limit passes over all rows, on their Gram matrix, and ends early when the
// duality gap is at most target. GramCost must be finite. If drift is set, the intercept's centre
// follows the intercept between passes, which in the limit leaves it unpenalised.
func (a *Ascent) GramPasses(v []float64, limit int, target float64, drift bool) {
	if a.gram == nil {
		a.formGram()
	}
	s, z, loss := a.s, a.gram.z, a.s.Loss.(problem.Scalar)
	intercept, imbalance := v[s.X.Cols], kernel.Dot(s.Weight, s.Dual)
	v[s.X.Cols] = 0
	s.sweep(v, nil, func(_ *thread, lo, _ int, scores []float64) []float64 {
		copy(z[lo:], scores)
		return nil
	})
	changes := make([]float64, len(z))
	for {
		for _, i := range a.rng.Perm(len(z)) {
			row := a.gram.Row(i)
			dual := loss.Ascend(s.Y[i], s.Dual[i], z[i]+intercept, s.Weight[i]*(row[i]+a.intercept))
			if change := s.Weight[i] * (dual - s.Dual[i]); change != 0 {
				kernel.Axpy(change, row, z)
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
	u := make([]float64, len(v))
	s.sweep(nil, u, func(_ *thread, lo, hi int, _ []float64) []float64 { return changes[lo:hi] })
	a.Add(v, u)
	v[s.X.Cols] += intercept - a.intercept*u[s.X.Cols]
	a.visited += 2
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
