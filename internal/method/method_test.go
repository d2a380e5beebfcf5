package method

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/method/methodtest"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

func plainSpec(method, loss string, workers int) round.Spec {
	spec := round.Spec{Problem: problem.Problem{Loss: loss, L2: 0.02, Features: 8, Classes: 2}, Tol: 1e-6, Workers: workers, Method: method, Codec: "auto"}
	if loss == "squared" {
		spec.Classes = 0
	}
	return spec
}

// skew sorts the rows by label, and deals them to an empty shard, one of three rows and two large ones.
func skew(job *methodtest.Toy) {
	x, y := slices.Concat(job.X...), slices.Concat(job.Y...)
	order := make([]int, len(y))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return int(math.Copysign(math.Ceil(math.Abs(y[a]-y[b])), y[a]-y[b])) })
	job.X, job.Y = make([][][]float64, 4), make([][]float64, 4)
	for k, rows := range [][]int{nil, order[:3], order[3 : len(y)/3], order[len(y)/3:]} {
		for _, i := range rows {
			job.X[k], job.Y[k] = append(job.X[k], x[i]), append(job.Y[k], y[i])
		}
	}
}

func TestEveryMethodReachesTheClosedFormOfRidge(t *testing.T) {
	for _, name := range []string{"auto", "sdca", "newton", "lbfgs", "consensus", "cocoa", "cocoa+"} {
		for _, workers := range []int{0, 4} {
			for _, intercept := range []bool{false, true} {
				job := methodtest.Random(methods, 1, plainSpec(name, "squared", workers), 4, 30)
				if job.Intercept = intercept; Check(&job.Spec) != nil {
					continue
				}
				outcome := job.Run(t)
				if job.Verify(t, outcome, job.ObjectiveOf(job.Ridge(t))); outcome.Status != objective.Converged {
					t.Errorf("%+v: %s", job.Spec, outcome.Status)
				}
			}
		}
	}
}

func TestEveryLossAndPenaltyOnHardSplits(t *testing.T) {
	for _, loss := range []string{"logistic", "hinge", "squared-hinge", "squared"} {
		for _, penalty := range []problem.Penalty{{L2: 0.02}, {L1: 0.02}, {L2: 0.01, L1: 0.01}} {
			for _, name := range []string{"auto", "newton", "lbfgs", "consensus"} {
				t.Run(fmt.Sprint(name, " ", loss, " ", penalty), func(t *testing.T) {
					job := methodtest.Random(methods, 2, plainSpec(name, loss, 4), 4, 30)
					job.L2, job.L1, job.Intercept, job.Tol = penalty.L2, penalty.L1, true, 1e-4
					if job.Classes > 0 && penalty.L1 == 0 {
						job.Classes = 3
						job = methodtest.Random(methods, 2, job.Spec, 4, 30)
					}
					skew(job)
					outcome := job.Run(t)
					job.Verify(t, outcome, job.Optimum(t).Objective)
					mayStall := loss == "hinge" && (name == "lbfgs" || name == "consensus")
					if outcome.Status != objective.Converged && !mayStall {
						t.Errorf("%s with a gap of %g", outcome.Status, outcome.Gap)
					}
				})
			}
		}
	}
}

func TestFirstOrderRefusals(t *testing.T) {
	for _, c := range []struct {
		spec round.Spec
		want string
	}{
		{round.Spec{Problem: problem.Problem{Loss: "hinge"}, Method: "ef21"}, "smooth loss"},
		{round.Spec{Problem: problem.Problem{L1: 1}, Method: "mdb"}, "L1"},
		{round.Spec{Method: "gd", Bits: 4}, "exact gradients"},
		{round.Spec{Method: "mdb-box", Step: 1}, "no --step"},
		{round.Spec{Problem: problem.Problem{Intercept: true}, Method: "ef", TheoryStep: true}, "--no-intercept"},
		{round.Spec{Problem: problem.Problem{Loss: "poisson"}, Method: "cgd"}, "give --step X"},
		{round.Spec{Method: "ef21", Codec: "near-democratic", Bits: 0.5}, "raise --bits"},
		{round.Spec{Method: "dq-psgd", Codec: "top-k"}, "unbiased"},
		{round.Spec{Problem: problem.Problem{Loss: "squared"}, Method: "local-sgd"}, "bounded slope"},
		{round.Spec{Problem: problem.Problem{Intercept: true}, Method: "one-shot"}, "--no-intercept"},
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

// A column such as a timestamp changes the problem only through the intercept and its own weight's penalty.
func TestHugeColumnsAreCertified(t *testing.T) {
	for _, loss := range []string{"logistic", "hinge", "squared"} {
		for _, workers := range []int{0, 4} {
			for _, c := range []struct{ shift, scale float64 }{{1.7e9, 1}, {0, 1e9}, {1.7e18, 1e16}} {
				job := methodtest.Random(methods, 4, plainSpec("auto", loss, workers), 4, 200)
				job.Intercept, job.Tol = true, 1e-4
				for _, row := range slices.Concat(job.X...) {
					row[7] = math.Round(8*row[7]) * c.scale
				}
				want := job.Run(t)
				for _, row := range slices.Concat(job.X...) {
					row[7] += c.shift
				}
				got := job.Run(t)
				if want.Status != objective.Converged || got.Status != objective.Converged ||
					math.Abs(job.ObjectiveOf(got.Weights)/want.Objective-1) > job.Tol {
					t.Errorf("%s, %d workers, %v: %s at %v, and without the shift %s at %v",
						loss, workers, c, got.Status, job.ObjectiveOf(got.Weights), want.Status, want.Objective)
				}
			}
		}
	}
}

// The target depends on the difference of two timestamps, which is 1e-8 of their size.
func TestNearlyEqualTimestampsAreToldApart(t *testing.T) {
	for _, l2 := range []float64{0, 1e-4} {
		for _, intercept := range []bool{true, false} {
			job := methodtest.Random(methods, 9, plainSpec("auto", "squared", 0), 1, 2000)
			job.L2, job.Intercept, job.Tol = l2, intercept, 1e-4
			for _, row := range job.X[0] {
				row[0] = math.Round(1.7e9 + 1e7*row[0])
				row[1] = row[0] + math.Round(80*row[1])
				row[2] = math.Round(1e9 * row[2])
			}
			outcome, best := job.Run(t), job.ObjectiveOf(job.Ridge(t))
			// With no intercept to centre the columns by, float64 may not reach a proof.
			if converged := outcome.Status == objective.Converged; converged && outcome.Objective > best*(1+job.Tol) || intercept && !converged {
				t.Errorf("l2 %g, intercept %v: %s at %v, want %v", l2, intercept, outcome.Status, outcome.Objective, best)
			}
		}
	}
}

// Huge, separable values leave a penalised classifier a tiny optimum, which is not one of 0.
func TestATinyObjectiveIsNotTakenForZero(t *testing.T) {
	job := methodtest.Random(methods, 11, plainSpec("auto", "squared-hinge", 3), 3, 40)
	job.Intercept, job.Tol = true, 1e-4
	for k, rows := range job.X {
		for i, row := range rows {
			row[7] = math.Copysign(1+math.Abs(row[7]), job.Y[k][i]-0.5)
			kernel.Axpy(1e12, row, row)
		}
	}
	if outcome := job.Run(t); outcome.Status == objective.Converged && !(outcome.Gap <= job.Tol) {
		t.Errorf("converged at %g with a gap of %g", outcome.Objective, outcome.Gap)
	}
}

func TestUnpenalisedLBFGSFindsANearlyCollinearPair(t *testing.T) {
	job := methodtest.Random(methods, 10, plainSpec("lbfgs", "squared", 0), 1, 500)
	job.L2, job.Intercept, job.Tol = 0, true, 1e-4
	for _, row := range job.X[0] {
		row[1] = row[0] + 1e-6*row[1]
	}
	if outcome, best := job.Run(t), job.ObjectiveOf(job.Ridge(t)); outcome.Status != objective.Converged || outcome.Objective > best*(1+job.Tol) {
		t.Errorf("%s at %v, want %v", outcome.Status, outcome.Objective, best)
	}
}

// A codec that is too coarse is replaced by exact messages along the way, and no bound may suffer.
func TestBoundsHoldWhileTheBudgetRises(t *testing.T) {
	for seed := range uint64(12) {
		job := methodtest.Random(methods, seed, plainSpec("lbfgs", "hinge", 3), 3, 20)
		job.Codec = "sign"
		for _, row := range slices.Concat(job.X...) {
			row[5] *= 30
		}
		outcome := job.Run(t)
		if job.Verify(t, outcome, job.Optimum(t).Objective); outcome.Status != objective.Converged {
			t.Errorf("seed %d: %s with a gap of %g", seed, outcome.Status, outcome.Gap)
		}
	}
}

func TestANewEpochCostsOnlyRounds(t *testing.T) {
	for _, name := range []string{"newton", "lbfgs", "consensus"} {
		for _, loss := range []string{"logistic", "squared-hinge"} {
			for lost := 1; lost < 12; lost++ {
				spec := plainSpec(name, loss, 4)
				spec.Classes, spec.Intercept, spec.Standardize, spec.Bits = 3, true, lost%2 == 0, 64
				job, rounds := methodtest.Random(methods, 5, spec, 4, 30), 0
				want := job.Optimum(t).Objective
				job.Around = func(_ comm.Message, exchange func() (comm.Message, error)) (comm.Message, error) {
					reply, err := exchange()
					if rounds++; rounds == lost {
						return comm.Message{}, comm.ErrNewEpoch
					}
					return reply, err
				}
				if got := job.Run(t); got.Status != objective.Converged || got.Objective/want-1 > got.Gap {
					t.Errorf("%s, %s, round %d lost: %s at %v, want %v", name, loss, lost, got.Status, got.Objective, want)
				}
			}
		}
	}
}

func TestARunCutShortSaysHowFarItGot(t *testing.T) {
	job := methodtest.Random(methods, 6, plainSpec("lbfgs", "logistic", 4), 4, 30)
	job.Intercept, job.Tol, job.MaxRounds = true, 1e-13, 9
	outcome := job.Run(t)
	job.Verify(t, outcome, job.Optimum(t).Objective)
	if outcome.Status != objective.MaxRounds || outcome.Round > 9 || !(outcome.Gap < 0.1) {
		t.Errorf("%s after %d rounds with a gap of %g", outcome.Status, outcome.Round, outcome.Gap)
	}
}

// wideRows returns sparse rows with frequent and rare columns, enough of them for several threads.
func wideRows(t *testing.T, rows, columns int) *data.Dataset {
	rng, builder, y := rand.New(rand.NewPCG(7, 7)), data.NewBuilder(columns), make([]float64, rows)
	for i := range y {
		score := rng.NormFloat64()
		for j := rng.IntN(3); j < columns; j += 1 + rng.IntN(j/2+2) {
			builder.Add(j, 0.5)
			score += float64(j%3-1) / 2
		}
		builder.EndRow()
		y[i] = (1 + math.Copysign(1, score)) / 2
	}
	x, err := builder.Matrix()
	if err != nil {
		t.Fatal(err)
	}
	return &data.Dataset{X: x, Y: y}
}

func TestThreadsRepeatAndAgree(t *testing.T) {
	rows := wideRows(t, 60_000, 3000)
	for _, c := range []struct {
		method, loss string
		l1           float64
	}{{"sdca", "logistic", 0}, {"sdca", "hinge", 0}, {"newton", "squared-hinge", 0}, {"newton", "logistic", 1e-5}} {
		spec := round.Spec{Problem: problem.Problem{Loss: c.loss, L2: 1e-4, L1: c.l1, Intercept: true, Features: 3000, Classes: 2}, Tol: 1e-4, Method: c.method}
		train := func(threads int) *round.Outcome {
			outcome, err := Run(t.Context(), round.Direct(NewWorker(rows, &spec, 0, round.WorkerOptions{Threads: threads})), &spec, round.Hooks{})
			if err != nil || outcome.Status != objective.Converged {
				t.Fatalf("%+v: %v, %v", c, outcome, err)
			}
			return outcome
		}
		alone, first, second := train(1), train(3), train(3)
		if !slices.Equal(first.Weights, second.Weights) {
			t.Errorf("%+v: two runs gave different models", c)
		}
		if first.Objective/alone.Objective-1 > first.Gap || alone.Objective/first.Objective-1 > alone.Gap {
			t.Errorf("%+v: %v on three threads, but %v on one", c, first.Objective, alone.Objective)
		}
	}
}

func TestWideL1LogisticSendsFewerBytesForTheSameOptimum(t *testing.T) {
	rows := wideRows(t, 3000, 20_000)
	var outcomes []*round.Outcome
	for _, bits := range []float64{64, 0} {
		spec := round.Spec{Problem: problem.Problem{Loss: "logistic", L1: 2e-3, Intercept: true, Features: 20_000, Classes: 2}, Tol: 1e-6, Workers: 1, Method: "auto", Bits: bits}
		group := comm.NewLocal([]comm.Worker{NewWorker(rows, &spec, 0, round.WorkerOptions{})}, comm.LocalOptions{})
		outcome, err := Run(t.Context(), group, &spec, round.Hooks{})
		if err != nil || outcome.Status != objective.Converged {
			t.Fatalf("at %v bits: %v, %v", bits, outcome, err)
		}
		outcomes = append(outcomes, outcome)
	}
	if exact, got := outcomes[0], outcomes[1]; got.Objective/exact.Objective-1 > got.Gap || got.Bytes >= exact.Bytes {
		t.Errorf("%v in %d bytes, against %v in %d", got.Objective, got.Bytes, exact.Objective, exact.Bytes)
	}
}

func TestClassesSideBySideTrainEachClassAsOneThreadWould(t *testing.T) {
	rows := wideRows(t, 500, 400)
	for i := range rows.Y {
		rows.Y[i] += float64(2 * (i % 3))
	}
	spec := round.Spec{Problem: problem.Problem{Loss: "squared-hinge", L2: 1e-2, Intercept: true, Features: 400, Classes: 6}, Tol: 1e-8, Method: "auto"}
	var outcomes []*round.Outcome
	for _, threads := range []int{1, 4} {
		reports := 0
		hooks := round.Hooks{Progress: func(objective.Progress, func() []float64) { reports++ }}
		outcome, err := Run(t.Context(), round.Direct(NewWorker(rows, &spec, 0, round.WorkerOptions{Threads: threads})), &spec, hooks)
		if err != nil || outcome.Status != objective.Converged || outcome.Gap > spec.Tol || reports != outcome.Round {
			t.Fatalf("%d threads: %d reports, %+v, %v", threads, reports, outcome, err)
		}
		outcomes = append(outcomes, outcome)
	}
	if !slices.Equal(outcomes[0].Weights, outcomes[1].Weights) || outcomes[1].Round != spec.Classes {
		t.Errorf("side by side took %d rounds, to %v in place of %v", outcomes[1].Round, outcomes[1].Objective, outcomes[0].Objective)
	}
}

func TestAPrivateWorkerSendsNoHessian(t *testing.T) {
	rows, spec := wideRows(t, 200, 100), plainSpec("auto", "logistic", 1)
	spec.Features = 100
	worker := NewWorker(rows, &spec, 0, round.WorkerOptions{MinRows: 5, NoHessians: true})
	group := comm.NewLocal([]comm.Worker{worker}, comm.LocalOptions{})
	if outcome, err := Run(t.Context(), group, &spec, round.Hooks{}); err != nil || outcome.Status != objective.Converged {
		t.Fatalf("%v, %v", outcome, err)
	}
	prying := round.Method{Solve: func(r *round.Run, _ []float64) error {
		_, err := r.Hessian(round.HessianRequest{Coordinates: []int{0, 1}})
		return err
	}}
	group = comm.NewLocal([]comm.Worker{worker}, comm.LocalOptions{})
	if _, err := round.Train(t.Context(), group, &spec, &prying, round.Hooks{}); err == nil || !strings.Contains(err.Error(), "too few to hide") {
		t.Errorf("a Hessian was not refused: %v", err)
	}
}
