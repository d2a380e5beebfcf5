package data

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A binding ties a column, or a partition, to a field or to a position in plan.keep.
type binding struct{ column, field int }

// A source is one table, matched to a plan.
type source struct {
	origin
	*heading
	gaps *gapMarkers
	// fieldOf gives each column's field, or -1, and again any further fields of a column.
	fieldOf []int
	again   []binding
	// kept lists the columns to pass through. The constants are the same for partitions.
	kept, constants, keptConstants []binding
	// anyDecimal says of each column that every plain decimal number is right as it stands, unless it has
	// doubtfulPlaces, as 1.234 does where a point may part thousands.
	anyDecimal     []bool
	doubtfulPlaces kernel.Decimal
	// has says which fields the table holds, and strings which of them have Parquet's type for text.
	has, strings []bool
	// probe is a column whose name in a row suggests that the header is repeated there, or -1.
	probe int
}

// columnNames returns the names that the table's columns go by in this plan.
func (p *plan) columnNames(h *heading) ([]string, error) {
	names := h.allNames()
	if p.scanning && h.unnamed && len(h.names) == p.table.Unnamed-1 {
		// The label is the one that is left out.
		numbers := slices.DeleteFunc(columnNumbers(p.table.Unnamed), func(name string) bool { return name == p.table.Label })
		return slices.Concat(numbers[:len(h.names)], names[len(h.names):]), nil
	}
	if h.unnamed && p.table.Unnamed > 0 && len(h.names) != p.table.Unnamed {
		return nil, errorAt(0, "%d columns where %d are expected", len(h.names), p.table.Unnamed)
	}
	return names, nil
}

func (p *plan) bind(h *heading, at origin) (*source, error) {
	names, err := p.columnNames(h)
	if err != nil {
		return nil, err
	}
	width := len(h.names)
	s := &source{
		origin: at, heading: h, gaps: &p.reading.gaps, fieldOf: slices.Repeat([]int{-1}, width), anyDecimal: make([]bool, width),
		doubtfulPlaces: -1, has: make([]bool, len(p.fields)), strings: make([]bool, len(p.fields)), probe: -1,
	}
	if h.mark == markComma || h.doubtsPoint {
		s.doubtfulPlaces = 3
	}
	if width > 1 {
		s.probe = slices.IndexFunc(names[:width], func(name string) bool { return name != "" && !isDigits(name) })
	}
	index := newNameIndex(names)
	var missing, problems []string
	// A name that matches in another case cannot take a column that has its own field.
	takers := make([]string, len(names))
	for _, field := range p.fields {
		if column, ok := index.exact[field.column]; ok {
			takers[column] = field.column
		}
	}
	for f := range p.fields {
		field := &p.fields[f]
		column, ok := index.find(field.column)
		if ok && cmp.Or(takers[column], field.column) == field.column {
			takers[column] = field.column
			if problem := s.bindField(column, f, field); problem != "" {
				problems = append(problems, "the column "+quote(field.column)+" "+problem)
			}
		} else if !field.optional {
			missing = append(missing, field.column)
		}
	}
	for i, name := range p.keep {
		switch column, ok := index.find(name); {
		case !ok:
			missing = append(missing, name)
		case column >= width:
			s.keptConstants = append(s.keptConstants, binding{column - width, i})
		case h.columns[column].unreadable || h.columns[column].kind == Vector:
			problems = append(problems, "the column "+quote(name)+" is nested, and cannot be kept")
		default:
			s.kept = append(s.kept, binding{column, i})
		}
	}
	missing = slices.Compact(missing)
	skip := newNameIndex(p.skip)
	var extra []string
	for column, name := range names {
		if _, skipped := skip.find(name); name == "" || skipped || takers[column] != "" {
			continue
		}
		if takers[index.exact[name]] != "" {
			return nil, errorAt(h.skipLines, "two columns are named %s; rename one", quote(name))
		}
		if !h.columns[column].aside {
			extra = append(extra, name)
		}
	}
	switch {
	case len(missing) > 0 && h.unnamed && p.table.Unnamed == 0:
		return nil, errorAt(0, "there is no header to name the columns %s", list(missing))
	case len(missing) > 0:
		return nil, errorAt(0, "missing column %s. The columns are %s", list(missing), list(names))
	case len(extra) > 0 && !p.open:
		return nil, errorAt(0, "the first table has no column %s; leave it out with --ignore", list(extra))
	case len(problems) > 0:
		return nil, errorAt(0, "%s", strings.Join(problems[:min(len(problems), listed)], "\n  "))
	}
	return s, nil
}

// bindField returns what stands in the way, if anything does.
func (s *source) bindField(column, f int, field *field) (problem string) {
	t := s.columns[column]
	s.has[f], s.strings[f] = true, s.typed && column < len(s.fieldOf) && t.kind == Categorical
	switch {
	case column >= len(s.fieldOf):
		s.constants = append(s.constants, binding{column - len(s.fieldOf), f})
	case s.fieldOf[column] >= 0:
		s.again = append(s.again, binding{column, f})
	default:
		s.fieldOf[column] = f
		anyValue := field.role != weightRole && field.role != exposureRole && field.check == nil && s.gaps.numbers == nil
		s.anyDecimal[column] = field.kind == Numeric && field.unit == "" && anyValue
	}
	switch {
	case t.unreadable:
		return "is nested, or holds neither numbers, text nor dates; convert it, or leave it out with --ignore"
	case (t.kind == Vector) != (field.kind == Vector):
		return "cannot be a vector in one place and not in another; convert it, or leave it out with --ignore"
	case s.strings[f] && field.kind == Numeric && field.role == featureRole && field.unit == "" && !field.scanned:
		return "holds text here, but numbers in the first table; name it in --categorical or --ignore"
	}
	return ""
}

// A fault is what is wrong with a field. Its error is an *Error.
type fault struct {
	field int
	err   error
}

// A refusal collects the first fault of each field in a file, so that one message can list them all.
type refusal struct {
	faults []fault
	// chunks counts those that were read since the first fault.
	chunks int
}

// searchedChunks bounds the search for further faults, at about 100 MB of text.
const searchedChunks = 64

// add takes the faults of a chunk, and reports whether to read on.
func (r *refusal) add(faults []fault, s *source, linesBefore int64) bool {
	for _, f := range faults {
		if len(r.faults) < listed && !slices.ContainsFunc(r.faults, func(old fault) bool { return old.field == f.field }) {
			r.faults = append(r.faults, fault{f.field, s.locate(f.err, linesBefore)})
		}
	}
	r.chunks++
	return r.chunks < searchedChunks && len(r.faults) < listed
}

// err returns the first fault, with the others on lines of their own.
func (r *refusal) err() error {
	first, _ := errors.AsType[*Error](r.faults[0].err)
	for _, f := range r.faults[1:] {
		e, _ := errors.AsType[*Error](f.err)
		if first.Message += "\n  "; e.Line > 0 {
			first.Message += fmt.Sprintf("line %d: ", e.Line)
		}
		first.Message += e.Message
	}
	return first
}
