package solve

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// ActiveSet minimises |R x - Target|^2/2 + sum_j L1[j] |x_j|, for a square R of full rank.
//
// It is the active-set method of Osborne, Presnell and Turlach (2000). It solves the least-squares problem
// on the non-zero coordinates with their signs fixed, drops one that reaches zero on the way, and otherwise
// adds the one that most wants to move. It keeps a QR factorisation of the active columns, and never forms
// R'R, so it tells apart columns that agree to some 13 digits, where [Lasso] needs 7.
type ActiveSet struct {
	// R has both of its triangles. Solve rotates it and Target.
	R      *Symmetric
	Target []float64
	L1     []float64
	// X is the starting point, and then the solution.
	X []float64

	// Column active[k] of R is zero below row k, and signs[k] is the sign of its coordinate.
	active       []int
	signs        []float64
	scratch, rho []float64
}

// Solve goes on until no coordinate's [Violation] exceeds the tolerance, or rounding allows no more.
func (q *ActiveSet) Solve(ctx context.Context, tolerance float64) {
	n := q.R.N
	q.active, q.signs, q.scratch = nil, nil, make([]float64, n)
	for j, x := range q.X {
		if x != 0 || q.L1[j] == 0 {
			q.add(j, math.Copysign(1, x))
		}
	}
	// A coordinate that leaves as soon as it has entered was let in by rounding, and stays out.
	refused, entered := make([]bool, n), -1
	for pivots := 0; pivots < 100+20*n && ctx.Err() == nil; pivots++ {
		if k, moved := q.descend(); k >= 0 {
			refused[q.active[k]] = q.active[k] == entered && !moved
			q.drop(k)
			continue
		}
		var sign float64
		entered, sign = q.mostViolated(tolerance, refused)
		if entered < 0 {
			return
		}
		q.add(entered, sign)
	}
}

// descend moves toward the minimum on the active coordinates. If one reaches zero first, it stops there
// and returns its place. Otherwise it returns -1, and q.rho holds the residuals of the active rows.
func (q *ActiveSet) descend() (blocking int, moved bool) {
	q.rho = q.rho[:0]
	for k, j := range q.active {
		q.rho = append(q.rho, q.L1[j]*q.signs[k])
	}
	for k, j := range q.active {
		row := q.R.Row(k)
		q.rho[k] /= row[j]
		for l := k + 1; l < len(q.active); l++ {
			q.rho[l] -= q.rho[k] * row[q.active[l]]
		}
	}
	goal := q.scratch
	clear(goal)
	for k, j := range slices.Backward(q.active) {
		goal[j] = (q.Target[k] - q.rho[k] - kernel.Dot(q.R.Row(k), goal)) / q.R.Row(k)[j]
	}
	length, blocking := 1.0, -1
	for k, j := range q.active {
		if q.L1[j] > 0 && goal[j]*q.signs[k] < 0 {
			if reach := q.X[j] / (q.X[j] - goal[j]); reach <= length {
				length, blocking = max(reach, 0), k
			}
		}
	}
	for _, j := range q.active {
		if blocking < 0 {
			q.X[j] = goal[j]
		} else {
			q.X[j] += length * (goal[j] - q.X[j])
		}
	}
	return blocking, length > 0
}

// mostViolated returns the inactive coordinate whose slope exceeds its penalty the most, with the sign that
// it should take. It returns -1 if none does by the tolerance.
func (q *ActiveSet) mostViolated(tolerance float64, refused []bool) (best int, sign float64) {
	pull := q.scratch
	clear(pull)
	for k := range q.R.N {
		if k < len(q.active) {
			kernel.Axpy(q.rho[k], q.R.Row(k), pull)
		} else {
			kernel.Axpy(q.Target[k], q.R.Row(k), pull)
		}
	}
	for _, j := range q.active {
		pull[j] = 0
	}
	best, most := -1, tolerance
	for j, p := range pull {
		if excess := math.Abs(p) - q.L1[j]; excess > most && !refused[j] {
			best, most, sign = j, excess, math.Copysign(1, p)
		}
	}
	return best, sign
}

// add makes column j the last active one, by a Householder reflection of the rows below the others.
func (q *ActiveSet) add(j int, sign float64) {
	first := len(q.active)
	q.active, q.signs = append(q.active, j), append(q.signs, sign)
	var rows []int
	var v []float64
	for i := first; i < q.R.N; i++ {
		if x := q.R.Row(i)[j]; x != 0 || i == first {
			rows, v = append(rows, i), append(v, x)
		}
	}
	if len(rows) == 1 {
		return
	}
	diagonal := -math.Copysign(math.Sqrt(kernel.Dot(v, v)), v[0])
	v[0] -= diagonal
	product, target, scale := q.scratch, 0.0, 1/(diagonal*v[0])
	clear(product)
	for k, i := range rows {
		kernel.Axpy(v[k], q.R.Row(i), product)
		target += v[k] * q.Target[i]
	}
	for k, i := range rows {
		kernel.Axpy(scale*v[k], product, q.R.Row(i))
		q.Target[i] += scale * v[k] * target
		q.R.Row(i)[j] = 0
	}
	q.R.Row(first)[j] = diagonal
}

// drop sets the k-th active coordinate to zero, and makes the later columns triangular again by Givens
// rotations.
func (q *ActiveSet) drop(k int) {
	q.X[q.active[k]] = 0
	q.active, q.signs = slices.Delete(q.active, k, k+1), slices.Delete(q.signs, k, k+1)
	for ; k < len(q.active); k++ {
		j, upper, lower := q.active[k], q.R.Row(k), q.R.Row(k+1)
		length := math.Hypot(upper[j], lower[j])
		cos, sin := upper[j]/length, lower[j]/length
		for i, x := range upper {
			upper[i], lower[i] = cos*x+sin*lower[i], cos*lower[i]-sin*x
		}
		lower[j] = 0
		q.Target[k], q.Target[k+1] = cos*q.Target[k]+sin*q.Target[k+1], cos*q.Target[k+1]-sin*q.Target[k]
	}
}
