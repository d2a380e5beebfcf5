package data

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/parallel"
)

// A text can have millions of different words and pairs. So each worker's are sorted in parallel, and the
// sorted lists are merged, which takes far fewer cache misses than a map of them all.

// A wordCount is a word and the number of rows that have it. Its start decides most comparisons.
type wordCount struct {
	start [2]uint64
	word  string
	rows  int32
	code  uint32
}

func compareWords(a, b wordCount) int {
	if a.start[0] != b.start[0] {
		return cmp.Compare(a.start[0], b.start[0])
	}
	if a.start[1] != b.start[1] || byte(a.start[1]) == 0 {
		return cmp.Compare(a.start[1], b.start[1]) // words that end within their start are equal if that is
	}
	return strings.Compare(a.word, b.word)
}

// sortWords returns the dictionary's words in order, and remembers that order.
func (d *dictionary) sortWords(rows []int32) []wordCount {
	words := make([]wordCount, len(d.names))
	for code, word := range d.names {
		var start [16]byte
		copy(start[:], word)
		words[code] = wordCount{[2]uint64{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:])}, word, rows[code], uint32(code)}
	}
	slices.SortFunc(words, compareWords)
	d.order = make([]uint32, len(words))
	for i := range words {
		d.order[i] = words[i].code
	}
	return words
}

// mergeWords merges sorted lists, and adds up the rows of equal words.
func mergeWords(lists [][]wordCount) []wordCount {
	if len(lists) <= 1 {
		return slices.Concat(lists...)
	}
	a, b := lists[0], lists[1]
	if len(lists) > 2 {
		a, b = mergeWords(lists[:len(lists)/2]), mergeWords(lists[len(lists)/2:])
	}
	out := make([]wordCount, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		switch order := compareWords(a[0], b[0]); {
		case order < 0:
			out, a = append(out, a[0]), a[1:]
		case order > 0:
			out, b = append(out, b[0]), b[1:]
		default:
			b[0].rows, a = b[0].rows+a[0].rows, a[1:]
		}
	}
	return append(append(out, a...), b...)
}

// setWords gives a text column its words, with the rows that have each.
func (s *survey) setWords(f int, c *Column) {
	all := slices.Collect(maps.Keys(s.counts))
	lists := make([][]wordCount, len(all))
	parallel.For(len(all), s.threads, func(i int) { lists[i] = all[i].fields[f].sortWords(s.counts[all[i]][f]) })
	words := slices.DeleteFunc(mergeWords(lists), func(w wordCount) bool { return w.rows == 0 })
	if c.Mass = float64(s.rows); len(words) == 0 {
		return
	}
	// The words are copied next to each other, as all later passes read them in order.
	var text strings.Builder
	for i := range words {
		text.WriteString(words[i].word)
	}
	rest := text.String()
	c.Levels, c.Counts = make([]string, len(words)), make([]float64, len(words))
	for i := range words {
		c.Levels[i], c.Counts[i], rest = rest[:len(words[i].word)], float64(words[i].rows), rest[len(words[i].word):]
	}
}

// positionsIn returns the position of each of the dictionary's words among sorted levels, or unknown. The
// words must have been sorted.
func (d *dictionary) positionsIn(levels []string) []int32 {
	positions, at := make([]int32, len(d.names)), 0
	for _, code := range d.order {
		for at < len(levels) && levels[at] < d.names[code] {
			at++
		}
		positions[code] = int32(position(at, at < len(levels) && levels[at] == d.names[code]))
	}
	return positions
}
