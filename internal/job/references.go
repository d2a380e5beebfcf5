package job

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
)

// The first release gave every level of a category a weight, where a fit with no penalty now leaves out a
// reference level. This file lets such a fit carry on from that release's checkpoint.

// omittedLevels returns, by column, the reference levels that have no feature in a table with no formula.
func omittedLevels(t *data.Table) map[string]string {
	if t == nil || t.Formula != nil {
		return nil
	}
	omitted := map[string]string{}
	for _, c := range t.Columns {
		if c.Reference != "" {
			omitted[c.Name] = c.Reference
		}
	}
	for feature := range t.Features {
		if omitted[feature.Term] == feature.Level {
			delete(omitted, feature.Term) // Without an intercept, the first category keeps all its levels.
		}
	}
	return omitted
}

// withoutReferences converts weights for every level into the weights for the schema's own features that give the
// same scores. It returns nil if they are not of that size.
func withoutReferences(weights []float64, schema *data.Schema, outputs int, intercept bool) []float64 {
	omitted := omittedLevels(schema.Table)
	if len(omitted) == 0 || len(weights) != (schema.Features()+len(omitted)+1)*outputs {
		return nil
	}
	full := *schema.Table
	full.Columns = slices.Clone(full.Columns)
	for i := range full.Columns {
		full.Columns[i].Reference = ""
	}
	// Each omitted weight is taken from the other levels of its category, and added to what every row has once:
	// the intercept, or else the levels of the first category.
	references, total, first := map[string][]float64{}, make([]float64, outputs), ""
	for feature := range full.Features {
		if level, ok := omitted[feature.Term]; ok && level == feature.Level {
			references[feature.Term] = weights[feature.Position*outputs:][:outputs]
			floats.Add(total, references[feature.Term])
		} else if feature.Indicator && first == "" && !intercept {
			first = feature.Term
		}
	}
	var converted []float64
	for feature := range full.Features {
		own := slices.Clone(weights[feature.Position*outputs:][:outputs])
		if level, ok := omitted[feature.Term]; ok && level == feature.Level {
			continue
		} else if ok {
			floats.Sub(own, references[feature.Term])
		} else if feature.Term == first {
			floats.Add(own, total)
		}
		converted = append(converted, own...)
	}
	converted = append(converted, weights[len(weights)-outputs:]...)
	if intercept {
		floats.Add(converted[len(converted)-outputs:], total)
	}
	return converted
}
