package described

import (
	"math"
	"slices"
	"testing"

	vector "gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/certify/theory"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/method/firstorder"
	"github.com/laconic-ml/laconic/internal/method/methodtest"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

var methods = append(Methods(), Method("gd"))

// Where ef and ef21 keep their vectors. The memory is e or d, as it was when the round began.
const memoryAt, gradientAt, messageAt = 1, 2, 3

func (s *worker) current() []float64 { return s.registers[s.model()] }

// watch calls f after each round of a recursion, with the step and the workers' states.
func watch(job *methodtest.Toy, f func(step float64, states []*worker)) {
	job.Around = func(request comm.Message, exchange func() (comm.Message, error)) (comm.Message, error) {
		reply, err := exchange()
		if step, _, ok := modelOp.Decode(&job.Spec, request, reply); ok {
			var states []*worker
			for _, w := range job.Members {
				states = append(states, round.StateOf[worker](w))
			}
			f(step.Follow.Step, states)
		}
		return reply, err
	}
}

// topOne returns a least-squares job whose messages keep one coordinate. P is half the mean of the f_i in
// the examples below, so a step of 2 eta here is one of eta there.
func topOne(x [][][]float64, y [][]float64, l2 float64) *methodtest.Toy {
	spec := round.Spec{Problem: problem.Problem{Loss: "squared", Features: len(x[0][0]), L2: l2}, Tol: 1e-30, MaxRounds: 3000, Workers: len(x), Codec: "top-k", Bits: 0.1}
	return &methodtest.Toy{Methods: methods, Spec: spec, X: x, Y: y}
}

// f_i = |x - b_i|^2/2 for b = (3, 1) and (-3, 1): the largest coordinates of the gradients cancel.
func TestCGDNeverMovesOnCounterexampleA(t *testing.T) {
	for _, c := range []struct {
		method         string
		eta, low, high float64
	}{{"cgd", 0.1, 1, 1}, {"cgd", 0, 1, 1}, {"ef", 0.1, 0.09, 0.21}, {"ef", 0.01, 0.011, 0.019}, {"ef21", 0.1, 0, 1e-9}} {
		job := topOne([][][]float64{{{1, 0}, {0, 1}}, {{1, 0}, {0, 1}}}, [][]float64{{3, 1}, {-3, 1}}, 0)
		job.Method, job.Step = c.method, 2*c.eta
		var distances []float64
		watch(job, func(_ float64, s []*worker) {
			distances = append(distances, math.Hypot(s[0].current()[0], s[0].current()[1]-1))
		})
		outcome := job.Run(t)
		last := distances[len(distances)-50:]
		if slices.Min(last) < c.low || slices.Max(last) > c.high || outcome.Status == objective.Converged {
			t.Errorf("%s at %g: %s, from %g to %g away", c.method, c.eta, outcome.Status, slices.Min(last), slices.Max(last))
		}
	}
}

// f_i = <a_i, x>^2 + |x|^2/4: cgd multiplies x by 1 + 11 eta/6 each round, though the minimiser is shared.
func TestCGDDivergesOnCounterexampleB(t *testing.T) {
	tuning, _ := theory.Tune("ef", theory.Constants{Mu: 0.5, L: 34.5, Eps: 2.0 / 3})
	job := topOne([][][]float64{{{-3, 2, 2}}, {{2, -3, 2}}, {{2, 2, -3}}}, [][]float64{{0}, {0}, {0}}, 0.25)
	job.Init, job.Step = []float64{1, 1, 1, 0}, 2*tuning.Step
	for _, job.Method = range []string{"ef", "ef21"} {
		if outcome := job.Run(t); outcome.Objective > 1e-12 {
			t.Errorf("%s ended at %g", job.Method, outcome.Objective)
		}
	}
	job.Method = "cgd"
	if outcome := job.Run(t); outcome.Status != objective.Diverged || outcome.Objective != job.Trace[0] {
		t.Errorf("cgd: %s at %g", outcome.Status, outcome.Objective)
	}
	for i := 1; i < len(job.Trace); i++ {
		if got, want := math.Sqrt(job.Trace[i]/job.Trace[i-1]), 1+11*tuning.Step/6; math.Abs(got-want) > 1e-6 {
			t.Fatalf("round %d multiplied x by %v, want %v", i, got, want)
		}
	}
	job.Step = 0
	if outcome := job.Run(t); outcome.Status != objective.Diverged {
		t.Errorf("with the step search: %s", outcome.Status)
	}
}

// The worst case of ef is a quadratic, with the codec C(v) = 1.5 v.
func TestEFMeetsItsWorstCase(t *testing.T) {
	job := &methodtest.Toy{Methods: methods, Spec: round.Spec{Problem: problem.Problem{Loss: "squared", Features: 1}, Tol: 1e-9, Method: "ef", Step: 0.8}, Init: []float64{1, 0}}
	job.X, job.Y = [][][]float64{{{1}}}, [][]float64{{0}}
	job.Around = func(request comm.Message, _ func() (comm.Message, error)) (comm.Message, error) {
		reply, err := job.Members[0].Serve(t.Context(), request)
		if reply.Sent != nil {
			vector.Scale(1.5, reply.Vectors[0].Values)
			reply.Sent(&reply)
		}
		return reply, err
	}
	outcome := job.Run(t)
	if n := len(job.Trace); outcome.Status != objective.Diverged || math.Abs(job.Trace[n-1]/job.Trace[n-2]-1.29729068433) > 1e-10 {
		t.Errorf("%s, by a factor of %v", outcome.Status, job.Trace[n-1]/job.Trace[n-2])
	}
}

func TestEFLosesNothing(t *testing.T) {
	job := methodtest.Random(methods, 1, round.Spec{Problem: problem.Problem{Loss: "squared", Features: 20, L2: 0.1}, Tol: 1e-9, MaxRounds: 100, Workers: 3, Method: "ef", Codec: "top-k", Bits: 4, Step: 0.02}, 3, 30)
	job.AllFeatures = true
	path := make([]float64, 20) // the sum of all the steps that the gradients asked for
	watch(job, func(step float64, states []*worker) {
		got := slices.Clone(states[0].current()[:20])
		for _, s := range states {
			vector.AddScaled(got, -1.0/3, s.registers[memoryAt][:20])
		}
		if !vector.EqualApprox(got, path, 1e-6) {
			t.Fatalf("the model and the errors add up to %v, want %v", got, path)
		}
		for _, s := range states {
			vector.AddScaled(path, -step/3, s.registers[gradientAt][:20])
		}
	})
	job.Run(t)
}

// spectrum returns the least and the largest curvature of the mean squared loss on some rows.
func spectrum(rows [][]float64) (mu, l float64) {
	var gram mat.SymDense
	gram.SymOuterK(1/float64(len(rows)), mat.NewDense(len(rows), len(rows[0]), slices.Concat(rows...)).T())
	var eigen mat.EigenSym
	eigen.Factorize(&gram, false)
	return slices.Min(eigen.Values(nil)), slices.Max(eigen.Values(nil))
}

func TestEF21ContractsItsLyapunovFunction(t *testing.T) {
	for _, signed := range []bool{true, false} {
		job := methodtest.Random(methods, 2, round.Spec{Problem: problem.Problem{Loss: "squared", Features: 20, L2: 0.5}, Tol: 1e-9, MaxRounds: 400, Workers: 4, Method: "ef21", Codec: "top-k", Bits: 8, TheoryStep: true}, 4, 30)
		job.AllFeatures = true
		k := theory.Constants{Mu: job.L2, Eps: firstorder.Distortion(codecStream(&job.Spec), 21)}
		for _, rows := range job.X {
			for i := 0; !signed && i < 600; i++ {
				rows[i/20][i%20] = math.Abs(rows[i/20][i%20])
			}
			_, l := spectrum(rows)
			k.L = max(k.L, l+job.L2)
		}
		before, rounds := math.Inf(1), 0
		watch(job, func(step float64, states []*worker) {
			v, sum := 0.0, make([]float64, 20)
			for _, s := range states {
				g, d := s.registers[gradientAt][:20], vector.AddTo(make([]float64, 21), s.registers[memoryAt], s.registers[messageAt])
				v += math.Pow(vector.Distance(g, d[:20], 2), 2)
				vector.Add(sum, g)
			}
			v += math.Sqrt(k.Eps) / 4 * vector.Dot(sum, sum)
			tuning, _ := theory.Tune("ef21", k)
			if rate, _ := theory.Rate("ef21", k, step); v > rate*before || step > tuning.Step || step < 0.8*tuning.Step {
				t.Fatalf("V went from %g to %g, against a rate of %g; the step is %g, and the best %g", before, v, rate, step, tuning.Step)
			}
			before, rounds = v, rounds+1
		})
		if job.Run(t); rounds < 100 {
			t.Errorf("only %d rounds", rounds)
		}
	}
}

func TestStepSearchBeatsTheGuaranteedStep(t *testing.T) {
	job := methodtest.Random(methods, 3, round.Spec{Problem: problem.Problem{Loss: "logistic", Classes: 2, Features: 60, L2: 0.02}, Tol: 1e-4, Workers: 2, Method: "ef21", Codec: "top-k", Bits: 2}, 2, 100)
	searched := job.Run(t)
	job.TheoryStep = true
	if guaranteed := job.Run(t); searched.Status != objective.Converged || guaranteed.Status != objective.Converged || 10*searched.Round > guaranteed.Round {
		t.Errorf("%s in %d rounds, against %s in %d", searched.Status, searched.Round, guaranteed.Status, guaranteed.Round)
	}
}

func TestDGDDEFFollowsPlainDescentAtTheBestRate(t *testing.T) {
	const features, rounds = 256, 16
	job := methodtest.Random(methods, 4, round.Spec{Problem: problem.Problem{Loss: "squared", Features: features}, Tol: 1e-30, MaxRounds: rounds + 3, Workers: 1, Codec: "trellis"}, 1, 12*features)
	mu, l := spectrum(job.X[0])
	optimum := job.Optimum(t).Weights
	job.Step = 2 / (l + mu)
	var plain [][]float64
	watch(job, func(_ float64, s []*worker) { plain = append(plain, slices.Clone(s[0].current())) })
	job.Method, job.Bits = "gd", 64
	job.Run(t)

	job.Method = "dgd-def"
	for _, job.Bits = range []float64{0.5, 1, 2} {
		var distances []float64
		watch(job, func(_ float64, s []*worker) {
			if !vector.EqualApprox(s[0].point, plain[len(distances)], 1e-6) {
				t.Fatalf("at %g bits, round %d left the path of plain descent", job.Bits, len(distances))
			}
			distances = append(distances, vector.Distance(s[0].current(), optimum, 2))
		})
		job.Run(t)
		rate, bound := math.Pow(distances[rounds]/distances[0], 1.0/rounds), max((l-mu)/(l+mu), math.Exp2(-job.Bits))
		if rate > 1.08*bound {
			t.Errorf("at %g bits the rate is %.3f, and the bound %.3f", job.Bits, rate, bound)
		}
	}
}

func TestDGDDEFOnSeveralWorkersReachesTheOptimum(t *testing.T) {
	job := methodtest.Random(methods, 5, round.Spec{Problem: problem.Problem{Loss: "squared", Features: 40}, Tol: 1e-30, MaxRounds: 80, Workers: 4, Method: "dgd-def", Bits: 2}, 4, 150)
	rows := slices.Concat(job.X...)
	var optimum mat.VecDense
	if err := optimum.SolveVec(mat.NewDense(len(rows), 40, slices.Concat(rows...)), mat.NewVecDense(len(rows), slices.Concat(job.Y...))); err != nil {
		t.Fatal(err)
	}
	mu, l := spectrum(rows)
	job.Step, job.AllFeatures = 2/(l+mu), true
	distance := math.NaN()
	watch(job, func(_ float64, s []*worker) {
		distance = vector.Distance(s[0].current()[:40], optimum.RawVector().Data, 2)
	})
	if job.Run(t); !(distance < 1e-10) {
		t.Errorf("ended %g away", distance)
	}
}

// On well-conditioned least squares the guaranteed step is nearly the best, so a search has nothing to gain.
func TestStepSearchKeepsUpWithTheGuaranteedStep(t *testing.T) {
	job := methodtest.Random(methods, 6, round.Spec{Problem: problem.Problem{Loss: "squared", Features: 64, L2: 1e-3}, Tol: 1e-8, Workers: 1}, 1, 1280)
	for _, job.Method = range []string{"dgd-def", "ef21"} {
		for _, job.Bits = range []float64{1, 2, 4} {
			job.TheoryStep = false
			searched := job.Run(t)
			job.TheoryStep = true
			if guaranteed := job.Run(t); searched.Status != objective.Converged || float64(searched.Round) > 1.3*float64(guaranteed.Round) {
				t.Errorf("%s at %g bits: %s in %d rounds, against %d", job.Method, job.Bits, searched.Status, searched.Round, guaranteed.Round)
			}
		}
	}
}
