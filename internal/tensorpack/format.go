// Package tensorpack compresses a file of tensors under one budget, in bounded memory and on all cores.
//
// A packed file is
//
//	magic     4 bytes
//	version   1 byte
//	seed      uvarint; chunk i has the key codec.Key(seed, i)
//	layout    a uvarint length, and the tensor file's headers, deflated
//	checksum  4 bytes, CRC-32 of all the above
//	records   one for each chunk of each tensor, in order
//	checksum  4 bytes, CRC-32 of the records
//
// A record starts with a uvarint. If that is 0, the chunk's own bytes follow. Otherwise its low three bits say
// which parts the body has, and its other bits give the body's length. The chunk is the sum of the parts.
package tensorpack

import (
	"bufio"
	"bytes"
	"compress/flate"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/bits"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/tensorfile"
)

const (
	// Magic starts a packed file. No message of package codec starts so, since the first byte has its top bit set.
	Magic   = "\x89LCT"
	version = 1

	checksumBytes = 4
	centreBytes   = 8
	lengthBytes   = 4
	kindBits      = 3
	// maxLayout has room for the longest headers, and as much again for the names of an archive's members.
	maxLayout = 2 * tensorfile.MaxHeader
)

// verbatimRecord starts a record that holds the chunk's own bytes.
const verbatimRecord = 0

// The parts of any other record. The body has them in the reverse of this order.
const (
	// hasMessage is always set. The body ends with a bare message of package codec, which is empty for zeros.
	hasMessage = 1 << iota
	// hasCoarse stands for a uint32 length and another message. Two give a value more bits than one can.
	// Its key is codec.Key of the chunk's key and 0.
	hasCoarse
	// hasCentre stands for a float64, which is added to every value.
	hasCentre
)

var errDamaged = errors.New("the packed file is cut short or corrupt: copy it again")

func uvarintLength(v uint64) int { return (bits.Len64(v|1) + 6) / 7 }

func appendHeader(dst []byte, l *tensorfile.Layout, seed uint64) ([]byte, error) {
	layout, err := l.MarshalBinary()
	if err != nil {
		return nil, err
	}
	if len(layout) > maxLayout {
		return nil, fmt.Errorf("its names and headers take more than %d bytes, which is the limit: split the file", maxLayout)
	}
	// Neither the level nor a buffer can fail.
	var deflated bytes.Buffer
	w, _ := flate.NewWriter(&deflated, flate.DefaultCompression)
	_, _ = w.Write(layout)
	_ = w.Close()
	dst = binary.AppendUvarint(append(append(dst, Magic...), version), seed)
	dst = append(binary.AppendUvarint(dst, uint64(deflated.Len())), deflated.Bytes()...)
	return binary.LittleEndian.AppendUint32(dst, crc32.ChecksumIEEE(dst)), nil
}

// Reader reads a packed file.
type Reader struct {
	// Layout is that of the file that was packed.
	tensorfile.Layout
	source   *bufio.Reader
	seed     uint64
	checksum uint32
}

// ReadByte implements [io.ByteReader], for uvarints.
func (r *Reader) ReadByte() (byte, error) {
	var b [1]byte
	err := r.fill(b[:])
	return b[0], err
}

// fill reads all of b, and adds it to the checksum.
func (r *Reader) fill(b []byte) error {
	_, err := io.ReadFull(r.source, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errDamaged
	}
	r.checksum = crc32.Update(r.checksum, crc32.IEEETable, b)
	return err
}

// verify reads the checksum of what has been read since the last one.
func (r *Reader) verify() error {
	var stored [checksumBytes]byte
	want := r.checksum
	if err := r.fill(stored[:]); err != nil {
		return err
	}
	if r.checksum = 0; binary.LittleEndian.Uint32(stored[:]) != want {
		return errDamaged
	}
	return nil
}

// NewReader reads the header of a packed file of this size.
func NewReader(source io.Reader, size int64) (*Reader, error) {
	r, start := &Reader{source: bufio.NewReader(source)}, make([]byte, len(Magic)+1)
	if err := r.fill(start); err != nil {
		return nil, err
	}
	if string(start[:len(Magic)]) != Magic {
		return nil, errDamaged
	}
	if start[len(Magic)] != version {
		return nil, fmt.Errorf("it is corrupt, or in version %d of the format, which needs a later release", start[len(Magic)])
	}
	seed, errSeed := binary.ReadUvarint(r)
	length, errLength := binary.ReadUvarint(r)
	if errSeed != nil || errLength != nil || length > uint64(min(size, maxLayout)) {
		return nil, errDamaged
	}
	deflated := make([]byte, length)
	if err := r.fill(deflated); err != nil {
		return nil, err
	}
	if err := r.verify(); err != nil {
		return nil, err
	}
	layout, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(deflated)), maxLayout+1))
	if err != nil || len(layout) > maxLayout {
		return nil, errDamaged
	}
	r.seed = seed
	return r, r.UnmarshalBinary(layout)
}

// Unpack writes the tensors to a file, and closes it. Damage may be found only after much has been written.
func (r *Reader) Unpack(ctx context.Context, file *tensorfile.Writer) error {
	err := stream(ctx, &r.Layout, r.readRecord, func(c *chunk) error {
		switch {
		case c.kind == verbatimRecord:
			return nil
		case c.tensor.Type == tensorfile.Float64:
			return decode(c, &c.wide, r.seed)
		}
		return decode(c, &c.narrow, r.seed)
	}, valuesTo(file))
	if err == nil {
		err = r.verify()
	}
	if err != nil {
		return err
	}
	if _, err := r.source.ReadByte(); !errors.Is(err, io.EOF) {
		return errDamaged
	}
	return file.Close()
}

// readRecord reads a chunk's raw values if they are stored verbatim, and otherwise the body of its record.
func (r *Reader) readRecord(c *chunk) error {
	start, err := binary.ReadUvarint(r)
	length := start >> kindBits
	resize(&c.raw, c.size)
	switch c.kind = start % (1 << kindBits); {
	case err == nil && start == verbatimRecord:
		return r.fill(c.raw)
	case err != nil, c.kind&hasMessage == 0, !c.tensor.Type.IsFloat(), length > uint64(2*c.size+centreBytes):
		return errDamaged
	}
	return r.fill(resize(&c.body, int(length)))
}

func decode[T codec.Float](c *chunk, scratch *scratch[T], seed uint64) error {
	body, centre, key := c.body, 0.0, codec.Key(seed, uint64(c.number))
	if c.kind&hasCentre != 0 {
		if len(body) < centreBytes {
			return errDamaged
		}
		body, centre = body[centreBytes:], math.Float64frombits(binary.LittleEndian.Uint64(body))
	}
	var coarse []T
	if c.kind&hasCoarse != 0 {
		if len(body) < lengthBytes || uint64(binary.LittleEndian.Uint32(body)) > uint64(len(body)-lengthBytes) {
			return errDamaged
		}
		end := lengthBytes + int(binary.LittleEndian.Uint32(body))
		if coarse = resize(&scratch.coarse, c.values()); codec.DecodeBare(coarse, body[lengthBytes:end], codec.Key(key, 0)) != nil {
			return errDamaged
		}
		body = body[end:]
	}
	y := resize(&scratch.decoded, c.values())
	if len(body) == 0 {
		clear(y)
	} else if codec.DecodeBare(y, body, key) != nil {
		return errDamaged
	}
	assemble(c, y, coarse, centre)
	return nil
}

// assemble adds the other parts of a record to y, and stores the sum as the chunk's raw values.
func assemble[T codec.Float](c *chunk, y, coarse []T, centre float64) {
	for i, v := range coarse {
		// A sum that overflows is left at its coarse part.
		if y[i] += v; y[i]-y[i] != 0 {
			y[i] = v
		}
	}
	shift(y, centre)
	tensorfile.Store(c.tensor, c.raw, y)
}
