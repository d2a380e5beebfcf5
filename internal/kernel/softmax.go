package kernel

import "math"

// shortVector is the length below which a plain loop beats a call to a kernel.
const shortVector = 12

// Sum returns the sum of x.
func Sum(x []float64) float64 {
	if len(x) < shortVector {
		return sumPortable(x)
	}
	return sumOf(x)
}

func sumPortable(x []float64) (sum float64) {
	for _, v := range x {
		sum += v
	}
	return sum
}

// AbsSum returns the sum of the magnitudes in x.
func AbsSum(x []float64) float64 { return absSum(x) }

func absSumPortable(x []float64) (sum float64) {
	for _, v := range x {
		sum += math.Abs(v)
	}
	return sum
}

// Largest returns the largest value in x, or -Inf if it has none. It passes over NaNs.
func Largest(x []float64) float64 {
	if len(x) < shortVector {
		return largestPortable(x)
	}
	return largestOf(x)
}

func largestPortable(x []float64) float64 {
	largest := math.Inf(-1)
	for _, v := range x {
		if v > largest {
			largest = v
		}
	}
	return largest
}

// Affine sets dst[i] to a*x[i] + b.
func Affine(dst []float64, a float64, x []float64, b float64) {
	if len(x) < shortVector {
		affinePortable(dst, a, x, b)
	} else {
		affine(dst[:len(x)], a, x, b)
	}
}

func affinePortable(dst []float64, a float64, x []float64, b float64) {
	for i, v := range x {
		dst[i] = a*v + b
	}
}

// Combine sets dst[i] to a*x[i] + b*y[i].
func Combine(dst []float64, a float64, x []float64, b float64, y []float64) {
	if len(x) < shortVector {
		combinePortable(dst, a, x, b, y)
	} else {
		combine(dst[:len(x)], a, x, b, y[:len(x)])
	}
}

func combinePortable(dst []float64, a float64, x []float64, b float64, y []float64) {
	for i, v := range x {
		dst[i] = a*v + b*y[i]
	}
}

// SoftmaxStep takes one step of Newton's method on the equations t + q exp(t) = target + a constant, and
// sum exp(t) = 1. It is given p = exp(t), which it moves to first order. It keeps t at most 0, and returns
// the largest change of a t. Give is scratch space.
func SoftmaxStep(q float64, target, t, p, give []float64) (largest float64) {
	n := len(t)
	target, p, give = target[:n], p[:n], give[:n]
	total, slope := softmaxSystem(q, target, t, p, give)
	return softmaxMove(q, (1-total)/slope, target, t, p, give)
}

// softmaxSystemPortable returns what p would sum to after the step if the constant were 0, and how fast that
// grows with the constant.
func softmaxSystemPortable(q float64, target, t, p, give []float64) (total, slope float64) {
	for c := range t {
		give[c] = 1 / (1 + q*p[c])
		total += p[c] * (1 + (target[c]-t[c]-q*p[c])*give[c])
		slope += p[c] * give[c]
	}
	return total, slope
}

func softmaxMovePortable(q, constant float64, target, t, p, give []float64) (largest float64) {
	for c := range t {
		step := (constant + target[c] - t[c] - q*p[c]) * give[c]
		t[c] = min(t[c]+step, 0)
		p[c] *= 1 + step
		if size := math.Abs(step); size > largest {
			largest = size
		}
	}
	return largest
}
