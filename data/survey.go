package data

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/parallel"
)

// tableRows holds every row of some tables, from which a matrix can be made in any schema that fits.
type tableRows struct {
	plan          *plan
	frames        []*frame
	rows, threads int
	// standIns gives, for some categories, the level to take for any that a schema lacks.
	standIns map[string]string
}

// A survey works out the schema of tableRows.
type survey struct {
	*tableRows
	options *ReadOptions
	// counts holds, for each category or text, the number of rows with each code.
	counts map[*dictionaries][][]int32
	// levels holds the same by name, for each field that has been asked about.
	levels map[int]map[string]float64
}

// schema returns that of a shard. On the way it settles the fields that were in doubt, and leaves out
// incomplete rows.
func (s *survey) schema() (Schema, error) {
	s.countCodes()
	table := s.plan.table.clone()
	var fields []int
	for f := range s.plan.fields {
		if s.plan.fields[f].role != featureRole {
			continue
		}
		c, err := s.judge(f)
		if err != nil {
			return Schema{}, err
		}
		table.Columns, fields = append(table.Columns, c), append(fields, f)
	}
	if err := s.dropIncomplete(table.Columns, fields); err != nil {
		return Schema{}, err
	}
	s.average(table.Columns, fields)
	for i, f := range fields {
		s.describe(f, &table.Columns[i])
	}
	for _, spec := range s.plan.fields {
		if spec.unit != "" {
			if table.Dialect.Units == nil {
				table.Dialect.Units = map[string]Unit{}
			}
			table.Dialect.Units[spec.name] = spec.unit
		}
	}
	table.prune()
	s.placeKnots(table)
	schema := Schema{Table: table}
	if err := s.setClasses(&schema); err != nil {
		return Schema{}, err
	}
	if err := schema.Validate(); err != nil {
		return Schema{}, errorAt(0, "%v", err)
	}
	if s.options.Shares > 0 {
		s.tellOfCategories(table)
	}
	return schema, nil
}

// settle finishes the schema of rows that are the whole job.
func (s *survey) settle(schema Schema) (Schema, error) {
	schema, err := schema.Settle(s.options.Notice)
	if err != nil {
		return schema, err
	}
	s.tellOfCategories(schema.Table)
	return schema.WithReferences(s.options.References)
}

func (s *survey) tellOfCategories(t *Table) {
	var categories []string
	for _, c := range t.Columns {
		if c.Kind != Categorical || c.LeftOut != "" || c.Doubt.verdict(c.Levels) != "" {
			continue
		}
		if s.options.Shares == 0 {
			categories = append(categories, fmt.Sprintf("%s (%s)", quote(c.Name), count(len(c.Levels), "level")))
		} else {
			categories = append(categories, quote(c.Name)) // The other shares may have more levels.
		}
		s.warnOfLookalikes(quote(c.Name), c.Levels)
		marker := slices.IndexFunc(c.Levels, func(level string) bool { return s.plan.reading.gaps.amongWords([]byte(level)) })
		if marker >= 0 && slices.Contains(c.Levels, MissingLevel) {
			s.options.notef("the column %s has both empty cells and %s, which count as different; if that too means missing, name it in --na",
				quote(c.Name), quote(c.Levels[marker]))
		}
		if s.holdsNumbersAsText(&c) {
			s.options.notef("the column %s holds numbers as text, such as %s, so each is a level of its own; "+
				"if they are quantities, convert the column to numbers", quote(c.Name), quote(c.Levels[len(c.Levels)/2]))
		} else if 2*len(c.Levels) > s.rows && s.rows >= judgedRows && c.Doubt == nil {
			s.options.notef("most rows have a level of their own in the column %s, such as %s; if it holds names or "+
				"numbers with units, leave it out with --ignore or convert it", quote(c.Name), quote(c.Levels[len(c.Levels)/2]))
		}
	}
	if len(categories) > listed {
		categories = append(categories[:listed], fmt.Sprintf("and %d more", len(categories)-listed))
	}
	if len(categories) > 0 {
		s.options.notef("read as categories: %s", strings.Join(categories, ", "))
	}
}

// holdsNumbersAsText reports whether most of a category's many levels are numbers, though the user has not said
// that it is one. That happens where a Parquet file or a frame stores them as strings.
func (s *survey) holdsNumbersAsText(c *Column) bool {
	if len(c.Levels) < judgedRows || slices.ContainsFunc(s.plan.fields, func(f field) bool { return f.spelt && f.name == c.Name }) {
		return false
	}
	const sampled = 100 // levels, which are enough to tell a majority
	numbers, seen := 0, 0
	for i := 0; i < len(c.Levels); i += 1 + len(c.Levels)/sampled {
		if seen++; looksNumeric([]byte(c.Levels[i])) && !hasLeadingZero(c.Levels[i]) {
			numbers++
		}
	}
	return 2*numbers > seen
}

func (s *survey) warnOfLookalikes(column string, names []string) {
	if a, b, found := lookalikes(names); found {
		s.options.notef("the column %s has both %s and %s, which count as different", column, quote(a), quote(b))
	}
}

func (s *survey) countCodes() {
	s.counts, s.levels = map[*dictionaries][][]int32{}, map[int]map[string]float64{}
	var all []*dictionaries
	for _, frame := range s.frames {
		if d := frame.dictionaries; s.counts[d] == nil {
			s.counts[d], all = make([][]int32, len(d.fields)), append(all, d)
		}
	}
	parallel.For(len(all), s.threads, func(i int) {
		counts, lastRows := s.counts[all[i]], make([][]int32, len(all[i].fields))
		for f, d := range all[i].fields {
			if counts[f] = make([]int32, len(d.names)); d.words != nil {
				lastRows[f] = make([]int32, len(d.names))
			}
		}
		first := 0
		for _, frame := range s.frames {
			if frame.dictionaries == all[i] {
				frame.countCodes(counts, lastRows, first)
				first += frame.rows
			}
		}
	})
}

// countCodes adds the frame's rows, which are numbered from first, to each field's counts. A text's lastRows
// hold one more than the last row in which each word was counted.
func (f *frame) countCodes(counts, lastRows [][]int32, first int) {
	for field, byCode := range counts {
		last := lastRows[field]
		for row := 0; len(byCode) > 0 && row < f.rows; row++ {
			cell := f.cells[row*f.width+field]
			if last == nil {
				byCode[cell]++
				continue
			}
			lo, hi := f.lists.span(cell)
			for _, code := range f.lists.items[lo:hi] {
				if mark := int32(first + row + 1); last[code] != mark {
					last[code] = mark
					byCode[code]++
				}
			}
		}
	}
}

// rowsByName returns the number of rows with each of a field's names.
func (s *survey) rowsByName(f int) map[string]float64 {
	if rows, ok := s.levels[f]; ok {
		return rows
	}
	most := 0
	for d := range s.counts {
		most = max(most, len(d.fields[f].names))
	}
	rows := make(map[string]float64, most)
	for d, counts := range s.counts {
		for code, name := range d.fields[f].names {
			if n := counts[f][code]; n > 0 {
				rows[name] += float64(n)
			}
		}
	}
	s.levels[f] = rows
	return rows
}

// judge finds a feature's kind, and whether it is a feature at all.
func (s *survey) judge(f int) (Column, error) {
	spec := &s.plan.fields[f]
	if spec.kind == Empty {
		if err := s.findKind(f); err != nil {
			return Column{}, err
		}
	}
	c := Column{Name: spec.name, Kind: spec.kind, Size: spec.size}
	if spec.column != spec.name {
		c.Source = spec.column
	}
	var levels []string
	switch {
	case spec.asked:
	case c.Kind == Numeric:
		c.Doubt = s.doubtNumbers(f)
	case c.Kind == Categorical:
		rows := s.rowsByName(f)
		c.Doubt, levels = &Doubt{Rows: s.rows - int(rows[MissingLevel])}, slices.Collect(maps.Keys(rows))
	case c.Kind == Empty:
		c.Doubt = &Doubt{}
	}
	// Rows cannot be dropped until the features are known.
	if o := s.options; o.Shares == 0 || o.MissingDrop || len(levels) > decisiveLevels {
		c.LeftOut, c.Doubt = c.Doubt.verdict(levels), nil
	}
	return c, nil
}

// findKind settles a field that was read as text because its first rows were all missing.
func (s *survey) findKind(f int) error {
	spec, cells := &s.plan.fields[f], census{gaps: &s.plan.reading.gaps}
	for name, n := range s.rowsByName(f) {
		cells.add([]byte(name), int(n))
	}
	spec.kind, spec.unit = cells.kind()
	if spec.unit == "" && slices.ContainsFunc(s.frames, func(frame *frame) bool { return frame.source.strings[f] }) {
		spec.kind = Categorical
	}
	if spec.kind != Numeric {
		return nil
	}
	for _, frame := range s.frames {
		names := frame.dictionaries.fields[f].names
		for row := range frame.rows {
			if err := frame.parseNumber(row, f, spec, []byte(names[frame.row(row)[f]])); err != nil {
				return frame.errorAt(row, "%v", err)
			}
		}
	}
	for d := range s.counts {
		d.fields[f] = dictionary{}
	}
	return nil
}

// dropIncomplete leaves out the rows that lack a value which the job would use, if that was asked for.
func (s *survey) dropIncomplete(columns []Column, fields []int) error {
	if !s.plan.drop {
		return nil
	}
	var needed []int
	for f := range s.plan.fields {
		if at, feature := slices.BinarySearch(fields, f); !feature || (columns[at].LeftOut == "" && columns[at].Kind != Empty) {
			needed = append(needed, f)
		}
	}
	before := s.rows
	parallel.For(len(s.frames), s.threads, func(i int) { s.frames[i].deleteIncomplete(needed) })
	s.rows = 0
	for _, frame := range s.frames {
		s.rows += frame.rows
	}
	if s.rows == 0 && s.options.Shares == 0 {
		return errorAt(0, "every row has a missing cell; leave out the emptiest columns with --ignore, or give --missing mean")
	}
	if s.rows < before {
		s.options.notef("left out %d of %s, which have missing cells", before-s.rows, count(before, "row"))
		s.countCodes()
	}
	return nil
}

// describe sets the levels or the words of a column that has any.
func (s *survey) describe(f int, c *Column) {
	switch {
	case c.LeftOut != "":
	case c.Kind == Text:
		s.setWords(f, c)
	case c.Kind == Categorical:
		c.setLevels(s.weightsByName(f))
	case c.Kind == Empty && s.rows > 0:
		s.options.notef("the column %s has no values", quote(c.Name))
		c.setLevels(s.weightsByName(f))
	}
}

// weightsByName is rowsByName with each row's weight, added in an order that does not depend on the threads.
func (s *survey) weightsByName(f int) map[string]float64 {
	if s.plan.find(weightRole) < 0 {
		return s.rowsByName(f)
	}
	positions, byCode := map[string]int{}, map[*dictionaries][]int{}
	for name := range s.rowsByName(f) {
		positions[name] = len(positions)
	}
	for d := range s.counts {
		for _, name := range d.fields[f].names {
			byCode[d] = append(byCode[d], positions[name])
		}
	}
	totals := make([]float64, len(positions))
	for _, frame := range s.frames {
		own := byCode[frame.dictionaries]
		for row, weight := range s.weights(frame) {
			totals[own[frame.cells[row*frame.width+f]]] += weight
		}
	}
	weights := make(map[string]float64, len(positions))
	for name, at := range positions {
		weights[name] = totals[at]
	}
	return weights
}

func (s *survey) setClasses(schema *Schema) error {
	f := s.plan.find(labelRole)
	if s.plan.fields[f].kind != Categorical {
		return nil
	}
	rows, column := s.rowsByName(f), quote(s.plan.fields[f].name)
	if len(rows) > MaxClasses {
		return tooManyClasses()
	}
	classes := slices.SortedFunc(maps.Keys(rows), compareClasses)
	counts := make([]float64, len(classes))
	for i, class := range classes {
		counts[i] = rows[class]
	}
	schema.Classes = classes
	if s.options.GuessedClasses && !s.plan.fields[f].asked && len(rows) > 0 {
		schema.Table.ClassRows = rows
	}
	if s.options.Shares == 0 {
		if s.options.GuessedClasses && checkGuessedClasses(classes, counts) != nil {
			return nil // Settle has the last word, and the warnings would only bury it
		}
		warnOfLoneClasses(classes, counts, s.options)
	}
	s.warnOfLookalikes(column, classes)
	if len(classes) > 2 && looksNumeric([]byte(classes[0])) && !looksNumeric([]byte(classes[len(classes)-1])) {
		s.options.notef("the classes of the column %s mix numbers with text, such as %s", column, quote(classes[len(classes)-1]))
	}
	return nil
}

// numberGroups sets the data set's Group and GroupNames, if there is such a column.
func (s *survey) numberGroups(d *Dataset) {
	f := s.plan.find(groupRole)
	if f < 0 {
		return
	}
	groups := Column{Name: s.plan.fields[f].name}
	groups.setLevels(s.rowsByName(f))
	groups.respellLevels(s.options)
	levels, byCode := newLevelIndex(groups.Levels), map[*dictionaries][]int32{}
	for own := range s.counts {
		for _, name := range own.fields[f].names {
			byCode[own] = append(byCode[own], levels.find(name))
		}
	}
	d.Group, d.GroupNames = make([]int32, 0, s.rows), groups.Levels
	for _, frame := range s.frames {
		own := byCode[frame.dictionaries]
		for row := range frame.rows {
			d.Group = append(d.Group, own[frame.cells[row*frame.width+f]])
		}
	}
}

// firstRows returns the number of rows before each frame, and then of them all.
func (t *tableRows) firstRows() []int {
	firsts := []int{0}
	for i, frame := range t.frames {
		firsts = append(firsts, firsts[i]+frame.rows)
	}
	return firsts
}
