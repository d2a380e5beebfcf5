package data

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// tableRows holds every row of some tables, from which a matrix can be made in any schema that fits.
type tableRows struct {
	plan   *plan
	frames []*frame
	rows   int
}

// A survey works out the schema of tableRows.
type survey struct {
	*tableRows
	options *ReadOptions
	// counts holds, for each field of text, the number of rows with each code.
	counts map[*dictionaries][][]int
}

// schema also settles the fields that were in doubt, and merges rare levels.
func (t *tableRows) schema(options *ReadOptions) (Schema, error) {
	s := survey{t, options, t.countCodes()}
	table := t.plan.table
	schema := Schema{Table: &table}
	var categories []string
	for f := range t.plan.fields {
		var err error
		switch spec := &t.plan.fields[f]; {
		case spec.role == labelRole && spec.kind == Categorical:
			schema.Classes, err = s.classes(f)
		case spec.role == featureRole:
			var c Column
			c, err = s.column(f)
			if table.Columns = append(table.Columns, c); c.Kind == Categorical {
				categories = append(categories, fmt.Sprintf("%s (%s)", quote(c.Name), count(len(c.Levels), "level")))
			}
		}
		if err != nil {
			return Schema{}, err
		}
	}
	if len(categories) > listed {
		categories = append(categories[:listed], fmt.Sprintf("and %d more", len(categories)-listed))
	}
	if len(categories) > 0 {
		options.notef("read as categories: %s", strings.Join(categories, ", "))
	}
	if err := schema.Validate(); err != nil {
		return Schema{}, errorAt(0, "%v", err)
	}
	return schema, nil
}

func (t *tableRows) countCodes() map[*dictionaries][][]int {
	counts := map[*dictionaries][][]int{}
	for _, frame := range t.frames {
		own := counts[frame.dictionaries]
		if own == nil {
			for _, d := range frame.dictionaries.fields {
				own = append(own, make([]int, len(d.names)))
			}
			counts[frame.dictionaries] = own
		}
		for f, byCode := range own {
			for at := f; len(byCode) > 0 && at < frame.rows*frame.width; at += frame.width {
				byCode[frame.cells[at]]++
			}
		}
	}
	return counts
}

// levels returns the number of rows with each of a field's names.
func (s *survey) levels(f int) map[string]int {
	rows := map[string]int{}
	for d, counts := range s.counts {
		for code, name := range d.fields[f].names {
			if n := counts[f][code]; n > 0 {
				rows[name] += n
			}
		}
	}
	return rows
}

func (s *survey) classes(f int) ([]string, error) {
	rows, column := s.levels(f), quote(s.plan.fields[f].name)
	if len(rows) > MaxClasses {
		return nil, tooManyClasses()
	}
	classes := slices.SortedFunc(maps.Keys(rows), compareClasses)
	// Classes cannot be merged, and a job could name any column as its label.
	if least := s.options.MinLevelRows; len(classes) > 2 && slices.Min(slices.Collect(maps.Values(rows))) < least {
		return nil, errorAt(0, "training would reveal classes of the column %s that fewer than %d rows hold; "+
			"remove those rows, or allow it with --min-level-rows", column, least)
	}
	s.warnOfLookalikes(column, classes)
	if len(classes) > 2 && looksNumeric([]byte(classes[0])) && !looksNumeric([]byte(classes[len(classes)-1])) {
		s.options.notef("the classes of the column %s mix numbers with text, such as %s", column, quote(classes[len(classes)-1]))
	}
	return classes, nil
}

func (s *survey) warnOfLookalikes(column string, names []string) {
	if a, b, found := lookalikes(names); found {
		s.options.notef("the column %s has both %s and %s, which count as different", column, quote(a), quote(b))
	}
}

func (s *survey) column(f int) (Column, error) {
	spec := &s.plan.fields[f]
	c, rows := Column{Name: spec.name, Kind: spec.kind}, s.levels(f)
	if c.Kind == Empty {
		var cells census
		for name, n := range rows {
			cells.add([]byte(name), n)
		}
		if c.Kind = cells.kind(); c.Kind == Numeric {
			if err := s.toNumbers(f); err != nil {
				return c, err
			}
		}
	}
	switch c.Kind {
	case Numeric:
		s.average(f, &c)
		return c, nil
	case Categorical:
		c.Merged = s.mergeRare(f, rows)
	case Empty:
		if s.rows > 0 {
			s.options.notef("the column %s has no values", quote(c.Name))
		}
	}
	c.Levels = slices.Sorted(maps.Keys(rows))
	s.warnOfLookalikes(quote(c.Name), c.Levels)
	if 2*len(c.Levels) > s.rows && s.rows >= 20 {
		s.options.notef("most rows have a level of their own in the column %s, such as %s; if it holds names, dates or "+
			"numbers with units, leave it out with --ignore or convert it", quote(c.Name), quote(c.Levels[len(c.Levels)/2]))
	}
	return c, nil
}

// toNumbers converts a field that was read as text because its first rows were all missing.
func (s *survey) toNumbers(f int) error {
	spec := &s.plan.fields[f]
	spec.kind = Numeric
	for _, frame := range s.frames {
		names := frame.dictionaries.fields[f].names
		for row := range frame.rows {
			if err := frame.parseNumber(row, f, spec, []byte(names[frame.row(row)[f]])); err != nil {
				return frame.source.locate(errorAt(int(frame.lines[row]), "%v", err), frame.linesBefore)
			}
		}
	}
	return nil
}

// average sets the column's mean. Rows count by their weight, as repeated rows would.
func (s *survey) average(f int, c *Column) {
	if !s.plan.table.MissingMean {
		return
	}
	weights, gaps := s.plan.find(weightRole), 0
	for _, frame := range s.frames {
		sum, mass := 0.0, 0.0
		for row := range frame.rows {
			n, weight := frame.number(row, f), 1.0
			if n.decimal == gap {
				gaps++
				continue
			}
			if weights >= 0 {
				weight = frame.number(row, weights).exact()
			}
			sum, mass = sum+float64(weight*n.exact()), mass+weight
		}
		if mass > 0 {
			c.pool(sum/mass, mass)
		}
	}
	if gaps > 0 {
		s.options.notef("filled %s in the column %s with its mean", count(gaps, "gap"), quote(c.Name))
	}
}

// pool adds numbers of the given mean and total weight to the column's.
func (c *Column) pool(mean, mass float64) {
	if c.Mass += mass; mass > 0 {
		c.Mean += float64((mean - c.Mean) * (mass / c.Mass))
	}
}

// mergeRare renames the levels that too few rows hold, and returns how many those were.
func (s *survey) mergeRare(f int, rows map[string]int) int {
	least, before := s.options.MinLevelRows, len(rows)
	maps.DeleteFunc(rows, func(_ string, n int) bool { return n < least })
	merged := before - len(rows)
	if merged == 0 {
		return 0
	}
	for d := range s.counts {
		names := d.fields[f].names
		for code, name := range names {
			if rows[name] == 0 {
				names[code] = RareLevel
			}
		}
	}
	rows[RareLevel] = least
	s.options.notef("merged %s of the column %s, each in fewer than %d rows, into %s",
		count(merged, "level"), quote(s.plan.fields[f].name), least, RareLevel)
	return merged
}

// dataset lays the rows out in a schema that holds all their classes and levels.
func (t *tableRows) dataset(schema *Schema, threads int) (*Dataset, error) {
	e, err := newEncoder(t.plan, schema)
	if err != nil {
		return nil, err
	}
	d := e.allocate(t.rows, nil)
	codings, firsts := map[*dictionaries]coding{}, []int{0}
	for i, frame := range t.frames {
		codings[frame.dictionaries] = e.extend(codings[frame.dictionaries], frame.dictionaries)
		firsts = append(firsts, firsts[i]+frame.rows)
	}
	d.X.Blocks = make([]Block, len(t.frames))
	stages, arenas := make([]stage, threads), make([]kernel.Arena, threads)
	unknown := make([][]unknownLevel, len(t.frames))
	parallel.ForThreads(len(t.frames), threads, func(thread, i int) {
		frame := t.frames[i]
		arenas[thread].Expected = 8 * t.rows * frame.width / threads
		unknown[i] = e.encode(frame, codings[frame.dictionaries], &stages[thread], d, firsts[i])
		d.X.Blocks[i] = stages[thread].block(&arenas[thread], d.X.Cols)
	})
	if all := slices.Concat(unknown...); len(all) > 0 {
		return nil, fmt.Errorf("the job lacks a level of this shard's column %s", quote(all[0].column))
	}
	return d, nil
}
