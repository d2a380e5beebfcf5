// Package data reads training data and holds it in memory.
//
// [Read] loads LIBSVM text, CSV, TSV or Parquet into a [Dataset], and [Scan] streams them in the
// columns of an existing [Schema]. [FromDense], [FromCSR] and [Builder] take matrices from memory.
// Shards that were read apart agree on their columns through [Merge] and [Dataset.Conform].
package data

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
)

// Dataset is a matrix with what belongs to its rows and columns.
type Dataset struct {
	X *Matrix
	// Y holds a regression's targets, or each row's class as a position in Schema.Classes.
	Y []float64
	// Weight holds the rows' weights, or is nil if all are 1.
	Weight []float64
	// Offset holds a fixed amount added to each row's score, or is nil.
	Offset []float64
	// Group holds each row's group as a position in GroupNames, or is nil. Shards that were read apart
	// number their groups apart.
	Group      []int32
	GroupNames []string
	Schema     Schema
	// FileRows counts the rows that came from each file, in order.
	FileRows []int

	// table keeps a shard's cells, for Conform.
	table *tableRows
}

// Select returns a copy of the given rows, in the given order, with the same columns and classes.
func (d *Dataset) Select(rows []int) *Dataset {
	blocks := d.X.Blocks
	firsts, stored := make([]int, len(blocks)+1), 0
	for i := range blocks {
		firsts[i+1], stored = firsts[i]+blocks[i].Rows, stored+blocks[i].Position(blocks[i].Rows)
	}
	// The rows of a matrix cannot misuse a Builder.
	x, _ := build(len(rows), d.X.Cols, (stored/max(d.X.Rows, 1)+1)*len(rows), func(b *Builder, i int) {
		at := sort.SearchInts(firsts, rows[i]+1) - 1
		b.stage.addRow(&blocks[at], rows[i]-firsts[at])
	})
	return &Dataset{
		X: x, Y: pick(d.Y, rows), Weight: pick(d.Weight, rows), Offset: pick(d.Offset, rows),
		Group: pick(d.Group, rows), GroupNames: d.GroupNames, Schema: d.Schema,
	}
}

func pick[T any](values []T, rows []int) []T {
	if values == nil {
		return nil
	}
	out := make([]T, len(rows))
	for i, row := range rows {
		out[i] = values[row]
	}
	return out
}

// Validate checks that the labels, weights, offsets and schema fit the matrix.
func (d *Dataset) Validate() error {
	if d.X == nil {
		return errors.New("the data set has no matrix")
	}
	if err := d.Schema.Validate(); err != nil {
		return err
	}
	if n := d.Schema.Features(); n != d.X.Cols {
		return fmt.Errorf("the schema names %d features, but the matrix has %d columns", n, d.X.Cols)
	}
	least, most := -math.MaxFloat64, math.MaxFloat64
	if len(d.Schema.Classes) > 0 {
		least, most = 0, float64(len(d.Schema.Classes)-1)
	}
	err := checkRows("label", d.Y, d.X.Rows, least, most, len(d.Schema.Classes) > 0)
	if err == nil && d.Weight != nil {
		err = checkRows("weight", d.Weight, d.X.Rows, 0, math.MaxFloat64, false)
	}
	if err == nil && d.Offset != nil {
		err = checkRows("offset", d.Offset, d.X.Rows, -math.MaxFloat64, math.MaxFloat64, false)
	}
	if err == nil && d.Group != nil && (len(d.Group) != d.X.Rows || slices.ContainsFunc(d.Group, func(g int32) bool { return g < 0 })) {
		err = fmt.Errorf("each of the %d rows needs a group, numbered from 0", d.X.Rows)
	}
	return err
}

// checkRows wants a value from least to most for each row, and a whole one if that is set.
func checkRows(what string, values []float64, rows int, least, most float64, whole bool) error {
	if len(values) != rows {
		return fmt.Errorf("%d %ss for %d rows", len(values), what, rows)
	}
	for i, v := range values {
		if !(v >= least && v <= most) || (whole && v != float64(int32(v))) {
			return fmt.Errorf("row %d has the %s %v, which is not allowed", i, what, v)
		}
	}
	return nil
}
