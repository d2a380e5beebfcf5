package laconic

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/checkpoint"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/objective"
)

// A run's checkpoint is its best model, which is all that a method needs to start again. Each worker
// also keeps its dual variables. Those only save rounds, so any that do not fit are ignored.

// modelHeader says what a saved model was trained for.
type modelHeader struct {
	// Problem holds the options that change the optimum, by their flags.
	Problem problem.Flags `json:"problem"`
	Rows    uint64        `json:"rows,string"`
}

// workerHeader says whose dual variables are saved.
type workerHeader struct {
	Problem problem.Flags `json:"problem"`
	Rows    uint64        `json:"rows,string"`
	Class   int           `json:"class"`
}

// checkpoints is a run's folder of them. A nil one saves nothing.
type checkpoints struct {
	folder string
	notice func(string)
	pace   checkpoint.Pace
	// failed is set once the user has been told that saving fails.
	failed bool
}

// checkpoints prepares the folder, if there is one.
func (o Options) checkpoints() (*checkpoints, error) {
	if o.Checkpoint == "" {
		return nil, nil
	}
	c := &checkpoints{folder: o.Checkpoint, notice: o.notice}
	return c, checkpoint.Prepare(c.modelPath())
}

func (o Options) notice(text string) {
	if o.Notice != nil {
		o.Notice(text)
	}
}

func (c *checkpoints) modelPath() string { return filepath.Join(c.folder, "model.checkpoint") }

// load returns the saved model and its rows' fingerprint, or nil if there is none. It refuses one of
// another problem.
func (c *checkpoints) load(spec *method.Spec) (weights []float64, rows uint64, err error) {
	var saved modelHeader
	weights, err = checkpoint.Read(c.modelPath(), &saved)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, fmt.Errorf("%w: %s", err, startAfresh)
	}
	changed := spec.Flags().Changed(saved.Problem)
	if len(changed) > 0 {
		return nil, 0, fmt.Errorf("%s is a checkpoint of a run with other options (%s): %s", c.modelPath(), strings.Join(changed, ", "), startAfresh)
	}
	return weights, saved.Rows, nil
}

const startAfresh = "to start afresh, delete it or name another folder"

// run is [method.Run] from the checkpoint, if there is one. It saves the best model as it goes and at the
// end, along with the states of any workers that only run between its rounds.
func (c *checkpoints) run(ctx context.Context, group comm.Group, spec *method.Spec, hooks method.Hooks, rows uint64, workers []savedWorker) (*method.Outcome, error) {
	if c == nil {
		return method.Run(ctx, group, spec, hooks)
	}
	weights, savedRows, err := c.load(spec)
	if err != nil {
		return nil, err
	}
	if weights != nil {
		if savedRows != rows || len(weights) != (spec.Features+1)*spec.Outputs() {
			return nil, fmt.Errorf("%s is a checkpoint of a run on other data: %s", c.modelPath(), startAfresh)
		}
		hooks.Init = weights
		c.notice("carrying on from " + c.modelPath())
	}
	save := func(weights []float64) {
		c.write(c.modelPath(), modelHeader{spec.Flags(), rows}, weights)
		for _, w := range workers {
			w.save()
		}
	}
	progress := hooks.Progress
	hooks.Progress = func(p objective.Progress, best func() []float64) {
		if !math.IsNaN(p.Objective) {
			c.pace.Do(func() { save(best()) })
		}
		if progress != nil {
			progress(p, best)
		}
	}
	outcome, err := method.Run(ctx, group, spec, hooks)
	if outcome != nil && !math.IsNaN(outcome.Objective) {
		save(outcome.Weights)
	}
	return outcome, err
}

// write saves a file. A failure does not stop the run, which may well finish without its checkpoint.
func (c *checkpoints) write(path string, header any, values []float64) {
	err := checkpoint.Write(path, header, values)
	if err != nil && !c.failed {
		c.notice(fmt.Sprintf("the checkpoint is not up to date, but training goes on: %v", err))
	}
	c.failed = err != nil
}

// savedWorker is a worker and the place of its state.
type savedWorker struct {
	worker *method.Worker
	store  *checkpoints
	path   string
	header workerHeader
}

// restore gives a worker the state that was saved for the same rows, in the same order, and problem.
func (c *checkpoints) restore(worker *method.Worker, spec *method.Spec, rank int, rows fingerprint) savedWorker {
	w := savedWorker{worker, c, filepath.Join(c.folder, fmt.Sprintf("worker-%d.checkpoint", rank)), workerHeader{Problem: spec.Flags(), Rows: rows.List}}
	var saved workerHeader
	if duals, err := checkpoint.Read(w.path, &saved); err == nil && saved.Rows == rows.List && len(w.header.Problem.Changed(saved.Problem)) == 0 {
		_ = worker.Restore(method.State{Problem: saved.Class, Duals: duals}) // A worker that refuses it starts from zero.
	}
	return w
}

func (w savedWorker) save() {
	state := w.worker.State()
	w.header.Class = state.Problem
	w.store.write(w.path, w.header, state.Duals)
}

// runLocal runs a group whose workers are in this process, each on its shard.
func (o Options) runLocal(ctx context.Context, group comm.Group, spec *method.Spec, hooks method.Hooks, workers []*method.Worker, shards []*data.Dataset) (*method.Outcome, error) {
	c, err := o.checkpoints()
	if err != nil {
		return nil, err
	}
	var rows uint64
	var saved []savedWorker
	for rank := 0; c != nil && rank < len(workers); rank++ {
		shard := fingerprintOf(shards[rank], o.threads())
		rows += shard.Set
		saved = append(saved, c.restore(workers[rank], spec, rank, shard))
	}
	return c.run(ctx, group, spec, hooks, rows, saved)
}
