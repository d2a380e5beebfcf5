// Package mask adds up the members' numbers so that whoever collects them learns only totals.
//
// It is the pairwise masking of Bonawitz et al. (2017), without the secret sharing that lets members drop
// out. Each pair of members agrees on a stream of random bits ([Keyring], [Masks]). One adds it to its
// integers and the other subtracts it, modulo a power of two ([Packed]). A [Task] says how floating-point
// numbers become those integers, and a [Total] reads their sum and asks for whatever is still missing.
// docs/security.md states the protocol, and what it does not protect against.
package mask

import (
	"crypto/rand"
	"encoding/binary"
	"math"
	"math/bits"
)

// Run is a number of fields of one width, in bits.
type Run struct{ Count, Bits int }

// Size returns the number of bytes that these fields take.
func Size(runs []Run) int {
	n := 0
	for _, run := range runs {
		n += run.Count * run.Bits
	}
	return (n + 7) / 8
}

// Packed is a string of fields with no gaps, each an integer modulo a power of two, from the lowest bit
// up. Fields are written, or read, once and in order.
type Packed struct {
	// words holds the fields, and tops has the highest bit of each field set.
	words, tops []uint64
	bits        int
	cursor      int
}

// NewPacked returns fields that are all zero.
func NewPacked(runs []Run) *Packed {
	words := Size(runs)/8 + 2 // A word to spare lets any field be written as two.
	p := &Packed{words: make([]uint64, words), tops: make([]uint64, words)}
	for _, run := range runs {
		for range run.Count {
			p.bits += run.Bits
			p.tops[(p.bits-1)/64] |= 1 << ((p.bits - 1) % 64)
		}
	}
	return p
}

// Size returns the number of bytes that the fields take.
func (p *Packed) Size() int { return (p.bits + 7) / 8 }

// Append appends the fields' bytes.
func (p *Packed) Append(b []byte) []byte {
	end := len(b) + p.Size()
	for _, word := range p.words {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	if spare := p.bits % 8; spare > 0 {
		b[end-1] &= 1<<spare - 1
	}
	return b[:end]
}

// Add adds the fields in b, which has [Packed.Size] bytes.
func (p *Packed) Add(b []byte) {
	padded := make([]byte, 8*len(p.words))
	copy(padded, b)
	p.add(padded)
}

// add adds the fields in b, which has 8 bytes for each word. It adds whole words without the fields' highest
// bits, so that no carry crosses from one field to the next, and then puts those bits right.
func (p *Packed) add(b []byte) {
	var carry, sum uint64
	words, tops := p.words, p.tops[:len(p.words)]
	for i, x := range words {
		y, top := binary.LittleEndian.Uint64(b[8*i:8*i+8]), tops[i]
		sum, carry = bits.Add64(x&^top, y&^top, carry)
		words[i] = sum ^ ((x ^ y) & top)
	}
}

// subtract undoes add.
func (p *Packed) subtract(b []byte) {
	var borrow, difference uint64
	words, tops := p.words, p.tops[:len(p.words)]
	for i, x := range words {
		y, top := binary.LittleEndian.Uint64(b[8*i:8*i+8]), tops[i]
		difference, borrow = bits.Sub64(x|top, y&^top, borrow)
		words[i] = difference ^ ((x ^ ^y) & top)
	}
}

// put writes the next width bits, up to 64.
func (p *Packed) put(x uint64, width int) {
	x &= 1<<uint(width) - 1
	i, shift := p.cursor/64, uint(p.cursor%64)
	p.words[i] |= x << shift
	p.words[i+1] |= x >> (64 - shift)
	p.cursor += width
}

// get reads the next width bits, up to 64.
func (p *Packed) get(width int) uint64 {
	i, shift := p.cursor/64, uint(p.cursor%64)
	p.cursor += width
	return (p.words[i]>>shift | p.words[i+1]<<(64-shift)) & (1<<uint(width) - 1)
}

func (p *Packed) putFlag(set bool, width int) {
	if set {
		p.put(1, width)
	} else {
		p.put(0, width)
	}
}

// putRandom writes so many random bits, which hide what the other members put there.
func (p *Packed) putRandom(width int) {
	random := make([]byte, width/8+8)
	rand.Read(random)
	for at := 0; at < width; at += 64 {
		p.put(binary.LittleEndian.Uint64(random[at/8:]), min(64, width-at))
	}
}

// putOneOf writes n counts: random ones, then a 1 at this index, and then zeros. Their sum shows the highest
// index of any member and how many have it, and nothing of the lower ones.
func (p *Packed) putOneOf(n, index, width int) {
	p.putRandom(index * width)
	p.put(1, width)
	p.cursor += (n - index - 1) * width
}

// getHighest reads n counts, and returns the index of the last that is not 0, or -1.
func (p *Packed) getHighest(n, width int) int {
	highest := -1
	for i := range n {
		if p.get(width) != 0 {
			highest = i
		}
	}
	return highest
}

// Every finite float64 is a multiple of 2^minExponent, and less than 2^maxExponent.
const (
	minExponent = -1074
	maxExponent = 1024
	precision   = 53
)

// split returns the integers for which |x| = mantissa 2^exponent. They are 0 if x is not finite.
func split(x float64) (mantissa uint64, exponent int) {
	const implicit = 1 << (precision - 1)
	pattern := math.Float64bits(x)
	switch mantissa, exponent = pattern%implicit, int(pattern>>(precision-1)&0x7ff); exponent {
	case 0:
		return mantissa, minExponent
	case 0x7ff:
		return 0, 0
	}
	return mantissa + implicit, minExponent + exponent - 1
}

// putFixed writes x/2^low as the nearest integer modulo 2^width, and reports whether that rounded it.
// For what is not finite it writes random bits, since 0 would lay bare the sum over the other members.
func (p *Packed) putFixed(x float64, low, width int) (rounded bool) {
	if !(math.Abs(x) <= math.MaxFloat64) {
		p.putRandom(width)
		return false
	}
	mantissa, exponent := split(x)
	shift := exponent - low
	if shift < 0 {
		rounded = mantissa&(1<<uint(-shift)-1) != 0
		mantissa, shift = (mantissa>>uint(-shift-1)+1)>>1, 0
	}
	// A negative number is the complement of its magnitude, plus one.
	carry := math.Float64bits(x) >> 63
	complement := -carry
	for at := 0; at < width; at += 64 {
		var word uint64
		if shift >= at {
			word = mantissa << uint(shift-at)
		} else {
			word = mantissa >> uint(at-shift)
		}
		word, carry = bits.Add64(word^complement, 0, carry)
		p.put(word, min(64, width-at))
	}
	return rounded
}

// getFixed reads a signed integer, and returns the float64 nearest to it times 2^low.
func (p *Packed) getFixed(low, width int) float64 {
	if width <= 64 {
		spare := uint(64 - width)
		return math.Ldexp(float64(int64(p.get(width)<<spare)>>spare), low)
	}
	last := p.cursor + width - 1
	negative := p.words[last/64] >> (last % 64) & 1
	// Of the magnitude, high is the highest word that is not 0, next the one below, and rest any bit of the others.
	var high, next, rest, previous, earlier uint64
	place, carry := 0, negative
	for at := 0; at < width; at += 64 {
		n := min(64, width-at)
		var word uint64
		word, carry = bits.Add64((p.get(n)^-negative)&(1<<uint(n)-1), 0, carry)
		if word != 0 {
			high, next, rest, place = word, previous, earlier, at
		}
		previous, earlier = word, earlier|previous
	}
	shift := uint(bits.LeadingZeros64(high))
	leading := high<<shift | next>>(64-shift) | min(1, next<<shift|rest)
	x := math.Ldexp(float64(leading), low+place-int(shift))
	if negative == 1 {
		return -x
	}
	return x
}
