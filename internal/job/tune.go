package job

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// The defaults and the limits of a [Search].
const (
	DefaultFolds  = 5
	DefaultValues = 20
	maxFolds      = 1000
	maxValues     = 10000
)

// Search says how to search for a penalty. Its fields are those of the library's TuneOptions.
type Search struct {
	Penalty     string
	Grid        []float64
	Values      int
	Folds       int
	Metric      string
	WeightPaths int
	Progress    func(done, total int)
}

// Tuning is the result of a search, as in the library.
type Tuning struct {
	*Result
	Penalty, Metric string
	Path            []PathPoint
	Best            int
	Weights         []WeightPath
}

// PathPoint is the cross-validation of one value of the penalty.
type PathPoint struct {
	Value float64
	// Score is the mean of the metric over the folds, with its standard error.
	Score, StandardError float64
	// Certified says that every fold's fit converged.
	Certified bool
}

// WeightPath is one weight at each point of a path. Class is empty unless there are more than two.
type WeightPath struct {
	Feature, Class string
	Weights        []float64
}

// penalty returns the name of the penalty that is searched.
func (t Search) penalty(p *problem.Problem) string {
	if p.HasL2() {
		return cmp.Or(t.Penalty, "l1")
	}
	return cmp.Or(t.Penalty, "l2")
}

// standIn returns the settings with some value for the penalty that is searched, so that they can be checked.
func (t Search) standIn(s Settings) *Settings {
	if t.penalty(&s.Spec.Problem) == "l1" {
		s.Spec.L1 = cmp.Or(s.Spec.L1, 1)
	} else if !s.Spec.HasL2() {
		s.Spec.L2 = 1
	}
	return &s
}

// Validate reports the first fault of the search or the settings, whatever the data. The settings hold
// only the penalty that stays fixed, if any.
func (t Search) Validate(s *Settings) error {
	err := cmp.Or(t.standIn(*s).Validate(), oneOf("--penalty", t.Penalty, []string{"l2", "l1"}), oneOf("--metric", t.Metric, Metrics()))
	if err != nil {
		return err
	}
	_, suits := t.metric(s.Spec.Family())
	switch penalty := t.penalty(&s.Spec.Problem); {
	case !suits:
		return Invalidf("--metric %s does not apply to the %s loss", t.Metric, s.Spec.Loss)
	case (penalty == "l2" && s.Spec.HasL2()) || (penalty == "l1" && s.Spec.L1 > 0):
		return Invalidf("%s cannot be both fixed and searched; list the values to try with --grid", penalty)
	case t.Folds != 0 && (t.Folds < 2 || t.Folds > maxFolds):
		return Invalidf("--folds is %d; give 2 to %d", t.Folds, maxFolds)
	case t.Values < 0 || max(t.Values, len(t.Grid)) > maxValues:
		return Invalidf("a path has 1 to %d values", maxValues)
	case t.Values > 0 && len(t.Grid) > 0:
		return Invalidf("give --values or --grid, not both")
	case slices.ContainsFunc(t.Grid, func(x float64) bool { return !(x > 0 && x <= math.MaxFloat64) }):
		return Invalidf("the values of --grid must be positive and finite")
	case s.Spec.Workers > 0 || s.Split != "" || s.compresses() || s.Checkpoint != "":
		return Invalidf("tuning runs on one machine, without workers or checkpoints")
	}
	return nil
}

// Tune chooses a penalty by cross-validation, and fits all rows with it. The search must be valid.
func Tune(ctx context.Context, rows *data.Dataset, settings *Settings, tune Search) (*Tuning, error) {
	j, err := localJob(rows, tune.standIn(*settings))
	if err != nil {
		return nil, err
	}
	s, err := newSearch(ctx, j, rows, tune, tune.penalty(&settings.Spec.Problem))
	if err != nil {
		return nil, j.nameClass(err)
	}
	init, err := j.startingWeights()
	if err != nil {
		return nil, err
	}
	ctx, cancel := j.limitTime(ctx)
	defer cancel()
	tuning, err := s.walk(ctx, &init)
	if err != nil {
		return nil, err
	}
	refit := s.at(s.grid[tuning.Best], j.settings)
	outcome, err := refit.solve(ctx, refit.alone(s.whole), init, nil)
	if err != nil {
		return nil, err
	}
	if len(tuning.Path) < len(s.grid) {
		outcome.Status = objective.Interrupted
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			outcome.Status = objective.MaxTime
		}
	}
	tuning.Result = refit.result(outcome)
	tuning.Model.Training.Precision = model.NewSample(s.whole).Precision(tuning.Model)
	return tuning, nil
}

// summarize averages the folds whose score is defined.
func summarize(value float64, folds []fit) PathPoint {
	point := PathPoint{Value: value, Certified: true}
	var scores []float64
	for _, fold := range folds {
		point.Certified = point.Certified && fold.outcome.Status == objective.Converged
		if !math.IsNaN(fold.score) {
			scores = append(scores, fold.score)
		}
	}
	n := float64(len(scores))
	point.Score = floats.Sum(scores) / n
	floats.AddConst(-point.Score, scores)
	point.StandardError = math.Sqrt(floats.Dot(scores, scores) / (n - 1) / n)
	return point
}
