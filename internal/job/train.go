package job

import (
	"context"
	"errors"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/parallel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/model"
)

// Train fits a model to rows that are all in this process: on one machine, with workers, or among
// simulated peers. The settings must be valid.
func Train(ctx context.Context, rows *data.Dataset, s *Settings) (*Result, error) {
	rows, err := s.withReferences(rows)
	if err != nil {
		return nil, err
	}
	j, err := localJob(rows, s)
	if err != nil {
		return nil, err
	}
	init, err := j.startingWeights()
	if err != nil {
		return nil, err
	}
	ctx, cancel := j.limitTime(ctx)
	defer cancel()
	sample, run := model.NewSample(rows), j.runLocally
	if s.Network.Graph != "" {
		run = j.runOnGraph
	}
	var kept *data.Dataset
	if j.spec.Workers <= 1 {
		kept = rows
	} else { // the rows are freed once they are dealt out
		sample = sample.Copy()
	}
	outcome, err := run(ctx, rows, init)
	if outcome == nil {
		return nil, err
	}
	j.measureSpreads(outcome, kept)
	result := j.result(outcome)
	result.Model.Training.Precision = sample.Precision(result.Model)
	return result, err
}

// Check reports whatever would make [Train] refuse these rows with valid settings.
func Check(rows *data.Dataset, s *Settings) error {
	j, err := localJob(rows, s)
	if err == nil && s.Network.Graph != "" {
		_, err = s.Network.simulation(j.spec)
	}
	return err
}

// localJob returns the job for rows that are all in this process.
func localJob(rows *data.Dataset, s *Settings) (*job, error) {
	start := time.Now()
	if rows == nil || rows.X == nil || rows.X.Rows == 0 {
		return nil, errors.New("no rows to train on")
	}
	if err := rows.Validate(); err != nil {
		return nil, err
	}
	workers, err := s.workers(rows)
	if err != nil {
		return nil, err
	}
	return newJob(s, rows.Schema, workers, start)
}

// runLocally trains on one machine, or with workers that exchange messages in this process.
func (j *job) runLocally(ctx context.Context, rows *data.Dataset, init []float64) (*round.Outcome, error) {
	s := j.settings
	if err := s.prepareCheckpoints(); err != nil {
		return nil, err
	}
	shards := s.shards(rows, j.spec.Workers)
	group, workers := j.localGroup(shards)
	saved := s.checkpoints().forRun(j.spec, 0)
	for rank := 0; saved != nil && rank < len(workers); rank++ {
		saved.addWorker(workers[rank], rank, fingerprintOf(shards[rank], s.Threads))
	}
	return j.solve(ctx, group, init, saved)
}

// localGroup returns a group with a worker for each shard. On one machine it skips the encoding of messages.
func (j *job) localGroup(shards []*data.Dataset) (comm.Group, []*round.Worker) {
	threads, workers := j.settings.Threads, make([]*round.Worker, len(shards))
	parallel.For(len(workers), threads, func(rank int) {
		workers[rank] = method.NewWorker(shards[rank], j.spec, rank, round.WorkerOptions{Threads: max(1, threads/len(workers))})
	})
	if j.spec.Workers == 0 {
		return round.Direct(workers[0]), workers
	}
	options := comm.LocalOptions{Threads: threads, Seed: j.spec.Seed, Bandwidth: j.spec.Bandwidth, RoundTrip: j.spec.RoundTrip}
	return comm.NewLocal(workers, options), workers
}

// alone returns the group of one that a single machine trains with.
func (j *job) alone(rows *data.Dataset) comm.Group {
	group, _ := j.localGroup([]*data.Dataset{rows})
	return group
}
