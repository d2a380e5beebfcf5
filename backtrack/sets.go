package backtrack

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// stepSet is a family of sets of step sizes, each described by a vector w > 0.
type stepSet interface {
	// candidate sets p to the step sizes to try on the gradient g.
	candidate(p, w, g []float64)
	// cut shrinks the set, keeping all its members q with <u,q> <= 1.
	cut(w, u []float64)
	// retreat is the factor by which the set shrinks after a trial that is not finite.
	retreat() float64
}

// interval has the same step size for every coordinate.
type interval struct{}

func (interval) candidate(p, w, _ []float64) { copy(p, w) }
func (interval) cut(w, _ []float64)          { floats.Scale(0.5, w) }
func (interval) retreat() float64            { return 0.5 }

// box is the p <= w. A cut leaves at most 1/(d+1) of its volume.
type box struct{}

func (box) candidate(p, w, _ []float64) { floats.ScaleTo(p, 1/float64(2*len(w)), w) }
func (box) retreat() float64            { return 0.1 }

func (box) cut(w, u []float64) {
	for i := range w {
		w[i] /= max(1, u[i]*w[i])
	}
}

// ellipsoid is the p with sum (p/w)^2 <= 1. A cut leaves at most 0.908 of its volume.
type ellipsoid struct {
	bisections int // spent on finding the cut of least volume
}

func (ellipsoid) retreat() float64 { return 0.1 }

// candidate is 1/sqrt(2d) times the member with the largest <g, p*g>.
func (ellipsoid) candidate(p, w, g []float64) {
	largest := floats.Norm(g, math.Inf(1))
	for i := range p {
		share := g[i] / largest
		p[i] = w[i] * share * share
	}
	floats.Scale(1/floats.Max(p), p)
	floats.Scale(1/math.Sqrt(float64(2*len(p))*floats.Dot(p, p)), p)
	floats.Mul(p, w)
}

// cut replaces the set by the p with sum (lambda/w^2 + (1-lambda) u^2) p^2 <= 1, which keeps the valid
// members for every lambda in [0, 1].
func (e ellipsoid) cut(w, u []float64) {
	r := func(i int) float64 { return u[i] * w[i] * (u[i] * w[i]) }
	d, sum := float64(len(w)), 0.0
	for i := range w {
		sum += r(i)
	}
	if !(d < sum) || math.IsInf(sum, 1) { // it is above 2d but for rounding
		floats.Scale(e.retreat(), w)
		return
	}
	lambda := (d - 1) / d * (sum / (sum - 1))
	for n, low := 0, 0.01; n < e.bisections && lambda > low; n++ {
		middle, slope := (low+lambda)/2, 0.0
		for i := range w {
			slope += (1 - r(i)) / (middle + (1-middle)*r(i))
		}
		if slope > 0 {
			low = middle
		} else {
			lambda = middle
		}
	}
	for i := range w {
		w[i] /= math.Sqrt(lambda + (1-lambda)*r(i))
	}
}
