package data

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
)

// isClass reports whether a number can name a class: it is whole, and no other rounds to it.
func isClass(y float64) bool { return y == math.Trunc(y) && math.Abs(y) < 1<<53 }

func formatClass(y float64) string { return strconv.FormatInt(int64(y), 10) }

// hasLeadingZero reports whether a number is padded, as codes are and quantities are not.
func hasLeadingZero[T string | []byte](text T) bool {
	return len(text) > 1 && text[0] == '0' && text[1]-'0' <= 9
}

// className gives all spellings of a whole number one name.
func className(label string) string {
	if n, ok := parseNumber([]byte(label)); ok && isClass(n.exact()) {
		return formatClass(n.exact())
	}
	return label
}

// compareClasses orders numbers by value, and then text by its bytes.
func compareClasses(a, b string) int {
	value := func(label string) float64 {
		if n, ok := parseNumber([]byte(label)); ok {
			return n.exact()
		}
		return math.Inf(1)
	}
	return cmp.Or(cmp.Compare(value(a), value(b)), strings.Compare(a, b))
}

const suggestRegression = "for regression, choose a loss such as --loss squared"

func notClass(label string) string {
	return fmt.Sprintf("the label %s is not a class, which must be a whole number or a word; %s", label, suggestRegression)
}

// outsideDomain says why check refuses the label y, which the file spells as text.
func outsideDomain(text string, y float64, check func(float64) error) string {
	fault := "out of range"
	if y < 0 {
		fault = "negative"
	}
	return fmt.Sprintf("the label %s is %s, and %v; correct it, or choose a loss such as --loss squared", text, fault, check(y))
}

func tooManyClasses() error {
	return errorAt(0, "more than %d different labels, which is the limit for classes; %s", MaxClasses, suggestRegression)
}

// A label is taken for a quantity if it has manyClasses values or more, all numbers, and either
// fewer than meanClassRows rows for each, or fewer than rareClassRows for a quarter of them, as the
// long tail of a count has.
const (
	manyClasses   = 24
	meanClassRows = 10
	rareClassRows = 5
)

// checkGuessedClasses refuses labels that are unlikely to be the classes that they were taken for. The
// counts give each class's rows.
func checkGuessedClasses(classes []string, counts []float64) error {
	if a, b, found := lookalikes(classes); found {
		return errorAt(0, "the labels %s and %s differ only in case, blanks or a full stop; "+
			"spell them alike, or give --loss logistic if they are different classes", quote(a), quote(b))
	}
	if len(classes) < manyClasses || !looksNumeric([]byte(classes[len(classes)-1])) {
		return nil
	}
	rows, quartile := floats.Sum(counts), slices.Sorted(slices.Values(counts))[len(counts)/4]
	if rows >= meanClassRows*float64(len(classes)) && quartile >= rareClassRows {
		return nil
	}
	return errorAt(0, "the label has %d different numbers in %.0f rows, which looks like a quantity; "+
		"give --loss squared to predict it as one, or --loss logistic if each number is a class", len(classes), rows)
}

// warnOfLoneClasses names the classes of one row, which are often slips.
func warnOfLoneClasses(classes []string, counts []float64, options *ReadOptions) {
	var lone []string
	for i, class := range classes {
		if counts[i] == 1 {
			lone = append(lone, class)
		}
	}
	if len(lone) == 0 {
		return
	}
	remedy := "correct or remove it if it is a slip"
	if options.GuessedClasses && len(classes) > 2 && looksNumeric([]byte(classes[len(classes)-1])) {
		remedy += ". If the label is a count or a quantity, give --loss poisson or --loss squared"
	}
	options.notef("only one row has the class %s; %s", list(lone), remedy)
}

// checkClasses is for LIBSVM text, whose classes are counted only once the rows are joined.
func (d *Dataset) checkClasses(options *ReadOptions) error {
	if !options.GuessedClasses || len(d.Schema.Classes) <= 2 {
		return nil
	}
	counts := make([]float64, len(d.Schema.Classes))
	for _, class := range d.Y {
		counts[int(class)]++
	}
	err := checkGuessedClasses(d.Schema.Classes, counts)
	if err == nil {
		warnOfLoneClasses(d.Schema.Classes, counts, options)
	}
	return err
}

// A classSet collects whole-number labels, and then gives each its position. The usual small ones
// need no hashing.
type classSet struct {
	small [256]float64 // one more than the position of each label from -128 to 127
	all   map[float64]float64
}

func (c *classSet) add(labels []float64) error {
	for _, y := range labels {
		if i := uint64(int64(y) + 128); i < 256 {
			if c.small[i] != 0 {
				continue
			}
			c.small[i] = 1
		}
		if c.all == nil {
			c.all = map[float64]float64{}
		}
		if c.all[y] = 0; len(c.all) > MaxClasses {
			return tooManyClasses()
		}
	}
	return nil
}

// number replaces each label, which must have been added, by its position in the classes returned.
func (c *classSet) number(labels []float64) (classes []string) {
	for at, y := range slices.Sorted(maps.Keys(c.all)) {
		classes = append(classes, formatClass(y))
		c.all[y] = float64(at)
		if i := uint64(int64(y) + 128); i < 256 {
			c.small[i] = float64(at + 1)
		}
	}
	for row, y := range labels {
		if i := uint64(int64(y) + 128); i < 256 {
			labels[row] = c.small[i] - 1
		} else {
			labels[row] = c.all[y]
		}
	}
	return classes
}
