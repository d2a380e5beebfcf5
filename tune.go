package laconic

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// Defaults for the zero values of [TuneOptions].
const (
	DefaultFolds  = 5
	DefaultValues = 20
)

// Limits on [TuneOptions].
const (
	MaxFolds  = 1000
	MaxValues = 10000
)

// TuneOptions describes a search for a penalty. The zero value tries 20 values of l2 on 5 folds.
type TuneOptions struct {
	// Penalty is the one to search: "l2" or "l1". The other keeps its value in [Options], or is 0.
	// The default is l2, or l1 if the options fix l2.
	Penalty string
	// Grid lists the values to try. Without it, Values of them are spread over a range that suits
	// the data, evenly in the logarithm.
	Grid   []float64
	Values int
	Folds  int
	// Metric is one of [Metrics]. The default is log-loss for the logistic loss, accuracy for other
	// classifiers, deviance for Poisson, and mse for other regressions.
	Metric string
	// WeightPaths asks for that many of the largest weights to be followed along the path. All rows
	// are then fitted at every value too.
	WeightPaths int
	// Progress is called as each value is finished.
	Progress func(done, total int)
}

// Tuning is the result of a search.
type Tuning struct {
	// Result is the fit of all rows at the best value. Its Seconds cover the whole search, and its
	// Status says if that was cut short.
	Result
	Penalty, Metric string
	// Path runs from the strongest penalty to the weakest, and Path[Best] has the best score.
	Path []PathPoint
	Best int
	// Weights follows the largest weights along Path, if that was asked for.
	Weights []WeightPath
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

// A metric is a way to score a fold.
type metric struct {
	name   string
	higher bool // higher is better
	of     func(model.Metrics) float64
	suits  func(o Options) bool
}

func givesProbabilities(o Options) bool { return problem.Lookup(o.loss()).Probabilistic }

func hasDeviance(o Options) bool { return problem.Lookup(o.loss()).Deviance != nil }

func classifies(o Options) bool { return !o.Regression() }

// metrics is in order of preference: the first that suits a loss is its default.
var metrics = []metric{
	{"log-loss", false, func(m model.Metrics) float64 { return m.LogLoss }, givesProbabilities},
	{"accuracy", true, func(m model.Metrics) float64 { return m.Accuracy }, classifies},
	{"auc", true, func(m model.Metrics) float64 { return m.AUC }, classifies},
	{"deviance", false, func(m model.Metrics) float64 { return m.Deviance }, hasDeviance},
	{"mse", false, func(m model.Metrics) float64 { return m.MSE }, Options.Regression},
	{"mae", false, func(m model.Metrics) float64 { return m.MAE }, Options.Regression},
	{"r2", true, func(m model.Metrics) float64 { return m.R2 }, Options.Regression},
}

// Metrics lists the values of [TuneOptions.Metric].
func Metrics() (names []string) {
	for _, m := range metrics {
		names = append(names, m.name)
	}
	return names
}

func (m metric) better(a, b float64) bool {
	return math.IsNaN(b) && !math.IsNaN(a) || m.higher && a > b || !m.higher && a < b
}

func (t TuneOptions) metric(o Options) (metric, bool) {
	at := slices.IndexFunc(metrics, func(m metric) bool { return m.suits(o) && (t.Metric == "" || t.Metric == m.name) })
	return metrics[max(at, 0)], at >= 0
}

func (t TuneOptions) penalty(o Options) string {
	if o.fixesL2() {
		return cmp.Or(t.Penalty, "l1")
	}
	return cmp.Or(t.Penalty, "l2")
}

func (o Options) fixesL2() bool { return o.L2 > 0 || o.C > 0 }

// Validate reports the first fault that the search has for these options, whatever the data.
func (t TuneOptions) Validate(o Options) error {
	err := cmp.Or(o.Validate(), oneOf("--penalty", t.Penalty, []string{"l2", "l1"}), oneOf("--metric", t.Metric, Metrics()))
	if err != nil {
		return err
	}
	_, suits := t.metric(o)
	switch {
	case !suits:
		return invalidf("--metric %s does not apply to the %s loss", t.Metric, o.loss())
	case o.Unpenalized || t.penalty(o) == "l2" && o.fixesL2() || t.penalty(o) == "l1" && o.L1 > 0:
		return invalidf("%s cannot be both fixed and searched; list the values to try with --grid", t.penalty(o))
	case t.Folds != 0 && (t.Folds < 2 || t.Folds > MaxFolds):
		return invalidf("--folds is %d; give 2 to %d", t.Folds, MaxFolds)
	case t.Values < 0 || max(t.Values, len(t.Grid)) > MaxValues:
		return invalidf("a path has 1 to %d values", MaxValues)
	case t.Values > 0 && len(t.Grid) > 0:
		return invalidf("give --values or --grid, not both")
	case slices.ContainsFunc(t.Grid, func(x float64) bool { return !(x > 0 && x <= math.MaxFloat64) }):
		return invalidf("the values of --grid must be positive and finite")
	case o.Workers > 0 || o.Split != "" || o.compresses() || o.Checkpoint != "":
		return invalidf("tuning runs on one machine, without workers or checkpoints")
	}
	return nil
}

// Tune chooses a penalty by cross-validation, and fits all rows with it.
//
// Folds are stratified by class and run in parallel, each along a warm-started path from the strongest
// penalty to the weakest. Of equal scores the stronger penalty wins. If ctx is done or MaxTime passes,
// the result is the folds' mean model at the best value so far.
func Tune(ctx context.Context, rows *data.Dataset, options Options, tune TuneOptions) (*Tuning, error) {
	start := time.Now()
	if err := cmp.Or(tune.Validate(options), options.checkJob(rows)); err != nil {
		return nil, err
	}
	s, err := newSearch(ctx, rows, options, tune)
	if err != nil {
		return nil, nameClass(err, &rows.Schema)
	}
	hooks, err := options.hooks(s.spec, &s.whole.Schema, start)
	if err != nil {
		return nil, err
	}
	ctx, cancel := options.limitTime(ctx, start)
	defer cancel()
	tuning, err := s.walk(ctx, &hooks.Init)
	if err != nil {
		return nil, nameClass(err, &s.whole.Schema)
	}
	spec := s.at(s.grid[tuning.Best])
	outcome, err := method.Run(ctx, alone(s.whole, spec, options.threads()), spec, hooks)
	if err != nil {
		return nil, err
	}
	if len(tuning.Path) < len(s.grid) {
		outcome.Status = objective.Interrupted
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			outcome.Status = objective.MaxTime
		}
	}
	tuning.Result = *newResult(spec, &s.whole.Schema, outcome, start)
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
