package data

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// readHeader names the columns and finds where the rows start. It returns the sampled rows from there on.
func (h *heading) readHeader(rows []sampled, r *reading) ([]sampled, error) {
	top := rows[:min(len(rows), dialectRows)]
	width, _ := commonWidth(top)
	first, named := r.findHeader(top, width)
	if first > 0 {
		h.notef("skipped the lines above the table, which start %s", quote(rows[0].cells[0]))
	}
	if h.unnamed = !named; named {
		if err := h.setNames(rows[first], width); err != nil {
			return nil, err
		}
		first++
		unended := func(row sampled) bool { return len(row.cells) == width && len(row.cells[width-1]) > 0 }
		switch {
		case width != len(h.names)+1:
		case !slices.ContainsFunc(rows[first:], unended):
			h.names = append(h.names, "") // only the rows end with a separator
		case h.hasRowNames(rows[first:]):
			h.names = slices.Insert(h.names, 0, "")
		}
	} else {
		h.notef("there is no header, so the columns are named 1 to %d", width)
		h.names = columnNumbers(width)
	}
	if first > 0 {
		h.skipBytes, h.skipLines = rows[first-1].end, rows[first-1].lastLine
	}
	return rows[first:], nil
}

// hasRowNames reports whether the rows start with names, for which R's write.table leaves no cell in the
// header. Between commas they must be quoted, or the extra cell could come from a decimal comma.
func (h *heading) hasRowNames(rows []sampled) bool {
	seen := map[string]bool{}
	for _, row := range rows {
		if seen[string(row.cells[0])] || (h.separator == ',' && row.first != '"') {
			return false
		}
		seen[string(row.cells[0])] = true
	}
	return true
}

func columnNumbers(n int) []string {
	names := make([]string, n)
	for column := range names {
		names[column] = strconv.Itoa(column + 1)
	}
	return names
}

// hasRequired reports whether a row holds every name that the header must.
func (r *reading) hasRequired(row sampled) bool {
	index := newNameIndex(headerNames(row))
	return len(r.required) > 0 && !slices.ContainsFunc(r.required, func(name string) bool {
		_, ok := index.find(name)
		return !ok
	})
}

// findHeader returns the header's position, or the first row's if there is no header.
func (r *reading) findHeader(rows []sampled, width int) (at int, named bool) {
	header := r.given.Header
	if header == "" && r.usual != nil && r.usual.Header == "no" {
		header = "no" // the training file needed telling, and so would this one
	}
	if header != "no" {
		if at := r.matchHeader(rows, width); at >= 0 {
			return at, true
		}
	}
	isTitle := func(i int) bool {
		row := rows[i]
		if row.first == '#' && isComment(append(slices.Clip(row.cells[0]), ' '), len(row.cells)) {
			// The last comment is the header, as NumPy writes it, if it has the table's width.
			return header == "no" || len(row.cells) != width || rows[i+1].first == '#' || r.wordAboveNumbers(rows[i+1:])
		}
		return width > 1 && countFilled(row.cells) == 1 && r.isWord(row.cells[0])
	}
	for at < len(rows)-1 && isTitle(at) {
		at++
	}
	top := rows[at].cells
	switch {
	case header != "":
		return at, header == "yes"
	case r.wordAboveNumbers(rows[at:]), countsColumns(top, rows[at+1:]):
		return at, true
	case r.unnamed, !r.scanning && !r.named && isDigits(r.expected[0]):
		return at, false // a label that is a position has no header to name it
	}
	return at, !slices.ContainsFunc(top, looksNumeric)
}

// matchHeader returns the position of the row that best matches the expected names, or -1 if none has any.
func (r *reading) matchHeader(rows []sampled, width int) int {
	candidates := headerCandidates(rows)
	comments := slices.IndexFunc(rows, func(row sampled) bool { return row.first != '#' })
	// A site looks below comments only for what cannot be a row of data.
	if comments > 0 && (r.given.Shares != 1 || r.wordAboveNumbers(rows[comments:])) {
		candidates = comments + headerCandidates(rows[comments:])
	}
	known, at, best := newNameIndex(r.expected), -1, 0
	for i, row := range rows[:candidates] {
		score, whole := 0, r.named && r.hasRequired(row)
		for _, name := range headerNames(row) {
			// A number could be data, unless it is no column's position, or the row has all the names.
			position, err := strconv.Atoi(name)
			if _, ok := known.find(name); ok && (err != nil || whole || (position > width && !r.named)) {
				score += 2
			}
		}
		if score > 0 && len(row.cells) == width {
			score++
		}
		if score > best || (score == best && at >= 0 && at < comments) {
			at, best = i, score
		}
	}
	return at
}

func (r *reading) isWord(cell []byte) bool {
	_, _, isDate, _ := dateOrder("").read(cell)
	return !r.gaps.amongNumbers(cell) && !looksNumeric(cell) && !isDate
}

// wordAboveNumbers reports whether the first row has a word where the others have numbers, as a header does.
func (r *reading) wordAboveNumbers(rows []sampled) bool {
	for column, cell := range rows[0].cells {
		if !r.isWord(cell) {
			continue
		}
		if kind, _ := takeCensus(rows[1:], column, &r.gaps).kind(); kind == Numeric {
			return true
		}
	}
	return false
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
	return len(top) >= 4 || (len(top) == 3 && len(below) > 0 && !slices.ContainsFunc(below, whole))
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
		return 4*empty <= most || (empty == 1 && (len(row.cells[0]) == 0 || (len(row.cells) < most && len(row.cells) > 1)))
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
	} else if last == width && h.names[0] == "#" {
		h.names = h.names[1:] // the header is a comment, and blanks separate
	}
	for column, name := range h.names {
		if number, ok := strings.CutPrefix(name, "Unnamed: "); ok && isDigits(number) {
			h.names[column] = "" // as pandas writes an unnamed column that it once read
		}
	}
	return nil
}

// repeatsHeader reports whether the first row is a second header, as surveys have: it holds no number, and
// in every category of few levels it has one of its own.
func (h *heading) repeatsHeader(rows []sampled) bool {
	// A category has few levels if each has this many rows on average, and it takes two to rule out chance.
	const rowsOfLevel, telling = 4, 2
	if len(rows) < judgedRows || rows[0].first == '#' {
		return false
	}
	categories := 0
	for column, cell := range rows[0].cells {
		if kind := h.columns[column].kind; kind == Numeric && looksNumeric(cell) {
			return false
		} else if kind != Categorical {
			continue
		}
		levels := map[string]bool{}
		for _, row := range rows[1:] {
			levels[string(row.cells[column])] = true
		}
		switch {
		case len(cell) == 0, rowsOfLevel*len(levels) > len(rows):
		case levels[string(cell)]:
			return false
		default:
			categories++
		}
	}
	return categories >= telling
}
