package method

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/objective"
)

// toy is a small job whose rows the tests can work on directly.
type toy struct {
	Spec
	// x and y hold each worker's rows and labels.
	x [][][]float64
	y [][]float64

	init        []float64
	allFeatures bool
	// around, if set, stands between the root and the group.
	around  func(request comm.Message, round func() (comm.Message, error)) (comm.Message, error)
	workers []*Worker
	trace   []float64 // the objective of each round that had one
}

// randomToy has workers with different rows, each of which lacks one feature.
func randomToy(seed uint64, spec Spec, shards, rows int) *toy {
	rng := rand.New(rand.NewPCG(seed, 0))
	job := &toy{Spec: spec, x: make([][][]float64, shards), y: make([][]float64, shards)}
	for k := range shards {
		for range rows {
			row := make([]float64, spec.Features)
			for j := range row {
				if shards == 1 || j != k {
					row[j] = rng.NormFloat64()
				}
			}
			y := row[1] - row[3] + 0.3*float64(k) + rng.NormFloat64()
			if spec.Classes > 0 {
				y = min(max(math.Round(y), 0), float64(spec.Classes-1))
			}
			job.x[k], job.y[k] = append(job.x[k], row), append(job.y[k], y)
		}
	}
	return job
}

type toyGroup struct {
	comm.Group
	job *toy
}

func (g toyGroup) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	return g.job.around(request, func() (comm.Message, error) { return g.Group.Round(ctx, request) })
}

// run trains on the workers or, if the job has none, on all their rows together.
func (job *toy) run(t *testing.T) *Outcome {
	t.Helper()
	x, y := job.x, job.y
	if job.Workers == 0 {
		x, y = [][][]float64{slices.Concat(x...)}, [][]float64{slices.Concat(y...)}
	}
	job.Positive, job.workers, job.trace = min(job.Classes, 1), nil, nil
	var workers []comm.Worker
	for k := range x {
		matrix, err := data.FromDense(len(x[k]), job.Features, slices.Concat(x[k]...))
		if err != nil {
			t.Fatal(err)
		}
		w := NewWorker(&data.Dataset{X: matrix, Y: y[k]}, &job.Spec, k, WorkerOptions{Threads: 1, AllFeatures: job.allFeatures})
		workers, job.workers = append(workers, w), append(job.workers, w)
	}
	group := Direct(job.workers[0])
	if job.Workers > 0 {
		group = comm.NewLocal(workers, comm.LocalOptions{Threads: 1})
	}
	if job.around != nil {
		group = toyGroup{group, job}
	}
	outcome, err := Run(t.Context(), group, &job.Spec, Hooks{Init: job.init, Progress: func(p objective.Progress, _ func() []float64) {
		if !math.IsNaN(p.Objective) {
			job.trace = append(job.trace, p.Objective)
		}
	}})
	if err != nil {
		t.Fatalf("%+v: %v", job.Spec, err)
	}
	return outcome
}

// objectiveOf works out P from its definition.
func (job *toy) objectiveOf(w []float64) (p float64) {
	outputs, rows, labels := job.Outputs(), slices.Concat(job.x...), slices.Concat(job.y...)
	for i, row := range rows {
		z, y := slices.Clone(w[job.Features*outputs:]), labels[i]
		for k := range w[:job.Features*outputs] {
			z[k%outputs] += row[k/outputs] * w[k]
		}
		sum := 0.0
		for class, score := range z {
			margin := -score
			if y == float64(job.PositiveClass(class)) {
				margin = score
			}
			sum += map[string]float64{
				"squared": (y - score) * (y - score) / 2, "hinge": max(0, 1-margin),
				"squared-hinge": math.Pow(max(0, 1-margin), 2), "logistic": math.Log1p(math.Exp(-margin)),
			}[job.Loss]
		}
		if job.Width() > 1 {
			sum = 0
			for _, score := range z {
				sum += math.Exp(score - z[int(y)])
			}
			sum = math.Log(sum)
		}
		p += sum / float64(len(rows))
	}
	for _, x := range w[:job.Features*outputs] {
		p += job.L2/2*x*x + job.L1*math.Abs(x)
	}
	return p
}

func (job *toy) optimum(t *testing.T) *Outcome {
	alone := *job
	alone.Method, alone.Codec, alone.Bits, alone.Workers, alone.MaxRounds, alone.Tol = "newton", "auto", 0, 0, 0, 1e-11
	alone.Step, alone.TheoryStep, alone.LocalSteps, alone.around = 0, false, 0, nil
	return alone.run(t)
}

// verify checks an outcome's objective and gap, and returns its true error.
func (job *toy) verify(t *testing.T, outcome *Outcome, optimum float64) float64 {
	t.Helper()
	p := job.objectiveOf(outcome.Weights)
	if math.Abs(p/outcome.Objective-1) > 1e-12 || p/optimum-1 > outcome.Gap || outcome.Status == objective.Converged && outcome.Gap > job.Tol {
		t.Errorf("%+v: %s with objective %v and gap %g, but P is %v and its error %g", job.Spec, outcome.Status, outcome.Objective, outcome.Gap, p, p/optimum-1)
	}
	return p/optimum - 1
}

// toyErrors gives the error that each method must reach on the toy problems: 0 for a certificate.
var toyErrors = map[string]float64{
	"gd": 0, "mdb": 0, "mdb-box": 0, "ef21": 0, "ef21-bc": 0, "econtrol": 0, "dgd-def": 0,
	"cgd": 0.01, "ef": 0.01, "dq-psgd": 0.01, "minibatch-sgd": 0.01, "local-sgd": 0.02, "minibatch-sdca": 0.2, "one-shot": 0.2,
}

func TestFirstOrderMethodsOnEveryProblem(t *testing.T) {
	ran := map[string]int{}
	for seed, spec := range []Spec{
		{Problem: problem.Problem{Loss: "logistic", Classes: 2, L2: 0.1}},
		{Problem: problem.Problem{Loss: "logistic", Classes: 2, L2: 0.05, L1: 0.02, Intercept: true}},
		{Problem: problem.Problem{Loss: "logistic", Classes: 3, L2: 0.1}},
		{Problem: problem.Problem{Loss: "logistic", Classes: 3, L2: 0.1, Intercept: true}},
		{Problem: problem.Problem{Loss: "squared-hinge", Classes: 3, L2: 0.2, Intercept: true}},
		{Problem: problem.Problem{Loss: "squared", L1: 0.1}},
		{Problem: problem.Problem{Loss: "squared", L2: 0.1, L1: 0.1}},
		{Problem: problem.Problem{Loss: "hinge", Classes: 2, L2: 0.1}},
		{Problem: problem.Problem{Loss: "hinge", Classes: 2, L2: 0.1, Intercept: true}},
	} {
		spec.Features, spec.Tol, spec.MaxRounds, spec.Codec = 8, 1e-5, 600, "auto"
		job := randomToy(uint64(seed), spec, 3, 30)
		job.x, job.y = append(job.x, nil), append(job.y, nil) // a worker with no rows
		optimum := job.optimum(t).Objective
		for name, want := range toyErrors {
			for _, job.Workers = range []int{0, 4} {
				if job.Method = name; Check(&job.Spec) != nil {
					continue
				}
				ran[name]++
				outcome := job.run(t)
				// Against the rest, a method that never certifies spends all its rounds on the first class.
				if got := job.verify(t, outcome, optimum); want == 0 && outcome.Status != objective.Converged || want > 0 && got > want && spec.Parts() == 1 {
					t.Errorf("%+v: %s after %d rounds, at an error of %g", job.Spec, outcome.Status, outcome.Round, got)
				}
			}
		}
	}
	if len(ran) != len(toyErrors) {
		t.Errorf("only these ran: %v", ran)
	}
}

func TestFirstOrderCertificatesHoldUnderEveryCodec(t *testing.T) {
	seed := uint64(0)
	for _, name := range []string{"cgd", "ef", "ef21", "ef21-bc", "econtrol", "dgd-def", "dq-psgd", "local-sgd", "minibatch-sdca", "one-shot"} {
		for _, c := range codec.Names() {
			seed++
			rng := rand.New(rand.NewPCG(seed, 1))
			spec := Spec{Problem: problem.Problem{Loss: "logistic", Classes: 2, Features: 24, L2: 0.2}, Tol: 1e-3, MaxRounds: 300, Method: name, Codec: c, Seed: seed}
			spec.Workers, spec.Bits = 1+2*rng.IntN(2), []float64{1, 2, 4, 32}[rng.IntN(4)]
			for _, vary := range []func(*Spec){func(s *Spec) { s.Intercept = true }, func(s *Spec) { s.L1 = 0.02 }, func(s *Spec) { s.Step = 4 }} {
				varied := spec
				if vary(&varied); rng.IntN(3) == 0 && Check(&varied) == nil {
					spec = varied
				}
			}
			if Check(&spec) != nil {
				continue
			}
			if name == "ef21" {
				spec.MaxRounds = 2000
			}
			job := randomToy(seed, spec, spec.Workers, 20)
			outcome := job.run(t)
			job.verify(t, outcome, job.optimum(t).Objective)
			if name == "ef21" && spec.Step == 0 && outcome.Status != objective.Converged {
				t.Errorf("%+v: %s", spec, outcome.Status)
			}
		}
	}
}

func TestFirstOrderMethodsSurviveANewEpoch(t *testing.T) {
	for name, want := range toyErrors {
		job := randomToy(1, Spec{Problem: problem.Problem{Loss: "logistic", Classes: 2, Features: 8, L2: 0.1}, Tol: 1e-6, MaxRounds: 600, Workers: 3, Method: name}, 3, 30)
		rounds := 0
		job.around = func(_ comm.Message, round func() (comm.Message, error)) (comm.Message, error) {
			if rounds++; rounds == 3 || rounds == 12 {
				return comm.Message{}, comm.ErrNewEpoch
			}
			return round()
		}
		if got := job.verify(t, job.run(t), job.optimum(t).Objective); got > max(want, job.Tol) {
			t.Errorf("%s ended at an error of %g", name, got)
		}
	}
}

func TestFirstOrderRefusals(t *testing.T) {
	for _, c := range []struct {
		spec Spec
		want string
	}{
		{Spec{Problem: problem.Problem{Loss: "hinge"}, Method: "ef21"}, "smooth loss"},
		{Spec{Problem: problem.Problem{L1: 1}, Method: "mdb"}, "L1"},
		{Spec{Method: "gd", Bits: 4}, "exact gradients"},
		{Spec{Method: "mdb-box", Step: 1}, "no --step"},
		{Spec{Problem: problem.Problem{Intercept: true}, Method: "ef", TheoryStep: true}, "--no-intercept"},
		{Spec{Problem: problem.Problem{Loss: "poisson"}, Method: "cgd"}, "give --step X"},
		{Spec{Method: "ef21", Codec: "near-democratic", Bits: 0.5}, "raise --bits"},
		{Spec{Method: "dq-psgd", Codec: "top-k"}, "unbiased"},
		{Spec{Problem: problem.Problem{Loss: "squared"}, Method: "local-sgd"}, "bounded slope"},
		{Spec{Problem: problem.Problem{Intercept: true}, Method: "one-shot"}, "--no-intercept"},
	} {
		spec := c.spec
		if spec.L2, spec.Workers, spec.Features = 1, 2, 1000; spec.Loss == "" {
			spec.Loss = "logistic"
		}
		if got := fmt.Sprint(Check(&spec)); !strings.Contains(got, c.want) || !strings.Contains(got, "can handle the job") {
			t.Errorf("%+v: %s", c.spec, got)
		}
	}
}

func TestCrawlingRunIsGivenUp(t *testing.T) {
	job := randomToy(1, Spec{Problem: problem.Problem{Loss: "squared", Features: 4, L2: 0.01}, Tol: 1e-6, Method: "gd", Step: 1e-6}, 1, 10)
	if outcome := job.run(t); outcome.Status != objective.Stalled || outcome.Round != minCrawl {
		t.Errorf("%s after %d rounds", outcome.Status, outcome.Round)
	}
}

// With one worker and H = 1, both SGD baselines are Pegasos; with whole batches, minibatch-sgd is plain
// subgradient descent, whose second model is minus the first subgradient over l2.
func TestSGDBaselinesArePegasos(t *testing.T) {
	job := randomToy(1, Spec{Problem: problem.Problem{Loss: "hinge", Classes: 2, Features: 4, L2: 0.5}, Tol: 1e-9, MaxRounds: 30, Workers: 1, LocalSteps: 1}, 1, 10)
	job.Method = "minibatch-sgd"
	job.run(t)
	minibatch := job.trace
	job.Method = "local-sgd"
	job.run(t)
	if !slices.EqualFunc(minibatch, job.trace, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
		t.Errorf("minibatch-sgd went %v, and local-sgd %v", minibatch, job.trace)
	}
	// One worker's five local steps are five rounds of one step.
	job.LocalSteps = 5
	if job.run(t); math.Abs(job.trace[3]-minibatch[15]) > 1e-12 {
		t.Errorf("15 steps gave %v in rounds of five, and %v singly", job.trace[3], minibatch[15])
	}
	w := make([]float64, 5)
	for i, row := range job.x[0] {
		kernel.Axpy((2*job.y[0][i]-1)/10/job.L2, row, w)
	}
	job.Method, job.LocalSteps = "minibatch-sgd", 0
	if job.run(t); math.Abs(job.trace[1]-job.objectiveOf(w)) > 1e-12 {
		t.Errorf("the second objective is %v, want %v", job.trace[1], job.objectiveOf(w))
	}
}

func TestOneShotAveragesTheWorkersOptima(t *testing.T) {
	job := randomToy(1, Spec{Problem: problem.Problem{Loss: "logistic", Classes: 2, Features: 5, L2: 0.1}, Tol: 1e-12, Workers: 3, Method: "one-shot"}, 3, 30)
	mean := make([]float64, 6)
	for k := range job.x {
		own := toy{Spec: job.Spec, x: job.x[k : k+1], y: job.y[k : k+1]}
		kernel.Axpy(1.0/3, own.optimum(t).Weights, mean)
	}
	if outcome := job.run(t); outcome.Status != objective.Stalled || math.Abs(outcome.Objective-job.objectiveOf(mean)) > 1e-6 {
		t.Errorf("%s at %v, want stalled at %v", outcome.Status, outcome.Objective, job.objectiveOf(mean))
	}
}
