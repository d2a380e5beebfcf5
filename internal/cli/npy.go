package cli

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/laconic-ml/laconic/internal/atomicfile"
)

// A floatArray is a NumPy file of float32 or float64 values, in any shape.
type floatArray struct {
	header, values []byte
	order          binary.ByteOrder
	// size is the number of bytes in a value.
	size int
}

func parseFloatArray(file []byte) (array floatArray, err error) {
	notNumPy := errors.New("it is not a whole .npy file: write one with numpy.save")
	// The library trusts the header: it allocates what that asks for, and panics if it is malformed.
	if len(file) < 12 || file[6] > 1 && int64(binary.LittleEndian.Uint32(file[8:])) > int64(len(file)) {
		return array, notNumPy
	}
	defer func() {
		if recover() != nil {
			err = notNumPy
		}
	}()
	rest := bytes.NewReader(file)
	reader, err := npy.NewReader(rest)
	if err != nil {
		return array, notNumPy
	}
	array = floatArray{header: file[:len(file)-rest.Len()], values: file[len(file)-rest.Len():], order: binary.LittleEndian}
	switch kind := strings.Trim(reader.Header.Descr.Type, "'"); kind {
	case "<f4", "<f8", ">f4", ">f8":
		if array.size = int(kind[2] - '0'); kind[0] == '>' {
			array.order = binary.BigEndian
		}
	default:
		return array, fmt.Errorf("it holds values of type %q, not float32 or float64: save x.astype(\"float32\")", kind)
	}
	count := 1.0
	for _, extent := range reader.Header.Descr.Shape {
		count *= float64(extent)
	}
	if count*float64(array.size) != float64(len(array.values)) {
		return array, fmt.Errorf("it should hold %.0f values, but has %d bytes for them: copy or save it again", count, len(array.values))
	}
	return array, nil
}

// saveWith writes a file of the same shape and type, with other values.
func (a floatArray) saveWith(path string, values any) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		if _, err := w.Write(a.header); err != nil {
			return err
		}
		return binary.Write(w, a.order, values)
	})
}
