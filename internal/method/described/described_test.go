package described

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	vector "gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/method/methodtest"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

// drawDescription puts a description together from a point for the gradient, a way to send it, and an update.
func drawDescription(rng *rand.Rand) string {
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	text := "state x, previous\nprevious' = x\n" + pick(
		"y = x + ? * (x - previous)",
		"y = x - ? * step * grad(x)",
		"state w\ny = w",
		"state z_i\nz_i' = ? * (z_i - x) + x\ny_i = z_i",
		"state z_i\nz_i' = ? * z_i\ny_i = x + z_i",
	) + "\n"
	if strings.Contains(text, "y_i") {
		text += "g_i = grad(y_i)\n"
	} else {
		text += "g_i = grad(y)\n"
	}
	text += pick(
		"d = mean(g_i)",
		"state h_i\nm_i = compress(g_i - h_i)\nh_i' = h_i + (1 - ?) * m_i\nd = mean(h_i + m_i)",
		"state h_i\na_i = compress(g_i - h_i)\nh_i' = h_i + a_i + compress(g_i - h_i - a_i)\nd = mean(h_i')",
		"state h_i, v_i\nv_i' = g_i + ? * (v_i - g_i)\nh_i' = h_i + compress(v_i' - h_i)\nd = mean(h_i') + ? * mean(g_i - h_i')",
		"state h_i, b\nh_i' = h_i + compress(g_i - h_i)\nb' = b + compress(mean(h_i') - b)\nd = b'",
	) + "\n" + pick("x' = x - step * d", "x' = x - step * d + ? * (x - previous)", "x' = prox(x - step * d, step)") + "\n"
	if strings.Contains(text, "state w") {
		text += "w' = w + compress(x' - w)\n"
	}
	for strings.Contains(text, "?") {
		text = strings.Replace(text, "?", fmt.Sprintf("%.2f", 0.05+0.3*rng.Float64()), 1)
	}
	return text
}

// describedJob returns a ridge regression for a description, whose workers have different minimisers.
func describedJob(source string, seed uint64, workers int) *methodtest.Toy {
	file := File
	file.Name = "drawn"
	spec := round.Spec{Problem: problem.Problem{Loss: "squared", Features: 12, L2: 0.3}, Tol: 1e-30, Workers: workers, Method: file.Name, Description: source}
	return methodtest.Random([]round.Method{file}, seed, spec, workers, 40)
}

func TestRandomDescriptionsKeepToTheirCertifiedRates(t *testing.T) {
	const draws, fall = 16, 1e-10
	proved := 0
	for seed := range uint64(draws) {
		rng := rand.New(rand.NewPCG(seed, 1))
		job := describedJob(drawDescription(rng), seed, 1+rng.IntN(2))
		job.Codec, job.Bits, job.AllFeatures = "top-k", 16, true
		method, err := certify.Parse("drawn", job.Description)
		if err != nil {
			t.Fatal(err)
		}
		// The constants are worked out here, and not taken from the run.
		p, _ := newPlan(&job.Spec)
		class := certify.Problem{Eps: max(p.distortion(upload, job.Size()), p.distortion(download, job.Size()))}
		for _, rows := range job.X {
			mu, l := spectrum(rows)
			class.Mu, class.L = append(class.Mu, mu+job.L2), append(class.L, l+job.L2)
		}
		class.Step = 0.1 / slices.Max(class.L)
		result, err := certify.Analyse(t.Context(), method, class, certify.Options{NoExact: true, Tol: 1e-4})
		if err != nil {
			t.Fatalf("%s: %v", job.Description, err)
		}
		if result.Verdict != certify.Converges || result.SharedMinimiser {
			continue
		}
		proved++
		optimum := job.ObjectiveOf(job.Ridge(t))
		job.Step, job.MaxRounds = class.Step, p.exchangesPerRound()*int(math.Log(fall)/math.Log(result.Rate))
		job.Verify(t, job.Run(t), optimum)
		// The proof leaves a constant factor open, which is small beside the fall.
		const constant = 10
		for k, value := range job.Trace {
			if bound := constant * (job.Trace[0] - optimum) * math.Pow(result.Rate, float64(k/p.exchangesPerRound())); value-optimum > bound {
				t.Fatalf("%s\nafter %d exchanges the error is %g, and a rate of %g allows %g", job.Description, k, value-optimum, result.Rate, bound)
			}
		}
		if last := slices.Min(job.Trace) - optimum; last > 1e-8 {
			t.Errorf("%s\nended at an error of %g", job.Description, last)
		}
	}
	if proved < draws/2 {
		t.Errorf("only %d of %d descriptions were proved to converge", proved, draws)
	}
}

// shrink is the compressor of TestRunsFollowTheirDescriptions.
const shrink = 0.8

// simulate runs a description as it reads, on a ridge regression, and returns its first point for a gradient
// in each round, as a mean over the workers.
func simulate(job *methodtest.Toy, vectors []certify.Vector, rest []float64, rounds int) (points [][]float64) {
	n, d := len(job.X), job.Features
	values := make([][][]float64, len(vectors)) // by vector and worker
	weigh := func(form []float64, worker int) []float64 {
		x := make([]float64, d)
		for _, v := range support(form) {
			vector.AddScaled(x, form[v], values[v][worker])
		}
		return x
	}
	mean := func(form []float64) []float64 {
		x := make([]float64, d)
		for worker := range n {
			vector.AddScaled(x, 1/float64(n), weigh(form, worker))
		}
		return x
	}
	for v, multiple := range rest {
		values[v] = slices.Repeat([][]float64{vector.ScaleTo(make([]float64, d), multiple, job.Init[:d])}, n)
	}
	for k := range rounds {
		for v := len(rest); v < len(vectors); v++ {
			values[v] = make([][]float64, n)
			for worker := range n {
				x := weigh(vectors[v].Form, worker)
				switch vectors[v].Op {
				case "mean":
					x = mean(vectors[v].Form)
				case "compress":
					vector.Scale(shrink, x)
				case "grad":
					g := vector.ScaleTo(make([]float64, d), job.L2, x)
					for i, row := range job.X[worker] {
						vector.AddScaled(g, (vector.Dot(row, x)-job.Y[worker][i])/float64(len(job.Y[worker])), row)
					}
					x = g
					if len(points) == k {
						points = append(points, mean(vectors[v].Form))
					}
				}
				values[v][worker] = x
			}
		}
		next := slices.Clone(values)
		for v := range rest {
			next[v] = nil
			for worker := range n {
				next[v] = append(next[v], weigh(vectors[v].Form, worker))
			}
		}
		values = next
	}
	return points
}

// exchangeShrunk stands in for an engine, with a codec that scales its input.
func exchangeShrunk(t *testing.T, job *methodtest.Toy, request comm.Message) (sum comm.Message) {
	code := func(m comm.Message) {
		for _, v := range m.Vectors {
			if v.Stream.Bits == job.Bits {
				vector.Scale(shrink, v.Values)
			}
		}
	}
	code(request)
	for k, member := range job.Members {
		reply, err := member.Serve(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		code(reply)
		reply.Sent(&reply)
		if k == 0 {
			sum = reply
			continue
		}
		vector.Add(sum.Scalars, reply.Scalars)
		for j, v := range reply.Vectors {
			vector.Add(sum.Vectors[j].Values, v.Values)
		}
	}
	return sum
}

func TestRunsFollowTheirDescriptions(t *testing.T) {
	const rounds = 8
	sources := []string{
		"state x_i, h_i\ny_i = x_i - step * (grad(x_i) - h_i)\nx_i' = mean(y_i)\nh_i' = h_i + (x_i' - y_i) / (2 * step)",
		"state x\ng_i = grad(x)\nx' = x - step * mean(compress(g_i) + compress(2 * g_i) + compress(3 * g_i) + compress(-4 * g_i))",
		"state x\ng = grad(x)\nx' = x - step * (compress(g) + compress(compress(g)) + g)",
	}
	for _, name := range certify.Names() {
		method, _ := certify.Load(name)
		sources = append(sources, method.Source())
	}
	rng := rand.New(rand.NewPCG(2, 2))
	for range 100 {
		sources = append(sources, drawDescription(rng))
	}
	for seed, source := range sources {
		job := describedJob(source, uint64(seed), 3)
		job.Codec, job.Bits, job.Step, job.AllFeatures, job.Init = "top-k", 4, 0.1, true, append(slices.Clone(job.X[0][0]), 0)
		var models [][]float64
		job.Around = func(request comm.Message, exchange func() (comm.Message, error)) (comm.Message, error) {
			s := round.StateOf[worker](job.Members[0])
			if s == nil {
				return exchange()
			} else if len(models) == rounds {
				return comm.Message{}, round.MaxRounds
			}
			at := 0
			if s.machine != nil {
				at = s.at
			}
			reply := exchangeShrunk(t, job, request)
			if s.exchanges[at].watches {
				models = append(models, slices.Clone(s.current()[:job.Features]))
			}
			return reply, nil
		}
		job.Run(t)
		s := round.StateOf[worker](job.Members[0])
		want := simulate(job, s.method.Recursion(s.numbers), s.plan.rest, rounds)
		if !vector.EqualApprox(slices.Concat(models...), slices.Concat(want...), 1e-11) {
			t.Fatalf("%s\nwent through %v, want %v", source, models, want)
		}
	}
}

// The built-in methods send just what their papers do, in one exchange a round.
func TestWhatEachMethodSends(t *testing.T) {
	for name, want := range map[string]string{
		"gd": "model; mean", "nesterov": "model; mean", "ef": "model; compress", "ef21": "model; compress", "econtrol": "model; compress",
		"ef21-momentum": "model; compress", "ef21-bc": "compress; compress", "ef21-p": "compress; mean", "ef21-p-ef21": "compress; compress",
	} {
		p, err := newPlan(&round.Spec{Method: name})
		if err != nil {
			t.Fatal(err)
		}
		var down, up []string
		if !p.copied[p.model()] {
			down = append(down, "model")
		}
		for _, i := range p.code {
			switch i.op {
			case download, broadcast:
				down = append(down, p.opOf(i.register))
			case upload:
				up = append(up, p.opOf(i.register))
			}
		}
		if got := strings.Join(down, ", ") + "; " + strings.Join(up, ", "); got != want || p.exchangesPerRound() != 1 || !p.local() {
			t.Errorf("%s sends %q in %d exchanges, want %q", name, got, p.exchangesPerRound(), want)
		}
	}
}

// These workers each lack a feature, and keep points of their own.
func TestRandomDescriptionsEndWithTrueCertificates(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for seed := range uint64(12) {
		job := describedJob(drawDescription(rng), seed, 3)
		job.Tol, job.Intercept, job.Step = 1e-7, seed%2 == 0, 0.1
		if strings.Contains(job.Description, "prox") && !strings.Contains(job.Description, "grad(x)") { // A step outside prox would move the fixed point.
			job.L1 = 0.05
		}
		job.AllFeatures = allFeatures(&job.Spec)
		alone := *job
		alone.Description = ""
		outcome := job.Run(t)
		if job.Verify(t, outcome, alone.Optimum(t).Objective); outcome.Status != objective.Converged {
			t.Errorf("%s\nis %s after %d rounds", job.Description, outcome.Status, outcome.Round)
		}
	}
}

func TestTheoryTakesMuFromTheData(t *testing.T) {
	job := methodtest.Random(methods, 1, round.Spec{Problem: problem.Problem{Loss: "squared", Features: 10}, Tol: 1e-9, Workers: 1, TheoryStep: true}, 1, 200)
	mu, l := spectrum(job.X[0])
	for _, job.Method = range []string{"gd", "ef21", "triple-momentum"} {
		outcome := job.Run(t)
		if s := outcome.Steps; math.Abs(s.Mu/mu-1) > 1e-8 || math.Abs(s.L/l-smoothnessMargin) > 1e-8 || !(s.Rate > 0 && s.Rate < 1) {
			t.Errorf("%s: got %+v, where the eigenvalues go from %v to %v", job.Method, s, mu, l)
		}
		if e := outcome.Objective/job.ObjectiveOf(job.Ridge(t)) - 1; outcome.Status != objective.Converged || e > job.Tol {
			t.Errorf("%s is %s, at an error of %g", job.Method, outcome.Status, e)
		}
	}
}

func FuzzCompile(f *testing.F) {
	rng := rand.New(rand.NewPCG(4, 4))
	for range 20 {
		f.Add(drawDescription(rng))
	}
	f.Fuzz(func(t *testing.T, source string) {
		job := describedJob(source, 1, 2)
		job.Step, job.MaxRounds = 0.1, 12
		if source == "" || refusal(&job.Spec) != "" {
			return
		}
		if outcome := job.Run(t); outcome.Status == objective.Converged {
			t.Errorf("converged to %g in %d rounds", job.Tol, outcome.Round)
		}
	})
}
