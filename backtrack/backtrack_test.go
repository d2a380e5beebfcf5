package backtrack

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
)

type function func(g, x []float64) float64

type trial struct {
	f        float64
	accepted bool
}

func start(t *testing.T, x []float64, o Options) *Search {
	t.Helper()
	s, err := New(x, o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// step makes one trial, and checks that f does not rise and that a rejected trial moves nothing.
func step(t *testing.T, s *Search, evaluate function) trial {
	x, err := s.Ask()
	if err != nil {
		t.Fatal(err)
	}
	before, fBefore, g := slices.Clone(s.x), s.f, make([]float64, len(x))
	f := evaluate(g, x)
	accepted := s.Tell(f, g)
	if s.f > fBefore || !accepted && !slices.Equal(before, s.x) {
		t.Fatalf("went from %v at %v to %v at %v; accepted: %v", fBefore, before, s.f, s.x, accepted)
	}
	return trial{f, accepted}
}

// finish runs a search until it ends, or for 10,000 trials.
func finish(t *testing.T, s *Search, evaluate function) error {
	for range 10_000 {
		if _, err := s.Ask(); err != nil {
			return err
		}
		step(t, s, evaluate)
	}
	return nil
}

// randomQuadratic returns a badly scaled quadratic, valid step sizes, and the condition number that they give.
func randomQuadratic(rng *rand.Rand, d int) (p *problem, valid []float64, kappa float64) {
	a := mat.NewDense(d, d+2, nil)
	a.Apply(func(_, _ int, _ float64) float64 { return rng.NormFloat64() }, a)
	var core mat.SymDense
	core.SymOuterK(1, a)
	var eigen mat.EigenSym
	eigen.Factorize(&core, false)
	values := eigen.Values(nil)
	p = &problem{D: d}
	scale := make([]float64, d)
	for i := range scale {
		scale[i] = math.Exp(2 * rng.NormFloat64())
	}
	for i, s := range scale {
		row := mat.Row(nil, i, &core)
		floats.Mul(row, scale)
		floats.Scale(s, row)
		p.H, p.XStar = append(p.H, row), append(p.XStar, rng.NormFloat64()/s)
		valid = append(valid, 1/(s*s*values[d-1]))
	}
	return p, valid, values[d-1] / values[0]
}

func TestGuarantees(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		d := 2 + rng.IntN(7)
		p, valid, kappa := randomQuadratic(rng, d)
		for _, c := range []struct {
			rule                Rule
			norm, gamma, volume float64
		}{
			{Box, math.Inf(1), 1 / float64(2*d), 1 / float64(d+1)},
			{Ellipsoid, 2, 1 / math.Sqrt(float64(2*d)), math.Exp(0.25) / math.Sqrt2},
		} {
			const slack = 1 + 1e-6
			size := func(q, w []float64) float64 { return floats.Norm(floats.DivTo(make([]float64, d), q, w), c.norm) }
			s := start(t, make([]float64, d), Options{Rule: c.rule, Start: 100 * floats.Max(valid), Growth: 1})
			f0 := step(t, s, p.evaluate).f
			for n := 0; n < 300 && s.f > 1e-12*f0; n++ {
				f, w := s.f, slices.Clone(s.w)
				accepted := step(t, s, p.evaluate).accepted
				if math.Abs(size(s.p, w)/c.gamma-1) > 1e-12 || size(valid, s.w) > slack {
					t.Fatalf("rule %d: the candidate has size %g, and the valid steps %g", c.rule, size(s.p, w), size(valid, s.w))
				}
				if accepted {
					if s.f > f*(1-c.gamma/kappa) {
						t.Fatalf("rule %d: f fell only from %g to %g", c.rule, f, s.f)
					}
					continue
				}
				if floats.Min(s.u) < 0 || floats.Dot(s.u, s.p) <= 1 || floats.Dot(s.u, valid) > slack {
					t.Fatalf("rule %d: %v does not separate %v from %v", c.rule, s.u, s.p, valid)
				}
				if left := floats.Prod(s.w) / floats.Prod(w); left > c.volume*slack {
					t.Fatalf("rule %d: a cut left %g of the volume", c.rule, left)
				}
				if c.rule == Ellipsoid {
					if (ellipsoid{}).cut(w, s.u); floats.Prod(s.w) > floats.Prod(w)*slack {
						t.Fatal("refinement made the cut worse")
					}
				}
			}
		}
	}
}

func TestIdleCoordinateStaysPut(t *testing.T) {
	p := &problem{H: [][]float64{{1, 1.99999, 0}, {1.99999, 4, 0}, {0, 0, 0}}, XStar: []float64{3, -1, 0}}
	for name, rule := range rules {
		s := start(t, make([]float64, 3), Options{Rule: rule, Growth: 2})
		if err := finish(t, s, p.evaluate); err != nil || s.x[2] != 0 || !finite(s.f, s.w) {
			t.Errorf("%s: x = %v, w = %v, error %v", name, s.x, s.w, err)
		}
	}
}

func TestOverflowingFunctionEndsStalledAtItsMinimum(t *testing.T) {
	for name, rule := range rules {
		for _, beyond := range []float64{math.Inf(1), math.NaN()} {
			s := start(t, []float64{0}, Options{Rule: rule})
			err := finish(t, s, func(g, x []float64) float64 {
				if g[0] = math.Exp(x[0]) - 3; x[0] > 50 {
					return beyond
				}
				return math.Exp(x[0]) - 3*x[0]
			})
			if !errors.Is(err, ErrStalled) || math.Abs(s.x[0]-math.Log(3)) > 1e-6 {
				t.Errorf("%s: x = %v, error %v", name, s.x, err)
			}
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, o := range []Options{{Rule: 7}, {Start: -1}, {Start: math.NaN()}, {Growth: 0.5}} {
		if _, err := New([]float64{0}, o); err == nil {
			t.Errorf("%+v was accepted", o)
		}
	}
}

func TestMethodEndings(t *testing.T) {
	square := func(x []float64) float64 { return 1 + x[0]*x[0] }
	slope := func(g, x []float64) { g[0] = 2 * x[0] }
	for _, c := range []struct {
		x        float64
		settings optimize.Settings
		status   optimize.Status
		err      error
	}{
		{x: 0, status: optimize.GradientThreshold},
		{x: 3, status: optimize.FunctionConvergence},
		{x: 3, settings: optimize.Settings{FuncEvaluations: 2}, status: optimize.FunctionEvaluationLimit},
		{x: 3, settings: optimize.Settings{MajorIterations: 2}, status: optimize.IterationLimit},
		{x: 1e200, status: optimize.Failure, err: ErrStart},
	} {
		result, err := optimize.Minimize(optimize.Problem{Func: square, Grad: slope}, []float64{c.x}, &c.settings, &Method{})
		if !errors.Is(err, c.err) || result.Status != c.status || err == nil && result.F != square(result.X) {
			t.Errorf("%+v: got %+v, error %v", c, result, err)
		}
	}
}
