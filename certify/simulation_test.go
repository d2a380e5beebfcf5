package certify

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/certify/theory"
)

// These tests run the recursions on real vectors, with no use of the descriptions.

type vector = []float64

// axpy returns y + a x.
func axpy(y vector, a float64, x vector) vector {
	return floats.AddScaledTo(make(vector, len(y)), y, a, x)
}

func meanOf(vectors []vector) vector {
	mean := make(vector, len(vectors[0]))
	for _, v := range vectors {
		floats.AddScaled(mean, 1/float64(len(vectors)), v)
	}
	return mean
}

func top(k int) func(vector) vector {
	return func(v vector) vector {
		rest, kept := slices.Clone(v), make(vector, len(v))
		for range k {
			largest := 0
			for j := range rest {
				if math.Abs(rest[j]) > math.Abs(rest[largest]) {
					largest = j
				}
			}
			kept[largest], rest[largest] = v[largest], 0
		}
		return kept
	}
}

// A simulation runs cgd, ef or ef21. After a round, g and m are that round's.
type simulation struct {
	method       string
	step         float64
	grad         func(worker int, x vector) vector
	compress     func(vector) vector
	x            vector
	memory, g, m []vector
}

func simulate(method string, workers int, step float64, x vector, grad func(int, vector) vector, compress func(vector) vector) *simulation {
	return &simulation{
		method, step, grad, compress, x,
		slices.Repeat([]vector{make(vector, len(x))}, workers), make([]vector, workers), make([]vector, workers),
	}
}

func (s *simulation) run(rounds int) *simulation {
	for range rounds {
		for i := range s.memory {
			s.g[i] = s.grad(i, s.x)
			switch s.method {
			case "cgd":
				s.m[i] = s.compress(s.g[i])
			case "ef":
				v := axpy(s.memory[i], s.step, s.g[i])
				s.m[i] = s.compress(v)
				s.memory[i] = axpy(v, -1, s.m[i])
			case "ef21":
				s.m[i] = s.compress(axpy(s.g[i], -1, s.memory[i]))
				s.memory[i] = axpy(s.memory[i], 1, s.m[i])
			}
		}
		s.x = map[string]vector{
			"cgd":  axpy(s.x, -s.step, meanOf(s.m)),
			"ef":   axpy(s.x, -1, meanOf(s.m)),
			"ef21": axpy(s.x, -s.step, meanOf(s.memory)),
		}[s.method]
	}
	return s
}

func TestTheWitnessGrowsAtTheRate(t *testing.T) {
	s := simulate("ef", 1, 0.8, vector{1}, func(_ int, x vector) vector { return x }, func(v vector) vector { return vector{1.5 * v[0]} })
	before := s.run(200).x[0]
	growth := math.Pow(s.run(1).x[0]/before, 2)
	near(t, "growth", growth, 1.29729068433, 1e-10)
	r := mustAnalyse(t, load(t, "ef"), problem(1, 0.1, 1, 0.25, 0.8))
	near(t, "lower", r.Lower, growth, 1e-10)
	near(t, "rate", r.Rate, growth, 2e-9)
}

func (v *Lyapunov) at(vectors map[string]vector, values map[string]float64) (sum float64) {
	for a, x := range v.Vectors {
		for b, y := range v.Vectors {
			sum += v.Quadratic[a][b] * floats.Dot(vectors[x], vectors[y])
		}
	}
	for j, name := range v.Values {
		sum += v.Weights[j] * values[name]
	}
	return sum
}

func TestLyapunovFunctionsContractOnRealRuns(t *testing.T) {
	const d, k = 6, 2
	random := rand.New(rand.NewPCG(7, 8))
	draw := func() vector {
		v := make(vector, d)
		for j := range v {
			v[j] = 3 * random.NormFloat64()
		}
		return v
	}
	for _, p := range []Problem{
		{Mu: []float64{0.1, 0.1, 0.1}, L: []float64{1}, Eps: 0.6666667, Step: 0.18},
		{Mu: []float64{0.1, 0.3}, L: []float64{1, 2}, Eps: 0.6666667, Step: 0.1},
	} {
		r := mustAnalyse(t, load(t, "ef21"), p)
		functions, err := Sparsify(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		lowRank, err := LogDet(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		functions = append(functions, lowRank, r.Lyapunov())

		// f_i(x) = sum_j (mu x_j^2/2 + (L - mu) log cosh(x_j - b_j)) + <c, x>, with c such that the gradients at
		// x* = 0 are far from zero, and sum to it.
		n := len(p.Mu)
		var centres, atOptimum []vector
		for range n {
			centres, atOptimum = append(centres, draw()), append(atOptimum, draw())
		}
		excess := meanOf(atOptimum)
		for i := range n {
			floats.Sub(atOptimum[i], excess)
		}
		shifted := func(i int, x vector) (f float64, g vector) {
			mu, l := r.Problem.Mu[i], r.Problem.L[i]
			for j, b := range centres[i] {
				f += mu*x[j]*x[j]/2 + (l-mu)*(math.Log(math.Cosh(x[j]-b)/math.Cosh(b))+math.Tanh(b)*x[j])
				g = append(g, mu*x[j]+(l-mu)*(math.Tanh(x[j]-b)+math.Tanh(b)))
			}
			return f, g
		}
		s := simulate("ef21", n, p.Step, draw(), func(i int, x vector) vector {
			_, g := shifted(i, x)
			return axpy(g, 1, atOptimum[i])
		}, top(k))

		previous := slices.Repeat([]float64{math.Inf(1)}, len(functions))
		for round := range 100 {
			x, memory := s.x, slices.Clone(s.memory)
			s.run(1)
			vectors, values := map[string]vector{"x": x}, map[string]float64{}
			for i := range n {
				name := func(format string) string { return fmt.Sprintf(format, i+1) }
				values[name("f_%d(x)")], vectors[name("g_%d")] = shifted(i, x)
				vectors[name("m_%d")] = s.m[i]
				vectors[name("d_%d")], vectors[name("d_%d'")] = axpy(memory[i], -1, atOptimum[i]), axpy(s.memory[i], -1, atOptimum[i])
			}
			for j, v := range functions {
				value := v.at(vectors, values)
				if !(0 < value && value <= v.Rate*previous[j]) {
					t.Fatalf("round %d: %s went from %v to %v, at rate %v", round, v.Text, previous[j], value, v.Rate)
				}
				previous[j] = value
			}
		}
	}
}

func TestDifferentMinimisersNeedEF21(t *testing.T) {
	grad := func(i int, x vector) vector { return axpy(x, -1, []vector{{3, 1}, {-3, 1}}[i]) }
	distance := func(method string, step float64) float64 {
		return floats.Distance(simulate(method, 2, step, vector{0, 0}, grad, top(1)).run(3000).x, vector{0, 1}, 2)
	}
	near(t, "cgd", distance("cgd", 0.1), 1, 0)
	near(t, "ef at step 0.1", distance("ef", 0.1), 0.15, 0.06)
	near(t, "ef at step 0.01", distance("ef", 0.01), 0.015, 0.004)
	near(t, "ef21", distance("ef21", 0.1), 0, 1e-14)
}

func TestCGDDivergesEvenWithASharedMinimiser(t *testing.T) {
	grad := func(i int, x vector) vector {
		a := vector{2, 2, 2}
		a[i] = -3
		return axpy(axpy(x, -0.5, x), 2*floats.Dot(a, x), a)
	}
	k := theory.Constants{Mu: 0.5, L: 34.5, Eps: 2. / 3}
	tuning, _ := theory.Tune("ef21", k)
	start := vector{1, 1, 1}
	growth := 1 + 11*tuning.Step/6
	near(t, "cgd", simulate("cgd", 3, tuning.Step, start, grad, top(1)).run(10).x[0], math.Pow(growth, 10), 1e-12)
	if r := mustAnalyse(t, load(t, "cgd"), problem(3, k.Mu, k.L, k.Eps, tuning.Step)); r.Rate < growth*growth {
		t.Errorf("cgd is proved to have rate %v", r.Rate)
	}
	for _, method := range []string{"ef", "ef21"} {
		near(t, method, floats.Norm(simulate(method, 3, tuning.Step, start, grad, top(1)).run(3000).x, 2), 0, 1e-6)
	}
}

// In ef, x - mean(e_i) takes plain gradient steps. The description must say so exactly, and a run up to rounding.
func TestErrorFeedbackInvariant(t *testing.T) {
	r, err := newRound(load(t, "ef"), problem(2, 0.1, 1, 0.5, 0.3))
	if err != nil {
		t.Fatal(err)
	}
	virtual := row{integer(1), exact(-0.5), exact(-0.5)} // over x, e_1 and e_2, which g_1 and g_2 follow
	for j, c := range virtual.over(r.next).minus(virtual).plus(exact(0.15), row{3: integer(1), 4: integer(1)}).entries {
		t.Errorf("vector %d is left with weight %v", j, c)
	}
	s := simulate("ef", 2, 0.3, vector{1, -2, 4}, func(i int, x vector) vector { return axpy(x, float64(i), vector{1, 2, 3}) }, top(1))
	for range 50 {
		before := axpy(s.x, -1, meanOf(s.memory))
		s.run(1)
		near(t, "drift", floats.Distance(axpy(s.x, -1, meanOf(s.memory)), axpy(before, -0.3, meanOf(s.g)), 2), 0, 1e-14)
	}
}
