package problem

import (
	"cmp"
	"math"
	"slices"
)

// A Family is a loss with all that there is to know about it. Each has a file of its own, which calls
// register, and no other code asks for a loss by its name.
type Family struct {
	// Name is the value of --loss.
	Name string
	// Classifier says that labels are classes.
	Classifier bool
	LinkFunction
	// Parameters lists the constants that the loss takes. Each becomes a flag.
	Parameters []*Parameter
	// New returns the loss of one score.
	New func(Parameters) Scalar
	// Joint returns the loss that trains more than two classes together. If it is nil, each class is
	// trained against the rest.
	Joint func(classes int) Loss

	// Smooth says that the loss has a derivative everywhere, Quadratic that its second derivative is
	// constant, and BoundedSlope that its first is bounded.
	Smooth, Quadratic, BoundedSlope bool
	// Piecewise says that New returns a [*Piecewise]. It is set by register.
	Piecewise bool
	// Vanishes says that a finite score can make the loss exactly 0.
	Vanishes bool
	// SquaredRounding says that, near a loss of 0, the computed loss is the square of a rounding error
	// and not that error itself.
	SquaredRounding bool
	// Curvature returns a typical second derivative, given the labels' mean and the size of a typical
	// residual. It only guides first steps.
	Curvature func(p Parameters, mean, spread float64) float64
	// MaxCurvature bounds the second derivative of the loss of one score, and is +Inf if nothing does.
	MaxCurvature float64
	// Cancelled is set if the loss is computed as a difference of terms that do not shrink with it. It bounds
	// their mean size, for labels of this root mean square, so that the proof can allow for their rounding.
	Cancelled func(p Parameters, label float64) float64

	// CheckLabel, if set, refuses a target outside the loss's domain.
	CheckLabel func(y float64) error
	// CheckMean, if set, refuses a mean of the targets for which the intercept has no optimum.
	CheckMean func(mean float64) error
	// Escape, if set, returns the sign of the direction in which the score can go to infinity while
	// the loss falls toward an infimum that it never attains, or 0 if there is none for this label.
	Escape func(y float64) float64

	// Likelihood is set if the loss is a negative log-likelihood, up to constants. An unpenalised fit
	// then has standard errors.
	Likelihood *Likelihood
	// Deviance, if set, returns a row's deviance at the score z. Its mean is then reported among a
	// regression's metrics, and is what tuning minimises by default.
	Deviance func(p Parameters, y, z float64) float64
}

// Likelihood describes the distribution of the labels that a loss stands for.
type Likelihood struct {
	// EstimatesDispersion says that the variance has a factor that the residuals must tell, so that
	// intervals use Student's t. Otherwise that factor is 1.
	EstimatesDispersion bool
	// ShowsDispersion says that the residuals' factor is worth reporting although the errors take it to be 1.
	ShowsDispersion bool
	// Information returns the expected second derivative of the loss at a score. It is nil if the second
	// derivative does not depend on the label.
	Information func(p Parameters, z float64) float64
	// Constant, if set, returns the part of a row's log-likelihood that depends on its label alone.
	Constant func(y float64) float64
	// Log, if set, returns the log-likelihood of a fit to n rows, given its deviance and the sum of the constants.
	// It is the value that R's glm takes for the AIC.
	Log func(n, deviance, constants float64) float64
}

// HasDispersion reports whether a fit reports a dispersion.
func (l *Likelihood) HasDispersion() bool { return l.EstimatesDispersion || l.ShowsDispersion }

// families is in the order of [Names].
var families []*Family

// register adds a loss to the table. Each loss's file calls it from init.
func register(f Family) {
	var defaults Parameters
	for _, parameter := range f.Parameters {
		*parameter.Field(&defaults) = parameter.Default
	}
	_, f.Piecewise = f.New(defaults).(*Piecewise)
	families = append(families, &f)
	slices.SortFunc(families, func(a, b *Family) int { return cmp.Or(a.rank()-b.rank(), cmp.Compare(a.Name, b.Name)) })
}

// rank puts the default loss first in lists, and classifiers before regressions.
func (f *Family) rank() int {
	switch {
	case f.Name == DefaultLoss:
		return 0
	case f.Classifier:
		return 1
	}
	return 2
}

// Lookup returns the loss of that name, or nil.
func Lookup(name string) *Family {
	for _, f := range families {
		if f.Name == name {
			return f
		}
	}
	return nil
}

// Names lists the losses, the default first.
func Names() []string { return namesWhere(func(*Family) bool { return true }) }

// Probabilistic lists the losses whose models give probabilities.
func Probabilistic() []string { return namesWhere(func(f *Family) bool { return f.Probabilistic }) }

// Likelihoods lists the losses whose fits can have standard errors.
func Likelihoods() []string { return namesWhere(func(f *Family) bool { return f.Likelihood != nil }) }

// namesWhere lists the losses that have some property.
func namesWhere(has func(*Family) bool) (names []string) {
	for _, f := range families {
		if has(f) {
			names = append(names, f.Name)
		}
	}
	return names
}

// fixedDispersion is the Log of a likelihood that has no dispersion to estimate.
func fixedDispersion(_, deviance, constants float64) float64 { return constants - deviance/2 }

// logGamma returns the logarithm of the gamma function of a positive number.
func logGamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}

// constantCurvature is the Curvature of a loss whose second derivative does not depend on the labels' scale.
func constantCurvature(c float64) func(Parameters, float64, float64) float64 {
	return func(Parameters, float64, float64) float64 { return c }
}

// cornerCurvature is the Curvature of a piecewise linear loss: its change of slope, spread over the
// width of the residuals.
func cornerCurvature(_ Parameters, _, spread float64) float64 { return 0.5 / spread }
