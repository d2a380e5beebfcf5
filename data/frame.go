package data

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// gap marks a missing number. Like NotDecimal, it is past the limits of a Decimal.
const gap = kernel.NotDecimal + 1

// A frame holds a chunk of a table, a row of fields after another, before the schema is known.
//
// The cell of a number is a Decimal, gap, or NotDecimal with the value at the same position in wide.
// The cell of a text is its code in the field's dictionary.
type frame struct {
	source       *source
	rows, width  int
	cells        []kernel.Decimal
	wide         []float64
	dictionaries *dictionaries
	// lines holds each row's line within the chunk, which has linesBefore others before it.
	lines       []uint32
	linesBefore int64
	kept        [][]string
}

func (f *frame) row(i int) []kernel.Decimal { return f.cells[i*f.width:][:f.width] }

func (f *frame) endRow(line int) {
	f.lines[f.rows] = uint32(line)
	f.rows++
}

func (f *frame) number(row, field int) number {
	return number{f.cells[row*f.width+field], f.wideAt(row, field)}
}

func (f *frame) wideAt(row, field int) float64 {
	if f.wide == nil {
		return 0
	}
	return f.wide[row*f.width+field]
}

// setNumber stores a number, which may be a gap, if the field allows it.
func (f *frame) setNumber(row, field int, spec *field, n number) error {
	switch {
	case n.decimal == gap && !spec.gaps:
		return missingValue(spec)
	case spec.role == weightRole && n.exact() < 0:
		return fmt.Errorf("the column %s has the weight %s; weights cannot be negative", quote(spec.name), quote(formatNumber(n)))
	case spec.check != nil && n.decimal != gap && spec.check(n.exact()) != nil:
		return fmt.Errorf("in the column %s, %s", quote(spec.name), outsideDomain(quote(formatNumber(n)), n.exact(), spec.check))
	case n.decimal == kernel.NotDecimal:
		if f.wide == nil {
			f.wide = make([]float64, len(f.cells))
		}
		f.wide[row*f.width+field] = n.wide
	}
	f.cells[row*f.width+field] = n.decimal
	return nil
}

// parseNumber is setNumber for a trimmed cell of text.
func (f *frame) parseNumber(row, field int, spec *field, cell []byte) error {
	n := number{decimal: kernel.ParseDecimal(cell)}
	if n.decimal == kernel.NotDecimal || f.source.mark == markComma {
		var ok bool
		if n, _, ok = f.source.mark.read(cell); !ok && !isGap(cell, gapWords) {
			return notNumber(spec, cell)
		} else if !ok {
			n.decimal = gap
		}
	}
	return f.setNumber(row, field, spec, n)
}

func formatNumber(n number) string { return strconv.FormatFloat(n.exact(), 'f', -1, 64) }

func missingValue(f *field) error {
	if f.role == featureRole {
		return fmt.Errorf("the column %s has a missing value; to fill gaps with the column's mean, train with --missing mean", quote(f.name))
	}
	return fmt.Errorf("the column %s has a missing value; fill it in, or remove the row", quote(f.name))
}

func notNumber(f *field, cell []byte) error {
	problem, remedy := "is not a finite number", "correct it"
	if isGrouped(cell, ',') {
		problem, remedy = "may have a decimal comma or a thousands separator", "save the numbers without separators"
	} else if looksNumeric(cell) {
		problem, remedy = "is not a plain number", "save the numbers without currency, percent or other formats"
	}
	if f.role == featureRole {
		remedy += ", or name the column in --categorical or --ignore"
	}
	return fmt.Errorf("the column %s has %s, which %s; %s", quote(f.name), quote(cell), problem, remedy)
}

func notText(cell []byte) error {
	return fmt.Errorf("has %s, which is not UTF-8 text; name the file's encoding, as in --encoding windows-1252", quote(cell))
}

// A dictionary numbers the cells of a field as one worker meets them.
type dictionary struct {
	codes map[string]kernel.Decimal
	// names holds each code's level or class. Codes may share a name.
	names []string
}

// dictionaries has an entry for each field.
type dictionaries struct{ fields []dictionary }

// A cellReader stores cells in a frame.
type cellReader struct {
	plan         *plan
	dictionaries *dictionaries
	frame        *frame
	// recent spares most lookups of short cells.
	recent *[1 << recentBits]recentCell
}

const recentBits = 13

type recentCell struct {
	text  uint64
	field int32
	code  kernel.Decimal
}

func newCellReader(p *plan) *cellReader {
	return &cellReader{plan: p, dictionaries: &dictionaries{make([]dictionary, len(p.fields))}, recent: new([1 << recentBits]recentCell)}
}

// begin starts a frame with room for the given number of rows.
func (r *cellReader) begin(s *source, rows int, arena *kernel.Arena) *frame {
	width := len(r.plan.fields)
	r.frame = &frame{
		source: s, width: width, dictionaries: r.dictionaries, kept: make([][]string, len(s.kept)),
		cells: kernel.Take[kernel.Decimal](arena, rows*width), lines: kernel.Take[uint32](arena, rows),
	}
	return r.frame
}

// setText stores a trimmed cell.
func (r *cellReader) setText(row, field int, cell []byte) (err error) {
	if spec := &r.plan.fields[field]; spec.kind == Numeric {
		return r.frame.parseNumber(row, field, spec, cell)
	}
	at := row*r.frame.width + field
	if len(cell) > 7 || cap(cell) < 8 {
		r.frame.cells[at], err = r.code(field, cell)
		return err
	}
	// The bytes of the cell, and a bit that marks their end.
	end := uint64(1) << (8 * len(cell) & 63)
	text := binary.LittleEndian.Uint64(cell[:8])&(end-1) | end
	slot := &r.recent[(text+uint64(field)<<40)*0x9e3779b97f4a7c15>>(64-recentBits)]
	if slot.text != text || slot.field != int32(field) {
		code, err := r.code(field, cell)
		if err != nil {
			return err
		}
		*slot = recentCell{text, int32(field), code}
	}
	r.frame.cells[at] = slot.code
	return nil
}

func (r *cellReader) code(field int, cell []byte) (kernel.Decimal, error) {
	d, spec := &r.dictionaries.fields[field], &r.plan.fields[field]
	if code, ok := d.codes[string(cell)]; ok {
		return code, nil
	}
	if !utf8.Valid(cell) {
		return 0, fmt.Errorf("the column %s %w", quote(spec.name), notText(cell))
	}
	name := levelName(tidy(cell))
	if spec.role == labelRole {
		var err error
		if name, err = r.class(spec, cell); err != nil {
			return 0, err
		}
	}
	if d.codes == nil {
		d.codes = map[string]kernel.Decimal{}
	}
	code := kernel.Decimal(len(d.names))
	d.codes[string(cell)], d.names = code, append(d.names, name)
	return code, nil
}

// class names a label. A missing one is "".
func (r *cellReader) class(spec *field, cell []byte) (string, error) {
	n, _, isNumber := r.frame.source.mark.read(cell)
	switch {
	case isNumber && isClass(n.exact()):
		return formatClass(n.exact()), nil
	case isNumber && !isDigits(cell) && !r.plan.scanning:
		return "", fmt.Errorf("in the column %s, %s", quote(spec.name), notClass(quote(cell)))
	case !isNumber && looksNumeric(cell) && bytes.ContainsFunc(cell, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsDigit(r) }):
		return "", notNumber(spec, cell)
	case !isGap(cell, gapWords[:labelGaps]):
		return className(tidy(cell)), nil
	case spec.gaps:
		return "", nil
	}
	return "", missingValue(spec)
}
