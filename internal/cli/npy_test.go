package cli

import (
	"bytes"
	"os"
	"testing"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/laconic-ml/laconic/internal/vectors"
)

func npyFile(values any) []byte {
	var file bytes.Buffer
	_ = npy.Write(&file, values)
	return file.Bytes()
}

// The script command "vectors" writes the NumPy files that codec.txtar uses.
func init() {
	scriptCommands["vectors"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		x := vectors.Gaussian.Draw(20000, 1)
		for name, file := range map[string][]byte{
			"wide.npy": npyFile(x), "narrow.npy": npyFile(vectors.Narrow(x)), "cut.npy": npyFile(x)[:1000],
			"integers.npy": npyFile([]int32{1, 2}), "infinite.npy": npyFile(vectors.Narrow([]float64{1, 1e300})),
		} {
			ts.Check(os.WriteFile(ts.MkAbs(name), file, 0o644))
		}
	}
}

func FuzzParseFloatArray(f *testing.F) {
	f.Add(npyFile([]float32{1, 2, 3}))
	f.Add(npyFile([][2]float64{{1, 2}, {3, 4}}))
	f.Fuzz(func(t *testing.T, file []byte) {
		if array, err := parseFloatArray(file); err == nil && len(array.values)%array.size != 0 {
			t.Errorf("%d bytes were accepted as values of %d", len(array.values), array.size)
		}
	})
}
