package cli

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/laconic-ml/laconic/model"
)

// noteFit prints what someone who reports the model must know.
func (t *training) noteFit(m *model.Model) {
	for _, notice := range m.Notices() {
		notef(t.cmd, "%s", notice)
	}
	if t.read.Group != "" && m.StandardErrors != nil && m.Statistics.Groups == 0 {
		notef(t.cmd, "the standard errors take every row to be independent; --group clusters only those of --errors robust")
	}
}

// describeFit returns the rows of a summary that go with a coefficient table.
func describeFit(m *model.Model) (rows table) {
	s := &m.Statistics
	if s.Estimated > 0 {
		parts := []string{fmt.Sprintf("deviance %.8g on %s degrees of freedom", s.Deviance, humanize.Commaf(math.Round(100*m.Freedom())/100))}
		if s.AIC != nil {
			parts = append(parts, fmt.Sprintf("AIC %.8g", *s.AIC))
		}
		if s.Dispersion > 0 {
			parts = append(parts, fmt.Sprintf("dispersion %.6g", s.Dispersion))
		}
		rows.addf("fit", "%s", strings.Join(parts, ", "))
	}
	if s.Groups > 0 {
		rows.addf("errors", "robust (HC0), clustered in %s", count(s.Groups, "group"))
	} else if s.Robust {
		rows.addf("errors", "robust (HC0)")
	}
	return rows
}

// describeReferences returns the row of a summary that names each category's reference level, if there are any.
func describeReferences(m *model.Model) (rows table) {
	if references := referenceLevels(m); references != nil {
		rows.addf("reference", "%s", strings.Join(references, ", "))
	}
	return rows
}

// addFitJSON adds the loss's parameters, and what is known of an unpenalised fit.
func addFitJSON(object map[string]any, m *model.Model) {
	for _, parameter := range m.Family().Parameters {
		object[strings.ReplaceAll(parameter.Flag, "-", "_")] = number(*parameter.Field(&m.Parameters))
	}
	s := &m.Statistics
	if s.Estimated > 0 {
		object["deviance"], object["aic"], object["degrees_of_freedom"] = s.Deviance, s.AIC, number(m.Freedom())
	}
	if s.Dispersion > 0 {
		object["dispersion"] = s.Dispersion
	}
	if s.Robust {
		object["errors"] = "robust"
	} else if m.StandardErrors != nil {
		object["errors"] = "model"
	}
	if s.Groups > 0 {
		object["groups"] = s.Groups
	}
	if s.NoErrors != "" {
		object["no_errors"] = s.NoErrors
	}
	if s.Collinear != nil {
		names, list := featureNames(m, len(s.Collinear)), []string{}
		for _, j := range s.Collinear {
			list = append(list, names(j))
		}
		object["left_out"] = list
	}
	if references := referenceLevels(m); references != nil {
		object["reference"] = references
	}
}

// referenceLevels lists them as column=level.
func referenceLevels(m *model.Model) (references []string) {
	if m.Schema.Table == nil {
		return nil
	}
	for _, column := range m.Schema.Table.Columns {
		if column.Reference != "" {
			references = append(references, column.Name+"="+column.Reference)
		}
	}
	return references
}
