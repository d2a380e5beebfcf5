package reliability

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A program is the minimisation over v of a sum of terms, weight * shape(t), whose arguments t are
// entries of A v + shift. Losses and penalties are alike in this form.
type program struct {
	size  int    // the length of v
	rows  [][]dd // A
	shift []dd
	terms []term
}

type term struct {
	shape    shape
	weight   dd
	from, to int // the rows that give its arguments
}

func (g *program) add(s shape, weight, shift dd, rows ...[]dd) {
	if weight.hi == 0 {
		return
	}
	g.terms = append(g.terms, term{s, weight, len(g.rows), len(g.rows) + len(rows)})
	for _, row := range rows {
		g.rows, g.shift = append(g.rows, row), append(g.shift, shift)
	}
}

func multiply(rows [][]dd, v []dd) []dd {
	product := make([]dd, len(rows))
	for i, row := range rows {
		product[i] = dot(row, v)
	}
	return product
}

// arguments returns A v + shift.
func (g *program) arguments(v []dd) []dd {
	t := multiply(g.rows, v)
	addScaled(t, one, g.shift)
	return t
}

func (g *program) value(t []dd) (sum dd) {
	for _, m := range g.terms {
		sum = sum.add(m.weight.mul(m.shape.value(t[m.from:m.to])))
	}
	return sum
}

// gather returns the sum of the rows, each times its term's weight and its entry of u.
func (g *program) gather(u []dd) []dd {
	sum := make([]dd, g.size)
	for _, m := range g.terms {
		for i := m.from; i < m.to; i++ {
			addScaled(sum, m.weight.mul(u[i]), g.rows[i])
		}
	}
	return sum
}

const (
	// wellConditioned is the least pivot of the columns' correlations at which they are left as they are.
	wellConditioned = 1e-6
	// dependent is the share of a column's norm that rounding could leave of a combination of the others.
	// Columns of float64s that differ at all differ by far more.
	dependent = 1e-23
	// floatPivot is the least pivot at which a float64 factor still gives a Newton step a few digits.
	floatPivot = 1e-12
	// leastPivot keeps a singular Hessian's factor finite.
	leastPivot = 1e-29
)

// changeBasis returns the same program in variables whose columns are independent, well conditioned and
// of unit norm, and the matrix that takes those variables back. Without it, the Hessian of two times in
// microseconds would be singular even in double-double. The method is Gram-Schmidt, applied twice.
func (g *program) changeBasis() (changed *program, back [][]dd) {
	n := len(g.rows)
	orthogonalize := floatSolver(g.size, g.rows, slices.Repeat([]dd{one}, n), wellConditioned) == nil
	var columns [][]dd // Each is followed by its coefficients in the original columns.
	for j := range g.size {
		column := make([]dd, n+g.size)
		for i, row := range g.rows {
			column[i] = row[j]
		}
		column[n+j] = one
		before := dot(column[:n], column).sqrt()
		norm := before
		for pass := 0; orthogonalize && pass < 2; pass++ {
			for _, earlier := range columns {
				addScaled(column, dot(earlier[:n], column).neg(), earlier)
			}
			norm = dot(column[:n], column).sqrt()
		}
		if norm.hi > dependent*before.hi {
			unit := make([]dd, len(column))
			addScaled(unit, one.div(norm), column)
			columns = append(columns, unit)
		}
	}
	rows := make([][]dd, n+g.size)
	for i := range rows {
		rows[i] = make([]dd, len(columns))
		for j, column := range columns {
			rows[i][j] = column[i]
		}
	}
	return &program{len(columns), rows[:n], g.shift, g.terms}, rows[n:]
}

// A solver solves H x = b, where H is the sum over some rows of weight * row row'.
type solver func(b []dd) []dd

// floatSolver factors H in float64. It returns nil if a pivot is below least times its diagonal entry.
func floatSolver(size int, rows [][]dd, weights []dd, least float64) solver {
	h, row, diagonal := make([]float64, size*size), make([]float64, size), make([]float64, size)
	for i, weight := range weights {
		for j, v := range rows[i] {
			row[j] = v.hi
		}
		for j, v := range row {
			if v != 0 && weight.hi != 0 {
				floats.AddScaled(h[j*size+j:(j+1)*size], weight.hi*v, row[j:])
			}
		}
	}
	for j := range diagonal {
		if h[j*size+j] == 0 {
			h[j*size+j] = 1 // The variable is in no row.
		}
		diagonal[j] = h[j*size+j]
	}
	var factor mat.Cholesky
	if size == 0 || !factor.Factorize(mat.NewSymDense(size, h)) {
		return nil
	}
	for j := range diagonal {
		if root := factor.RawU().At(j, j); !(root*root > least*diagonal[j]) {
			return nil
		}
	}
	return func(b []dd) []dd {
		x, solution := mat.NewVecDense(size, nil), make([]dd, size)
		for j, v := range b {
			x.SetVec(j, v.hi)
		}
		_ = factor.SolveVecTo(x, x) // The error only warns of a large condition number.
		for j := range solution {
			solution[j] = exact(x.AtVec(j))
		}
		return solution
	}
}

// preciseSolver factors H as L L' in double-double.
func preciseSolver(size int, rows [][]dd, weights []dd) solver {
	l := make([][]dd, size)
	for j := range l {
		l[j] = make([]dd, j+1)
		for i, row := range rows {
			if row[j].hi != 0 {
				addScaled(l[j], weights[i].mul(row[j]), row[:j+1])
			}
		}
		for k := range j {
			l[j][k] = l[j][k].sub(dot(l[k][:k], l[j])).div(l[k][k])
		}
		floor := exact(max(leastPivot*l[j][j].hi, 1e-200))
		l[j][j] = l[j][j].sub(dot(l[j][:j], l[j])).clamp(floor, exact(math.Inf(1))).sqrt()
	}
	return func(b []dd) []dd {
		x := slices.Clone(b)
		for j := range x {
			x[j] = x[j].sub(dot(l[j][:j], x)).div(l[j][j])
		}
		for j := size - 1; j >= 0; j-- {
			x[j] = x[j].div(l[j][j])
			addScaled(x, x[j].neg(), l[j][:j])
		}
		return x
	}
}
