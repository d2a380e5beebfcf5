package certify

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestSimpleFunctions(t *testing.T) {
	for _, c := range []struct {
		method string
		step   float64
		want   string
		rank   int
	}{
		{"ef21", 0.6060606, "|d' - g|^2 + 0.5 |g|^2", 2},
		{"ef", 0.6060606, "|x - e|^2 + 2 |e|^2", 2},
		{"cgd", 1.2903225, "f(x)", 1},
	} {
		r := mustAnalyse(t, load(t, c.method), problem(1, 0.1, 1, 0.25, c.step))
		simple, err := Sparsify(t.Context(), r)
		if err != nil || !slices.ContainsFunc(simple, func(v *Lyapunov) bool { return v.Text == c.want }) {
			t.Errorf("%s: got %+v, error %v; want %s", c.method, simple, err, c.want)
		}
		if v, err := LogDet(t.Context(), r); err != nil || len(v.Terms()) != c.rank {
			t.Errorf("%s by log-det: got %+v, error %v; want %d terms", c.method, v, err, c.rank)
		}
	}
}

func TestForcedSparsity(t *testing.T) {
	r := mustAnalyse(t, load(t, "ef21"), problem(1, 0.1, 1, 0.25, 0.6060606))
	for keep, want := range map[string]error{
		"g_i,d_i'": nil, "g,d'": nil, "x,g": ErrNotSimple, "x,d'": ErrNotSimple, "f(x)": ErrNotSimple, "d,m,d'": ErrProblem, "y": ErrProblem,
	} {
		if _, err := Sparsify(t.Context(), r, strings.Split(keep, ",")...); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", keep, err, want)
		}
	}
	// The state v contracts by itself, and says nothing about x.
	r = mustAnalyse(t, mustParse(t, "state v, x\nv' = v / 2\nx' = x - step * grad(x)"), problem(1, 0.1, 1, 0, 1))
	if _, err := Sparsify(t.Context(), r, "v"); !errors.Is(err, ErrNotSimple) {
		t.Errorf("a function that ignores x: got %v", err)
	}
}

func TestClosedFormsFromTheSDP(t *testing.T) {
	for _, c := range []struct{ method, target, want string }{
		{"ef21", "lyapunov", "|d' - g|^2 + sqrt(eps) |g|^2"},
		{"ef", "lyapunov", "|x - e|^2 + (1/sqrt(eps)) |e|^2"},
		{"ef21", "step", "2/(L + mu)*(2/(1 + sqrt(eps)) - 1)"},
	} {
		forms, err := ClosedForms(t.Context(), load(t, c.method), Samples(Problem{}, "eps", "mu", "L")[:7], []string{c.target}, nil, Options{})
		if err != nil || !slices.ContainsFunc(forms, func(f ClosedForm) bool { return f.Text == c.want }) {
			t.Errorf("%s: got %+v, error %v; want %s", c.method, forms, err, c.want)
		}
	}
}
