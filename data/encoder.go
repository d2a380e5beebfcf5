package data

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/laconic-ml/laconic/internal/formula"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// An encoder turns frames into rows of a schema's matrix.
type encoder struct {
	plan     *plan
	schema   *Schema
	features int
	// slots has an entry for each of the schema's columns that is read, and named finds them.
	slots []*slot
	named map[string]*slot
	// terms lists those that have features. They are all simple if each is one number or one category.
	terms  []layoutTerm
	simple bool
	// label, weight, offset and exposure are fields, or -1.
	label, weight, offset, exposure int
	response                        *formula.Expression
	offsets                         []*formula.Expression
}

// A slot ties one of the schema's columns to the field that fills it.
type slot struct {
	*Column
	field  int
	levels func() levelIndex
	// weights holds what a new level scores as, each level's share of the rows, or else a text's idf.
	weights []float64
	// allGaps says that the field of a numeric column has no values.
	allGaps bool
}

func newEncoder(p *plan, schema *Schema) (*encoder, error) {
	e := &encoder{
		plan: p, schema: schema, named: map[string]*slot{}, simple: true,
		label: p.find(labelRole), weight: p.find(weightRole), offset: p.find(offsetRole), exposure: p.find(exposureRole),
	}
	index := p.featureIndex()
	for i := range schema.Table.Columns {
		c := &schema.Table.Columns[i]
		if c.Kind == Empty || c.LeftOut != "" {
			continue
		}
		f, ok := index.find(c.Name)
		if !ok || (p.fields[f].kind != c.Kind && (p.fields[f].kind != Empty || c.Kind == Text || c.Kind == Vector)) {
			return nil, fmt.Errorf("the job needs a %s column %s, which this shard lacks", c.Kind, quote(c.Name))
		}
		s := &slot{Column: c, field: f, allGaps: c.Kind == Numeric && p.fields[f].kind != Numeric}
		s.levels = sync.OnceValue(func() levelIndex { return newLevelIndex(c.Levels) })
		if c.Kind == Text {
			s.weights = c.inverseFrequencies()
		} else if c.Reference != "" {
			s.weights = c.shares()
		}
		e.slots, e.named[c.Name] = append(e.slots, s), s
	}
	// The schema is valid, so its calculations parse.
	if f := schema.Table.Formula; f != nil {
		if f.Response != "" {
			e.response, _ = formula.ParseExpression(f.Response)
		}
		for _, text := range f.Offsets {
			offset, _ := formula.ParseExpression(text)
			e.offsets = append(e.offsets, offset)
		}
	}
	e.layOutTerms()
	return e, nil
}

// shares returns each level's share of the rows' weight.
func (c *Column) shares() []float64 {
	shares, total := make([]float64, len(c.Counts)), 0.0
	for _, weight := range c.Counts {
		total += weight
	}
	for i := 0; total > 0 && i < len(shares); i++ {
		shares[i] = c.Counts[i] / total
	}
	return shares
}

// A levelIndex finds the position of a level or a word.
type levelIndex map[string]int32

func newLevelIndex(levels []string) levelIndex {
	x := make(levelIndex, len(levels))
	for at, level := range levels {
		x[level] = int32(at)
	}
	return x
}

// find tries a level as it is spelt, then in its usual spelling, and then as a rare one.
func (x levelIndex) find(name string) int32 {
	if at, ok := x[name]; ok {
		return at
	}
	for _, other := range []string{levelName(name), RareLevel} {
		if at, ok := x[other]; ok {
			return at
		}
	}
	return unknown
}

// A coding gives, for each field and each code in its dictionary, the position of the level or the class.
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
		own := &d.fields[s.field]
		if own.order != nil {
			c[s.field] = own.positionsIn(s.Levels)
		}
		for _, name := range own.names[len(c[s.field]):] {
			c[s.field] = append(c[s.field], e.findLevel(s, name))
		}
	}
	for _, name := range d.fields[e.label].names[len(c[e.label]):] {
		class := position(e.schema.Class(name))
		if class == unknown && e.plan.reading.gaps.amongWords([]byte(name)) {
			class = noLabel
		}
		c[e.label] = append(c[e.label], int32(class))
	}
	return c
}

// findLevel allows that a later file marks a missing cell in another way than the training file did, as R
// writes NA where pandas writes nothing.
func (e *encoder) findLevel(s *slot, name string) int32 {
	levels, r := s.levels(), e.plan.reading
	isMissing := func(level string) bool { return level == MissingLevel || r.gaps.amongWords([]byte(level)) }
	if _, known := levels[name]; known || !r.scanning || r.version1 || s.Kind != Categorical || !isMissing(name) {
		return levels.find(name)
	}
	if at, ok := levels[MissingLevel]; ok {
		return at
	}
	if at := slices.IndexFunc(s.Levels, isMissing); at >= 0 && name == MissingLevel {
		return int32(at)
	}
	return levels.find(name)
}

// allocate makes a Dataset without blocks, for the fields that has allows, or for all if it is nil.
func (e *encoder) allocate(rows int, has []bool) *Dataset {
	values := func(field int) []float64 {
		if field < 0 || (has != nil && !has[field]) {
			return nil
		}
		return kernel.Alloc[float64](rows)
	}
	d := &Dataset{X: &Matrix{Rows: rows, Cols: e.features}, Schema: *e.schema, Y: values(e.label), Weight: values(e.weight)}
	if e.schema.Table.HasOffset() {
		d.Offset = kernel.Alloc[float64](rows)
	}
	return d
}

// An unknownLevel is one that the schema lacks.
type unknownLevel struct {
	column *Column
	level  string
}

func (u unknownLevel) String() string {
	effect := "add 0"
	if u.column.Reference != "" {
		effect = "score as the average row"
	}
	return fmt.Sprintf("the column %s has levels that were not in the training data, such as %s; they %s", quote(u.column.Name), quote(u.level), effect)
}

// unknownLevels returns the frame's first such level of each category.
func (e *encoder) unknownLevels(f *frame, c coding) (unknowns []unknownLevel) {
	for _, s := range e.slots {
		if s.Kind != Categorical || !slices.Contains(c[s.field], unknown) {
			continue
		}
		for row := range f.rows {
			if code := f.row(row)[s.field]; c[s.field][code] == unknown {
				unknowns = append(unknowns, unknownLevel{s.Column, f.dictionaries.fields[s.field].names[code]})
				break
			}
		}
	}
	return unknowns
}

// encode returns the frame's rows as blocks, and writes what else belongs to them to d, from row first on.
// An error counts lines from the frame's chunk.
func (e *encoder) encode(f *frame, c coding, l *layout, arena *kernel.Arena, d *Dataset, first int) (blocks []Block, err error) {
	// A block can be larger than this by a tile. Few reach it, as chunks are of bounded size.
	const largestBlock = 8 * blockValues
	if e.simple {
		l.stage.reserve(f.rows, f.rows*len(e.terms))
	}
	for lo := 0; lo < f.rows; lo += tileRows {
		hi := min(lo+tileRows, f.rows)
		if e.simple {
			e.stageSimple(f, c, lo, hi, &l.stage)
		} else if err := e.stageTerms(f, c, lo, hi, l); err != nil {
			l.stage.reset()
			return nil, err
		}
		if len(l.stage.index) >= largestBlock || hi == f.rows {
			blocks = append(blocks, l.stage.block(arena, e.features))
		}
	}
	part := func(values []float64) []float64 {
		if values == nil {
			return nil
		}
		return values[first:][:f.rows]
	}
	return blocks, cmp.Or(e.setLabels(f, c, part(d.Y)), e.setWeights(f, part(d.Weight), part(d.Y)), e.setOffsets(f, part(d.Offset)))
}

// stageSimple stages rows whose terms are all simple. Unlike stageTerms, it keeps numbers as Decimals.
func (e *encoder) stageSimple(f *frame, c coding, lo, hi int, s *stage) {
	for row := lo; row < hi; row++ {
		cells := f.row(row)
		for i := range e.terms {
			t := &e.terms[i].layoutFactor
			column, value := e.terms[i].first, cells[t.field]
			switch {
			case t.category:
				level := c[t.field][value]
				if level == unknown {
					for j, share := range t.average {
						s.addFloat(column+uint32(j), share)
					}
				}
				if level == unknown || level == t.omitted {
					continue
				}
				column, value = column+t.feature(level), one
			case value == gap || t.slot.allGaps:
				s.add(column, fromFloat(t.slot.Mean))
				continue
			}
			if s.wide || value == kernel.NotDecimal {
				s.add(column, number{value, f.wideAt(row, t.field)})
			} else if value>>4 != 0 {
				s.index, s.decimals = append(s.index, column), append(s.decimals, value)
			}
		}
		s.endRow()
	}
}

// dataset lays the rows out in a schema that holds all their classes and levels.
func (t *tableRows) dataset(schema *Schema) (*Dataset, error) {
	e, err := newEncoder(t.plan, schema)
	if err != nil {
		return nil, err
	}
	for column, level := range t.standIns {
		if s := e.named[column]; s != nil {
			s.levels()[RareLevel] = s.levels().find(level)
		}
	}
	d, firsts := e.allocate(t.rows, nil), t.firstRows()
	positions := map[*dictionaries]int{}
	for _, frame := range t.frames {
		if _, ok := positions[frame.dictionaries]; !ok {
			positions[frame.dictionaries] = len(positions)
		}
	}
	codings, all := make([]coding, len(positions)), slices.Collect(maps.Keys(positions))
	parallel.For(len(all), t.threads, func(i int) { codings[positions[all[i]]] = e.extend(nil, all[i]) })

	layouts, arenas := make([]layout, t.threads), make([]kernel.Arena, t.threads)
	blocks, errs := make([][]Block, len(t.frames)), make([]error, len(t.frames))
	parallel.ForThreads(len(t.frames), t.threads, func(thread, i int) {
		frame, c := t.frames[i], codings[positions[t.frames[i].dictionaries]]
		arenas[thread].Expected = 8 * t.rows * frame.width / t.threads
		blocks[i], errs[i] = e.encode(frame, c, &layouts[thread], &arenas[thread], d, firsts[i])
		if unknowns := e.unknownLevels(frame, c); len(unknowns) > 0 {
			errs[i] = fmt.Errorf("the job lacks a level of this shard's column %s", quote(unknowns[0].column.Name))
		}
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, t.frames[i].source.locate(errs[i], t.frames[i].linesBefore)
	}
	d.X.Blocks = slices.Concat(blocks...)
	return d, nil
}
