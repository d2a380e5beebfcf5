package tensorfile

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// The safetensors library 0.8 and numpy.savez_compressed wrote these. Each float tensor with values has six, in two rows.
var (
	samples   = []string{"testdata/library.safetensors", "testdata/numpy.npz"}
	sixValues = []float64{-0.5, -0.25, 0, 0.25, 0.5, 0.75}
)

func contentsOf(t testing.TB, path string) []byte {
	contents, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

// readAll returns a file's layout, and the values of each tensor by name.
func readAll(contents []byte, path string) (*Layout, map[string][]byte, error) {
	f, err := Read(bytes.NewReader(contents), int64(len(contents)), path)
	if err != nil {
		return nil, nil, err
	}
	values := map[string][]byte{}
	for i, t := range f.Tensors {
		r, err := f.Open(i)
		if err == nil {
			values[t.Name], err = io.ReadAll(r)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return &f.Layout, values, nil
}

func writeAll(t *testing.T, l *Layout, values map[string][]byte) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file, l)
	for _, tensor := range l.Tensors {
		if err == nil {
			err = w.Next()
		}
		_, _ = w.Write(values[tensor.Name])
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func checkFloats[T Float](t *testing.T, tensor *Tensor, raw []byte) {
	x, back := make([]T, 6), make([]byte, len(raw))
	Load(tensor, x, raw)
	Store(tensor, back, x)
	if !slices.EqualFunc(x, sixValues, func(a T, b float64) bool { return float64(a) == b }) || !bytes.Equal(back, raw) {
		t.Errorf("%s holds %v, and is stored as %x in place of %x", tensor.Name, x, back, raw)
	}
}

func TestFilesOfOtherProgramsAreRead(t *testing.T) {
	want := map[string]string{
		"half": "float16", "brain": "bfloat16", "single": "float32", "double": "float64", "steps": "int64", "empty": "float32",
		"big": "float32", "bighalf": "float16", "text": "<U2", "record": "record", "fortran": "int64",
	}
	for i, path := range samples {
		l, values, err := readAll(contentsOf(t, path), "no extension")
		if err != nil || len(l.Tensors) != []int{6, 11}[i] {
			t.Fatalf("%s: %+v (error: %v)", path, l, err)
		}
		for _, tensor := range l.Tensors {
			switch {
			case tensor.Type.Name != want[tensor.Name]:
				t.Errorf("%s has type %s", tensor.Name, tensor.Type.Name)
			case tensor.Type == Float64:
				checkFloats[float64](t, &tensor, values[tensor.Name])
			case tensor.Type.IsFloat() && tensor.Name != "empty":
				checkFloats[float32](t, &tensor, values[tensor.Name])
			}
		}
		var again Layout
		if stored, _ := l.MarshalBinary(); again.UnmarshalBinary(stored) != nil || !reflect.DeepEqual(&again, l) {
			t.Errorf("%s: the stored layout comes back as %+v", path, again)
		}
		if written := writeAll(t, l, values); l.Format == Safetensors && !bytes.Equal(written, contentsOf(t, path)) {
			t.Errorf("%s is not written back as it was", path)
		}
	}
}

func TestFormatsConvertOrRefuse(t *testing.T) {
	l, values, _ := readAll(contentsOf(t, samples[1]), "")
	if _, err := l.As(Safetensors); err == nil || !strings.Contains(err.Error(), "big-endian") {
		t.Errorf("big-endian values gave error %v", err)
	}
	l.Tensors = slices.DeleteFunc(l.Tensors[:6], func(t Tensor) bool { return t.Type == BFloat16 })
	first := slices.Clone(l.Tensors)
	for _, format := range []Format{Safetensors, NPZ} {
		other, err := l.As(format)
		if err != nil {
			t.Fatal(err)
		}
		var got map[string][]byte
		if l, got, err = readAll(writeAll(t, other, values), ""); err != nil || l.Format != format {
			t.Fatalf("%s is not read back (error: %v)", format, err)
		}
		for _, want := range first {
			tensor := l.Tensors[slices.IndexFunc(l.Tensors, func(t Tensor) bool { return t.Name == want.Name })]
			if tensor.Type != want.Type || !slices.Equal(tensor.Shape, want.Shape) || !bytes.Equal(got[want.Name], values[want.Name]) {
				t.Errorf("in %s, %s became %+v", format, want.Name, tensor)
			}
		}
	}
	l, _, _ = readAll(contentsOf(t, samples[0]), "")
	for format, want := range map[Format]string{NPZ: "no type bfloat16", NPY: "holds one array"} {
		if _, err := l.As(format); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave error %v, want %q", format, err, want)
		}
	}
}

func safetensorsFile(header string, values int) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), make([]byte, values))
}

func TestDamageIsNamed(t *testing.T) {
	const a = `"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}`
	changed := func(old, text string) []byte { return safetensorsFile("{"+strings.Replace(a, old, text, 1)+"}", 8) }
	archive := contentsOf(t, samples[1])
	for want, file := range map[string][]byte{
		"too short":                    {1, 2},
		"and the limit is 100000000":   bytes.Repeat([]byte{0xff}, 20),
		"but the whole file has 20":    safetensorsFile("{"+a+"}", 8)[:20],
		"not a JSON object":            safetensorsFile("{"+a, 8),
		"8 bytes of values, but 7":     safetensorsFile("{"+a+"}", 7),
		"does not map text to text":    safetensorsFile(`{"__metadata__":[1],`+a+"}", 8),
		"two entries named":            safetensorsFile("{"+a+","+a+"}", 8),
		"those before it end at 8":     safetensorsFile("{"+a+`,"b`+a[2:]+"}", 16),
		"unknown dtype":                changed("F32", "F33"),
		"should hold 3 values":         changed("[2]", "[3]"),
		"the extent -2":                changed("[2]", "[-2,-1]"),
		"has 8 bytes for them":         changed("[2]", "[4611686018427387904,4611686018427387904,2]"),
		"bytes from 8 to 0":            changed("0,8", "8,0"),
		"not a dtype, a shape and two": changed("[2]", "[2.5]"),
		"not a whole .npz file":        archive[:len(archive)/2],
		"and the limit is 1048576":     []byte(npyMagic + "\x02\x00\xff\xff\xff\xff{}"),
	} {
		if _, _, err := readAll(file, "x.safetensors"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, path := range samples {
		f.Add(contentsOf(f, path))
	}
	f.Add(append((&Tensor{Type: Float32, Shape: []int64{1, 2}}).newNPYHeader(), make([]byte, 8)...))
	f.Fuzz(func(t *testing.T, file []byte) {
		l, values, err := readAll(file, "x.safetensors")
		if err != nil {
			return
		}
		for _, tensor := range l.Tensors {
			if size := int64(len(values[tensor.Name])); size != tensor.Size || (tensor.Type.IsFloat() && size != tensor.Values()*int64(tensor.Type.Bytes())) {
				t.Errorf("%d bytes were accepted for %+v", size, tensor)
			}
		}
	})
}

func FuzzUnmarshalLayout(f *testing.F) {
	for _, path := range samples {
		l, _, _ := readAll(contentsOf(f, path), "")
		stored, _ := l.MarshalBinary()
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		var l Layout
		if l.UnmarshalBinary(stored) != nil {
			return
		}
		for _, tensor := range l.Tensors {
			if err := tensor.checkSize(); err != nil || tensor.Size < 0 {
				t.Errorf("%+v was accepted (error: %v)", tensor, err)
			}
		}
	})
}
