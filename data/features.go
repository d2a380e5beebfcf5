package data

import (
	"slices"
	"strconv"
	"strings"
)

// Feature describes a column of the matrix that a table gives.
type Feature struct {
	Position int
	Name     string
	// Term names the column or the formula's term that the feature is part of. The features of a term
	// are neighbours.
	Term string
	// Level is the level or the word, if the term is one category or one text.
	Level string
	// Indicator says that the feature is 1 for some levels, and otherwise 0.
	Indicator bool
	// Mean is the feature's mean, if it is a numeric column as it stands and that is known.
	Mean float64
}

// Features yields the columns of the matrix in order.
func (t *Table) Features(yield func(Feature) bool) {
	position := 0
	for term := range t.terms {
		feature := Feature{Term: term.name(), Indicator: !slices.ContainsFunc(term, func(f factor) bool { return f.kind() != Categorical })}
		for j := range term.width() {
			feature.Position, feature.Name = position, term.featureName(j)
			if only := &term[0]; len(term) == 1 && only.column != nil {
				feature.Level, feature.Mean = only.level(j), only.column.Mean
			}
			if position++; !yield(feature) {
				return
			}
		}
	}
}

// A factor is a column or a calculated variable, as one term has it.
type factor struct {
	// Only one of column and variable is set.
	column   *Column
	variable *Variable
	// omitted is the position of the level that has no feature, or is past the last level.
	omitted int
}

// A term is a product of factors. Its features run through the first factor's fastest, as in R.
type term []factor

// terms yields the table's terms in order. Each is valid until the next.
func (t *Table) terms(yield func(term) bool) {
	// Without an intercept, the first category takes its place, and so keeps all its levels.
	lacksIntercept := t.NoIntercept
	ofColumn := func(c *Column, contrast bool) factor {
		f := factor{column: c, omitted: len(c.Levels)}
		switch {
		case c.Kind != Categorical:
		case lacksIntercept:
			lacksIntercept = false
		case contrast && c.Reference != "":
			f.omitted, _ = slices.BinarySearch(c.Levels, c.Reference)
		}
		return f
	}
	factors := make(term, 1)
	if t.Formula == nil {
		for i := range t.Columns {
			if factors[0] = ofColumn(&t.Columns[i], true); !yield(factors) {
				return
			}
		}
		return
	}
	columns := t.columnsByName()
	for _, stated := range t.Formula.Terms {
		factors = factors[:0]
		for _, f := range stated {
			if v := &t.Formula.Variables[f.Variable]; v.Expression != "" {
				factors = append(factors, factor{variable: v})
			} else {
				factors = append(factors, ofColumn(columns[v.Name], f.Contrast))
			}
		}
		if !yield(factors) {
			return
		}
	}
}

func (f *factor) kind() Kind {
	if f.column == nil {
		return Numeric
	}
	return f.column.Kind
}

func (f *factor) name() string {
	if f.column == nil {
		return f.variable.Name
	}
	return f.column.Name
}

// width returns the number of features that the factor has alone.
func (f *factor) width() int {
	switch c := f.column; {
	case c == nil && f.variable.Spline != nil:
		return f.variable.Spline.Size
	case c == nil:
		return 1
	case c.Kind == Empty, c.LeftOut != "":
		return 0
	case c.Kind == Numeric:
		return 1
	case c.Kind == Vector:
		return c.Size
	case f.omitted < len(c.Levels):
		return len(c.Levels) - 1
	}
	return len(f.column.Levels)
}

// level returns the level or word of a column's feature j, or "" if it has none.
func (f *factor) level(j int) string {
	if len(f.column.Levels) == 0 {
		return ""
	}
	if j >= f.omitted {
		j++
	}
	return f.column.Levels[j]
}

func (f *factor) featureName(j int) string {
	switch {
	case f.column == nil && f.width() > 1:
		return f.name() + strconv.Itoa(j+1)
	case f.kind() == Numeric:
		return f.name()
	case f.kind() == Vector:
		return f.name() + "[" + strconv.Itoa(j) + "]"
	}
	return f.name() + "=" + f.level(j)
}

// width returns the number of the term's features, or any number past MaxFeatures if there are more.
func (t term) width() int {
	width := 1
	for i := range t {
		width = int(min(int64(width)*int64(t[i].width()), MaxFeatures+1))
	}
	return width
}

func (t term) name() string {
	names := make([]string, len(t))
	for i := range t {
		names[i] = t[i].name()
	}
	return strings.Join(names, ":")
}

func (t term) featureName(j int) string {
	if len(t) == 1 {
		return t[0].featureName(j)
	}
	return t[0].featureName(j%t[0].width()) + ":" + t[1:].featureName(j/t[0].width())
}
