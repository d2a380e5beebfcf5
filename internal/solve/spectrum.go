package solve

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// EigenvalueBound returns an upper bound on the largest eigenvalue of A = sum_i weight_i x_i x_i', by
// power iteration. With an intercept, each x_i ends with a 1.
//
// If no value is negative, max_j (Av)_j/v_j is a bound for every v > 0 (Collatz and Wielandt), and soon
// a tight one. Otherwise |A^k v| >= eigenvalue^k |v.e| for the leading eigenvector e, and for a Gaussian v
// the chance that |v.e| < unlucky is less than unlucky. That bound is about a fifth too high.
func (s *Shard) EigenvalueBound(intercept bool, rng *rand.Rand) float64 {
	const iterations, unlucky = 100, 1e-6
	signed := s.hasNegatives()
	v, product := slices.Repeat([]float64{1}, s.X.Cols+1), make([]float64, s.X.Cols+1)
	for j := 0; signed && j < len(v); j++ {
		v[j] = rng.NormFloat64()
	}
	bound, logGrowth := math.Inf(1), 0.0
	for range iterations {
		s.multiplyGram(product, v, intercept)
		norm := math.Sqrt(kernel.Dot(product, product))
		if norm == 0 {
			return 0
		}
		if !signed {
			bound = 0
			for j, x := range v {
				bound = max(bound, product[j]/x)
			}
			if bound*kernel.Dot(v, v) <= 1.02*kernel.Dot(v, product) {
				break
			}
		}
		logGrowth += math.Log(norm)
		for j, x := range product {
			if v[j] = x / norm; !signed {
				v[j] += 1e-100
			}
		}
	}
	if signed {
		return math.Exp((logGrowth - math.Log(unlucky)) / iterations)
	}
	return bound
}

// multiplyGram sets product to the A of [Shard.EigenvalueBound] times v.
func (s *Shard) multiplyGram(product, v []float64, intercept bool) {
	clear(product)
	for _, t := range s.threads {
		for _, rows := range t.tiles {
			t.Load(rows)
			z := t.z[:rows.Rows()]
			t.Scores(z, v, 1)
			for i, weight := range s.Weight[rows.First:][:len(z)] {
				if z[i] *= weight; intercept {
					z[i] += weight * v[s.X.Cols]
					product[s.X.Cols] += z[i]
				}
			}
			t.Accumulate(product, z, 1)
		}
	}
}

func (s *Shard) hasNegatives() bool {
	for _, t := range s.threads {
		for _, rows := range t.tiles {
			t.Load(rows)
			for i := range rows.Rows() {
				if _, values := t.Row(i); slices.ContainsFunc(values, func(x float64) bool { return x < 0 }) {
					return true
				}
			}
		}
	}
	return false
}
