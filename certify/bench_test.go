package certify

import "testing"

func BenchmarkBisection(b *testing.B) {
	for _, c := range []struct {
		name string
		p    Problem
	}{
		{"1", Problem{Mu: []float64{0.1}, L: []float64{1}, Eps: 0.25, Step: 0.606061}},
		{"4", Problem{Workers: 4, Mu: []float64{0.1}, L: []float64{1}, Eps: 0.25, Step: 0.606061}},
		{"4 unequal", Problem{Mu: []float64{0.05, 0.1, 0.2, 0.1}, L: []float64{1, 2, 0.5, 1.5}, Eps: 0.25, Step: 0.489297}},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := load(b, "ef21")
			for b.Loop() {
				if _, err := Analyse(b.Context(), m, c.p, Options{Tol: 1e-6, NoExact: true, Plain: true}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
