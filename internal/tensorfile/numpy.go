package tensorfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zip"
	"github.com/laconic-ml/laconic/internal/lazy"
)

// A .npy file is the magic, two bytes of version, the length of the header's text, that text, and the values.
// The length takes 2 bytes in version 1, and 4 in versions 2 and 3. The text is a Python dictionary.
// A .npz file is a zip archive of .npy files. The documentation of numpy.lib.format describes both.
const (
	npyMagic = "\x93NUMPY"
	// maxNPYHeader is about a hundred times what numpy.load accepts by default.
	maxNPYHeader = 1 << 20
)

var (
	errNotNPY = errors.New("it is not a whole .npy file: write one with numpy.save")

	descrEntry = lazy.Regexp(`['"]descr['"]\s*:\s*(?:['"]([^'"]{1,64})['"]|(\[))`)
	orderEntry = lazy.Regexp(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry = lazy.Regexp(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

// readNPYHeader describes the array in a .npy file of this size, and leaves r at its values.
func (t *Tensor) readNPYHeader(r io.Reader, size int64) error {
	// Any header is longer than the longest form of its start.
	header := make([]byte, 12)
	if _, err := io.ReadFull(r, header); err != nil || string(header[:6]) != npyMagic || header[6] < 1 || header[6] > 3 {
		return errNotNPY
	}
	length := 10 + int64(binary.LittleEndian.Uint16(header[8:]))
	if header[6] > 1 {
		length = 12 + int64(binary.LittleEndian.Uint32(header[8:]))
	}
	if length > maxNPYHeader {
		return damagedf("its header claims %d bytes, and the limit is %d", length, maxNPYHeader)
	}
	if length < 12 || length > size {
		return errNotNPY
	}
	header = append(header, make([]byte, length-12)...)
	if _, err := io.ReadFull(r, header[12:]); err != nil {
		return errNotNPY
	}
	descr, order, shape := descrEntry().FindSubmatch(header), orderEntry().FindSubmatch(header), shapeEntry().FindSubmatch(header)
	if descr == nil || order == nil || shape == nil {
		return damagedf("its header lacks the type, the order or the shape")
	}
	t.npyHeader, t.Size, t.Shape = header, size-length, []int64{}
	t.Type, t.fortranOrder = numpyType(string(descr[1])+string(descr[2])), string(order[1]) == "True"
	t.BigEndian = strings.HasPrefix(string(descr[1]), ">")
	for field := range strings.FieldsSeq(strings.ReplaceAll(string(shape[1]), ",", " ")) {
		// Python 2 wrote an L after long integers.
		extent, err := strconv.ParseInt(strings.TrimSuffix(field, "L"), 10, 64)
		if err != nil {
			return damagedf("its shape has the extent %.40q", field)
		}
		t.Shape = append(t.Shape, extent)
	}
	return t.checkSize()
}

// newNPYHeader returns the header for a little-endian array in C order. The values start at a multiple of 64.
func (t *Tensor) newNPYHeader() []byte {
	var shape strings.Builder
	for _, extent := range t.Shape {
		fmt.Fprintf(&shape, "%d, ", extent)
	}
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", t.Type.numpy, shape.String())
	text += strings.Repeat(" ", 63-(10+len(text))%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text))), text...)
}

func readNPY(r io.ReaderAt, size int64, name string) (*File, error) {
	t := Tensor{Name: name, member: name + string(NPY)}
	if err := t.readNPYHeader(io.NewSectionReader(r, 0, size), size); err != nil {
		return nil, err
	}
	return contiguous(Layout{Format: NPY, Tensors: []Tensor{t}}, r, int64(len(t.npyHeader))), nil
}

// readMember describes a member of an archive. One that is no array is a string of bytes, as it is to numpy.load.
func readMember(name string, r io.Reader, size int64) (Tensor, error) {
	t := Tensor{member: name, Type: Type{Name: "bytes"}, Shape: []int64{size}, Size: size}
	var isArray bool
	if t.Name, isArray = strings.CutSuffix(name, string(NPY)); isArray {
		if err := t.readNPYHeader(r, size); err != nil {
			return t, t.About(err)
		}
	}
	return t, nil
}

func readNPZ(r io.ReaderAt, size int64) (*File, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, damagedf("it is not a whole .npz file (%w)", err)
	}
	if len(archive.File) > maxTensors {
		return nil, errTooMany
	}
	f, names, headers, stored := &File{Layout: Layout{Format: NPZ}}, map[string]bool{}, 0, uint64(0)
	for _, member := range archive.File {
		// Members that overlap could make a small archive expand without bound.
		if stored += min(member.CompressedSize64, maxBytes); stored > uint64(size) || member.UncompressedSize64 > maxBytes {
			return nil, damagedf("its members claim more bytes than it has")
		}
		contents, err := member.Open()
		if err != nil {
			return nil, damagedf("its member %.200q cannot be opened (%w)", member.Name, err)
		}
		t, err := readMember(member.Name, contents, int64(member.UncompressedSize64))
		_ = contents.Close()
		headers += len(t.npyHeader)
		switch {
		case err != nil:
			return nil, err
		case names[t.Name]:
			return nil, damagedf("it has two tensors named %.200q", t.Name)
		case headers > MaxHeader:
			return nil, fmt.Errorf("its headers take more than %d bytes, which is the limit: split the file", MaxHeader)
		}
		names[t.Name], f.Tensors = true, append(f.Tensors, t)
	}
	if headers == 0 {
		return nil, errors.New("it is a zip archive with no NumPy arrays: write one with numpy.savez, or save as .safetensors")
	}
	f.Open = func(i int) (io.ReadCloser, error) {
		contents, err := archive.File[i].Open()
		if err == nil {
			_, err = io.CopyN(io.Discard, contents, int64(len(f.Tensors[i].npyHeader)))
		}
		return contents, err
	}
	return f, nil
}
