package data

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
)

// summaryWords start the rows that sum up the others.
var summaryWords = []string{
	"total", "totals", "totale", "totales", "totaal", "totalt", "subtotal", "grand", "sum", "summe", "summa", "gesamt", "gesamtergebnis", "average", "avg", "mean",
}

// namesSummary reports whether a cell starts with a word such as Total. It is quick to say no.
func namesSummary(cell []byte) bool {
	if len(cell) < 3 {
		return false
	}
	switch [3]byte{cell[0] | 0x20, cell[1] | 0x20, cell[2] | 0x20} {
	case [3]byte{'t', 'o', 't'}, [3]byte{'s', 'u', 'b'}, [3]byte{'g', 'r', 'a'}, [3]byte{'s', 'u', 'm'},
		[3]byte{'g', 'e', 's'}, [3]byte{'a', 'v', 'e'}, [3]byte{'a', 'v', 'g'}, [3]byte{'m', 'e', 'a'}:
	default:
		return false
	}
	word := string(cell[:len(cell)-len(bytes.TrimLeftFunc(cell, unicode.IsLetter))])
	if strings.EqualFold(word, "grand") {
		return bytes.Contains(bytes.ToLower(cell), []byte("total"))
	}
	return slices.ContainsFunc(summaryWords, func(summary string) bool { return strings.EqualFold(summary, word) })
}

// A tally sums some of a column's numbers.
type tally struct {
	sum, low, high float64
	// terms counts those that are not 0.
	rows, terms int
}

func (t *tally) add(v float64) {
	if math.IsNaN(v) {
		return
	}
	if t.rows == 0 {
		t.low, t.high = v, v
	}
	t.sum, t.low, t.high, t.rows = t.sum+v, min(t.low, v), max(t.high, v), t.rows+1
	if v != 0 {
		t.terms++
	}
}

func (t *tally) largest() float64 { return max(-t.low, t.high) }

// sumsTo allows for rounding, relative to the numbers' size.
func (t *tally) sumsTo(v, tolerance float64) bool {
	return math.Abs(v-t.sum) <= tolerance*max(t.largest(), math.Abs(t.sum))
}

// averages reports whether a number is the mean, to a twentieth of the range. That allows for one that
// is rounded or weighted.
func (t *tally) averages(v float64) bool {
	return math.Abs(v-t.sum/float64(t.rows)) <= (t.high-t.low)/20
}

const (
	// A row that is named as a total may hold sums of numbers that were then rounded for show. One that
	// is not named must hold them exactly, and over so many terms that this is not chance.
	namedTolerance, unnamedTolerance = 1e-3, 1e-6
	unnamedTerms                     = 8
)

// A summary is a row that may sum up others.
type summary struct {
	frame *frame
	row   int
	// sums says that it holds some column's sum, and strays that it does not hold some column's mean.
	sums, strays bool
}

// summable lists the fields that a row of totals could sum.
func summable(frames []*frame, p *plan) (numeric []int) {
	for f, spec := range p.fields {
		if spec.kind == Numeric && spec.unit != Date && !slices.ContainsFunc(frames[0].source.constants, func(b binding) bool { return b.field == f }) {
			numeric = append(numeric, f)
		}
	}
	return numeric
}

// findSummaries returns the lines of a whole file's rows of totals and averages, rising, and a notice or "".
func findSummaries(frames []*frame, p *plan) (lines []int64, notice string) {
	numeric := summable(frames, p)
	named, last := namedSummaries(frames, numeric), frames[len(frames)-1]
	lastLine := last.lineOf(last.rows - 1)
	for _, s := range named {
		lines = append(lines, s.frame.lineOf(s.row))
	}
	doubtful := func(s summary) bool { return !s.sums && (s.strays || len(numeric) == 0) }
	switch {
	case len(named) > 0 && !slices.ContainsFunc(named, doubtful):
		return lines, fmt.Sprintf("skipped %s with the totals or averages of the others, from line %d", count(len(named), "row"), lines[0])
	case endsInTotals(frames, numeric):
		return []int64{lastLine}, "skipped the last row, which holds the totals of the others"
	case len(named) == 1 && lines[0] == lastLine:
		return nil, fmt.Sprintf("line %d is named like a total, but does not add up, so it counts as a row; remove it if it is not one", lastLine)
	}
	return nil, ""
}

// deleteLines removes the rows at some rising lines from the frames of one file.
func deleteLines(frames []*frame, lines []int64) {
	if len(lines) == 0 {
		return
	}
	before := frames[0].source.linesBefore()
	for _, f := range frames {
		f.deleteRows(func(row int) bool {
			_, found := slices.BinarySearch(lines, before+f.linesBefore+int64(f.lines[row]))
			return found
		})
	}
}

// lineOf returns a row's line in a file that is read from its start.
func (f *frame) lineOf(row int) int64 { return f.source.skipped + f.linesBefore + int64(f.lines[row]) }

// namedSummaries compares each row that is named as a summary with all the ordinary rows, and with those
// since the summary before.
func namedSummaries(frames []*frame, numeric []int) (named []summary) {
	for _, frame := range frames {
		for _, row := range frame.summaries {
			named = append(named, summary{frame: frame, row: row})
		}
	}
	for i := 0; len(named) > 0 && i < len(numeric); i++ {
		var all, section tally
		var sections []tally
		for _, frame := range frames {
			for row := range frame.rows {
				if next := len(sections); next < len(named) && named[next].frame == frame && named[next].row == row {
					sections, section = append(sections, section), tally{}
				} else {
					all.add(frame.value(row, numeric[i]))
					section.add(frame.value(row, numeric[i]))
				}
			}
		}
		for at := range named {
			s := &named[at]
			v := s.frame.value(s.row, numeric[i])
			sums := func(t tally) bool { return t.terms >= 2 && math.Abs(v) > t.largest() && t.sumsTo(v, namedTolerance) }
			s.sums = s.sums || sums(all) || sums(sections[at])
			s.strays = s.strays || all.rows < unnamedTerms || !all.averages(v)
		}
	}
	return named
}

// lastExceeds reports whether a field's last number is as large as the sum of those before it, and larger
// than each. In most files, the first rows rule that out.
func lastExceeds(frames []*frame, f int) bool {
	last := frames[len(frames)-1]
	size := math.Abs(last.value(last.rows-1, f))
	var others tally
	for _, frame := range frames {
		for row := 0; row < frame.rows && (frame != last || row < last.rows-1); row++ {
			if others.add(frame.value(row, f)); !(others.largest() < size) {
				return false
			}
		}
	}
	return others.low < 0 || size >= others.sum*(1-unnamedTolerance)
}

// endsInTotals reports whether the last row holds the sum of some columns of numbers, and the mean of
// the others or nothing.
func endsInTotals(frames []*frame, numeric []int) bool {
	if !slices.ContainsFunc(numeric, func(f int) bool { return lastExceeds(frames, f) }) {
		return false
	}
	evidence := 0
	for _, f := range numeric {
		var others tally
		v := math.NaN()
		for _, frame := range frames {
			for row := range frame.rows {
				others.add(v)
				v = frame.value(row, f)
			}
		}
		switch sums := others.sumsTo(v, unnamedTolerance); {
		case sums && math.Abs(v) > others.largest():
			evidence += others.terms
		case !sums && !math.IsNaN(v) && !others.averages(v):
			return false
		}
	}
	return evidence >= unnamedTerms
}

// mayHoldSummaries reports whether part of a file has rows that could sum up others. Only the whole file
// can tell whether they do.
func mayHoldSummaries(frames []*frame, p *plan, endsFile bool) bool {
	numeric := summable(frames, p)
	named := namedSummaries(frames, numeric)
	// Many rows of such a name, none of which adds up, are a level like any other.
	if len(named) > 0 && (len(named) <= unnamedTerms || slices.ContainsFunc(named[1:], func(s summary) bool { return s.sums })) {
		return true
	}
	return endsFile && slices.ContainsFunc(numeric, func(f int) bool { return lastExceeds(frames, f) })
}
