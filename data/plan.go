package data

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/formula"
)

// A role is what a table's column is read for.
type role int

const (
	featureRole role = iota
	labelRole
	weightRole
	offsetRole
	exposureRole
	groupRole
)

// A field is one way in which a column is read.
type field struct {
	// name is that of the schema's Column, and column that of the table's.
	name, column string
	role         role
	// kind is Empty if the first rows did not tell. Its cells are then kept as text until all are known.
	kind Kind
	unit Unit
	// size is the Column's.
	size int
	// optional says that a file may lack the column, and gaps that a row may.
	optional, gaps bool
	// asked says that the user chose the column, so that it is a feature whatever it looks like.
	asked bool
	// spelt says that the user has called the cells codes, so that even a fraction is a class or a level.
	spelt bool
	// scanned says that the field is read for an existing model.
	scanned bool
	// check, if set, refuses a label outside the domain of the loss.
	check func(float64) error
}

// A plan says which columns are read from every table, and as what.
type plan struct {
	fields []field
	// roles holds one more than the position of each role's field, or 0.
	roles   [groupRole + 1]int
	reading *reading
	// keep names the columns to pass through, and skip the others that a file may have.
	keep, skip []string
	// scanning is for an existing model. It allows any other column, and so does open.
	scanning, open bool
	// drop leaves out incomplete rows, and keepEmptyRows is the option of that name.
	drop, keepEmptyRows bool
	// checkLabel is ReadOptions.CheckLabel.
	checkLabel func(float64) error
	// table lacks only Columns, the units and any knots.
	table Table
}

// A nameIndex finds columns by name, in any case if there is no exact match.
type nameIndex struct{ exact, folded map[string]int }

func newNameIndex(names []string) nameIndex {
	x := nameIndex{map[string]int{}, map[string]int{}}
	for at, name := range slices.Backward(names) {
		if name != "" {
			x.exact[name], x.folded[strings.ToLower(name)] = at, at
		}
	}
	return x
}

func (x nameIndex) find(name string) (int, bool) {
	if at, ok := x.exact[name]; ok {
		return at, true
	}
	at, ok := x.folded[strings.ToLower(tidy([]byte(name)))]
	return at, ok
}

// listed is the most names that a message lists.
const listed = 40

func list(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), listed)] {
		shown = append(shown, quote(name))
	}
	if len(names) > listed {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-listed)
	}
	return strings.Join(shown, ", ")
}

// A planner assigns roles to the columns of the first table.
type planner struct {
	*plan
	*heading
	options *ReadOptions
	// all holds the names of the columns and partitions, and choices what the options say of each.
	all     []string
	index   nameIndex
	choices []choice
}

type choice struct {
	role role
	// flag is the one that gave the role, or that left the column out.
	flag                         string
	excluded, categorical, asked bool
}

func planTraining(h *heading, r *reading) (*plan, error) {
	o := r.given
	p := &planner{heading: h, options: o, all: h.allNames(), plan: &plan{
		reading: r, drop: o.MissingDrop, checkLabel: o.CheckLabel, skip: slices.Clone(o.Ignore),
		table: Table{MissingMean: o.MissingMean, MissingDrop: o.MissingDrop, References: o.References.Levels, Dialect: h.dialect(o)},
	}}
	p.index, p.choices, p.open = newNameIndex(p.all), make([]choice, len(p.all)), len(o.Columns) > 0 || o.Formula != ""
	if h.unnamed {
		p.table.Unnamed = len(h.names)
	}
	f, err := o.parseFormula()
	if err == nil {
		err = p.choose(f)
	}
	if err != nil {
		return nil, err
	}
	// Further files are read like the first, where they show nothing else.
	r.usual, r.unnamed, r.named = p.table.Dialect, h.unnamed, !h.unnamed
	r.required = slices.DeleteFunc(slices.Clone(h.names), func(name string) bool { return name == "" })
	var features []int
	skipped := false
	for column, name := range p.all {
		switch c, t := p.choices[column], h.columns[column]; {
		case c.role != featureRole:
			p.addRole(column)
		case c.excluded, len(o.Columns) > 0 && !c.asked:
		case name == "":
			if t.kind != Empty {
				skipped = true
				h.notef("skipped column %d, which has no name", column+1)
			}
		case t.aside && !c.asked && !c.categorical:
			if p.skip = append(p.skip, name); t.index && f == nil {
				skipped = true
				h.notef("left out the column %s, which is the index of pandas; to use it, name it in --columns", quote(name))
			}
		default:
			features = append(features, column)
		}
	}
	if f != nil {
		return p.plan, p.planFormula(f, features)
	}
	if skipped && len(features) == 0 {
		return nil, errorAt(0, "no feature is left: the only other columns have no name, or are the index of pandas; name one, and give it in --columns")
	}
	for _, column := range features {
		p.addFeature(p.featureField(column))
	}
	return p.plan, nil
}

// choose applies the options that name columns.
func (p *planner) choose(f *formula.Formula) error {
	o, t := p.options, &p.table
	label := p.reading.expected[0]
	if p.unnamed && o.namedLabel() == "" {
		label = "1"
	}
	if _, err := p.resolve(label); err != nil && f != nil && f.Label.Column != "" {
		return f.Errorf(f.Label.At, "%v", err)
	} else if err != nil && o.Label == "" {
		return errorAt(p.skipLines, "no column in this header is named label; name the one to predict with --label. The columns are %s", list(p.all))
	}
	for _, option := range []struct {
		flag  string
		names []string
		role  role
		// name gets the table's spelling of a column with a role.
		name *string
	}{
		{"--label", []string{label}, labelRole, &t.Label},
		{"--weight", []string{o.Weight}, weightRole, &t.Weight},
		{"--offset", []string{o.Offset}, offsetRole, &t.Offset},
		{"--exposure", []string{o.Exposure}, exposureRole, &t.Exposure},
		{"--group", []string{o.Group}, groupRole, new(string)},
		{flag: "--ignore", names: o.Ignore},
		{flag: "--categorical", names: o.Categorical},
		{flag: "--columns", names: o.Columns},
	} {
		for _, name := range option.names {
			column, ok := p.index.find(name)
			switch {
			case name == "":
			case !ok && o.Shares == 1 && (option.flag == "--ignore" || option.flag == "--categorical"):
				p.notef("there is no column %s for %s", quote(name), option.flag) // a job names these for all sites
			case !ok:
				return errorAt(0, "there is no column %s for %s%s. The columns are %s", quote(name), option.flag, p.hint(name), list(p.all))
			case p.conflicts(column, option.flag, option.role):
				return errorAt(0, "the column %s is given for both %s and %s", quote(name), p.choices[column].flag, option.flag)
			case option.role != featureRole:
				p.choices[column], *option.name = choice{role: option.role, flag: option.flag}, p.all[column]
			default:
				p.mark(column, option.flag)
			}
		}
	}
	return nil
}

// conflicts reports whether a flag cannot apply to a column, because that has a role.
func (p *planner) conflicts(column int, flag string, wanted role) bool {
	switch has := p.choices[column].role; {
	case has == featureRole, flag == "--columns":
		return false
	case has == groupRole:
		return wanted != featureRole // a group is no feature anyway, and its name stays at its site
	}
	return flag != "--categorical" || p.choices[column].role != labelRole || p.options.Regression
}

func (p *planner) mark(column int, flag string) {
	switch c := &p.choices[column]; {
	case flag == "--categorical":
		c.categorical = true
	case flag == "--columns":
		c.asked = true
	case !c.excluded:
		c.excluded, c.flag = true, flag
	}
}

// hint says what may have been meant by a name that no column has.
func (p *planner) hint(name string) string {
	if p.unnamed && !isDigits(name) {
		return "; if the first row is a header, give --header yes"
	}
	if near := formula.Nearest(name, p.all); near != "" && !isDigits(name) {
		return " (did you mean " + quote(near) + "?)"
	}
	return ""
}

// addRole adds the field of a column that is no feature.
func (p *planner) addRole(column int) {
	c, t, name := p.choices[column], p.columns[column], p.all[column]
	f := field{name: name, column: name, role: c.role, kind: Numeric, unit: t.unit, gaps: p.drop}
	if c.role == groupRole || (c.role == labelRole && !p.options.Regression) {
		f.kind, f.unit, f.spelt = Categorical, "", c.categorical || t.declared || t.kind == Categorical || len(t.codes) == 1
		f.asked = c.categorical
	} else if c.role == labelRole {
		f.check = p.checkLabel
	}
	p.add(f)
}

// featureField returns the field that reads a column as the table and the options have it.
func (p *planner) featureField(column int) field {
	c, t, name := p.choices[column], p.columns[column], p.all[column]
	f := field{name: name, column: name, kind: t.kind, unit: t.unit, size: t.size, asked: c.asked, gaps: p.options.MissingMean || p.drop}
	if c.categorical && t.kind != Vector {
		f.kind, f.unit, f.asked, f.spelt = Categorical, "", true, true
	}
	return f
}

func (p *planner) addFeature(f field) {
	p.add(f)
	column, _ := p.index.find(f.column)
	switch codes := p.columns[column].codes; {
	case f.kind != Numeric:
	case f.unit == Date:
		p.notef("the column %s holds dates, which count as days from 1970; for a level each, name it in --categorical", quote(f.name))
	case len(codes) > 0:
		p.notef("the column %s is read as numbers, though it has %s; if those are codes, name it in --categorical", quote(f.name), list(codes))
	}
}

// planScanning reads the columns that a schema needs, and the labels and weights if they are there.
func planScanning(s *Schema, o *ReadOptions) (*plan, error) {
	t := s.Table
	if o.MissingMean && !t.hasMeans() {
		return nil, errorAt(0, "--missing mean needs the training data's means, which a model of format version 1 lacks; train again")
	}
	p := &plan{table: *t, keep: o.Keep, scanning: true, open: true, drop: o.MissingDrop, keepEmptyRows: o.KeepEmptyRows}
	usual := cmp.Or(t.Dialect, &Dialect{})
	p.reading = &reading{given: o, usual: t.Dialect, scanning: true, version1: t.Dialect == nil, unnamed: t.Unnamed > 0, named: t.Unnamed == 0}
	if p.reading.gaps = newGapMarkers(o.NA); len(o.NA) == 0 {
		p.reading.gaps = newGapMarkers(usual.NA)
	}
	add := func(f field) {
		f.column, f.scanned, f.gaps = cmp.Or(f.column, f.name), true, f.gaps || p.drop
		if f.kind == Numeric && f.unit == "" {
			f.unit = usual.Units[f.name]
		}
		if f.name == "" {
			return
		}
		p.add(f)
		p.reading.expected = append(p.reading.expected, f.column)
		if !f.optional {
			p.reading.required = append(p.reading.required, f.column)
		}
	}
	label := field{name: cmp.Or(o.Label, t.Label, "label"), role: labelRole, kind: Numeric, unit: usual.Units[t.Label], optional: o.Label == "", gaps: true}
	if len(s.Classes) > 0 {
		label.kind = Categorical
	}
	add(label)
	add(field{name: t.Weight, role: weightRole, kind: Numeric, optional: true, gaps: true})
	add(field{name: t.Offset, role: offsetRole, kind: Numeric})
	add(field{name: t.Exposure, role: exposureRole, kind: Numeric})
	for _, c := range t.Columns {
		if c.Kind != Empty && c.LeftOut == "" {
			add(field{name: c.Name, column: c.Source, kind: c.Kind, size: c.Size, gaps: t.MissingMean || o.MissingMean})
		}
	}
	return p, nil
}

// find returns the field with a role other than a feature's, or -1.
func (p *plan) find(r role) int { return p.roles[r] - 1 }

// add appends a field.
func (p *plan) add(f field) {
	p.fields = append(p.fields, f)
	p.roles[f.role] = len(p.fields)
}

// featureIndex finds the fields of the schema's columns.
func (p *plan) featureIndex() nameIndex {
	names := make([]string, len(p.fields))
	for f := range p.fields {
		if p.fields[f].role == featureRole {
			names[f] = p.fields[f].name
		}
	}
	return newNameIndex(names)
}
