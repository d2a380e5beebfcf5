package tile

import "github.com/laconic-ml/laconic/internal/kernel"

// These products take compensated sums. They are several times slower than the plain ones, and are for columns
// whose terms cancel, such as a start and an end time with opposite weights.

// each calls visit for every stored value of the tile.
func (r *Reader) each(visit func(row, column int, x float64)) {
	for i := range r.Rows() {
		index, values := r.Row(i)
		for j, x := range r.Spell(index, values) {
			if index != nil {
				j = int(index[j])
			}
			visit(i, j, x)
		}
	}
}

// AddScores adds the tile times w to z, which has outputs values for each row. Each column's weights start
// stride apart.
func (r *Reader) AddScores(z []kernel.Wide, w []float64, stride, outputs int) {
	r.each(func(i, j int, x float64) {
		for c, weight := range w[j*stride:][:outputs] {
			z[i*outputs+c].AddProduct(x, weight)
		}
	})
}

// AccumulateWide is [Reader.Accumulate] for a compensated u.
func (r *Reader) AccumulateWide(u []kernel.Wide, a []float64, stride, outputs int) {
	r.each(func(i, j int, x float64) {
		for c, factor := range a[i*stride:][:outputs] {
			u[j*stride+c].AddProduct(x, factor)
		}
	})
}
