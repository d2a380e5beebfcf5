// Package envelope wraps a stored file so that a reader can tell its kind, its version and any damage.
//
// A file is some magic text, a byte of version, the body, and a little-endian CRC-32 of all before it.
package envelope

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
)

// Format is a kind of file.
type Format struct {
	// Name is what errors call such a file.
	Name, Magic string
	// Version is the one that is written. All earlier ones are opened too.
	Version byte
	// Polynomial is that of the CRC, such as [crc32.IEEE].
	Polynomial uint32
}

// Write writes a file, whose body is whatever the function writes.
func (f Format) Write(w io.Writer, body func(io.Writer) error) error {
	sum := crc32.New(crc32.MakeTable(f.Polynomial))
	summed := io.MultiWriter(w, sum)
	if _, err := summed.Write(f.Begin()); err != nil {
		return err
	}
	if err := body(summed); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, sum.Sum32())
}

// Begin returns the start of a file that is built in memory. The caller appends the body, and calls End.
func (f Format) Begin() []byte { return append([]byte(f.Magic), f.Version) }

// End appends the checksum to all that comes before it.
func (f Format) End(content []byte) []byte {
	return binary.LittleEndian.AppendUint32(content, f.checksum(content))
}

// Open checks a file's magic, version and checksum, and returns its body.
func (f Format) Open(content []byte) ([]byte, error) {
	start, end := len(f.Magic)+1, len(content)-crc32.Size
	switch {
	case !bytes.HasPrefix(content, []byte(f.Magic)):
		return nil, fmt.Errorf("not a laconic %s", f.Name)
	case end >= start && content[start-1] > f.Version:
		return nil, fmt.Errorf("the %s has format version %d, and this laconic reads up to %d; upgrade it", f.Name, content[start-1], f.Version)
	case end < start || f.checksum(content[:end]) != binary.LittleEndian.Uint32(content[end:]):
		return nil, fmt.Errorf("the checksum does not match, so the %s is cut short or damaged", f.Name)
	}
	return content[start:end], nil
}

func (f Format) checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(f.Polynomial)) }
