package data

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/laconic-ml/laconic/internal/formula"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// Table says how a table's columns become a matrix's. [Table.Features] lists the result.
type Table struct {
	// Label, Weight, Offset and Exposure name the columns with those roles. All but the first may be empty.
	Label    string `json:"label"`
	Weight   string `json:"weight,omitempty"`
	Offset   string `json:"offset,omitempty"`
	Exposure string `json:"exposure,omitempty"`
	// Columns lists those that features are made from. Without a Formula, each gives its own, in order.
	Columns []Column `json:"columns"`
	Formula *Formula `json:"formula,omitempty"`
	// NoIntercept says that the features are for a model without an intercept.
	NoIntercept bool `json:"no_intercept,omitempty"`
	// Dialect says how the training file was written. Models of format version 1 have none.
	Dialect *Dialect `json:"dialect,omitempty"`
	// Unnamed is the number of columns in a table that had no header, or else 0.
	Unnamed int `json:"unnamed,omitempty"`
	// MissingMean says that a missing number stands for its column's Mean, and MissingDrop that training
	// left out the rows with missing cells.
	MissingMean bool `json:"missing_mean,omitempty"`
	MissingDrop bool `json:"missing_drop,omitempty"`
	// Withheld names the columns that a site kept out of the job. Only models of format version 1 have it.
	Withheld []string `json:"withheld,omitempty"`
	// References holds the reference levels that a shard was asked for, until [Schema.Settle] sets them.
	References map[string]string `json:"references,omitempty"`
	// ClassRows counts the rows of each class, if [Schema.Settle] is to check that they are classes.
	ClassRows map[string]float64 `json:"class_rows,omitempty"`
}

// Dialect holds what was given or found about a file, under the names that [ReadOptions] has for it. Later
// files are read in the same way, unless they show otherwise.
type Dialect struct {
	Encoding  string   `json:"encoding,omitempty"`
	Separator string   `json:"separator,omitempty"`
	Header    string   `json:"header,omitempty"`
	Decimal   string   `json:"decimal,omitempty"`
	Quote     string   `json:"quote,omitempty"`
	Dates     string   `json:"dates,omitempty"`
	NA        []string `json:"na,omitempty"`
	// Units has an entry for each column whose numbers are written with more than digits.
	Units map[string]Unit `json:"units,omitempty"`
}

// Column is a table's column, read in one way.
type Column struct {
	Name string `json:"name"`
	// Source names the table's column if Name does not, as when a formula has both time and C(time).
	Source string `json:"source,omitempty"`
	Kind   Kind   `json:"kind"`
	// Levels is sorted. It lists a category's levels, a text's words, or the ways in which the cells of an
	// Empty column are missing.
	Levels []string `json:"levels,omitempty"`
	// Counts holds the total weight of the rows with each level, or the number of rows with each word.
	Counts []float64 `json:"counts,omitempty"`
	// Reference is the level that has no feature of its own. A category with one scores a new level as the
	// average row, and any other scores it as 0.
	Reference string `json:"reference,omitempty"`
	// Merged counts the levels that RareLevel stands for, once for each site that held them. Only models
	// of format version 1 have it.
	Merged int `json:"merged,omitempty"`
	// Mean is the weighted mean of the numbers present, and Mass their total weight. The Mass of a text is
	// its number of rows.
	Mean float64 `json:"mean,omitempty"`
	Mass float64 `json:"mass,omitempty"`
	// Size is the length of a Vector, or 2 for a Text whose pairs of words count too.
	Size int `json:"size,omitempty"`
	// LeftOut says why a shard found the column to be no feature, and Doubt is its evidence if it leaves
	// that to the job. [Schema.Settle] acts on both, and clears them.
	LeftOut string `json:"left_out,omitempty"`
	Doubt   *Doubt `json:"doubt,omitempty"`
}

// Kind tells what a column holds.
type Kind string

// The kinds of column. One that is Empty has no values and gives no feature. A Text gives the tf-idf of its
// words, and a Vector is Spark's column of many numbers.
const (
	Numeric     Kind = "numeric"
	Categorical Kind = "categorical"
	Empty       Kind = "empty"
	Text        Kind = "text"
	Vector      Kind = "vector"
)

// Levels with a meaning of their own.
const (
	// MissingLevel is the level of an empty cell.
	MissingLevel = "(missing)"
	// RareLevel stands for all the levels that a site held in too few rows to reveal.
	RareLevel = "(rare)"
)

// Formula is a model formula, multiplied out for a table.
type Formula struct {
	// Text is the formula as it was given.
	Text string `json:"text"`
	// Response is the calculation on the label, as in log(price), if there is one.
	Response string `json:"response,omitempty"`
	// Offsets lists the calculations that are added to each row's score.
	Offsets   []string   `json:"offsets,omitempty"`
	Variables []Variable `json:"variables,omitempty"`
	// Terms lists the products of variables that give the features, in order.
	Terms [][]Factor `json:"terms,omitempty"`
}

// A Factor is a variable within a term. Its Variable is a position in Formula.Variables, and its Contrast
// says that a category's reference level is left out in this term.
type Factor = formula.Factor

// A Variable is one of the table's Columns, or else an Expression of them, or a Spline of that.
type Variable struct {
	Name       string  `json:"name"`
	Expression string  `json:"expression,omitempty"`
	Spline     *Spline `json:"spline,omitempty"`
}

// HasOffset reports whether each row's score has a fixed amount added to it.
func (t *Table) HasOffset() bool {
	return t.Offset != "" || t.Exposure != "" || (t.Formula != nil && len(t.Formula.Offsets) > 0)
}

// Calculates reports whether a formula does more than choose columns and categories.
func (t *Table) Calculates() bool {
	f := t.Formula
	return f != nil && (f.Response != "" || len(f.Offsets) > 0 ||
		slices.ContainsFunc(f.Variables, func(v Variable) bool { return v.Expression != "" }) ||
		slices.ContainsFunc(f.Terms, func(factors []Factor) bool { return len(factors) > 1 }) ||
		slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Kind == Text }))
}

// SameCalculations reports whether another table computes what this one does, in the same way. Two tables
// that were read apart have different knots, and different weights for their words.
func (t *Table) SameCalculations(other *Table) bool {
	if t == other || !t.Calculates() {
		return true
	}
	columns := other.columnsByName()
	for _, c := range t.Columns {
		if theirs := columns[c.Name]; c.Kind == Text && (theirs == nil || !slices.Equal(c.Counts, theirs.Counts)) {
			return false
		}
	}
	return reflect.DeepEqual(t.Formula, other.Formula)
}

// hasMeans reports whether the numeric columns know their means.
func (t *Table) hasMeans() bool { return t.MissingMean || t.Dialect != nil }

// clone returns a copy whose columns and variables can be replaced, but which shares their lists.
func (t *Table) clone() *Table {
	out := *t
	out.Columns = slices.Clone(t.Columns)
	if t.Dialect != nil {
		out.Dialect = new(*t.Dialect)
	}
	if t.Formula != nil {
		out.Formula = new(*t.Formula)
		out.Formula.Variables = slices.Clone(t.Formula.Variables)
		for i, v := range out.Formula.Variables {
			if v.Spline != nil {
				out.Formula.Variables[i].Spline = new(*v.Spline)
			}
		}
	}
	return &out
}

// columnsByName returns a map that points into Columns.
func (t *Table) columnsByName() map[string]*Column {
	columns := make(map[string]*Column, len(t.Columns))
	for i := range t.Columns {
		columns[t.Columns[i].Name] = &t.Columns[i]
	}
	return columns
}

// prune takes out of the formula whatever needs a column that the table no longer has.
func (t *Table) prune() {
	if t.Formula == nil {
		return
	}
	f, columns := t.Formula, t.columnsByName()
	variables, terms := f.Variables, f.Terms
	f.Variables, f.Terms = nil, nil
	positions := make([]int, len(variables))
	for i, v := range variables {
		positions[i] = position(len(f.Variables), v.Expression != "" || columns[v.Name] != nil)
		if positions[i] >= 0 {
			f.Variables = append(f.Variables, v)
		}
	}
	for _, factors := range terms {
		factors = slices.Clone(factors)
		for i := range factors {
			factors[i].Variable = positions[factors[i].Variable]
		}
		if !slices.ContainsFunc(factors, func(factor Factor) bool { return factor.Variable < 0 }) {
			f.Terms = append(f.Terms, factors)
		}
	}
}

func (t *Table) validate() error {
	if len(t.Columns) > MaxColumns || t.Unnamed > MaxColumns {
		return errors.New("the table has too many columns")
	}
	columns := t.columnsByName()
	for i := range t.Columns {
		if c := &t.Columns[i]; columns[c.Name] != c || !c.valid() {
			return fmt.Errorf("the column %s is repeated or wrongly described", quote(c.Name))
		}
	}
	if t.Formula == nil {
		return nil
	}
	if !t.Formula.valid(columns) {
		return errors.New("the formula is wrongly described")
	}
	interactions := 0
	for term := range t.terms {
		if len(term) == 1 {
			continue
		}
		if interactions += term.width(); interactions > MaxInteractions {
			return fmt.Errorf("with %s, the formula's interactions expand to more than %d columns, which is the limit; "+
				"cross fewer variables, or ones with fewer levels", quote(term.name()), MaxInteractions)
		}
	}
	return nil
}

func (c *Column) valid() bool {
	isWeight := func(v float64) bool { return kernel.Finite(v) && v >= 0 }
	if !rising(c.Levels) || !kernel.Finite(c.Mean) || !isWeight(c.Mass) || c.Size < 0 || c.Size > MaxFeatures ||
		slices.ContainsFunc(c.Counts, func(n float64) bool { return !isWeight(n) }) {
		return false
	}
	counted := len(c.Counts) == len(c.Levels)
	switch c.Kind {
	case Numeric, Vector:
		return len(c.Levels) == 0 && counted && c.Reference == ""
	case Text:
		return counted && c.Reference == ""
	case Categorical, Empty:
		_, found := slices.BinarySearch(c.Levels, c.Reference)
		return (c.Reference == "" && (counted || c.Counts == nil)) || (found && counted)
	}
	return false
}

func (f *Formula) valid(columns map[string]*Column) bool {
	calculable := func(text string) bool {
		e, err := formula.ParseExpression(text)
		return err == nil && !slices.ContainsFunc(e.Mentions(), func(m formula.Mention) bool {
			return columns[m.Column] == nil || columns[m.Column].Kind != Numeric
		})
	}
	for _, v := range f.Variables {
		plain := v.Expression == "" && v.Spline == nil && columns[v.Name] != nil
		if !plain && (!calculable(v.Expression) || (v.Spline != nil && !v.Spline.valid())) {
			return false
		}
	}
	for _, factors := range f.Terms {
		stray := func(factor Factor) bool { return factor.Variable < 0 || factor.Variable >= len(f.Variables) }
		if len(factors) == 0 || len(factors) > formula.MaxOrder || slices.ContainsFunc(factors, stray) {
			return false
		}
	}
	if _, err := formula.ParseExpression(f.Response); err != nil && f.Response != "" {
		return false
	}
	return len(f.Terms) <= formula.MaxTerms && !slices.ContainsFunc(f.Offsets, func(text string) bool { return !calculable(text) })
}
