package kernel

// The sparse kernels take a row as its columns and their values, or nil values for a row of ones.
// They are scalar: gathers and scatters are no faster than the loads and stores that they replace.

// SparseDot returns the inner product of a sparse row with w.
func SparseDot(index []uint32, values, w []float64) float64 {
	var s0, s1 float64
	k := 0
	if values == nil {
		for ; k+3 < len(index); k += 4 {
			s0 += w[index[k]] + w[index[k+1]]
			s1 += w[index[k+2]] + w[index[k+3]]
		}
		for ; k < len(index); k++ {
			s0 += w[index[k]]
		}
		return s0 + s1
	}
	values = values[:len(index)]
	for ; k+3 < len(index); k += 4 {
		j, x := index[k:k+4:k+4], values[k:k+4:k+4]
		s0 += x[0]*w[j[0]] + x[1]*w[j[1]]
		s1 += x[2]*w[j[2]] + x[3]*w[j[3]]
	}
	for ; k < len(index); k++ {
		s0 += values[k] * w[index[k]]
	}
	return s0 + s1
}

// SparseAxpy adds a times a sparse row to w.
func SparseAxpy(a float64, index []uint32, values, w []float64) {
	if values == nil {
		for _, j := range index {
			w[j] += a
		}
		return
	}
	values = values[:len(index)]
	for k, j := range index {
		w[j] += a * values[k]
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

// SparseScores sets z[i] to the inner product of row i with w. The row starts at start[i] - start[0]
// in index and values, and ends where the next starts.
func SparseScores(z []float64, start, index []uint32, values, w []float64) {
	for i := range z[:len(start)-1] {
		lo, hi := start[i]-start[0], start[i+1]-start[0]
		z[i] = SparseDot(index[lo:hi], from(values, lo), w)
	}
}

// SparseAccumulate adds a[i] times row i to w, for rows as in SparseScores.
func SparseAccumulate(a []float64, start, index []uint32, values, w []float64) {
	for i, factor := range a[:len(start)-1] {
		if factor != 0 {
			lo, hi := start[i]-start[0], start[i+1]-start[0]
			SparseAxpy(factor, index[lo:hi], from(values, lo), w)
		}
	}
}

func from(values []float64, lo uint32) []float64 {
	if values == nil {
		return nil
	}
	return values[lo:]
}
