package laconic

import (
	"context"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/job"
)

// TuneOptions describes a search for a penalty. The zero value tries 20 values of l2 on 5 folds. Its fields are:
//
//   - Penalty, the one to search: "l2" or "l1". The other keeps its value in [Options], or is 0. The default is
//     l2, or l1 if the options fix l2.
//   - L1Ratio, which if positive searches an elastic net at a fixed mix: each value x stands for l1 = L1Ratio x
//     and l2 = (1 - L1Ratio) x.
//   - Grid, a slice of the values to try. Without it, Values is the number of them to spread over a range that
//     suits the data, evenly in the logarithm. With neither, a best value at an edge extends the range.
//   - Folds, the number of folds.
//   - Metric, one of [Metrics]. The default is log-loss for the logistic loss, accuracy for other classifiers,
//     deviance for the regressions that have one, and mse for the rest.
//   - Rule, which is "best", the default, or "1se" for the strongest penalty within one standard error of the
//     best score.
//   - WeightPaths, the number of the largest weights to follow along the path. All rows are then fitted at every
//     value too.
//   - Details, which if true asks for [Tuning.Details], at the same cost.
//   - Progress, a func(done, total int) that is called as each value is finished.
type TuneOptions job.Search

// Tuning is the result of a search.
type Tuning struct {
	// Result is the fit of all rows at the best value. Its Seconds cover the whole search, and its
	// Status says if that was cut short.
	Result
	Penalty, Metric string
	// Path runs from the strongest penalty to the weakest, and Path[Best] is the one that the rule chose.
	Path []PathPoint
	Best int
	// Weights follows the largest weights along Path, if that was asked for.
	Weights []WeightPath
	// Details tells more of each point of Path, if that was asked for.
	Details []PathDetail
}

// PathPoint is the cross-validation of one Value of the penalty: the mean Score of the metric over the
// folds, its StandardError, and whether every fold's fit was Certified.
type PathPoint = job.PathPoint

// PathDetail has the Weights of the fit to all rows at one point of a path, and the metrics of the folds'
// HeldOut predictions there.
type PathDetail = job.PathDetail

// WeightPath holds the Weights of one Feature at each point of a path. Its Class is empty unless there
// are more than two.
type WeightPath = job.WeightPath

// Metrics lists the values of the Metric of [TuneOptions].
func Metrics() []string { return job.Metrics() }

// Validate reports the first fault that the search has for these options, whatever the data.
func (t TuneOptions) Validate(o Options) error {
	_, err := t.settings(o)
	return err
}

// settings returns the valid settings of a search, in which no penalty is the default.
func (t TuneOptions) settings(o Options) (*job.Settings, error) {
	if o.Unpenalized {
		return nil, job.Invalidf("a penalty cannot be both fixed and searched; list the values to try with --grid")
	}
	s, err := o.translate()
	if err != nil {
		return nil, err
	}
	s.Spec.C, s.Spec.RelativeC = o.C, false
	return s, job.Search(t).Validate(s)
}

// Tune chooses a penalty by cross-validation, and fits all rows with it.
//
// Folds are stratified by class and run in parallel, each along a warm-started path from the strongest
// penalty to the weakest. A group of [data.Dataset.Group] stays within one fold. Otherwise, whole-number
// weights are dealt among the folds as repeated rows would be. Of equal scores the stronger penalty wins. If ctx is done or MaxTime passes,
// the result is the folds' mean model at the best value so far.
func Tune(ctx context.Context, rows *data.Dataset, options Options, tune TuneOptions) (*Tuning, error) {
	s, err := tune.settings(options)
	if err != nil {
		return nil, err
	}
	t, err := job.Tune(ctx, rows, s, job.Search(tune))
	if err != nil {
		return nil, err
	}
	return &Tuning{
		Result: *newResult(t.Result), Penalty: t.Penalty, Metric: t.Metric, Path: t.Path, Best: t.Best, Weights: t.Weights, Details: t.Details,
	}, nil
}
