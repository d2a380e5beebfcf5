package solve

import (
	"math"

	"github.com/laconic-ml/laconic/internal/problem"
)

// Interior holds the rows' part of a primal-dual interior-point method (Ferris and Munson, 2002) for a
// loss that is a sum of hinges slope max(0, sign (y - z) - epsilon): one for a classifier, whose sign is its
// label, and one of each sign for a regression. With no epsilon, the two share their corner, and are one hinge
// plus the linear term base (y - z).
//
// Each hinge of excess r = sign (y - z) - epsilon has a dual variable b in (0, 1), and multipliers s and e
// for those bounds. The method takes Newton steps on
//
//	r + s - e = 0,    b s = mu,    (1 - b) e = mu,
//
// and on the stationarity of w, while mu falls to 0. A row's barrier thus counts as much as the row. The
// barrier of a very light row would be no obstacle to the others, and every step would run into its bounds. So
// its mu is raised as if it had a certain least weight.
type Interior struct {
	shard    *Shard
	sides    int
	oneSided bool
	// slopes has the slope of the hinge on each side.
	slopes        [2]float64
	epsilon, base float64
	// remainder, if not nil, has what the rounding of the model takes off each score.
	remainder       []float64
	hinges          []hinge
	pull            []float64
	mu, leastWeight float64
}

type hinge struct {
	b, rest, s, e float64 // rest is 1 - b, kept apart for its precision
	db, ds, de    float64
	c, g          float64 // db = c (g - sign dz)
}

// NewInterior starts at the model w, a distance of scale from the bounds. It returns the mean
// complementarity: the shard's part of the first mu.
func NewInterior(s *Shard, w []float64, scale, leastWeight float64) (*Interior, float64) {
	loss := s.Loss.(*problem.Piecewise)
	p := &Interior{shard: s, sides: 1, oneSided: loss.OneSided(), epsilon: loss.Epsilon(), pull: make([]float64, s.X.Rows), leastWeight: leastWeight}
	switch lo, hi := loss.Slopes(); {
	case p.oneSided:
		p.slopes[0] = hi
	case p.epsilon == 0:
		p.slopes[0], p.base = hi-lo, lo
	default:
		p.sides, p.slopes = 2, [2]float64{hi, -lo}
	}
	p.hinges = make([]hinge, p.sides*s.X.Rows)
	s.keepCurvature()
	sums := s.sweep(w, nil, func(t *thread, lo, _ int, z []float64) []float64 {
		for k := range p.sides * len(z) {
			row, h, sign, slope := p.at(lo*p.sides + k)
			excess := sign*(s.Y[row]-z[row-lo]) - p.epsilon
			distance := scale * p.boost(row)
			*h = hinge{b: 0.5, rest: 0.5, s: max(-excess, 0) + distance, e: max(excess, 0) + distance}
			t.sums.Loss += s.Weight[row] * slope * (h.s + h.e) / float64(4*p.sides)
		}
		return nil
	})
	return p, sums.Loss
}

// boost returns the factor on a row's mu.
func (p *Interior) boost(row int) float64 {
	if weight := p.shard.Weight[row]; weight > 0 && weight < p.leastWeight {
		return p.leastWeight / weight
	}
	return 1
}

func (p *Interior) at(k int) (row int, h *hinge, sign, slope float64) {
	switch {
	case p.oneSided:
		return k, &p.hinges[k], p.shard.Y[k], p.slopes[0]
	case p.sides == 1:
		return k, &p.hinges[k], 1, p.slopes[0]
	}
	return k / 2, &p.hinges[k], float64(1 - 2*(k%2)), p.slopes[k%2]
}

// SetRemainder gives the part of the next model that float64 has rounded away. Where columns nearly cancel, that
// part moves the scores further than the rows at a corner may go.
func (p *Interior) SetRemainder(remainder []float64) {
	if p.remainder == nil {
		p.remainder = make([]float64, p.shard.X.Rows)
	}
	p.scoresOf(remainder, p.remainder)
}

// scoresOf sets dz to what a change of the model does to the scores.
func (p *Interior) scoresOf(dw, dz []float64) {
	p.shard.sweepStep(dw, nil, func(_ *thread, lo, _ int, scores []float64) []float64 {
		copy(dz[lo:], scores)
		return nil
	})
}

// Linearise moves the rows' variables this share of the last step, to go with the model w, and sets up
// the Newton system for the target mu. It sets the shard's dual variables and curvatures, u as in
// [Shard.Evaluate], and pull to what u would become if w stayed where it is.
func (p *Interior) Linearise(w []float64, share, mu float64, u, pull []float64) Sums {
	s := p.shard
	p.mu = mu
	sums := s.sweep(w, u, func(t *thread, lo, hi int, z []float64) []float64 {
		clear(s.Dual[lo:hi])
		clear(s.curvature[lo:hi])
		clear(p.pull[lo:hi])
		for k := lo * p.sides; k < hi*p.sides; k++ {
			row, h, sign, slope := p.at(k)
			if s.Weight[row] == 0 {
				continue
			}
			h.b, h.rest, h.s, h.e = h.b+share*h.db, h.rest-share*h.db, h.s+share*h.ds, h.e+share*h.de
			h.c = 1 / (h.s/h.b + h.e/h.rest)
			mu := mu * p.boost(row)
			residual := s.Y[row] - z[row-lo]
			if p.remainder != nil {
				residual -= p.remainder[row]
			}
			h.g = sign*residual - p.epsilon + mu/h.b - mu/h.rest
			s.Dual[row] += p.base + sign*slope*h.b
			s.curvature[row] += slope * h.c
			p.pull[row] += p.base + sign*slope*(h.b+h.c*h.g)
		}
		s.Loss.Clip(s.Y[lo:hi], s.Dual[lo:hi])
		s.addLoss(t, lo, hi, z)
		s.addConjugate(t, lo, hi, s.Dual[lo:hi])
		return s.Dual[lo:hi]
	})
	s.sweep(nil, pull, func(_ *thread, lo, hi int, _ []float64) []float64 { return p.pull[lo:hi] })
	return sums
}

// Step finds the rows' steps that go with the model's step dw. The mean complementarity after a share t
// of it is c[0] + c[1] t + c[2] t^2, and a variable meets its bound at t = 1/limit.
func (p *Interior) Step(dw []float64) (c [3]float64, limit float64) {
	s := p.shard
	p.scoresOf(dw, p.pull)
	for k := range p.hinges {
		row, h, sign, slope := p.at(k)
		if s.Weight[row] == 0 {
			continue
		}
		h.db = h.c * (h.g - sign*p.pull[row])
		mu := p.mu * p.boost(row)
		h.ds, h.de = (mu-h.s*h.db)/h.b-h.s, (mu+h.e*h.db)/h.rest-h.e
		limit = max(limit, -h.db/h.b, h.db/h.rest, -h.ds/h.s, -h.de/h.e)
		weight := s.Weight[row] * slope / float64(2*p.sides)
		c[0] += weight * (h.b*h.s + h.rest*h.e)
		c[1] += weight * (h.b*h.ds + h.rest*h.de + h.db*(h.s-h.e))
		c[2] += weight * h.db * (h.ds - h.de)
	}
	if math.IsNaN(limit) {
		limit = math.Inf(1)
	}
	return c, limit
}
