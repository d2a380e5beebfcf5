package solve

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// However columns come and go, the factor must solve the normal equations of those that are there.
func TestUpdatedFactorSolvesItsColumns(t *testing.T) {
	const rows = 60
	rng := rand.New(rand.NewPCG(1, 2))
	ones := slices.Repeat([]float64{1}, rows)
	products := func(columns [][]float64, x []float64) (out []float64) {
		for _, column := range columns {
			out = append(out, floats.Dot(column, x))
		}
		return out
	}
	columns, factor := [][]float64{normal(rng, rows), normal(rng, rows)}, new(Symmetric)
	factor.Gram(columns, ones)
	factor.Factor()
	for range 200 {
		if k := rng.IntN(40); k < len(columns) && len(columns) > 1 {
			columns = slices.Delete(columns, k, k+1)
			factor.Remove(k)
		} else {
			columns = append(columns, normal(rng, rows))
			factor.Append(products(columns, columns[len(columns)-1]), 0)
		}
		want, target := normal(rng, len(columns)), make([]float64, rows)
		for k, column := range columns {
			floats.AddScaled(target, want[k], column)
		}
		got := products(columns, target)
		factor.Solve(got)
		near(t, "the solution", got, want, 1e-9)
	}
}

// The target is built so that a chosen point meets the lasso's optimality conditions.
func TestActiveSetFindsAPlantedOptimum(t *testing.T) {
	const n = 12
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 3))
		r, want, residual := NewSymmetric(n), normal(rng, n), make([]float64, n)
		for i := range n {
			copy(r.Row(i)[i:], normal(rng, n-i))
			r.Row(i)[i] = 1 + rng.Float64()
			if residual[i] = math.Copysign(1, want[i]); i%3 > 0 {
				want[i], residual[i] = 0, 1.8*rng.Float64()-0.9
			}
		}
		r.SolveLower(residual) // now R' residual is a subgradient of the penalty
		for i := range n {
			residual[i] += floats.Dot(r.Row(i), want)
		}
		q := ActiveSet{R: r, Target: residual, L1: slices.Repeat([]float64{1}, n), X: normal(rng, n)}
		q.Solve(t.Context(), 1e-12)
		near(t, "the weights", q.X, want, 1e-8)
	}
}
