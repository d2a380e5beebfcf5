package cli

import (
	"archive/zip"
	"bytes"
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
			"model.npz":  npzFile(map[string]any{"dense.weight": x, "norm.weight": vectors.Narrow(x[:500]), "steps": []int32{1, 2}}),
			"masked.npz": npzFile(map[string]any{"weight": x, "mask": []float64{0, math.Inf(-1)}}),
		} {
			ts.Check(os.WriteFile(ts.MkAbs(name), file, 0o644))
		}
	}
}
