package kernel

import "math"

// expSteps is how many parts [RoughExp] cuts each doubling into.
const expSteps = 64

var expTable = func() (table [expSteps]uint64) {
	for k := range table {
		table[k] = math.Float64bits(math.Exp2(float64(k) / expSteps))
	}
	return table
}()

// RoughExp returns the exponential of x to ten digits, in a third of the time that math.Exp keeps its caller
// waiting. It first clamps x to [-300, 300], so that the result can be squared.
func RoughExp(x float64) float64 {
	const limit, rounder = 300, 3 << 51 // adding the rounder leaves a whole number in the lowest bits
	if math.Abs(x) > limit {
		x = math.Copysign(limit, x)
	}
	shifted := float64(x*(expSteps/math.Ln2)) + rounder
	k, r := math.Float64bits(shifted), x-(shifted-rounder)*(math.Ln2/expSteps)
	power := math.Float64frombits(expTable[k%expSteps] + k/expSteps<<52)
	return power*(1+r) + power*(r*r)*(0.5+r*(1.0/6))
}
