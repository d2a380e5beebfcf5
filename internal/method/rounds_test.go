package method

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/objective"
)

func plainSpec(method, loss string, workers int) Spec {
	spec := Spec{Problem: problem.Problem{Loss: loss, L2: 0.02, Features: 8, Classes: 2}, Tol: 1e-6, Workers: workers, Method: method, Codec: "auto"}
	if loss == "squared" {
		spec.Classes = 0
	}
	return spec
}

// ridge returns the closed form of a least-squares job's model, with the intercept last.
func (job *toy) ridge(t *testing.T) []float64 {
	rows, y, d := slices.Concat(job.x...), slices.Concat(job.y...), job.Features
	x := mat.NewDense(len(rows)+d+1, d+1, nil)
	for i, row := range rows {
		copy(x.RawRowView(i), row)
		if job.Intercept {
			x.Set(i, d, 1)
		}
	}
	for j := range d {
		x.Set(len(rows)+j, j, math.Sqrt(job.L2*float64(len(rows))))
	}
	if !job.Intercept {
		x.Set(len(rows)+d, d, 1)
	}
	var w mat.VecDense
	err := w.SolveVec(x, mat.NewVecDense(len(rows)+d+1, append(y, make([]float64, d+1)...)))
	if _, illConditioned := errors.AsType[mat.Condition](err); err != nil && !illConditioned {
		t.Fatal(err)
	}
	return w.RawVector().Data
}

// skew sorts the rows by label, and deals them to an empty shard, one of three rows and two large ones.
func (job *toy) skew() {
	x, y := slices.Concat(job.x...), slices.Concat(job.y...)
	order := make([]int, len(y))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return int(math.Copysign(math.Ceil(math.Abs(y[a]-y[b])), y[a]-y[b])) })
	job.x, job.y = make([][][]float64, 4), make([][]float64, 4)
	for k, rows := range [][]int{nil, order[:3], order[3 : len(y)/3], order[len(y)/3:]} {
		for _, i := range rows {
			job.x[k], job.y[k] = append(job.x[k], x[i]), append(job.y[k], y[i])
		}
	}
}

func TestEveryMethodReachesTheClosedFormOfRidge(t *testing.T) {
	for _, name := range []string{"auto", "sdca", "newton", "lbfgs", "consensus", "cocoa", "cocoa+"} {
		for _, workers := range []int{0, 4} {
			for _, intercept := range []bool{false, true} {
				job := randomToy(1, plainSpec(name, "squared", workers), 4, 30)
				if job.Intercept = intercept; Check(&job.Spec) != nil {
					continue
				}
				outcome := job.run(t)
				if job.verify(t, outcome, job.objectiveOf(job.ridge(t))); outcome.Status != objective.Converged {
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
					job := randomToy(2, plainSpec(name, loss, 4), 4, 30)
					job.L2, job.L1, job.Intercept, job.Tol = penalty.L2, penalty.L1, true, 1e-4
					if job.Classes > 0 && penalty.L1 == 0 {
						job.Classes = 3
						job = randomToy(2, job.Spec, 4, 30)
					}
					job.skew()
					outcome := job.run(t)
					job.verify(t, outcome, job.optimum(t).Objective)
					mayStall := loss == "hinge" && (name == "lbfgs" || name == "consensus")
					if outcome.Status != objective.Converged && !mayStall {
						t.Errorf("%s with a gap of %g", outcome.Status, outcome.Gap)
					}
				})
			}
		}
	}
}

// Theorem 2 of Jaggi et al. (2014) bounds the expected dual error for rows of norm at most 1.
func TestCoCoAMeetsItsRateBound(t *testing.T) {
	const workers, rows, rounds, seeds = 4, 25, 12, 20
	for _, steps := range []int{5, 25, 100} {
		job := randomToy(3, plainSpec("cocoa", "squared", workers), workers, rows)
		job.LocalSteps, job.MaxRounds, job.Tol, job.Bits, job.L2 = steps, rounds+1, 1e-14, 64, 0.1
		for _, row := range slices.Concat(job.x...) {
			kernel.Axpy(1/math.Sqrt(kernel.Dot(row, row))-1, row, row)
		}
		optimum, shortfalls := job.objectiveOf(job.ridge(t)), make([]float64, rounds)
		for job.Seed = range seeds {
			round := 0
			job.around = func(request comm.Message, exchange func() (comm.Message, error)) (comm.Message, error) {
				reply, err := exchange()
				if request.Op%opConfigure == opCoCoA && err == nil {
					u := reply.Vectors[0].Values[:job.Features]
					shortfalls[round] += (optimum - reply.Scalars[1] + kernel.Dot(u, u)/(2*job.L2)) / seeds
					round++
				}
				return reply, err
			}
			job.run(t)
		}
		strength := job.L2 * workers * rows // the squared loss is 1-smooth
		local := math.Pow(1-strength/(1+strength)/rows, float64(steps))
		rate := 1 - (1-local)/workers*strength/(rows+strength)
		for round, got := range shortfalls {
			if bound := optimum * math.Pow(rate, float64(round+1)); !(got > 0 && got <= bound) {
				t.Errorf("%d steps, round %d: the dual error is %g, and its bound %g", steps, round+1, got, bound)
			}
		}
	}
}

// A column such as a timestamp changes the problem only through the intercept and its own weight's penalty.
func TestHugeColumnsAreCertified(t *testing.T) {
	for _, loss := range []string{"logistic", "hinge", "squared"} {
		for _, workers := range []int{0, 4} {
			for _, c := range []struct{ shift, scale float64 }{{1.7e9, 1}, {0, 1e9}, {1.7e18, 1e16}} {
				job := randomToy(4, plainSpec("auto", loss, workers), 4, 200)
				job.Intercept, job.Tol = true, 1e-4
				for _, row := range slices.Concat(job.x...) {
					row[7] = math.Round(8*row[7]) * c.scale
				}
				want := job.run(t)
				for _, row := range slices.Concat(job.x...) {
					row[7] += c.shift
				}
				got := job.run(t)
				if want.Status != objective.Converged || got.Status != objective.Converged ||
					math.Abs(job.objectiveOf(got.Weights)/want.Objective-1) > job.Tol {
					t.Errorf("%s, %d workers, %v: %s at %v, and without the shift %s at %v",
						loss, workers, c, got.Status, job.objectiveOf(got.Weights), want.Status, want.Objective)
				}
			}
		}
	}
}

// The target depends on the difference of two timestamps, which is 1e-8 of their size.
func TestNearlyEqualTimestampsAreToldApart(t *testing.T) {
	for _, l2 := range []float64{0, 1e-4} {
		for _, intercept := range []bool{true, false} {
			job := randomToy(9, plainSpec("auto", "squared", 0), 1, 2000)
			job.L2, job.Intercept, job.Tol = l2, intercept, 1e-4
			for _, row := range job.x[0] {
				row[0] = math.Round(1.7e9 + 1e7*row[0])
				row[1] = row[0] + math.Round(80*row[1])
				row[2] = math.Round(1e9 * row[2])
			}
			outcome, best := job.run(t), job.objectiveOf(job.ridge(t))
			// With no intercept to centre the columns by, float64 may not reach a proof.
			if converged := outcome.Status == objective.Converged; converged && outcome.Objective > best*(1+job.Tol) || intercept && !converged {
				t.Errorf("l2 %g, intercept %v: %s at %v, want %v", l2, intercept, outcome.Status, outcome.Objective, best)
			}
		}
	}
}

// Huge, separable values leave a penalised classifier a tiny optimum, which is not one of 0.
func TestATinyObjectiveIsNotTakenForZero(t *testing.T) {
	job := randomToy(11, plainSpec("auto", "squared-hinge", 3), 3, 40)
	job.Intercept, job.Tol = true, 1e-4
	for k, rows := range job.x {
		for i, row := range rows {
			row[7] = math.Copysign(1+math.Abs(row[7]), job.y[k][i]-0.5)
			kernel.Axpy(1e12, row, row)
		}
	}
	if outcome := job.run(t); outcome.Status == objective.Converged && !(outcome.Gap <= job.Tol) {
		t.Errorf("converged at %g with a gap of %g", outcome.Objective, outcome.Gap)
	}
}

func TestUnpenalisedLBFGSFindsANearlyCollinearPair(t *testing.T) {
	job := randomToy(10, plainSpec("lbfgs", "squared", 0), 1, 500)
	job.L2, job.Intercept, job.Tol = 0, true, 1e-4
	for _, row := range job.x[0] {
		row[1] = row[0] + 1e-6*row[1]
	}
	if outcome, best := job.run(t), job.objectiveOf(job.ridge(t)); outcome.Status != objective.Converged || outcome.Objective > best*(1+job.Tol) {
		t.Errorf("%s at %v, want %v", outcome.Status, outcome.Objective, best)
	}
}

// A codec that is too coarse is replaced by exact messages along the way, and no bound may suffer.
func TestBoundsHoldWhileTheBudgetRises(t *testing.T) {
	for seed := range uint64(12) {
		job := randomToy(seed, plainSpec("lbfgs", "hinge", 3), 3, 20)
		job.Codec = "sign"
		for _, row := range slices.Concat(job.x...) {
			row[5] *= 30
		}
		outcome := job.run(t)
		if job.verify(t, outcome, job.optimum(t).Objective); outcome.Status != objective.Converged {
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
				job, rounds := randomToy(5, spec, 4, 30), 0
				want := job.optimum(t).Objective
				job.around = func(_ comm.Message, exchange func() (comm.Message, error)) (comm.Message, error) {
					reply, err := exchange()
					if rounds++; rounds == lost {
						return comm.Message{}, comm.ErrNewEpoch
					}
					return reply, err
				}
				if got := job.run(t); got.Status != objective.Converged || got.Objective/want-1 > got.Gap {
					t.Errorf("%s, %s, round %d lost: %s at %v, want %v", name, loss, lost, got.Status, got.Objective, want)
				}
			}
		}
	}
}

func TestARunCutShortSaysHowFarItGot(t *testing.T) {
	job := randomToy(6, plainSpec("lbfgs", "logistic", 4), 4, 30)
	job.Intercept, job.Tol, job.MaxRounds = true, 1e-13, 9
	outcome := job.run(t)
	job.verify(t, outcome, job.optimum(t).Objective)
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
		spec := Spec{Problem: problem.Problem{Loss: c.loss, L2: 1e-4, L1: c.l1, Intercept: true, Features: 3000, Classes: 2}, Tol: 1e-4, Method: c.method}
		train := func(threads int) *Outcome {
			outcome, err := Run(t.Context(), Direct(NewWorker(rows, &spec, 0, WorkerOptions{Threads: threads})), &spec, Hooks{})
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
	var outcomes []*Outcome
	for _, bits := range []float64{64, 0} {
		spec := Spec{Problem: problem.Problem{Loss: "logistic", L1: 2e-3, Intercept: true, Features: 20_000, Classes: 2}, Tol: 1e-6, Workers: 1, Method: "auto", Bits: bits}
		group := comm.NewLocal([]comm.Worker{NewWorker(rows, &spec, 0, WorkerOptions{})}, comm.LocalOptions{})
		outcome, err := Run(t.Context(), group, &spec, Hooks{})
		if err != nil || outcome.Status != objective.Converged {
			t.Fatalf("at %v bits: %v, %v", bits, outcome, err)
		}
		outcomes = append(outcomes, outcome)
	}
	if exact, got := outcomes[0], outcomes[1]; got.Objective/exact.Objective-1 > got.Gap || got.Bytes >= exact.Bytes {
		t.Errorf("%v in %d bytes, against %v in %d", got.Objective, got.Bytes, exact.Objective, exact.Bytes)
	}
}

func TestLanesTrainEachClassAsOneThreadWould(t *testing.T) {
	rows := wideRows(t, 500, 400)
	for i := range rows.Y {
		rows.Y[i] += float64(2 * (i % 3))
	}
	spec := Spec{Problem: problem.Problem{Loss: "squared-hinge", L2: 1e-2, Intercept: true, Features: 400, Classes: 6}, Tol: 1e-8, Method: "auto"}
	var outcomes []*Outcome
	for _, threads := range []int{1, 4} {
		reports := 0
		hooks := Hooks{Progress: func(objective.Progress, func() []float64) { reports++ }}
		outcome, err := Run(t.Context(), Direct(NewWorker(rows, &spec, 0, WorkerOptions{Threads: threads})), &spec, hooks)
		if err != nil || outcome.Status != objective.Converged || outcome.Gap > spec.Tol || reports != outcome.Round {
			t.Fatalf("%d threads: %d reports, %+v, %v", threads, reports, outcome, err)
		}
		outcomes = append(outcomes, outcome)
	}
	if !slices.Equal(outcomes[0].Weights, outcomes[1].Weights) || outcomes[1].Round != spec.Classes {
		t.Errorf("the lanes took %d rounds, to %v in place of %v", outcomes[1].Round, outcomes[1].Objective, outcomes[0].Objective)
	}
}

func TestAPrivateWorkerSendsNoHessian(t *testing.T) {
	rows, spec := wideRows(t, 200, 100), plainSpec("auto", "logistic", 1)
	spec.Features = 100
	worker := NewWorker(rows, &spec, 0, WorkerOptions{MinRows: 50})
	group := comm.NewLocal([]comm.Worker{worker}, comm.LocalOptions{})
	if outcome, err := Run(t.Context(), group, &spec, Hooks{}); err != nil || outcome.Status != objective.Converged {
		t.Fatalf("%v, %v", outcome, err)
	}
	request := comm.Message{Op: opHessian, Scalars: []float64{0}, Vectors: []comm.Vector{{Values: []float64{0, 1}}}}
	if _, err := worker.Serve(t.Context(), request); err == nil || !strings.Contains(err.Error(), "fewer than 50 rows") {
		t.Errorf("a Hessian was not refused: %v", err)
	}
}

// FuzzServe feeds a worker requests of any op and shape. Each may fail, but none may panic.
func FuzzServe(f *testing.F) {
	rng := rand.New(rand.NewPCG(8, 8))
	for range 300 {
		script := make([]byte, 200)
		for k := range script {
			script[k] = byte(rng.Uint32())
		}
		f.Add(script)
	}
	var ops []uint8
	for op, handle := range handlers {
		if handle != nil {
			ops = append(ops, uint8(op))
		}
	}
	x, err := data.FromDense(4, 2, []float64{1, 2, 0, 1, -1, 0, 3, 1})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		next := func(n int) (choice int) {
			if len(script) > 0 {
				choice, script = int(script[0])%n, script[1:]
			}
			return choice
		}
		numbers := func(n int) (values []float64) {
			for range n {
				values = append(values, []float64{0, 1, 2, 1, 0.5, -1, 1e300, math.NaN()}[next(8)])
			}
			return values
		}
		spec := Spec{Problem: problem.Problem{Loss: []string{"logistic", "hinge"}[next(2)], L2: 1, Intercept: next(2) == 0, Features: 2, Classes: 2 + next(2)}, Workers: 1}
		worker := NewWorker(&data.Dataset{X: x, Y: []float64{0, 1, 1, 0}}, &spec, 0, WorkerOptions{Threads: 1})
		ctx, cancel := context.WithCancel(t.Context())
		cancel() // so that no request runs long
		for len(script) > 0 {
			request := comm.Message{Op: ops[next(len(ops))], Scalars: numbers(next(5))}
			for range next(3) {
				request.Vectors = append(request.Vectors, comm.Vector{Values: numbers([]int{3 * spec.Width(), 3, 1}[next(3)])})
			}
			if next(3) == 0 {
				request.Op += opConfigure
				request.Scalars = slices.Concat([]float64{4, 0, 0}, numbers(1), slices.Repeat([]float64{1}, spec.Classes), request.Scalars)
			}
			_, _ = Direct(worker).Round(ctx, request)
		}
	})
}
