package job

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/study"
)

// A studySearch walks a path of penalties among sites. They work on one fit at a time.
type studySearch struct {
	*search
	leader *study.Leader
	split  *study.Split
	// paths has one for each fold, and then one for all rows if their weights are wanted.
	paths []*Path
}

// tuneStudy chooses the penalty by cross-validation, and fits all rows with it. It returns the job of that fit.
func (m *Member) tuneStudy(ctx context.Context, j *job, leader *study.Leader, report *StudyReport) (*job, *round.Outcome, error) {
	s, err := m.newStudySearch(ctx, j, leader)
	if err != nil {
		return nil, nil, j.nameClass(err)
	}
	limited, cancel := j.limitTime(ctx)
	defer cancel()
	tuning, models, err := s.walk(limited)
	if len(tuning.Path) == 0 || (err != nil && limited.Err() == nil) {
		return nil, nil, cmp.Or(err, limited.Err())
	}
	best := tuning.Best
	value, err := s.choose(limited, tuning)
	if err == nil && tuning.Best != best {
		models, err = s.fitFolds(limited, value)
	}
	if err == nil && limited.Err() == nil {
		leader.Report.Metrics, err = leader.Measure(limited, &j.spec.Problem, s.split, weightsOf(models)...)
	}
	if err != nil && limited.Err() == nil {
		return nil, nil, err
	}
	refit := s.at(value, j.settings)
	group, err := leader.Train(refit.spec)
	if err != nil {
		return nil, nil, err
	}
	outcome, err := refit.solve(limited, group, meanWeights(models), nil)
	if outcome != nil {
		s.markCutShort(limited, tuning, outcome)
	}
	report.Tuning = &StudyTuning{tuning.Penalty, tuning.Metric, s.tune.Rule, tuning.Path, tuning.Best, s.split.Folds, tuning.Weights, tuning.Details}
	return refit, outcome, err
}

func (m *Member) newStudySearch(ctx context.Context, j *job, leader *study.Leader) (*studySearch, error) {
	tune := *m.own.Study.Tune
	split, err := leader.Split(ctx, study.Folds{Count: cmp.Or(tune.Folds, DefaultFolds), BySite: m.own.Study.FoldsBySite}, tune.Folds == 0)
	if err != nil {
		return nil, err
	}
	if !split.BySite && tune.Folds == 0 && split.Count < DefaultFolds {
		j.settings.notice(fmt.Sprintf("using %d folds, since %d would leave too few rows of a class in one", split.Count, DefaultFolds))
	}
	rows := gridRows{
		count: leader.Units(), repeats: float64(leader.Units()),
		squares: func() (squares, counts []float64, err error) { return leader.Squares(ctx) },
		group:   func() (comm.Group, error) { return leader.Train(j.spec) },
	}
	s := &studySearch{leader: leader, split: split}
	if s.search, err = newSearch(ctx, j, rows, tune, tune.penalty(&m.settings.Spec.Problem)); err != nil {
		return nil, err
	}
	init, err := j.startingWeights()
	for range split.Count {
		s.paths = append(s.paths, &Path{last: pathFit{weights: init}})
	}
	if tune.WeightPaths > 0 || tune.Details {
		s.paths = append(s.paths, &Path{last: pathFit{weights: init}})
	}
	return s, err
}

// walk cross-validates each value of the grid, and any that extend it. It returns the folds' fits at the best.
func (s *studySearch) walk(ctx context.Context) (tuning *Tuning, best []fit, err error) {
	tuning = &Tuning{Penalty: s.penalty, Metric: s.metric.name}
	for len(tuning.Path) < len(s.grid) {
		value := s.grid[len(tuning.Path)]
		folds, err := s.fitFolds(ctx, value)
		if err == nil {
			err = s.score(ctx, folds)
		}
		var whole []fit
		if err == nil && len(s.paths) > len(folds) {
			whole = make([]fit, 1)
			whole[0], err = s.fit(ctx, len(folds), value)
		}
		if err != nil {
			return tuning, best, err
		}
		if s.record(tuning, value, folds, whole) {
			best = folds
		}
		if next := s.extension(tuning); next > 0 {
			s.grid = append(s.grid, next)
		}
		if s.tune.Progress != nil {
			s.tune.Progress(len(tuning.Path), len(s.grid))
		}
	}
	return tuning, best, nil
}

func (s *studySearch) fitFolds(ctx context.Context, value float64) (folds []fit, err error) {
	folds = make([]fit, s.split.Count)
	for k := 0; err == nil && k < len(folds); k++ {
		folds[k], err = s.fit(ctx, k, value)
	}
	return folds, err
}

// fit solves for all rows but fold k's, or for all if there is no such fold.
func (s *studySearch) fit(ctx context.Context, k int, value float64) (result fit, err error) {
	j := s.at(value, &Settings{Threads: s.job.settings.Threads})
	var group comm.Group
	if k < s.split.Count {
		group, err = s.leader.HoldOut(j.spec, s.split, k)
	} else {
		group, err = s.leader.Train(j.spec)
	}
	if err != nil {
		return result, err
	}
	path, penalty := s.paths[k], problem.Penalty{L2: j.spec.L2, L1: j.spec.L1}
	outcome, err := j.solve(ctx, group, path.extrapolate(penalty), nil)
	if err != nil {
		return result, err
	}
	path.previous, path.last = path.last, pathFit{penalty, outcome.Weights}
	return fit{Result: j.result(outcome)}, ctx.Err()
}

func (s *studySearch) score(ctx context.Context, folds []fit) error {
	metrics, err := s.leader.MeasureFolds(ctx, &s.job.spec.Problem, s.split, weightsOf(folds), s.metric.name == "auc")
	for k := 0; err == nil && k < len(folds); k++ {
		folds[k].score = s.metric.of(metrics[k].Plain())
		if math.IsNaN(folds[k].score) {
			return fmt.Errorf("fold %d has too few rows, or classes, to have a value of %s: give another --metric, or other --folds", k+1, s.metric.name)
		}
	}
	return err
}

func weightsOf(fits []fit) (weights [][]float64) {
	for _, f := range fits {
		weights = append(weights, f.Weights)
	}
	return weights
}

// ValidateAmongSites is Validate for a search that a member leads.
func (t Search) ValidateAmongSites(s Settings) error {
	if t.Metric == "f1" {
		return Invalidf("--metric f1 needs a confusion table, whose cells may hold single rows: choose another among sites")
	}
	if err := t.standIn(s).Validate(); err != nil {
		return err
	}
	s.Checkpoint, s.Spec.Bits, s.Spec.Codec, s.Spec.Method = "", 0, Auto, Auto
	return t.Validate(&s)
}
