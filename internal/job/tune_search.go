package job

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/round"
)

// A search walks the folds along a path of penalties.
type search struct {
	tune Search
	// job has a stand-in for the penalty that is searched.
	job     *job
	penalty string
	metric  metric
	grid    []float64
	folds   []*data.Dataset
	whole   *data.Dataset
}

// A fit is one fold's model at one value, and its score on the rows held out.
type fit struct {
	outcome *round.Outcome
	score   float64
}

func newSearch(ctx context.Context, j *job, rows *data.Dataset, tune Search, penalty string) (s *search, err error) {
	s = &search{tune: tune, job: j, penalty: penalty}
	s.metric, _ = tune.metric(j.spec.Family())
	if s.metric.name == "auc" && j.spec.Classes > 2 {
		return nil, Invalidf("--metric auc is for two classes, and the data has %d", j.spec.Classes)
	}
	if s.grid, err = s.makeGrid(ctx, rows); err != nil {
		return nil, err
	}
	if s.folds, err = j.settings.folds(rows, cmp.Or(tune.Folds, DefaultFolds)); err != nil {
		return nil, err
	}
	s.whole = concat(s.folds)
	return s, nil
}

// at returns the job for one value of the penalty, to be run with these settings.
func (s *search) at(value float64, settings *Settings) *job {
	spec := *s.job.spec
	if s.penalty == "l1" {
		spec.L1 = value
	} else {
		spec.L2 = value
	}
	return &job{settings, &spec, s.job.schema, s.job.start}
}

// walk cross-validates each value until ctx is done. It starts from *weights, and leaves there the
// folds' mean model at the best value.
//
// Each fold is a goroutine that takes a turn on the cores for one fit at a time. So the folds stay
// nearly in step, no core idles while another has two folds to go, and few models are in memory.
func (s *search) walk(ctx context.Context, weights *[]float64) (*Tuning, error) {
	fits := make([]chan fit, len(s.folds))
	if s.tune.WeightPaths > 0 {
		fits = append(fits, nil) // one more holds nothing out
	}
	threads := s.job.settings.Threads
	turns, init := make(chan struct{}, threads), *weights
	group, ctx := errgroup.WithContext(ctx)
	for k := range fits {
		fits[k] = make(chan fit, 1)
		group.Go(func() error {
			defer close(fits[k])
			return s.follow(ctx, k, init, max(1, threads/len(fits)), turns, fits[k])
		})
	}
	tuning := &Tuning{Penalty: s.penalty, Metric: s.metric.name}
	var path [][]float32
	for at, value := range s.grid {
		step, ok := receiveEach(fits)
		if !ok {
			break
		}
		folds := step[:len(s.folds)]
		tuning.Path = append(tuning.Path, summarize(value, folds))
		if at == 0 || s.metric.better(tuning.Path[at].Score, tuning.Path[tuning.Best].Score) {
			tuning.Best, *weights = at, meanWeights(folds)
		}
		if len(step) > len(folds) {
			path = append(path, narrow(step[len(folds)].outcome.Weights))
		}
		if s.tune.Progress != nil {
			s.tune.Progress(at+1, len(s.grid))
		}
	}
	if len(path) > 0 {
		tuning.Weights = s.largestWeights(path, tuning.Best)
	}
	return tuning, group.Wait()
}

// follow fits all rows but fold k's at each value, starting each fit from the one before.
func (s *search) follow(ctx context.Context, k int, init []float64, threads int, turns chan struct{}, fits chan<- fit) error {
	rows := s.whole
	if k < len(s.folds) {
		rows = concat(slices.Delete(slices.Clone(s.folds), k, k+1))
	}
	quiet := &Settings{Threads: threads}
	path := s.at(s.grid[0], quiet).newPath(rows, init)
	for _, value := range s.grid {
		turns <- struct{}{}
		var result fit
		fitted, err := path.follow(ctx, s.at(value, quiet))
		if err == nil {
			result.outcome = fitted.Outcome
		}
		if err == nil && k < len(s.folds) {
			result.score = s.metric.of(fitted.Model.Evaluate(s.folds[k]))
		}
		<-turns
		if err != nil || ctx.Err() != nil {
			return err
		}
		select {
		case fits <- result:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func receiveEach(channels []chan fit) ([]fit, bool) {
	fits := make([]fit, len(channels))
	for k, channel := range channels {
		var ok bool
		if fits[k], ok = <-channel; !ok {
			return nil, false
		}
	}
	return fits, true
}

func meanWeights(folds []fit) []float64 {
	mean := make([]float64, len(folds[0].outcome.Weights))
	for _, fold := range folds {
		floats.AddScaled(mean, 1/float64(len(folds)), fold.outcome.Weights)
	}
	return mean
}

// narrow halves the memory of weights that are kept only to be drawn.
func narrow(weights []float64) []float32 {
	out := make([]float32, len(weights))
	for i, w := range weights {
		out[i] = float32(w)
	}
	return out
}

// largestWeights follows the weights that are largest at the best value, or failing that at the last.
func (s *search) largestWeights(path [][]float32, best int) []WeightPath {
	schema, outputs, last := &s.whole.Schema, s.job.spec.Outputs(), len(path)-1
	size := func(at, i int) float64 { return math.Abs(float64(path[at][i])) }
	var order []int
	for i := range s.job.spec.Features * outputs {
		if size(best, i) > 0 || size(last, i) > 0 {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(size(best, b), size(best, a)), cmp.Compare(size(last, b), size(last, a)), a-b)
	})
	paths := make([]WeightPath, min(len(order), s.tune.WeightPaths))
	for n := range paths {
		i := order[n]
		if paths[n].Feature = schema.Name(i / outputs); outputs > 1 {
			paths[n].Class = schema.Classes[i%outputs]
		}
		for _, weights := range path {
			paths[n].Weights = append(paths[n].Weights, float64(weights[i]))
		}
	}
	return paths
}
