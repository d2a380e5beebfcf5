//go:build !amd64 || noasm

package kernel

// Prefetch asks for s to be brought into the cache, where the processor can be asked.
func Prefetch[T any]([]T) {}

// PrefetchFour asks for four numbers to be brought into the cache, where the processor can be asked.
func PrefetchFour(*uint32, *float64, *float64, *float64) {}

func axpySingles(a float64, x []float32, y []float64) { axpySinglesPortable(a, x, y) }

func unpack(dst []float64, src []Decimal) { unpackPortable(dst, src) }
func dot(x, y []float64) float64          { return dotPortable(x, y) }
func axpy(a float64, x, y []float64)      { axpyPortable(a, x, y) }
func exp(x []float64)                     { expPortable(x) }
func log(x []float64)                     { logPortable(x) }

func mulAddTiles([]float64, int, Strided, []float64, int, int, int, int) int { return 0 }

func sparseRows(bool, []float64, []uint32, []float64, []float64) bool { return false }

func moments(weight float64, x, count, sum, square []float64) {
	momentsPortable(weight, x, count, sum, square)
}

func multiply(dst, x, y []float64) { multiplyPortable(dst, x, y) }

func logistic(y, z, value, dual, curvature []float64) { logisticPortable(y, z, value, dual, curvature) }

func piecewise(p *Piecewise, y, z, centre, value, dual, curvature []float64) {
	piecewisePortable(p, y, z, centre, value, dual, curvature)
}

func sparseTile(bool, []float64, []uint32, []uint32, []float64, []float64) bool { return false }
func outerProduct(float64, []uint32, []float64, []float64, int) bool            { return false }

func sumOf(x []float64) float64 {
	return sumPortable(x)
}

func absSum(x []float64) float64 { return absSumPortable(x) }

func denseScorePairs(_, _, _ []float64) int { return 0 }

func denseAccumulate([]float64, []int, []float64, []float64) bool { return false }

func largestOf(x []float64) float64 {
	return largestPortable(x)
}

func affine(dst []float64, a float64, x []float64, b float64) {
	affinePortable(dst, a, x, b)
}

func combine(dst []float64, a float64, x []float64, b float64, y []float64) {
	combinePortable(dst, a, x, b, y)
}

func softmaxSystem(q float64, target, t, p, give []float64) (total, slope float64) {
	return softmaxSystemPortable(q, target, t, p, give)
}

func softmaxMove(q, constant float64, target, t, p, give []float64) float64 {
	return softmaxMovePortable(q, constant, target, t, p, give)
}

func sparseMoments([]float64, []uint32, []uint32, []float64, []float64) bool { return false }

// FastRounding reports whether a [RoundedPanel] is faster than float64 on this processor.
func FastRounding() bool { return false }

func addSquares(sums, x []float64) { addSquaresPortable(sums, x) }

func roundPair(pairs []uint32, stripSize int, x, y, factors []float64) {
	roundPairPortable(pairs, stripSize, x, y, factors)
}

func roundedTiles([]float64, int, []uint32, []float64, int, int) bool { return false }
