package data

import (
	"bytes"
	"slices"
	"time"
	"unicode"
	"unicode/utf8"
)

// Unit is what a column's numbers are written with: a sign such as % or $, or Date. A sign is dropped, so
// 83.7% is the number 83.7.
type Unit string

// Date is the unit of a column of dates, each of which is its number of days from 1970-01-01.
const Date Unit = "date"

const percent Unit = "%"

// isCurrency reports whether a number means the same with the unit as without it.
func (u Unit) isCurrency() bool { return u != "" && u != percent && u != Date }

func isUnitSign(r rune) bool { return r == '%' || unicode.Is(unicode.Sc, r) }

// cutUnit splits a cell such as -$5, ($5), 5 € or 5% into its number and its unit, which may be none.
func cutUnit(cell []byte) (digits []byte, unit Unit) {
	at := bytes.IndexFunc(cell, isUnitSign)
	if at < 0 {
		return cell, ""
	}
	_, size := utf8.DecodeRune(cell[at:])
	before, after := trim(cell[:at]), trim(cell[at+size:])
	unit = Unit(cell[at : at+size])
	switch sign := string(before); {
	case len(after) == 0:
		return before, unit
	case unit == percent:
	case sign == "":
		return after, unit
	case sign == "-", sign == "−", sign == "+":
		return slices.Concat(before, after), unit
	case sign == "(" && after[len(after)-1] == ')':
		return slices.Concat([]byte("-"), after[:len(after)-1]), unit // as accountants write a loss
	}
	return cell, ""
}

// A dateOrder says which of the day and the month comes first in a date such as 01/02/2024, if that is known.
type dateOrder string

const (
	dayFirst   dateOrder = "dmy"
	monthFirst dateOrder = "mdy"
)

// The layouts of dates, by how they start, and of the times of day that may follow.
var (
	yearFirstLayouts  = []string{"2006-1-2", "2006/1/2", "2006.1.2"}
	namedMonthLayouts = []string{"2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "2Jan2006"}
	dottedLayouts     = []string{"2.1.2006"}
	orderedLayouts    = map[dateOrder][]string{
		dayFirst:   {"2/1/2006", "2/1/06", "2-1-2006"},
		monthFirst: {"1/2/2006", "1/2/06", "1-2-2006"},
	}
	clockLayouts = []string{"15:04:05", "15:04:05Z07:00", "15:04", "15:04Z07:00", "15:04:05Z07", "15:04:05Z0700", "15:04:05 Z0700", "15:04:05 UTC", "3:04:05 PM", "3:04 PM"}
)

const secondsInDay = 24 * 60 * 60

// read returns a date's days from 1970-01-01, with any time as a fraction. A date that has two readings
// needs the order. Without that, read reports that it is a date, but gives it no value.
func (o dateOrder) read(cell []byte) (days float64, proves dateOrder, isDate, ok bool) {
	const shortest, longest = len("1/2/06"), 48
	if len(cell) < shortest || len(cell) > longest || !bytes.ContainsAny(cell, "0123456789") {
		return 0, "", false, false
	}
	date, seconds := cell, 0.0
	if colon := bytes.IndexByte(cell, ':'); colon >= 0 {
		at := bytes.LastIndexAny(cell[:colon], " T")
		clock, found := parseTime(cell[at+1:], clockLayouts)
		if at < shortest || !found {
			return 0, "", false, false
		}
		date, seconds = cell[:at], clock.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)).Seconds()
	}
	var day time.Time
	switch {
	case isDigits(date[:4]):
		day, ok = parseTime(date, yearFirstLayouts)
	case bytes.ContainsFunc(date, unicode.IsLetter):
		day, ok = parseTime(date, namedMonthLayouts)
	case bytes.IndexByte(date, '.') >= 0:
		day, ok = parseTime(date, dottedLayouts)
	default:
		day, proves, isDate, ok = o.readOrdered(date)
	}
	return daysOf(day.Unix(), seconds), proves, isDate || ok, ok
}

func (o dateOrder) readOrdered(date []byte) (day time.Time, proves dateOrder, isDate, ok bool) {
	if o != "" {
		day, ok = parseTime(date, orderedLayouts[o])
		return day, "", ok, ok
	}
	byDay, dayOK := parseTime(date, orderedLayouts[dayFirst])
	byMonth, monthOK := parseTime(date, orderedLayouts[monthFirst])
	switch {
	case dayOK && monthOK:
		return byDay, "", true, byDay.Equal(byMonth)
	case dayOK:
		return byDay, dayFirst, true, true
	case monthOK:
		return byMonth, monthFirst, true, true
	}
	return day, "", false, false
}

// daysOf returns the days from 1970-01-01 to some seconds after a Unix time.
func daysOf(unix int64, seconds float64) float64 { return (float64(unix) + seconds) / secondsInDay }

func parseTime(text []byte, layouts []string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, string(text)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
