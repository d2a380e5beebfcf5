package data

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A dictionary numbers the cells of a field, or their words, as one worker meets them.
type dictionary struct {
	// A category has codes, and a text has words.
	codes map[string]kernel.Decimal
	words *wordTable
	// names holds each code's level, class or word, as it is spelt. Codes may share a name.
	names []string
	// order lists the codes of a text's words by name, once all are known.
	order []uint32
}

// dictionaries has an entry for each field.
type dictionaries struct{ fields []dictionary }

// A cellReader stores cells in a frame.
type cellReader struct {
	plan         *plan
	dictionaries *dictionaries
	frame        *frame
	// failed marks the fields that have a fault in this frame, whose later cells are not read.
	failed []bool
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
	r.failed, r.frame = nil, &frame{
		source: s, width: width, dictionaries: r.dictionaries, kept: make([][]string, len(r.plan.keep)),
		cells: kernel.Take[kernel.Decimal](arena, rows*width), lines: kernel.Take[uint32](arena, rows),
	}
	return r.frame
}

// fault notes what is wrong with a field, at a line of the chunk.
func (r *cellReader) fault(field, line int, err error) {
	if r.failed == nil {
		r.failed = make([]bool, len(r.plan.fields))
	}
	if !r.failed[field] {
		r.failed[field], r.frame.faults = true, append(r.frame.faults, fault{field, errorAt(line, "%v", err)})
	}
}

// setText stores a trimmed cell.
func (r *cellReader) setText(row, field int, cell []byte) (err error) {
	at := row*r.frame.width + field
	switch spec := &r.plan.fields[field]; {
	case r.failed != nil && r.failed[field]:
		return nil
	case spec.kind == Numeric:
		return r.frame.parseNumber(row, field, spec, cell)
	case spec.kind == Text:
		r.frame.cells[at], err = r.addWords(field, cell)
		return err
	case len(cell) > 7 || cap(cell) < 8:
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
	name, err := r.name(spec, cell)
	if err != nil {
		return 0, err
	}
	if d.codes == nil {
		d.codes = map[string]kernel.Decimal{}
	}
	code := kernel.Decimal(len(d.names))
	d.codes[string(cell)], d.names = code, append(d.names, name)
	return code, nil
}

// isMissing reports whether a cell of words stands for no value. The usual markers do so only if asked.
func (s *source) isMissing(cell []byte, usualMarkers bool) bool {
	return s.gaps.isGiven(cell) || (usualMarkers && !s.typed && s.gaps.amongWords(cell))
}

// name returns a cell's level, group or class. A missing label or group is "".
func (r *cellReader) name(spec *field, cell []byte) (string, error) {
	s := r.frame.source
	switch {
	case spec.role == featureRole && s.isMissing(cell, r.plan.drop):
		return MissingLevel, nil
	case spec.role == featureRole:
		return tidy(cell), nil
	case !s.isMissing(cell, !spec.scanned || r.plan.drop): // a model's classes tell which of a later file's labels are missing
		if spec.role == labelRole {
			return r.class(spec, cell)
		}
		return tidy(cell), nil
	case spec.gaps:
		return "", nil
	case !s.gaps.isGiven(cell):
		return "", fmt.Errorf("%w; if %s is a name here, give --na ''", missingValue(spec), quote(cell))
	}
	return "", missingValue(spec)
}

// class names a label that is not missing.
func (r *cellReader) class(spec *field, cell []byte) (string, error) {
	n, _, isNumber := r.frame.source.mark.read(cell)
	switch plain, isPlain := parseNumber(cell); {
	case spec.spelt:
	case isNumber && isClass(n.exact()) && (!isPlain || plain.exact() != n.exact()):
		return formatClass(n.exact()), nil // 1,0 or 1 000, which only this file's marks make sense of
	case spec.scanned:
	case isNumber && !isClass(n.exact()) && !isDigits(cell):
		return "", fmt.Errorf("in the column %s, %s, or name the column in --categorical if it holds codes", quote(spec.name), notClass(quote(cell)))
	case !isNumber && looksNumeric(cell) && bytes.ContainsFunc(cell, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsDigit(r) }):
		return "", notNumber(spec, cell)
	}
	return tidy(cell), nil
}
