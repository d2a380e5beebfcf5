package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/klauspost/compress/zip"
)

// As returns the layout of the same tensors in a format, or the reason why that cannot hold them.
// The empty format stands for the layout's own.
func (l *Layout) As(format Format) (*Layout, error) {
	if format == "" || format == l.Format {
		return l, nil
	}
	refuse := func(reason error) (*Layout, error) {
		return nil, fmt.Errorf("%w: name a %s file instead", reason, l.Format)
	}
	if format == NPY && len(l.Tensors) != 1 {
		return refuse(fmt.Errorf("a .npy file holds one array, and there are %d", len(l.Tensors)))
	}
	other := &Layout{Format: format, Tensors: slices.Clone(l.Tensors)}
	for i := range other.Tensors {
		switch t := &other.Tensors[i]; {
		case format == Safetensors && t.Type.safetensors == "", l.Format == Safetensors && t.Type.numpy == "":
			return refuse(t.About(fmt.Errorf("%s has no type %s", format, t.Type.Name)))
		case format == Safetensors && (t.BigEndian || t.fortranOrder):
			return refuse(t.About(errors.New(".safetensors has no big-endian values, and no Fortran order")))
		case format == Safetensors && (t.Name == metadataKey || !utf8.ValidString(t.Name)):
			return refuse(t.About(errors.New(".safetensors does not allow this name")))
		case format == Safetensors:
			t.npyHeader = nil
		case l.Format == Safetensors:
			t.member, t.npyHeader = t.Name+string(NPY), t.newNPYHeader()
		}
	}
	if format == Safetensors {
		other.jsonHeader = newSafetensorsHeader(other.Tensors)
	}
	return other, nil
}

// Writer writes a file of a given layout. Call Next before each tensor's values, and Close after the last.
type Writer struct {
	// Writer takes the values of the current tensor.
	io.Writer
	tensors []Tensor
	archive *zip.Writer
}

// NewWriter starts a file.
func NewWriter(w io.Writer, l *Layout) (*Writer, error) {
	file := &Writer{Writer: w, tensors: l.Tensors}
	switch l.Format {
	case NPZ:
		file.archive = zip.NewWriter(w)
	case Safetensors:
		_, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(l.jsonHeader))), l.jsonHeader...))
		return file, err
	}
	return file, nil
}

// Next starts the next tensor. Members of an archive are not deflated, as with numpy.savez.
func (w *Writer) Next() (err error) {
	t := w.tensors[0]
	if w.tensors = w.tensors[1:]; w.archive != nil {
		const firstDate = 1<<5 | 1 // 1 January 1980
		if w.Writer, err = w.archive.CreateHeader(&zip.FileHeader{Name: t.member, ModifiedDate: firstDate}); err != nil {
			return t.About(err)
		}
	}
	_, err = w.Write(t.npyHeader)
	return err
}

// Close ends the file.
func (w *Writer) Close() error {
	if w.archive != nil {
		return w.archive.Close()
	}
	return nil
}

// storedFormats gives each format its number in a stored layout.
var storedFormats = []Format{Safetensors, NPZ, NPY}

// MarshalBinary returns the format's number and the headers as they were read. For NumPy's formats, each
// header follows the length of its member's name, that name, and the member's size. Numbers are uvarints.
func (l *Layout) MarshalBinary() ([]byte, error) {
	b := []byte{byte(slices.Index(storedFormats, l.Format))}
	if l.Format == Safetensors {
		return append(b, l.jsonHeader...), nil
	}
	for _, t := range l.Tensors {
		b = append(binary.AppendUvarint(b, uint64(len(t.member))), t.member...)
		b = append(binary.AppendUvarint(b, uint64(t.Size)+uint64(len(t.npyHeader))), t.npyHeader...)
	}
	return b, nil
}

// UnmarshalBinary reads what MarshalBinary wrote, with the checks that a file gets.
func (l *Layout) UnmarshalBinary(b []byte) (err error) {
	damaged := damagedf("its list of tensors is damaged")
	if len(b) == 0 || int(b[0]) >= len(storedFormats) {
		return damaged
	}
	if *l = (Layout{Format: storedFormats[b[0]]}); l.Format == Safetensors {
		*l, _, err = parseSafetensors(b[1:])
		return err
	}
	for r, total := bytes.NewBuffer(b[1:]), uint64(0); r.Len() > 0; {
		length, errLength := binary.ReadUvarint(r)
		name := string(r.Next(int(min(length, uint64(r.Len())))))
		size, errSize := binary.ReadUvarint(r)
		if errLength != nil || errSize != nil || size > maxBytes-total || len(l.Tensors) == maxTensors {
			return damaged
		}
		t, err := readMember(name, r, int64(size))
		if err != nil {
			return err
		}
		l.Tensors, total = append(l.Tensors, t), total+size
	}
	if l.Format == NPY && len(l.Tensors) != 1 {
		return damaged
	}
	return nil
}
