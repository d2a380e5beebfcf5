package codec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/laconic-ml/laconic/internal/vectors"
)

func checkExact(t rapid.TB, x []float64) (bytes int) {
	t.Helper()
	code, got := AppendExact(nil, x), slices.Repeat([]float64{7}, len(x))
	err := DecodeExact(got, code)
	same := func(a, b float64) bool { return a == b || a != a && b != b }
	if err != nil || !slices.EqualFunc(got, x, same) || len(code) > 8*len(x)+1 {
		t.Fatalf("%d values came back changed from %d bytes (error: %v)", len(x), len(code), err)
	}
	return len(code)
}

func TestExactLosesNothing(t *testing.T) {
	awkward := []float64{0, 0, math.Copysign(0, -1), math.NaN(), math.Inf(-1), math.MinInt32, math.MaxInt32, 5e-324, 0x1p-1022, 0x1p1023}
	rapid.Check(t, func(t *rapid.T) {
		unit := math.Ldexp(1, rapid.IntRange(-1074, 1000).Draw(t, "unit"))
		for _, value := range []*rapid.Generator[float64]{
			rapid.Float64(), rapid.SampledFrom(awkward),
			rapid.Map(rapid.Float32(), func(v float32) float64 { return float64(v) }),
			rapid.Map(rapid.Int32(), func(v int32) float64 { return float64(v) * unit }),
		} {
			x := rapid.SliceOfN(rapid.OneOf(value, rapid.Just(0.0)), 0, 50).Draw(t, "x")
			checkExact(t, x)
			checkExact(t, slices.Repeat(x, 700))
		}
	})
}

func TestExactIsCompact(t *testing.T) {
	for _, n := range []int{4000, 100000} {
		eighths := vectors.Gaussian.Draw(n, 1)
		for i, v := range eighths {
			eighths[i] = math.Round(4*v) / 8
		}
		// The entropies are log2(4 sqrt(2 pi e)), and 0.64 + H(0.01).
		if bits := 8 * float64(checkExact(t, eighths)) / float64(n); bits > 1.02*4.05 {
			t.Errorf("%d small multiples take %.3f bits each", n, bits)
		}
		if bits := 8 * float64(checkExact(t, vectors.Sparse.Draw(n, 1))) / float64(n); bits > 1.05*0.721 {
			t.Errorf("%d values, 1%% of them not zero, take %.3f bits each", n, bits)
		}
	}
}

func TestSetsTakeAboutTheirEntropy(t *testing.T) {
	const total = 200000
	r := rand.New(rand.NewPCG(1, 2))
	for _, share := range []float64{0, 0.01, 0.44, 1} {
		members := []uint32{}
		for i := range uint32(total) {
			if r.Float64() < share {
				members = append(members, i)
			}
		}
		code := AppendSet(nil, members)
		entropy := -total / 8 * (share*math.Log2(max(share, 1e-9)) + (1-share)*math.Log2(max(1-share, 1e-9)))
		if got, err := DecodeSet(code, total); err != nil || !slices.Equal(got, members) || float64(len(code)) > 1.05*entropy+48 {
			t.Errorf("a share of %g: %d bytes for an entropy of %.0f (error: %v)", share, len(code), entropy, err)
		}
	}
	if _, err := DecodeSet(AppendSet(nil, []uint32{3, 10}), 10); err == nil {
		t.Error("a member past the total was accepted")
	}
}

func TestSubsetsOfAGridAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, width := rapid.IntRange(1, 9000).Draw(t, "rows"), rapid.IntRange(1, 3).Draw(t, "width")
		x, o := vectors.GaussianCubed.Draw(rows*width, 1), drawOptions(t)
		o.Codec, o.Rotate = "", false
		grid, err := Quantize(x, x, o)
		if err != nil {
			t.Fatal(err)
		}
		own, want := []uint32{}, []float64{}
		for row, stride := rapid.IntRange(0, 3).Draw(t, "first"), rapid.IntRange(1, 9).Draw(t, "stride"); row < rows; row += stride {
			own, want = append(own, uint32(row)), append(want, x[row*width:][:width]...)
		}
		got := make([]float64, len(want))
		if err := DecodeBare(got, grid.AppendSubset(nil, own, width), 0); err != nil || !slices.Equal(got, want) {
			t.Fatalf("the subset differs from the whole (error: %v)", err)
		}
	})
}
