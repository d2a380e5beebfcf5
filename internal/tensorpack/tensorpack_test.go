package tensorpack

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/tensorfile"
	"github.com/laconic-ml/laconic/internal/vectors"
)

var update = flag.Bool("update", false, "rewrite the stored packed file")

type tensor struct {
	dtype  string
	values []float64
}

func drawn(dtype string, kind vectors.Kind, n int, scale, mean float64) tensor {
	x := kind.Draw(n, uint64(n))
	floats.Scale(scale, x)
	floats.AddConst(mean, x)
	return tensor{dtype, x}
}

// fileOf returns a safetensors file whose tensors are named by their positions. I32 gets the bytes of F32.
func fileOf(t rapid.TB, tensors ...tensor) *tensorfile.File {
	header, values := map[string]any{}, []byte(nil)
	for i, each := range tensors {
		start := len(values)
		switch half, ok := map[string]tensorfile.Type{"F16": tensorfile.Float16, "BF16": tensorfile.BFloat16}[each.dtype]; {
		case ok:
			values = append(values, make([]byte, 2*len(each.values))...)
			tensorfile.Store(&tensorfile.Tensor{Type: half}, values[start:], vectors.Narrow(each.values))
		case each.dtype == "F64":
			values, _ = binary.Append(values, binary.LittleEndian, each.values)
		default:
			values, _ = binary.Append(values, binary.LittleEndian, vectors.Narrow(each.values))
		}
		header[fmt.Sprint(i)] = map[string]any{"dtype": each.dtype, "shape": []int{len(each.values)}, "data_offsets": []int{start, len(values)}}
	}
	text, _ := json.Marshal(header)
	return open(t, slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, values))
}

func open(t rapid.TB, contents []byte) *tensorfile.File {
	f, err := tensorfile.Read(bytes.NewReader(contents), int64(len(contents)), "")
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func keepNone(string) bool { return false }

func unpack(t *testing.T, packed []byte) ([]byte, error) {
	r, err := NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	w, _ := tensorfile.NewWriter(&file, &r.Layout)
	err = r.Unpack(t.Context(), w)
	return file.Bytes(), err
}

// roundTrip checks that the packed file decodes to what was promised, and that it is within a budget that has room for it.
func roundTrip(t *testing.T, check rapid.TB, f *tensorfile.File, o codec.Options) (packed, decoded []byte, results []Result) {
	plan, err := NewPlan(t.Context(), f, o, keepNone)
	if err != nil {
		check.Fatal(err)
	}
	var file, promised bytes.Buffer
	w, _ := tensorfile.NewWriter(&promised, &f.Layout)
	results, size, err := plan.Pack(t.Context(), &file, w)
	if err != nil || size != int64(file.Len()) {
		check.Fatalf("%d bytes were reported as %d (error: %v)", file.Len(), size, err)
	}
	if decoded, err = unpack(t, file.Bytes()); err != nil || !bytes.Equal(decoded, promised.Bytes()) {
		check.Fatalf("the file does not decode to what was promised (error: %v)", err)
	}
	coded := plan.Budget
	for i, r := range results {
		if r.Passed {
			coded -= f.Tensors[i].Size
		}
	}
	if size > plan.Budget && coded > 1000 && !o.Unbiased {
		check.Fatalf("%d bytes exceed the budget of %d", size, plan.Budget)
	}
	return file.Bytes(), decoded, results
}

// The bound is that of reverse water-filling for Gaussians of the same variances.
func TestTotalErrorIsNearTheBound(t *testing.T) {
	sizes, scales := []int{chunkLength + 50000, 30000, 20000, 200000}, []float64{0.1, 1, 30, 1e-3}
	var tensors []tensor
	for i, n := range sizes {
		tensors = append(tensors, drawn("F32", vectors.Gaussian, n, scales[i], 0))
	}
	f := fileOf(t, tensors...)
	for _, bits := range []float64{0.1, 1, 4, 15} {
		var bound float64
		for low, high := -100.0, 100.0; high-low > 1e-6; {
			level, spare := (low+high)/2, 0.0
			bound = 0
			for i, n := range sizes {
				spare += float64(n) * (bits - max(0, math.Log2(scales[i])-level/2))
				bound += float64(n) * min(scales[i]*scales[i], math.Exp2(level))
			}
			if spare < 0 {
				low = level
			} else {
				high = level
			}
		}
		_, _, results := roundTrip(t, t, f, codec.Options{Bits: bits})
		var total Result
		for _, r := range results {
			total.Add(r)
		}
		if ratio := total.ErrorNorm * total.ErrorNorm / bound; ratio < 0.98 || ratio > 1.12+bits/200 {
			t.Errorf("at %g bits the error is %.3f times the bound", bits, ratio)
		}
	}
}

func TestStructureCostsFewBits(t *testing.T) {
	const n = 50000
	f := fileOf(t, drawn("F32", vectors.Gaussian, n, 1, 0), drawn("F32", vectors.Sparse, n, 1, 0),
		drawn("F16", vectors.Gaussian, n, 0, 3), drawn("F64", vectors.Gaussian, n, 1, 1e9))
	_, _, r := roundTrip(t, t, f, codec.Options{Bits: 2})
	if r[1].Bytes > r[0].Bytes/10 || r[1].ErrorNorm > r[0].ErrorNorm || r[2].Bytes > 9 || r[2].ErrorNorm != 0 {
		t.Errorf("a dense, a sparse and a constant tensor gave %+v", r[:3])
	}
	if math.Abs(r[3].ErrorNorm/r[0].ErrorNorm-1) > 0.05 || r[3].Bytes > r[0].Bytes+100 {
		t.Errorf("a large mean gave %+v, and none %+v", r[3], r[0])
	}
}

// With too few bits to send anything, a tensor of signs must decode to no worse than zeros.
func TestSignsGetNoCentre(t *testing.T) {
	signs := make([]float64, 300)
	for i := range signs {
		signs[i] = []float64{1, -1, 1, -1, 1}[i%5]
	}
	if _, _, results := roundTrip(t, t, fileOf(t, tensor{"F16", signs}), codec.Options{Bits: 0.1}); results[0].NMSE() > 1 {
		t.Errorf("got %+v", results[0])
	}
}

func TestAnyFileGoesThrough(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var tensors []tensor
		for range rapid.IntRange(1, 5).Draw(r, "tensors") {
			each := tensor{dtype: rapid.SampledFrom([]string{"F16", "BF16", "F32", "F64", "I32"}).Draw(r, "dtype")}
			if n := rapid.SampledFrom([]int{0, 1, 7, 20, 300, 4097, 9000}).Draw(r, "n"); n > 0 {
				scale, kind := math.Exp2(float64(rapid.IntRange(-140, 100).Draw(r, "scale"))), rapid.IntRange(0, len(vectors.Kinds())-1).Draw(r, "kind")
				each = drawn(each.dtype, vectors.Kinds()[kind], n, scale, scale*float64(rapid.IntRange(0, 3).Draw(r, "mean")))
			}
			tensors = append(tensors, each)
		}
		f := fileOf(r, tensors...)
		o := codec.Options{
			Bits: float64(rapid.IntRange(1, 160).Draw(r, "tenths")) / 10, Key: rapid.Uint64().Draw(r, "seed"), Unbiased: rapid.IntRange(0, 5).Draw(r, "unbiased") == 5,
			Codec: rapid.SampledFrom([]string{"", "", "entropy", "fast", "none"}).Draw(r, "codec"),
		}
		_, decoded, results := roundTrip(t, r, f, o)
		for i, result := range results {
			before, _ := f.Open(i)
			after, _ := open(r, decoded).Open(i)
			a, _ := io.ReadAll(before)
			b, _ := io.ReadAll(after)
			if (result.Passed && !bytes.Equal(a, b)) || (!f.Tensors[i].Type.IsFloat() && !result.Passed) || (!o.Unbiased && !(result.NMSE() < 1.5)) {
				r.Fatalf("tensor %d gave %+v", i, result)
			}
		}
	})
}

func TestValuesThatAreNotFiniteAreRefusedUnlessKept(t *testing.T) {
	f := fileOf(t, tensor{"F32", []float64{1, math.Inf(-1)}})
	if _, err := NewPlan(t.Context(), f, codec.Options{Bits: 2}, keepNone); !errors.Is(err, codec.ErrNotFinite) {
		t.Errorf("got error %v", err)
	}
	if _, err := NewPlan(t.Context(), f, codec.Options{Bits: 2}, func(string) bool { return true }); err != nil {
		t.Error(err)
	}
}

// stored returns a packed file of version 1 with every kind of record, and what it decodes to.
func stored(t testing.TB) (packed, decoded []byte) {
	packed, errPacked := os.ReadFile("testdata/version1.lcv")
	decoded, errDecoded := os.ReadFile("testdata/version1.safetensors")
	if err := errors.Join(errPacked, errDecoded); err != nil {
		t.Fatal(err)
	}
	return packed, decoded
}

func TestStoredFileDecodesAsBefore(t *testing.T) {
	if *update {
		packed, decoded, _ := roundTrip(t, t, fileOf(t,
			drawn("F16", vectors.Gaussian, 200, 1, 0), drawn("BF16", vectors.Sparse, 600, 1, 0), drawn("F32", vectors.Gaussian, 100, 1, 50),
			drawn("F64", vectors.Gaussian, 150, 1e6, 0), drawn("F32", vectors.Gaussian, 50, 1e-9, 0), tensor{"I32", []float64{1, 2}},
		), codec.Options{Bits: 7, Key: 5})
		if err := errors.Join(os.WriteFile("testdata/version1.lcv", packed, 0o644), os.WriteFile("testdata/version1.safetensors", decoded, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	packed, want := stored(t)
	if got, err := unpack(t, packed); err != nil || !bytes.Equal(got, want) {
		t.Errorf("it decodes to other bytes (error: %v)", err)
	}
	for i := range packed {
		flipped := slices.Clone(packed)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{flipped, packed[:i], append(slices.Clone(packed), 0)} {
			if _, err := unpack(t, damaged); err == nil {
				t.Fatalf("damage at byte %d was not noticed", i)
			}
		}
	}
}

// FuzzUnpack changes the records. The layout is behind a checksum, and has a fuzz target of its own.
func FuzzUnpack(f *testing.F) {
	packed, want := stored(f)
	header, _ := NewReader(bytes.NewReader(packed), int64(len(packed)))
	start := len(packed) - header.source.Buffered()
	f.Add(packed[start:])
	f.Fuzz(func(t *testing.T, records []byte) {
		if got, err := unpack(t, slices.Concat(packed[:start], records)); err == nil && len(got) != len(want) {
			t.Errorf("got %d bytes, want %d", len(got), len(want))
		}
	})
}
