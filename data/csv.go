package data

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A splitter cuts delimited text into cells. A cell that starts with a quote, perhaps after spaces, runs
// to the closing one, and a doubled quote within it is one quote. Any other quote is plain text.
type splitter struct {
	separator byte
	cells     [][]byte
}

// split sets cells from the first row of text, which ends with a newline. It returns the row's size
// and the number of lines in it.
func (s *splitter) split(text []byte) (size, lines int, err error) {
	s.cells, lines = s.cells[:0], 1
	for at := 0; len(s.cells) < MaxColumns; at++ {
		for text[at] == ' ' {
			at++
		}
		from, quoted := at, text[at] == '"'
		if quoted {
			if at = closingQuote(text, at); at < 0 {
				return 0, 0, errorAt(lines, "the quote that starts %s is not closed", quote(text[from:]))
			}
		}
		after := at
		for text[at] != s.separator && text[at] != '\n' {
			at++
		}
		cell := text[from:at]
		if quoted {
			if len(trim(text[after:at])) > 0 {
				return 0, 0, errorAt(lines, "the cell %s goes on after its closing quote; double each quote within a cell", quote(cell))
			}
			cell = text[from+1 : after-1]
			if slices.ContainsFunc(cell, func(c byte) bool { return c == '"' || c == '\n' }) {
				lines += bytes.Count(cell, newline)
				cell = bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
			}
		}
		if s.cells = append(s.cells, trim(cell)); text[at] == '\n' {
			return at + 1, lines, nil
		}
	}
	return 0, 0, tooManyColumns(1)
}

func tooManyColumns(line int) error {
	return errorAt(line, "more than %d columns, which is the limit; use LIBSVM text for data this wide", MaxColumns)
}

// closingQuote returns the position after the quote that closes the one at text[at], or -1.
func closingQuote(text []byte, at int) int {
	for at++; at < len(text); at++ {
		if text[at] == '"' {
			if at++; at == len(text) || text[at] != '"' {
				return at
			}
		}
	}
	return -1
}

// wholeRows is wholeLines for text whose quoted cells may hold newlines.
func (s *splitter) wholeRows(text []byte) int {
	text = text[:wholeLines(text)]
	at := bytes.IndexByte(text, '"')
	if at < 0 {
		return len(text)
	}
	end, cellStart := wholeLines(text[:at]), true
	for at = end; at < len(text); {
		switch c := text[at]; {
		case c == '"' && cellStart:
			if at, cellStart = closingQuote(text, at), false; at < 0 {
				return end
			}
			continue
		case c == '\n':
			end, cellStart = at+1, true
		case c != ' ':
			cellStart = c == s.separator
		}
		at++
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

// A csvParser fills a frame from a chunk of delimited text.
type csvParser struct {
	*cellReader
	splitter
	delimiters *kernel.Delimiters
	tokens     *kernel.Tokens
	lines      int
}

// maxTokenText bounds the memory for the tokens of one long line.
const maxTokenText = 1 << 20

func (p *csvParser) parse(text []byte) error {
	for len(text) > 0 {
		end := min(len(text), window) - 1
		end += bytes.IndexByte(text[end:], '\n') + 1
		if end <= maxTokenText && bytes.IndexByte(text[:end], '"') < 0 {
			if err := p.plainRows(text[:end]); err != nil {
				return err
			}
			text = text[end:]
			continue
		}
		for end > 0 {
			size, err := p.row(text)
			if err != nil {
				return err
			}
			text, end = text[size:], end-size
		}
	}
	return nil
}

// plainRows reads lines without quotes. It is row made faster, and leaves all that is unusual to it.
func (p *csvParser) plainRows(text []byte) error {
	t, fieldOf := p.tokens, p.frame.source.fieldOf
	t.Scan(text, p.delimiters)
	for k := 0; k < len(t.Marks); {
		width := bytes.IndexByte(t.Marks[k:], '\n') + 1
		if width == len(fieldOf) && p.plainRow(k) {
			p.lines++
			p.frame.endRow(p.lines)
		} else if _, err := p.row(text[t.Start(k):]); err != nil {
			return err
		}
		k += width
	}
	return nil
}

func (p *csvParser) plainRow(k int) (ok bool) {
	t, source := p.tokens, p.frame.source
	filled := false
	for column := 0; column < len(source.fieldOf) && !filled; column++ {
		filled = len(trim(t.Text(k+column))) > 0
	}
	if at := source.probe; !filled || at >= 0 && t.Numbers[k+at] == kernel.NotDecimal && string(trim(t.Text(k+at))) == source.names[at] {
		return false
	}
	row := p.frame.rows
	cells, numbers := p.frame.row(row), t.Numbers[k:][:len(source.fieldOf)]
	for column, f := range source.fieldOf {
		switch d := numbers[column]; {
		case f < 0:
		case d != kernel.NotDecimal && source.anyDecimal[column]:
			cells[f] = d
		case p.setText(row, f, trim(t.Text(k+column))) != nil:
			return false
		}
	}
	for i, column := range source.kept {
		p.frame.kept[i] = append(p.frame.kept[i], string(trim(t.Text(k+column))))
	}
	return true
}

// row reads the first row of text, and returns its size.
func (p *csvParser) row(text []byte) (int, error) {
	size, lines, err := p.split(text)
	if err != nil {
		return 0, locate(err, "", int64(p.lines))
	}
	line, source := p.lines+1, p.frame.source
	p.lines += lines
	if countFilled(p.cells) == 0 {
		return size, nil
	}
	if len(p.cells) != len(source.fieldOf) {
		remedy := "complete the row, or remove it if it is not data"
		if len(p.cells) > len(source.fieldOf) {
			remedy = fmt.Sprintf("put quotes around a cell that holds %q", string(p.separator))
		}
		if len(p.cells) == len(source.fieldOf)+1 && line == 1 && !source.unnamed {
			remedy += ", or start the header with one if the rows start with row names"
		}
		return 0, errorAt(line, "%s for %s in %s; %s",
			count(len(p.cells), "cell"), count(len(source.fieldOf), "column"), quote(trim(text[:size])), remedy)
	}
	if at := source.probe; at >= 0 && string(p.cells[at]) == source.names[at] && slices.Equal(headerNames(sampled{cells: p.cells}), source.names) {
		return 0, errorAt(line, "%s repeats the header; remove it, or give the files separately", quote(trim(text[:size])))
	}
	for column, f := range source.fieldOf {
		if f < 0 {
			continue
		}
		if err := p.setText(p.frame.rows, f, p.cells[column]); err != nil {
			return 0, errorAt(line, "%v", err)
		}
	}
	for i, column := range source.kept {
		p.frame.kept[i] = append(p.frame.kept[i], string(p.cells[column]))
	}
	p.frame.endRow(line)
	return size, nil
}
