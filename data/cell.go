package data

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

func trim(cell []byte) []byte {
	if n := len(cell); n == 0 || cell[0]-'!' < 94 && cell[n-1]-'!' < 94 {
		return cell
	}
	return bytes.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == 0 || r == '\ufeff' || r == '\u200b' })
}

// tidy gives text that looks the same one spelling.
func tidy(cell []byte) string {
	return strings.ReplaceAll(string(norm.NFC.Bytes(trim(cell))), "\r\n", "\n")
}

// gapWords are the usual ways to write that a number is missing. Only the first labelGaps of them mean
// that in a column of classes.
var gapWords = []string{"", "na", "n/a", "#n/a", "nan", "<na>", "null", `\n`, "?", "none", "-", ".", MissingLevel}

const labelGaps = 9

func isGap(cell []byte, words []string) bool {
	return len(cell) <= len(MissingLevel) &&
		slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, string(cell)) })
}

// gapMarkers says which cells are missing. The zero value has the usual markers.
type gapMarkers struct {
	given []string
	// numbers holds the values of the given markers that are numbers, such as -999.
	numbers []float64
}

func newGapMarkers(given []string) (m gapMarkers) {
	for _, marker := range given {
		m.given = append(m.given, tidy([]byte(marker)))
		if n, ok := parseNumber(trim([]byte(marker))); ok {
			m.numbers = append(m.numbers, n.exact())
		}
	}
	return m
}

// isGiven reports whether a cell is empty, or is a marker that the user named.
func (m *gapMarkers) isGiven(cell []byte) bool {
	if len(cell) == 0 || slices.Contains(m.given, string(cell)) {
		return true
	}
	if m.numbers == nil {
		return false
	}
	n, ok := parseNumber(cell)
	return ok && slices.Contains(m.numbers, n.exact())
}

// amongNumbers reports whether a cell of a numeric column is missing.
func (m *gapMarkers) amongNumbers(cell []byte) bool {
	return m.isGiven(cell) || string(cell) == MissingLevel || (m.given == nil && isGap(cell, gapWords))
}

// amongWords reports whether a cell is missing where words such as None have a meaning.
func (m *gapMarkers) amongWords(cell []byte) bool {
	return m.isGiven(cell) || (m.given == nil && isGap(cell, gapWords[:labelGaps]))
}

func isDigits[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return len(text) > 0
}

// looksNumeric reports whether a cell was meant as a number, even if it cannot be read as one.
func looksNumeric(cell []byte) bool {
	if _, ok := parseNumber(cell); ok {
		return true
	}
	core := bytes.TrimFunc(cell, func(r rune) bool { return unicode.Is(unicode.Sc, r) || strings.ContainsRune("-−()% \u00a0", r) })
	if _, _, ok := markUnknown.read(core); ok {
		return true
	}
	return bytes.ContainsFunc(core, unicode.IsDigit) && bytes.Count(core, []byte(".")) < 2 &&
		!bytes.ContainsFunc(core, func(r rune) bool { return !unicode.IsDigit(r) && r != ',' && r != '.' })
}

// A decimalMark is the character before a file's decimals, or markUnknown.
type decimalMark byte

const (
	markUnknown decimalMark = 0
	markPoint   decimalMark = '.'
	markComma   decimalMark = ','
)

// groupMarks separate thousands.
var groupMarks = strings.NewReplacer("−", "-", "\u00a0", "_", "\u202f", "_", " ", "_", "'", "_", "’", "_", "_", "?")

// read reads a trimmed number as a spreadsheet shows it: 1234.5, 1234,5, 1,234.5, 1.234,5 or 1 234,5.
// It also returns the mark that the cell proves, if it does. The file's own mark settles 1.234 and
// 1,234; if that is unknown, the first is taken as it stands and the second is refused.
func (m decimalMark) read(cell []byte) (n number, proves decimalMark, ok bool) {
	if n, ok := parseNumber(cell); ok {
		switch {
		case bytes.IndexByte(cell, '.') < 0:
			return n, markUnknown, true
		case !isGrouped(cell, '.'):
			return n, markPoint, true
		case m != markComma:
			return n, markUnknown, true
		}
	}
	var buffer [48]byte
	if len(cell) > len(buffer) {
		return number{}, markUnknown, false
	}
	text := append(buffer[:0], cell...)
	if slices.ContainsFunc(text, func(c byte) bool { return c < '+' || c >= '_' && c != 'e' }) {
		text = append(buffer[:0], groupMarks.Replace(string(cell))...)
	}
	last := bytes.LastIndexAny(text, ".,")
	whole, fraction := text, text[len(text):]
	if last >= 0 {
		mark := decimalMark(text[last])
		other := markPoint + markComma - mark
		switch {
		case !isGrouped(text, byte(mark)):
			proves = mark
		case bytes.IndexByte(text, byte(mark)) < last:
			proves = other
		case m == markUnknown && mark == markComma:
			return number{}, markUnknown, false
		}
		if proves == mark || proves == markUnknown && m != other {
			text[last] = '.'
			whole, fraction = text[:last], text[last:]
		}
	}
	if at := bytes.IndexAny(whole, ".,_"); at >= 0 {
		group := whole[at]
		if !isGrouped(whole, group) || len(fraction) > 0 && decimalMark(group) == proves {
			return number{}, markUnknown, false
		}
		text = append(slices.DeleteFunc(whole, func(c byte) bool { return c == group }), fraction...)
	}
	n, ok = parseNumber(text)
	return n, proves, ok
}

// isGrouped reports whether text is a whole number with the mark between its thousands.
func isGrouped(text []byte, mark byte) bool {
	text, _ = cutSign(text)
	lead := len(text) % 4
	if len(text) < 5 || !isDigits(text[:lead]) || text[0] == '0' {
		return false
	}
	for text = text[lead:]; len(text) > 0; text = text[4:] {
		if text[0] != mark || !isDigits(text[1:4]) {
			return false
		}
	}
	return true
}

// lookalikes returns two names that differ only in case, width, spaces or a final full stop.
func lookalikes(names []string) (a, b string, found bool) {
	seen := make(map[string]string, len(names))
	for _, name := range names {
		key := strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(norm.NFKC.String(name)), " ", ""), ".")
		if first, ok := seen[key]; ok {
			return first, name, true
		}
		seen[key] = name
	}
	return "", "", false
}
