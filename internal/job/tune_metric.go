package job

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
)

// A metric is a way to score a fold.
type metric struct {
	name   string
	higher bool // higher is better
	of     func(model.Metrics) float64
	suits  func(*problem.Family) bool
}

func givesProbabilities(f *problem.Family) bool { return f.Probabilistic }
func hasDeviance(f *problem.Family) bool        { return f.Deviance != nil }
func classifies(f *problem.Family) bool         { return f.Classifier }
func regresses(f *problem.Family) bool          { return !f.Classifier }

// metrics is in order of preference: the first that suits a loss is its default.
var metrics = []metric{
	{"log-loss", false, func(m model.Metrics) float64 { return m.LogLoss }, givesProbabilities},
	{"accuracy", true, func(m model.Metrics) float64 { return m.Accuracy }, classifies},
	{"auc", true, func(m model.Metrics) float64 { return m.AUC }, classifies},
	{"f1", true, func(m model.Metrics) float64 { return m.F1 }, classifies},
	{"brier", false, func(m model.Metrics) float64 { return m.Brier }, givesProbabilities},
	{"deviance", false, func(m model.Metrics) float64 { return m.Deviance }, hasDeviance},
	{"mse", false, func(m model.Metrics) float64 { return m.MSE }, regresses},
	{"mae", false, func(m model.Metrics) float64 { return m.MAE }, regresses},
	{"r2", true, func(m model.Metrics) float64 { return m.R2 }, regresses},
}

// Metrics lists the values of [Search].Metric.
func Metrics() (names []string) {
	for _, m := range metrics {
		names = append(names, m.name)
	}
	return names
}

func (m metric) better(a, b float64) bool {
	return (math.IsNaN(b) && !math.IsNaN(a)) || (m.higher && a > b) || (!m.higher && a < b)
}

func (t Search) metric(family *problem.Family) (metric, bool) {
	at := slices.IndexFunc(metrics, func(m metric) bool { return m.suits(family) && (t.Metric == "" || t.Metric == m.name) })
	return metrics[max(at, 0)], at >= 0
}

// shortfall returns how far a score is from that of a perfect model.
func (m metric) shortfall(score float64) float64 {
	if m.higher {
		return 1 - score
	}
	return score
}

// summarize returns the mean of the folds' scores, with its standard error. A fold may be too small to have a
// score, as one row has no R2 and one class no AUC. Then all folds' predictions are scored together.
func (m metric) summarize(folds []fit) (score, standardError float64) {
	scores := make([]float64, len(folds))
	for k, fold := range folds {
		scores[k] = fold.score
	}
	if !slices.ContainsFunc(scores, math.IsNaN) {
		mean, deviation := stat.MeanStdDev(scores, nil)
		return mean, deviation / math.Sqrt(float64(len(scores)))
	}
	// The error is the jackknife's, which leaves out each of a few blocks of folds in turn.
	const maxBlocks = 20
	blocks := min(len(folds), maxBlocks)
	scores = scores[:0]
	for block := range blocks {
		if rest := m.of(pool(folds, func(k int) bool { return k%blocks != block })); !math.IsNaN(rest) {
			scores = append(scores, rest)
		}
	}
	return m.of(pool(folds, everyFold)), stat.PopStdDev(scores, nil) * math.Sqrt(float64(len(scores)-1))
}

func everyFold(int) bool { return true }

// pool returns the metrics of some folds' held-out rows together.
func pool(folds []fit, includes func(k int) bool) model.Metrics {
	all := folds[0].Model.NewTally()
	for k, fold := range folds {
		if includes(k) && fold.heldOut != nil { // Sites show no tally.
			all.Merge(fold.heldOut)
		}
	}
	return all.Metrics()
}
