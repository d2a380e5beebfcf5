// Package methodtest gives the tests of the methods small jobs, whose objectives it works out from their
// definition.
package methodtest

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method/newton"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

// Toy is a small job whose rows the tests can work on directly.
type Toy struct {
	round.Spec
	// Methods holds the one that the job names.
	Methods []round.Method
	// X and Y hold each worker's rows and labels.
	X [][][]float64
	Y [][]float64

	Init        []float64
	AllFeatures bool
	// Masked needs AllFeatures.
	Masked bool
	// MinRows makes the workers keep the rules of a site.
	MinRows int
	// Around, if set, stands between the root and the group.
	Around  func(request comm.Message, exchange func() (comm.Message, error)) (comm.Message, error)
	Members []*round.Worker
	Trace   []float64 // the objective of each round that had one
}

// Random returns a job whose workers have different rows, and each lack one feature.
func Random(methods []round.Method, seed uint64, spec round.Spec, shards, rows int) *Toy {
	rng := rand.New(rand.NewPCG(seed, 0))
	job := &Toy{Spec: spec, Methods: methods, X: make([][][]float64, shards), Y: make([][]float64, shards)}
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
			job.X[k], job.Y[k] = append(job.X[k], row), append(job.Y[k], y)
		}
	}
	return job
}

type toyGroup struct {
	comm.Group
	job *Toy
}

func (g toyGroup) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	return g.job.Around(request, func() (comm.Message, error) { return g.Group.Round(ctx, request) })
}

// Run trains on the workers or, if the job has none, on all their rows together.
func (job *Toy) Run(t *testing.T) *round.Outcome {
	t.Helper()
	x, y := job.X, job.Y
	if job.Workers == 0 {
		x, y = [][][]float64{slices.Concat(x...)}, [][]float64{slices.Concat(y...)}
	}
	job.Positive, job.Members, job.Trace = min(job.Classes, 1), nil, nil
	var workers []comm.Worker
	for k := range x {
		matrix, err := data.FromDense(len(x[k]), job.Features, slices.Concat(x[k]...))
		if err != nil {
			t.Fatal(err)
		}
		options := round.WorkerOptions{Threads: 1, AllFeatures: job.AllFeatures, MinRows: job.MinRows}
		w := round.NewWorker(&data.Dataset{X: matrix, Y: y[k]}, &job.Spec, job.method(), k, options)
		workers, job.Members = append(workers, w), append(job.Members, w)
	}
	group := round.Direct(job.Members[0])
	if job.Workers > 0 {
		group = comm.NewLocal(workers, comm.LocalOptions{Threads: 1, Masked: job.Masked})
	}
	if job.Around != nil {
		group = toyGroup{group, job}
	}
	outcome, err := round.Train(t.Context(), group, &job.Spec, job.method(), round.Hooks{Init: job.Init, Progress: func(p objective.Progress, _ func() []float64) {
		if !math.IsNaN(p.Objective) {
			job.Trace = append(job.Trace, p.Objective)
		}
	}})
	if err != nil {
		t.Fatalf("%+v: %v", job.Spec, err)
	}
	return outcome
}

// ObjectiveOf works out P from its definition.
func (job *Toy) ObjectiveOf(w []float64) (p float64) {
	outputs, rows, labels := job.Outputs(), slices.Concat(job.X...), slices.Concat(job.Y...)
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

// Optimum solves the job on one machine, to a tight tolerance.
func (job *Toy) Optimum(t *testing.T) *round.Outcome {
	alone := *job
	alone.Methods = newton.Methods
	alone.Method, alone.Codec, alone.Bits, alone.Workers, alone.MaxRounds, alone.Tol = "newton", "auto", 0, 0, 0, 1e-11
	alone.Step, alone.TheoryStep, alone.LocalSteps, alone.Around = 0, false, 0, nil
	return alone.Run(t)
}

// Verify checks an outcome's objective and gap, and returns its true error.
func (job *Toy) Verify(t *testing.T, outcome *round.Outcome, optimum float64) float64 {
	t.Helper()
	p := job.ObjectiveOf(outcome.Weights)
	if math.Abs(p/outcome.Objective-1) > 1e-12 || p/optimum-1 > outcome.Gap || outcome.Status == objective.Converged && outcome.Gap > job.Tol {
		t.Errorf("%+v: %s with objective %v and gap %g, but P is %v and its error %g", job.Spec, outcome.Status, outcome.Objective, outcome.Gap, p, p/optimum-1)
	}
	return p/optimum - 1
}

func (job *Toy) method() *round.Method {
	return &job.Methods[slices.IndexFunc(job.Methods, func(m round.Method) bool { return m.Name == job.Method })]
}

// Refusal says why the job's method cannot handle it, or returns "".
func (job *Toy) Refusal() string {
	if refuses := job.method().Refuses; refuses != nil {
		return refuses(&job.Spec)
	}
	return ""
}

// Ridge returns the closed form of a least-squares job's model, with the intercept last.
func (job *Toy) Ridge(t *testing.T) []float64 {
	rows, y, d := slices.Concat(job.X...), slices.Concat(job.Y...), job.Features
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
