package kernel

import (
	"encoding/binary"
	"math"
	"math/bits"
)

//go:generate go run -C _generate ./tokens -out ../tokens_amd64.s -stubs ../tokens_stubs_amd64.go -pkg kernel

// NotDecimal stands for text that is not a plain decimal number within a Decimal's limits.
const NotDecimal = Decimal(math.MinInt32)

// Delimiters is a set of bytes that end tokens.
type Delimiters struct {
	// Each delimiter has a bit, set at its low four bits and at 16 plus its high four.
	byNibble [32]byte
	is       [256]uint8
}

// NewDelimiters returns the set of up to eight ASCII characters.
func NewDelimiters(set ...byte) *Delimiters {
	d := new(Delimiters)
	for i, c := range set {
		d.byNibble[c&15] |= 1 << i
		d.byNibble[16+c>>4] |= 1 << i
		d.is[c] = 1
	}
	return d
}

// Tokens is a stretch of text, cut at delimiters and read as numbers. Token k is followed by the
// delimiter Marks[k], and may be empty.
type Tokens struct {
	Marks []byte
	// Numbers holds each token's ParseDecimal.
	Numbers []Decimal

	text []byte
	// starts has one more entry than there are tokens.
	starts []uint32
}

// tokenSlack is the number of entries that a SIMD kernel may touch past the end of its result.
const tokenSlack = 80

// Scan cuts text into tokens. Bytes after the last delimiter belong to none. It is fastest on a few
// kilobytes at a time.
func (t *Tokens) Scan(text []byte, d *Delimiters) {
	if room := len(text) + tokenSlack; cap(t.starts) < room {
		room = roundUp(room, 4096)
		t.starts, t.Marks, t.Numbers = make([]uint32, room), make([]byte, room), make([]Decimal, room)
	}
	n := splitTokens(text, d, t.starts[1:cap(t.starts)], t.Marks[:cap(t.Marks)])
	t.text, t.starts, t.Marks, t.Numbers = text, t.starts[:n+1], t.Marks[:n], t.Numbers[:n]
	parseTokens(text, t.starts, t.Numbers)
}

// Start returns where token k starts. Start(len(Marks)) is the position after the last delimiter.
func (t *Tokens) Start(k int) int { return int(t.starts[k]) }

// Text returns token k.
func (t *Tokens) Text(k int) []byte { return t.text[t.starts[k] : t.starts[k+1]-1] }

// PairSlack is the room that Pairs needs past the pairs that it writes.
const PairSlack = 16

// Pairs copies the index:value pairs that start at token k, less base from each index and without
// those whose value is 0. It stops after a pair that no space follows, and before anything but a pair
// of Decimals whose index is whole and above the one before, which for the first is last. It returns
// how many pairs it read and how many it wrote. Both outputs must have room for every remaining pair
// and PairSlack more.
func (t *Tokens) Pairs(k int, last, base uint32, index []uint32, values []Decimal) (read, wrote int) {
	if room := (len(t.Marks)-k)/2 + PairSlack; len(index) < room || len(values) < room {
		panic("kernel: no room for pairs")
	}
	return copyPairs(t.Marks[k:], t.Numbers[k:], last, base, index, values)
}

func splitTokensPortable(text []byte, from int, d *Delimiters, nexts []uint32, marks []byte) int {
	n := 0
	marks = marks[:len(nexts)]
	for i, c := range text[from:] {
		nexts[n], marks[n] = uint32(from+i+1), c
		n += int(d.is[c])
	}
	return n
}

func parseTokensPortable(text []byte, starts []uint32, numbers []Decimal) {
	for k := range numbers {
		numbers[k] = ParseDecimal(text[starts[k] : starts[k+1]-1])
	}
}

func copyPairsPortable(marks []byte, numbers []Decimal, last, base uint32, index []uint32, values []Decimal) (read, wrote int) {
	numbers = numbers[:len(marks)]
	for k := 1; k < len(marks); k += 2 {
		name, value := numbers[k-1], numbers[k]
		if marks[k-1] != ':' || marks[k] == ':' || name < 0 || name&15 != 0 || uint32(name>>4) <= last || value == NotDecimal {
			break
		}
		last = uint32(name >> 4)
		index[wrote], values[wrote] = last-base, value
		if value>>4 != 0 {
			wrote++
		}
		read++
		if marks[k] != ' ' {
			break
		}
	}
	return read, wrote
}

// ParseDecimal reads up to 16 bytes that hold digits, with at most one point among them and perhaps
// a minus sign before. For any other text, or too many digits, it returns NotDecimal.
func ParseDecimal(text []byte) Decimal {
	if len(text) == 0 || len(text) > 16 {
		return NotDecimal
	}
	sign := int32(1)
	if text[0] == '-' {
		sign, text = -1, text[1:]
	}
	mantissa, whole, places := uint64(0), 0, 0
	for ; whole < len(text) && text[whole]-'0' < 10; whole++ {
		mantissa = mantissa*10 + uint64(text[whole]-'0')
	}
	if whole < len(text) {
		if text[whole] != '.' {
			return NotDecimal
		}
		mantissa, places = Digits(mantissa, text[whole+1:])
		if whole+1+places < len(text) {
			return NotDecimal
		}
	}
	if whole+places == 0 || mantissa > MaxMantissa {
		return NotDecimal
	}
	return NewDecimal(sign*int32(mantissa), places)
}

var wholeTens = [16]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// Digits appends the decimal digits at the start of text to the number m, modulo 2^64, and returns
// how many there were.
func Digits(m uint64, text []byte) (uint64, int) {
	const ones = 0x0101010101010101
	n := 0
	// One or two digits, as most numbers have before their point, are quicker one by one.
	for long := len(text) > 2 && text[1]-'0' < 10; long && cap(text)-n >= 8; {
		word := binary.LittleEndian.Uint64(text[n:n+8]) ^ '0'*ones
		count := min(bits.TrailingZeros64((word+0x76*ones|word)&(0x80*ones))>>3, len(text)-n)
		if count == 0 {
			return m, n
		}
		word <<= (64 - 8*count) & 63
		word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
		word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
		m = m*wholeTens[count&15] + word*(10000<<32+1)>>32
		if count < 8 {
			return m, n + count
		}
		n += 8
	}
	for ; n < len(text) && text[n]-'0' < 10; n++ {
		m = m*10 + uint64(text[n]-'0')
	}
	return m, n
}
