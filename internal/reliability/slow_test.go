package reliability

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A problem is the minimisation over w and b of
//
//	sum_i share_i loss(y_i, x_i.w + b + offset_i) + sum_j (l2/2) (s_j w_j)^2 + l1 |s_j w_j|.
//
// A point has outputs values for each column, and then the intercepts.
type problem struct {
	x                [][]float64 // each row ends in the intercept's value, 1 or 0
	y, share, offset []float64
	scale            []float64 // s
	loss             string
	epsilon, delta   float64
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

// A taylor is a function's value and its first two derivatives.
type taylor struct{ value, slope, curve float64 }

// abs is |t| if m is 0. Otherwise it is what remains of the logarithmic barrier for -s <= t <= s
// once s is minimised out, which keeps Newton's method fast however small m is.
func abs(t, m float64) taylor {
	if m == 0 {
		return taylor{value: math.Abs(t)}
	}
	r := math.Hypot(t, m)
	return taylor{r - m*math.Log(1+r/m), t / (m + r), m / (r * (m + r))}
}

// ramp is max(0, t), smoothed as abs is.
func ramp(t, m float64) taylor {
	a := abs(t, m)
	return taylor{(t + a.value) / 2, (1 + a.slope) / 2, a.curve / 2}
}

func squaredRamp(t, _ float64) taylor {
	if t <= 0 {
		return taylor{}
	}
	return taylor{t * t, 2 * t, 2}
}

// scalarLoss is the loss of the score z. A classifier's y is 1 or -1.
func (p *problem) scalarLoss(y, z, m float64) taylor {
	tube := func(f func(t, m float64) taylor) taylor {
		above, below := f(z-y-p.epsilon, m), f(y-z-p.epsilon, m)
		return taylor{above.value + below.value, above.slope - below.slope, above.curve + below.curve}
	}
	margin := func(f taylor) taylor { return taylor{f.value, -y * f.slope, f.curve} }
	switch r := z - y; p.loss {
	case "logistic":
		wrong := 1 / (1 + math.Exp(y*z))
		value := max(0, -y*z) + math.Log1p(math.Exp(-math.Abs(z)))
		return taylor{value, -y * wrong, wrong / (1 + math.Exp(-y*z))}
	case "hinge":
		return margin(ramp(1-y*z, m))
	case "squared-hinge":
		return margin(squaredRamp(1-y*z, m))
	case "epsilon-insensitive":
		return tube(ramp)
	case "squared-epsilon-insensitive":
		return tube(squaredRamp)
	case "poisson":
		mean := math.Exp(z)
		if y == 0 {
			return taylor{mean, mean, mean}
		}
		return taylor{mean - y - y*(z-math.Log(y)), mean - y, mean}
	case "huber":
		if math.Abs(r) > p.delta {
			return taylor{p.delta * (math.Abs(r) - p.delta/2), math.Copysign(p.delta, r), 0}
		}
		fallthrough
	default:
		return taylor{r * r / 2, r, 1}
	}
}

// rowLoss returns the loss of a row's scores, and fills in its gradient and Hessian.
func (p *problem) rowLoss(y float64, z []float64, m float64, slope, curve []float64) (value float64) {
	k := len(z)
	if k > 1 && p.loss == "logistic" {
		top := floats.MaxIdx(z)
		rest := 0.0
		for a := range z {
			if slope[a] = math.Exp(z[a] - z[top]); a != top {
				rest += slope[a]
			}
		}
		floats.Scale(1/(1+rest), slope)
		for a := range k {
			floats.ScaleTo(curve[a*k:][:k], -slope[a], slope)
			curve[a*k+a] += slope[a]
		}
		slope[int(y)]--
		return z[top] - z[int(y)] + math.Log1p(rest)
	}
	for a := range z {
		target := y
		if p.classes > 0 {
			if target = -1; int(y) == p.classes-k+a {
				target = 1
			}
		}
		f := p.scalarLoss(target, z[a], m)
		value, slope[a], curve[a*k+a] = value+f.value, f.slope, f.curve
	}
	return value
}

// objective returns P(w).
func (p *problem) objective(w []float64) float64 { return p.smoothed(w, 0, nil, nil) }

// smoothed returns the objective with barriers of weight mu. If gradient is not nil, it adds the
// derivatives to gradient and to the upper triangle of hessian.
func (p *problem) smoothed(w []float64, mu float64, gradient, hessian []float64) (value float64) {
	k, size := p.outputs(), p.size()
	z, slope, curve := make([]float64, k), make([]float64, k), make([]float64, k*k)
	var used []int
	for i, x := range p.x {
		if p.share[i] == 0 {
			continue
		}
		used = used[:0]
		for a := range z {
			z[a] = p.offset[i]
		}
		for j, v := range x {
			if v != 0 {
				used = append(used, j)
				floats.AddScaled(z, v, w[j*k:][:k])
			}
		}
		value += p.share[i] * p.rowLoss(p.y[i], z, mu/p.share[i], slope, curve)
		if gradient == nil {
			continue
		}
		for at, j := range used {
			floats.AddScaled(gradient[j*k:][:k], p.share[i]*x[j], slope)
			for ab, c := range curve {
				row, c := hessian[(j*k+ab/k)*size+ab%k:], c*p.share[i]*x[j]
				for _, l := range used[at:] {
					row[l*k] += c * x[l]
				}
			}
		}
	}
	for j := range size - k {
		s := p.scale[j/k]
		f := taylor{}
		if p.l1 > 0 {
			f = abs(s*w[j], mu/p.l1)
		}
		value += p.l2/2*s*s*w[j]*w[j] + p.l1*f.value
		if gradient != nil {
			gradient[j] += p.l2*s*s*w[j] + p.l1*s*f.slope
			hessian[j*size+j] += s * s * (p.l2 + p.l1*f.curve)
		}
	}
	return value
}

// solve returns the objective of the best point found by the barrier method (Boyd and Vandenberghe,
// Convex Optimization, section 11.3). That is never below the optimum, whatever goes wrong.
func (p *problem) solve() float64 {
	p = p.centred()
	w := make([]float64, p.size())
	best := p.objective(w)
	terms := float64(2*len(p.x)*p.outputs() + len(w))
	if p.l1 == 0 && p.loss != "hinge" && p.loss != "epsilon-insensitive" {
		p.newton(w, 0)
		return p.objective(w)
	}
	floor := best * 1e-12
	for mu := best / terms; mu*terms > 1e-11*max(best, floor); mu /= 10 {
		p.newton(w, mu)
		best = min(best, p.objective(w))
	}
	return best
}

// centred returns a problem with the same optimum, in which an intercept takes up the columns' means.
func (p *problem) centred() *problem {
	d, centred := len(p.scale), *p
	mean := make([]float64, d+1)
	for i, row := range p.x {
		floats.AddScaled(mean[:d], p.share[i]*row[d], row[:d])
	}
	centred.x = nil
	for _, row := range p.x {
		centred.x = append(centred.x, floats.SubTo(make([]float64, d+1), row, mean))
	}
	return &centred
}

// newton minimises the smoothed objective from w, by Newton's method with a backtracking search.
func (p *problem) newton(w []float64, mu float64) {
	gradient, hessian, trial := make([]float64, len(w)), make([]float64, len(w)*len(w)), slices.Clone(w)
	for range 500 {
		clear(gradient)
		clear(hessian)
		value := p.smoothed(w, mu, gradient, hessian)
		direction := solveLinear(hessian, gradient)
		decrement := floats.Dot(direction, gradient)
		if !(decrement > max(mu/100, 1e-14*math.Abs(value))) {
			return
		}
		at := func(step float64) float64 {
			return p.smoothed(floats.AddScaledTo(trial, w, -step, direction), mu, nil, nil)
		}
		step := 1.0
		for ; !(at(step) < value-step*decrement/100); step /= 2 {
			if step*decrement <= 1e-16*math.Abs(value) {
				return
			}
		}
		// Where the objective has no curvature, the direction has no natural length.
		for step >= 1 && at(2*step) < value-1.5*step*decrement {
			step *= 2
		}
		floats.AddScaled(w, -step, direction)
	}
}

// solveLinear solves h x = g, with h scaled to a unit diagonal and shifted until it factorises.
func solveLinear(h, g []float64) []float64 {
	n := len(g)
	scale := make([]float64, n)
	for i := range scale {
		if scale[i] = 1; h[i*n+i] > 1e-200 {
			scale[i] = 1 / math.Sqrt(h[i*n+i])
		}
	}
	for i := range scale {
		floats.Mul(h[i*n:][:n], scale)
		floats.Scale(scale[i], h[i*n:][:n])
	}
	var factor mat.Cholesky
	for shift := 1e-15; shift < 1e3; shift *= 10 {
		for i := range scale {
			h[i*n+i] = 1 + shift
		}
		if factor.Factorize(mat.NewSymDense(n, h)) {
			x := mat.NewVecDense(n, floats.MulTo(make([]float64, n), g, scale))
			_ = factor.SolveVecTo(x, x) // The error only warns of a large condition number.
			return floats.MulTo(scale, scale, x.RawVector().Data)
		}
	}
	return make([]float64, n)
}
