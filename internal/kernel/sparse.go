package kernel

// A sparse row is its rising columns and their values, or nil values for a row of ones. In a tile of rows,
// row i starts at start[i] - start[0] in index and values, and ends where the next starts.

// SparseScores sets z[i] to the inner product of row i with w.
func SparseScores(z []float64, start, index []uint32, values, w []float64) {
	if sparseTile(false, z[:len(start)-1], start, index, values, w) {
		return
	}
	for i := range len(start) - 1 {
		sum := 0.0
		for k := start[i] - start[0]; k < start[i+1]-start[0]; k++ {
			sum += valueAt(values, k) * w[index[k]]
		}
		z[i] = sum
	}
}

// SparseAccumulate adds a[i] times row i to w.
func SparseAccumulate(a []float64, start, index []uint32, values, w []float64) {
	if sparseTile(true, a[:len(start)-1], start, index, values, w) {
		return
	}
	for i, factor := range a[:len(start)-1] {
		for k := start[i] - start[0]; factor != 0 && k < start[i+1]-start[0]; k++ {
			w[index[k]] += factor * valueAt(values, k)
		}
	}
}

// MomentsWidth is how many numbers [SparseMoments] keeps for a column. The last only fills the vector.
const MomentsWidth = 4

// SparseMoments adds 1, weight x and weight x^2 to a column's sums, for each value x of a tile of rows. Here
// values may not be nil.
func SparseMoments(weights []float64, start, index []uint32, values, sums []float64) {
	if sparseMoments(weights[:len(start)-1], start, index, values, sums[:len(sums)/MomentsWidth*MomentsWidth]) {
		return
	}
	for i, weight := range weights[:len(start)-1] {
		for k := start[i] - start[0]; k < start[i+1]-start[0]; k++ {
			m, x := sums[MomentsWidth*int(index[k]):][:3], weight*values[k]
			m[0]++
			m[1] += x
			m[2] += x * values[k]
		}
	}
}

func valueAt(values []float64, k uint32) float64 {
	if values == nil {
		return 1
	}
	return values[k]
}

// OuterProduct adds weight x x' to the upper triangle of h, whose rows are stride apart, for a row x
// whose values are not nil.
func OuterProduct(weight float64, index []uint32, values, h []float64, stride int) {
	if len(index) == 0 || outerProduct(weight, index, values, h, stride) {
		return
	}
	for i, row := range index {
		for j := i; j < len(index); j++ {
			h[int(row)*stride+int(index[j])] += weight * values[i] * values[j]
		}
	}
}

// GatherRows adds to z the product of a sparse row with the matrix w, which has len(z) values, a
// multiple of Lanes, for each column. Here values may not be nil.
func GatherRows(z []float64, index []uint32, values, w []float64) {
	if !sparseRows(true, z, index, values, w) {
		for k, j := range index {
			axpyPortable(values[k], w[int(j)*len(z):][:len(z)], z)
		}
	}
}

// ScatterRows adds to w the outer product of a sparse row with z, laid out as for GatherRows.
func ScatterRows(z []float64, index []uint32, values, w []float64) {
	if !sparseRows(false, z, index, values, w) {
		for k, j := range index {
			axpyPortable(values[k], z, w[int(j)*len(z):])
		}
	}
}
