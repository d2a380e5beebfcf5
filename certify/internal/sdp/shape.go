package sdp

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/floats"
	lapack "gonum.org/v1/gonum/lapack/gonum"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Shape is the layout of a block-diagonal matrix, stored in one slice: each dense block row by row, and then a
// diagonal part. The trace inner product of two symmetric matrices is the dot product of their slices.
type Shape struct {
	Blocks   []int // orders of the dense blocks, all positive
	Diagonal int   // length of the diagonal part
}

// Len returns the length of a matrix's slice.
func (s Shape) Len() int {
	total := s.Diagonal
	for _, n := range s.Blocks {
		total += n * n
	}
	return total
}

// blocks yields the offset and the order of each dense block.
func (s Shape) blocks(yield func(offset, n int) bool) {
	offset := 0
	for _, n := range s.Blocks {
		if !yield(offset, n) {
			return
		}
		offset += n * n
	}
}

func (s Shape) identity() []float64 {
	a := make([]float64, s.Len())
	for at, n := range s.blocks {
		for i := range n {
			a[at+i*n+i] = 1
		}
	}
	for i := len(a) - s.Diagonal; i < len(a); i++ {
		a[i] = 1
	}
	return a
}

// cholesky overwrites the lower triangles of a with L, where a = L L', and reports whether a is positive definite.
func (s Shape) cholesky(a []float64) bool {
	for i := len(a) - s.Diagonal; i < len(a); i++ {
		if !(a[i] > 0) {
			return false
		}
		a[i] = math.Sqrt(a[i])
	}
	for at, n := range s.blocks {
		if !(lapack.Implementation{}).Dpotf2(blas.Lower, n, a[at:], n) {
			return false
		}
	}
	return true
}

// invertFactor overwrites the Cholesky factor l with its inverse, and zeroes the upper triangles.
func (s Shape) invertFactor(l []float64) {
	for at, n := range s.blocks {
		lapack.Implementation{}.Dtrti2(blas.Lower, blas.NonUnit, n, l[at:], n)
		for i := range n {
			clear(l[at+i*n+i+1 : at+i*n+n])
		}
	}
	for i := len(l) - s.Diagonal; i < len(l); i++ {
		l[i] = 1 / l[i]
	}
}

// transpose sets dst to a'.
func (s Shape) transpose(dst, a []float64) {
	for at, n := range s.blocks {
		transpose(dst[at:], a[at:], n, n)
	}
	tail := len(a) - s.Diagonal
	copy(dst[tail:], a[tail:])
}

// mul sets dst to a b.
func (s Shape) mul(dst, a, b []float64) {
	for at, n := range s.blocks {
		for i := range n {
			combine(dst[at+i*n:at+i*n+n], a[at+i*n:at+i*n+n], b[at:], n)
		}
	}
	tail := len(a) - s.Diagonal
	floats.MulTo(dst[tail:], a[tail:], b[tail:])
}

// symmetrise replaces a with (a + a')/2.
func (s Shape) symmetrise(a []float64) {
	for at, n := range s.blocks {
		for i := range n {
			for j := range i {
				mean := (a[at+i*n+j] + a[at+j*n+i]) / 2
				a[at+i*n+j], a[at+j*n+i] = mean, mean
			}
		}
	}
}

// sandwich sets each of m matrices of dst to left A right', where A is the same matrix of src, left is lower
// triangular, and right is lower triangular too, or upper if upper is set. The matrices are interleaved, with entry e
// of matrix i at e*m + i, so that the inner loops are long however small the blocks are.
func (s Shape) sandwich(dst, src []float64, m int, left, right []float64, upper bool, scratch []float64) {
	for at, n := range s.blocks {
		row := scratch[:n*m]
		for i := range n {
			combine(row, left[at+i*n:at+i*n+i+1], src[at*m:], n*m)
			for j := range n {
				from, to := 0, j+1
				if upper {
					from, to = j, n
				}
				e := at + i*n + j
				combine(dst[e*m:e*m+m], right[at+j*n+from:at+j*n+to], row[from*m:], m)
			}
		}
	}
	for e := len(left) - s.Diagonal; e < len(left); e++ {
		floats.ScaleTo(dst[e*m:e*m+m], left[e]*right[e], src[e*m:e*m+m])
	}
}

// combine sets dst to the sum over k of weights[k] times the row that starts at rows[k*stride].
func combine(dst, weights, rows []float64, stride int) {
	clear(dst)
	for k, w := range weights {
		kernel.Axpy(w, rows[k*stride:k*stride+len(dst)], dst)
	}
}

// transpose sets dst to the transpose of the rows x columns matrix src.
func transpose(dst, src []float64, rows, columns int) {
	for i := range rows {
		for j, v := range src[i*columns : i*columns+columns] {
			dst[j*rows+i] = v
		}
	}
}
