package newton

import (
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// lassoModel minimises a quadratic model of the objective's smooth part, plus the L1 penalty, on some
// coordinates. It keeps its memory from one problem to the next.
type lassoModel struct {
	h     solve.Symmetric
	lasso solve.Lasso
	// degenerate says that coordinate descent has fallen short before.
	degenerate bool
}

// maxActiveSet is the most coordinates for the active-set method, whose steps each cost their square.
const maxActiveSet = 1500

// maxFaces is how many factors coordinate descent may take before the problem counts as degenerate.
const maxFaces = 12

// minimise returns the minimiser, given the point x, the gradient there and the Hessian that the workers
// formed last. Coordinate descent goes first. The active-set method finishes if that falls short of the
// tolerance, or if careful is set.
func (m *lassoModel) minimise(r *round.Run, coordinates []int, x, gradient []float64, h hessian, tolerance float64, careful bool) ([]float64, error) {
	m.h.SetPacked(len(coordinates), h.packed)
	m.h.Threads = r.Threads()
	q := &m.lasso
	q.H, q.X, q.Gradient, q.L1 = &m.h, append(q.X[:0], x...), append(q.Gradient[:0], gradient...), q.L1[:0]
	for k, position := range coordinates {
		m.h.Row(k)[k] += h.diagonal[k]
		q.L1 = append(q.L1, l1At(r, position))
	}
	m.h.Mirror()
	canFinish, faces := h.exact && len(coordinates) <= maxActiveSet, maxFaces
	if canFinish && (careful || m.degenerate) {
		faces = 0
	}
	solved := q.Solve(r.Context(), tolerance, faces)
	if (solved && !careful) || !canFinish {
		return q.X, nil
	}
	m.degenerate = m.degenerate || !solved
	// More coordinates than rows make many pivots 0, and there is no need to look into each.
	f := newFactor(r, coordinates)
	if !illConditioned(r) {
		f.load(h)
		f.upper.Factor()
	} else if err := f.compute(r, h, true); err != nil {
		return nil, err
	}
	// The model is |R (y - x) + whitened gradient|^2/2, up to a constant.
	set := solve.ActiveSet{R: f.root(), Target: f.whiten(gradient), L1: f.toSlots(q.L1), X: f.toSlots(q.X)}
	from := f.toSlots(x)
	for i := range set.Target {
		set.Target[i] = kernel.Dot(set.R.Row(i), from) - set.Target[i]
	}
	set.Solve(r.Context(), min(tolerance, finalViolation*r.Tolerance()*r.Penalty().L1))
	if !kernel.AllFinite(set.X...) {
		return q.X, nil
	}
	return gather(set.X, f.slots), nil
}

// finalViolation is how far, as a share of tol times l1, a slope may exceed the penalty in a model that is
// to be certified.
const finalViolation = 0.2
