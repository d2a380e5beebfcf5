package solve

import (
	"math"
	"math/rand/v2"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Batch sets u to the sum over the given rows of weight_i a_i x_i, where a_i is minus the slope of the
// loss at the model w. It leaves the dual variables as they are.
func (s *Shard) Batch(w, u []float64, rows []int) {
	clear(u)
	k, last := s.Outputs, s.X.Cols*s.Outputs
	buffer := make([]float64, 4*k)
	z, value, a, curvature := buffer[:k], buffer[k:2*k], buffer[2*k:3*k], buffer[3*k:]
	var unpacked []float64
	for _, row := range rows {
		blocks, i := s.X.Blocks, row
		for ; i >= blocks[0].Rows; blocks = blocks[1:] {
			i -= blocks[0].Rows
		}
		b := &blocks[0]
		lo, hi := b.Position(i), b.Position(i+1)
		if len(unpacked) < hi-lo {
			unpacked = make([]float64, hi-lo)
		}
		values := b.Values(lo, hi, unpacked)
		entry := func(n int) (at int, x float64) {
			if at, x = n, 1; !b.Dense() {
				at = int(b.Index[lo+n])
			}
			if values != nil {
				x = values[n]
			}
			return at * k, x
		}
		if copy(z, w[last:]); s.Offset != nil {
			z[0] += s.Offset[row]
		}
		for n := range hi - lo {
			at, x := entry(n)
			for c := range z {
				z[c] += x * w[at+c]
			}
		}
		s.Loss.Evaluate(s.Y[row:row+1], z, value, a, curvature)
		kernel.Axpy(s.Weight[row], a, u[last:])
		for n := range hi - lo {
			at, x := entry(n)
			for c := range a {
				u[at+c] += s.Weight[row] * x * a[c]
			}
		}
	}
}

// Spectral estimates, from below, the largest eigenvalue of sum_i weight_i x_i x_i', by power iteration.
// With an intercept, x_i ends with a 1. Times the loss's curvature, it is the shard's smoothness.
func (s *Shard) Spectral(intercept bool) float64 {
	rng := rand.New(rand.NewPCG(1, 1))
	v, u := make([]float64, s.Size()), make([]float64, s.Size())
	for j := range v {
		v[j] = 1 + rng.NormFloat64()
	}
	eigenvalue := 0.0
	for range 100 {
		if !intercept {
			clear(v[s.X.Cols*s.Outputs:])
		}
		norm := math.Sqrt(kernel.Dot(v, v))
		if norm == 0 {
			return 0
		}
		for j := range v {
			v[j] /= norm
		}
		s.sweep(v, u, func(_ *thread, lo, hi int, z []float64) []float64 {
			if s.Offset != nil {
				kernel.Axpy(-1, s.Offset[lo:hi], z)
			}
			return z
		})
		last := eigenvalue
		if eigenvalue = kernel.Dot(u, v); eigenvalue-last < 1e-4*eigenvalue {
			break
		}
		u, v = v, u
	}
	return eigenvalue
}
