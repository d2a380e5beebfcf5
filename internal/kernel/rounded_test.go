package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

// TestRoundedProducts compares with float64, on coordinates of very unlike sizes, and on ones that would overflow
// if anything could: a constant, and a single value.
func TestRoundedProducts(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	var panel RoundedPanel
	for n := 1; n < 130; n += 3 {
		count, stride := 2*(1+rng.IntN(128)), roundUp(n, Strip)+Lanes
		vectors, c := make([]float64, count*stride), make([]float64, Pad(n)*stride)
		for j := range n {
			size := math.Pow(10, float64(rng.IntN(200)-100))
			for k := range count {
				vectors[k*stride+j] = size * []float64{rng.NormFloat64(), -1, float64(max(0, 1-k)), 0}[j%4]
			}
		}
		exact := func(i, j int) (sum float64) {
			for k := range count {
				sum += 2 * vectors[k*stride+i] * vectors[k*stride+j]
			}
			return sum
		}
		panel.AddProducts(c, vectors, n, stride, count)
		panel.AddProducts(c, vectors, n, stride, count)
		for i := range n {
			for j := i; j < n; j++ {
				// Each value moves by at most half a unit, and a coordinate's norm is roundedNorm units.
				most := 1.01 * math.Sqrt(float64(count)) / roundedNorm * math.Sqrt(exact(i, i)) * math.Sqrt(exact(j, j))
				if got := c[i*stride+j]; !(math.Abs(got-exact(i, j)) <= most) {
					t.Fatalf("entry (%d, %d) of %d is %v, want %v", i, j, n, got, exact(i, j))
				}
			}
		}
	}
}
