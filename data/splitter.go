package data

import "bytes"

// A quoting says how a quoted cell holds a quote.
type quoting string

const (
	// doubled is the rule of RFC 4180.
	doubled quoting = "double"
	// backslashed allows \" and \\ as well, as Spark and R's write.table have them.
	backslashed quoting = "backslash"
	// unquoted takes every quote for plain text.
	unquoted quoting = "none"
)

// A splitter cuts delimited text into cells. A cell that starts with a quote, perhaps after spaces, runs
// to the closing one. Any other quote is plain text.
type splitter struct {
	// separator is ' ' for any run of blanks.
	separator byte
	quoting   quoting
	// tabs, if positive, is the number in a row of a TSV file. Many programs write those without any
	// quoting, so a quote there opens a cell only if the lines around it bear that out.
	tabs  int
	cells [][]byte
	// exact gets the cells untrimmed, unless it is nil.
	exact [][]byte
}

var tab = []byte{'\t'}

func (s *splitter) separates(c byte) bool {
	return c == s.separator || (s.separator == ' ' && c == '\t')
}

// split sets cells from the first row of text, which ends with a newline. It returns the row's size
// and the number of lines in it.
func (s *splitter) split(text []byte) (size, lines int, err error) {
	s.cells, s.exact, lines = s.cells[:0], s.exact[:0], 1
	aligned := s.separator == ' '
	for at := 0; len(s.cells) < MaxColumns; at++ {
		start := at
		for text[at] == ' ' || (aligned && (text[at] == '\t' || text[at] == '\r')) {
			at++
		}
		if aligned {
			if start = at; text[at] == '\n' && len(s.cells) > 0 {
				return at + 1, lines, nil
			}
		}
		from, quoted := at, false
		if text[at] == '"' {
			if at = s.quotedEnd(text, from); at < 0 {
				return 0, 0, errorAt(lines, "the quote that starts %s is not closed; close it, or give --quote none if quotes are plain text", quote(text[from:]))
			}
			quoted = at > from
		}
		after := at
		at = s.cellEnd(text, at)
		cell := bytes.TrimSuffix(text[start:at], []byte("\r"))
		if quoted {
			if len(trim(text[after:at])) > 0 {
				return 0, 0, errorAt(lines, "the cell %s goes on after its closing quote; double each quote within a cell, "+
					"or say how quotes are written with --quote backslash or --quote none", quote(text[from:at]))
			}
			cell = text[from+1 : after-1]
			lines += bytes.Count(cell, newline)
			if bytes.IndexByte(cell, '"') >= 0 || (s.quoting == backslashed && bytes.IndexByte(cell, '\\') >= 0) {
				cell = s.unescape(cell)
			}
		}
		if s.exact != nil {
			s.exact = append(s.exact, cell)
		}
		if s.cells = append(s.cells, trim(cell)); text[at] == '\n' {
			return at + 1, lines, nil
		}
	}
	return 0, 0, tooManyColumns(1)
}

// cellEnd returns the position of the next separator or newline.
func (s *splitter) cellEnd(text []byte, at int) int {
	// The library's search pays only in a long cell. It looks at a window, since the line may be far longer.
	const short, window = 12, 256
	for start := at; at < start+short || s.separator == ' '; at++ {
		if s.separates(text[at]) || text[at] == '\n' {
			return at
		}
	}
	for ; ; at += window {
		part := text[at:min(at+window, len(text))]
		end := bytes.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if i := bytes.IndexByte(part, s.separator); i >= 0 {
			return at + i
		} else if end >= 0 {
			return at + end
		}
	}
}

func tooManyColumns(line int) error {
	return errorAt(line, "more than %d columns, which is the limit; use LIBSVM text for data this wide", MaxColumns)
}

// escapes reports whether text starts with two bytes that stand for the second.
func (s *splitter) escapes(text []byte) bool {
	return len(text) > 1 && ((text[0] == '"' && text[1] == '"') ||
		(text[0] == '\\' && s.quoting == backslashed && (text[1] == '"' || text[1] == '\\')))
}

func (s *splitter) unescape(cell []byte) []byte {
	out := make([]byte, 0, len(cell))
	for at := 0; at < len(cell); at++ {
		if s.escapes(cell[at:]) {
			at++
		}
		out = append(out, cell[at])
	}
	return out
}

// quotedEnd looks at a quote that starts a cell. It returns the position after the closing quote, or -1 if
// there is none yet, or the quote's own position if it is plain text.
func (s *splitter) quotedEnd(text []byte, at int) int {
	if s.quoting == unquoted {
		return at
	}
	if s.tabs == 0 {
		return s.closingQuote(text, at)
	}
	lineEnd := at + bytes.IndexByte(text[at:], '\n') + 1
	if end := s.closingQuote(text[:lineEnd], at); end >= 0 {
		if rest := bytes.TrimLeft(text[end:lineEnd], " \r"); rest[0] != '\t' && rest[0] != '\n' {
			return at
		}
		return end
	}
	// The quote is stray if its line is a whole row without it, and so is the next line, if there is one.
	line, next := text[wholeLines(text[:at]):lineEnd], text[lineEnd:]
	next = next[:bytes.IndexByte(next, '\n')+1]
	if bytes.Count(line, tab) == s.tabs && (len(next) == 0 || bytes.Count(next, tab) >= s.tabs) {
		return at
	}
	return s.closingQuote(text, at)
}

// closingQuote returns the position after the quote that closes the one at text[at], or -1.
func (s *splitter) closingQuote(text []byte, at int) int {
	for at++; at < len(text); at++ {
		if s.quoting != backslashed {
			next := bytes.IndexByte(text[at:], '"')
			if at += next; next < 0 {
				break
			}
		}
		if s.escapes(text[at:]) {
			at++
		} else if text[at] == '"' {
			return at + 1
		}
	}
	return -1
}

// wholeRows is wholeLines for text whose quoted cells may hold newlines.
func (s *splitter) wholeRows(text []byte) int {
	text = text[:wholeLines(text)]
	rowStart, lastLine := 0, wholeLines(text[:max(len(text)-1, 0)])
	for at := 0; s.quoting != unquoted; {
		next := bytes.IndexByte(text[at:], '"')
		if next < 0 {
			break
		}
		if line := wholeLines(text[at : at+next]); line > 0 {
			rowStart = at + line
		}
		at += next
		if !s.startsCell(text, at) {
			at++
			continue
		}
		end := s.quotedEnd(text, at)
		// Whether a quote in the last line is stray depends on the line to come.
		if end < 0 || (end == at && at >= lastLine) {
			return rowStart
		}
		at = max(end, at+1)
	}
	return len(text)
}

// startsCell reports whether only spaces lie between a position and the start of its cell.
func (s *splitter) startsCell(text []byte, at int) bool {
	for at > 0 && text[at-1] == ' ' && s.separator != ' ' {
		at--
	}
	return at == 0 || text[at-1] == '\n' || s.separates(text[at-1])
}

// withoutEmptyRows returns the length of whole rows of text, less the rows of empty cells at their end.
func (s *splitter) withoutEmptyRows(text []byte) int {
	end := len(text)
	for end > 0 {
		start := wholeLines(text[:end-1])
		line := bytes.ReplaceAll(text[start:end], []byte(`""`), nil)
		if len(trim(bytes.ReplaceAll(line, []byte{s.separator}, nil))) > 0 {
			break
		}
		end = start
	}
	return end
}

func countFilled(cells [][]byte) int {
	n := 0
	for _, cell := range cells {
		n += min(len(cell), 1)
	}
	return n
}
