package problem

// Loss is a convex, non-negative function of a row's label y and scores z, whose infimum is 0.
// Its methods work on many rows at once. Labels are -1 or 1 for two classes, and the class's
// number for [Softmax], which has one score for each class where other losses have one in all.
//
// A row's dual variable a stands for -loss'(z). For every z and every a in the loss's domain,
// loss(z) >= conjugate(a) - a z, with equality at that slope.
type Loss interface {
	// Evaluate writes each row's loss, and for each score -loss' and loss''. (Softmax writes the
	// probabilities p in place of its second derivative, diag(p) - p p'.)
	Evaluate(y, z, value, dual, curvature []float64)
	// Conjugate writes -loss*(-a) for each row. Scratch is as long as a.
	Conjugate(y, a, value, scratch []float64)
	// Clip moves each a into the loss's domain.
	Clip(y, a []float64)
}

// Scalar is a loss of one score.
type Scalar interface {
	Loss
	// Ascend returns the a' that maximises conjugate(a') - a' z - q (a' - a)^2/2, or one near it:
	// a step of dual coordinate ascent.
	Ascend(y, a, z, q float64) float64
}

// tiny stands in for 0 under a logarithm that is then multiplied by 0.
const tiny = 1e-300
