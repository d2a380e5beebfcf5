package data

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
)

// Merge returns the schema of the pooled shards, which is the same wherever it is computed from the
// same list. Messages call each shard by its entry in names, or by its number if names is nil. Notice
// may be nil.
func Merge(schemas []Schema, names []string, notice func(string)) (Schema, error) {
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
	if err := checkClasses(merged.Classes); err != nil {
		return Schema{}, err
	}
	return merged, merged.Validate()
}

// Conform returns the rows in the columns and classes of a schema that Merge made from their own. It
// shares what it can with d.
func (d *Dataset) Conform(merged Schema) (*Dataset, error) {
	if err := merged.Validate(); err != nil {
		return nil, err
	}
	out := *d
	out.Schema = merged
	var err error
	if out.Y, err = d.classesIn(&merged); err != nil {
		return nil, err
	}
	out.X = &Matrix{Rows: d.X.Rows, Cols: merged.Features(), Blocks: slices.Clone(d.X.Blocks)}
	to := &columnList{direct: make([]uint32, d.X.Cols), same: true}
	for j, at := range d.Schema.Match(&merged) {
		if at < 0 {
			return nil, fmt.Errorf("the job lacks this shard's feature %s", quote(d.Schema.Name(j)))
		}
		to.direct[j], to.same = uint32(at), to.same && at == j
	}
	renumber(out.X.Blocks, to, out.X.Cols, false, runtime.GOMAXPROCS(0))
	return &out, nil
}

func (d *Dataset) classesIn(merged *Schema) ([]float64, error) {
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
