package reliability

import (
	"math"
	"slices"
)

const (
	// oracleGap is the relative duality gap at which the oracle stops, far below any tolerance that it judges.
	oracleGap = 1e-12
	// oracleZero is the share of P(0) below which an objective counts as 0.
	oracleZero = 1e-20
	// oracleSteps is several times what any problem has needed.
	oracleSteps = 1000
)

// A solution is a program's minimum, which lies between lower and upper.
type solution struct {
	lower, upper float64
	existence    existence
	point        []dd
}

// newton is the state of a primal-dual barrier method (Nocedal and Wright, Numerical Optimization,
// chapter 19), which is plain Newton's method if the program has no kinks.
type newton struct {
	*program
	// v is the point, and t, slope and curve are each row's argument and derivatives there.
	v, t, slope, curve []dd
	// dual estimates each kink's slope at the optimum.
	dual []dd
	// barrier is about what each kink adds to the duality gap.
	barrier float64
	// damping is the curvature that stands in where a quadratic shape has none.
	damping float64
}

// minimize solves a program whose value is never negative.
func (g *program) minimize() solution {
	g, back := g.changeBasis()
	rows := len(g.rows)
	n := &newton{
		program: g, v: make([]dd, g.size), t: slices.Clone(g.shift), damping: 1,
		slope: make([]dd, rows), curve: make([]dd, rows), dual: make([]dd, rows),
	}
	kinks, decays := 0.0, false
	for _, m := range g.terms {
		switch s := m.shape.(type) {
		case kink:
			kinks, n.dual[m.from] = kinks+1, exact((s.lo+s.hi)/2)
		case softplus, exponential:
			decays = true
		}
	}
	atZero := g.value(n.t).hi
	best := solution{upper: atZero, point: make([]dd, len(back))}
	n.barrier = atZero / max(1, kinks)
	for step := 0; step < oracleSteps && atZero > 0; step++ {
		direction, change, u := n.direction()
		value, decrement := g.value(n.t).hi, -n.along(n.slope, change)
		if value <= best.upper {
			best.upper, best.point = value, multiply(back, n.v)
		}
		enough := oracleGap*best.upper + oracleZero*atZero
		if decrement <= enough && kinks*n.barrier <= enough {
			best.lower = max(best.lower, n.lowerBound(u))
		}
		if decays {
			best.existence = n.existence(change)
		}
		if best.existence == unattained {
			break
		}
		if best.upper-best.lower <= enough && (best.existence == attained || decrement < 1e-28*atZero) {
			break
		}
		n.advance(direction, change, u, decrement)
		if decrement < kinks*n.barrier/4 {
			n.barrier = max(n.barrier/20, enough/kinks/8)
		}
	}
	return best
}

// derive sets the derivatives at the arguments t.
func (n *newton) derive(t []dd) {
	for _, m := range n.terms {
		m.shape.derive(t[m.from:m.to], n.barrier/m.weight.hi, n.slope[m.from:m.to], n.curve[m.from:m.to])
	}
}

// along returns the derivative of the objective when the arguments move by change.
func (n *newton) along(slope, change []dd) float64 {
	var sum dd
	for _, m := range n.terms {
		sum = sum.add(m.weight.mul(dot(slope[m.from:m.to], change[m.from:m.to])))
	}
	return sum.hi
}

// direction returns the Newton step, the change that it makes to the arguments, and the slopes u that
// it predicts after that change. Those satisfy the dual's constraint, that gather(u) be 0.
func (n *newton) direction() (direction, change, u []dd) {
	n.derive(n.t)
	rows, weights := slices.Clone(n.rows), make([]dd, len(n.rows))
	for _, m := range n.terms {
		n.adjustCurve(m)
		addScaled(weights[m.from:m.to], m.weight, n.curve[m.from:m.to])
		if m.to-m.from > 1 {
			mean := make([]dd, n.size)
			for i := m.from; i < m.to; i++ {
				addScaled(mean, n.slope[i], n.rows[i])
			}
			rows, weights = append(rows, mean), append(weights, m.weight.neg())
		}
	}
	solve := floatSolver(n.size, rows, weights, floatPivot)
	if solve == nil {
		solve = preciseSolver(n.size, rows, weights)
	}
	direction = make([]dd, n.size)
	addScaled(direction, one.neg(), solve(n.gather(n.slope)))
	change, u = multiply(n.rows, direction), slices.Clone(n.slope)
	for _, m := range n.terms {
		for i := m.from; i < m.to; i++ {
			u[i] = u[i].add(n.curve[i].mul(change[i]))
		}
		if slope := n.slope[m.from:m.to]; len(slope) > 1 {
			addScaled(u[m.from:m.to], dot(slope, change[m.from:m.to]).neg(), slope)
		}
	}
	return direction, change, u
}

// adjustCurve gives a kink the curvature of the primal-dual equations, and damps a straight stretch.
func (n *newton) adjustCurve(m term) {
	switch i := m.from; s := m.shape.(type) {
	case kink:
		above, below := s.parts(n.t[i], n.barrier/m.weight.hi)
		n.curve[i] = exact(1 / (above.hi/exact(s.hi).sub(n.dual[i]).hi + below.hi/n.dual[i].sub(exact(s.lo)).hi))
	case quadratic:
		if n.curve[i].hi == 0 {
			n.curve[i] = exact(n.damping * min(1, (s.hi-s.lo)/math.Abs(n.t[i].hi)))
		}
	}
}

// advance moves along the direction, and moves the kinks' duals to u, but not onto their bounds.
func (n *newton) advance(direction, change, u []dd, decrement float64) {
	length := n.lineSearch(change, decrement)
	addScaled(n.v, exact(length), direction)
	n.t = n.arguments(n.v)
	if length >= 1 {
		n.damping = max(n.damping/10, leastPivot)
	}
	for _, m := range n.terms {
		if s, ok := m.shape.(kink); ok {
			toward := func(bound float64) dd {
				return exact(bound).add(n.dual[m.from].sub(exact(bound)).times(0.01)).clamp(twoSum(s.lo, 1e-28), twoSum(s.hi, -1e-28))
			}
			n.dual[m.from] = u[m.from].clamp(toward(s.lo), toward(s.hi))
		}
	}
}

// lineSearch bisects for a step at which most of the objective's first slope, -decrement, is gone.
func (n *newton) lineSearch(change []dd, decrement float64) float64 {
	short, long, length := 0.0, math.Inf(1), 1.0
	for range 200 {
		t := slices.Clone(n.t)
		addScaled(t, exact(length), change)
		n.derive(t)
		switch slope := n.along(n.slope, change); {
		case !(slope <= decrement/20):
			long = length
		case slope < -decrement/2:
			short = length
		default:
			return length
		}
		length = min(2*length, (short+long)/2)
	}
	return short
}

// lowerBound returns the dual objective at u, by Fenchel's inequality f(t) >= u t - f*(u). What u leaves
// of the dual's constraint is charged as if the optimum could be a thousand times as far out as v.
func (n *newton) lowerBound(u []dd) float64 {
	u = slices.Clone(u)
	var bound dd
	for _, m := range n.terms {
		conjugate := m.shape.conjugate(u[m.from:m.to])
		bound = bound.add(m.weight.mul(dot(u[m.from:m.to], n.shift[m.from:m.to]).sub(conjugate)))
	}
	residual := n.gather(u)
	lower := bound.hi - 1000*dot(residual, residual).sqrt().hi*(1+dot(n.v, n.v).sqrt().hi)
	if math.IsNaN(lower) {
		return 0
	}
	return lower
}

// existence decides whether there is an optimum, from the change that a Newton step makes to the
// arguments. If that is small, the step's dual point is strictly feasible, which proves that there is.
// A ray along which no term rises, and an exponential tail falls for ever, proves that there is not.
func (n *newton) existence(change []dd) existence {
	if !slices.ContainsFunc(change, func(c dd) bool { return math.Abs(c.hi) > 0.01 }) {
		return attained
	}
	if n.recedes(change) || n.recedes(multiply(n.rows, n.v)) {
		return unattained
	}
	return undecided
}

func (n *newton) recedes(change []dd) bool {
	fall, rise := 0.0, 0.0
	for _, m := range n.terms {
		for _, c := range change[m.from:m.to] {
			switch m.shape.(type) {
			case softplus, exponential:
				fall, rise = max(fall, -c.hi), max(rise, c.hi)
			default:
				rise = max(rise, math.Abs(c.hi))
			}
		}
	}
	// A rise so much smaller than the fall is below the resolution of the float64 rows.
	return fall > 0.01 && rise < 1e-18*fall
}
