package laconic

import (
	"context"
	"errors"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/objective"
)

// Train fits a model to the rows, which it does not change.
//
// A run that ends early, because ctx is done or a limit in the options is reached, is not an error:
// the result holds the best model so far, and its Status says why. If the workers fail midway, Train
// returns the error, along with a result if there was a model by then.
func Train(ctx context.Context, rows *data.Dataset, options Options) (*Result, error) {
	start := time.Now()
	if err := options.checkJob(rows); err != nil {
		return nil, err
	}
	workers, err := options.workers(rows)
	if err != nil {
		return nil, err
	}
	schema := rows.Schema // a copy, so that the rows can be freed once they are dealt out
	spec, err := options.spec(&schema, workers)
	if err != nil {
		return nil, err
	}
	hooks, err := options.hooks(spec, &schema, start)
	if err != nil {
		return nil, err
	}
	ctx, cancel := options.limitTime(ctx, start)
	defer cancel()
	outcome, err := options.run(ctx, rows, spec, hooks)
	if outcome == nil {
		return nil, nameClass(err, &schema)
	}
	return newResult(spec, &schema, outcome, start), err
}

// checkJob refuses bad options, and rows that are not a whole, valid job.
func (o Options) checkJob(rows *data.Dataset) error {
	if err := o.Validate(); err != nil {
		return err
	}
	if rows == nil || rows.X == nil || rows.X.Rows == 0 {
		return errors.New("no rows to train on")
	}
	return rows.Validate()
}

// hooks passes Init and Progress to a method, for a run that began at start.
func (o Options) hooks(spec *method.Spec, schema *data.Schema, start time.Time) (hooks method.Hooks, err error) {
	if o.Progress != nil {
		hooks.Progress = func(p objective.Progress, _ func() []float64) {
			o.Progress(Progress{p, time.Since(start).Seconds()})
		}
	}
	hooks.Init, err = startingWeights(o.Init, spec, schema)
	return hooks, err
}

// limitTime applies MaxTime to a run that began at start.
func (o Options) limitTime(ctx context.Context, start time.Time) (context.Context, context.CancelFunc) {
	if o.MaxTime == 0 {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, start.Add(o.MaxTime))
}

// run trains in this process: on one machine, or with workers.
func (o Options) run(ctx context.Context, rows *data.Dataset, spec *method.Spec, hooks method.Hooks) (*method.Outcome, error) {
	if o.Network.Graph != "" {
		return o.runOnGraph(ctx, rows, spec, hooks)
	}
	threads := o.threads()
	if spec.Workers == 0 {
		worker := method.NewWorker(rows, spec, 0, method.WorkerOptions{Threads: threads})
		return o.runLocal(ctx, method.Direct(worker), spec, hooks, []*method.Worker{worker}, []*data.Dataset{rows})
	}
	shards, workers := o.shards(rows, spec.Workers), make([]*method.Worker, spec.Workers)
	inParallel(len(workers), threads, func(rank int) {
		workers[rank] = method.NewWorker(shards[rank], spec, rank, method.WorkerOptions{Threads: max(1, threads/len(workers))})
	})
	group := comm.NewLocal(workers, comm.LocalOptions{Threads: threads, Seed: o.Seed, Bandwidth: o.Bandwidth, RoundTrip: o.RoundTrip})
	return o.runLocal(ctx, group, spec, hooks, workers, shards)
}

// alone returns the group of one that a single machine trains with.
func alone(rows *data.Dataset, spec *method.Spec, threads int) comm.Group {
	return method.Direct(method.NewWorker(rows, spec, 0, method.WorkerOptions{Threads: threads}))
}
