package kernel

// Lanes is the multiple to which MulAdd's callers pad the rows of B and C.
const Lanes = 8

// Pad rounds n up to a multiple of Lanes.
func Pad(n int) int { return (n + Lanes - 1) / Lanes * Lanes }

// Strided is a matrix whose element (i, j) is Data[i*Row+j*Col].
type Strided struct {
	Data     []float64
	Row, Col int
}

// MulAdd adds the product of A (m by k) and B (k by n) to C. B and C are stored by rows, bRow and
// cRow apart, and n is a multiple of Lanes. It is fastest when k rows of B fit in the cache.
func MulAdd(c []float64, cRow int, a Strided, b []float64, bRow, m, n, k int) {
	if m == 0 || n == 0 || k == 0 {
		return
	}
	_, _, _ = c[(m-1)*cRow+n-1], a.Data[(m-1)*a.Row+(k-1)*a.Col], b[(k-1)*bRow+n-1]
	for i := mulAddTiles(c, cRow, a, b, bRow, m, n&^(Lanes-1), k); i < m; i++ {
		for l := range k {
			if x := a.Data[i*a.Row+l*a.Col]; x != 0 {
				axpy(x, b[l*bRow:][:n], c[i*cRow:][:n])
			}
		}
	}
}
