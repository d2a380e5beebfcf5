package data

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/formula"
)

// This file is for shards that agree on a schema without showing each other anything that comes from their rows,
// as sites do. Each merges its Outline, counts its Cells under masks, and then Projects its rows.

// Outline returns a shard's schema with only names in it. Numbers that would come from the rows are stand-ins.
// The columns that look like identifiers or free text are left out, and returned. Notice may be nil.
func (s Schema) Outline(notice func(string)) (outline Schema, unfit []string) {
	if s.Table == nil {
		return s, nil
	}
	s.Table = s.Table.clone()
	s.Table.ClassRows = nil
	for i, c := range s.Table.Columns {
		if c.LeftOut == "" {
			c.LeftOut = c.Doubt.verdict(c.Levels)
		}
		if c.LeftOut != "" {
			unfit = append(unfit, c.Name)
			(&ReadOptions{Notice: notice}).notef("left out a column: %s", c.whyLeftOut())
		}
		s.Table.Columns[i] = Column{Name: c.Name, Source: c.Source, Kind: c.Kind, Size: c.Size}
		if c.Kind == Empty && len(c.Levels) > 0 {
			s.Table.Columns[i].SetLevels([]string{MissingLevel})
		}
	}
	for v := range s.Table.splines {
		v.Spline.Values, v.Spline.Counts, v.Spline.Unplaced = nil, nil, false
		v.Spline.Knots = floats.Span(make([]float64, v.Spline.Size+1), 0, 1)
	}
	return s.Without(unfit), unfit
}

// Without returns a copy of a table's schema that lacks some columns, and any terms that need them.
func (s Schema) Without(columns []string) Schema {
	if s.Table == nil {
		return s
	}
	s.Table = s.Table.clone()
	s.Table.Columns = slices.DeleteFunc(s.Table.Columns, func(c Column) bool { return slices.Contains(columns, c.Name) })
	if d := s.Table.Dialect; d != nil {
		d.Units = maps.Clone(d.Units)
		maps.DeleteFunc(d.Units, func(name string, _ Unit) bool { return slices.Contains(columns, name) })
	}
	s.Table.prune()
	return s
}

// SetLevels replaces a column's levels or words, and gives each a count of 1.
func (c *Column) SetLevels(levels []string) {
	c.Levels = slices.Compact(slices.Sorted(slices.Values(levels)))
	c.Counts = slices.Repeat([]float64{1}, len(c.Levels))
	if !slices.Contains(c.Levels, c.Reference) {
		c.Reference = ""
	}
}

// Level returns the position of a level, as it is spelt or in its usual spelling.
func (c *Column) Level(name string) (int, bool) {
	if at, ok := slices.BinarySearch(c.Levels, name); ok {
		return at, true
	}
	return slices.BinarySearch(c.Levels, levelName(name))
}

// Place sets the knots from a variable's distribution: some rising values, and the rows at each.
func (s *Spline) Place(values []float64, counts []int) error {
	s.Values, s.Counts = nil, nil
	for i, value := range values {
		if b := s.Boundary; counts[i] > 0 && (b == nil || (value >= b[0] && value <= b[1])) {
			s.Values, s.Counts = append(s.Values, value), append(s.Counts, counts[i])
		}
	}
	s.placeByCounts()
	return s.settle()
}

// Cells is one column of a shard's table, as it was read.
type Cells struct {
	// Numbers holds each row's number, or NaN if it has none.
	Numbers []float64
	// Names lists the levels or the words, in order.
	Names []string

	codes []int32
	ends  []int
}

// Codes returns a row's level or its words, as positions in Names.
func (c *Cells) Codes(row int) []int32 {
	if c.ends == nil {
		return nil
	}
	return c.codes[c.ends[row]:c.ends[row+1]]
}

// Cells returns a column of rows that were read as a shard. One that they lack has only gaps.
func (d *Dataset) Cells(column string) *Cells {
	cells := &Cells{Numbers: slices.Repeat([]float64{math.NaN()}, d.X.Rows)}
	if d.table == nil {
		return cells
	}
	t := d.table
	f, ok := t.plan.featureIndex().find(column)
	if !ok || t.plan.fields[f].kind == Vector {
		return cells
	}
	if t.plan.fields[f].kind == Numeric {
		for i, first := range t.firstRows()[:len(t.frames)] {
			t.frames[i].values(cells.Numbers[first:][:t.frames[i].rows], 0, f, math.NaN())
		}
		return cells
	}
	var names []string
	cells.ends = make([]int, 1, t.rows+1)
	for _, frame := range t.frames {
		own := frame.dictionaries.fields[f].names
		for row := range frame.rows {
			if cell := frame.row(row)[f]; t.plan.fields[f].kind != Text {
				names = append(names, own[cell])
			} else {
				lo, hi := frame.lists.span(cell)
				for _, code := range frame.lists.items[lo:hi] {
					names = append(names, own[code])
				}
			}
			cells.ends = append(cells.ends, len(names))
		}
	}
	distinct := map[string]bool{}
	for _, name := range names {
		distinct[name] = true
	}
	cells.Names, cells.codes = slices.Sorted(maps.Keys(distinct)), make([]int32, len(names))
	positions := newLevelIndex(cells.Names)
	for i, name := range names {
		cells.codes[i] = positions[name]
	}
	return cells
}

// Calculate returns a formula's calculation in every row of a shard, or NaN where it meets a gap.
func (d *Dataset) Calculate(expression string) ([]float64, error) {
	e, err := formula.ParseExpression(expression)
	if err != nil || d.table == nil {
		return nil, errors.Join(err, errors.New("the calculation does not fit the rows"))
	}
	fields := d.table.plan.featureIndex()
	for _, m := range e.Mentions() {
		if f, ok := fields.find(m.Column); !ok || d.table.plan.fields[f].kind != Numeric {
			return nil, fmt.Errorf("there is no column of numbers %s", quote(m.Column))
		}
	}
	return d.table.evaluate(e, fields), nil
}

// Project is Conform for a schema that may lack some of the shard's features. Indices and words that it lacks
// are left out, and the levels that it lacks count as the one that standIns gives for their column. Only rows
// of no weight may have a class that it lacks.
func (d *Dataset) Project(schema Schema, standIns map[string]string) (*Dataset, error) {
	if err := schema.Validate(); err != nil {
		return nil, err
	}
	out := *d
	out.Schema, out.table = schema, nil
	if len(d.Schema.Classes) > 0 {
		positions := make([]int, len(d.Schema.Classes))
		for i, class := range d.Schema.Classes {
			positions[i] = position(schema.Class(class))
		}
		out.Y = make([]float64, len(d.Y))
		for row, class := range d.Y {
			if positions[int(class)] < 0 && (d.Weight == nil || d.Weight[row] > 0) {
				return nil, fmt.Errorf("the job lacks this shard's class %s", quote(d.Schema.Classes[int(class)]))
			}
			out.Y[row] = float64(max(positions[int(class)], 0))
		}
	}
	if schema.Table != nil {
		if d.table == nil {
			return nil, errors.New("the job is on a table, and these rows were not read as a shard of one")
		}
		t := *d.table
		t.standIns = standIns
		laidOut, err := t.dataset(&schema)
		if err == nil {
			out.X, out.Offset = laidOut.X, laidOut.Offset
		}
		return &out, err
	}
	places := make([]uint32, d.X.Cols)
	same := schema.Features() == d.X.Cols
	for j, at := range d.Schema.Match(&schema) {
		places[j], same = uint32(at), same && at == j
		if at < 0 {
			places[j] = absent
		}
	}
	if !same {
		out.X = d.X.moveColumns(places, schema.Features(), runtime.GOMAXPROCS(0))
	}
	return &out, nil
}

// ColumnNames returns the names of the columns of the first table among some files, or nil if they hold none.
func ColumnNames(ctx context.Context, paths []string, options ReadOptions) (names []string, err error) {
	paths, partitions, err := findFiles(paths, &options)
	if err != nil {
		return nil, err
	}
	r := &reader{paths: paths, partitions: partitions, options: &options}
	for i := 0; names == nil && i < len(paths) && ctx.Err() == nil; i++ {
		in, err := r.open(i)
		if err != nil {
			return nil, err
		}
		h, err := in.tableHeading(&options)
		if h != nil {
			names = h.allNames()
		}
		in.close()
		if err != nil || in.format == libsvm {
			return nil, err
		}
	}
	return names, ctx.Err()
}
