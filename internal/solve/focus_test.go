package solve

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A shard with a focus must give the Hessians and the evaluations of one without, as the working set shrinks and moves.
func TestFocusChangesNoResult(t *testing.T) {
	const rows, columns = 3000, 400
	for _, value := range []func(float64) float64{math.Sin, func(float64) float64 { return 1 }, math.Round} {
		shardOf := func() *Shard { return randomShard(t, rand.New(rand.NewPCG(8, 8)), rows, columns, 1, 0.05, value) }
		rng, s := rand.New(rand.NewPCG(9, 9)), shardOf()
		hessians, first, w := Hessians{Shard: s}, rng.Perm(columns), make([]float64, columns+1)
		for _, set := range [][]int{first[:40], first[:30], first[:9], first[5:50], first[:200]} {
			plain := shardOf()
			u, want := make([]float64, columns+1), make([]float64, columns+1)
			near(t, "loss", []float64{s.Evaluate(w, u, Smoothing{}).Loss}, []float64{plain.Evaluate(w, want, Smoothing{}).Loss}, 1e-12)
			near(t, "u", u, want, 1e-12)
			var coordinates []Coordinate
			for _, j := range append(slices.Sorted(slices.Values(set)), columns) {
				coordinates = append(coordinates, Coordinate{Column: j})
			}
			got, _, _ := hessians.Form(coordinates, 0, 0)
			if focused := s.focus != nil; focused != (len(set) < 100) {
				t.Fatalf("a set of %d columns has a focus: %v", len(set), focused)
			}
			for k, c := range coordinates {
				v := make([]float64, columns+1)
				v[c.Column] = 1
				(&Hessians{Shard: plain}).Multiply(want, v)
				for l, other := range coordinates[k:] {
					near(t, "Hessian", got[l:l+1], want[other.Column:][:1], 1e-12)
				}
				got = got[len(coordinates)-k:]
			}
			clear(w)
			for _, j := range set {
				w[j] = rng.NormFloat64()
			}
			if len(set) == 9 { // a weight outside the focus
				w[first[300]] = 1
			}
		}
	}
}
