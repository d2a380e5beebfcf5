// Package cell keeps users' text from turning into a formula in a spreadsheet, or into a command in
// a terminal.
package cell

import (
	"strconv"
	"strings"
	"unicode"
)

// Text returns s as a spreadsheet's cell: with an apostrophe in front if it would be read as a
// formula. Numbers such as -1 are left alone.
func Text(s string) string {
	start := strings.TrimSpace(s)
	if len(start) < 2 || !strings.ContainsAny(start[:1], "=+-@") {
		return s
	}
	if _, err := strconv.ParseFloat(start, 64); err == nil && !strings.ContainsAny(start, "iIxX") {
		return s
	}
	return "'" + s
}

// Printable returns s, quoted if it holds a control character.
func Printable(s string) string {
	if strings.ContainsFunc(s, unicode.IsControl) {
		return strconv.Quote(s)
	}
	return s
}
