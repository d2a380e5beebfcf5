package reliability

import (
	"math"
	"slices"
)

// A problem is the minimisation over w and b of
//
//	P = sum_i share_i loss(y_i, x_i.w + b + offset_i) + sum_j (l2/2) (s_j w_j)^2 + l1 |s_j w_j|.
//
// A point has outputs values for each column, and then the intercepts.
type problem struct {
	x                [][]float64 // each row ends in the intercept's value, 1 or 0
	y, share, offset []float64
	scale            []float64 // s
	loss             string
	epsilon, delta   float64
	power, quantile  float64
	classes          int
	l2, l1           float64
}

func (p *problem) outputs() int {
	if p.classes > 2 {
		return p.classes
	}
	return 1
}

func (p *problem) size() int { return (len(p.scale) + 1) * p.outputs() }

// withoutFeatures returns the problem of the intercept alone.
func (p *problem) withoutFeatures() *problem {
	alone := *p
	alone.x, alone.scale = nil, nil
	for _, row := range p.x {
		alone.x = append(alone.x, row[len(p.scale):])
	}
	return &alone
}

// programs states P as a sum of independent programs: one for each class against the rest, or else one.
func (p *problem) programs() (programs []*program) {
	if p.classes > 2 && p.loss == "logistic" {
		return []*program{p.softmaxProgram()}
	}
	for output := range p.outputs() {
		g := &program{size: len(p.scale) + 1}
		for i, x := range p.x {
			y := p.y[i]
			if p.classes > 0 {
				y = -1
				if int(p.y[i]) == p.classes-p.outputs()+output {
					y = 1
				}
			}
			for _, piece := range losses[p.loss](p, y) {
				row := make([]dd, g.size)
				for j, v := range x {
					row[j] = exact(v).times(piece.scale)
				}
				shift := piece.shift.add(exact(p.offset[i]).times(piece.scale))
				g.add(piece.shape, exact(p.share[i]).times(piece.weight), shift, row)
			}
		}
		programs = append(programs, p.penalize(g, 1))
	}
	return programs
}

// softmaxProgram writes a row's loss in terms of each wrong class's score less the right one's.
func (p *problem) softmaxProgram() *program {
	g := &program{size: p.size()}
	for i, x := range p.x {
		var rows [][]dd
		for class := range p.classes {
			if right := int(p.y[i]); class != right {
				row := make([]dd, g.size)
				for j, v := range x {
					row[j*p.classes+class], row[j*p.classes+right] = exact(v), exact(-v)
				}
				rows = append(rows, row)
			}
		}
		g.add(softplus{}, exact(p.share[i]), dd{}, rows...)
	}
	return p.penalize(g, p.classes)
}

// penalize adds the penalties to a program that has k weights for each column.
func (p *problem) penalize(g *program, k int) *program {
	for j := range g.size - k {
		row := make([]dd, g.size)
		row[j] = exact(p.scale[j/k])
		g.add(square, exact(p.l2), dd{}, row)
		g.add(absolute, exact(p.l1), dd{}, row)
	}
	return g
}

// objective returns P(w) on the rows as they are written.
func (p *problem) objective(w []float64) float64 {
	var sum dd
	programs := p.programs()
	for output, g := range programs {
		v := make([]dd, g.size)
		for j := range v {
			v[j] = exact(w[j*len(programs)+output])
		}
		sum = sum.add(g.value(g.arguments(v)))
	}
	return sum.hi
}

// An existence says whether a problem's infimum is attained.
type existence int

const (
	attained existence = iota
	// undecided is an objective so flat that either answer is fair.
	undecided
	unattained
)

// An optimum is the oracle's answer to a problem.
type optimum struct {
	// lower and upper bracket P*, unless it is unattained. Upper is P of a point, whatever goes wrong.
	lower, upper float64
	existence    existence
	// weights is that point, rounded to float64.
	weights []float64
}

// solve is the oracle.
func (p *problem) solve() optimum {
	var best optimum
	programs, point := p.programs(), make([]dd, p.size())
	for output, g := range programs {
		s := g.minimize()
		best.lower, best.upper = best.lower+s.lower, best.upper+s.upper
		best.existence = max(best.existence, s.existence)
		// Separable classes give the squared hinge a loss of 0 along a whole ray.
		if p.classes > 0 && p.l1 == 0 && p.l2 == 0 && s.lower == 0 {
			best.existence = max(best.existence, undecided)
		}
		for j, v := range s.point {
			point[j*len(programs)+output] = v
		}
	}
	best.weights = p.round(point)
	return best
}

// round rounds a point to float64, and lets the intercepts make up for the mean change in the scores.
func (p *problem) round(point []dd) []float64 {
	k, d := p.outputs(), len(p.scale)
	weights, point := make([]float64, len(point)), slices.Clone(point)
	for at := range point {
		weights[at] = point[at].hi
		for i := 0; at < d*k && i < len(p.x); i++ {
			change := p.share[i] * p.x[i][d] * p.x[i][at/k] * point[at].lo
			point[d*k+at%k] = point[d*k+at%k].add(exact(change))
		}
	}
	return weights
}

// certified reports whether the oracle has proved its own answer, for a problem whose P(0) is atZero.
func (o optimum) certified(atZero float64) bool {
	return o.existence == unattained || math.Abs(o.upper-o.lower) <= 10*(oracleGap*o.upper+oracleZero*atZero)
}
