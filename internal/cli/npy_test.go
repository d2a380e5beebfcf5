package cli

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/laconic-ml/laconic/internal/vectors"
)

func npyFile(values any) []byte {
	var file bytes.Buffer
	_ = npy.Write(&file, values)
	return file.Bytes()
}

// fortranFile holds numpy.asfortranarray(numpy.arange(12.0).reshape(2, 3, 2)).
func fortranFile() []byte {
	header := fmt.Sprintf("%-117s\n", "{'descr': '<f8', 'fortran_order': True, 'shape': (2, 3, 2), }")
	file, _ := binary.Append([]byte("\x93NUMPY\x01\x00\x76\x00"+header), binary.LittleEndian, []float64{0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11})
	return file
}

func npzFile(arrays map[string]any) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		member, _ := archive.Create(name + ".npy")
		_, _ = member.Write(npyFile(arrays[name]))
	}
	_ = archive.Close()
	return file.Bytes()
}

// The script command "vectors" writes the NumPy files that codec.txtar uses.
func init() {
	scriptCommands["vectors"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		x := vectors.Gaussian.Draw(20000, 1)
		for name, file := range map[string][]byte{
			"wide.npy": npyFile(x), "narrow.npy": npyFile(vectors.Narrow(x)), "cut.npy": npyFile(x)[:1000],
			"integers.npy": npyFile([]int32{1, 2}), "infinite.npy": npyFile(vectors.Narrow([]float64{1, 1e300})),
			"fortran.npy": fortranFile(), "counting.npy": npyFile([]float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}),
			"model.npz":  npzFile(map[string]any{"dense.weight": x, "norm.weight": vectors.Narrow(x[:500]), "steps": []int32{1, 2}}),
			"masked.npz": npzFile(map[string]any{"weight": x, "mask": []float64{0, math.Inf(-1)}}),
		} {
			ts.Check(os.WriteFile(ts.MkAbs(name), file, 0o644))
		}
	}
}
