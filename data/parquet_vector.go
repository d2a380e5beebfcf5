package data

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Spark stores a vector as a struct. Its type is 0 if it is sparse, with a size, indices and values, or 1 if
// it is dense, with only values.
var vectorParts = [4]string{"type", "size", "indices", "values"}

// vectorLeaves returns the columns that hold the parts of a vector, or nil for a column that is none.
func vectorLeaves(column *parquet.Column) []*parquet.Column {
	if column.Repeated() || len(column.Columns()) != len(vectorParts) {
		return nil
	}
	var leaves []*parquet.Column
	for i, part := range column.Columns() {
		if part.Name() != vectorParts[i] {
			return nil
		}
		for len(part.Columns()) == 1 {
			part = part.Columns()[0]
		}
		if kinds := [4]parquet.Kind{parquet.Int32, parquet.Int32, parquet.Int32, parquet.Double}; !part.Leaf() || part.Type().Kind() != kinds[i] {
			return nil
		}
		leaves = append(leaves, part)
	}
	return leaves
}

func isSparkVector(column *parquet.Column) bool { return vectorLeaves(column) != nil }

// A listReader reads a column a row at a time.
type listReader struct {
	values      parquet.ColumnChunkValueReader
	buffer, row []parquet.Value
	unread      []parquet.Value
}

// next returns the next row's values. A null or empty list has one, which is null.
func (r *listReader) next() ([]parquet.Value, error) {
	for r.row = r.row[:0]; ; r.row, r.unread = append(r.row, r.unread[0]), r.unread[1:] {
		if len(r.unread) == 0 {
			n, err := r.values.ReadValues(r.buffer)
			if r.unread = r.buffer[:n]; n == 0 && len(r.row) > 0 && errors.Is(err, io.EOF) {
				return r.row, nil
			} else if n == 0 {
				return nil, fmt.Errorf("a vector is cut short: %w", err)
			}
		}
		if len(r.row) > 0 && r.unread[0].RepetitionLevel() == 0 {
			return r.row, nil
		}
		if len(r.row) > MaxFeatures {
			return nil, fmt.Errorf("a vector has more than %d values, which is the limit", MaxFeatures)
		}
	}
}

// A vectorReader reads a row group's vectors.
type vectorReader [len(vectorParts)]listReader

func newVectorReader(g *rowGroup, column *parquet.Column) (*vectorReader, error) {
	var r vectorReader
	for i, leaf := range vectorLeaves(column) {
		values, err := g.open(leaf)
		if err != nil {
			return nil, err
		}
		r[i] = listReader{values: values, buffer: make([]parquet.Value, valuesAtOnce)}
	}
	return &r, nil
}

// next adds a vector's non-zeros to the open list, and returns its size, or -1 if it is null or malformed.
func (r *vectorReader) next(l *lists) (size int, err error) {
	var parts [len(vectorParts)][]parquet.Value
	for i := range r {
		if parts[i], err = r[i].next(); err != nil {
			return 0, err
		}
		if len(parts[i]) == 1 && parts[i][0].IsNull() {
			parts[i] = nil
		}
	}
	indices, values := parts[2], parts[3]
	if parts[0] == nil {
		return -1, nil
	}
	dense := parts[0][0].Int32() == 1
	if size = len(values); !dense && (parts[1] == nil || len(indices) != len(values)) {
		return -1, nil
	} else if !dense {
		size = int(parts[1][0].Int32())
	}
	// A text in the same frame has items without values.
	l.values = append(l.values, make([]float64, len(l.items)-len(l.values))...)
	last := -1
	for k, v := range values {
		j := k
		if !dense {
			j = int(indices[k].Int32())
		}
		if j <= last || j >= size || v.IsNull() || !kernel.Finite(v.Double()) {
			return -1, nil
		}
		if last = j; v.Double() != 0 {
			l.items, l.values = append(l.items, uint32(j)), append(l.values, v.Double())
		}
	}
	return size, nil
}

// read stores the vectors of a frame's rows, which follow done others.
func (r *vectorReader) read(cells *cellReader, field, rows, done int) error {
	f, spec := cells.frame, &cells.plan.fields[field]
	for row := range rows {
		size, err := r.next(&f.lists)
		if err != nil {
			return err
		}
		switch f.row(row)[field] = f.lists.end(); {
		case size < 0 && cells.plan.drop:
			f.row(row)[field] = gap
		case size < 0:
			cells.fault(field, done+row+1, fmt.Errorf("the column %s has a vector that is missing, malformed or not finite; "+
				"correct it, or leave out such rows with --missing drop", quote(spec.name)))
		case size != spec.size:
			cells.fault(field, done+row+1, fmt.Errorf("the column %s has a vector of %s, where %d are expected", quote(spec.name), count(size, "number"), spec.size))
		}
	}
	return nil
}

// vectorSize returns that of the first vector among some rows.
func (g *rowGroup) vectorSize(column *parquet.Column, rows int) (int, error) {
	r, err := newVectorReader(g, column)
	if err != nil {
		return 0, err
	}
	for range rows {
		if size, err := r.next(new(lists)); size >= 0 {
			return size, err
		}
	}
	return 0, nil
}
