package solve

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Symmetric is a dense symmetric matrix. Only its upper triangle holds values until Mirror is called.
type Symmetric struct {
	N int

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
	const lanes, depth = kernel.Lanes, 256
	strip, width := make([]float64, m.N*lanes), kernel.Pad(m.N)
	for top := 0; top < m.N; top += lanes {
		rows := min(lanes, m.N-top)
		// The rows above the strip's first non-zero have no part in it, as in a skyline factorisation.
		first := 0
		for first < top && [lanes]float64(m.data[first*m.stride+top:]) == [lanes]float64{} {
			first++
		}
		for k := first; k < top; k++ {
			for i, x := range m.data[k*m.stride+top:][:lanes] {
				strip[k*lanes+i] = -x
			}
		}
		for k := first; k < top; k += depth {
			above := kernel.Strided{Data: strip[k*lanes:], Row: 1, Col: lanes}
			kernel.MulAdd(m.data[top*m.stride+top:], m.stride, above, m.data[k*m.stride+top:], m.stride, lanes, width-top, min(depth, top-k))
		}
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
