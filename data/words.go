package data

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A word is a run of two or more letters, digits or underscores, in lower case. That is the rule of
// scikit-learn's TfidfVectorizer, and so are the weights: a word's count in the text, times
// 1 + ln((1 + texts) / (1 + texts that have it)), with each text scaled to unit length.

// wordBytes gives the lower case of each byte that can be part of a word, and 0 for the others.
var wordBytes = func() (table [256]byte) {
	for c := range table {
		if r := rune(c); r >= utf8.RuneSelf {
			table[c] = byte(c)
		} else if inWord(r) {
			table[c] = byte(unicode.ToLower(r))
		}
	}
	return table
}()

func inWord(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r)
}

// A wordTable finds the codes of words and pairs. It is a hash table with linear probing, whose keys are the
// bytes themselves, which is some three times as fast as a map of strings.
type wordTable struct {
	slots []wordSlot
	used  int
	// long holds the words that do not fit a key.
	long map[string]uint32
	// lower and bounds are storage for one text.
	lower  []byte
	bounds []uint32
}

// A wordSlot has the code of a key, which is a word of up to keyBytes, or two codes and pairMark. No word
// has the zero key.
type wordSlot struct {
	low        uint64
	high, code uint32
}

const (
	keyBytes = 12
	// pairMark has bytes that UTF-8 never has.
	pairMark = math.MaxUint32
)

// find returns the key's slot, or the empty one where it belongs.
func (t *wordTable) find(low uint64, high uint32) *wordSlot {
	upper, lower := bits.Mul64(low^0x9e3779b97f4a7c15, uint64(high)^0xbf58476d1ce4e5b9)
	for at := upper ^ lower; ; at++ {
		if slot := &t.slots[at&uint64(len(t.slots)-1)]; (slot.low == low && slot.high == high) || slot.empty() {
			return slot
		}
	}
}

func (s *wordSlot) empty() bool { return s.low|uint64(s.high) == 0 }

// add gives the next code to a new word or pair.
func (d *dictionary) add(low uint64, high uint32, name string) uint32 {
	t, code := d.words, uint32(len(d.names))
	if t.used++; 2*t.used > len(t.slots) {
		old := t.slots
		t.slots = make([]wordSlot, 2*len(old))
		for _, slot := range old {
			if !slot.empty() {
				*t.find(slot.low, slot.high) = slot
			}
		}
	}
	*t.find(low, high), d.names = wordSlot{low, high, code}, append(grow(d.names, 1), name)
	return code
}

func (d *dictionary) longWord(word []byte) uint32 {
	code, ok := d.words.long[string(word)]
	if !ok {
		code, d.names = uint32(len(d.names)), append(d.names, string(word))
		d.words.long[d.names[code]] = code
	}
	return code
}

// addWords lists the codes of a text's words, and returns the list's number.
func (r *cellReader) addWords(field int, text []byte) (kernel.Decimal, error) {
	d, spec, l := &r.dictionaries.fields[field], &r.plan.fields[field], &r.frame.lists
	if r.frame.source.isMissing(text, r.plan.drop) {
		return gap, nil
	}
	if d.words == nil {
		d.words = &wordTable{slots: make([]wordSlot, 1024), long: map[string]uint32{}}
	}
	if isASCII := d.words.cut(text); !isASCII {
		if !utf8.Valid(text) {
			return 0, fmt.Errorf("the column %s %w", quote(spec.name), notText(text))
		}
		d.words.cut(plainWords(text))
	}
	first := len(l.items)
	l.items = d.appendWords(grow(l.items, len(d.words.bounds)))
	for i, end := first+1, len(l.items); spec.size == 2 && i < end; i++ {
		a, b := l.items[i-1], l.items[i]
		pair := uint64(a)<<32 | uint64(b)
		if slot := d.words.find(pair, pairMark); !slot.empty() {
			l.items = append(l.items, slot.code)
		} else {
			l.items = append(l.items, d.add(pair, pairMark, d.names[a]+" "+d.names[b]))
		}
	}
	return l.end(), nil
}

// cut sets lower to a text in lower case, and bounds to where each run of word bytes starts and ends. It takes
// every byte beyond ASCII for one of those. Its loop has no branch, as the ends of words cannot be foreseen.
func (t *wordTable) cut(text []byte) (isASCII bool) {
	t.lower, t.bounds = grow(t.lower[:0], len(text)+keyBytes), grow(t.bounds[:0], len(text)+2)
	lower, bounds := t.lower[:len(text)], t.bounds[:len(text)+2]
	var n, inside uint
	var all byte
	for at, c := range text {
		small := wordBytes[c]
		isWord := (uint(small) + 255) >> 8
		lower[at], bounds[n], all = small, uint32(at), all|c
		n, inside = n+(isWord^inside), isWord
	}
	bounds[n] = uint32(len(text))
	t.bounds = bounds[:n+inside]
	return all < utf8.RuneSelf
}

// keyMasks holds the bits of a key that a word of each length fills.
var keyMasks = func() (masks [keyBytes + 1]wordSlot) {
	for n := range masks {
		masks[n] = wordSlot{low: 1<<(8*n) - 1, high: 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// appendWords appends the codes of the words that cut found.
func (d *dictionary) appendWords(codes []uint32) []uint32 {
	t := d.words
	for i := 1; i < len(t.bounds); i += 2 {
		word := t.lower[t.bounds[i-1]:t.bounds[i]]
		if len(word) < 2 {
			continue
		}
		if len(word) > keyBytes {
			codes = append(codes, d.longWord(word))
			continue
		}
		padded, mask := word[:keyBytes], &keyMasks[len(word)]
		low, high := binary.LittleEndian.Uint64(padded)&mask.low, binary.LittleEndian.Uint32(padded[8:])&mask.high
		if slot := t.find(low, high); !slot.empty() {
			codes = append(codes, slot.code)
		} else {
			codes = append(codes, d.add(low, high, string(word)))
		}
	}
	return codes
}

// plainWords returns just the words of a text, in lower case and with a space after each.
func plainWords(text []byte) []byte {
	out := make([]byte, 0, len(text)+1)
	for word := range bytes.FieldsFuncSeq(bytes.ToLower(norm.NFC.Bytes(text)), func(r rune) bool { return !inWord(r) }) {
		if _, size := utf8.DecodeRune(word); size < len(word) {
			out = append(append(out, word...), ' ')
		}
	}
	return out
}

// inverseFrequencies returns the weight of one use of each of a text column's words.
func (c *Column) inverseFrequencies() []float64 {
	weights := make([]float64, len(c.Counts))
	for i, texts := range c.Counts {
		weights[i] = 1 + math.Log((1+c.Mass)/(1+texts))
	}
	return weights
}

// A use is a word's position among the features, above the row that has it.
type use = uint64

// listTexts sets out to the tf-idf of the rows from lo to hi-1, given each code's feature.
func (l *layout) listTexts(s *slot, f *frame, features []int32, lo, hi int, out *lists) {
	uses := l.uses[:0]
	l.cursors = l.cursors[:0]
	for row := lo; row < hi; row++ {
		l.cursors = append(l.cursors, uint32(len(uses)))
		from, to := f.lists.span(f.row(row)[s.field])
		for _, code := range f.lists.items[from:to] {
			if j := features[code]; j >= 0 {
				uses = append(uses, use(j)<<32|use(row-lo))
			}
		}
	}
	// Sorting the tile's words at once, and dealing them back to their rows, is quicker than sorting each row.
	l.uses, l.spare = sortUses(uses, l.spare, bits.Len(uint(len(s.Levels))))
	out.resize(hi-lo, len(uses))
	for _, u := range l.uses {
		out.items[l.cursors[uint32(u)]] = uint32(u >> 32)
		l.cursors[uint32(u)]++
	}
	n, at := 0, uint32(0)
	for row, end := range l.cursors {
		first, squares := n, 0.0
		for ; at < end; n++ {
			j, start := out.items[at], at
			for at++; at < end && out.items[at] == j; {
				at++
			}
			v := float64(at-start) * s.weights[j]
			out.items[n], out.values[n], squares = j, v, squares+float64(v*v)
		}
		floats.Scale(1/math.Sqrt(squares), out.values[first:n])
		out.ends[row] = uint32(n)
	}
	out.items, out.values = out.items[:n], out.values[:n]
}

// sortUses is a radix sort by feature, of which there are under 2^featureBits. It returns the sorted uses,
// and the other of the two slices.
func sortUses(uses, spare []use, featureBits int) (sorted, free []use) {
	spare = grow(spare[:0], len(uses))[:len(uses)]
	for shift := 32; shift < 32+featureBits; shift += 8 {
		var starts [256]uint32
		for _, u := range uses {
			starts[byte(u>>shift)]++
		}
		total := uint32(0)
		for digit, n := range starts {
			starts[digit], total = total, total+n
		}
		for _, u := range uses {
			spare[starts[byte(u>>shift)]] = u
			starts[byte(u>>shift)]++
		}
		uses, spare = spare, uses
	}
	return uses, spare
}
