package job

import (
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
	"github.com/laconic-ml/laconic/objective"
)

// keepsSpreads reports whether the model is to store its features' spreads. In a wide LIBSVM file the features
// have one scale, and spreads would only make the model's file larger.
func (j *job) keepsSpreads() bool {
	const narrow = 4000
	return j.spec.Features <= narrow || (j.schema.Table != nil && j.spec.Features <= round.MaxSpreads)
}

// measureSpreads finds the spreads of a table's columns, if the method had no need of them. The rows may be nil.
func (j *job) measureSpreads(outcome *round.Outcome, rows *data.Dataset) {
	if outcome.Spreads != nil || rows == nil || j.schema.Table == nil || !j.keepsSpreads() {
		return
	}
	shard := solve.NewShard(rows.X, 1, j.settings.Threads)
	shard.Weight = rows.Weight
	if shard.Weight == nil {
		shard.Weight = slices.Repeat([]float64{1}, rows.X.Rows)
	}
	outcome.Spreads = round.SpreadsOf(new(shard.Moments(false)), nil)
}

// statistics returns those that the model keeps. An unpenalised likelihood that has no standard errors always
// gets a reason.
func (j *job) statistics(outcome *round.Outcome) objective.Statistics {
	s := outcome.Statistics
	if !j.keepsSpreads() {
		s.Spreads = nil
	}
	switch {
	case j.spec.Penalised() || j.spec.Family().Likelihood == nil || outcome.StandardErrors != nil || outcome.Status == objective.NoOptimum:
		s.NoErrors = ""
	case s.NoErrors != "":
	case j.spec.Outputs() > 1:
		s.NoErrors = "they are only for a regression or two classes"
	case outcome.Status != objective.Converged:
		s.NoErrors = "the run stopped before it could find them"
	case outcome.Method != "newton" && outcome.Method != "lbfgs":
		s.NoErrors = "the method " + outcome.Method + " does not find them; leave out --method"
	default:
		s.NoErrors = "the model fits every row exactly, or has no weights"
	}
	return s
}
