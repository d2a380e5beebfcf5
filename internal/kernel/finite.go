package kernel

import "math"

// Finite reports whether x is neither infinite nor NaN.
func Finite(x float64) bool { return x-x == 0 }

// AllFinite reports whether every value is [Finite].
func AllFinite(values ...float64) bool { return Finite(MaxAbs64(values)) }

// CountOf returns 0 for a zero and 1 for any other x, without a branch.
func CountOf(x float64) int { return int(min(math.Float64bits(x)<<1, 1)) }
