package method

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/tile"
	"github.com/laconic-ml/laconic/objective"
)

// Hooks connect a run to its caller.
type Hooks struct {
	// Init is a model to start from, laid out as [Outcome].Weights, or nil.
	Init []float64
	// Progress, if set, is called after each round. Best returns a copy of the best model so far.
	Progress func(p objective.Progress, best func() []float64)
}

// stop is the error that ends a method's loop when nothing has gone wrong.
type stop objective.Status

func (s stop) Error() string { return string(s) }

// grace is how long a cancelled run has to finish its round and prove what it can.
const grace = time.Second

// run is the root of one job.
type run struct {
	// cancelled ends when the caller's context does, and ctx a little later.
	cancelled, ctx context.Context
	group          comm.Group
	spec           *Spec
	hooks          Hooks
	name           string // of the method at work

	survey
	penalty problem.Penalty
	columns columns

	settings
	unsent   bool // the workers do not have the settings yet
	anchored bool // the model stream has carried a model of this problem
	outgoing []float64
	incoming []float64
	assessed []float64

	records []record // one for each problem
	proof
	standardErrors []float64
	steps          *Steps

	// current is the objective of the latest model, and models counts the models evaluated.
	current    float64
	models     int
	unreported bool
	closing    bool
}

// record is the best model of one problem, and the best bound on its optimum.
type record struct {
	weights          []float64 // nil for zeros
	objective, lower float64
	solved           bool
}

// Run trains on a group and returns the best model found. Running out of time or rounds, or a
// cancelled context, is a status and not an error. If the group fails, Run returns its error, with the
// best model if there is one.
func Run(ctx context.Context, group comm.Group, spec *Spec, hooks Hooks) (*Outcome, error) {
	if err := Check(spec); err != nil {
		return nil, err
	}
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()

	r := &run{cancelled: ctx, ctx: patient, group: group, spec: spec, hooks: hooks, name: spec.Method, current: math.NaN()}
	r.records, r.estimate = make([]record, spec.Parts()), math.Inf(-1)
	for problem := range r.records {
		r.records[problem].objective = math.NaN()
		if hooks.Init != nil {
			r.records[problem].weights = r.vector()
			for k := range r.size() {
				r.records[problem].weights[k] = hooks.Init[k*len(r.records)+problem]
			}
		}
	}
	err := r.epoch()
	for errors.Is(err, comm.ErrNewEpoch) {
		err = r.epoch()
	}
	var status stop
	if !errors.As(err, &status) && ctx.Err() != nil {
		err, status = nil, r.interruption()
	}
	if status != "" {
		err = nil
	}
	r.report()
	if err != nil && r.models == 0 {
		return nil, err
	}
	outcome := &Outcome{
		Progress: r.progress(r.record().objective), Status: objective.Status(status), Weights: r.best(),
		StandardErrors: r.standardErrors, Steps: r.steps, Rows: int64(r.rows), N: r.n, L2: r.penalty.L2,
	}
	if outcome.Gap <= spec.Tol {
		outcome.Status = objective.Converged
	}
	return outcome, err
}

// epoch sets the workers up and solves the problems that are left. It always returns an error, which
// is a stop if all went well.
func (r *run) epoch() error {
	m, _ := lookup(r.spec.Method)
	if err := r.setUp(m); err != nil {
		return err
	}
	if lanes := r.lanes(); lanes > 1 {
		return r.solveInLanes(m, lanes)
	}
	return r.solveProblems(m, func() {})
}

// solveProblems calls finished after each problem, solved or not.
func (r *run) solveProblems(m method, finished func()) error {
	result := stop(objective.Converged)
	for problem := range r.records {
		if r.records[problem].solved {
			continue
		}
		r.begin(problem)
		var status stop
		if err := m.solve(r, r.start()); !errors.As(err, &status) {
			return err
		}
		if r.record().solved = status == stop(objective.Converged); !r.record().solved {
			r.close()
			result = status
		}
		finished()
		switch objective.Status(status) {
		case objective.MaxRounds, objective.MaxTime, objective.Interrupted:
			return status
		}
	}
	return result
}

// begin turns to a problem.
func (r *run) begin(problem int) {
	r.report()
	r.problem, r.anchored, r.current = problem, false, r.records[problem].objective
	r.proof = proof{estimate: math.Inf(-1), patience: defaultPatience}
	r.setBits(0)
}

func (r *run) record() *record { return &r.records[r.problem] }

// size returns the length of one problem's model.
func (r *run) size() int { return (r.spec.Features + 1) * r.spec.Width() }

// vector returns a model's worth of zeros.
func (r *run) vector() []float64 { return kernel.Alloc[float64](r.size()) }

// split returns the weights and the intercepts of a model-sized vector.
func (r *run) split(x []float64) (weights, intercepts []float64) {
	return x[:len(x)-r.spec.Width()], x[len(x)-r.spec.Width():]
}

// warm reports whether the current problem starts from a model that the caller gave or the run found.
func (r *run) warm() bool { return r.record().weights != nil }

// start returns a copy of the current problem's best model or, without one, the best constant.
func (r *run) start() []float64 {
	w := r.vector()
	_, intercepts := r.split(w)
	if copy(w, r.record().weights); !r.spec.Intercept {
		clear(intercepts)
	} else if !r.warm() {
		r.constant(intercepts)
	}
	return w
}

// best returns the best model, laid out as Outcome.Weights.
func (r *run) best() []float64 {
	width, outputs := r.spec.Width(), r.spec.Outputs()
	weights := kernel.Alloc[float64]((r.spec.Features + 1) * outputs)
	if outputs == width {
		copy(weights, r.records[0].weights)
		return r.columns.original(weights, width)
	}
	for problem, record := range r.records {
		if record.weights != nil {
			tile.Restride(weights[problem:], outputs, r.columns.original(slices.Clone(record.weights), 1), 1, 1)
		}
	}
	return weights
}

// round is one exchange with the workers. It stops the run when a limit has been reached.
func (r *run) round(request comm.Message) (comm.Message, error) {
	if r.models > 0 && !r.closing {
		if r.cancelled.Err() != nil {
			return comm.Message{}, r.interruption()
		}
		if r.roundsLeft() <= r.closingRounds() {
			return comm.Message{}, stop(objective.MaxRounds)
		}
	}
	if r.spec.Workers > 0 || !r.closing { // on one machine, a proof belongs to its model's round
		r.report()
	}
	if r.unsent && request.Op != opDescribe {
		request, r.unsent = r.withSettings(request), false
	}
	reply, err := r.group.Round(r.ctx, numbered(request))
	r.unreported = r.unreported || r.spec.Workers > 0 && err == nil
	return reply, err
}

// ask is round for a reply of a known shape; see [expect].
func (r *run) ask(request comm.Message, scalars int, lengths ...int) (comm.Message, error) {
	reply, err := r.round(request)
	if err == nil && expect(reply, scalars, lengths...) != nil {
		err = errors.New("the workers' reply is malformed")
	}
	return reply, err
}

func (r *run) interruption() stop {
	if errors.Is(r.cancelled.Err(), context.DeadlineExceeded) {
		return stop(objective.MaxTime)
	}
	return stop(objective.Interrupted)
}

// rounds counts the exchanges so far or, on one machine, the models evaluated.
func (r *run) rounds() int {
	if r.spec.Workers == 0 {
		return r.models
	}
	return r.group.Traffic().Rounds
}

func (r *run) roundsLeft() int {
	if r.spec.MaxRounds == 0 {
		return math.MaxInt
	}
	return r.spec.MaxRounds - r.rounds()
}

// report tells the caller of the last round, once all that it shows has been worked out.
func (r *run) report() {
	if r.unreported && r.hooks.Progress != nil {
		r.hooks.Progress(r.progress(r.current), r.best)
	}
	r.unreported = false
}

// progress describes the model made of the other problems' best and one of this objective.
func (r *run) progress(total float64) objective.Progress {
	lower := r.record().lower
	estimate := max(lower, r.estimate)
	for problem, record := range r.records {
		if problem != r.problem {
			total, lower, estimate = total+record.objective, lower+record.lower, estimate+record.lower
		}
	}
	traffic := r.group.Traffic()
	return objective.Progress{
		Method: r.name, Round: r.rounds(), Bytes: traffic.Bytes, LinkSeconds: traffic.LinkSeconds,
		Objective: total, Gap: r.gap(total, lower), Estimate: r.gap(total, estimate),
	}
}
