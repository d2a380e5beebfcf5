package data

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/formula"
)

// Settle returns the schema of a job, given the one that [Merge] made from all of its shards. It decides
// what no shard could alone: which columns are no features, which spellings are one, and whether the labels
// are classes. The evidence for that is dropped, so the result is not for merging. Notice may be nil.
func (s Schema) Settle(notice func(string)) (Schema, error) {
	if s.Table == nil {
		return s, nil
	}
	notices := &ReadOptions{Notice: notice}
	s.Table = s.Table.clone()
	s.Classes = respellClasses(s.Classes, notices)
	if err := s.checkClassRows(); err != nil {
		return Schema{}, err
	}
	var columns []Column
	var reasons []string
	for _, c := range s.Table.Columns {
		if c.LeftOut == "" {
			c.LeftOut = c.Doubt.verdict(c.Levels)
		}
		if c.LeftOut == measurements {
			return Schema{}, errorAt(0, "the column %s holds numbers with a unit, as in 12.5 kg; remove the unit, or name the column in --categorical or --ignore", quote(c.Name))
		}
		if c.LeftOut != "" {
			reasons = append(reasons, c.whyLeftOut())
			continue
		}
		if c.Doubt = nil; c.Kind == Categorical {
			c.respellLevels(notices)
		}
		columns = append(columns, c)
	}
	s.Table.Columns = columns
	if s.Table.prune(); len(reasons) > 0 && s.Features() == 0 {
		return Schema{}, errorAt(0, "no feature is left: %s", strings.Join(reasons[:min(len(reasons), listed)], ". And "))
	}
	for _, reason := range reasons {
		notices.notef("left out a column: %s", reason)
	}
	for v := range s.Table.splines {
		if err := v.Spline.settle(); err != nil {
			return Schema{}, errorAt(0, "%s %v", v.Name, err)
		}
	}
	if err := s.Validate(); err != nil {
		return Schema{}, err
	}
	asked := References{Levels: s.Table.References}
	s.Table.References = nil
	return s.WithReferences(asked)
}

func (s *Schema) checkClassRows() error {
	rows := s.Table.ClassRows
	if s.Table.ClassRows = nil; rows == nil {
		return nil
	}
	counts := make([]float64, len(s.Classes))
	for name, n := range rows {
		if class, ok := s.Class(name); ok {
			counts[class] += n
		}
	}
	return checkGuessedClasses(s.Classes, counts)
}

func (c *Column) whyLeftOut() string {
	if c.LeftOut == freeText {
		return fmt.Sprintf("%s is free text; to use its words, put words(%s) in a --formula", quote(c.Name), formula.Quote(c.Name))
	}
	return quote(c.Name) + " looks like an identifier; to use it all the same, name it in --columns or a --formula"
}

// count returns the weight of level i, or 0 if that is not known.
func (c *Column) count(i int) float64 {
	if c.Counts == nil {
		return 0
	}
	return c.Counts[i]
}

// setLevels replaces the levels and their counts.
func (c *Column) setLevels(counts map[string]float64) {
	c.Levels, c.Counts = nil, nil
	if len(counts) == 0 {
		return
	}
	c.Levels, c.Counts = slices.AppendSeq(make([]string, 0, len(counts)), maps.Keys(counts)), make([]float64, len(counts))
	slices.Sort(c.Levels)
	for i, level := range c.Levels {
		c.Counts[i] = counts[level]
	}
}
