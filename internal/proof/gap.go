package proof

import "math"

// Bound is a proved lower bound on the optimum P*. The zero value is the bound 0, which always holds.
type Bound struct{ lower float64 }

// newBound turns a value that is negative or not finite, and so proves nothing, into the bound 0.
func newBound(lower float64) Bound {
	if !(lower > 0) || math.IsInf(lower, 1) {
		return Bound{}
	}
	return Bound{lower}
}

// Value returns the bound as a number.
func (b Bound) Value() float64 { return b.lower }

// Max returns the better of two bounds on the same optimum.
func (b Bound) Max(other Bound) Bound { return Bound{max(b.lower, other.lower)} }

// Plus returns the bound on the sum of two separate problems.
func (b Bound) Plus(other Bound) Bound { return Bound{b.lower + other.lower} }

// Estimate is a guess at the bound that a proof would give. It may lie above the optimum.
type Estimate float64

// Objective is P of one model, as computed, with the most that rounding can have taken off it.
type Objective struct{ value, margin float64 }

// Unknown returns the Objective of a model that has not been evaluated.
func Unknown() Objective { return Objective{value: math.NaN()} }

// Value returns P as it was computed.
func (o Objective) Value() float64 { return o.value }

// Plus returns the objective of the sum of two separate problems.
func (o Objective) Plus(other Objective) Objective {
	return Objective{o.value + other.value, o.margin + other.margin}
}

// Gap returns a proved bound on (P - P*)/P*, or +Inf if there is none, for a job with the tolerance tol.
func Gap(p Objective, d Bound, tol float64) float64 {
	switch {
	case p.value == 0:
		return 0
	case d.lower > p.value+p.margin:
		// No true bound lies above an objective. A worker has sent wrong sums, and none can be trusted.
		return math.Inf(1)
	}
	return relativeGap(p.value+p.margin, d.lower, tol)
}

// EstimatedGap returns the gap that a proof should show, if rounding does not stand in its way.
func EstimatedGap(objective float64, d Estimate, tol float64) float64 {
	if objective == 0 {
		return 0
	}
	return relativeGap(objective, float64(d), tol)
}

func relativeGap(upper, lower, tol float64) float64 {
	if !(lower > 0 && upper >= 0) {
		return math.Inf(1)
	}
	return max(0, upper-lower)/lower + checkingRoom(tol)
}

// checkingRoom is added to every gap. Whoever checks a certificate computes P and P* with rounding errors
// of their own, and should still find the gap no smaller than the error. It takes at most a hundredth of
// the tolerance.
func checkingRoom(tol float64) float64 { return min(max(tol/100, 1e-15), 1e-10) }
