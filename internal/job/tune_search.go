package job

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/gram"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// A search walks the folds along a path of penalties.
type search struct {
	tune Search
	// job has a stand-in for the penalty that is searched.
	job     *job
	penalty string
	metric  metric
	// unit scales the default grid of l2 to the labels.
	unit  float64
	grid  []float64
	folds []*data.Dataset
	whole *data.Dataset
}

// A fit is one fold's model at one value, and its score on the rows held out.
type fit struct {
	*Result
	heldOut *model.Tally
	score   float64
}

// newSearch returns a search with its grid, and no folds yet.
func newSearch(ctx context.Context, j *job, rows gridRows, tune Search, penalty string) (s *search, err error) {
	s = &search{tune: tune, job: j, penalty: penalty}
	s.metric, _ = tune.metric(j.spec.Family())
	if s.metric.name == "auc" && j.spec.Classes > 2 {
		return nil, Invalidf("--metric auc is for two classes, and the data has %d", j.spec.Classes)
	}
	if err := s.resolve(ctx, rows); err != nil {
		return nil, err
	}
	s.grid, err = s.makeGrid(ctx, rows)
	return s, err
}

// resolve fixes the values that follow the labels' spread, so that all folds share them.
func (s *search) resolve(ctx context.Context, rows gridRows) error {
	s.unit = 1
	if !s.job.spec.Family().Linear() {
		return nil
	}
	group, err := rows.group()
	if err == nil {
		s.job.spec.Problem, s.unit, err = round.Resolve(ctx, group, s.job.spec)
	}
	return err
}

// deal makes the folds of rows in this process.
func (s *search) deal(rows *data.Dataset) (err error) {
	if s.folds, err = s.job.settings.folds(rows, cmp.Or(s.tune.Folds, DefaultFolds)); err != nil {
		return err
	}
	// The folds' copy takes the rows' place, so that those can be freed, unless it has several of each.
	s.whole = rows
	if !holdsCounts(rows) {
		s.whole = concat(s.folds)
	}
	return nil
}

// at returns the job for one value of the penalty, to be run with these settings.
func (s *search) at(value float64, settings *Settings) *job {
	spec := *s.job.spec
	switch s.penalty {
	case "l1":
		spec.L1 = value
	case "l2":
		spec.L2 = value
	default:
		spec.L1, spec.L2 = s.tune.L1Ratio*value, (1-s.tune.L1Ratio)*value
	}
	return &job{settings, &spec, s.job.schema, s.job.start}
}

// walk cross-validates each value of the grid, and any that extend it, until ctx is done. It starts from
// *weights, and leaves there the folds' mean model at the best value.
//
// Each fold is a goroutine that takes a turn on the cores for one fit at a time. So the folds stay
// nearly in step, no core idles while another has two folds to go, and few models are in memory.
func (s *search) walk(ctx context.Context, weights *[]float64) (*Tuning, error) {
	fits := make([]chan fit, len(s.folds))
	if s.tune.WeightPaths > 0 || s.tune.Details {
		fits = append(fits, nil) // one more holds nothing out
	}
	values := make([]chan float64, len(fits))
	threads, grid, moments := s.job.settings.Threads, s.penalties(), s.measure()
	turns, init := make(chan struct{}, threads), *weights
	group, ctx := errgroup.WithContext(ctx)
	for k := range fits {
		values[k], fits[k] = make(chan float64, len(s.grid)), make(chan fit, 1)
		group.Go(func() error {
			defer close(fits[k])
			path := s.path(k, moments, init, max(1, threads/len(fits)))
			path.Expect(grid)
			return s.follow(ctx, k, path, turns, values[k], fits[k])
		})
	}
	for _, value := range s.grid {
		sendEach(values, value)
	}
	tuning := &Tuning{Penalty: s.penalty, Metric: s.metric.name}
	for len(tuning.Path) < len(s.grid) {
		step, ok := receiveEach(fits)
		if !ok {
			break
		}
		if s.record(tuning, s.grid[len(tuning.Path)], step[:len(s.folds)], step[len(s.folds):]) {
			*weights = meanWeights(step[:len(s.folds)])
		}
		if value := s.extension(tuning); value > 0 {
			s.grid = append(s.grid, value)
			sendEach(values, value)
		}
		if s.tune.Progress != nil {
			s.tune.Progress(len(tuning.Path), len(s.grid))
		}
	}
	for _, channel := range values {
		close(channel)
	}
	return tuning, group.Wait()
}

// record puts the fits at one value in their place on the path, and reports whether they are the best so far.
// Whole has the fit to all rows, if there is one.
func (s *search) record(t *Tuning, value float64, folds, whole []fit) (best bool) {
	spec := s.at(value, nil).spec
	point := PathPoint{Value: value, L1: spec.L1, L2: spec.L2}
	point.Score, point.StandardError = s.metric.summarize(folds)
	point.Certified = !slices.ContainsFunc(folds, func(f fit) bool { return f.Status != objective.Converged })
	best = len(t.Path) == 0 || s.metric.better(point.Score, t.Path[t.Best].Score)
	at := len(t.Path)
	if at > 0 && value > t.Path[0].Value {
		at, t.Best = 0, t.Best+1
	}
	if best {
		t.Best = at
	}
	if len(whole) > 0 {
		t.Details = slices.Insert(t.Details, at, PathDetail{whole[0].Weights, pool(folds, everyFold)})
	}
	t.Path = slices.Insert(t.Path, at, point)
	return best
}

// penalties returns those at each value of the grid.
func (s *search) penalties() (list []problem.Penalty) {
	for _, value := range s.grid {
		spec := s.at(value, nil).spec
		list = append(list, problem.Penalty{L2: spec.L2, L1: spec.L1})
	}
	return list
}

// measure returns the moments of each fold, or nil unless they are the faster way to fit them.
func (s *search) measure() *gram.Parts {
	spec := s.job.spec
	plain := spec.Family().Quadratic && s.whole.Offset == nil && (spec.Intercept || !spec.Standardize)
	if !plain || !takesShortCuts(spec) || !gram.Suits(spec.Features, len(s.folds), len(s.folds)*len(s.grid)) {
		return nil
	}
	return gram.Measure(s.folds, spec.Intercept, s.job.settings.Threads)
}

// path returns one on all rows but fold k's. The folds' moments may be nil.
func (s *search) path(k int, moments *gram.Parts, init []float64, threads int) *Path {
	rows := s.whole
	if k < len(s.folds) {
		rows = concat(slices.Delete(slices.Clone(s.folds), k, k+1))
	}
	path := s.at(1, &Settings{Threads: threads}).newPath(rows, init)
	if moments != nil {
		var others []int
		for fold := range s.folds {
			if fold != k {
				others = append(others, fold)
			}
		}
		train := moments.Of(others)
		if s.job.spec.Standardize {
			train.Standardize()
		}
		path.narrow = train.Path()
	}
	return path
}

// follow fits a fold's path at each value, and scores the rows that it left out.
func (s *search) follow(ctx context.Context, k int, path *Path, turns chan struct{}, values <-chan float64, fits chan<- fit) error {
	for value := range values {
		turns <- struct{}{}
		fitted, err := path.follow(ctx, s.at(value, path.job.settings))
		result := fit{Result: fitted}
		if err == nil && k < len(s.folds) {
			result.heldOut = fitted.Model.NewTally()
			result.heldOut.Add(s.folds[k], fitted.Model.Scores(s.folds[k]))
			result.score = s.metric.of(result.heldOut.Metrics())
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

func sendEach(channels []chan float64, value float64) {
	for _, channel := range channels {
		channel <- value
	}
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
	mean := make([]float64, len(folds[0].Weights))
	for _, fold := range folds {
		floats.AddScaled(mean, 1/float64(len(folds)), fold.Weights)
	}
	return mean
}

// largestWeights follows the weights that are largest at the best value, or failing that at the last.
func (s *search) largestWeights(path []PathDetail, best int) []WeightPath {
	schema, outputs, last := &s.job.schema, s.job.spec.Outputs(), len(path)-1
	size := func(at, i int) float64 { return math.Abs(path[at].Weights[i]) }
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
		for _, detail := range path {
			paths[n].Weights = append(paths[n].Weights, detail.Weights[i])
		}
	}
	return paths
}
