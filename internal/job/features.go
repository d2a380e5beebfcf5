package job

import (
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
)

// referencesFor returns the reference levels that a problem needs. Without a penalty, nothing else
// determines the weights of a category's levels.
func referencesFor(p *problem.Problem) data.References {
	return data.References{All: !p.Penalised(), NoIntercept: !p.Intercept}
}

// withReferences returns the rows in the features that the settings' problem has.
func (s *Settings) withReferences(rows *data.Dataset) (*data.Dataset, error) {
	if rows == nil || rows.Schema.Table == nil || s.Spec.Penalised() || rows.Validate() != nil {
		return rows, nil // any fault is reported when the job is made
	}
	return rows.WithReferences(referencesFor(&s.Spec.Problem))
}

// setFeatures suits a table's schema and a problem to each other, and sets the number of features.
func setFeatures(p *problem.Problem, schema *data.Schema) (err error) {
	if t := schema.Table; t != nil {
		if t.Exposure != "" && !p.Family().Exponential {
			return Invalidf("--exposure is for a loss that predicts exp(score), such as poisson, and not for %s; to add a column to the score, give --offset", p.Loss)
		}
		p.Intercept = p.Intercept && !t.NoIntercept
	}
	*schema, err = schema.WithReferences(referencesFor(p))
	p.Features = schema.Features()
	return err
}
