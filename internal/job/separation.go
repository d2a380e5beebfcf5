package job

import (
	"fmt"
	"strings"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

// namedFeatures is the most features that a reason lists.
const namedFeatures = 6

// reasonFor says which features leave an unpenalised problem with no optimum, and what to do about it. It
// returns "" for any other outcome.
func reasonFor(outcome *round.Outcome, schema *data.Schema) string {
	features := outcome.Separating
	if outcome.Status != objective.NoOptimum || len(features) == 0 {
		return ""
	}
	var names []string
	for _, j := range features[:min(len(features), namedFeatures)] {
		name := cell.Printable(schema.Name(j))
		if schema.Table == nil {
			name = "feature " + name
		}
		names = append(names, name)
	}
	list := strings.Join(names, ", ")
	if more := len(features) - len(names); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	const remedy = "Add a penalty with --l2, leave the column out with --ignore, or merge the level with another."
	switch {
	case len(features) == 1:
		return fmt.Sprintf("some rows are separable by %s, which tells their outcome for certain, so its weight grows without bound. %s", list, remedy)
	case outcome.Alone:
		return fmt.Sprintf("some rows are separable by each of %s, which tell their outcome for certain, so those weights grow without bound. %s", list, remedy)
	}
	return fmt.Sprintf("some rows are separable by a combination of %s, so those weights grow without bound. %s", list, remedy)
}
