// Package certify proves worst-case convergence rates for first-order methods with compressed messages.
//
// The problem is to minimise the mean of n functions f_i, each mu_i-strongly convex and L_i-smooth, plus a convex h if
// the method calls prox. A compressor is any map C with |v - C(v)|^2 <= eps |v|^2. A rate rho is proved by a Lyapunov
// function V, quadratic in the method's vectors and linear in its function values, that is positive and obeys
// V' <= rho V in every round, for all such functions and compressors in any dimension. Distances then shrink by
// sqrt(rho) a round. Finding V is a semidefinite program (Taylor, Van Scoy and Lessard, 2018; for error feedback, Berg
// Thomsen, Taylor and Dieuleveut, 2025).
//
// [Load] reads a [Method]. [Analyse] bounds its rate from both sides, and returns a [Certificate] that has been checked
// in exact rational arithmetic. [Tune] also chooses the step, [Sweep] does either over a grid, and [Sparsify] and
// [LogDet] look for a V that a person can read. Every float64 that enters a proof stands for the shortest decimal that
// prints it, so 0.1 is exactly one tenth.
package certify
