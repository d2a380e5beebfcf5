package method

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

// What the root can ask. Other methods' files continue the list from 32.
const (
	opDescribe = iota
	opMoments
	opEvaluate
	opHessian
	opFlow
	opBalanced
	opScaled
	opRepair
	opAscend
	opCoCoA
	opConsensus
	opInteriorStart
	opInteriorSystem
	opInteriorStep

	// opConfigure is added to an op whose request starts with new settings; see [Worker.configure].
	opConfigure = 128
)

// The streams of the methods' shared pieces. Other methods' files continue the list from 32.
const (
	streamOther = iota // any exact vector; see numbered
	streamModel
	streamDual
	streamConsensus
	streamFirstOther
)

// numbered gives each of a message's other vectors a stream of its own, by its place.
func numbered(m comm.Message) comm.Message {
	for k := range m.Vectors {
		if id := &m.Vectors[k].Stream.ID; *id == streamOther {
			*id = streamFirstOther + uint8(k)
		}
	}
	return m
}

// A handler answers one kind of request. Each file fills in its own from init.
type handler func(w *Worker, ctx context.Context, request comm.Message) (comm.Message, error)

var handlers [opConfigure]handler

var errMalformed = errors.New("the request is malformed")

// WorkerOptions are the settings that belong to one worker, whatever the root asks.
type WorkerOptions struct {
	// Threads is 0 for all cores.
	Threads int
	// MinRows forbids a Hessian if any column is non-zero in fewer rows.
	MinRows int
	// AllFeatures makes the worker take part for features that it never sees, too.
	AllFeatures bool
	// Columns, if not nil, says that the rows have only these of the job's columns, rising, and no others.
	// It saves a copy, and does not go with AllFeatures.
	Columns []uint32
}

// Worker answers the root about one shard of the rows. Its vectors cover only its own features.
type Worker struct {
	spec    *Spec
	rank    int
	options WorkerOptions
	rows    *data.Dataset
	x       *data.Matrix // the rows' own columns
	own     []uint32     // their numbers in the job, and the intercept's; nil for all
	columns columns      // how shard.X differs from x

	shard    *solve.Shard
	hessians solve.Hessians
	private  bool // MinRows forbids a Hessian
	warm     bool // the dual variables may not be zero

	settings
	anchor     bool // the last model was one; see askAbout
	configured bool
	smoothing  solve.Smoothing
	// model is the last one received, and estimate this worker's part of the root's latest Dual.U.
	model, estimate []float64
	scratch         []float64
	finished        map[int][]float64 // the last models of earlier problems
	state           any               // the current method's; see stateOf
}

// NewWorker prepares a worker. Its rows have the job's columns and classes, and may be none.
// Later runs may use it again, with other penalties and tolerances.
func NewWorker(rows *data.Dataset, spec *Spec, rank int, options WorkerOptions) *Worker {
	if options.Threads <= 0 {
		options.Threads = runtime.GOMAXPROCS(0)
	}
	w := &Worker{spec: spec, rank: rank, options: options, rows: rows, x: rows.X}
	if spec.Workers > 0 && !options.AllFeatures {
		if w.own = options.Columns; w.own == nil {
			w.x, w.own = rows.X.Compact()
		}
		w.own = append(slices.Clip(w.own), uint32(spec.Features))
	}
	w.shard = solve.NewShard(w.x, spec.Width(), options.Threads)
	w.shard.Loss, w.shard.Y, w.shard.Offset = spec.NewLoss(), rows.Y, rows.Offset
	w.shard.Weight = kernel.Alloc[float64](rows.X.Rows)
	if spec.Classes > 0 && spec.Width() == 1 {
		w.shard.Y = kernel.Alloc[float64](rows.X.Rows)
	}
	w.hessians.Shard = w.shard
	return w
}

// Features implements [comm.Worker]. The intercept counts as the last feature.
func (w *Worker) Features() (total int, own []uint32) {
	if w.own == nil {
		w.own = make([]uint32, w.spec.Features+1)
		for j := range w.own {
			w.own[j] = uint32(j)
		}
	}
	return w.spec.Features + 1, w.own
}

// local returns the worker's column for one of the job's features, or -1.
func (w *Worker) local(feature int) int {
	if w.own == nil {
		return feature
	}
	if j, ok := slices.BinarySearch(w.own, uint32(feature)); ok {
		return j
	}
	return -1
}

// Serve implements [comm.Worker].
func (w *Worker) Serve(ctx context.Context, request comm.Message) (comm.Message, error) {
	if request.Op >= opConfigure {
		if err := w.configure(&request); err != nil {
			return comm.Message{}, err
		}
	}
	handle := handlers[request.Op]
	if handle == nil || !w.configured && request.Op != opDescribe {
		return comm.Message{}, fmt.Errorf("unexpected request %d", request.Op)
	}
	reply, err := handle(w, ctx, request)
	reply.Op = request.Op
	return numbered(reply), err
}

// anyLength stands for a length that expect does not check.
const anyLength = -1

// expect checks that a request has this many scalars, and vectors of these lengths.
func expect(request comm.Message, scalars int, lengths ...int) error {
	fits := func(v comm.Vector, n int) bool { return n == anyLength || len(v.Values) == n }
	if scalars != anyLength && len(request.Scalars) != scalars || !slices.EqualFunc(request.Vectors, lengths, fits) {
		return errMalformed
	}
	return nil
}

// isIndex reports whether x is one of 0 to n-1.
func isIndex(x float64, n int) bool { return x >= 0 && x < float64(n) && x == math.Trunc(x) }

// stateOf returns the worker's state for the current method, and whether it is new. It is dropped
// with each epoch, problem and change of method.
func stateOf[T any](w *Worker) (state *T, fresh bool) {
	state, ok := w.state.(*T)
	if !ok {
		state = new(T)
		w.state = state
	}
	return state, !ok
}

// vector returns a model's worth of zeros.
func (w *Worker) vector() []float64 { return kernel.Alloc[float64](w.shard.Size()) }

// penalised returns x without its intercepts.
func (w *Worker) penalised(x []float64) []float64 { return x[:len(x)-w.shard.Outputs] }

// clearDuals starts the dual variables again from zero.
func (w *Worker) clearDuals() {
	if w.warm {
		clear(w.shard.Dual)
	}
	w.warm = false
}

// State is what a worker loses in a restart. Any state is safe to start from: a stale one only costs rounds.
type State struct {
	// Problem is the class being trained against the rest, or 0.
	Problem int
	Duals   []float64
}

// State returns a copy of the worker's state. It must not be called during Serve.
func (w *Worker) State() State { return State{w.problem, slices.Clone(w.shard.Dual)} }

// Restore brings back a state, before a run.
func (w *Worker) Restore(state State) error {
	if len(state.Duals) != len(w.shard.Dual) || state.Problem < 0 || state.Problem >= w.spec.Parts() || !finite(state.Duals...) {
		return errors.New("the saved state does not belong to these rows")
	}
	w.problem, w.warm = state.Problem, true
	copy(w.shard.Dual, state.Duals)
	w.label()
	w.shard.Loss.Clip(w.shard.Y, w.shard.Dual)
	return nil
}

// Model returns the last models that the worker received, laid out as [Outcome].Weights with zeros for
// the features that it lacks, or nil if there was none.
func (w *Worker) Model() []float64 {
	if w.model == nil && w.finished == nil {
		return nil
	}
	outputs, width := w.spec.Outputs(), w.shard.Outputs
	total, own := w.Features()
	weights := make([]float64, total*outputs)
	for problem := range w.spec.Parts() {
		model := w.finished[problem]
		if problem == w.problem && w.model != nil {
			model = w.model
		}
		if model != nil {
			model = w.columns.original(slices.Clone(model), width)
			for j, feature := range own {
				copy(weights[int(feature)*outputs+problem:], model[j*width:][:width])
			}
		}
	}
	return weights
}

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
}

// Direct returns the group of one machine, which hands messages to its worker without encoding them.
func Direct(w *Worker) comm.Group { return direct{w} }

type direct struct{ worker *Worker }

func (direct) Size() int             { return 1 }
func (direct) Traffic() comm.Traffic { return comm.Traffic{} }

func (d direct) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	reply, err := d.worker.Serve(ctx, request)
	if err == nil && reply.Sent != nil {
		reply.Sent(&reply)
	}
	return reply, err
}
