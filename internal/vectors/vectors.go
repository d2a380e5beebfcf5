// Package vectors draws the kinds of vector on which codecs are tested and measured.
package vectors

import "math/rand/v2"

// Kind is a law for vectors.
type Kind struct {
	Name string
	fill func(x []float64, r *rand.Rand)
}

// The kinds. Their names are those of the reference figures.
var (
	Gaussian      = independent("gaussian", (*rand.Rand).NormFloat64)
	GaussianCubed = independent("gaussian_cubed", func(r *rand.Rand) float64 { z := r.NormFloat64(); return z * z * z })
	Cauchy        = independent("student_t1", func(r *rand.Rand) float64 { return r.NormFloat64() / r.NormFloat64() })
	Laplace       = independent("laplace", func(r *rand.Rand) float64 { return r.ExpFloat64() - r.ExpFloat64() })
	OneHot        = Kind{"one_hot", func(x []float64, r *rand.Rand) { x[r.IntN(len(x))] = 1 }}
	Sparse        = Kind{"sparse_1pct", func(x []float64, r *rand.Rand) {
		for _, i := range r.Perm(len(x))[:max(1, len(x)/100)] {
			x[i] = r.NormFloat64()
		}
	}}
)

// Kinds lists them all.
func Kinds() []Kind { return []Kind{Gaussian, Laplace, GaussianCubed, Cauchy, Sparse, OneHot} }

func independent(name string, draw func(*rand.Rand) float64) Kind {
	return Kind{name, func(x []float64, r *rand.Rand) {
		for i := range x {
			x[i] = draw(r)
		}
	}}
}

// Draw returns a vector of n values, at least 1.
func (k Kind) Draw(n int, seed uint64) []float64 {
	x := make([]float64, n)
	k.fill(x, rand.New(rand.NewPCG(seed, 1)))
	return x
}

// Narrow returns x as float32.
func Narrow(x []float64) []float32 {
	narrow := make([]float32, len(x))
	for i, v := range x {
		narrow[i] = float32(v)
	}
	return narrow
}
