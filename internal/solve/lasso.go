package solve

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// Lasso minimises a quadratic plus sum_j L1[j] |x_j|.
//
// It uses cyclic coordinate descent on the Hessian (the "covariance updates" of Friedman, Hastie and
// Tibshirani, 2010). That crawls along collinear columns, so whenever it has spent the price of a
// Cholesky factor, an active-set method solves the problem on the current signs.
type Lasso struct {
	// H is the Hessian, with both triangles.
	H *Symmetric
	// X is the starting point and Gradient the quadratic's gradient there. Solve updates both.
	X, Gradient []float64
	L1          []float64

	face Symmetric
	// Row j of H has counts[j] non-zeros. If they are few, they are also listed from start[j] to start[j+1]-1.
	counts         []int
	start, columns []uint32
	values         []float64
}

// A row is listed if under one in sparseRow of its entries is not zero, and H is too large for the cache.
const sparseRow, listedFrom = 8, 400

// listRows finds the sparse rows of H, such as those of a category's levels.
func (q *Lasso) listRows() {
	n := q.H.N
	q.counts, q.start, q.columns, q.values = slices.Repeat([]int{n}, n), make([]uint32, n+1), q.columns[:0], q.values[:0]
	for j := 0; j < n && n >= listedFrom; j++ {
		from, count := len(q.columns), 0
		columns, values := slices.Grow(q.columns, n)[:from+n], slices.Grow(q.values, n)[:from+n]
		for k, x := range q.H.Row(j) {
			columns[from+count], values[from+count] = uint32(k), x
			count += kernel.CountOf(x)
		}
		if q.counts[j] = count; sparseRow*count >= n {
			count = 0
		}
		q.columns, q.values, q.start[j+1] = columns[:from+count], values[:from+count], uint32(from+count)
	}
}

// Violation returns the size of the smallest subgradient in one coordinate.
func Violation(x, gradient, l1 float64) float64 { return math.Abs(Subgradient(x, gradient, l1)) }

// Subgradient returns the smallest subgradient of f + l1 |x| in one coordinate.
func Subgradient(x, gradient, l1 float64) float64 {
	if x == 0 {
		return problem.Soft(gradient, l1)
	}
	return gradient + math.Copysign(l1, x)
}

// Solve goes on until no coordinate's Violation exceeds the tolerance, and reports whether it got there.
// It gives up after so many Cholesky factors.
func (q *Lasso) Solve(ctx context.Context, tolerance float64, maxFaces int) (solved bool) {
	q.listRows()
	for faces, sweeps := 0, 0; ctx.Err() == nil; sweeps++ {
		worst, support := 0.0, 0
		for j, x := range q.X {
			row := q.H.Row(j)
			worst = max(worst, Violation(x, q.Gradient[j], q.L1[j]))
			if row[j] > 0 {
				q.move(j, problem.Soft(x*row[j]-q.Gradient[j], q.L1[j])/row[j])
			}
			if q.X[j] != 0 {
				support++
			}
		}
		if !(worst > tolerance) {
			return true
		}
		if sweeps >= 4+support/40 {
			if faces == maxFaces {
				return false
			}
			q.solveFace()
			faces, sweeps = faces+1, 0
		}
	}
	return false
}

func (q *Lasso) move(j int, to float64) {
	switch change := []float64{to - q.X[j]}; {
	case change[0] == 0:
	case q.start[j+1] > q.start[j]:
		kernel.SparseAccumulate(change, q.start[j:j+2], q.columns[q.start[j]:], q.values[q.start[j]:], q.Gradient)
	default:
		kernel.Axpy(change[0], q.H.Row(j), q.Gradient)
	}
	q.X[j] = to
}

// solveFace takes Newton steps on the non-zero coordinates. When one of them reaches zero it is held
// there, by taking from the step its part along that coordinate's column of the inverse Hessian.
func (q *Lasso) solveFace() {
	var free []int
	var x, step []float64
	for j, value := range q.X {
		if value != 0 || q.L1[j] == 0 {
			free = append(free, j)
		}
	}
	// With the sparse rows first, the factor keeps most of their zeros.
	slices.SortStableFunc(free, func(a, b int) int { return cmp.Compare(q.counts[a], q.counts[b]) })
	for _, j := range free {
		x, step = append(x, q.X[j]), append(step, -Subgradient(q.X[j], q.Gradient[j], q.L1[j]))
	}
	q.face.Reset(len(free))
	q.face.Threads = q.H.Threads
	for a, j := range free {
		from, to := q.H.Row(j), q.face.Row(a)
		for b := a; b < len(free); b++ {
			to[b] = from[free[b]]
		}
		to[a] *= 1 + 1e-10 // so that a flat direction is followed, as far as the next zero
	}
	q.face.Factor()
	q.face.Solve(step)
	var held []int
	var columns [][]float64 // of the inverse, each with the earlier ones eliminated
	for len(held) <= min(len(free), 200) {
		length, blocking := 1.0, -1
		for a, j := range free {
			if q.L1[j] > 0 && x[a]*(x[a]+length*step[a]) < 0 {
				length, blocking = -x[a]/step[a], a
			}
		}
		kernel.Axpy(length, step, x)
		if blocking < 0 {
			break
		}
		column := make([]float64, len(free))
		column[blocking], x[blocking] = 1, 0
		q.face.Solve(column)
		for k, a := range held {
			kernel.Axpy(-column[a]/columns[k][a], columns[k], column)
			column[a] = 0
		}
		if !(column[blocking] > 0) {
			break
		}
		held, columns = append(held, blocking), append(columns, column)
		kernel.Axpy(-step[blocking]/column[blocking], column, step)
		for a := range step {
			step[a] *= 1 - length
		}
		step[blocking] = 0
	}
	q.moveIfBetter(free, x)
}

// moveIfBetter guards against a step that rounding has spoilt.
func (q *Lasso) moveIfBetter(coordinates []int, to []float64) {
	x, gradient := slices.Clone(q.X), slices.Clone(q.Gradient)
	for a, j := range coordinates {
		q.move(j, to[a])
	}
	change := 0.0
	for j := range x {
		change += (q.X[j]-x[j])*(q.Gradient[j]+gradient[j])/2 + q.L1[j]*(math.Abs(q.X[j])-math.Abs(x[j]))
	}
	if !(change <= 0) {
		copy(q.X, x)
		copy(q.Gradient, gradient)
	}
}
