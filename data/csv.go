package data

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A csvParser fills a frame from a chunk of delimited text.
type csvParser struct {
	*cellReader
	splitter
	delimiters *kernel.Delimiters
	tokens     *kernel.Tokens
	lines      int
	// quotes says that some of the tokens hold quotes.
	quotes bool
}

// maxTokenText bounds the memory for the tokens of one long line.
const maxTokenText = 1 << 20

func (p *csvParser) parse(text []byte) error {
	if p.plan.keepEmptyRows {
		text = text[:p.withoutEmptyRows(text)]
	}
	for len(text) > 0 {
		end := min(len(text), window) - 1
		end += bytes.IndexByte(text[end:], '\n') + 1
		read := p.plainRows
		if end > maxTokenText || p.separator == ' ' || p.exact != nil {
			read = p.rows
		}
		size, err := read(text, end)
		if err != nil {
			return err
		}
		text = text[size:]
	}
	return nil
}

// rows reads the rows that start before end, and returns their size.
func (p *csvParser) rows(text []byte, end int) (size int, err error) {
	for size < end {
		n, err := p.row(text[size:])
		if err != nil {
			return 0, err
		}
		size += n
	}
	return size, nil
}

// plainRows is rows made faster. It leaves all that is unusual to row.
func (p *csvParser) plainRows(text []byte, end int) (size int, err error) {
	t, fieldOf := p.tokens, p.frame.source.fieldOf
	t.Scan(text[:end], p.delimiters)
	p.quotes = p.quoting != unquoted && bytes.IndexByte(text[:end], '"') >= 0
	for k := 0; k < len(t.Marks); {
		width := bytes.IndexByte(t.Marks[k:], '\n') + 1
		switch {
		case t.Start(k) < size: // this line lies within a quoted cell
		case width == len(fieldOf) && (!p.quotes || p.simplyQuoted(k, width)) && p.plainRow(k):
			p.lines++
			p.frame.endRow(p.lines)
		default:
			n, err := p.row(text[t.Start(k):])
			if size = t.Start(k) + n; err != nil {
				return 0, err
			}
		}
		k += width
	}
	return max(size, end), nil
}

// simplyQuoted reports whether each of some tokens that starts with a quote ends with the next one.
func (p *csvParser) simplyQuoted(k, n int) bool {
	for i, d := range p.tokens.Numbers[k : k+n] {
		if d != kernel.NotDecimal {
			continue
		}
		cell := bytes.TrimSuffix(p.tokens.Text(k+i), []byte("\r"))
		if len(cell) == 0 || (cell[0] != '"' && cell[0]-'!' < 94) {
			continue
		}
		if len(cell) < 2 || cell[0] != '"' || cell[len(cell)-1] != '"' {
			return false
		}
		for _, c := range cell[1 : len(cell)-1] {
			if c == '"' || c == '\\' {
				return false
			}
		}
	}
	return true
}

// cell returns a token, trimmed and without its quotes.
func (p *csvParser) cell(k int) []byte {
	cell := trim(p.tokens.Text(k))
	if p.quotes && len(cell) > 0 && cell[0] == '"' {
		return trim(cell[1 : len(cell)-1])
	}
	return cell
}

func (p *csvParser) plainRow(k int) (ok bool) {
	t, source := p.tokens, p.frame.source
	if t.Numbers[k] == kernel.NotDecimal {
		if first := p.cell(k); len(first) == 0 || namesSummary(first) {
			return false
		}
	}
	if at := source.probe; at >= 0 && t.Numbers[k+at] == kernel.NotDecimal && string(p.cell(k+at)) == source.names[at] {
		return false
	}
	row := p.frame.rows
	cells, numbers := p.frame.row(row), t.Numbers[k:][:len(source.fieldOf)]
	for column, f := range source.fieldOf {
		switch d := numbers[column]; {
		case f < 0:
		case d != kernel.NotDecimal && source.anyDecimal[column] && d&15 != source.doubtfulPlaces:
			cells[f] = d
		case d != kernel.NotDecimal:
			if p.setText(row, f, t.Text(k+column)) != nil {
				return false
			}
		case p.setText(row, f, p.cell(k+column)) != nil:
			return false
		}
	}
	for _, b := range source.again {
		if p.setText(row, b.field, p.cell(k+b.column)) != nil {
			return false
		}
	}
	for _, b := range source.kept {
		p.frame.keep(b.field, p.cell(k+b.column))
	}
	return true
}

// row reads the first row of text, and returns its size.
func (p *csvParser) row(text []byte) (int, error) {
	size, lines, err := p.split(text)
	if err != nil {
		return 0, locate(err, "", int64(p.lines))
	}
	text, line, source := text[:size], p.lines+1, p.frame.source
	p.lines += lines
	first := slices.IndexFunc(p.cells, func(cell []byte) bool { return len(cell) > 0 })
	if first < 0 {
		if blank := len(trim(text)) == 0 && len(p.cells) != max(len(source.fieldOf), 2); blank || !p.plan.keepEmptyRows {
			return size, nil
		}
	}
	if err := p.checkRow(text, line, lines); err != nil {
		if lines == 1 && isComment(text, len(p.cells)) {
			p.frame.comments++
			return size, nil
		}
		return 0, err
	}
	if !p.setCells(line, lines == 1 && isComment(text, len(p.cells))) {
		p.frame.comments++
		return size, nil
	}
	kept := p.cells
	if p.exact != nil {
		kept = p.exact
	}
	for _, b := range source.kept {
		p.frame.keep(b.field, kept[b.column])
	}
	if first >= 0 && namesSummary(p.cells[first]) {
		p.frame.summaries = append(p.frame.summaries, p.frame.rows)
	}
	p.frame.endRow(line)
	return size, nil
}

// isComment reports whether a line of so many cells is a remark, given that it cannot be read as a row.
// A cell such as #123 or #N/A starts none.
func isComment(line []byte, cells int) bool {
	return line[0] == '#' && (cells == 1 || line[1] == ' ' || line[1] == '#')
}

// setCells stores the row's cells, or notes their faults. If the line may be a comment, the first fault
// shows that it is one, and setCells returns false.
func (p *csvParser) setCells(line int, mayBeComment bool) (isRow bool) {
	set := func(column, f int) bool {
		err := p.setText(p.frame.rows, f, p.cells[column])
		if err != nil && !mayBeComment {
			p.fault(f, line, err)
		}
		return err == nil || !mayBeComment
	}
	source := p.frame.source
	for column, f := range source.fieldOf {
		if f >= 0 && !set(column, f) {
			return false
		}
	}
	return !slices.ContainsFunc(source.again, func(b binding) bool { return !set(b.column, b.field) })
}

// checkRow refuses a row that does not have the table's shape.
func (p *csvParser) checkRow(text []byte, line, lines int) error {
	source := p.frame.source
	if lines > 1 && p.swallowsRows(text, lines) {
		return errorAt(line, "a quote in %s joins %d lines that each look like a row; remove it, or give --quote none if quotes are plain text, "+
			"or --quote double if the lines are one cell", quote(text), lines)
	}
	if len(p.cells) != len(source.fieldOf) {
		remedy := "complete the row, or remove it if it is not data"
		if len(p.cells) > len(source.fieldOf) {
			remedy = fmt.Sprintf("put quotes around a cell that holds %q", string(p.separator))
		}
		if len(p.cells) == len(source.fieldOf)+1 && line == 1 && !source.unnamed {
			remedy += ", or start the header with one if the rows start with row names"
		}
		return errorAt(line, "%s for %s in %s; %s",
			count(len(p.cells), "cell"), count(len(source.fieldOf), "column"), quote(trim(text)), remedy)
	}
	if at := source.probe; at >= 0 && string(p.cells[at]) == source.names[at] && slices.Equal(headerNames(sampled{cells: p.cells}), source.names) {
		return errorAt(line, "%s repeats the header; remove it, or give the files separately", quote(trim(text)))
	}
	return nil
}

// swallowsRows reports whether each line of a row would be a good row too, if quotes were plain text.
func (p *csvParser) swallowsRows(text []byte, lines int) bool {
	source := p.frame.source
	// Without numbers to bear it out, it takes this many lines of this many cells to rule out chance.
	const telling = 3
	numeric := slices.ContainsFunc(source.columns[:len(source.fieldOf)], func(c columnType) bool { return c.kind == Numeric })
	if p.plan.reading.given.Quote != "" || len(source.fieldOf) < 2 || (!numeric && min(lines, len(source.fieldOf)) < telling) {
		return false
	}
	// Other cells of these lines may be rightly quoted, so a line may fit in either way.
	fits := func(line []byte, q quoting) bool {
		s := splitter{separator: p.separator, quoting: q}
		if _, _, err := s.split(line); err != nil || len(s.cells) != len(source.fieldOf) {
			return false
		}
		for column, cell := range s.cells {
			if c := source.columns[column]; c.kind == Numeric && c.unit != Date && !looksNumeric(cell) && !p.plan.reading.gaps.amongNumbers(cell) {
				return false
			}
		}
		return true
	}
	for line := range bytes.Lines(text) {
		if !fits(line, unquoted) && !fits(line, p.quoting) {
			return false
		}
	}
	return true
}
