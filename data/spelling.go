package data

import (
	"slices"
	"strings"
)

// Programs differ in how they write truth values and whole numbers: pandas turns 2 into 2.0 in a column
// with a gap. But among codes, 250 and 250.0 are different things. So cells keep their spelling until all
// of a column's are known, and the functions here then say which spellings are one.

// levelName returns the usual spelling of a level.
func levelName(text string) string {
	if whole, ok := strings.CutSuffix(text, ".0"); ok && isWhole(whole) {
		return whole
	}
	switch text {
	case "":
		return MissingLevel
	case "True", "TRUE", "False", "FALSE":
		return strings.ToLower(text)
	}
	return text
}

func isWhole(text string) bool { return isDigits(strings.TrimPrefix(text, "-")) }

// sameName returns two of the names that the function spells alike.
func sameName(names []string, usual func(string) string) (a, b string, found bool) {
	if !slices.ContainsFunc(names, func(name string) bool { return usual(name) != name }) {
		return "", "", false
	}
	seen := make(map[string]string, len(names))
	for _, name := range names {
		if first, ok := seen[usual(name)]; ok {
			return first, name, true
		}
		seen[usual(name)] = name
	}
	return "", "", false
}

// respellLevels gives the levels their usual spelling, unless that would merge two codes.
func (c *Column) respellLevels(notices *ReadOptions) {
	if a, b, found := sameName(c.Levels, levelName); found {
		isCode := func(level string) bool {
			name := levelName(level)
			plainNumber := isWhole(name) && !hasLeadingZero(name)
			return !plainNumber && name != "true" && name != "false" && name != RareLevel && !isGap([]byte(name), gapWords)
		}
		if slices.ContainsFunc(c.Levels, isCode) {
			notices.notef("the column %s has both %s and %s, which count as different", quote(c.Name), quote(a), quote(b))
			return
		}
		notices.notef("the column %s has both %s and %s, which count as one level", quote(c.Name), quote(a), quote(b))
	}
	if slices.ContainsFunc(c.Levels, func(level string) bool { return levelName(level) != level }) {
		counts := map[string]float64{}
		for i, level := range c.Levels {
			counts[levelName(level)] += c.count(i)
		}
		c.setLevels(counts)
	}
}

// respellClasses leaves the classes as they are spelt, unless they are whole numbers in more than one style.
func respellClasses(classes []string, notices *ReadOptions) []string {
	a, b, found := sameName(classes, className)
	points := 0
	for _, class := range classes {
		if !isWhole(className(class)) || hasLeadingZero(class) {
			if found {
				notices.notef("the labels %s and %s count as different classes", quote(a), quote(b))
			}
			return classes
		}
		points += strings.Count(class, ".")
	}
	if found {
		notices.notef("the labels %s and %s count as one class", quote(a), quote(b))
	} else if points == 0 || points == len(classes) {
		return classes
	}
	names := make([]string, len(classes))
	for i, class := range classes {
		names[i] = className(class)
	}
	return slices.Compact(names)
}
