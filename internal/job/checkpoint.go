package job

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/checkpoint"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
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

// checkpoints is a run's folder of them.
type checkpoints struct {
	folder string
	notice func(string)
	// failed is set once the user has been told that saving fails.
	failed bool
}

// checkpoints returns the folder, if there is one, for use on one goroutine.
func (s *Settings) checkpoints() *checkpoints {
	if s.Checkpoint == "" {
		return nil
	}
	return &checkpoints{folder: s.Checkpoint, notice: s.notice}
}

// prepareCheckpoints makes that folder, and checks that it can be written.
func (s *Settings) prepareCheckpoints() error {
	if c := s.checkpoints(); c != nil {
		return checkpoint.Prepare(c.modelPath())
	}
	return nil
}

func (c *checkpoints) modelPath() string { return filepath.Join(c.folder, "model.checkpoint") }

// load returns the saved model and its rows' fingerprint, or nil if there is none. It refuses one of
// another problem.
func (c *checkpoints) load(spec *round.Spec) (weights []float64, rows uint64, err error) {
	var saved modelHeader
	weights, err = checkpoint.Read(c.modelPath(), &saved)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, fmt.Errorf("%w: %s", err, startAfresh)
	}
	changed := spec.Flags().Changed(saved.Problem)
	if len(changed) > 0 {
		return nil, 0, fmt.Errorf("%s is %w (%s): %s", c.modelPath(), ErrOtherProblem, strings.Join(changed, ", "), startAfresh)
	}
	return weights, saved.Rows, nil
}

// ErrOtherProblem is wrapped by the refusal of a checkpoint whose options change the optimum.
var ErrOtherProblem = errors.New("a checkpoint of a run with other options")

const startAfresh = "to start afresh, delete it or name another folder"

// savedRun is the checkpoint of one run: its best model, and the states of any workers that only run
// between its rounds.
type savedRun struct {
	store *checkpoints
	spec  *round.Spec
	// rows is the fingerprint of all workers' rows.
	rows uint64
	// anyRows takes the saved model as a start whatever its rows, and starts afresh if it does not fit.
	anyRows bool
	workers []savedWorker
	pace    checkpoint.Pace
}

// forRun returns the checkpoint of a run on rows with this fingerprint, or nil if c is.
func (c *checkpoints) forRun(spec *round.Spec, rows uint64) *savedRun {
	if c == nil {
		return nil
	}
	return &savedRun{store: c, spec: spec, rows: rows}
}

// addWorker restores a worker in this process, and counts its rows among the run's.
func (r *savedRun) addWorker(worker *round.Worker, rank int, rows fingerprint) {
	r.rows += rows.Set
	r.workers = append(r.workers, r.store.restore(worker, r.spec, rank, rows))
}

// resume returns the saved model, or nil if there is none. It refuses one of another problem or other rows.
func (r *savedRun) resume(schema *data.Schema) ([]float64, error) {
	weights, rows, err := r.store.load(r.spec)
	if weights == nil {
		return nil, err
	}
	if converted := withoutReferences(weights, schema, modelSize(r.spec)/(r.spec.Features+1), r.spec.Intercept); converted != nil {
		weights = converted
	}
	if r.anyRows && len(weights) != modelSize(r.spec) {
		r.store.notice("starting afresh, since the job has other features than " + r.store.modelPath())
		return nil, nil
	}
	if (rows != r.rows && !r.anyRows) || len(weights) != modelSize(r.spec) {
		return nil, fmt.Errorf("%s is a checkpoint of a run on other data: %s", r.store.modelPath(), startAfresh)
	}
	r.store.notice("carrying on from " + r.store.modelPath())
	return weights, nil
}

func (r *savedRun) save(weights []float64) {
	r.store.write(r.store.modelPath(), modelHeader{r.spec.Flags(), r.rows}, weights)
	for _, w := range r.workers {
		w.save()
	}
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
	worker *round.Worker
	store  *checkpoints
	path   string
	header workerHeader
}

// restore gives a worker the state that was saved for the same rows, in the same order, and problem.
func (c *checkpoints) restore(worker *round.Worker, spec *round.Spec, rank int, rows fingerprint) savedWorker {
	w := savedWorker{worker, c, filepath.Join(c.folder, fmt.Sprintf("worker-%d.checkpoint", rank)), workerHeader{Problem: spec.Flags(), Rows: rows.List}}
	var saved workerHeader
	if duals, err := checkpoint.Read(w.path, &saved); err == nil && saved.Rows == rows.List && len(w.header.Problem.Changed(saved.Problem)) == 0 {
		_ = worker.Restore(round.State{Problem: saved.Class, Duals: duals}) // A worker that refuses it starts from zero.
	}
	return w
}

func (w savedWorker) save() {
	state := w.worker.State()
	w.header.Class = state.Problem
	w.store.write(w.path, w.header, state.Duals)
}
