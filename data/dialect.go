package data

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode"
)

const (
	// sampleRows is how many rows tell the columns' kinds, and dialectRows the separator and the header.
	sampleRows  = 1000
	dialectRows = 64
)

// A reading is what is known of a table before it is opened.
type reading struct {
	// given holds what the user settled.
	given *ReadOptions
	gaps  gapMarkers
	// usual is how the training file was written, or nil. It settles what this file leaves open.
	usual *Dialect
	// expected lists names that the header may have, and required those that it must.
	expected, required []string
	// scanning says that the table is for an existing model, which version1 says has no Dialect.
	scanning, version1 bool
	// unnamed says that the training file had no header, and named that it had one.
	unnamed, named bool
}

func trainingReading(o *ReadOptions) *reading {
	return &reading{given: o, gaps: newGapMarkers(o.NA), expected: []string{cmp.Or(o.namedLabel(), "label")}}
}

// A heading is what the start of a table says about the rest.
type heading struct {
	// names has "" for a column that the header leaves unnamed.
	names []string
	// unnamed says that there is no header.
	unnamed bool
	// columns has an entry for each name, and then one for each of the partitions.
	columns    []columnType
	partitions []partition
	notices    []string
	// typed says that the file knows its text from its numbers, and has nulls of its own.
	typed bool
	mark  decimalMark
	// doubtsPoint refuses 1.234, since nothing shows whether that is a thousand.
	doubtsPoint bool
	dates       dateOrder

	// The rest describes delimited text. Rows start after skipBytes, which hold skipLines.
	splitter
	skipBytes, skipLines int
	multiline            bool
}

// A columnType is what a heading says of one column.
type columnType struct {
	kind Kind
	unit Unit
	// size is the length of a Vector.
	size int
	// codes holds cells which suggest that the column's numbers are codes.
	codes []string
	// whole says that the file stores the column as integers.
	whole bool
	// declared says that the file itself marks the column as a category.
	declared bool
	// aside says that the column is no feature unless it is asked for, and index that pandas has it as one.
	aside, index bool
	// unreadable says that the column is nested, or of a type that is not supported.
	unreadable bool
}

func (h *heading) notef(format string, args ...any) {
	h.notices = append(h.notices, fmt.Sprintf(format, args...))
}

// dialect returns what a model keeps of the heading, but for the units.
func (h *heading) dialect(o *ReadOptions) *Dialect {
	d := &Dialect{Dates: string(h.dates)}
	if len(o.NA) > 0 {
		d.NA = o.NA
	}
	if h.typed {
		return d
	}
	d.Encoding, d.Separator, d.Header = o.Encoding, string(h.separator), o.Header
	if h.mark != markUnknown {
		d.Decimal = string(h.mark)
	}
	if h.quoting != doubled || o.Quote != "" {
		d.Quote = string(h.quoting)
	}
	return d
}

// A sampled row ends at byte end, after line lastLine.
type sampled struct {
	cells         [][]byte
	end, lastLine int
	multiline     bool
	// first is the first byte of the row.
	first byte
}

// sample returns the first rows, without consuming them.
func (in *input) sample() ([]byte, error) {
	for size := 128 << 10; ; size = min(4*size, MaxLine) {
		in.text = bufio.NewReaderSize(in.text, size)
		text, err := in.text.Peek(size)
		lines := bytes.Count(text, newline)
		switch {
		case errors.Is(err, io.EOF):
			return append(slices.Clip(text), '\n'), nil
		case err != nil:
			return nil, err
		case lines >= dialectRows || (lines >= 2 && size >= 2<<20) || (lines > 0 && size == MaxLine):
			return text[:wholeLines(text)], nil
		case size == MaxLine:
			return nil, lineTooLong(text)
		}
	}
}

// splitSample returns up to limit rows that are not empty, and the error that ended them early.
func (s splitter) splitSample(text []byte, limit int) ([]sampled, error) {
	var rows []sampled
	for end, line := 0, 0; end < len(text) && len(rows) < limit; {
		first := text[end]
		size, lines, err := s.split(text[end:])
		if err != nil {
			return rows, locate(err, "", int64(line))
		}
		if end, line = end+size, line+lines; countFilled(s.cells) > 0 {
			rows = append(rows, sampled{slices.Clone(s.cells), end, line, lines > 1, first})
		}
	}
	return rows, nil
}

// commonWidth returns the most usual number of cells, the latest of equals, and how many rows have it.
func commonWidth(rows []sampled) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		if counts[len(row.cells)]++; counts[len(row.cells)] >= count {
			width, count = len(row.cells), counts[len(row.cells)]
		}
	}
	return width, count
}

// separatorNamed returns the separator that ReadOptions.Separator names, or 0 if it names none.
func separatorNamed(name string) byte {
	switch {
	case name == "tab", name == `\t`:
		return '\t'
	case name == "space":
		return ' '
	case len(name) != 1 || name[0] > unicode.MaxASCII || bytes.ContainsAny([]byte(name), "\"\r\n"):
		return 0
	case unicode.IsLetter(rune(name[0])) || isDigits(name):
		return 0
	}
	return name[0]
}

// newSplitter returns the splitter that suits a sample with this separator.
func (r *reading) newSplitter(text []byte, separator byte) splitter {
	s := splitter{separator: separator, quoting: quoting(r.given.Quote)}
	if s.quoting != "" {
		return s
	}
	if s.quoting = doubled; r.usual != nil && r.usual.Quote != "" {
		s.quoting = quoting(r.usual.Quote)
	}
	if s.quoting == unquoted && bytes.HasPrefix(text, []byte(`"`)) {
		s.quoting = doubled // a header in quotes shows that they have a meaning here
	}
	if separator == '\t' {
		lines := 0
		for line := range bytes.Lines(text) {
			if s.tabs, lines = max(s.tabs, bytes.Count(line, tab)), lines+1; lines == dialectRows {
				break
			}
		}
	}
	if s.quoting == unquoted || !bytes.Contains(text, []byte(`\"`)) {
		return s
	}
	// The two ways to write a quote are tried without the allowance for stray ones, which hides faults.
	fit := func(q quoting) int {
		rows, _ := splitter{separator: separator, quoting: q}.splitSample(text, sampleRows)
		_, count := commonWidth(rows)
		return count
	}
	if byDoubling, byBackslash := fit(doubled), fit(backslashed); byBackslash > byDoubling {
		s.quoting = backslashed
	} else if byBackslash < byDoubling {
		s.quoting = doubled
	}
	return s
}

// findSplitter returns the one that cuts the most rows into equally many cells. The comma comes late, as
// it may also be a decimal mark, and blanks last.
func (r *reading) findSplitter(text []byte) (splitter, error) {
	if r.given.Separator != "" {
		return r.newSplitter(text, separatorNamed(r.given.Separator)), nil
	}
	candidates := []byte("\t;|, ")
	if r.usual != nil && separatorNamed(r.usual.Separator) != 0 {
		s := r.newSplitter(text, r.usual.Separator[0])
		if rows, _ := s.splitSample(text, 1); len(rows) > 0 && r.named && r.hasRequired(rows[0]) {
			return s, nil
		}
		if !slices.Contains(candidates, s.separator) {
			candidates = slices.Insert(candidates, 0, s.separator)
		}
	}
	best, most := r.newSplitter(text, ','), 0
	var failure error
	for _, separator := range candidates {
		if bytes.IndexByte(text, separator) < 0 || (separator == ' ' && most > 0 && !onlyDecimalCommas(text, best.separator)) {
			continue
		}
		s := r.newSplitter(text, separator)
		rows, err := s.splitSample(text, dialectRows)
		width, count := commonWidth(rows)
		if separator == ' ' && 4*count < 3*(len(rows)-1) {
			continue // sentences have blanks too
		}
		if width > 1 && count > most {
			best, most = s, count
		} else if len(rows) == 0 {
			failure = err
		}
	}
	if most > 0 {
		return best, nil
	}
	return best, failure
}

// onlyDecimalCommas reports whether the separator is a comma that is only ever seen between digits.
func onlyDecimalCommas(text []byte, separator byte) bool {
	for at, c := range text {
		if c == separator && (c != ',' || at == 0 || !isDigits(text[at-1:at]) || !isDigits(text[at+1:at+2])) {
			return false
		}
	}
	return true
}

// sniff works out how delimited text is written. It returns nil for text without a row.
func (r *reading) sniff(text []byte) (*heading, error) {
	s, err := r.findSplitter(text)
	if err != nil {
		return nil, err
	}
	rows, err := s.splitSample(text, sampleRows)
	if len(rows) == 0 {
		return nil, err
	}
	h := &heading{splitter: s}
	if s.separator != ',' && r.given.Separator == "" {
		h.notef("cells are separated by %q", string(s.separator))
	}
	if rows, err = h.readHeader(rows, r); err != nil {
		return nil, err
	}
	h.multiline = slices.ContainsFunc(rows, func(row sampled) bool { return row.multiline })
	rows = slices.DeleteFunc(rows, func(row sampled) bool { return len(row.cells) != len(h.names) })
	h.judge(rows, r)
	if !r.scanning && !h.unnamed && r.given.Header == "" && h.repeatsHeader(rows) {
		return nil, errorAt(rows[0].lastLine, "the row that starts %s looks like a second header, as no other row has its cells; "+
			"remove it, or give --header yes if it is data", quote(rows[0].cells[0]))
	}
	return h, nil
}
