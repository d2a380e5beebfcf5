package solve

import (
	"math"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
	"github.com/laconic-ml/laconic/internal/tile"
)

// productsPerThread is the least work, in multiplications, that is worth waking a thread for.
const productsPerThread = 1 << 21

// Products returns the packed upper triangle of sum_i weight_i z_i z_i', where z_i is row i less shift,
// then its label less labelShift, and then 1. A nil shift is all zeros, and keeps sparse rows sparse.
func Products(rows *data.Dataset, shift []float64, labelShift float64, threads int) []float64 {
	tiles, n := tile.Split(rows.X, 1), rows.X.Cols+2
	sums := make([]outerSum, min(threads, 1+rows.X.Rows*Triangle(n)/productsPerThread))
	parallel.For(len(sums), len(sums), func(k int) {
		sum := &sums[k]
		sum.reset(n)
		var reader tile.Reader
		var slots []uint32
		var z []float64
		for _, t := range tiles[k*len(tiles)/len(sums) : (k+1)*len(tiles)/len(sums)] {
			reader.Load(t)
			for i := range t.Rows() {
				weight, label := 1.0, rows.Y[t.First+i]-labelShift
				if rows.Weight != nil {
					weight = rows.Weight[t.First+i]
				}
				index, values := reader.Row(i)
				values = reader.Spell(index, values)
				if shift == nil && !t.Block.Dense() {
					slots, z = append(append(slots[:0], index...), uint32(n-2), uint32(n-1)), append(append(z[:0], values...), label, 1)
					sum.add(weight, slots, z)
					continue
				}
				spreadRow(sum.next(), index, values, shift, label, weight)
			}
		}
		sum.flush()
	})
	packed := make([]float64, Triangle(n))
	for k := range sums {
		sums[k].AddTo(packed, 1)
	}
	return packed
}

// spreadRow sets z, which is all zeros, to a row's vector in [Products] times the root of its weight.
func spreadRow(z []float64, index []uint32, values, shift []float64, label, weight float64) {
	if index == nil {
		copy(z, values)
	}
	for k, j := range index {
		z[j] = values[k]
	}
	kernel.Axpy(-1, shift, z)
	z[len(z)-2], z[len(z)-1] = label, 1
	if weight != 1 {
		root := math.Sqrt(weight)
		for j := range z {
			z[j] *= root
		}
	}
}
