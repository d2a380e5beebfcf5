package formula

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
)

func TestSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	variables := []Variable{{Name: "a"}, {Name: "b"}}
	for range 10 {
		for i := range variables {
			variables[i].Values = append(variables[i].Values, 0.1+2*random.Float64())
		}
	}
	for _, c := range []struct {
		want string
		tol  float64
		f    func(a, b float64) float64
	}{
		{"1", 5e-3, func(_, _ float64) float64 { return 1 }},
		{"sqrt(a)", 5e-3, func(a, _ float64) float64 { return math.Sqrt(a) }},
		{"a/(1 + b)", 5e-3, func(a, b float64) float64 { return a / (1 + b) }},
		{"2/(a + b)*(2/(1 + sqrt(a)) - 1)", 1e-5, func(a, b float64) float64 { return 2 * (1 - math.Sqrt(a)) / (1 + math.Sqrt(a)) / (a + b) }},
		{"", 1e-7, func(a, b float64) float64 { return math.Exp(a * math.Sin(3*b)) }},
	} {
		var target []float64
		for i, a := range variables[0].Values {
			target = append(target, c.f(a, variables[1].Values[i])*(1+c.tol*(random.Float64()-0.5)))
		}
		got, err := Search(t.Context(), variables, target, c.tol)
		if got.Text != c.want || got.Error > c.tol || errors.Is(err, ErrNotFound) != (c.want == "") {
			t.Errorf("got %+v and error %v, want %q", got, err, c.want)
		}
	}
	if _, err := Search(t.Context(), nil, []float64{1, 2}, 1e-3); err == nil {
		t.Error("two samples were enough")
	}
}
