package backtrack

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

type reference struct {
	Problems  map[string]*problem
	SingleCut struct {
		W, U, Box  []float64
		ClosedForm []float64 `json:"w_closed_form"`
		Refined    []float64 `json:"w_refined"`
	} `json:"single_cut"`
}

// problem is a quadratic with the Hessian H, or a logistic regression on X and Y.
type problem struct {
	D     int
	H, X  [][]float64
	Y     []float64
	L2    float64
	XStar []float64 `json:"x_star"`
	F0    float64
	FStar float64 `json:"f_star"`
	Runs  []struct {
		Method     string
		C0, Growth float64
		Refine     int
		Range      []float64 `json:"evals_range"`
		Trace      []struct {
			Step, F    float64
			Accepted   bool
			P, U, W, X []float64
		}
	}
}

func (p *problem) evaluate(g, x []float64) (f float64) {
	if p.H != nil {
		delta := floats.SubTo(make([]float64, len(x)), x, p.XStar)
		for i, row := range p.H {
			g[i] = floats.Dot(row, delta)
		}
		return floats.Dot(g, delta) / 2
	}
	floats.ScaleTo(g, p.L2, x)
	for i, row := range p.X {
		margin, n := p.Y[i]*floats.Dot(row, x), float64(len(p.X))
		f += (max(0, -margin) + math.Log1p(math.Exp(-math.Abs(margin)))) / n
		floats.AddScaled(g, -p.Y[i]/(1+math.Exp(margin))/n, row)
	}
	return f + p.L2*floats.Dot(x, x)/2
}

func readReference(t *testing.T) (r reference) {
	text, err := os.ReadFile("testdata/reference.json")
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil {
		t.Fatal(err)
	}
	quad := r.Problems["quad20"]
	scale := func(i int) float64 { return math.Pow(10, 6.2*float64(i)/19) }
	for i := range quad.D {
		row := make([]float64, quad.D)
		for j := range row {
			row[j] = scale(i) * scale(j) * math.Pow(0.85, math.Abs(float64(i-j)))
		}
		quad.H, quad.XStar = append(quad.H, row), append(quad.XStar, math.Cos(float64(i+1))/scale(i))
	}
	return r
}

func near(t *testing.T, what string, got, want []float64) {
	t.Helper()
	if want != nil && !(floats.Distance(got, want, math.Inf(1)) <= 1e-7*floats.Norm(want, math.Inf(1))) {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

var rules = map[string]Rule{"armijo": Armijo, "box": Box, "ellipsoid": Ellipsoid}

// trialsTo returns the evaluations that bring a problem to a relative error of 1e-6, or 0 if 10,000 do not.
func trialsTo(t *testing.T, s *Search, p *problem) int {
	for n := 1; n <= 10_000; n++ {
		if trial := step(t, s, p.evaluate); trial.f-p.FStar <= 1e-6*(p.F0-p.FStar) {
			return n
		}
	}
	return 0
}

func TestReferenceRuns(t *testing.T) {
	for name, p := range readReference(t).Problems {
		for _, run := range p.Runs {
			t.Run(fmt.Sprintf("%s/%s/growth=%.3g", name, run.Method, run.Growth), func(t *testing.T) {
				begin := func() *Search {
					s := start(t, make([]float64, p.D), Options{Rule: rules[run.Method], Start: run.C0, Growth: run.Growth})
					if run.Method == "ellipsoid" {
						s.set = ellipsoid{bisections: run.Refine}
					}
					return s
				}
				s := begin()
				step(t, s, p.evaluate)
				for i, want := range run.Trace {
					if got := step(t, s, p.evaluate); got.accepted != want.Accepted {
						t.Fatalf("trial %d: accepted = %v", i, got.accepted)
					}
					if want.Step != 0 {
						want.P = slices.Repeat([]float64{want.Step}, p.D)
					}
					near(t, "p", s.p, want.P)
					near(t, "u", s.u, want.U)
					near(t, "w", s.w, want.W)
					near(t, "x", s.x, want.X)
					near(t, "f", []float64{s.f}, []float64{want.F})
				}
				n, want := float64(trialsTo(t, begin(), p)), run.Range
				if want == nil && n != 0 || want != nil && (n < min(0.85*want[0], want[0]-2) || n > max(1.15*want[1], want[1]+2)) {
					t.Errorf("%v evaluations, want %v", n, want)
				}
			})
		}
	}
}

func TestReferenceCut(t *testing.T) {
	c := readReference(t).SingleCut
	for set, want := range map[stepSet][]float64{box{}: c.Box, ellipsoid{}: c.ClosedForm, ellipsoid{30}: c.Refined} {
		w := slices.Clone(c.W)
		set.cut(w, c.U)
		near(t, fmt.Sprintf("%#v", set), w, want)
	}
}

func TestConditionNumber1e13(t *testing.T) {
	p := readReference(t).Problems["quad20"]
	for name, rule := range rules {
		n := trialsTo(t, start(t, make([]float64, p.D), Options{Rule: rule}), p)
		t.Logf("%s: %d evaluations (0: over 10,000)", name, n)
		if solved := n > 0; solved == (rule == Armijo) || n > 500 {
			t.Errorf("%s took %d evaluations", name, n)
		}
	}
}
