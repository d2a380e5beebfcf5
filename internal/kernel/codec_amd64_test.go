//go:build !noasm

package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// codecResults runs every kernel on n values. It returns the bits of the results that must not depend
// on the instruction set, and the sums, which may differ by rounding.
func codecResults(n int) (exact map[string]any, sums []float64) {
	r := rand.New(rand.NewPCG(uint64(n), 1))
	x, wide, signs, packed := make([]float32, n), make([]float64, n), make([]uint64, n/64+1), make([]uint8, n/2+2)
	for i := range x {
		wide[i] = r.NormFloat64() * []float64{0, 1e-42, 1, 1, 1, 5}[r.IntN(6)]
		x[i], signs[i/64], packed[i/2] = float32(wide[i]), r.Uint64(), uint8(r.Uint32())
	}
	exact = map[string]any{"MaxAbs32": MaxAbs32(x), "MaxAbs64": MaxAbs64(wide)}
	record := func(name string, kernel func(y []float32)) {
		y, bits := slices.Clone(x), make([]uint32, n)
		kernel(y)
		for i, v := range y {
			bits[i] = math.Float32bits(v)
		}
		exact[name] = bits
	}
	power := 1 << int(math.Log2(float64(n)))
	codes, nibbles, steps, path := make([]uint8, n), make([]uint8, n/2), make([]int32, n), make([]int32, n)
	q := Levels{Values: [8]float32{0.1, 0.4, 0.7, 1, 1.3, 1.6, 2, 3}, Bounds: [8]float32{0.2, 0.5, 0.8, 1.1, 1.4, 1.8, 2.5, float32(math.Inf(1))}}
	record("Scale32", func(y []float32) { Scale32(y, x, 0.3) })
	record("Narrow", func(y []float32) { Narrow(y, wide, 0.3) })
	record("FlipSigns", func(y []float32) { FlipSigns(y, signs, 0.3) })
	record("Butterfly", func(y []float32) { Butterfly(y[:n/2], y[n-n/2:], 0.3) })
	record("Hadamard", func(y []float32) { Hadamard(y[n-power:]) })
	record("SignedHadamard", func(y []float32) { SignedHadamard(y[:power], signs, 0.3) })
	record("NearestLevels", func(y []float32) { NearestLevels(codes, y, x, &q) })
	for width := 1; width <= 4; width++ {
		for bit := range 8 {
			record(fmt.Sprint("UnpackLevels ", width, bit), func(y []float32) { UnpackLevels(y, packed, bit, width, q.Values[:1<<width/2]) })
		}
	}
	excess, count := ToSteps(steps, x, 3, 0.42)
	record("FromSteps", func(y []float32) { FromSteps(y, steps, -0.125) })
	PackNibbles(nibbles, codes)
	large, folded := make([]int32, n), make([]uint8, n)
	ToSteps(large, x, 100, 0.5)
	FoldSigns(folded, large)
	UnfoldSigns(large, folded)
	exact["FoldSigns"], exact["UnfoldSigns"] = folded, large
	Viterbi(path, x, -0.01)
	Widen(wide, x, 0.3)
	exact["codes"], exact["PackNibbles"], exact["ToSteps"], exact["count"], exact["Viterbi"], exact["Widen"] = codes, nibbles, steps, count, path, wide
	for _, lowBits := range []uint32{0, 3} {
		m, v := unevenModel(lowBits), searchInterleaved(gaussianTargets(1+n/50, float64(int(16)<<lowBits)), 0.1)
		exact[fmt.Sprint("InterleavedViterbi ", lowBits)] = v
		exact[fmt.Sprint("RANS Encode ", lowBits)] = m.Encode(make([]byte, RANSRoom(len(v))), v)
		record(fmt.Sprint("RANS Decode of noise ", lowBits), func(y []float32) { m.Decode(y, packed) })
	}
	reversed := slices.Clone(x)
	slices.Reverse(reversed)
	xx, xy, yy := Moments32(x[:n/2], reversed)
	return exact, []float64{excess, xx, xy, yy}
}

func TestCodecKernelsMatchTheirTwins(t *testing.T) {
	avx2, avx512 := useAVX2, useAVX512
	defer func() { useAVX2, useAVX512 = avx2, avx512 }()
	for _, n := range []int{1, 7, 33, 64, 129, 300, 1000, 2048, 5000, 9001, 16384, 40000, 131075} {
		useAVX2, useAVX512 = false, false
		want, wantSums := codecResults(n)
		for _, wide := range []bool{false, avx512} {
			useAVX2, useAVX512 = avx2, wide
			got, sums := codecResults(n)
			for name := range want {
				if !reflect.DeepEqual(got[name], want[name]) {
					t.Errorf("%s differs from its twin on %d values, AVX-512 %t", name, n, wide)
				}
			}
			for i, sum := range sums {
				if math.Abs(sum-wantSums[i]) > 1e-5*float64(n) {
					t.Errorf("sum %d of %d values is %g, want %g", i, n, sum, wantSums[i])
				}
			}
		}
	}
}
