package data

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// A Builder makes a Matrix row by row, choosing each block's layout.
type Builder struct {
	built    Matrix
	stage    stage
	arena    kernel.Arena
	next     int
	unsorted bool
	err      error
}

// NewBuilder starts a matrix with the given number of columns.
func NewBuilder(cols int) *Builder {
	return &Builder{built: Matrix{Cols: cols}, err: checkWidth(cols)}
}

func checkWidth(cols int) error {
	if cols < 0 || cols > MaxFeatures {
		return fmt.Errorf("a matrix has from 0 to %d columns, not %d", MaxFeatures, cols)
	}
	return nil
}

// Add sets a value in the open row. Columns count from 0 and may come in any order, but once each.
// Matrix reports any misuse.
func (b *Builder) Add(column int, v float64) {
	if column < 0 || column >= b.built.Cols || !kernel.Finite(v) {
		b.fail("has the value %v in column %d; values must be finite, and columns from 0 to %d", v, column, b.built.Cols-1)
		return
	}
	b.unsorted, b.next = b.unsorted || column < b.next, column+1
	if b.stage.wide {
		b.stage.addFloat(uint32(column), v)
	} else {
		b.stage.add(uint32(column), fromFloat(v))
	}
}

// EndRow closes the open row, and opens the next.
func (b *Builder) EndRow() {
	if b.unsorted {
		if column, found := b.stage.sortRow(); found {
			b.fail("has column %d twice", column)
		}
	}
	b.stage.endRow()
	b.built.Rows++
	b.next, b.unsorted = 0, false
	if len(b.stage.index)+len(b.stage.ends) >= blockValues {
		b.flush()
	}
}

// Matrix returns the rows that were closed, or the first misuse. The Builder must not be used again.
func (b *Builder) Matrix() (*Matrix, error) {
	if b.next > 0 {
		b.fail("was not ended")
	}
	if b.err != nil {
		return nil, b.err
	}
	b.flush()
	m := b.built
	return &m, nil
}

func (b *Builder) flush() {
	if len(b.stage.ends) > 0 {
		b.built.Blocks = append(b.built.Blocks, b.stage.block(&b.arena, b.built.Cols))
	}
}

func (b *Builder) fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf("row %d %s", b.built.Rows, fmt.Sprintf(format, args...))
	}
}

// rowsInBlock returns how many rows of a matrix to take at a time, so that most parts are one block.
func rowsInBlock(rows, values int) int { return max(1, blockValues*rows/(values+rows+1)*7/8) }

// build makes a matrix of about so many values on all cores, from a function that adds those of row i.
func build(rows, cols, values int, addRow func(b *Builder, i int)) (*Matrix, error) {
	step := rowsInBlock(rows, values)
	parts := make([][]Block, (rows+step-1)/step)
	errs := make([]error, len(parts))
	builders := make([]*Builder, runtime.GOMAXPROCS(0))
	for thread := range builders {
		builders[thread] = NewBuilder(cols)
	}
	if err := builders[0].err; err != nil {
		return nil, err
	}
	parallel.ForThreads(len(parts), len(builders), func(thread, part int) {
		b := builders[thread]
		b.built.Rows, b.built.Blocks, b.err = part*step, nil, nil
		b.stage.reserve(min(step, rows), min(values, blockValues))
		for i := part * step; i < min(rows, (part+1)*step); i++ {
			addRow(b, i)
			b.EndRow()
		}
		b.flush()
		parts[part], errs[part] = b.built.Blocks, b.err
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return &Matrix{Rows: rows, Cols: cols, Blocks: slices.Concat(parts...)}, nil
}

// NewRegression pairs a matrix with a target for each row.
func NewRegression(x *Matrix, y []float64) (*Dataset, error) {
	return newDataset(x, slices.Clone(y), nil)
}

// NewClassification pairs a matrix with a class for each row: a whole number or a word.
func NewClassification[T int | float64 | string](x *Matrix, labels []T) (*Dataset, error) {
	seen := map[T]string{}
	var s Schema
	for row, label := range labels {
		if _, ok := seen[label]; ok {
			continue
		}
		if y, ok := any(label).(float64); ok && !isClass(y) {
			return nil, fmt.Errorf("row %d has the label %v, which is not a whole number; NewRegression takes such targets", row, y)
		}
		seen[label] = className(fmt.Sprint(label))
		if s.Classes = append(s.Classes, seen[label]); len(seen) > MaxClasses {
			return nil, tooManyClasses()
		}
	}
	slices.SortFunc(s.Classes, compareClasses)
	s.Classes = slices.Compact(s.Classes)
	positions := make(map[T]int, len(seen))
	for label, name := range seen {
		positions[label], _ = s.Class(name)
	}
	y := make([]float64, len(labels))
	for row, label := range labels {
		y[row] = float64(positions[label])
	}
	return newDataset(x, y, s.Classes)
}

func newDataset(x *Matrix, y []float64, classes []string) (*Dataset, error) {
	d := &Dataset{X: x, Y: y, Schema: Schema{Classes: classes}}
	if x != nil {
		d.Schema.Index = counting(x.Cols)
	}
	if err := d.Validate(); err != nil {
		return nil, err
	}
	return d, nil
}

// counting returns 0 to n-1.
func counting(n int) []uint32 {
	out := make([]uint32, n)
	for j := range out {
		out[j] = uint32(j)
	}
	return out
}
