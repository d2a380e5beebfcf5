// Package coder holds the lossless coders under the codecs: a bit stream, a range coder, and two
// codes for sequences of integers. All of it is integer arithmetic, so it is the same on every platform.
package coder

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// ErrCorrupt reports bytes that no encoder wrote.
var ErrCorrupt = errors.New("the message is cut short or corrupt")

// maxWidth is the most bits that one call writes or reads.
const maxWidth = 56

// BitWriter appends fields to Bytes, lowest bit first.
type BitWriter struct {
	Bytes   []byte
	pending uint64
	count   uint
}

// Write appends v, which must fit in width bits, 56 at most.
func (w *BitWriter) Write(v uint64, width uint) {
	w.pending |= v << (w.count & 63)
	w.count += width
	end := len(w.Bytes) + int(w.count>>3)
	w.Bytes = binary.LittleEndian.AppendUint64(w.Bytes, w.pending)[:end]
	w.pending >>= w.count & 56
	w.count &= 7
}

// WriteUnary appends n zeros and a one.
func (w *BitWriter) WriteUnary(n uint64) {
	for ; n >= maxWidth; n -= maxWidth {
		w.Write(0, maxWidth)
	}
	w.Write(1<<n, uint(n)+1)
}

// WriteGamma appends the Elias gamma code of v, which is at least 1.
func (w *BitWriter) WriteGamma(v uint32) {
	width := uint(bits.Len32(v)) - 1
	w.WriteUnary(uint64(width))
	w.Write(uint64(v)&^(1<<width), width)
}

// GammaLength returns the number of bits that WriteGamma writes.
func GammaLength(v uint32) int { return 2*bits.Len32(v) - 1 }

// WriteCodes appends fields of the same width, 4 bits at most.
func (w *BitWriter) WriteCodes(codes []uint8, width uint) {
	if width == 4 && w.count == 0 {
		start, n := len(w.Bytes), len(codes)/2
		w.Bytes = slices.Grow(w.Bytes, n)[:start+n]
		kernel.PackNibbles(w.Bytes[start:], codes)
		codes = codes[2*n:]
	}
	for ; len(codes) >= 8; codes = codes[8:] {
		v := binary.LittleEndian.Uint64(codes)
		v = v&0x00ff00ff00ff00ff | v&0xff00ff00ff00ff00>>((8-width)&63)
		v = v&0x0000ffff0000ffff | v&0xffff0000ffff0000>>((16-2*width)&63)
		w.Write(v&0xffffffff|v>>32<<(4*width&63), 8*width)
	}
	for _, code := range codes {
		w.Write(uint64(code), width)
	}
}

// Close fills the last byte with zeros and returns Bytes.
func (w *BitWriter) Close() []byte {
	w.Write(0, -w.count&7)
	return w.Bytes
}

// BitReader reads what a [BitWriter] wrote. Past the end it reads zeros, and Close then fails.
type BitReader struct {
	Bytes    []byte
	position uint64
}

// peek returns at least the next 56 bits.
func (r *BitReader) peek() uint64 {
	return binary.LittleEndian.Uint64(window(r.Bytes, r.position>>3)) >> (r.position & 7)
}

// window returns at least eight bytes from b[at:], with zeros past the end.
func window(b []byte, at uint64) []byte {
	if at+8 <= uint64(len(b)) {
		return b[at:]
	}
	var padded [8]byte
	copy(padded[:], b[min(at, uint64(len(b))):])
	return padded[:]
}

// Read returns a field of width bits, 56 at most.
func (r *BitReader) Read(width uint) uint64 {
	v := r.peek() & (1<<(width&63) - 1)
	r.position += uint64(width)
	return v
}

// Skip moves past n bits, and returns the place of the first.
func (r *BitReader) Skip(n int) int {
	r.position += uint64(n)
	return int(r.position) - n
}

// ReadUnary returns the number of zeros before the next one.
func (r *BitReader) ReadUnary() uint64 {
	for n := uint64(0); ; n += maxWidth {
		zeros := uint64(bits.TrailingZeros64(r.peek()))
		if zeros < maxWidth {
			r.position += zeros + 1
			return n + zeros
		}
		if r.position += maxWidth; r.position > 8*uint64(len(r.Bytes)) {
			return n
		}
	}
}

// ReadGamma returns the number that WriteGamma wrote. It is at least 1.
func (r *BitReader) ReadGamma() uint32 {
	width := uint(min(r.ReadUnary(), 31))
	return uint32(1<<width | r.Read(width))
}

// Close checks that the fields read fill Bytes exactly.
func (r *BitReader) Close() error {
	if (r.position+7)/8 != uint64(len(r.Bytes)) {
		return ErrCorrupt
	}
	return nil
}

// Uvarint splits a number, which may not exceed limit, from the front of b.
func Uvarint(b []byte, limit int) (v int, rest []byte, err error) {
	u, n := binary.Uvarint(b)
	if n <= 0 || limit < 0 || u > uint64(limit) {
		return 0, nil, ErrCorrupt
	}
	return int(u), b[n:], nil
}

// AppendSection appends part with its length before it.
func AppendSection(dst, part []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

// Section splits what AppendSection wrote from the front of b.
func Section(b []byte) (part, rest []byte, err error) {
	n, rest, err := Uvarint(b, len(b))
	if err != nil || n > len(rest) {
		return nil, nil, ErrCorrupt
	}
	return rest[:n], rest[n:], nil
}
