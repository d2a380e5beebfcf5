// Package objective defines the problem that laconic solves,
//
//	P(w, b) = (1/n) sum_i loss(y_i, x_i.w + b) + (l2/2)|w|^2 + l1 |w|_1,
//
// and the lower bounds on its optimum that certify a model. A loss sees scores and labels, never
// a matrix.
package objective

import "math"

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

// Parameters holds the constants of the losses that have one.
type Parameters struct {
	Epsilon, HuberDelta float64
}

// Family is a row of the table of losses.
type Family struct {
	Name string
	// Classifier says that labels are classes, Smooth that the loss has a derivative everywhere.
	Classifier, Smooth bool
	// Curvature is a typical second derivative near an optimum, for labels of size 1.
	Curvature float64
	// Link gives the constant score that suits labels of this mean, exactly or nearly.
	Link func(mean float64) float64
	// New returns the loss.
	New func(Parameters) Scalar
}

func identity(mean float64) float64 { return mean }

func logit(mean float64) float64 { return 2 * math.Atanh(mean) }

var families = []Family{
	{"logistic", true, true, 0.15, logit, func(Parameters) Scalar { return Logistic{} }},
	{"hinge", true, false, 0.5, identity, func(Parameters) Scalar { return piecewise(1, 0, 0, true) }},
	{"squared-hinge", true, true, 1, identity, func(Parameters) Scalar { return piecewise(unlimited, 0.5, 0, true) }},
	{"squared", false, true, 1, identity, func(Parameters) Scalar { return piecewise(unlimited, 1, 0, false) }},
	{"huber", false, true, 1, identity, func(p Parameters) Scalar { return piecewise(p.HuberDelta, 1, 0, false) }},
	{"poisson", false, true, 1, math.Log, func(Parameters) Scalar { return Poisson{} }},
	{"epsilon-insensitive", false, false, 0.5, identity, func(p Parameters) Scalar { return piecewise(1, 0, p.Epsilon, false) }},
	{"squared-epsilon-insensitive", false, true, 2, identity, func(p Parameters) Scalar { return piecewise(unlimited, 0.5, p.Epsilon, false) }},
}

// Lookup returns the loss of that name.
func Lookup(name string) (Family, bool) {
	for _, f := range families {
		if f.Name == name {
			return f, true
		}
	}
	return Family{}, false
}

// Names lists the losses.
func Names() []string {
	names := make([]string, len(families))
	for i, f := range families {
		names[i] = f.Name
	}
	return names
}

// tiny stands in for 0 under a logarithm that is then multiplied by 0.
const tiny = 1e-300
