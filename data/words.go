package data

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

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
}

// A wordKey holds a word of up to 16 bytes, or two codes and pairMark. No word has the zero key.
type wordKey struct{ low, high uint64 }

// pairMark has bytes that UTF-8 never has.
const pairMark = math.MaxUint64

type wordSlot struct {
	key  wordKey
	code uint32
}

// find returns the key's slot, or the empty one where it belongs.
func (t *wordTable) find(key wordKey) *wordSlot {
	high, low := bits.Mul64(key.low^0x9e3779b97f4a7c15, key.high^0xbf58476d1ce4e5b9)
	for at := high ^ low; ; at++ {
		if slot := &t.slots[at&uint64(len(t.slots)-1)]; slot.key == key || slot.key == (wordKey{}) {
			return slot
		}
	}
}

// add gives the next code to a new word or pair.
func (d *dictionary) add(key wordKey, name string) uint32 {
	t, code := d.words, uint32(len(d.names))
	if t.used++; 2*t.used > len(t.slots) {
		old := t.slots
		t.slots = make([]wordSlot, 4*len(old))
		for _, slot := range old {
			if slot.key != (wordKey{}) {
				*t.find(slot.key) = slot
			}
		}
	}
	*t.find(key), d.names = wordSlot{key, code}, append(grow(d.names, 1), name)
	return code
}

func (d *dictionary) longWord(word []byte) uint32 {
	name := string(bytes.ToLower(word))
	code, ok := d.words.long[name]
	if !ok {
		code = uint32(len(d.names))
		d.words.long[name], d.names = code, append(d.names, name)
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
	if !isASCII(text) {
		if !utf8.Valid(text) {
			return 0, fmt.Errorf("the column %s %w", quote(spec.name), notText(text))
		}
		text = plainWords(text)
	}
	first := len(l.items)
	l.items = d.appendWords(grow(l.items, len(text)), text)
	for i, end := first+1, len(l.items); spec.size == 2 && i < end; i++ {
		a, b := l.items[i-1], l.items[i]
		key := wordKey{uint64(a)<<32 | uint64(b), pairMark}
		if slot := d.words.find(key); slot.key == key {
			l.items = append(l.items, slot.code)
		} else {
			l.items = append(l.items, d.add(key, d.names[a]+" "+d.names[b]))
		}
	}
	return l.end(), nil
}

// appendWords takes every byte beyond ASCII for part of a word.
func (d *dictionary) appendWords(codes []uint32, text []byte) []uint32 {
	for at := 0; at < len(text); at++ {
		var key wordKey
		start := at
		for ; at < len(text) && wordBytes[text[at]] != 0; at++ {
			key = wordKey{key.low<<8 | uint64(wordBytes[text[at]]), key.high<<8 | key.low>>56}
		}
		if word := text[start:at]; len(word) > 16 {
			codes = append(codes, d.longWord(word))
		} else if len(word) < 2 {
			continue
		} else if slot := d.words.find(key); slot.key == key {
			codes = append(codes, slot.code)
		} else {
			codes = append(codes, d.add(key, string(bytes.ToLower(word))))
		}
	}
	return codes
}

func isASCII(text []byte) bool {
	all := byte(0)
	for _, c := range text {
		all |= c
	}
	return all < utf8.RuneSelf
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

// appendTFIDF adds a text to the open list, given the codes of its words and each code's feature.
func (l *lists) appendTFIDF(codes []uint32, features []int32, weights []float64) {
	first := len(l.items)
	for _, code := range codes {
		if j := features[code]; j >= 0 {
			l.items = append(l.items, uint32(j))
		}
	}
	words, squares := l.items[first:], 0.0
	slices.Sort(words)
	l.items = l.items[:first]
	for at := 0; at < len(words); {
		j, start := words[at], at
		for at++; at < len(words) && words[at] == j; {
			at++
		}
		v := float64(at-start) * weights[j]
		l.items, l.values, squares = append(l.items, j), append(l.values, v), squares+float64(v*v)
	}
	scale := 1 / math.Sqrt(squares)
	for i := first; i < len(l.values); i++ {
		l.values[i] *= scale
	}
}
