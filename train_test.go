package laconic

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/job"
	"github.com/laconic-ml/laconic/objective"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// noisyPlane returns Gaussian rows, and targets that depend on the first three columns.
func noisyPlane(n, d int) (x, y []float64) {
	random := rand.New(rand.NewPCG(uint64(n), uint64(d)))
	for i := range n {
		for range d {
			x = append(x, random.NormFloat64())
		}
		y = append(y, 2*x[i*d]-x[i*d+1]+0.5*x[i*d+2]+0.7+random.NormFloat64())
	}
	return x, y
}

func planeRegression(n, d int) *data.Dataset {
	x, y := noisyPlane(n, d)
	return must(data.NewRegression(must(data.FromDense(n, d, x)), y))
}

// planeClasses cuts the targets into the classes a, b and so on.
func planeClasses(n, d int, cuts ...float64) *data.Dataset {
	x, y := noisyPlane(n, d)
	labels := make([]string, n)
	for i := range y {
		class, _ := slices.BinarySearch(cuts, y[i])
		labels[i] = string(rune('a' + class))
	}
	return must(data.NewClassification(must(data.FromDense(n, d, x)), labels))
}

func converged(t *testing.T, rows *data.Dataset, o Options) *Result {
	t.Helper()
	result, err := Train(t.Context(), rows, o)
	if err != nil || !result.Converged() {
		t.Fatalf("got %+v, %v", result, err)
	}
	return result
}

func wantWeights(t *testing.T, got, want []float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-4) {
		t.Errorf("weights %v, want %v", got, want)
	}
}

// ridge solves the normal equations, with the intercept last and unpenalised.
func ridge(x, y []float64, l2 float64) []float64 {
	n, d := len(y), len(x)/len(y)
	var design, gram mat.Dense
	design.Augment(mat.NewDense(n, d, x), mat.NewDense(n, 1, slices.Repeat([]float64{1}, n)))
	gram.Mul(design.T(), &design)
	for j := range d {
		gram.Set(j, j, gram.At(j, j)+l2*float64(n))
	}
	var moment, weights mat.VecDense
	moment.MulVec(design.T(), mat.NewVecDense(n, y))
	must(0, weights.SolveVec(&gram, &moment))
	return weights.RawVector().Data
}

func TestPenaltiesMeanWhatTheySay(t *testing.T) {
	x, y := noisyPlane(50, 4)
	for _, c := range []struct {
		options Options
		l2      float64
	}{
		{Options{}, 1.0 / 50},
		{Options{L2: 0.3}, 0.3},
		{Options{C: 0.1}, 0.2},
		{Options{Unpenalized: true}, 0},
		{Options{L2: 0.3, Workers: 3}, 0.3},
		{Options{L2: 0.3, Workers: 64, Split: "contiguous", Bits: 64}, 0.3},
	} {
		c.options.Loss, c.options.Tol = "squared", 1e-10
		m := converged(t, planeRegression(50, 4), c.options).Model
		wantWeights(t, m.Weights, ridge(x, y, c.l2))
		if math.Abs(m.L2-c.l2) > 1e-15 {
			t.Errorf("%+v: l2 is %v, want %v", c.options, m.L2, c.l2)
		}
	}
	if m := converged(t, planeRegression(50, 4), Options{Loss: "squared", L1: 0.1}).Model; m.L2 != 0 {
		t.Errorf("l1 alone gave l2 = %v", m.L2)
	}
}

func TestPositiveNegatesTheWeights(t *testing.T) {
	rows := planeClasses(80, 4, 0)
	usual := converged(t, rows, Options{Tol: 1e-10}).Model
	other := converged(t, rows, Options{Tol: 1e-10, Positive: "a"}).Model
	if usual.Weights[0] <= 0 || !slices.Equal(must(usual.Labels(rows)), must(other.Labels(rows))) {
		t.Error("the predictions differ, or b is not positive by default")
	}
	floats.Scale(-1, other.Weights)
	wantWeights(t, other.Weights, usual.Weights)
}

func TestClassWeightsRepeatRows(t *testing.T) {
	rows := planeClasses(60, 4, -1, 2)
	var repeated []int
	for i, class := range rows.Y {
		repeated = append(repeated, slices.Repeat([]int{i}, []int{1, 3, 2}[int(class)])...)
	}
	weighted := converged(t, rows, Options{Tol: 1e-10, ClassWeights: map[string]float64{"b": 3, "c": 2}})
	if want := converged(t, rows.Select(repeated), Options{Tol: 1e-10}).Objective; math.Abs(weighted.Objective-want) > 1e-9 {
		t.Errorf("objective %v, want %v", weighted.Objective, want)
	}
}

func TestInitOfOtherClassesIsRefused(t *testing.T) {
	rows := planeClasses(80, 4, 0)
	init := converged(t, rows, Options{Positive: "a"}).Model
	if _, err := Train(t.Context(), planeClasses(80, 4, 0, 1), Options{Init: init}); !errors.Is(err, ErrOptions) {
		t.Errorf("other classes gave %v", err)
	}
}

func TestSameSeedSameFile(t *testing.T) {
	rows := planeClasses(300, 8, 0)
	for _, o := range []Options{{Loss: "hinge", Seed: 3}, {Workers: 4, Seed: 3}} {
		first, second := converged(t, rows, o).Model, converged(t, rows, o).Model
		if !bytes.Equal(must(first.MarshalBinary()), must(second.MarshalBinary())) {
			t.Errorf("%+v gave two models", o)
		}
	}
}

func TestEarlyEndsKeepAModel(t *testing.T) {
	rows := planeClasses(200, 6, 0)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for want, o := range map[objective.Status]Options{
		objective.MaxRounds:   {MaxRounds: 3},
		objective.MaxTime:     {MaxTime: time.Nanosecond},
		objective.Interrupted: {Progress: func(Progress) { cancel() }},
	} {
		o.Tol, o.Workers, o.Method = 1e-12, 2, "lbfgs"
		run := t.Context()
		if want == objective.Interrupted {
			run = ctx
		}
		result, err := Train(run, rows, o)
		if err != nil || result.Status != want {
			t.Fatalf("got %+v, %v; want %s", result, err, want)
		}
		if _, err := result.Model.MarshalBinary(); err != nil {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, o := range map[string]Options{
		"choose from logistic":       {Loss: "log"},
		"unknown --method":           {Method: "magic"},
		"unknown --codec":            {Codec: "zip"},
		"--l2 must be finite":        {L2: math.NaN()},
		"--l1 must be finite":        {L1: math.Inf(1)},
		"--threads must":             {Threads: -1},
		"not both":                   {L2: 1, C: 1},
		"--bits is 20":               {Workers: 2, Bits: 20},
		"the limit is":               {Workers: job.MaxWorkers + 1},
		"--epsilon is for":           {Epsilon: new(0.0)},
		"--huber-delta is for":       {HuberDelta: 2},
		"are for classifiers":        {Loss: "squared", Balanced: true},
		"labels were read as class":  {Loss: "squared"},
		"but the classes are a, b":   {Positive: "c"},
		"--class-weight names":       {ClassWeights: map[string]float64{"c": 1}},
		"--class-weight of a must":   {ClassWeights: map[string]float64{"a": -1}},
		"needs --workers":            {Split: "random"},
		"a file for each of the 2":   {Split: "files", Workers: 2},
		"an unpenalised fit takes n": {Unpenalized: true, L1: 1},
	} {
		_, err := Train(t.Context(), planeClasses(20, 3, 0), o)
		if !errors.Is(err, ErrOptions) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
