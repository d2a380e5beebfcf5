package solve

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/objective"
)

func TestBatchAndSpectral(t *testing.T) {
	const rows, cols, classes = 40, 6, 3
	for _, density := range []float64{0.2, 1} {
		rng := rand.New(rand.NewPCG(1, 2))
		x, builder := mat.NewDense(rows, cols+1, nil), data.NewBuilder(cols)
		y, all := make([]float64, rows), make([]int, rows)
		for i := range rows {
			for j := range cols {
				if rng.Float64() < density {
					x.Set(i, j, 1+rng.NormFloat64())
					builder.Add(j, x.At(i, j))
				}
			}
			builder.EndRow()
			x.Set(i, cols, 1)
			y[i], all[i] = float64(i%classes), i
		}
		matrix, err := builder.Matrix()
		if err != nil {
			t.Fatal(err)
		}
		s := NewShard(matrix, classes, 1)
		s.Loss, s.Y, s.Weight = objective.Softmax(classes), y, slices.Repeat([]float64{0.25}, rows)

		w, got, want := make([]float64, s.Size()), make([]float64, s.Size()), make([]float64, s.Size())
		for j := range w {
			w[j] = rng.NormFloat64()
		}
		s.Evaluate(w, want, Smoothing{})
		if s.Batch(w, got, all); !floats.EqualApprox(got, want, 1e-12) {
			t.Errorf("a batch of all rows gives %v, and a pass %v", got, want)
		}
		for intercept, used := range map[bool]int{false: cols, true: cols + 1} {
			var svd mat.SVD
			svd.Factorize(x.Slice(0, rows, 0, used), mat.SVDNone)
			if got, want := s.Spectral(intercept), 0.25*math.Pow(svd.Values(nil)[0], 2); math.Abs(got/want-1) > 0.01 {
				t.Errorf("the largest eigenvalue is %v, want %v", got, want)
			}
		}
	}
}
