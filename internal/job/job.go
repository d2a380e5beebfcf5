// Package job is the driver between the library's face and the methods. It turns [Settings] and a
// schema into a job, gives the rows to workers, runs the method from any checkpoint, and makes the model.
//
// [Train], [Tune], a [Member] of a job across processes and a simulated graph differ only in the group
// of workers that they build. All of them run through job.solve.
package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// A job is one problem on data of a known schema, as one process sees it.
type job struct {
	// settings are this process's own. The spec is what all processes share, and overrides theirs.
	settings *Settings
	spec     *round.Spec
	// schema is a copy, so that the rows can be freed once they are dealt out.
	schema data.Schema
	start  time.Time
}

// newJob completes valid settings for data with this schema on this many workers, or 0 for one machine,
// and checks that the method can do the job.
func newJob(s *Settings, schema data.Schema, workers int, start time.Time) (*job, error) {
	spec := s.Spec
	spec.Workers = workers
	if err := setFeatures(&spec.Problem, &schema); err != nil {
		return nil, err
	}
	if err := s.setClasses(&spec.Problem, &schema); err != nil {
		return nil, err
	}
	return &job{s, &spec, schema, start}, checkMethod(&spec)
}

// modelSize returns the number of weights and intercepts in a job's model.
func modelSize(spec *round.Spec) int { return (spec.Features + 1) * spec.Outputs() }

// limitTime applies MaxTime.
func (j *job) limitTime(ctx context.Context) (context.Context, context.CancelFunc) {
	if j.settings.MaxTime == 0 {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, j.start.Add(j.settings.MaxTime))
}

// solve runs the method over a group, and reports its progress. It starts from the checkpoint, if saved
// is not nil and has one, or else from init, which may be nil.
//
// If the group fails, solve returns the error, with an interrupted outcome if there was a model by then.
func (j *job) solve(ctx context.Context, group comm.Group, init []float64, saved *savedRun) (*round.Outcome, error) {
	if saved != nil {
		weights, err := saved.resume(&j.schema)
		if err != nil {
			return nil, err
		}
		if weights != nil {
			init = weights
		}
	}
	hooks, show := round.Hooks{Init: init}, j.settings.Progress
	if saved != nil || show != nil {
		hooks.Progress = func(p objective.Progress, best func() []float64) {
			if saved != nil && !math.IsNaN(p.Objective) {
				saved.pace.Do(func() { saved.save(best()) })
			}
			if show != nil {
				show(p, time.Since(j.start))
			}
		}
	}
	outcome, err := method.Run(ctx, group, j.spec, hooks)
	if outcome == nil {
		return nil, j.nameClass(err)
	}
	if outcome.Status == "" {
		outcome.Status = objective.Interrupted
	}
	if saved != nil && !math.IsNaN(outcome.Objective) {
		saved.save(outcome.Weights)
	}
	return outcome, err
}

// nameClass adds the class's name to an error that knows it only by position.
func (j *job) nameClass(err error) error {
	if empty, ok := errors.AsType[*round.EmptyClassError](err); ok && empty.Class < len(j.schema.Classes) {
		return fmt.Errorf("the class %s has no row with a positive weight: remove its rows, or give them weight", j.schema.Classes[empty.Class])
	}
	return err
}

// Result is a trained model, with the outcome of the run that gave it.
type Result struct {
	Model *model.Model
	*round.Outcome
	// Workers is 0 on one machine.
	Workers int
	Elapsed time.Duration
}

func (j *job) result(outcome *round.Outcome) *Result {
	return &Result{j.model(outcome), outcome, j.spec.Workers, time.Since(j.start)}
}

func (j *job) model(outcome *round.Outcome) *model.Model {
	solved := j.spec.Problem
	solved.L2, solved.C = outcome.L2, 0
	solved.Parameters, solved.Relative = outcome.Parameters, problem.Relative{}
	return &model.Model{
		Problem: solved, OneVsRest: solved.Parts() > 1,
		Schema: j.schema, Weights: outcome.Weights, StandardErrors: outcome.StandardErrors, Statistics: j.statistics(outcome),
		Training: model.Training{
			Method: outcome.Method, Status: outcome.Status, Reason: reasonFor(outcome, &j.schema),
			Objective: outcome.Objective, Gap: outcome.Gap, Tol: j.spec.Tol,
			Rows: outcome.Rows, N: outcome.N, Features: solved.Features,
		},
	}
}
