package data

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
)

// References says which categories have a reference level, whose feature is left out. Without a penalty
// they all need one, or the data would not determine their weights.
type References struct {
	// All gives every category one: its first level in sorted order, with numbers sorted by value.
	All bool
	// Levels names the reference level of some columns.
	Levels map[string]string
	// NoIntercept says that the model has no intercept. The first category then keeps all its levels.
	NoIntercept bool
}

// WithReferences returns the schema with these reference levels, besides any that it has. If that changes
// nothing, the result shares its Table with s.
func (s Schema) WithReferences(r References) (Schema, error) {
	if s.Table == nil && len(r.Levels) > 0 {
		return s, fmt.Errorf("--reference names the column %s, but the data is not a table", list(slices.Sorted(maps.Keys(r.Levels))))
	}
	if s.Table == nil || (!r.All && len(r.Levels) == 0) {
		return s, nil
	}
	t := s.Table.clone()
	categories := make([]string, len(t.Columns))
	for i := range t.Columns {
		if c := &t.Columns[i]; c.Kind == Categorical && len(c.Counts) > 0 {
			categories[i] = c.source()
			if r.All && c.Reference == "" {
				c.Reference = c.firstLevel()
			}
		}
	}
	index := newNameIndex(categories)
	for _, name := range slices.Sorted(maps.Keys(r.Levels)) {
		at, ok := index.find(name)
		if !ok {
			return s, fmt.Errorf("--reference names %s, which is no category of the model; a column of numbers needs --categorical. The categories are %s",
				quote(name), list(slices.DeleteFunc(categories, func(name string) bool { return name == "" })))
		}
		if err := t.Columns[at].setReference(r.Levels[name]); err != nil {
			return s, err
		}
	}
	t.NoIntercept = t.NoIntercept || (r.NoIntercept && slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Reference != "" }))
	if t.NoIntercept != s.Table.NoIntercept || !slices.EqualFunc(t.Columns, s.Table.Columns, func(a, b Column) bool { return a.Reference == b.Reference }) {
		s.Table = t
	}
	return s, nil
}

// source returns the name of the table's column.
func (c *Column) source() string {
	if c.Source != "" {
		return c.Source
	}
	return c.Name
}

// firstLevel prefers a level that the data names and that has some weight.
func (c *Column) firstLevel() string {
	var usable []string
	for i, level := range c.Levels {
		if c.Counts[i] > 0 && level != MissingLevel && level != RareLevel {
			usable = append(usable, level)
		}
	}
	if usable == nil {
		return c.Levels[0]
	}
	return slices.MinFunc(usable, compareClasses)
}

func (c *Column) setReference(level string) error {
	for _, spelling := range []string{tidy([]byte(level)), levelName(tidy([]byte(level)))} {
		if _, ok := slices.BinarySearch(c.Levels, spelling); ok {
			c.Reference = spelling
			return nil
		}
	}
	return fmt.Errorf("--reference names the level %s, but the column %s has %s", quote(level), quote(c.source()), list(c.Levels))
}

// WithReferences returns the rows without the features of these reference levels. It returns d itself if
// they are gone already.
func (d *Dataset) WithReferences(r References) (*Dataset, error) {
	schema, err := d.Schema.WithReferences(r)
	if err != nil || schema.Table == d.Schema.Table {
		return d, err
	}
	var kept []uint32
	for j, at := range schema.Match(&d.Schema) {
		if at < 0 {
			return nil, fmt.Errorf("the rows were read with other reference levels, and lack the feature %s", quote(schema.Name(j)))
		}
		kept = append(kept, uint32(at))
	}
	out := *d
	out.Schema, out.X = schema, d.X.SelectColumns(kept, runtime.GOMAXPROCS(0))
	return &out, nil
}
