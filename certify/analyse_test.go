package certify

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/certify/theory"
)

func problem(workers int, mu, l, eps, step float64) Problem {
	return Problem{Workers: workers, Mu: []float64{mu}, L: []float64{l}, Eps: eps, Step: step}
}

func near(t *testing.T, what string, got, want, tol float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tol) {
		t.Errorf("%s: got %v, want %v within %g", what, got, want, tol)
	}
}

func TestClosedFormRatesAtRandomSteps(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	cases := 160
	if testing.Short() {
		cases = 20
	}
	for i := range cases {
		name := []string{"cgd", "ef", "ef21", "ef21-p"}[i%4]
		l := math.Pow(10, 6*random.Float64()-3)
		k := theory.Constants{Mu: 0.9 * l * math.Pow(10, -4*random.Float64()), L: l, Eps: 1 - math.Pow(10, -3*random.Float64()*random.Float64())}
		if i%20 < 4 {
			k.Eps = 0
		}
		tuning, _ := theory.Tune(name, k)
		step := tuning.Limit * (0.05 + 1.3*random.Float64())
		want, _ := theory.Rate(name, k, step)
		if k.Eps == 0 {
			near(t, "the rate with no compression", want, math.Pow(max(math.Abs(1-step*k.Mu), math.Abs(1-step*k.L)), 2), 1e-12)
		}
		r := mustAnalyse(t, load(t, name), problem(1, k.Mu, k.L, k.Eps, step))
		if r.Rate < want-1e-14 || r.Rate > want+1e-8 || r.Lower > r.Rate || r.Lower < want-1e-9 {
			t.Errorf("%s, %+v, step %v: got %v to %v, want %v", name, k, step, r.Lower, r.Rate, want)
		}
	}
}

func TestRateIgnoresWorkersAndScale(t *testing.T) {
	want := mustAnalyse(t, load(t, "ef21"), problem(1, 0.1, 1, 0.25, 0.5)).Rate
	for _, workers := range []int{2, 3, 7} {
		near(t, "several workers", mustAnalyse(t, load(t, "ef21"), problem(workers, 0.1, 1, 0.25, 0.5)).Rate, want, 2e-9)
	}
	for _, name := range Names() {
		m := load(t, name)
		want := mustAnalyse(t, m, problem(1, 0.1, 1, 0.25, 0.2)).Rate
		for _, a := range []float64{1e-12, 1e20} {
			near(t, name+" rescaled", mustAnalyse(t, m, problem(1, 0.1*a, a, 0.25, 0.2/a)).Rate, want, 1e-8)
		}
	}
}

// Constants that differ in the last digits switch off the use of symmetry, and must give the same rate.
func TestSymmetryLosesNothing(t *testing.T) {
	for _, name := range []string{"cgd", "ef21-bc"} {
		tied := Problem{Mu: []float64{0.1, 0.2, 0.1}, L: []float64{1, 0.5, 1}, Eps: 0.1, Step: 0.3}
		free := tied
		free.Mu = []float64{0.1, 0.2, 0.1 + 1e-13}
		near(t, name, mustAnalyse(t, load(t, name), tied).Rate, mustAnalyse(t, load(t, name), free).Rate, 1e-8)
	}
}

func TestKnownRates(t *testing.T) {
	for _, mu := range []float64{0.1, 0.01} {
		r := 1 - math.Sqrt(mu)
		near(t, "triple momentum", mustAnalyse(t, load(t, "triple-momentum"), problem(1, mu, 1, 0, 1+r)).Rate, r*r, 1e-8)
	}
	// A Lyapunov function that ignored x would prove a rate of 0 here.
	r := mustAnalyse(t, load(t, "ef"), problem(1, 0.1, 1, 0, 3))
	if near(t, "ef with a long step", r.Rate, 4, 1e-8); r.Verdict != Diverges {
		t.Errorf("its verdict is %s", r.Verdict)
	}
	plain, err := Analyse(t.Context(), load(t, "ef21"), problem(1, 0.1, 1, 0.25, 0.606061), Options{Plain: true, Tol: 1e-6})
	if err != nil {
		t.Fatal(err)
	}
	near(t, "plain bisection", plain.Rate, 0.884809, 1e-6)
}

func TestNoProofIsNotDivergence(t *testing.T) {
	pinned := problem(1, 0.1, 1, 0.25, 0.3)
	pinned.Params = map[string]float64{"beta": 0}
	for name, p := range map[string]Problem{
		"econtrol":   pinned,                          // e never decays, so an eigenvalue is exactly 1
		"heavy-ball": problem(1, 0.01, 1, 0, 3.30579), // converges on quadratics alone
		"ef21-bc":    problem(1, 1e-9, 1, 0.99, 1e-9), // the rate is within rounding error of 1
	} {
		for _, options := range []Options{{}, {NoExact: true}} {
			if r, err := Analyse(t.Context(), load(t, name), p, options); err != nil || r.Verdict != Unproven {
				t.Errorf("%s: got %+v, error %v", name, r, err)
			}
		}
	}
}

func TestSharedMinimiser(t *testing.T) {
	for _, name := range Names() {
		for workers := 1; workers <= 2; workers++ {
			r, err := newRound(load(t, name), problem(workers, 0.1, 1, 0.25, 0.1))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := r.sharedMinimiser(); err != nil || got != (workers > 1 && (name == "cgd" || name == "ef")) {
				t.Errorf("%s with %d workers: got %v, error %v", name, workers, got, err)
			}
		}
	}
	// With h, the gradient at the minimiser is not zero even for one worker.
	m := mustParse(t, "state x\nx' = prox(x - step * compress(grad(x)), step)")
	if !mustAnalyse(t, m, problem(1, 0.1, 1, 0.01, 0.5)).SharedMinimiser {
		t.Error("proximal cgd is not limited to a shared minimiser")
	}
}

func TestTuneMeetsTheClosedForms(t *testing.T) {
	k := theory.Constants{Mu: 0.2, L: 3, Eps: 0.4, Down: 0.4}
	for _, name := range []string{"gd", "cgd", "ef", "ef21", "ef21-p", "ef21-prox", "ef21-bc", "ef21-p-ef21", "econtrol"} {
		want, _ := theory.Tune(name, k)
		got, err := Tune(t.Context(), load(t, name), problem(1, k.Mu, k.L, k.Eps, 0), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if want.Rate != 0 {
			near(t, name+"'s step", got.Problem.Step/want.Step, 1, 1e-6)
			near(t, name+"'s rate", got.Rate, want.Rate, 1e-7)
			near(t, name+"'s largest step", got.MaxStep/want.Limit, 1, 1e-5)
		} else if want.Limit != 0 {
			near(t, name+"'s largest step", got.MaxStep/want.Limit, 1, 0.01)
		}
		for _, step := range []float64{want.Step, got.MaxStep, 0.99 * got.Problem.Step, 1.01 * got.Problem.Step} {
			r := mustAnalyse(t, load(t, name), problem(1, k.Mu, k.L, k.Eps, step))
			if r.Rate < got.Rate-1e-7 || step <= got.MaxStep && r.Verdict != Converges {
				t.Errorf("%s: step %v has rate %v, and the best, %v, has %v", name, step, r.Rate, got.Problem.Step, got.Rate)
			}
		}
	}
	r, err := Tune(t.Context(), load(t, "cgd"), problem(2, 0.1, 1, 0.81, 0), Options{})
	if err != nil || r.Verdict != Unproven || r.MaxStep != 0 {
		t.Errorf("cgd with two workers: got %+v, error %v", r, err)
	}
}

func TestSweep(t *testing.T) {
	problems, err := Grid(Problem{L: []float64{2}}, Axis{"kappa", []float64{2, 10}}, Axis{"eps", []float64{0, 0.3, 0.9}})
	if err != nil {
		t.Fatal(err)
	}
	var seen []int
	results, err := Sweep(t.Context(), load(t, "ef"), problems, Options{Progress: func(done, _ int) { seen = append(seen, done) }})
	if err != nil || !slices.Equal(seen, []int{1, 2, 3, 4, 5, 6}) {
		t.Fatalf("progress %v, error %v", seen, err)
	}
	for i, r := range results {
		want, _ := theory.Tune("ef", theory.Constants{Mu: []float64{1, 0.2}[i/3], L: 2, Eps: []float64{0, 0.3, 0.9}[i%3]})
		near(t, "the best rate", r.Rate, want.Rate, 1e-7)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Sweep(ctx, load(t, "ef"), problems, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled sweep returned %v", err)
	}
}

func TestBadProblems(t *testing.T) {
	unequal := Problem{L: []float64{1}, Eps: 0.5, Step: 1}
	for i := range MaxWorkers {
		unequal.Mu = append(unequal.Mu, 0.01*float64(i+1))
	}
	for name, p := range map[string]Problem{
		"empty":             {},
		"mu of 0":           problem(1, 0, 1, 0, 1),
		"mu equal to L":     problem(1, 1, 1, 0, 1),
		"NaN":               problem(1, math.NaN(), 1, 0, 1),
		"infinite L":        problem(1, 1, math.Inf(1), 0, 1),
		"eps of 1":          problem(1, 0.1, 1, 1, 1),
		"no step":           problem(1, 0.1, 1, 0, 0),
		"too many workers":  problem(1000, 0.1, 1, 0, 1),
		"too many unknowns": unequal,
		"wrong length":      {Workers: 3, Mu: []float64{0.1, 0.2}, L: []float64{1}, Step: 1},
		"unknown parameter": {Mu: []float64{0.1}, L: []float64{1}, Step: 1, Params: map[string]float64{"beta": 1}},
	} {
		if _, err := Analyse(t.Context(), load(t, "ef21"), p, Options{}); !errors.Is(err, ErrProblem) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
