package data

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// gap marks a missing number. Like NotDecimal, it is past the limits of a Decimal.
const gap = kernel.NotDecimal + 1

// A frame holds a chunk of a table, a row of fields after another, before the schema is known.
//
// The cell of a number is a Decimal, gap, or NotDecimal with the value at the same position in wide.
// The cell of a category is its code in the field's dictionary. The cell of a text or a vector is gap,
// or the number of its list in lists.
type frame struct {
	source       *source
	rows, width  int
	cells        []kernel.Decimal
	wide         []float64
	lists        lists
	dictionaries *dictionaries
	// lines holds each row's line within the chunk, which has linesBefore others before it.
	lines       []uint32
	linesBefore int64
	kept        [][]string
	// summaries lists the rows that start with a word such as Total.
	summaries []int
	// comments counts the lines that were skipped as such.
	comments int
	// faults holds the first of each field that has any.
	faults []fault
}

// lists holds lists of numbers one after another: the codes of a text's words, or a vector's positions.
type lists struct {
	// ends gives the position in items after each list.
	ends  []uint32
	items []uint32
	// values holds a vector's values at the same positions.
	values []float64
}

func (l *lists) reset() { l.ends, l.items, l.values = l.ends[:0], l.items[:0], l.values[:0] }

// end closes the open list, and returns its number.
func (l *lists) end() kernel.Decimal {
	l.ends = append(l.ends, uint32(len(l.items)))
	return kernel.Decimal(len(l.ends) - 1)
}

// span returns where a list lies. A gap is an empty one.
func (l *lists) span(list kernel.Decimal) (lo, hi uint32) {
	switch list {
	case gap:
		return 0, 0
	case 0:
		return 0, l.ends[0]
	}
	return l.ends[list-1], l.ends[list]
}

func (f *frame) row(i int) []kernel.Decimal { return f.cells[i*f.width:][:f.width] }

func (f *frame) endRow(line int) {
	f.lines[f.rows] = uint32(line)
	f.rows++
}

func (f *frame) keep(i int, cell []byte) { f.kept[i] = append(f.kept[i], string(cell)) }

func (f *frame) wideAt(row, field int) float64 {
	if f.wide == nil {
		return 0
	}
	return f.wide[row*f.width+field]
}

// value returns a number, or NaN for a gap.
func (f *frame) value(row, field int) float64 {
	switch d := f.cells[row*f.width+field]; d {
	case gap:
		return math.NaN()
	case kernel.NotDecimal:
		return f.wide[row*f.width+field]
	default:
		return float64(d>>4) / tens[d&15]
	}
}

// values writes a field's numbers to out, from the given row on, with fill for each gap.
func (f *frame) values(out []float64, first, field int, fill float64) {
	at := first*f.width + field
	for i := range out {
		switch d := f.cells[at]; {
		case d > gap:
			out[i] = float64(d>>4) / tens[d&15]
		case d == gap:
			out[i] = fill
		default:
			out[i] = f.wide[at]
		}
		at += f.width
	}
}

// deleteRows removes the rows that the function chooses, and returns how many they were.
func (f *frame) deleteRows(chosen func(row int) bool) int {
	before := f.rows
	f.rows, f.summaries = 0, nil
	for row := range before {
		if chosen(row) {
			continue
		}
		copy(f.row(f.rows), f.row(row))
		if f.wide != nil {
			copy(f.wide[f.rows*f.width:], f.wide[row*f.width:][:f.width])
		}
		for _, cells := range f.kept {
			cells[f.rows] = cells[row]
		}
		f.endRow(int(f.lines[row]))
	}
	for i := range f.kept {
		f.kept[i] = f.kept[i][:f.rows]
	}
	return before - f.rows
}

// deleteIncomplete removes the rows that lack a value in any of the given fields.
func (f *frame) deleteIncomplete(fields []int) int {
	return f.deleteRows(func(row int) bool {
		cells := f.row(row)
		return slices.ContainsFunc(fields, func(field int) bool {
			d := &f.dictionaries.fields[field]
			if cells[field] == gap || d.codes == nil {
				return cells[field] == gap
			}
			return d.names[cells[field]] == MissingLevel || d.names[cells[field]] == ""
		})
	})
}

// errorAt reports a fault in a row, once the frame's place in its file is known.
func (f *frame) errorAt(row int, format string, args ...any) error {
	return f.source.locate(errorAt(int(f.lines[row]), format, args...), f.linesBefore)
}

// setNumber stores a number, which may be a gap, if the field allows it.
func (f *frame) setNumber(row, field int, spec *field, n number) error {
	switch {
	case n.decimal == gap:
		if !spec.gaps {
			return missingValue(spec)
		}
	case spec.role == weightRole && n.exact() < 0:
		return fmt.Errorf("the column %s has the weight %s; weights cannot be negative", quote(spec.name), quote(formatNumber(n)))
	case spec.role == exposureRole && n.exact() <= 0:
		return fmt.Errorf("the column %s has the exposure %s; exposures must be positive, so remove the row", quote(spec.name), quote(formatNumber(n)))
	case spec.check != nil && spec.check(n.exact()) != nil:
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
	s := f.source
	n := number{decimal: kernel.ParseDecimal(cell)}
	if n.decimal == kernel.NotDecimal || n.decimal&15 == s.doubtfulPlaces || spec.unit != "" || s.gaps.numbers != nil {
		var err error
		if n, err = s.readNumber(spec, cell); err != nil {
			return err
		}
	}
	return f.setNumber(row, field, spec, n)
}

// readNumber reads a cell as the file and the column write their numbers.
func (s *source) readNumber(spec *field, cell []byte) (number, error) {
	if s.gaps.isGiven(cell) {
		return number{decimal: gap}, nil
	}
	digits, unit, mark := cell, Unit(""), s.mark
	if spec.unit == Date {
		if days, _, isDate, ok := s.dates.read(cell); ok {
			return fromFloat(days), nil
		} else if isDate {
			return number{}, fmt.Errorf("the column %s has %s, which may have the day or the month first; give --dates dmy or --dates mdy", quote(spec.name), quote(cell))
		}
	} else if spec.unit != "" {
		digits, unit = cutUnit(cell)
		if mark == markUnknown && (unit == "$" || unit == "£") && bytes.Index(cell, []byte(unit)) < len(cell)-len(unit) {
			mark = markPoint // where these signs come first, a comma parts thousands
		}
	}
	n, proves, ok := mark.read(digits)
	doubtful := mark == markUnknown && s.doubtsPoint && proves == markUnknown && isGrouped(digits, '.')
	switch {
	case ok && !doubtful && (unit == spec.unit || (unit == "" && spec.unit.isCurrency() && spec.scanned)):
		return n, nil
	case !s.typed && s.gaps.amongNumbers(cell), string(cell) == MissingLevel:
		return number{decimal: gap}, nil
	}
	return number{}, notNumber(spec, cell)
}

func formatNumber(n number) string { return strconv.FormatFloat(n.exact(), 'f', -1, 64) }

func missingValue(f *field) error {
	remedy := "fill it in, or leave out such rows with --missing drop"
	switch {
	case f.role == featureRole && f.kind == Numeric && !f.scanned:
		remedy = "fill gaps with the column's mean with --missing mean, or leave out such rows with --missing drop"
	case f.role == featureRole && f.kind == Numeric:
		remedy = "to fill gaps with the training data's mean, give predict --missing mean"
	}
	return fmt.Errorf("the column %s has a missing value; %s", quote(f.name), remedy)
}

func notNumber(f *field, cell []byte) error {
	digits, unit := cutUnit(cell)
	problem, remedy := "is not a finite number", "correct it, or name it in --na if it means missing"
	switch {
	case f.unit == Date:
		problem, remedy = "is not a date like the others", "correct it, or name it in --na if it means missing"
	case f.unit != unit && f.unit != "" && looksNumeric(cell):
		problem, remedy = "is not written with "+string(f.unit)+" as the column is", "write all its numbers alike"
	case f.unit == unit && isGrouped(digits, ','):
		problem, remedy = "may have a decimal comma or a thousands separator", "name the decimal mark with --decimal '.' or --decimal ','"
	case f.unit == unit && isGrouped(digits, '.'):
		problem, remedy = "may have a decimal point or a thousands separator", "name the decimal mark with --decimal '.' or --decimal ','"
	case looksNumeric(cell):
		problem, remedy = "is not a plain number", "write all the column's numbers alike, with or without a currency or percent sign"
	case f.role == labelRole && !f.scanned:
		remedy += ", or choose a loss for classes, such as --loss logistic"
	}
	if f.role == featureRole && !f.scanned {
		remedy += ", or name the column in --categorical or --ignore"
	}
	return fmt.Errorf("the column %s has %s, which %s; %s", quote(f.name), quote(cell), problem, remedy)
}

func notText(cell []byte) error {
	return fmt.Errorf("has %s, which is not UTF-8 text; name the file's encoding, as in --encoding windows-1252", quote(cell))
}
