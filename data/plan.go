package data

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A role is what a table's column is read for.
type role int

const (
	featureRole role = iota
	labelRole
	weightRole
	offsetRole
	groupRole
)

// A field is a column that is read.
type field struct {
	name string
	role role
	// kind is Empty if the first rows did not tell. Its cells are then kept as text until all are known.
	kind Kind
	// optional says that a file may lack the column, and gaps that a row may.
	optional, gaps bool
	// check, if set, refuses a label outside the domain of the loss.
	check func(float64) error
}

// A plan says which columns are read from every table, and as what.
type plan struct {
	fields []field
	// keep names the columns to pass through, and skip the others that a file may have.
	keep, skip []string
	// scanning allows any other column.
	scanning bool
	// table lacks only Columns.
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

func (o *ReadOptions) labelName(h *heading) string {
	if h != nil && h.unnamed {
		return cmp.Or(o.Label, "1")
	}
	return cmp.Or(o.Label, "label")
}

// planTraining assigns roles to the columns of the first table.
func planTraining(h *heading, o *ReadOptions) (*plan, error) {
	p := &plan{table: Table{MissingMean: o.MissingMean}, skip: slices.Concat(o.Ignore, o.Withhold)}
	if h.unnamed {
		p.table.Unnamed = len(h.names)
	}
	index := newNameIndex(h.names)
	if _, ok := index.find(o.labelName(h)); !ok && o.Label == "" {
		return nil, errorAt(h.skipLines, "no column in this header is named label; name the one to predict with --label. The columns are %s", list(h.names))
	}
	fields := make([]field, len(h.names))
	for column, name := range h.names {
		fields[column] = field{name: name, kind: h.kinds[column], gaps: o.MissingMean}
	}
	setRole := func(r role, name *string) func(*field) {
		return func(f *field) { *f, *name = field{name: f.name, role: r, kind: Numeric}, f.name }
	}
	given := map[int]string{}
	for _, option := range []struct {
		flag  string
		names []string
		// loose says that a job names the column for all sites, some of which may lack it.
		loose bool
		apply func(*field)
	}{
		{"--label", []string{o.labelName(h)}, false, setRole(labelRole, &p.table.Label)},
		{"--weight", []string{o.Weight}, false, setRole(weightRole, &p.table.Weight)},
		{"--offset", []string{o.Offset}, false, setRole(offsetRole, &p.table.Offset)},
		{"--group", []string{o.Group}, false, func(f *field) { *f = field{name: f.name, role: groupRole, kind: Categorical} }},
		{"--withhold", o.Withhold, false, func(f *field) { p.table.Withheld, f.name = append(p.table.Withheld, f.name), "" }},
		{"--ignore", o.Ignore, true, func(f *field) { f.name = "" }},
		{"--categorical", o.Categorical, true, func(f *field) { f.kind = Categorical }},
	} {
		for _, name := range option.names {
			column, ok := index.find(name)
			switch {
			case name == "":
			case !ok && option.loose && o.Shares == 1:
				h.notef("there is no column %s for %s", quote(name), option.flag)
			case !ok:
				return nil, errorAt(0, "there is no column %s for %s. The columns are %s", quote(name), option.flag, list(h.names))
			case fields[column].role != featureRole && (option.flag != "--categorical" || fields[column].role != labelRole || o.Regression):
				return nil, errorAt(0, "the column %s is given for both %s and %s", quote(name), given[column], option.flag)
			case fields[column].name != "":
				option.apply(&fields[column])
				given[column] = option.flag
			}
		}
	}
	for column, f := range fields {
		if h.names[column] == "" && h.kinds[column] != Empty {
			h.notef("skipped column %d, which has no name", column+1)
		}
		if f.role == labelRole && !o.Regression {
			f.kind = Categorical
		}
		if f.role == labelRole {
			f.check = o.CheckLabel
		}
		if f.name != "" {
			p.fields = append(p.fields, f)
		}
	}
	return p, nil
}

// planScanning reads the columns that a schema needs, and the labels and weights if they are there.
func planScanning(s *Schema, o *ReadOptions) *plan {
	t := s.Table
	p := &plan{table: *t, keep: o.Keep, scanning: true}
	label := field{name: cmp.Or(o.Label, t.Label), role: labelRole, kind: Numeric, optional: o.Label == "", gaps: true}
	if len(s.Classes) > 0 {
		label.kind = Categorical
	}
	p.fields = []field{label}
	if t.Weight != "" {
		p.fields = append(p.fields, field{name: t.Weight, role: weightRole, kind: Numeric, optional: true})
	}
	if t.Offset != "" {
		p.fields = append(p.fields, field{name: t.Offset, role: offsetRole, kind: Numeric})
	}
	for _, c := range t.Columns {
		if c.Kind != Empty {
			p.fields = append(p.fields, field{name: c.Name, kind: c.Kind, gaps: t.MissingMean})
		}
	}
	return p
}

func (p *plan) names() []string {
	names := make([]string, len(p.fields))
	for f := range p.fields {
		names[f] = p.fields[f].name
	}
	return names
}

// find returns the field with a role other than a feature's, or -1.
func (p *plan) find(r role) int {
	return slices.IndexFunc(p.fields, func(f field) bool { return f.role == r })
}

// A source is one table, matched to a plan.
type source struct {
	origin
	*heading
	// fieldOf gives each column's field, or -1, and kept the columns to pass through.
	fieldOf, kept []int
	// anyDecimal says of each column that every plain decimal number is right as it stands.
	anyDecimal []bool
	// has says which fields the table holds.
	has []bool
	// probe is a column whose name in a row suggests that the header is repeated there, or -1.
	probe int
}

func (p *plan) bind(h *heading, at origin) (*source, error) {
	names := h.names
	if p.scanning && h.unnamed && len(names) == p.table.Unnamed-1 {
		// The label is the one that is left out.
		names = slices.DeleteFunc(columnNumbers(p.table.Unnamed), func(name string) bool { return name == p.table.Label })
	} else if h.unnamed && p.table.Unnamed > 0 && len(names) != p.table.Unnamed {
		return nil, errorAt(0, "%d columns where %d are expected", len(names), p.table.Unnamed)
	}
	s := &source{
		origin: at, heading: h, fieldOf: slices.Repeat([]int{-1}, len(names)),
		anyDecimal: make([]bool, len(names)), has: make([]bool, len(p.fields)), probe: -1,
	}
	if len(names) > 1 {
		s.probe = slices.IndexFunc(names, func(name string) bool { return name != "" && !isDigits(name) })
	}
	index := newNameIndex(names)
	var missing []string
	for f, field := range p.fields {
		column, ok := index.find(field.name)
		if ok && s.fieldOf[column] < 0 {
			s.fieldOf[column], s.has[f] = f, true
			s.anyDecimal[column] = field.kind == Numeric && field.role != weightRole && field.check == nil && h.mark != markComma
		} else if !field.optional {
			missing = append(missing, field.name)
		}
	}
	for _, name := range p.keep {
		column, ok := index.find(name)
		if s.kept = append(s.kept, column); !ok {
			missing = append(missing, name)
		}
	}
	skip := newNameIndex(p.skip)
	var extra []string
	for column, name := range names {
		if _, skipped := skip.find(name); name == "" || skipped || s.fieldOf[column] >= 0 {
			continue
		}
		if s.fieldOf[index.exact[name]] >= 0 {
			return nil, errorAt(h.skipLines, "two columns are named %s; rename one", quote(name))
		}
		extra = append(extra, name)
	}
	switch {
	case len(missing) > 0 && h.unnamed && p.table.Unnamed == 0:
		return nil, errorAt(0, "there is no header to name the columns %s", list(missing))
	case len(missing) > 0:
		return nil, errorAt(0, "missing column %s. The columns are %s", list(missing), list(names))
	case len(extra) > 0 && !p.scanning:
		return nil, errorAt(0, "the first table has no column %s; leave it out with --ignore", list(extra))
	}
	return s, nil
}
