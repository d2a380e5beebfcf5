package coder

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// RangeEncoder is an arithmetic coder that keeps 64 bits of its interval and writes 32 at a time.
// A stream costs less than two bytes more than its information.
type RangeEncoder struct {
	bytes      []byte
	low, width uint64
}

// NewRangeEncoder returns an encoder that appends to dst.
func NewRangeEncoder(dst []byte) RangeEncoder {
	return RangeEncoder{bytes: dst, width: math.MaxUint64}
}

// Encode writes the symbol that has the slots from start to start+size, of 2^precision.
// The precision is 24 at most.
func (e *RangeEncoder) Encode(start, size uint32, precision uint) {
	slot := e.width >> (precision & 63)
	e.raise(slot * uint64(start))
	e.width = slot * uint64(size)
	if e.width < 1<<32 {
		e.bytes = binary.BigEndian.AppendUint32(e.bytes, uint32(e.low>>32))
		e.low <<= 32
		e.width <<= 32
	}
}

// raise adds to the interval's lower end, carrying into the bytes already written.
func (e *RangeEncoder) raise(by uint64) {
	if e.low += by; e.low < by {
		for i := len(e.bytes) - 1; ; i-- {
			if e.bytes[i]++; e.bytes[i] != 0 {
				return
			}
		}
	}
}

// EncodeBits writes the lowest width bits of v as they are.
func (e *RangeEncoder) EncodeBits(v uint32, width uint) {
	for ; width > 16; width -= 16 {
		e.Encode(v&0xffff, 1, 16)
		v >>= 16
	}
	e.Encode(v&(1<<width-1), 1, width)
}

// tail returns how many bytes name a point in any interval of this width.
func tail(width uint64) int { return bits.LeadingZeros64(width)/8 + 1 }

// Close ends the stream and returns the bytes.
func (e *RangeEncoder) Close() []byte {
	n := tail(e.width)
	e.raise(1<<(64-8*n) - 1)
	return binary.BigEndian.AppendUint64(e.bytes, e.low)[:len(e.bytes)+n]
}

// RangeDecoder reads what a [RangeEncoder] wrote. Any bytes decode to some symbols.
type RangeDecoder struct {
	bytes         []byte
	position      uint64
	offset, width uint64
}

// NewRangeDecoder returns a decoder of the whole of b.
func NewRangeDecoder(b []byte) RangeDecoder {
	return RangeDecoder{bytes: b, position: 8, offset: binary.BigEndian.Uint64(window(b, 0)), width: math.MaxUint64}
}

// Slot returns one of the next symbol's slots. The caller finds the symbol and passes it to Consume.
func (d *RangeDecoder) Slot(precision uint) uint32 {
	return uint32(min(d.offset/(d.width>>(precision&63)), 1<<(precision&63)-1))
}

// Consume moves past a symbol, given as to [RangeEncoder.Encode].
func (d *RangeDecoder) Consume(start, size uint32, precision uint) {
	slot := d.width >> (precision & 63)
	d.offset -= slot * uint64(start)
	d.width = slot * uint64(size)
	if d.width < 1<<32 {
		d.offset = d.offset<<32 | uint64(binary.BigEndian.Uint32(window(d.bytes, d.position)))
		d.position += 4
		d.width <<= 32
	}
}

// DecodeBits reads what EncodeBits wrote.
func (d *RangeDecoder) DecodeBits(width uint) uint32 {
	if width > 16 {
		return d.DecodeBits(16) | d.DecodeBits(width-16)<<16
	}
	v := d.Slot(width)
	d.Consume(v, 1, width)
	return v
}

// Close checks that the symbols read account for the bytes exactly.
func (d *RangeDecoder) Close() error {
	if d.position-8+uint64(tail(d.width)) != uint64(len(d.bytes)) {
		return ErrCorrupt
	}
	return nil
}
