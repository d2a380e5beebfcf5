// Package proof makes every bound that laconic reports. Someone who doubts a certificate needs to read
// this package alone: it knows nothing of methods or rounds, and no other package can make a [Bound].
//
// # The bound
//
// Give each row a dual variable a_i in the domain of its loss, and let u = sum_i weight_i a_i x_i, where
// the weights sum to 1. For every score z, loss_i(z) >= conjugate_i(a_i) - a_i z. Summing that over the
// rows, at any model (w, b), gives
//
//	P(w, b) >= sum_i weight_i conjugate_i(a_i) - (u.w - penalty(w)) - b sum_i weight_i a_i.
//
// The bracket is at most penalty*(u), the conjugate of the penalty. The last term is 0 if there is no
// intercept, or if the dual variables are balanced, which means that they sum to 0. So
//
//	P* >= D(a) = sum_i weight_i conjugate_i(a_i) - penalty*(u),
//
// whatever a method did to find a. Every loss has the infimum 0, so its domain holds 0 and is convex, and
// its conjugate is concave and 0 there. Dual variables can therefore be scaled down freely. That is how
// they are balanced (balance.go), and how u is brought within the reach of an L1 penalty.
//
// # What may go into it
//
// A [Point] holds sums that the workers took from their rows in one pass, and never a number that a
// method has kept up to date by itself. If u was compressed on its way, the workers say exactly how far
// it is off ([Errors]), and D allows for the worst case. Anything else gives an [Estimate], which decides
// when to ask for a proof and has no part in one.
//
// # Rounding
//
// The sums of a Point are taken in float64, and margins.go derives what that can cost. On most data it is
// far below any tolerance. Where it is not, as with a column of times in microseconds, the sums are taken
// again in twice the precision, from the rows as they were read, and precise.go makes the bound.
package proof
