package solve

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Gram sets the upper triangle to the inner products of some columns, with a weight on each row.
func (m *Symmetric) Gram(columns [][]float64, weights []float64) {
	sum := outerSum{Symmetric: *m}
	sum.reset(len(columns))
	for i, weight := range weights {
		x, root := sum.next(), math.Sqrt(weight)
		for k, column := range columns {
			x[k] = root * column[i]
		}
	}
	sum.flush()
	*m = sum.Symmetric
}

// Append adds a last row and column to a factored matrix, given that column with its diagonal entry, which it
// overwrites. The new pivot is at least this share of the diagonal entry.
func (m *Symmetric) Append(column []float64, leastShare float64) {
	n := m.N
	if n+1 > m.stride || (n+1)*m.stride > len(m.data) {
		larger := NewSymmetric(n + n/2 + kernel.Lanes)
		for i := range n {
			copy(larger.Row(i), m.Row(i))
		}
		m.stride, m.data = larger.stride, larger.data
	}
	m.SolveLower(column[:n])
	pivot := max(column[n]-kernel.Dot(column[:n], column), leastShare*column[n])
	column[n] = math.Sqrt(pivot)
	m.N++
	for i, x := range column {
		m.Row(i)[n] = x
	}
}

// Remove takes row and column k out of a factored matrix. Givens rotations make the factor triangular again.
func (m *Symmetric) Remove(k int) {
	n := m.N
	for i := range k + 1 {
		copy(m.Row(i)[k:], m.Row(i)[k+1:])
	}
	// Row i has been moved left already, and row i+1 moves as it is rotated.
	for i := k; i < n-1; i++ {
		upper, lower := m.Row(i)[i:n-1], m.Row(i + 1)[i:]
		length := math.Hypot(upper[0], lower[1])
		cos, sin := upper[0]/length, lower[1]/length
		next := lower[1:][:len(upper)]
		for j, x := range upper {
			upper[j], lower[j] = cos*x+sin*next[j], cos*next[j]-sin*x
		}
	}
	m.N--
}
