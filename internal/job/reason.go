package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

// namedFeatures is the most features that a reason lists.
const namedFeatures = 6

// reasonFor says which features kept a run from its optimum, and what to do about it. It returns "" if none
// is known to have.
func reasonFor(outcome *round.Outcome, schema *data.Schema) string {
	switch {
	case outcome.Status == objective.NoOptimum && len(outcome.Separating) > 0:
		return separationReason(outcome, schema)
	case outcome.Status == objective.Stalled && len(outcome.Cancelling) > 0:
		return "The columns " + listFeatures(outcome.Cancelling, schema) + " so nearly cancel that float64 may hold no closer " +
			"weights for them. Put their difference in the data in place of one of them."
	}
	return ""
}

func listFeatures(features []int, schema *data.Schema) string {
	var names []string
	for _, j := range features[:min(len(features), namedFeatures)] {
		name := cell.Printable(schema.Name(j))
		if schema.Table == nil {
			name = "feature " + name
		}
		names = append(names, name)
	}
	if more := len(features) - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

func separationReason(outcome *round.Outcome, schema *data.Schema) string {
	features, list := outcome.Separating, listFeatures(outcome.Separating, schema)
	const remedy = "Add a penalty with --l2, leave the column out with --ignore, or merge the level with another."
	if reference := referenceOf(features, schema); reference != "" && !outcome.Alone {
		return fmt.Sprintf("some rows are separable by the reference level %s, or by a combination of the other levels, "+
			"so the weights of those grow without bound. %s", cell.Printable(reference), remedy)
	}
	switch {
	case len(features) == 1:
		return fmt.Sprintf("some rows are separable by %s, which tells their outcome for certain, so its weight grows without bound. %s", list, remedy)
	case outcome.Alone:
		return fmt.Sprintf("some rows are separable by each of %s, which tell their outcome for certain, so those weights grow without bound. %s", list, remedy)
	}
	return fmt.Sprintf("some rows are separable by a combination of %s, so those weights grow without bound. %s", list, remedy)
}

// referenceOf returns a reference level, as column=level, if the features are just the other levels of its
// category and there are several. With the intercept, those stand for the reference.
func referenceOf(features []int, schema *data.Schema) string {
	if schema.Table == nil || len(features) < 2 {
		return ""
	}
	levels := map[string]int{}
	for feature := range schema.Table.Features {
		if feature.Level != "" && slices.Contains(features, feature.Position) {
			levels[feature.Term]++
		}
	}
	for _, c := range schema.Table.Columns {
		if c.Reference != "" && levels[c.Name] == len(features) && len(features) == len(c.Levels)-1 {
			return c.Name + "=" + c.Reference
		}
	}
	return ""
}
