// Package cursor takes apart bytes that cannot be trusted, such as a file or a packet.
package cursor

import (
	"encoding/binary"
	"errors"
	"fmt"
)

var errShort = errors.New("it is cut short")

// A Cursor reads varints and fields from the front of Rest. Its first fault sets Err and empties Rest,
// and it returns only zeros from then on, so a caller may read a whole record and check Err once.
type Cursor struct {
	Rest []byte
	Err  error
}

// Fail records a fault, unless there was one before.
func (c *Cursor) Fail(err error) {
	if c.Err == nil {
		c.Err = err
	}
	c.Rest = nil
}

// Take returns the next n bytes, without copying them, or nil if there are not so many.
func (c *Cursor) Take(n int) []byte {
	if n < 0 || n > len(c.Rest) {
		c.Fail(errShort)
		return nil
	}
	taken := c.Rest[:n:n]
	c.Rest = c.Rest[n:]
	return taken
}

// Uvarint reads a varint.
func (c *Cursor) Uvarint() uint64 {
	x, size := binary.Uvarint(c.Rest)
	if size <= 0 {
		c.Fail(errShort)
		return 0
	}
	c.Rest = c.Rest[size:]
	return x
}

// Below reads a varint that must be less than limit.
func (c *Cursor) Below(limit uint64) uint64 {
	x := c.Uvarint()
	if x >= limit {
		c.Fail(fmt.Errorf("a number is %d, where it must be below %d", x, limit))
		return 0
	}
	return x
}

// Count reads a varint that must be at most limit, which is not negative.
func (c *Cursor) Count(limit int) int { return int(c.Below(uint64(limit) + 1)) }

// Field reads what [AppendField] wrote.
func (c *Cursor) Field() []byte {
	n := c.Uvarint()
	return c.Take(int(min(n, uint64(len(c.Rest))+1)))
}

// AppendField appends a field's length, as a varint, and then its bytes.
func AppendField(b, field []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}
