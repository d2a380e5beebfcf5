//go:build !noasm

package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// The instruction sets in use. GODEBUG=cpu.avx512f=off or cpu.avx2=off turns them off.
var (
	useAVX2   = cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI2
	useAVX512 = useAVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL
)

// Prefetch asks for s to be brought into the cache.
func Prefetch[T any](s []T) {
	prefetch((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

func unpack(dst []float64, src []Decimal) {
	switch first := (*int32)(unsafe.SliceData(src)); {
	case useAVX512:
		unpackAVX512(dst, first, &tenths)
	case useAVX2:
		unpackAVX2(dst, first, &tenths)
	default:
		unpackPortable(dst, src)
	}
}

func dot(x, y []float64) float64 {
	switch {
	case useAVX512:
		return dotAVX512(x, y)
	case useAVX2:
		return dotAVX2(x, y)
	}
	return dotPortable(x, y)
}

func axpy(a float64, x, y []float64) {
	switch {
	case useAVX512:
		axpyAVX512(a, x, y)
	case useAVX2:
		axpyAVX2(a, x, y)
	default:
		axpyPortable(a, x, y)
	}
}

func axpySingles(a float64, x []float32, y []float64) {
	widest(axpySinglesAVX512, axpySinglesAVX2, axpySinglesPortable)(a, x, y)
}

func exp(x []float64) { widest(expAVX512, expAVX2, expPortable)(x) }
func log(x []float64) { widest(logAVX512, logAVX2, logPortable)(x) }

func moments(weight float64, x, count, sum, square []float64) {
	widest(momentsAVX512, momentsAVX2, momentsPortable)(weight, x, count, sum, square)
}

func multiply(dst, x, y []float64) { widest(multiplyAVX512, multiplyAVX2, multiplyPortable)(dst, x, y) }

func sumOf(x []float64) float64 {
	return widest(sumAVX512, sumAVX2, sumPortable)(x)
}

func absSum(x []float64) float64 { return widest(absSumAVX512, absSumAVX2, absSumPortable)(x) }

// denseScorePairs does the work of DenseScores for as many rows as make pairs, and returns their number.
func denseScorePairs(z, x, w []float64) int {
	if !useAVX2 || len(z) < 2 {
		return 0
	}
	widest(denseScoresAVX512, denseScoresAVX2, nil)(z[:len(z)&^1], x, w)
	return len(z) &^ 1
}

func denseAccumulate(a []float64, starts []int, x, u []float64) bool {
	if useAVX2 {
		widest(denseAccumulateAVX512, denseAccumulateAVX2, nil)(a, starts, x, u)
	}
	return useAVX2
}

func largestOf(x []float64) float64 {
	return widest(largestAVX512, largestAVX2, largestPortable)(x)
}

func affine(dst []float64, a float64, x []float64, b float64) {
	widest(affineAVX512, affineAVX2, affinePortable)(dst, a, x, b)
}

func combine(dst []float64, a float64, x []float64, b float64, y []float64) {
	widest(combineAVX512, combineAVX2, combinePortable)(dst, a, x, b, y)
}

func softmaxSystem(q float64, target, t, p, give []float64) (total, slope float64) {
	return widest(softmaxSystemAVX512, softmaxSystemAVX2, softmaxSystemPortable)(q, target, t, p, give)
}

func softmaxMove(q, constant float64, target, t, p, give []float64) float64 {
	return widest(softmaxMoveAVX512, softmaxMoveAVX2, softmaxMovePortable)(q, constant, target, t, p, give)
}

func logistic(y, z, value, dual, curvature []float64) {
	widest(logisticAVX512, logisticAVX2, logisticPortable)(y, z, value, dual, curvature)
}

func piecewise(p *Piecewise, y, z, centre, value, dual, curvature []float64) {
	constants := [6]float64{p.Limit, p.Softness, p.Epsilon, p.Width, p.Reach()}
	if p.OneSided {
		constants[5] = 1
	}
	switch {
	case useAVX512:
		piecewiseAVX512(&constants, y, z, centre, value, dual, curvature)
	case useAVX2:
		piecewiseAVX2(&constants, y, z, centre, value, dual, curvature)
	default:
		piecewisePortable(p, y, z, centre, value, dual, curvature)
	}
}

// sparseTile scores or accumulates, and reports whether it could.
func sparseTile(accumulate bool, perRow []float64, start, index []uint32, values, w []float64) (ok bool) {
	size := start[len(perRow)] - start[0]
	if !useAVX2 || size == 0 {
		return false
	}
	switch columns := &index[:size][0]; {
	case values == nil && accumulate:
		ok = sparseAccumulateOnesFMA(perRow, &start[0], columns, nil, w)
	case values == nil:
		ok = sparseScoresOnesFMA(perRow, &start[0], columns, nil, w)
	case accumulate:
		ok = sparseAccumulateFMA(perRow, &start[0], columns, &values[:size][0], w)
	default:
		ok = sparseScoresFMA(perRow, &start[0], columns, &values[:size][0], w)
	}
	if !ok {
		panic("kernel: a column is out of range")
	}
	return true
}

func sparseMoments(weights []float64, start, index []uint32, values, sums []float64) bool {
	size := start[len(weights)] - start[0]
	if !useAVX2 || size == 0 {
		return false
	}
	if !sparseMomentsFMA(weights, &start[0], &index[:size][0], &values[:size][0], sums) {
		panic("kernel: a column is out of range")
	}
	return true
}

func outerProduct(weight float64, index []uint32, values, h []float64, stride int) bool {
	if useAVX2 {
		_, _ = values[len(index)-1], h[int(index[len(index)-1])*(stride+1)]
		outerProductFMA(weight, index, &values[0], &h[0], stride)
	}
	return useAVX2
}

// rowKernel gathers or scatters a strip of so many outputs, which it holds in registers.
type rowKernel struct {
	width           int
	gather, scatter func(z *float64, index []uint32, values, w *float64, stride int)
}

var (
	rowKernelsAVX512 = []rowKernel{
		{64, gatherRows64AVX512, scatterRows64AVX512},
		{32, gatherRows32AVX512, scatterRows32AVX512},
		{16, gatherRows16AVX512, scatterRows16AVX512},
		{8, gatherRows8AVX512, scatterRows8AVX512},
	}
	rowKernelsAVX2 = []rowKernel{
		{32, gatherRows32AVX2, scatterRows32AVX2},
		{16, gatherRows16AVX2, scatterRows16AVX2},
		{8, gatherRows8AVX2, scatterRows8AVX2},
	}
)

// sparseRows gathers or scatters, and reports whether it could.
func sparseRows(gather bool, z []float64, index []uint32, values, w []float64) bool {
	if !useAVX2 || len(index) == 0 {
		return false
	}
	_, _ = values[len(index)-1], w[(int(index[len(index)-1])+1)*len(z)-1]
	widths := widest(rowKernelsAVX512, rowKernelsAVX2, nil)
	j := 0
	for k := range widths {
		kernel, width := widths[k].scatter, widths[k].width
		if gather {
			kernel = widths[k].gather
		}
		for ; j+width <= len(z); j += width {
			kernel(&z[j], index, &values[0], &w[j], len(z))
		}
	}
	return true
}

func widest[F any](avx512, avx2, portable F) F {
	switch {
	case useAVX512:
		return avx512
	case useAVX2:
		return avx2
	}
	return portable
}

// mulAddTiles does MulAdd's work for as many rows as fill whole tiles, and returns their number.
func mulAddTiles(c []float64, cRow int, a Strided, b []float64, bRow, m, n, k int) int {
	if !useAVX2 {
		return 0
	}
	height := widest(8, 4, 0)
	m -= m % height
	for j := 0; j < n; {
		tile, width := tile4x8AVX2, 8
		switch {
		case useAVX512 && n-j >= 24:
			tile, width = tile8x24AVX512, 24
		case useAVX512 && n-j == 16:
			tile, width = tile8x16AVX512, 16
		case useAVX512:
			tile = tile8x8AVX512
		}
		for i := 0; i < m; i += height {
			tile(&c[i*cRow+j], 8*cRow, &a.Data[i*a.Row], 8*a.Row, 8*a.Col, &b[j], 8*bRow, k)
		}
		j += width
	}
	return m
}
