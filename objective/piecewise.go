package objective

import "math"

// Piecewise covers the hinge, squared, Huber and epsilon-insensitive losses and their squares. Each
// is the largest value of
//
//	a (y - z) - epsilon |a| - softness a^2/2
//
// over |a| <= limit, where a has the sign of y if the loss is one-sided.
type Piecewise struct {
	limit, softness, epsilon float64
	oneSided                 bool
}

// Quadratic reports whether the second derivative is constant.
func (l *Piecewise) Quadratic() bool {
	return !l.oneSided && l.epsilon == 0 && l.limit == math.MaxFloat64
}

// Limit returns the largest size of the loss's slope.
func (l *Piecewise) Limit() float64 { return l.limit }

func (l *Piecewise) conjugate(y, a float64) float64 {
	return a*y - l.epsilon*math.Abs(a) - l.softness*a*a/2
}

func (l *Piecewise) clip(y, a float64) float64 {
	if l.oneSided {
		return y * min(max(y*a, 0), l.limit)
	}
	return min(max(a, -l.limit), l.limit)
}

// maximise returns the a in the domain that maximises a pull - epsilon |a| - a^2/(2 reach), and its
// derivative with respect to pull.
func (l *Piecewise) maximise(y, pull, reach float64) (a, slope float64) {
	size, sign := y*pull, y
	if !l.oneSided {
		size, sign = math.Abs(pull)-l.epsilon, math.Copysign(1, pull)
	}
	free := size * reach
	size = min(max(free, 0), l.limit)
	inside := 0
	if size == free {
		inside = 1
	}
	return sign * size, float64(inside) * reach
}

// Evaluate implements [Loss].
func (l *Piecewise) Evaluate(y, z, value, dual, curvature []float64) {
	y, value, dual, curvature = y[:len(z)], value[:len(z)], dual[:len(z)], curvature[:len(z)]
	reach := min(1/l.softness, math.MaxFloat64)
	for i := range z {
		residual := y[i] - z[i]
		a, c := l.maximise(y[i], residual, reach)
		value[i], dual[i], curvature[i] = l.conjugate(residual, a), a, c
	}
	if l.softness == 0 {
		clear(curvature)
	}
}

// Smooth is Evaluate for the loss with width (a - centre)^2/2 subtracted inside the maximum. That
// rounds off its corners; it is the augmented Lagrangian, with centre as the multipliers.
func (l *Piecewise) Smooth(y, z, centre []float64, width float64, value, dual, curvature []float64) {
	y, centre, value, dual, curvature = y[:len(z)], centre[:len(z)], value[:len(z)], dual[:len(z)], curvature[:len(z)]
	reach := 1 / (l.softness + width)
	for i := range z {
		residual := y[i] - z[i]
		a, c := l.maximise(y[i], residual+width*centre[i], reach)
		move := a - centre[i]
		value[i], dual[i], curvature[i] = l.conjugate(residual, a)-width*move*move/2, a, c
	}
}

// Conjugate implements [Loss].
func (l *Piecewise) Conjugate(y, a, value, _ []float64) {
	for i := range a {
		value[i] = l.conjugate(y[i], a[i])
	}
}

// Clip implements [Loss].
func (l *Piecewise) Clip(y, a []float64) {
	for i := range a {
		a[i] = l.clip(y[i], a[i])
	}
}

// Ascend implements [Scalar].
func (l *Piecewise) Ascend(y, a, z, q float64) float64 {
	a, _ = l.maximise(y, y-z+q*a, 1/(l.softness+q+tiny))
	return a
}

// Settled reports whether a, at a corner of the conjugate, stays optimal for all scores within
// slack of z. Such a row can be left out of coordinate ascent for a while.
func (l *Piecewise) Settled(y, a, z, slack float64) bool {
	return (a == 0 || math.Abs(a) == l.limit) && l.Ascend(y, a, z-slack, 1) == a && l.Ascend(y, a, z+slack, 1) == a
}
