package problem

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Piecewise covers the hinge, squared, Huber, quantile and epsilon-insensitive losses and their squares. Each
// is the largest value of
//
//	a (y - z) - epsilon |a| - softness a^2/2
//
// over |a| <= limit, where a has the sign of y if the loss is one-sided.
type Piecewise struct {
	shape kernel.Piecewise
	// below, if positive, takes the limit's place for a negative a, so that errors cost more on one side. Such
	// a loss has no epsilon and no softness.
	below float64
}

// Slopes returns the range of a for a loss that is not one-sided.
func (l *Piecewise) Slopes() (lo, hi float64) {
	if l.below > 0 {
		return -l.below, l.shape.Limit
	}
	return -l.shape.Limit, l.shape.Limit
}

// OneSided reports whether a has the sign of y.
func (l *Piecewise) OneSided() bool { return l.shape.OneSided }

// Epsilon returns the size of residual up to which the loss is 0.
func (l *Piecewise) Epsilon() float64 { return l.shape.Epsilon }

// unlimited is the limit of a loss whose slope has none.
const unlimited = math.MaxFloat64

// Quadratic reports whether the second derivative is constant.
func (l *Piecewise) Quadratic() bool {
	return !l.shape.OneSided && l.shape.Epsilon == 0 && l.shape.Limit == unlimited
}

// Evaluate implements [Loss].
func (l *Piecewise) Evaluate(y, z, value, dual, curvature []float64) {
	l.Smooth(y, z, y, 0, value, dual, curvature) // with no width, any centre will do
	if l.shape.Softness == 0 {
		clear(curvature[:len(z)])
	}
}

// Smooth is Evaluate for the loss with width (a - centre)^2/2 subtracted inside the maximum. That
// rounds off its corners; it is the augmented Lagrangian, with centre as the multipliers.
func (l *Piecewise) Smooth(y, z, centre []float64, width float64, value, dual, curvature []float64) {
	shape := l.shape
	shape.Width = width
	if l.below == 0 {
		shape.Evaluate(y, z, centre, value, dual, curvature)
		return
	}
	reach := shape.Reach()
	for i := range z {
		residual := y[i] - z[i]
		free := (residual + width*centre[i]) * reach
		a := min(max(free, -l.below), shape.Limit)
		move := a - centre[i]
		value[i], dual[i], curvature[i] = a*residual-width*move*move/2, a, 0
		if a == free {
			curvature[i] = reach
		}
	}
}

// Conjugate implements [Loss].
func (l *Piecewise) Conjugate(y, a, value, _ []float64) {
	if l.shape.Epsilon == 0 && l.shape.Softness == 0 {
		kernel.Multiply(value, a, y)
		return
	}
	for i := range a {
		value[i] = a[i]*(y[i]-l.shape.Softness/2*a[i]) - l.shape.Epsilon*math.Abs(a[i])
	}
}

// Clip implements [Loss].
func (l *Piecewise) Clip(y, a []float64) {
	lo, hi := l.Slopes()
	for i := range a {
		if l.shape.OneSided {
			a[i] = y[i] * min(max(y[i]*a[i], 0), l.shape.Limit)
		} else {
			a[i] = min(max(a[i], lo), hi)
		}
	}
}

// Ascend implements [Scalar].
func (l *Piecewise) Ascend(y, a, z, q float64) float64 {
	if l.below > 0 {
		return min(max((y-z+q*a)/(q+tiny), -l.below), l.shape.Limit)
	}
	a, _ = l.shape.Maximiser(y, y-z+q*a, 1/(l.shape.Softness+q+tiny))
	return a
}

// Settled reports whether a, at a corner of the conjugate, stays optimal for all scores within
// slack of z. Such a row can be left out of coordinate ascent for a while.
func (l *Piecewise) Settled(y, a, z, slack float64) bool {
	residual := y - z
	switch {
	case a != 0:
		lo, hi := l.Slopes()
		return (a == lo || a == hi) && residual*math.Copysign(1, a)-slack >= l.shape.Epsilon+l.shape.Softness*math.Abs(a)
	case l.shape.OneSided:
		return y*residual+slack <= 0
	}
	return math.Abs(residual)+slack <= l.shape.Epsilon
}
