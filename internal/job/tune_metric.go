package job

import (
	"math"
	"slices"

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
