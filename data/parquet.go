package data

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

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

func (in *input) openParquet() (h *heading, err error) {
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
	h, in.byRow = &heading{mark: markPoint}, true
	for _, column := range columns {
		name, kind := tidy([]byte(column.Name())), Categorical
		if strings.HasPrefix(name, "__index_level_") {
			name = "" // the row numbers of pandas
		}
		if r := newValueReader(column); r.number != nil {
			kind = r.kind
		}
		h.names, h.kinds = append(h.names, name), append(h.kinds, kind)
	}
	return h, nil
}

// A valueReader converts the values of a column. It has one of number and text, or neither if the
// column's type is not supported.
type valueReader struct {
	kind   Kind
	number func(parquet.Value) number
	text   func(parquet.Value) []byte
}

func newValueReader(column *parquet.Column) valueReader {
	if !column.Leaf() || column.Repeated() {
		return valueReader{}
	}
	floats := func(get func(parquet.Value) float64) valueReader {
		return valueReader{kind: Numeric, number: func(v parquet.Value) number { return fromFloat(get(v)) }}
	}
	times := func(layout string, get func(int64) time.Time) valueReader {
		return valueReader{text: func(v parquet.Value) []byte { return get(wholeValue(v)).UTC().AppendFormat(nil, layout) }}
	}
	instants := func(layout string, unit format.TimeUnit) valueReader {
		size := int64(unit.Value.Duration())
		return times(layout, func(n int64) time.Time { return time.Unix(n/(1e9/size), n%(1e9/size)*size) })
	}
	var logical format.LogicalTypeValue
	if t := column.Type().LogicalType(); t != nil {
		logical = t.Value
	}
	physical := column.Type().Kind
	switch t := logical.(type) {
	case *format.NullType:
		return valueReader{kind: Empty, number: func(parquet.Value) number { return number{decimal: gap} }}
	case *format.DecimalType:
		return valueReader{kind: Numeric, number: func(v parquet.Value) number { return decimalValue(v, int(t.Scale)) }}
	case *format.DateType:
		return times(time.DateOnly, func(days int64) time.Time { return time.Unix(days*86400, 0) })
	case *format.TimestampType:
		return instants(time.DateTime+".999999999", t.Unit)
	case *format.TimeType:
		return instants(time.TimeOnly+".999999999", t.Unit)
	case *format.UUIDType:
		return valueReader{text: func(v parquet.Value) []byte {
			b := v.ByteArray()
			return fmt.Appendf(nil, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		}}
	case *format.IntType:
		if !t.IsSigned && physical() == parquet.Int32 {
			return floats(func(v parquet.Value) float64 { return float64(v.Uint32()) })
		} else if !t.IsSigned {
			return floats(func(v parquet.Value) float64 { return float64(v.Uint64()) })
		}
	}
	switch physical() {
	case parquet.Int32, parquet.Int64:
		return floats(func(v parquet.Value) float64 { return float64(wholeValue(v)) })
	case parquet.Float:
		return floats(func(v parquet.Value) float64 { return float64(v.Float()) })
	case parquet.Double:
		return floats(parquet.Value.Double)
	case parquet.Boolean:
		return valueReader{text: func(v parquet.Value) []byte { return strconv.AppendBool(nil, v.Boolean()) }}
	case parquet.ByteArray:
		return valueReader{text: parquet.Value.ByteArray}
	}
	return valueReader{}
}

func wholeValue(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// decimalValue reads a DECIMAL: an integer, or big-endian bytes in two's complement, times 10^-scale.
func decimalValue(v parquet.Value, scale int) number {
	var digits []byte
	if kind := v.Kind(); kind == parquet.Int32 || kind == parquet.Int64 {
		digits = strconv.AppendInt(nil, wholeValue(v), 10)
	} else {
		b := v.ByteArray()
		m := new(big.Int).SetBytes(b)
		if len(b) > 0 && b[0] >= 0x80 {
			m.Sub(m, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		digits = m.Append(nil, 10)
	}
	n, ok := parseNumber(strconv.AppendInt(append(digits, 'e'), int64(-scale), 10))
	if !ok {
		return fromFloat(math.Inf(1))
	}
	return n
}

// cell returns a value as text. Whole numbers keep every digit, as they may be identifiers.
func (r *valueReader) cell(v parquet.Value) []byte {
	switch {
	case v.IsNull():
		return nil
	case r.text != nil:
		return trim(r.text(v))
	}
	n := r.number(v)
	if math.IsNaN(n.wide) {
		return nil
	}
	if v.Kind() == parquet.Int64 && n.wide == float64(v.Int64()) && n.wide != 0 {
		return strconv.AppendInt(nil, v.Int64(), 10)
	}
	if v.Kind() == parquet.Int64 && n.wide == float64(v.Uint64()) && n.wide != 0 {
		return strconv.AppendUint(nil, v.Uint64(), 10)
	}
	if n.decimal != kernel.NotDecimal && n.decimal&15 == 0 {
		return strconv.AppendInt(make([]byte, 0, 16), int64(n.decimal>>4), 10)
	}
	return []byte(formatNumber(n))
}

// parquetJobs reads a row group in each job. A span has the groups whose middle row lies in it, if the
// rows are spread evenly over the file's bytes.
func parquetJobs[T any](in *input, s span, p *plan, source *source, finish func(*worker, *frame) T) func(*worker) (job[[]T], error) {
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
	return func(w *worker) (job[[]T], error) {
		if len(own) == 0 {
			return nil, nil
		}
		g := own[0]
		own = own[1:]
		return func() (results []T, rows int, err error) {
			err = w.readRowGroup(in.parquet, g, p, source, func(f *frame) { results = append(results, finish(w, f)) })
			return results, int(groups[g].NumRows()), err
		}, nil
	}
}

// A columnReader reads one column of a row group, for a field, or to keep, or both.
type columnReader struct {
	valueReader
	column *parquet.Column
	values parquet.ColumnChunkValueReader
	field  int
	keep   []int
}

func (w *worker) readRowGroup(file *parquet.File, g int, p *plan, s *source, use func(*frame)) (err error) {
	defer damagedParquet(&err)
	var readers []columnReader
	group, headers := file.RowGroups()[g], make([]byte, 1024)
	for at, column := range file.Root().Columns() {
		r := columnReader{valueReader: newValueReader(column), column: column, field: s.fieldOf[at]}
		for i, kept := range s.kept {
			if kept == at {
				r.keep = append(r.keep, i)
			}
		}
		if r.field < 0 && r.keep == nil {
			continue
		}
		if r.number == nil && r.text == nil {
			return errorAt(0, "the column %s is nested, or holds neither numbers, text nor dates; convert it, or leave it out with --ignore", quote(column.Name()))
		}
		if err := checkPages(file, file.Size(), &file.Metadata().RowGroups[g].Columns[column.Index()].MetaData, headers); err != nil {
			return fmt.Errorf("column %s: %w", quote(column.Name()), err)
		}
		r.values = parquet.NewColumnChunkValueReader(group.ColumnChunks()[column.Index()])
		defer r.values.Close()
		readers = append(readers, r)
	}
	total, buffer := int(group.NumRows()), make([]parquet.Value, 512)
	for done := 0; done < total; {
		rows := min(total-done, max(blockValues/len(p.fields), 16))
		f := w.beginFrame(p, s, rows)
		for i := range readers {
			if err := readers[i].read(w.cells, buffer, rows); err != nil {
				return locate(err, "", int64(done))
			}
		}
		for range rows {
			done++
			f.endRow(done)
		}
		use(f)
	}
	return nil
}

func (r *columnReader) read(cells *cellReader, buffer []parquet.Value, rows int) error {
	numeric := r.field >= 0 && r.number != nil && cells.plan.fields[r.field].kind == Numeric
	for row := 0; row < rows; {
		n, err := r.values.ReadValues(buffer[:min(len(buffer), rows-row)])
		if n == 0 {
			return fmt.Errorf("column %s: %w", quote(r.column.Name()), err)
		}
		for _, v := range buffer[:n] {
			var err error
			if numeric {
				err = r.setNumber(cells, row, v)
			} else if r.field >= 0 {
				err = cells.setText(row, r.field, r.cell(v))
			}
			if row++; err != nil {
				return errorAt(row, "%v", err)
			}
			for _, i := range r.keep {
				cells.frame.kept[i] = append(cells.frame.kept[i], string(r.cell(v)))
			}
		}
	}
	return nil
}

func (r *columnReader) setNumber(cells *cellReader, row int, v parquet.Value) error {
	spec, n := &cells.plan.fields[r.field], number{decimal: gap}
	if !v.IsNull() {
		n = r.number(v)
	}
	if math.IsNaN(n.wide) {
		n = number{decimal: gap}
	} else if !kernel.Finite(n.wide) {
		return notNumber(spec, []byte(formatNumber(n)))
	}
	return cells.frame.setNumber(row, r.field, spec, n)
}
