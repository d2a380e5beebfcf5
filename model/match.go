package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/data"
)

// WeightsFor returns the weights laid out for another schema's features, matched by name, and then
// the intercepts. A feature that the model lacks gets zeros. The result must not be changed.
func (m *Model) WeightsFor(schema *data.Schema) []float64 {
	if schema.Table == m.Schema.Table && slices.Equal(schema.Index, m.Schema.Index) || m.byPosition(schema) {
		return m.Weights
	}
	outputs, from := m.Outputs(), schema.Match(&m.Schema)
	weights := make([]float64, len(from)*outputs, (len(from)+1)*outputs)
	for j, own := range from {
		if own >= 0 {
			copy(weights[j*outputs:], m.Feature(own))
		}
	}
	return append(weights, m.Intercepts()...)
}

// byPosition reports whether a table's model meets a matrix with a numbered column for each feature.
func (m *Model) byPosition(schema *data.Schema) bool {
	n := len(schema.Index)
	return m.table() && n > 0 && n == m.Features() && int(schema.Index[n-1]) == n-1
}

// offByOne reports whether a model of the indices 1 to n meets the columns 0 to n-1.
func (m *Model) offByOne(schema *data.Schema) bool {
	own, n := m.Schema.Index, len(schema.Index)
	return len(own) > 0 && own[0] == 1 && int(own[len(own)-1]) == n && int(schema.Index[n-1]) == n-1
}

// Check reports why the model cannot score these rows, if it cannot.
//
// Numbered features that either side lacks count as zeros. A table must have the model's columns. A
// matrix from memory needs no schema: its columns are numbered from 0, and for a table's model they
// are that model's features, in order.
func (m *Model) Check(rows *data.Dataset) error {
	if rows.X == nil {
		return errors.New("the rows have no matrix")
	}
	schema := schemaOf(rows)
	switch {
	case schema.Features() != rows.X.Cols:
		return fmt.Errorf("the rows' schema names %d features, but their matrix has %d columns", schema.Features(), rows.X.Cols)
	case rows.Offset != nil && len(rows.Offset) != rows.X.Rows:
		return fmt.Errorf("%d offsets for %d rows", len(rows.Offset), rows.X.Rows)
	case !m.table() && schema.Table != nil:
		return errors.New("the model's features are numbered, but the rows come from a table")
	case !m.table() && m.offByOne(schema):
		return fmt.Errorf("the model's features run from 1 to %d, but the rows' columns count from 0; put an empty column first, or number them in Schema.Index", rows.X.Cols)
	case !m.table():
		return nil
	case m.Schema.Table.HasOffset() && rows.Offset == nil && rows.X.Rows > 0:
		return errors.New("the model was trained with an offset or an exposure, which the rows lack")
	case schema.Table != nil:
		return checkColumns(m.Schema.Table, schema.Table)
	case !m.byPosition(schema):
		return fmt.Errorf("the model comes from a table, so it needs that table's columns, or a matrix of its %d features", m.Features())
	}
	return nil
}

func checkColumns(needed, given *data.Table) error {
	if !needed.SameCalculations(given) {
		return errors.New("the rows were not made with the model's formula, knots and words; data.Scan reads a table as the model needs it")
	}
	kinds := map[string]data.Kind{}
	for _, column := range given.Columns {
		kinds[column.Name] = column.Kind
	}
	for _, column := range needed.Columns {
		if column.Kind != data.Empty && kinds[column.Name] != column.Kind {
			return fmt.Errorf("the rows have no %s column %q; data.Scan reads a table as the model needs it", column.Kind, column.Name)
		}
	}
	return nil
}

// schemaOf returns the rows' schema, or one that numbers the columns of a bare matrix.
func schemaOf(rows *data.Dataset) *data.Schema {
	if rows.Schema.Table != nil || rows.Schema.Index != nil {
		return &rows.Schema
	}
	index := make([]uint32, rows.X.Cols)
	for j := range index {
		index[j] = uint32(j)
	}
	return &data.Schema{Index: index}
}
