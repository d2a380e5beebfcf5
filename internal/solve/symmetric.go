package solve

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Symmetric is a dense symmetric matrix. Only its upper triangle holds values until Mirror is called.
type Symmetric struct {
	N int
	// Threads is how many may work on a large factor. With 0 it is one.
	Threads int

	stride int
	data   []float64
}

// NewSymmetric returns n by n zeros.
func NewSymmetric(n int) *Symmetric {
	m := new(Symmetric)
	m.Reset(n)
	return m
}

// Reset makes the matrix n by n zeros, in the same memory if it fits.
func (m *Symmetric) Reset(n int) {
	m.N, m.stride = n, (n+kernel.Strip-1)/kernel.Strip*kernel.Strip
	if m.stride%64 == 0 { // rows a power of two apart would fight over the same cache sets
		m.stride += kernel.Lanes
	}
	m.data = zeros(m.data, kernel.Pad(n)*m.stride)
}

// zeros returns n zeros, in the memory of x if they fit.
func zeros(x []float64, n int) []float64 {
	if cap(x) < n {
		return kernel.Alloc[float64](n)
	}
	clear(x[:n])
	return x[:n]
}

// Row returns row i, all N values of it.
func (m *Symmetric) Row(i int) []float64 { return m.data[i*m.stride:][:m.N] }

// Triangle returns the length of a packed triangle of n rows.
func Triangle(n int) int { return n * (n + 1) / 2 }

// AddTo adds factor times the upper triangle, packed row after row, to packed.
func (m *Symmetric) AddTo(packed []float64, factor float64) {
	for i := range m.N {
		kernel.Axpy(factor, m.Row(i)[i:], packed)
		packed = packed[m.N-i:]
	}
}

// SetPacked makes the matrix the n by n one whose upper triangle is packed.
func (m *Symmetric) SetPacked(n int, packed []float64) {
	m.Reset(n)
	for i := range n {
		packed = packed[copy(m.Row(i)[i:], packed):]
	}
}

// Mirror copies the upper triangle to the lower.
func (m *Symmetric) Mirror() {
	for top := 0; top < m.N; top += kernel.Lanes {
		for j := top; j < m.N; j++ {
			for i := top; i < min(top+kernel.Lanes, j); i++ {
				m.data[j*m.stride+i] = m.data[i*m.stride+j]
			}
		}
	}
}

// hiddenPivot is the share of a diagonal entry below which a pivot may be nothing but rounding.
const hiddenPivot = 1e-14

// Factor replaces the upper triangle by U, where U'U is the matrix (Cholesky). It treats a column that is
// a combination of earlier ones, to within rounding, as [Symmetric.FactorAbove] does, so that a positive
// semidefinite matrix also gives a usable factor. It reports whether there was no such column.
func (m *Symmetric) Factor() (fullRank bool) {
	least := make([]float64, m.N)
	for i := range least {
		least[i] = hiddenPivot * m.Row(i)[i]
	}
	return m.FactorAbove(least) == nil
}

// FactorAbove is Factor with a least pivot for each column. A column whose pivot is no larger gets that
// pivot and is cut off from the later ones, which are factored as if it were not there. FactorAbove
// returns those columns.
func (m *Symmetric) FactorAbove(least []float64) (cut []int) {
	// The rows are finished a strip at a time. Those of a band are first updated together, which reads the rows above once.
	const lanes, band = kernel.Lanes, 6 * kernel.Lanes
	scratch, helpers := make([]float64, m.N*min(band, kernel.Pad(m.N))), new(team)
	for top := 0; top < m.N; top += lanes {
		rows := min(lanes, m.N-top)
		if top%band == 0 {
			m.subtractRows(0, top, min(band, kernel.Pad(m.N)-top), scratch, helpers)
		}
		m.subtractRows(top-top%band, top, lanes, scratch, helpers)
		for i := top; i < top+rows; i++ {
			row := m.Row(i)[i:]
			for k := top; k < i; k++ {
				if x := m.Row(k)[i]; x != 0 {
					kernel.Axpy(-x, m.Row(k)[i:], row)
				}
			}
			if !(row[0] > least[i]) {
				cut = append(cut, i)
				clear(row)
				row[0] = least[i]
				if !(row[0] > 0) {
					row[0] = 1
				}
			}
			kernel.Affine(row, 1/math.Sqrt(row[0]), row, 0)
		}
	}
	return cut
}

// subtractRows takes from so many rows, from top on, the products that they owe to the finished rows from first on.
func (m *Symmetric) subtractRows(first, top, rows int, scratch []float64, helpers *team) {
	// So many finished rows of a strip of columns stay in the nearest cache. A thread needs so many products to be worth waking.
	const depth, threadWork = 128, 1 << 19
	// The rows above the first non-zero have no part, as in a skyline factorisation.
	for first < top && kernel.AbsSum(m.data[first*m.stride+top:][:rows]) == 0 {
		first++
	}
	for k := first; k < top; k++ {
		kernel.Affine(scratch[(k-first)*rows:], -1, m.data[k*m.stride+top:][:rows], 0)
	}
	groups := (kernel.Pad(m.N) - top) / kernel.Lanes
	threads := max(1, min(m.Threads, groups, groups*kernel.Lanes*rows*(top-first)/threadWork))
	helpers.parallel(threads, func(t int) {
		lo, hi := top+groups*t/threads*kernel.Lanes, top+groups*(t+1)/threads*kernel.Lanes
		for k := first; k < top; k += depth {
			above := kernel.Strided{Data: scratch[(k-first)*rows:], Row: 1, Col: rows}
			kernel.MulAdd(m.data[top*m.stride+lo:], m.stride, above, m.data[k*m.stride+lo:], m.stride, rows, hi-lo, min(depth, top-k))
		}
	})
}

// Solve replaces x by the inverse of the factored matrix times x.
func (m *Symmetric) Solve(x []float64) {
	m.SolveLower(x)
	m.SolveUpper(x)
}

// SolveLower replaces x by the inverse of U' times x.
func (m *Symmetric) SolveLower(x []float64) {
	for i := range m.N {
		if row := m.Row(i); x[i] != 0 {
			x[i] /= row[i]
			kernel.Axpy(-x[i], row[i+1:], x[i+1:])
		}
	}
}

// SolveUpper replaces x by the inverse of U times x. A short x takes the leading block of U.
func (m *Symmetric) SolveUpper(x []float64) {
	for i := len(x) - 1; i >= 0; i-- {
		row := m.Row(i)[:len(x)]
		x[i] = (x[i] - kernel.Dot(row[i+1:], x[i+1:])) / row[i]
	}
}
