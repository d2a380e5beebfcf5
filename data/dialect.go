package data

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// sampleRows is how many rows tell the columns' kinds, and dialectRows the separator and the header.
	sampleRows  = 1000
	dialectRows = 64
)

// A heading is what the start of a table says about the rest.
type heading struct {
	// names has "" for a column that the header leaves unnamed.
	names []string
	// unnamed says that there is no header.
	unnamed bool
	kinds   []Kind
	notices []string

	// The rest describes delimited text. Rows start after skipBytes, which hold skipLines.
	separator            byte
	mark                 decimalMark
	skipBytes, skipLines int
	multiline            bool
}

// A sampled row ends at byte end, after line lastLine.
type sampled struct {
	cells         [][]byte
	end, lastLine int
	multiline     bool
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
		case lines >= dialectRows || lines >= 2 && size >= 2<<20 || lines > 0 && size == MaxLine:
			return text[:wholeLines(text)], nil
		case size == MaxLine:
			return nil, lineTooLong(text)
		}
	}
}

// splitSample returns up to limit rows that are not empty, and the error that ended them early.
func splitSample(text []byte, separator byte, limit int) ([]sampled, error) {
	var rows []sampled
	s := splitter{separator: separator}
	for end, line := 0, 0; end < len(text) && len(rows) < limit; {
		size, lines, err := s.split(text[end:])
		if err != nil {
			return rows, locate(err, "", int64(line))
		}
		if end, line = end+size, line+lines; countFilled(s.cells) > 0 {
			rows = append(rows, sampled{slices.Clone(s.cells), end, line, lines > 1})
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

// findSeparator returns the one that cuts the most rows into equally many cells. The comma comes last,
// as it may also be a decimal mark.
func findSeparator(text []byte) (byte, error) {
	best, most := byte(','), 0
	var failure error
	for _, separator := range []byte("\t;|,") {
		if bytes.IndexByte(text, separator) < 0 {
			continue
		}
		rows, err := splitSample(text, separator, dialectRows)
		if width, count := commonWidth(rows); width > 1 && count > most {
			best, most = separator, count
		} else if len(rows) == 0 {
			failure = err
		}
	}
	if most > 0 {
		return best, nil
	}
	return best, failure
}

// sniff works out how delimited text is written. The header is the row that best matches the expected names.
func sniff(text []byte, expected []string) (*heading, error) {
	separator, err := findSeparator(text)
	if err != nil {
		return nil, err
	}
	rows, err := splitSample(text, separator, sampleRows)
	if len(rows) == 0 {
		return nil, err
	}
	h := &heading{separator: separator}
	if separator != ',' {
		h.notef("cells are separated by %q", string(separator))
	}
	width, _ := commonWidth(rows[:min(len(rows), dialectRows)])
	first, named := findHeader(rows[:min(len(rows), dialectRows)], width, expected)
	if first > 0 {
		h.notef("skipped the lines above the table, which start %s", quote(rows[0].cells[0]))
	}
	if h.unnamed = !named; named {
		if err := h.setNames(rows[first], width); err != nil {
			return nil, err
		}
		first++
		unended := func(row sampled) bool { return len(row.cells) == width && len(row.cells[width-1]) > 0 }
		if width == len(h.names)+1 && !slices.ContainsFunc(rows[first:], unended) {
			h.names = append(h.names, "") // only the rows end with a separator
		}
	} else {
		h.notef("there is no header, so the columns are named 1 to %d", width)
		h.names = columnNumbers(width)
	}
	if first > 0 {
		h.skipBytes, h.skipLines = rows[first-1].end, rows[first-1].lastLine
	}
	rows = rows[first:]
	h.multiline = slices.ContainsFunc(rows, func(row sampled) bool { return row.multiline })
	h.judge(slices.DeleteFunc(rows, func(row sampled) bool { return len(row.cells) != len(h.names) }))
	return h, nil
}

func columnNumbers(n int) []string {
	names := make([]string, n)
	for column := range names {
		names[column] = strconv.Itoa(column + 1)
	}
	return names
}

func (h *heading) notef(format string, args ...any) {
	h.notices = append(h.notices, fmt.Sprintf(format, args...))
}

// findHeader returns the header's position, or the first row's if there is no header.
func findHeader(rows []sampled, width int, expected []string) (at int, named bool) {
	known, best := newNameIndex(expected), 0
	for i, row := range rows[:headerCandidates(rows)] {
		score := 0
		for _, name := range headerNames(row) {
			if _, ok := known.find(name); ok && !isDigits(name) {
				score += 2
			}
		}
		if score > 0 && len(row.cells) == width {
			score++
		}
		if score > best {
			at, best = i, score
		}
	}
	if best > 0 {
		return at, true
	}

	isWord := func(cell []byte) bool { return !isGap(cell, gapWords) && !looksNumeric(cell) }
	isTitle := func(row sampled) bool { return width > 1 && countFilled(row.cells) == 1 && isWord(row.cells[0]) }
	for at < len(rows)-1 && isTitle(rows[at]) {
		at++
	}
	// A header has a word above a column of numbers, or has no numbers at all.
	top := rows[at].cells
	for column, cell := range top {
		if isWord(cell) && columnKind(rows[at+1:], column) == Numeric {
			return at, true
		}
	}
	return at, !slices.ContainsFunc(top, looksNumeric) || countsColumns(top, rows[at+1:])
}

// countsColumns reports whether a row is 0,1,2 and so on, the header that pandas gives to an array. Under
// four columns that may well be data, unless the last has no other whole number.
func countsColumns(top [][]byte, below []sampled) bool {
	last := len(top) - 1
	if len(top[0]) == 0 {
		top = top[1:] // above the row numbers
	}
	for column, cell := range top {
		if string(cell) != strconv.Itoa(column) {
			return false
		}
	}
	whole := func(row sampled) bool { return last < len(row.cells) && isDigits(row.cells[last]) }
	return len(top) >= 4 || len(top) == 3 && len(below) > 0 && !slices.ContainsFunc(below, whole)
}

// headerCandidates counts the rows up to the first that is about as full as any. What follows that is
// data, even if it holds an expected name; else a job could make a site reveal a row as its header.
func headerCandidates(rows []sampled) int {
	most := 0
	for _, row := range rows {
		most = max(most, countFilled(row.cells))
	}
	return 1 + slices.IndexFunc(rows, func(row sampled) bool {
		empty := most - countFilled(row.cells)
		return 4*empty <= most || empty == 1 && len(row.cells[0]) == 0
	})
}

func headerNames(row sampled) []string {
	names := make([]string, len(row.cells))
	for column, cell := range row.cells {
		names[column] = tidy(cell)
	}
	names[0] = strings.TrimPrefix(names[0], "# ")
	return names
}

func (h *heading) setNames(header sampled, width int) error {
	for _, cell := range header.cells {
		if !utf8.Valid(cell) || bytes.IndexByte(cell, 0) >= 0 {
			return errorAt(header.lastLine, "the header %v", notText(cell))
		}
	}
	h.names = headerNames(header)
	if last := len(h.names) - 1; last == width && h.names[last] == "" {
		h.names = h.names[:last] // only the header ends with a separator
	}
	for column, name := range h.names {
		if number, ok := strings.CutPrefix(name, "Unnamed: "); ok && isDigits(number) {
			h.names[column] = "" // as pandas writes an unnamed column that it once read
		}
	}
	return nil
}

func columnKind(rows []sampled, column int) Kind {
	counts := map[string]int{}
	for _, row := range rows {
		if column < len(row.cells) {
			counts[string(row.cells[column])]++
		}
	}
	var c census
	for cell, n := range counts {
		c.add([]byte(cell), n)
	}
	return c.kind()
}

// judge finds the columns' kinds and the decimal mark.
func (h *heading) judge(rows []sampled) {
	var point, comma bool
	for column := range h.names {
		numbers := 0
		var proved [256]bool
		for _, row := range rows {
			if _, mark, ok := markUnknown.read(row.cells[column]); ok {
				numbers, proved[mark] = numbers+1, true
			}
		}
		kind := Numeric
		if 2*numbers <= len(rows) {
			kind = columnKind(rows, column)
		}
		if h.kinds = append(h.kinds, kind); kind == Numeric {
			point, comma = point || proved[markPoint], comma || proved[markComma]
		}
	}
	switch {
	case comma && !point:
		h.mark = markComma
		h.notef("numbers have a decimal comma")
	case point && !comma:
		h.mark = markPoint
	}
}
