package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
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

// Search says how to search for a penalty. The library's TuneOptions is this type, and documents its fields.
type Search struct {
	Penalty     string
	L1Ratio     float64
	Grid        []float64
	Values      int
	Folds       int
	Metric      string
	Rule        string
	WeightPaths int
	Details     bool
	Progress    func(done, total int)
}

// Tuning is the result of a search, as in the library.
type Tuning struct {
	*Result
	Penalty, Metric string
	Path            []PathPoint
	Best            int
	Weights         []WeightPath
	// Details has one for each point of the path, if they were asked for.
	Details []PathDetail
}

// PathPoint is the cross-validation of one value of the penalty.
type PathPoint struct {
	// Value is that of the penalty that is searched, and L1 and L2 are the two that result. L2 leaves
	// out one that is fixed by C.
	Value, L1, L2 float64
	// Score is the mean of the metric over the folds, with its standard error. If some fold is too small to
	// have one, it is the metric of all their predictions together.
	Score, StandardError float64
	// Certified says that every fold's fit converged.
	Certified bool
}

// PathDetail tells more of one value of the penalty.
type PathDetail struct {
	// Weights are those of the fit to all rows, laid out as a model's.
	Weights []float64
	// HeldOut measures every row as predicted by the fold that left it out.
	HeldOut model.Metrics
}

// WeightPath is one weight at each point of a path. Class is empty unless there are more than two.
type WeightPath struct {
	Feature, Class string
	Weights        []float64
}

// bothPenalties names what is searched at a fixed mix.
const bothPenalties = "l1+l2"

// The rules that pick a value.
const bestScore, oneStandardError = "best", "1se"

// penalty returns the name of the penalty that is searched.
func (t Search) penalty(p *problem.Problem) string {
	switch {
	case t.L1Ratio == 1:
		return "l1"
	case t.L1Ratio > 0:
		return bothPenalties
	}
	if p.HasL2() {
		return cmp.Or(t.Penalty, "l1")
	}
	return cmp.Or(t.Penalty, "l2")
}

// standIn returns the settings with some value for the penalty that is searched, so that they can be checked.
func (t Search) standIn(s Settings) *Settings {
	penalty := t.penalty(&s.Spec.Problem)
	if penalty != "l2" {
		s.Spec.L1 = cmp.Or(s.Spec.L1, 1)
	}
	if penalty != "l1" && !s.Spec.HasL2() {
		s.Spec.L2 = 1
	}
	return &s
}

// Validate reports the first fault of the search or the settings, whatever the data. The settings hold
// only the penalty that stays fixed, if any.
func (t Search) Validate(s *Settings) error {
	err := cmp.Or(
		t.standIn(*s).Validate(), oneOf("--penalty", t.Penalty, []string{"l2", "l1"}), oneOf("--metric", t.Metric, Metrics()),
		oneOf("--rule", t.Rule, []string{bestScore, oneStandardError}),
	)
	if err != nil {
		return err
	}
	_, suits := t.metric(s.Spec.Family())
	switch penalty := t.penalty(&s.Spec.Problem); {
	case !suits:
		return Invalidf("--metric %s does not apply to the %s loss", t.Metric, s.Spec.Loss)
	case !(t.L1Ratio >= 0 && t.L1Ratio <= 1):
		return Invalidf("--l1-ratio is %v; give 0 to 1", t.L1Ratio)
	case t.L1Ratio > 0 && (s.Spec.Penalised() || t.Penalty == "l2"):
		return Invalidf("--l1-ratio searches both penalties, so it goes with none of --l1, --l2, -C and --penalty l2")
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
	s, err := newSearch(ctx, j, j.gridRows(rows), tune, tune.penalty(&settings.Spec.Problem))
	if err == nil {
		err = s.deal(rows)
	}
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
	value, err := s.choose(ctx, tuning)
	if err != nil {
		return nil, err
	}
	refit := s.at(value, j.settings)
	outcome, err := refit.solve(ctx, refit.alone(s.whole), init, nil)
	if err != nil {
		return nil, err
	}
	s.markCutShort(ctx, tuning, outcome)
	refit.measureSpreads(outcome, s.whole)
	tuning.Result = refit.result(outcome)
	tuning.Model.Training.Precision = model.NewSample(s.whole).Precision(tuning.Model)
	return tuning, nil
}

// choose applies the rule to the path, and returns the value to fit all rows with.
func (s *search) choose(ctx context.Context, tuning *Tuning) (float64, error) {
	if len(tuning.Path) > 0 && math.IsNaN(tuning.Path[tuning.Best].Score) {
		return 0, fmt.Errorf("these rows have no %s at any penalty, so it cannot choose one; give another --metric", tuning.Metric)
	}
	value := s.grid[0]
	if len(tuning.Path) > 0 {
		if s.tune.Rule == oneStandardError && ctx.Err() == nil {
			tuning.Best = s.strongestNear(tuning.Path, tuning.Best)
		}
		value = tuning.Path[tuning.Best].Value
	}
	if len(tuning.Details) > 0 {
		tuning.Weights = s.largestWeights(tuning.Details, tuning.Best)
	}
	return value, nil
}

// markCutShort gives the last fit the status of a search that did not finish.
func (s *search) markCutShort(ctx context.Context, tuning *Tuning, outcome *round.Outcome) {
	if len(tuning.Path) < len(s.grid) {
		outcome.Status = objective.Interrupted
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			outcome.Status = objective.MaxTime
		}
	}
}

// strongestNear returns the first point of the path whose score is within one standard error of the best.
func (s *search) strongestNear(path []PathPoint, best int) int {
	limit := s.metric.shortfall(path[best].Score) + path[best].StandardError
	if at := slices.IndexFunc(path[:best], func(p PathPoint) bool { return s.metric.shortfall(p.Score) <= limit }); at >= 0 {
		return at
	}
	return best
}
