package data

import (
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// An encoder turns frames into rows of a schema's matrix.
type encoder struct {
	plan   *plan
	schema *Schema
	slots  []slot
	// label, weight and offset are fields, or -1.
	label, weight, offset int
}

// A slot ties one of the schema's columns to the field that fills it.
type slot struct {
	*Column
	field int
	// first is the column's first feature.
	first   uint32
	numeric bool
	// allGaps says that the field of a numeric column has no values.
	allGaps bool
}

func newEncoder(p *plan, schema *Schema) (*encoder, error) {
	e := &encoder{plan: p, schema: schema, label: p.find(labelRole), weight: p.find(weightRole), offset: p.find(offsetRole)}
	index, first := newNameIndex(p.names()), 0
	for i := range schema.Table.Columns {
		c := &schema.Table.Columns[i]
		if c.Kind == Empty {
			continue
		}
		f, ok := index.find(c.Name)
		if !ok || p.fields[f].role != featureRole || p.fields[f].kind == Numeric && c.Kind != Numeric {
			return nil, fmt.Errorf("the job needs a %s column %s, which this shard lacks", c.Kind, quote(c.Name))
		}
		numeric := c.Kind == Numeric
		e.slots = append(e.slots, slot{c, f, uint32(first), numeric, numeric && p.fields[f].kind != Numeric})
		first += c.features()
	}
	return e, nil
}

// A coding gives, for each field and each code in its dictionary, the feature or the class.
type coding [][]int32

// Entries of a coding for a name that the schema lacks, and for a missing label.
const (
	unknown = -1
	noLabel = -2
)

// extend returns the coding, which may be nil, with the codes that the dictionaries have gained.
func (e *encoder) extend(c coding, d *dictionaries) coding {
	if c == nil {
		c = make(coding, len(d.fields))
	}
	for _, s := range e.slots {
		for _, name := range d.fields[s.field].names[len(c[s.field]):] {
			at, ok := slices.BinarySearch(s.Levels, name)
			if !ok {
				at, ok = slices.BinarySearch(s.Levels, RareLevel)
			}
			c[s.field] = append(c[s.field], int32(position(int(s.first)+at, ok)))
		}
	}
	for _, name := range d.fields[e.label].names[len(c[e.label]):] {
		class := noLabel
		if name != "" {
			class = position(e.schema.Class(name))
		}
		c[e.label] = append(c[e.label], int32(class))
	}
	return c
}

// allocate makes a Dataset without blocks, for the fields that has allows, or for all if it is nil.
func (e *encoder) allocate(rows int, has []bool) *Dataset {
	values := func(field int) []float64 {
		if field < 0 || has != nil && !has[field] {
			return nil
		}
		return kernel.Alloc[float64](rows)
	}
	return &Dataset{
		X: &Matrix{Rows: rows, Cols: e.schema.Features()}, Schema: *e.schema,
		Y: values(e.label), Weight: values(e.weight), Offset: values(e.offset),
	}
}

type unknownLevel struct{ column, level string }

// encode stages the frame's rows, and writes what else belongs to them to d, from row first on. It
// returns the first level of each column that the schema lacks.
func (e *encoder) encode(f *frame, c coding, s *stage, d *Dataset, first int) (unknowns []unknownLevel) {
	reported := make([]bool, f.width)
	s.reserve(f.rows, f.rows*len(e.slots))
	for row := range f.rows {
		cells := f.row(row)
		for i := range e.slots {
			slot := &e.slots[i]
			column, value := slot.first, cells[slot.field]
			switch {
			case !slot.numeric:
				feature := c[slot.field][value]
				if feature == unknown {
					if !reported[slot.field] {
						reported[slot.field] = true
						unknowns = append(unknowns, unknownLevel{slot.Name, f.dictionaries.fields[slot.field].names[value]})
					}
					continue
				}
				column, value = uint32(feature), one
			case value == gap || slot.allGaps:
				s.add(column, fromFloat(slot.Mean))
				continue
			}
			if s.wide || value == kernel.NotDecimal {
				s.add(column, number{value, f.wideAt(row, slot.field)})
			} else if value>>4 != 0 {
				s.index, s.decimals = append(s.index, column), append(s.decimals, value)
			}
		}
		s.endRow()
	}

	f.copyNumbers(d.Weight, first, e.weight)
	f.copyNumbers(d.Offset, first, e.offset)
	if e.plan.fields[e.label].kind == Numeric {
		f.copyNumbers(d.Y, first, e.label)
	} else if d.Y != nil {
		for row := range f.rows {
			class := c[e.label][f.row(row)[e.label]]
			if d.Y[first+row] = float64(class); class == noLabel {
				d.Y[first+row] = math.NaN()
			}
		}
	}
	return unknowns
}

// copyNumbers writes a field to out, unless that is nil, from position first on. Gaps become NaN.
func (f *frame) copyNumbers(out []float64, first, field int) {
	for row := 0; out != nil && row < f.rows; row++ {
		n := f.number(row, field)
		if out[first+row] = n.exact(); n.decimal == gap {
			out[first+row] = math.NaN()
		}
	}
}
