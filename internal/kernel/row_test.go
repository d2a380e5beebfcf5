package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// TestSparseRows checks the kernels for one row and for a tile against dense arithmetic. It takes every kind of
// storage and length of tail, rows that hold column 0, and a last row with no room after it.
func TestSparseRows(t *testing.T) {
	const columns = 50
	rng := rand.New(rand.NewPCG(5, 6))
	w, levels, table := make([]float64, columns), make([]uint8, columns), new([256]float64)
	for j := range w {
		w[j], levels[j] = rng.NormFloat64(), uint8(5*j)
		table[5*j] = rng.Float64()
	}
	start, index := []uint32{0}, []uint32(nil)
	for _, n := range rng.Perm(columns) {
		for _, j := range slices.Sorted(slices.Values(rng.Perm(columns)[:n])) {
			index = append(index, uint32(j))
		}
		start = append(start, uint32(len(index)))
	}
	n := len(index)
	short, decimals, floats, singles := make([]uint16, n), make([]Decimal, n), make([]float64, n), make([]float32, n)
	Shorten(short, index)
	for k := range n {
		whole := rng.Int32N(2000) - 1000
		decimals[k], floats[k], singles[k] = NewDecimal(whole*10, 1), float64(whole), float32(whole)
	}
	near := func(name string, got, want float64) {
		t.Helper()
		if !(math.Abs(got-want) <= 1e-13*math.Abs(want)+1e-10) {
			t.Fatalf("%s = %v, want %v", name, got, want)
		}
	}
	for kind := range 8 {
		stored, values := []Stored{{}, {Decimals: decimals}, {Floats: floats}, {Singles: singles}}[kind/2], floats
		if stored.Long = index[:n:n]; kind%2 == 1 {
			stored.Long, stored.Short = nil, short
		}
		if kind < 2 {
			values = nil
		}
		if !slices.Equal(stored.Columns(3, n, make([]uint32, n)), index[3:]) {
			t.Fatal("the columns changed")
		}
		source, scores, sum, wantSum := NewSource(stored), make([]float64, columns), make([]float64, columns), make([]float64, columns)
		SparseScores(scores, start, index, values, w)
		SparseAccumulate(w, start, index, values, sum)
		var row Row
		for i := range columns {
			x, place := make([]float64, columns), Place{&source, int(start[i]), int(start[i+1])}
			for k := start[i]; k < start[i+1]; k++ {
				x[index[k]] = valueAt(values, k)
			}
			row.Load(&place, &Place{&source, n, n})
			row.PrefetchWeights(w, 1, levels)
			near("Square", row.Square, dotPortable(x, x))
			near("Dot", row.Dot(w), dotPortable(x, w))
			near("SparseScores", scores[i], dotPortable(x, w))
			axpyPortable(w[i], x, wantSum)
			scaled, product := row.Scale(levels, table)
			moved, want := slices.Clone(w), 0.0
			row.Axpy(2, row.Values, moved)
			row.Axpy(3, scaled, moved)
			for j, v := range x {
				near("Axpy", moved[j], w[j]+2*v+3*v*table[levels[j]])
				want += v * v * table[levels[j]]
			}
			near("Scale", product, want)
		}
		for j := range sum {
			near("SparseAccumulate", sum[j], wantSum[j])
		}
	}
}
