package kernel

import "math"

// Logistic writes, for labels y of -1 or 1 and scores z, log(1 + exp(-y z)), minus its derivative in z,
// and its second derivative.
func Logistic(y, z, value, dual, curvature []float64) {
	n := len(z)
	logistic(y[:n], z, value[:n], dual[:n], curvature[:n])
}

func logisticPortable(y, z, value, dual, curvature []float64) {
	for i := range z {
		margin := y[i] * z[i]
		e := math.Exp(max(-math.Abs(margin), -600))
		inverse := 1 / (1 + e)
		value[i], dual[i], curvature[i] = math.Log1p(e)-min(margin, 0), y[i]*inverse, e*inverse*inverse
		if margin >= 0 {
			dual[i] *= e
		}
	}
}

// Piecewise is the largest value, over |a| <= Limit, of
//
//	a (y - z) - Epsilon |a| - Softness a^2/2 - Width (a - centre)^2/2,
//
// where a has the sign of y if OneSided is set.
type Piecewise struct {
	Limit, Softness, Epsilon, Width float64
	OneSided                        bool
}

// Reach returns how fast a free maximiser moves with the score.
func (p *Piecewise) Reach() float64 { return 1 / (p.Softness + p.Width + 1e-300) }

// Maximiser returns the best a, where pull is y - z + Width centre, and whether no bound holds it.
func (p *Piecewise) Maximiser(y, pull, reach float64) (a float64, free bool) {
	if !p.OneSided {
		y = math.Copysign(1, pull)
	}
	size := (y*pull - p.Epsilon) * reach
	return y * min(max(size, 0), p.Limit), size >= 0 && size <= p.Limit
}

// Evaluate writes, for each row, that value, its maximiser and its second derivative in z.
func (p *Piecewise) Evaluate(y, z, centre, value, dual, curvature []float64) {
	n := len(z)
	piecewise(p, y[:n], z, centre[:n], value[:n], dual[:n], curvature[:n])
}

func piecewisePortable(p *Piecewise, y, z, centre, value, dual, curvature []float64) {
	reach := p.Reach()
	for i := range z {
		residual := y[i] - z[i]
		a, free := p.Maximiser(y[i], residual+p.Width*centre[i], reach)
		move := a - centre[i]
		value[i], dual[i], curvature[i] = a*residual-p.Epsilon*math.Abs(a)-(p.Softness*a*a+p.Width*move*move)/2, a, 0
		if free {
			curvature[i] = reach
		}
	}
}
