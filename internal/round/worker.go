package round

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

// WorkerOptions are the settings that belong to one worker, whatever the root asks.
type WorkerOptions struct {
	// Threads is 0 for all cores.
	Threads int
	// MinRows forbids sums over a sample of the rows, or over fewer local steps or groups.
	MinRows int
	// NoHessians is for rows so few that a Hessian could be solved for them.
	NoHessians bool
	// AllFeatures makes the worker take part for features that it never sees, too.
	AllFeatures bool
	// Columns, if not nil, says that the rows have only these of the job's columns, rising, and no others.
	// It saves a copy, and does not go with AllFeatures.
	Columns []uint32
}

// Worker answers the root about one shard of the rows. Its vectors cover only its own features.
type Worker struct {
	holding
	shard   *solve.Shard
	columns columns // how shard.X differs from x

	settings   settings
	configured bool
	models     models
	// u is that of the last pass, and share is this worker's part of the U that the root last assessed.
	u, share []float64
	// warm says that the dual variables may not be zero.
	warm     bool
	onceSent func()
	void     bool
	served   Handler

	// The rest is the state of the requests that go on from one round to the next.
	hessians  hessians
	smoothing solve.Smoothing
	precise   *solve.Precise
	state     any
}

// holding is what a worker is given, and keeps from run to run.
type holding struct {
	spec    *Spec
	rank    int
	options WorkerOptions
	ops     []Handler
	rows    *data.Dataset
	x       *data.Matrix // the rows' own columns
	own     []uint32     // their numbers in the job, and the intercept's; nil for all
	totals  *totals      // nil until they are first asked for
}

// models are the last that a worker received.
type models struct {
	current []float64
	// anchor says that the current one started its stream afresh.
	anchor bool
	// earlier holds the last model of each part that is done with.
	earlier map[int][]float64
}

func (m *models) finish(part int) {
	if m.current == nil {
		return
	}
	if m.earlier == nil {
		m.earlier = map[int][]float64{}
	}
	m.earlier[part], m.current = m.current, nil
}

// CommonOps lists the requests that a worker answers under every method.
func CommonOps() []Handler {
	return []Handler{
		describeOp, locateOp, momentsOp, evaluateOp, hessianOp, multiplyOp, flowOp, certifyOp, scaledOp, preciseOp, lossOp,
		separationOp, informationOp, groupsOp, influenceOp,
	}
}

// NewWorker prepares a worker for a method. Its rows have the job's columns and classes, and may be none.
// Later runs may use it again, with other penalties and tolerances.
func NewWorker(rows *data.Dataset, spec *Spec, m *Method, rank int, options WorkerOptions) *Worker {
	if options.Threads <= 0 {
		options.Threads = runtime.GOMAXPROCS(0)
	}
	w := &Worker{holding: holding{spec: spec, rank: rank, options: options, ops: append(CommonOps(), m.Ops...), rows: rows, x: rows.X}}
	if !spec.Costs().Free && !options.AllFeatures {
		w.own = options.Columns
		if w.own == nil {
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

func (w *Worker) dimensions() dimensions { return dimensions{w.x.Cols + 1, w.shard.Outputs} }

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
	if request.Op >= withSettings {
		if err := w.configure(&request); err != nil {
			return comm.Message{}, err
		}
	}
	at := slices.IndexFunc(w.ops, func(op Handler) bool { return op.Code() == request.Op })
	if at < 0 || (!w.configured && request.Op != codeDescribe) {
		return comm.Message{}, fmt.Errorf("unexpected request %d", request.Op)
	}
	if request.Op != codePrecise {
		w.precise = nil
	}
	w.hessians.inReply, w.served = false, w.ops[at]
	return w.served.answer(ctx, w, request)
}

// LastReply says in a few words what the last reply held.
func (w *Worker) LastReply() string {
	switch {
	case w.served == nil:
		return ""
	case w.hessians.inReply && w.served.Code() != codeHessian:
		return w.served.Name() + ", with a Hessian"
	}
	return w.served.Name()
}

// Peer implements [comm.Gossiper], for the methods whose state has a protocol.
func (w *Worker) Peer() comm.Peer {
	if gossiper, ok := w.state.(interface{ Peer() comm.Peer }); ok {
		return gossiper.Peer()
	}
	return nil
}

// StateOf returns the worker's state for the method at work, or nil if it has none of that type. A state is
// dropped with each epoch, part and change of the settings.
func StateOf[T any](w *Worker) *T {
	state, _ := w.state.(*T)
	return state
}

// Keep makes state the worker's state for the method at work.
func Keep[T any](w *Worker, state *T) *T {
	w.state = state
	return state
}

// Spec returns the job.
func (w *Worker) Spec() *Spec { return w.spec }

// Rank returns the worker's number, from 0.
func (w *Worker) Rank() int { return w.rank }

// Shard returns the worker's rows and dual variables. A method that changes those calls [Worker.Warm].
func (w *Worker) Shard() *solve.Shard { return w.shard }

// Penalty returns the run's penalty.
func (w *Worker) Penalty() problem.Penalty { return w.settings.penalty }

// Scale returns the run's scale for the worker's features, or nil.
func (w *Worker) Scale() *Scale { return w.settings.scale }

// Vector returns a model's worth of zeros.
func (w *Worker) Vector() []float64 { return kernel.Alloc[float64](w.shard.Size()) }

// Weights returns a model-sized vector without its intercepts.
func (w *Worker) Weights(x []float64) []float64 { return x[:len(x)-w.shard.Outputs] }

// DropIntercepts sets a model-sized vector's intercepts to 0, if the problem has none.
func (w *Worker) DropIntercepts(x []float64) {
	if !w.spec.Intercept {
		clear(x[len(w.Weights(x)):])
	}
}

// Model returns the model that the worker last received. A method that works out the root's model from
// what it received, in the same way as the root, overwrites it with that.
func (w *Worker) Model() []float64 {
	if w.models.current == nil {
		w.models.current = w.Vector()
	}
	return w.models.current
}

// Share returns this worker's part of the U that the root will assess. A method whose root works out U for
// itself keeps this up to date, so that a proof need send only the distance from it.
func (w *Worker) Share() []float64 {
	if w.share == nil {
		w.share = w.Vector()
	}
	return w.share
}

// NewAscent returns a solver for dual coordinate ascent on the worker's rows, with its own random order.
func (w *Worker) NewAscent() *solve.Ascent {
	return solve.NewAscent(w.shard, w.spec.Seed, uint64(w.rank))
}

// Warm notes that the dual variables are about to change, and reports whether they may already be other
// than zero.
func (w *Worker) Warm() (was bool) {
	was, w.warm = w.warm, true
	return was
}

// ClearDuals starts the dual variables again from zero.
func (w *Worker) ClearDuals() {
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
func (w *Worker) State() State { return State{w.settings.part, slices.Clone(w.shard.Dual)} }

// Restore brings back a state, before a run.
func (w *Worker) Restore(state State) error {
	if len(state.Duals) != len(w.shard.Dual) || state.Problem < 0 || state.Problem >= w.spec.Parts() || !kernel.AllFinite(state.Duals...) {
		return errors.New("the saved state does not belong to these rows")
	}
	w.settings.part, w.warm = state.Problem, true
	copy(w.shard.Dual, state.Duals)
	w.label()
	w.shard.Loss.Clip(w.shard.Y, w.shard.Dual)
	return nil
}

// LastModel returns the last models that the worker received, laid out as [Outcome].Weights with zeros for
// the features that it lacks, or nil if there was none.
func (w *Worker) LastModel() []float64 {
	if w.models.current == nil && w.models.earlier == nil {
		return nil
	}
	outputs, width := w.spec.Outputs(), w.shard.Outputs
	total, own := w.Features()
	weights := make([]float64, total*outputs)
	for part := range w.spec.Parts() {
		model := w.models.earlier[part]
		if part == w.settings.part && w.models.current != nil {
			model = w.models.current
		}
		if model != nil {
			model = w.columns.original(slices.Clone(model), width)
			for j, feature := range own {
				copy(weights[int(feature)*outputs+part:], model[j*width:][:width])
			}
		}
	}
	return weights
}
