package laconic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/job"
	"github.com/laconic-ml/laconic/internal/method/described"
)

// A Comparison is several runs on one problem, measured against its optimum.
type Comparison struct {
	// Optimum is the problem solved on one machine, to a hundredth of the runs' tolerance.
	Optimum *Result
	Runs    []Run
}

// A Run is one contender's part of a [Comparison].
type Run struct {
	// Result says how the run ended. One that reached the tolerance may have been stopped before it could prove so.
	*Result
	// Trace has the rounds, and Errors the least (P - P*)/P* by each, or NaN before the first model.
	// Where P* is 0, they are relative to the first model's P instead.
	Trace  []Progress
	Errors []float64
	// Unproven is set if the run never began, since it asked for a proved step and there is none. Its Result
	// then has no model, and the status "unproven".
	Unproven error
}

// Reached returns the first round after which the run had a model with at most this relative error.
func (r Run) Reached(relativeError float64) (Progress, bool) {
	if i := slices.IndexFunc(r.Errors, func(e float64) bool { return e <= relativeError }); i >= 0 {
		return r.Trace[i], true
	}
	return Progress{}, false
}

// Compare finds the optimum, and then trains with each set of options in turn, until its true error is
// within Tol or it stops by itself. They must all state the same problem. It refuses any that cannot
// run before it starts the first. If ctx ends, it returns the runs so far with the context's error.
func Compare(ctx context.Context, rows *data.Dataset, contenders ...Options) (*Comparison, error) {
	if len(contenders) == 0 {
		return nil, job.Invalidf("there is nothing to compare")
	}
	tol, settings := math.Inf(1), make([]*job.Settings, len(contenders))
	for i, o := range contenders {
		s, err := o.settings()
		if err == nil {
			err = job.Check(rows, s)
		}
		if err != nil {
			return nil, err
		}
		settings[i], tol = s, min(tol, s.Spec.Tol)
		if !s.SameProblem(settings[0]) {
			return nil, job.Invalidf("the runs of a comparison must share their loss, penalties and weights")
		}
	}
	optimum, err := train(ctx, rows, settings[0].OnOneMachine(tol/100))
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	if !optimum.Converged() && !(optimum.Gap <= tol/10) {
		return nil, fmt.Errorf("the optimum, which errors are measured from, was not found to %g (%s): raise --tol, or the penalty", tol/10, optimum.Status)
	}
	c := &Comparison{Optimum: optimum}
	for _, o := range contenders {
		run, err := o.race(ctx, rows, optimum.Objective)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return c, err
		}
		c.Runs = append(c.Runs, run)
	}
	return c, nil
}

// race trains until the objective is within the tolerance of the optimum.
func (o Options) race(ctx context.Context, rows *data.Dataset, optimum float64) (run Run, err error) {
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	least, unit, tol, show := math.NaN(), optimum, cmp.Or(o.Tol, DefaultTol), o.Progress
	o.Progress = func(p Progress) {
		if least <= tol {
			return
		}
		if math.IsNaN(least) && optimum <= 1e-18*p.Objective && !math.IsInf(p.Objective, 1) { // 0, but for rounding
			unit = max(p.Objective, math.SmallestNonzeroFloat64)
		}
		if e := max(p.Objective-optimum, 0) / unit; e < least || math.IsNaN(least) {
			least = e
		}
		run.Trace, run.Errors = append(run.Trace, p), append(run.Errors, least)
		if show != nil {
			show(p)
		}
		if least <= tol {
			finish()
		}
	}
	run.Result, err = Train(ctx, rows, o)
	if errors.Is(err, described.ErrNoStep) {
		return Run{Result: &Result{Status: "unproven", Method: o.Method, Workers: o.Workers, Objective: math.NaN(), Gap: math.Inf(1)}, Unproven: err}, nil
	}
	return run, err
}
