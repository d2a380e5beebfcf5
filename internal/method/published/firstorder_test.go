package published

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/method/firstorder"
	"github.com/laconic-ml/laconic/internal/method/methodtest"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

// toyErrors gives the error that each method must reach on the toy problems: 0 for a certificate.
var toyErrors = map[string]float64{
	"gd": 0, "mdb": 0, "mdb-box": 0, "ef21": 0, "ef21-bc": 0, "econtrol": 0, "dgd-def": 0,
	"heavy-ball": 0, "nesterov": 0, "triple-momentum": 0, "ef21-momentum": 0, "ef21-p": 0, "ef21-p-ef21": 0, "ef21-prox": 0,
	"cgd": 0.01, "ef": 0.01, "dq-psgd": 0.01, "minibatch-sgd": 0.01, "local-sgd": 0.02, "minibatch-sdca": 0.2, "one-shot": 0.2,
}

func TestFirstOrderMethodsOnEveryProblem(t *testing.T) {
	ran := map[string]int{}
	for seed, spec := range []round.Spec{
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
		job := methodtest.Random(Methods, uint64(seed), spec, 3, 30)
		job.X, job.Y = append(job.X, nil), append(job.Y, nil) // a worker with no rows
		optimum := job.Optimum(t).Objective
		for name, want := range toyErrors {
			for _, job.Workers = range []int{0, 4} {
				if job.Method = name; job.Refusal() != "" {
					continue
				}
				ran[name]++
				outcome := job.Run(t)
				// Against the rest, a method that never certifies spends all its rounds on the first class.
				if got := job.Verify(t, outcome, optimum); want == 0 && outcome.Status != objective.Converged || want > 0 && got > want && spec.Parts() == 1 {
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
			spec := round.Spec{Problem: problem.Problem{Loss: "logistic", Classes: 2, Features: 24, L2: 0.2}, Tol: 1e-3, MaxRounds: 300, Method: name, Codec: c, Seed: seed}
			spec.Workers, spec.Bits = 1+2*rng.IntN(2), []float64{1, 2, 4, 32}[rng.IntN(4)]
			for _, vary := range []func(*round.Spec){func(s *round.Spec) { s.Intercept = true }, func(s *round.Spec) { s.L1 = 0.02 }, func(s *round.Spec) { s.Step = 4 }} {
				varied := spec
				if vary(&varied); rng.IntN(3) == 0 && refusal(varied) == "" {
					spec = varied
				}
			}
			if refusal(spec) != "" {
				continue
			}
			if name == "ef21" {
				spec.MaxRounds = 2000
			}
			job := methodtest.Random(Methods, seed, spec, spec.Workers, 20)
			outcome := job.Run(t)
			job.Verify(t, outcome, job.Optimum(t).Objective)
			if name == "ef21" && spec.Step == 0 && outcome.Status != objective.Converged {
				t.Errorf("%+v: %s", spec, outcome.Status)
			}
		}
	}
}

func TestFirstOrderMethodsSurviveANewEpoch(t *testing.T) {
	for name, want := range toyErrors {
		job := methodtest.Random(Methods, 1, round.Spec{Problem: problem.Problem{Loss: "logistic", Classes: 2, Features: 8, L2: 0.1}, Tol: 1e-6, MaxRounds: 600, Workers: 3, Method: name}, 3, 30)
		rounds := 0
		job.Around = func(_ comm.Message, exchange func() (comm.Message, error)) (comm.Message, error) {
			if rounds++; rounds == 3 || rounds == 12 {
				return comm.Message{}, comm.ErrNewEpoch
			}
			return exchange()
		}
		if got := job.Verify(t, job.Run(t), job.Optimum(t).Objective); got > max(want, job.Tol) {
			t.Errorf("%s ended at an error of %g", name, got)
		}
	}
}

func refusal(spec round.Spec) string {
	return (&methodtest.Toy{Spec: spec, Methods: Methods}).Refusal()
}

func TestCrawlingRunIsGivenUp(t *testing.T) {
	job := methodtest.Random(Methods, 1, round.Spec{Problem: problem.Problem{Loss: "squared", Features: 4, L2: 0.01}, Tol: 1e-6, Method: "gd", Step: 1e-6}, 1, 10)
	if outcome := job.Run(t); outcome.Status != objective.Stalled || outcome.Round != firstorder.MinSlowRounds {
		t.Errorf("%s after %d rounds", outcome.Status, outcome.Round)
	}
}

// With one worker and H = 1, both SGD baselines are Pegasos; with whole batches, minibatch-sgd is plain
// subgradient descent, whose second model is minus the first subgradient over l2.
func TestSGDBaselinesArePegasos(t *testing.T) {
	job := methodtest.Random(Methods, 1, round.Spec{Problem: problem.Problem{Loss: "hinge", Classes: 2, Features: 4, L2: 0.5}, Tol: 1e-9, MaxRounds: 30, Workers: 1, LocalSteps: 1}, 1, 10)
	job.Method = "minibatch-sgd"
	job.Run(t)
	minibatch := job.Trace
	job.Method = "local-sgd"
	job.Run(t)
	if !slices.EqualFunc(minibatch, job.Trace, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
		t.Errorf("minibatch-sgd went %v, and local-sgd %v", minibatch, job.Trace)
	}
	// One worker's five local steps are five rounds of one step.
	job.LocalSteps = 5
	if job.Run(t); math.Abs(job.Trace[3]-minibatch[15]) > 1e-12 {
		t.Errorf("15 steps gave %v in rounds of five, and %v singly", job.Trace[3], minibatch[15])
	}
	w := make([]float64, 5)
	for i, row := range job.X[0] {
		kernel.Axpy((2*job.Y[0][i]-1)/10/job.L2, row, w)
	}
	job.Method, job.LocalSteps = "minibatch-sgd", 0
	if job.Run(t); math.Abs(job.Trace[1]-job.ObjectiveOf(w)) > 1e-12 {
		t.Errorf("the second objective is %v, want %v", job.Trace[1], job.ObjectiveOf(w))
	}
}

func TestOneShotAveragesTheWorkersOptima(t *testing.T) {
	job := methodtest.Random(Methods, 1, round.Spec{Problem: problem.Problem{Loss: "logistic", Classes: 2, Features: 5, L2: 0.1}, Tol: 1e-12, Workers: 3, Method: "one-shot"}, 3, 30)
	mean := make([]float64, 6)
	for k := range job.X {
		own := methodtest.Toy{Methods: Methods, Spec: job.Spec, X: job.X[k : k+1], Y: job.Y[k : k+1]}
		kernel.Axpy(1.0/3, own.Optimum(t).Weights, mean)
	}
	if outcome := job.Run(t); outcome.Status != objective.Stalled || math.Abs(outcome.Objective-job.ObjectiveOf(mean)) > 1e-6 {
		t.Errorf("%s at %v, want stalled at %v", outcome.Status, outcome.Objective, job.ObjectiveOf(mean))
	}
}
