package round

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/objective"
)

// Stop is the error that ends a method's loop when nothing has gone wrong.
type Stop objective.Status

func (s Stop) Error() string { return string(s) }

// The reasons to stop. A method gives up through [Run.Stall], and may itself return Diverged or NoOptimum.
const (
	Converged   = Stop(objective.Converged)
	Stalled     = Stop(objective.Stalled)
	Diverged    = Stop(objective.Diverged)
	NoOptimum   = Stop(objective.NoOptimum)
	MaxRounds   = Stop(objective.MaxRounds)
	maxTime     = Stop(objective.MaxTime)
	interrupted = Stop(objective.Interrupted)
)

// grace is how long a cancelled run has to finish its round and prove what it can.
const grace = time.Second

// Run is the root of one job, as a method sees it.
type Run struct {
	spec *Spec
	link link

	survey  Survey
	columns columns
	checker proof.Checker
	// compensated says that the workers take compensated sums: see [Run.Compensate].
	compensated bool

	settings settings
	unsent   bool // the workers do not have the settings yet
	streams  streams

	ledger   ledger
	watch    watch
	findings Findings
}

func newRun(cancelled, patient context.Context, group comm.Group, spec *Spec, hooks Hooks) *Run {
	r := &Run{spec: spec, link: link{group: group, cancelled: cancelled, ctx: patient, progress: hooks.Progress}}
	r.checker.Problem = &spec.Problem
	r.ledger = newLedger(spec, hooks.Init)
	r.watch = newWatch()
	return r
}

// Train runs a method on a group, and returns the best model found. Running out of time or rounds, or a
// cancelled context, is a status and not an error. If the group fails, Train returns its error, with the
// best model if there is one.
func Train(ctx context.Context, group comm.Group, spec *Spec, m *Method, hooks Hooks) (*Outcome, error) {
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()

	r := newRun(ctx, patient, group, spec, hooks)
	err := r.epoch(m)
	for errors.Is(err, comm.ErrNewEpoch) {
		err = r.epoch(m)
	}
	status, stopped := errors.AsType[Stop](err)
	if stopped {
		err = nil
	} else if ctx.Err() != nil {
		err, status = nil, r.link.interruption()
	}
	r.report()
	if err != nil && r.ledger.models == 0 {
		return nil, err
	}
	outcome := &Outcome{
		Progress: r.progress(r.record().objective), Status: objective.Status(status), Weights: r.best(),
		Rows: int64(r.survey.Rows), N: r.settings.n, L2: r.settings.penalty.L2, Parameters: r.spec.Parameters, Findings: r.findings,
	}
	outcome.Spreads, outcome.Delivered = r.spreads(), r.deliveredBest()
	if outcome.Gap <= spec.Tol && r.resolved(spec.Tol) {
		outcome.Status = objective.Converged
	}
	return outcome, err
}

// epoch sets the workers up and solves the parts that are left. It always returns an error, which is a
// Stop if all went well.
func (r *Run) epoch(m *Method) error {
	if err := r.setUp(m); err != nil {
		return err
	}
	if count := r.sideBySide(m); count > 1 {
		return r.solveSideBySide(m, count)
	}
	return r.solveParts(m, func() {})
}

// solveParts calls finished after each part, solved or not.
func (r *Run) solveParts(m *Method, finished func()) error {
	result := Converged
	for part := range r.ledger.records {
		if r.ledger.records[part].solved {
			continue
		}
		r.begin(part)
		err := m.Solve(r, r.Start())
		status, stopped := errors.AsType[Stop](err)
		if !stopped {
			return err
		}
		r.record().solved = status == Converged
		if status != Converged {
			r.proveWhatWeCan()
			result = status
		}
		r.settleObjective()
		finished()
		if status == MaxRounds || status == maxTime || status == interrupted {
			return status
		}
	}
	return result
}

// begin turns to a part of the problem.
func (r *Run) begin(part int) {
	r.report()
	r.settings.part, r.streams.anchored = part, false
	r.ledger.current = r.record().objective
	r.watch = newWatch()
	r.SetBits(0)
}

// Handover prepares the run for another method, and returns the model for that to start from.
func (r *Run) Handover() []float64 {
	r.streams.anchored = false
	return r.Start()
}

// Spec returns the job.
func (r *Run) Spec() *Spec { return r.spec }

// Costs returns what it costs to talk to the workers.
func (r *Run) Costs() Costs { return r.spec.Costs() }

// Context ends shortly after the caller cancels the run. It is for long computations at the root.
func (r *Run) Context() context.Context { return r.link.ctx }

// Penalty returns the penalty, with C turned into L2.
func (r *Run) Penalty() problem.Penalty { return r.settings.penalty }

// Weight returns the total weight of the rows, class weights included.
func (r *Run) Weight() float64 { return r.settings.n }

// Part returns the class that is being trained against the rest, or 0.
func (r *Run) Part() int { return r.settings.part }

// SetName names the method at work, for a method that hands over to others.
func (r *Run) SetName(name string) { r.ledger.method = name }

// Findings returns what the run will report besides its model, for the method to fill in.
func (r *Run) Findings() *Findings { return &r.findings }

// Vector returns a model's worth of zeros.
func (r *Run) Vector() []float64 { return kernel.Alloc[float64](r.spec.Size()) }

// Split returns the weights and the intercepts of a model-sized vector.
func (r *Run) Split(x []float64) (weights, intercepts []float64) {
	return x[:len(x)-r.spec.Width()], x[len(x)-r.spec.Width():]
}

// Warm reports whether there is a model to start from, which the caller gave or the run has found.
func (r *Run) Warm() bool { return r.record().weights != nil }

// Start returns a copy of the best model so far or, without one, [Run.Constant].
func (r *Run) Start() []float64 {
	if !r.Warm() {
		return r.Constant()
	}
	w := r.Vector()
	copy(w, r.record().weights)
	if _, intercepts := r.Split(w); !r.spec.Intercept {
		clear(intercepts)
	}
	return w
}

// Constant returns the best model with no weights, or nearly.
func (r *Run) Constant() []float64 {
	w, s, link := r.Vector(), &r.survey, r.spec.Family().Link
	_, intercepts := r.Split(w)
	switch {
	case !r.spec.Intercept:
	case len(intercepts) > 1:
		for class, share := range s.classShares {
			intercepts[class] = math.Log(share)
		}
		CentreClasses(intercepts, len(intercepts))
	case r.spec.Classes > 0:
		intercepts[0] = link(2*s.classShares[r.spec.PositiveClass(r.Part())]-1) - s.Labels.meanOffset
	default:
		intercepts[0] = link(s.Labels.centre) - s.Labels.meanOffset
	}
	if !kernel.AllFinite(intercepts...) {
		clear(intercepts)
	}
	return w
}

// CentreClasses subtracts from each feature's values their mean over the classes, which leaves a softmax as
// it is.
func CentreClasses(x []float64, classes int) {
	for first := 0; first < len(x); first += classes {
		row, mean := x[first:][:classes], 0.0
		for _, value := range row {
			mean += value / float64(classes)
		}
		for c := range row {
			row[c] -= mean
		}
	}
}
