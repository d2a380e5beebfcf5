package reliability

import "math"

// A piece is the function weight * shape(scale*z + shift) of a score z.
type piece struct {
	shape         shape
	weight, scale float64
	shift         dd
}

// losses gives each loss, for the label y, as a sum of pieces. A classifier's y is 1 or -1. An entry
// here is all that the oracle needs to know of a loss.
var losses = map[string]func(p *problem, y float64) []piece{
	"logistic":      func(_ *problem, y float64) []piece { return []piece{{softplus{}, 1, -y, dd{}}} },
	"hinge":         func(_ *problem, y float64) []piece { return []piece{{ramp, 1, -y, one}} },
	"squared-hinge": func(_ *problem, y float64) []piece { return []piece{{squaredRamp, 2, -y, one}} },
	"squared":       func(_ *problem, y float64) []piece { return []piece{{square, 1, 1, exact(-y)}} },
	"huber": func(p *problem, y float64) []piece {
		return []piece{{quadratic{-p.delta, p.delta}, 1, 1, exact(-y)}}
	},
	"epsilon-insensitive":         func(p *problem, y float64) []piece { return tube(ramp, 1, y, p.epsilon) },
	"squared-epsilon-insensitive": func(p *problem, y float64) []piece { return tube(squaredRamp, 2, y, p.epsilon) },
	"quantile": func(p *problem, y float64) []piece {
		return []piece{{kink{p.quantile - 1, p.quantile}, 1, -1, exact(y)}}
	},
	"gamma": func(_ *problem, y float64) []piece {
		logLabel := exact(y).log()
		return []piece{{exponential{}, 1, -1, logLabel}, {linear{}, 1, 1, logLabel.add(one).neg()}}
	},
	"tweedie": func(p *problem, y float64) []piece {
		// Each factor is moved into its exponent, where it keeps the full precision.
		fall, rise := p.power-1, 2-p.power
		logFall, logRise := exact(fall).log(), exact(rise).log()
		rising := piece{exponential{}, 1, rise, logRise.neg()}
		if y == 0 {
			return []piece{rising}
		}
		logLabel := exact(y).log()
		least := logLabel.times(rise).sub(logFall).sub(logRise).exp()
		return []piece{rising, {exponential{}, 1, -fall, logLabel.sub(logFall)}, {linear{}, 1, 0, least.neg()}}
	},
	"poisson": func(_ *problem, y float64) []piece {
		if y == 0 {
			return []piece{{exponential{}, 1, 1, dd{}}}
		}
		return []piece{{exponential{}, 1, 1, dd{}}, {linear{}, y, -1, exact(y).log().sub(one)}}
	},
}

// tube applies a shape to the distances of a score above y + epsilon and below y - epsilon.
func tube(s shape, weight, y, epsilon float64) []piece {
	return []piece{{s, weight, 1, twoSum(-y, -epsilon)}, {s, weight, -1, twoSum(y, -epsilon)}}
}

// A shape is a convex function f. All but softplus have a single argument.
type shape interface {
	value(t []dd) dd
	// derive fills in the first and second derivatives, which a kink has once a barrier of this weight rounds it.
	derive(t []dd, barrier float64, slope, curve []dd)
	// conjugate moves u into the domain of the convex conjugate f*, and returns f*(u).
	conjugate(u []dd) dd
}

var (
	ramp        = kink{0, 1}
	absolute    = kink{-1, 1}
	square      = quadratic{math.Inf(-1), math.Inf(1)}
	squaredRamp = quadratic{0, math.Inf(1)}
)

// linear is t.
type linear struct{}

func (linear) value(t []dd) dd                             { return t[0] }
func (linear) derive(_ []dd, _ float64, slope, curve []dd) { slope[0], curve[0] = one, dd{} }

func (linear) conjugate(u []dd) dd {
	u[0] = one
	return dd{}
}

// exponential is exp(t).
type exponential struct{}

func (exponential) value(t []dd) dd { return t[0].exp() }

func (exponential) derive(t []dd, _ float64, slope, curve []dd) {
	slope[0] = t[0].exp()
	curve[0] = slope[0]
}

func (exponential) conjugate(u []dd) dd {
	u[0] = u[0].clamp(dd{}, exact(math.Inf(1)))
	return u[0].xLogX().sub(u[0])
}

// quadratic is t^2/2 between lo and hi, and follows its tangents beyond them.
type quadratic struct{ lo, hi float64 }

func (q quadratic) value(t []dd) dd {
	slope := t[0].clamp(exact(q.lo), exact(q.hi))
	return slope.mul(t[0].sub(slope.times(0.5)))
}

func (q quadratic) derive(t []dd, _ float64, slope, curve []dd) {
	slope[0], curve[0] = t[0].clamp(exact(q.lo), exact(q.hi)), dd{}
	if slope[0] == t[0] {
		curve[0] = one
	}
}

func (q quadratic) conjugate(u []dd) dd {
	u[0] = u[0].clamp(exact(q.lo), exact(q.hi))
	return u[0].mul(u[0]).times(0.5)
}

// A kink is max(lo t, hi t).
type kink struct{ lo, hi float64 }

func (k kink) value(t []dd) dd {
	if t[0].hi < 0 {
		return t[0].times(k.lo)
	}
	return t[0].times(k.hi)
}

// parts splits t into positive parts, t = above - below, as the logarithmic barrier on both does.
func (k kink) parts(t dd, barrier float64) (above, below dd) {
	m := exact(barrier).div(twoSum(k.hi, -k.lo))
	size, twiceSquare := t.times(math.Copysign(1, t.hi)), m.mul(m).times(2)
	small := m.add(twiceSquare.div(t.mul(t).add(twiceSquare.times(2)).sqrt().add(size)))
	if t.hi < 0 {
		return small, small.add(size)
	}
	return small.add(size), small
}

func (k kink) derive(t []dd, barrier float64, slope, curve []dd) {
	above, below := k.parts(t[0], barrier)
	slope[0] = exact(k.lo).add(exact(barrier).div(below))
	curve[0] = exact(barrier / (above.hi*above.hi + below.hi*below.hi))
}

func (k kink) conjugate(u []dd) dd {
	u[0] = u[0].clamp(exact(k.lo), exact(k.hi))
	return dd{}
}

// softplus is log(1 + sum_a exp(t_a)). With several arguments it is the softmax loss, and its Hessian
// is diag(curve) - slope slope'.
type softplus struct{}

// terms sets each term to exp(t_a - top), and returns their sum with exp(-top).
func (softplus) terms(t, terms []dd) (top, sum dd) {
	for _, x := range t {
		if top.less(x) {
			top = x
		}
	}
	relative := func(x dd) dd {
		if x == top {
			return one
		}
		return x.sub(top).exp()
	}
	sum = relative(dd{})
	for a, x := range t {
		terms[a] = relative(x)
		sum = sum.add(terms[a])
	}
	return top, sum
}

func (s softplus) value(t []dd) dd {
	top, sum := s.terms(t, make([]dd, len(t)))
	return top.add(sum.log())
}

func (s softplus) derive(t []dd, _ float64, slope, curve []dd) {
	_, sum := s.terms(t, slope)
	for a := range slope {
		slope[a] = slope[a].div(sum)
		curve[a] = slope[a]
	}
	if len(t) == 1 {
		curve[0] = slope[0].mul(one.sub(slope[0]))
	}
}

func (softplus) conjugate(u []dd) (entropy dd) {
	rest := one
	for a := range u {
		u[a] = u[a].clamp(dd{}, rest)
		rest, entropy = rest.sub(u[a]), entropy.add(u[a].xLogX())
	}
	return entropy.add(rest.xLogX())
}
