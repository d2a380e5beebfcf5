package data

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
)

// Merge returns the schema of the pooled shards, which is the same wherever it is computed from the
// same list. Messages call each shard by its entry in names, or by its number if names is nil.
// Merged schemas can be merged again, so the result may still have only one class.
// [Schema.Settle] finishes the last one.
func Merge(schemas []Schema, names []string) (Schema, error) {
	if names == nil {
		for i := range schemas {
			names = append(names, fmt.Sprintf("worker %d", i))
		}
	}
	var merged Schema
	var indices [][]uint32
	for i := range schemas {
		if err := schemas[i].Validate(); err != nil {
			return Schema{}, fmt.Errorf("%s: %w", names[i], err)
		}
		merged.Classes, indices = append(merged.Classes, schemas[i].Classes...), append(indices, schemas[i].Index)
	}
	slices.SortFunc(merged.Classes, compareClasses)
	merged.Classes, merged.Index = slices.Compact(merged.Classes), union(indices)
	var err error
	if merged.Table, err = mergeTables(schemas, names); err != nil {
		return Schema{}, err
	}
	return merged, merged.Validate()
}

// mergeTables keeps the order of the first table's columns.
func mergeTables(schemas []Schema, names []string) (*Table, error) {
	first := slices.IndexFunc(schemas, func(s Schema) bool { return s.Table != nil })
	if first < 0 {
		return nil, nil
	}
	merged := schemas[first].Table.clone()
	merged.Columns, merged.ClassRows = nil, nil
	for i, s := range schemas {
		if s.Table != nil {
			if err := merged.absorb(s.Table, i != first); err != nil {
				return nil, fmt.Errorf("%s and %s %w", names[first], names[i], err)
			}
		}
		if s.Table == nil && len(s.Index) > 0 {
			return nil, fmt.Errorf("%s has a table, but %s has LIBSVM text", names[first], names[i])
		}
	}
	var columnNames []string
	for _, c := range schemas[first].Table.Columns {
		columnNames = append(columnNames, c.Name)
	}
	index := newNameIndex(columnNames)
	// parts holds each column as every shard with a table has it.
	parts, holders := make([][]Column, len(columnNames)), []string(nil)
	for i, s := range schemas {
		if s.Table == nil {
			continue
		}
		for _, c := range s.Table.Columns {
			at, ok := index.find(c.Name)
			if !ok || len(parts[at]) > len(holders) {
				return nil, lacksColumn(names[first], names[i], c.Name)
			}
			parts[at] = append(parts[at], c)
		}
		holders = append(holders, names[i])
		if at := slices.IndexFunc(parts, func(p []Column) bool { return len(p) < len(holders) }); at >= 0 {
			return nil, lacksColumn(names[i], names[first], columnNames[at])
		}
	}
	for _, column := range parts {
		c, err := mergeColumn(column, holders, merged)
		if err != nil {
			return nil, err
		}
		merged.Columns = append(merged.Columns, c)
	}
	merged.prune()
	return merged, checkUnits(schemas, names, merged)
}

// absorb adds what a shard's table holds besides its columns. All but its classes' counts are there already
// unless the shard is a further one.
func (t *Table) absorb(shard *Table, further bool) error {
	for class, rows := range shard.ClassRows {
		if t.ClassRows == nil {
			t.ClassRows = map[string]float64{}
		}
		t.ClassRows[class] += rows
	}
	if !further {
		return nil
	}
	if (t.Formula == nil) != (shard.Formula == nil) || (t.Formula != nil && t.Formula.Text != shard.Formula.Text) {
		return errors.New("have different formulas")
	}
	for theirs := range shard.splines {
		for ours := range t.splines {
			if strings.EqualFold(ours.Name, theirs.Name) {
				ours.Spline.pool(theirs.Spline)
			}
		}
	}
	if t.Dialect == nil || shard.Dialect == nil {
		return nil
	}
	// What the shards write differently, a later file must show for itself.
	agreed := func(a, b string) string {
		if a != "" && b != "" && a != b {
			return ""
		}
		return cmp.Or(a, b)
	}
	d, other := t.Dialect, shard.Dialect
	d.Decimal, d.Dates, d.Encoding = agreed(d.Decimal, other.Decimal), agreed(d.Dates, other.Dates), agreed(d.Encoding, other.Encoding)
	for _, name := range slices.Sorted(maps.Keys(other.Units)) {
		if unit := d.Units[name]; unit != "" && unit != other.Units[name] {
			return fmt.Errorf("write the column %s with %s and with %s; convert one", quote(name), unit, other.Units[name])
		}
	}
	if len(other.Units) > 0 {
		units := maps.Clone(other.Units)
		maps.Copy(units, d.Units)
		d.Units = units
	}
	return nil
}

// checkUnits refuses a column that holds dates or percentages in only some shards.
func checkUnits(schemas []Schema, names []string, merged *Table) error {
	for i, s := range schemas {
		if s.Table == nil || s.Table.Dialect == nil || merged.Dialect == nil {
			continue
		}
		for _, c := range s.Table.Columns {
			unit := merged.Dialect.Units[c.Name]
			if c.Kind == Numeric && unit != s.Table.Dialect.Units[c.Name] && !unit.isCurrency() {
				return fmt.Errorf("the column %s is written with the unit %s, but not at %s; convert it there", quote(c.Name), quote(string(unit)), names[i])
			}
		}
	}
	return nil
}

func lacksColumn(lacks, has, column string) error {
	return fmt.Errorf("%s has the column %s, but %s does not; rename it, or leave it out with --ignore", has, quote(column), lacks)
}

func mergeColumn(parts []Column, holders []string, t *Table) (Column, error) {
	c := Column{Name: parts[0].Name, Source: parts[0].Source, Kind: Empty, Doubt: &Doubt{}}
	if at := slices.IndexFunc(parts, func(p Column) bool { return p.LeftOut != "" }); at >= 0 {
		return Column{Name: c.Name, Source: c.Source, Kind: parts[at].Kind, LeftOut: parts[at].LeftOut}, nil
	}
	counts, first, gaps := map[string]float64{}, -1, -1
	for at, part := range parts {
		for i, level := range part.Levels {
			counts[level] += part.count(i)
		}
		c.Doubt = c.Doubt.merge(part.Doubt)
		c.pool(part.Mean, part.Mass)
		switch {
		case part.Kind == Empty && len(part.Levels) > 0:
			gaps = at
		case part.Kind == Empty:
		case first < 0:
			first, c.Kind, c.Size = at, part.Kind, part.Size
		case part.Kind == Numeric && c.Kind != Numeric:
			return c, mixedKinds(c.Name, holders[at], holders[first])
		case part.Kind != c.Kind:
			return c, mixedKinds(c.Name, holders[first], holders[at])
		case part.Size != c.Size:
			return c, fmt.Errorf("the column %s holds vectors of %d numbers at %s but of %d at %s", quote(c.Name), c.Size, holders[first], part.Size, holders[at])
		}
	}
	switch {
	case gaps >= 0 && first >= 0 && t.MissingDrop:
		return c, fmt.Errorf("the column %s has no values at %s, so --missing drop would leave no rows there; leave it out with --ignore", quote(c.Name), holders[gaps])
	case gaps >= 0 && c.Kind == Numeric && !t.MissingMean:
		return c, fmt.Errorf("%s: %w", holders[gaps], missingValue(&field{name: c.Name, kind: Numeric}))
	case c.Kind != Numeric && c.Kind != Vector:
		c.setLevels(counts)
	}
	return c, nil
}

func mixedKinds(column, numbers, text string) error {
	return fmt.Errorf("the column %s holds numbers at %s but text at %s; correct it, or name it in --categorical or --ignore", quote(column), numbers, text)
}

// Conform returns the rows in the columns and classes of a schema that Merge made from their own. It
// shares what it can with d.
func (d *Dataset) Conform(merged Schema) (*Dataset, error) {
	if err := merged.Validate(); err != nil {
		return nil, err
	}
	out := *d
	out.Schema, out.table = merged, nil
	var err error
	if out.Y, err = d.ClassesIn(&merged); err != nil {
		return nil, err
	}
	if d.table != nil && merged.Table != nil {
		laidOut, err := d.table.dataset(&merged)
		if err != nil {
			return nil, err
		}
		out.X = laidOut.X
		return &out, nil
	}
	out.X = &Matrix{Rows: d.X.Rows, Cols: merged.Features(), Blocks: slices.Clone(d.X.Blocks)}
	to := &columnList{direct: make([]uint32, d.X.Cols), same: true}
	for j, at := range d.Schema.Match(&merged) {
		if at < 0 || j > 0 && at < int(to.direct[j-1]) {
			return nil, fmt.Errorf("the job lacks this shard's feature %s, or has it out of order", quote(d.Schema.Name(j)))
		}
		to.direct[j], to.same = uint32(at), to.same && at == j
	}
	renumber(out.X.Blocks, to, out.X.Cols, false, runtime.GOMAXPROCS(0))
	return &out, nil
}

// ClassesIn returns Y as positions in the classes of a merged schema. It is the part of Conform that
// leaves the matrix alone.
func (d *Dataset) ClassesIn(merged *Schema) ([]float64, error) {
	if len(d.Y) == 0 || slices.Equal(d.Schema.Classes, merged.Classes) {
		return d.Y, nil
	}
	if len(d.Schema.Classes) == 0 {
		return nil, errors.New("the job has classes, but this shard was read for regression")
	}
	positions := make([]float64, len(d.Schema.Classes))
	for i, class := range d.Schema.Classes {
		at, ok := merged.Class(class)
		if !ok {
			return nil, fmt.Errorf("the job lacks this shard's class %s", quote(class))
		}
		positions[i] = float64(at)
	}
	y := make([]float64, len(d.Y))
	for row, class := range d.Y {
		y[row] = positions[int(class)]
	}
	return y, nil
}
