package kernel

// Finite reports whether x is neither infinite nor NaN.
func Finite(x float64) bool { return x-x == 0 }

// AllFinite reports whether every value is [Finite].
func AllFinite(values ...float64) bool { return Finite(MaxAbs64(values)) }
