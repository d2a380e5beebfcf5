// Package tensorfile reads and writes files of named arrays: safetensors, and NumPy's .npz and .npy.
//
// Only headers are held in memory. The values are streamed as the bytes that they are in the file.
package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"
)

// Format is a kind of file, named by its extension.
type Format string

// The formats.
const (
	NPY         Format = ".npy"
	NPZ         Format = ".npz"
	Safetensors Format = ".safetensors"
)

// FormatOf returns the format that a path's extension names, or "" if it names none.
func FormatOf(path string) Format {
	if f := Format(strings.ToLower(filepath.Ext(path))); f == NPY || f == NPZ || f == Safetensors {
		return f
	}
	return ""
}

const (
	// MaxHeader is the most bytes in a file's headers. It is the limit of the safetensors library.
	MaxHeader = 100_000_000
	// maxTensors is several times the number in the largest published models.
	maxTensors = 1 << 19
	// maxBytes, a pebibyte, bounds the size of the tensors so that sums of sizes cannot overflow.
	maxBytes = 1 << 50
)

var errTooMany = fmt.Errorf("it has more than %d tensors, which is the limit: split the file", maxTensors)

// damagedf words the error for a file that breaks its format.
func damagedf(format string, args ...any) error {
	return fmt.Errorf(format+": copy or save it again", args...)
}

// Tensor describes one array.
type Tensor struct {
	Name  string
	Type  Type
	Shape []int64
	// Size is the number of bytes in the values.
	Size      int64
	BigEndian bool

	// These are set for NumPy's formats. The header is nil for a member of an archive that is no array.
	member       string
	npyHeader    []byte
	fortranOrder bool
}

// Values returns the number of values.
func (t *Tensor) Values() int64 {
	n := int64(1)
	for _, extent := range t.Shape {
		n *= extent
	}
	return n
}

// checkSize checks the shape, and that it accounts for the bytes if the type's width is known.
func (t *Tensor) checkSize() error {
	count := 1.0
	for _, extent := range t.Shape {
		if extent < 0 {
			return damagedf("its shape has the extent %d", extent)
		}
		count = math.Min(count*float64(extent), math.MaxInt64)
	}
	if bits := float64(t.Type.bits); count > maxBytes || (bits > 0 && count*bits != 8*float64(t.Size)) {
		return damagedf("it should hold %.0f values, but has %d bytes for them", count, t.Size)
	}
	return nil
}

// Layout is all of a file but its values. The tensors are in the order of their values.
type Layout struct {
	Format  Format
	Tensors []Tensor
	// jsonHeader is the header of a safetensors file, with its metadata.
	jsonHeader []byte
}

// File is a file that is open for reading.
type File struct {
	Layout
	// Open returns a reader of the values of tensor i. A checksum is checked when the reader reaches its end.
	Open func(i int) (io.ReadCloser, error)
}

// Read reads and checks the headers of a file of this size. The contents decide the format. If they are of
// none, the path's extension decides which error is given.
func Read(r io.ReaderAt, size int64, path string) (*File, error) {
	var start [9]byte
	if _, err := r.ReadAt(start[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	format := FormatOf(path)
	switch {
	case bytes.HasPrefix(start[:], []byte(npyMagic)):
		format = NPY
	case start[7] == 0 && start[8] == '{':
		format = Safetensors
	case bytes.HasPrefix(start[:], []byte("PK\x03\x04")):
		format = NPZ
	}
	switch format {
	case Safetensors:
		return readSafetensors(r, size)
	case NPZ:
		return readNPZ(r, size)
	case NPY:
		return readNPY(r, size, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	}
	return nil, errors.New("it is not a whole .npy file, nor .npz or .safetensors: write one with numpy.save")
}

// contiguous returns a file whose tensors' values follow one another from an offset on.
func contiguous(l Layout, r io.ReaderAt, offset int64) *File {
	starts := make([]int64, len(l.Tensors))
	for i, t := range l.Tensors {
		starts[i] = offset
		offset += t.Size
	}
	return &File{l, func(i int) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(r, starts[i], l.Tensors[i].Size)), nil
	}}
}

// About puts the tensor's name in front of an error.
func (t *Tensor) About(err error) error { return fmt.Errorf("tensor %.200q: %w", t.Name, err) }
