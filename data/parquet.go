package data

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// damagedParquet turns an error or a panic of the Parquet library, which has both for bad files, into an Error.
func damagedParquet(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("%v", r)
	}
	if _, ours := errors.AsType[*Error](*err); *err != nil && !ours {
		*err = errorAt(0, "the Parquet data is damaged or cut short: %v", *err)
	}
}

func (in *input) openParquet(r *reading) (h *heading, err error) {
	defer damagedParquet(&err)
	var file io.ReaderAt = in.file
	if !in.plain {
		// The columns are described at the end, so a stream is held in memory.
		all, err := io.ReadAll(in.text)
		if err != nil {
			return nil, err
		}
		file, in.size = bytes.NewReader(all), int64(len(all))
	}
	in.parquet, err = parquet.OpenFile(file, in.size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	columns := in.parquet.Root().Columns()
	if len(columns) > MaxColumns {
		return nil, tooManyColumns(0)
	}
	cells := 0.0
	for _, group := range in.parquet.RowGroups() {
		cells += math.Abs(float64(group.NumRows())) * float64(len(columns))
	}
	if cells > max(freeExpansion, MaxExpansion*float64(in.size)) {
		return nil, errorAt(0, "the Parquet data has over %d cells for each of its bytes, which is the limit; if that is intended, save it as CSV", MaxExpansion)
	}
	in.byRow = true
	return in.describeParquet(r)
}

// describeParquet sets the converters, and returns the heading.
func (in *input) describeParquet(r *reading) (*heading, error) {
	notes, err := annotations(in.parquet)
	if err != nil {
		return nil, err
	}
	h := &heading{typed: true, mark: markPoint}
	if r.given.Decimal != "" {
		h.mark = decimalMark(r.given.Decimal[0])
	}
	var all census
	for _, column := range in.parquet.Root().Columns() {
		name, note := tidy([]byte(column.Name())), notes[column.Name()]
		if strings.HasPrefix(name, "__index_level_") {
			name = "" // the row numbers of pandas
		}
		c := newConverter(column, note, r.version1)
		t := c.columnType
		switch {
		case t.unreadable:
		case t.kind != Vector && allNull(in.parquet, column):
			t.kind, t.unit = Empty, "" // its type is then only a writer's guess
		case note.category:
			t.kind, t.unit, t.declared = Categorical, "", true
		case c.isString, t.kind == Vector:
			in.sampleColumn(column, &t, &r.gaps, &all)
		}
		t.aside, t.index = note.index, note.index
		h.names, h.columns, in.converters = append(h.names, name), append(h.columns, t), append(in.converters, c)
	}
	h.judgeDates(r, &all)
	return h, nil
}

func allNull(file *parquet.File, column *parquet.Column) bool {
	return file.NumRows() > 0 && !slices.ContainsFunc(file.Metadata().RowGroups, func(g format.RowGroup) bool {
		return g.Columns[column.Index()].MetaData.Statistics.NullCount != g.NumRows
	})
}

// sampleColumn finds a vector's size, or whether strings are dates or numbers with a unit. It ignores
// damage, which is reported if the column is read.
func (in *input) sampleColumn(column *parquet.Column, t *columnType, gaps *gapMarkers, all *census) {
	var err error
	defer damagedParquet(&err)
	first := slices.IndexFunc(in.parquet.RowGroups(), func(g parquet.RowGroup) bool { return g.NumRows() > 0 })
	if first < 0 {
		return
	}
	g := &rowGroup{file: in.parquet, number: first}
	defer g.close()
	rows := int(min(in.parquet.RowGroups()[first].NumRows(), sampleRows))
	if t.kind == Vector {
		t.size, err = g.vectorSize(column, rows)
		return
	}
	reader, err := g.open(column)
	if err != nil {
		return
	}
	values, counts := make([]parquet.Value, rows), map[string]int{}
	n, _ := reader.ReadValues(values)
	for _, v := range values[:n] {
		counts[string(trim(v.ByteArray()))]++
	}
	c := census{gaps: gaps}
	for cell, n := range counts {
		c.add([]byte(cell), n)
	}
	if kind, unit := c.kind(); unit != "" && c.words == 0 {
		t.kind, t.unit = kind, unit
		all.gather(&c)
	}
}

// parquetJobs reads a row group in each job. A span has the groups whose middle row lies in it, if the
// rows are spread evenly over the file's bytes.
func parquetJobs[T any](in *input, s span, p *plan, source *source, finish func(*worker, *frame) (T, error)) func(*worker) (job[parsed[T]], error) {
	groups := in.parquet.RowGroups()
	var total, before int64
	for _, group := range groups {
		total += group.NumRows()
	}
	var own []int
	for g, group := range groups {
		middle := int64((float64(before) + float64(group.NumRows())/2) / float64(max(total, 1)) * float64(in.size-1))
		if before += group.NumRows(); middle < s.lo {
			source.skipped = before
		} else if middle < s.hi {
			own = append(own, g)
		}
	}
	return func(w *worker) (job[parsed[T]], error) {
		if len(own) == 0 {
			return nil, nil
		}
		g := own[0]
		own = own[1:]
		return func() (chunk parsed[T], rows int, err error) {
			err = w.readRowGroup(in, g, p, source, func(f *frame) error { return chunk.add(w, f, finish) })
			return chunk, int(groups[g].NumRows()), err
		}, nil
	}
}

// A rowGroup opens its columns, and closes them all at once.
type rowGroup struct {
	file    *parquet.File
	number  int
	headers [1024]byte
	opened  []parquet.ColumnChunkValueReader
}

func (g *rowGroup) open(leaf *parquet.Column) (parquet.ColumnChunkValueReader, error) {
	if err := checkPages(g.file, g.file.Size(), &g.file.Metadata().RowGroups[g.number].Columns[leaf.Index()].MetaData, leaf, g.headers[:]); err != nil {
		return nil, fmt.Errorf("column %s: %w", quote(leaf.Path()[0]), err)
	}
	values := parquet.NewColumnChunkValueReader(g.file.RowGroups()[g.number].ColumnChunks()[leaf.Index()])
	g.opened = append(g.opened, values)
	return values, nil
}

func (g *rowGroup) close() {
	for _, values := range g.opened {
		_ = values.Close() // it was only read
	}
}

const (
	// valuesAtOnce is how many values are asked of the library.
	valuesAtOnce = 512
	// listRows bounds the rows in a frame that has texts or vectors, each of which is many values.
	listRows = 4096
)

// A columnReader reads one column of a row group, for some fields, or to keep, or both.
type columnReader struct {
	*converter
	name         string
	values       parquet.ColumnChunkValueReader
	vectors      *vectorReader
	fields, keep []int
}

// openColumns returns a reader for each column that is needed.
func (g *rowGroup) openColumns(in *input, s *source) (readers []columnReader, err error) {
	for at, column := range g.file.Root().Columns() {
		r := columnReader{converter: &in.converters[at], name: column.Name(), fields: boundTo(s.again, at), keep: boundTo(s.kept, at)}
		if s.fieldOf[at] >= 0 {
			r.fields = append(r.fields, s.fieldOf[at])
		}
		switch {
		case r.fields == nil && r.keep == nil:
			continue
		case r.kind == Vector:
			r.vectors, err = newVectorReader(g, column)
		default:
			r.values, err = g.open(column)
		}
		if readers = append(readers, r); err != nil {
			return nil, err
		}
	}
	return readers, nil
}

func boundTo(bindings []binding, column int) (fields []int) {
	for _, b := range bindings {
		if b.column == column {
			fields = append(fields, b.field)
		}
	}
	return fields
}

func (w *worker) readRowGroup(in *input, number int, p *plan, s *source, use func(*frame) error) (err error) {
	defer damagedParquet(&err)
	g := &rowGroup{file: in.parquet, number: number}
	defer g.close()
	readers, err := g.openColumns(in, s)
	if err != nil {
		return err
	}
	frameRows := max(blockValues/len(p.fields), 16)
	if slices.ContainsFunc(p.fields, func(f field) bool { return f.kind == Text || f.kind == Vector }) {
		frameRows = min(frameRows, listRows)
	}
	total, buffer := int(in.parquet.RowGroups()[number].NumRows()), make([]parquet.Value, valuesAtOnce)
	for done := 0; done < total; {
		rows := min(total-done, frameRows)
		f := w.beginFrame(p, s, rows)
		for i := range readers {
			if err := readers[i].read(w.cells, buffer, rows, done); err != nil {
				return fmt.Errorf("column %s: %w", quote(readers[i].name), err)
			}
		}
		for range rows {
			done++
			f.endRow(done)
		}
		if err := use(f); err != nil {
			return err
		}
	}
	return nil
}

// read stores the cells of a frame's rows, which follow done others.
func (r *columnReader) read(cells *cellReader, buffer []parquet.Value, rows, done int) error {
	if r.vectors != nil {
		return r.vectors.read(cells, r.fields[0], rows, done)
	}
	for row := 0; row < rows; {
		n, err := r.values.ReadValues(buffer[:min(len(buffer), rows-row)])
		if n == 0 {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		for _, field := range r.fields {
			if at, err := r.store(cells, field, row, buffer[:n]); err != nil {
				cells.fault(field, done+at+1, err)
			}
		}
		for _, i := range r.keep {
			for _, v := range buffer[:n] {
				if cell := r.cell(v); cells.plan.reading.given.KeepExact {
					cells.frame.keep(i, cell)
				} else {
					cells.frame.keep(i, trim(cell))
				}
			}
		}
		row += n
	}
	return nil
}

// store sets a field from the given row on. It stops at a fault, and returns its row.
func (r *columnReader) store(cells *cellReader, field, first int, values []parquet.Value) (row int, err error) {
	spec, markers := &cells.plan.fields[field], cells.frame.source.gaps.numbers
	numeric := r.number != nil && spec.kind == Numeric && (spec.unit == r.unit || (r.unit == "" && spec.unit.isCurrency()))
	for i, v := range values {
		if !numeric {
			if err := cells.setText(first+i, field, trim(r.cell(v))); err != nil {
				return first + i, err
			}
			continue
		}
		n := number{decimal: gap}
		if !v.IsNull() {
			if n = r.number(v); math.IsNaN(n.wide) || (markers != nil && slices.Contains(markers, n.exact())) {
				n = number{decimal: gap}
			}
		}
		if !kernel.Finite(n.wide) {
			return first + i, notNumber(spec, []byte(formatNumber(n)))
		}
		if err := cells.frame.setNumber(first+i, field, spec, n); err != nil {
			return first + i, err
		}
	}
	return 0, nil
}
