package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/formula"
)

// siteTerms is what a site or a peer must know to read its rows as the others do.
type siteTerms struct {
	Regression  bool              `json:"regression,omitempty"`
	Label       string            `json:"label,omitempty"`
	Weight      string            `json:"weight,omitempty"`
	Offset      string            `json:"offset,omitempty"`
	Ignore      []string          `json:"ignore,omitempty"`
	Categorical []string          `json:"categorical,omitempty"`
	MissingMean bool              `json:"missing_mean,omitempty"`
	MissingDrop bool              `json:"missing_drop,omitempty"`
	Exposure    string            `json:"exposure,omitempty"`
	Group       string            `json:"group,omitempty"`
	Columns     []string          `json:"columns,omitempty"`
	Formula     string            `json:"formula,omitempty"`
	References  map[string]string `json:"references,omitempty"`
	// These say how the tables are written, unless a site says otherwise of its own.
	NA        []string `json:"na,omitempty"`
	Separator string   `json:"separator,omitempty"`
	Header    string   `json:"header,omitempty"`
	Decimal   string   `json:"decimal,omitempty"`
	Quote     string   `json:"quote,omitempty"`
	Dates     string   `json:"dates,omitempty"`
}

func termsOf(r *data.ReadOptions) siteTerms {
	return siteTerms{
		r.Regression, r.Label, r.Weight, r.Offset, r.Ignore, r.Categorical, r.MissingMean, r.MissingDrop,
		r.Exposure, r.Group, r.Columns, r.Formula, r.References.Levels, r.NA, r.Separator, r.Header, r.Decimal, r.Quote, r.Dates,
	}
}

// apply completes a site's own options. Its own group and dialect stand.
func (s *siteTerms) apply(r data.ReadOptions) data.ReadOptions {
	r.Regression, r.Label, r.Weight, r.Offset, r.Exposure = s.Regression, s.Label, s.Weight, s.Offset, s.Exposure
	r.Ignore, r.Categorical, r.Columns, r.Formula = slices.Clone(s.Ignore), s.Categorical, slices.Clone(s.Columns), s.Formula
	r.References = data.References{Levels: s.References}
	r.MissingMean, r.MissingDrop, r.Shares = s.MissingMean, s.MissingDrop, 1
	r.Group, r.Separator, r.Header = cmp.Or(r.Group, s.Group), cmp.Or(r.Separator, s.Separator), cmp.Or(r.Header, s.Header)
	r.Decimal, r.Quote, r.Dates = cmp.Or(r.Decimal, s.Decimal), cmp.Or(r.Quote, s.Quote), cmp.Or(r.Dates, s.Dates)
	if r.NA == nil {
		r.NA = s.NA
	}
	return r
}

// label returns the column that the job names as its label, or "" if it names none.
func (s *siteTerms) label() string {
	if f, err := formula.Parse(s.Formula); err == nil {
		return cmp.Or(f.Label.Column, s.Label)
	}
	return s.Label
}

// roles returns the columns that the job uses other than as features.
func (s *siteTerms) roles() []string {
	return slices.DeleteFunc([]string{s.label(), s.Weight, s.Offset, s.Exposure}, func(name string) bool { return name == "" })
}

// mentions returns the columns that the formula names on its right.
func (s *siteTerms) mentions() (columns []string) {
	if f, err := formula.Parse(s.Formula); err == nil {
		// A fault is left for the reader, which knows what a dot stands for.
		_, _ = f.Expand(nil, func(name string) (string, error) {
			columns = append(columns, name)
			return name, nil
		})
	}
	return columns
}

// takesEveryColumn reports whether the job uses columns that it does not name.
func (s *siteTerms) takesEveryColumn() bool {
	f, err := formula.Parse(s.Formula)
	if err != nil || s.Columns != nil {
		return s.Columns == nil
	}
	design, err := f.Expand([]string{"."}, func(name string) (string, error) { return name, nil })
	return err != nil || slices.ContainsFunc(design.Variables, func(v formula.Variable) bool { return v.Implied })
}

// describe says in a line which columns a job uses.
func (s *siteTerms) describe() string {
	var parts []string
	switch {
	case s.Formula != "":
		parts = append(parts, "the formula "+s.Formula)
	case s.Columns != nil:
		parts = append(parts, fmt.Sprintf("the label %s and the columns %s", cmp.Or(s.Label, "label"), strings.Join(s.Columns, ", ")))
	default:
		parts = append(parts, fmt.Sprintf("the label %s and every column that is offered", cmp.Or(s.Label, "label")))
	}
	if len(s.Ignore) > 0 {
		parts = append(parts, "but not "+strings.Join(s.Ignore, ", "))
	}
	for _, role := range [][2]string{{"weights", s.Weight}, {"offsets", s.Offset}, {"exposures", s.Exposure}, {"groups", s.Group}} {
		if role[1] != "" {
			parts = append(parts, role[0]+" from "+role[1])
		}
	}
	return strings.Join(parts, "; ")
}

// A purpose says what a job is for, to the people who approve it and to the log.
type purpose struct {
	// Task is one of the three below.
	Task    string `json:"task"`
	Loss    string `json:"loss"`
	Problem string `json:"problem,omitempty"`
}

const taskTrain, taskTune, taskDescribe = "train", "tune", "describe"

func (p purpose) describe() string {
	switch p.Task {
	case taskDescribe:
		return "describe the cohort"
	case taskTune:
		return "cross-validate and train a model (" + p.Problem + ")"
	}
	return "train a model (" + p.Problem + ")"
}

// hasColumn finds a column as the reader does, in any case.
func hasColumn(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, strings.TrimSpace(name)) })
}
