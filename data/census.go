package data

import (
	"bytes"
	"slices"
)

// A census counts a column's cells, to tell numbers or dates with a few slips from a category.
type census struct {
	gaps                           *gapMarkers
	numbers, dates, words          int
	distinctNumbers, distinctWords int
	// units counts the numbers that are written with each unit.
	units map[Unit]int
	// These say which marks and orders some cell proves.
	point, comma, dayFirst, monthFirst bool
}

// add counts a cell that occurs n times, and has not been added before.
func (c *census) add(cell []byte, n int) {
	if c.gaps.amongNumbers(cell) {
		return
	}
	if looksNumeric(cell) {
		c.numbers, c.distinctNumbers = c.numbers+n, c.distinctNumbers+1
		digits, unit := cutUnit(cell)
		if _, mark, ok := markUnknown.read(digits); ok {
			c.prove(mark)
		}
		if c.units == nil {
			c.units = map[Unit]int{}
		}
		c.units[unit] += n
	} else if _, order, isDate, _ := dateOrder("").read(cell); isDate {
		c.dates += n
		c.dayFirst, c.monthFirst = c.dayFirst || order == dayFirst, c.monthFirst || order == monthFirst
	} else {
		c.words, c.distinctWords = c.words+n, c.distinctWords+1
	}
}

func (c *census) prove(mark decimalMark) {
	c.point, c.comma = c.point || mark == markPoint, c.comma || mark == markComma
}

// kind also returns the unit that most of a numeric column's cells have.
func (c *census) kind() (Kind, Unit) {
	switch words := c.words + c.dates; {
	case c.numbers+words == 0:
		return Empty, ""
	case c.dates > c.numbers+c.words:
		return Numeric, Date
	case c.numbers < words && c.distinctNumbers <= 2*(c.distinctWords+c.dates):
		return Categorical, ""
	}
	for unit, n := range c.units {
		if 2*n > c.numbers {
			return Numeric, unit
		}
	}
	return Numeric, ""
}

// takeCensus counts a column of sampled rows.
func takeCensus(rows []sampled, column int, gaps *gapMarkers) *census {
	// A column of plain numbers, as most are, needs no table of its different cells.
	c := &census{gaps: gaps}
	for _, row := range rows {
		if column >= len(row.cells) {
			continue
		}
		if _, mark, ok := markUnknown.read(row.cells[column]); ok && !gaps.isGiven(row.cells[column]) {
			c.numbers++
			c.prove(mark)
		}
	}
	if 2*c.numbers > len(rows) {
		return c
	}
	counts := map[string]int{}
	for _, row := range rows {
		if column < len(row.cells) {
			counts[string(row.cells[column])]++
		}
	}
	c = &census{gaps: gaps}
	for cell, n := range counts {
		c.add([]byte(cell), n)
	}
	return c
}

// judge finds the columns' kinds, the decimal mark and the order within dates.
func (h *heading) judge(rows []sampled, r *reading) {
	var all census
	for column := range h.names {
		c := takeCensus(rows, column, &r.gaps)
		kind, unit := c.kind()
		if h.columns = append(h.columns, columnType{kind: kind, unit: unit}); kind != Numeric {
			continue
		}
		if all.gather(c); !r.scanning {
			h.columns[column].codes = findCodes(rows, column)
		}
	}
	h.judgeDates(r, &all)
	h.judgeMark(rows, r, &all)
}

// gather adds what another column proves.
func (c *census) gather(other *census) {
	c.point, c.comma = c.point || other.point, c.comma || other.comma
	c.dayFirst, c.monthFirst = c.dayFirst || other.dayFirst, c.monthFirst || other.monthFirst
}

func (h *heading) judgeDates(r *reading, all *census) {
	h.dates = dateOrder(r.given.Dates)
	switch {
	case h.dates != "":
	case all.dayFirst && !all.monthFirst:
		h.dates = dayFirst
	case all.monthFirst && !all.dayFirst:
		h.dates = monthFirst
	case !all.dayFirst && r.usual != nil:
		h.dates = dateOrder(r.usual.Dates)
	}
}

func (h *heading) judgeMark(rows []sampled, r *reading, proved *census) {
	usual := markUnknown
	if r.usual != nil && r.usual.Decimal != "" && !proved.point && !proved.comma {
		usual = decimalMark(r.usual.Decimal[0])
	}
	switch {
	case r.given.Decimal != "":
		h.mark = decimalMark(r.given.Decimal[0])
	case proved.comma && !proved.point:
		h.mark = markComma
		h.notef("numbers have a decimal comma")
	case proved.point && !proved.comma:
		h.mark = markPoint
	case usual == markComma && h.separator == ',' && r.usual.Separator != ",":
		h.doubtsPoint = true // a file of commas is seldom from a land of decimal commas
	case usual != markUnknown:
		h.mark = usual
	case !r.version1:
		// Semicolons are the separator of lands where a point parts thousands.
		h.doubtsPoint = h.separator == ';' || h.showsThousands(rows)
	}
}

// showsThousands reports whether a column has both 950 and 7.500, which no way of writing decimals gives.
func (h *heading) showsThousands(rows []sampled) bool {
	for column := range h.names {
		has := func(test func(cell []byte) bool) bool {
			return slices.ContainsFunc(rows, func(row sampled) bool { return test(row.cells[column]) })
		}
		if h.columns[column].kind == Numeric &&
			has(func(cell []byte) bool { return isGrouped(cell, '.') && bytes.HasSuffix(cell, []byte("0")) }) &&
			has(func(cell []byte) bool { return len(cell) <= 3 && isDigits(cell) && cell[0] != '0' }) {
			return true
		}
	}
	return false
}

// findCodes returns cells of a numeric column that suggest codes: one padded with zeros, or two spellings
// of a number with decimals.
func findCodes(rows []sampled, column int) []string {
	var padded [][]byte
	for _, row := range rows {
		cell := row.cells[column]
		if hasLeadingZero(cell) && isDigits(cell) {
			return []string{string(cell)}
		}
		if len(cell) > 2 && cell[len(cell)-1] == '0' && bytes.IndexByte(cell, '.') >= 0 && !isGrouped(cell, '.') && !bytes.ContainsAny(cell, "eE") {
			padded = append(padded, cell)
		}
	}
	// A few of those are enough to look for, and most columns have none.
	const tried = 16
	slices.SortFunc(padded, bytes.Compare)
	padded = slices.CompactFunc(padded, bytes.Equal)
	for _, long := range padded[:min(len(padded), tried)] {
		short := bytes.TrimSuffix(bytes.TrimRight(long, "0"), []byte("."))
		if slices.ContainsFunc(rows, func(row sampled) bool { return bytes.Equal(row.cells[column], short) }) {
			return []string{string(short), string(long)}
		}
	}
	return nil
}
