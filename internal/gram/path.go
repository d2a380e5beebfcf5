package gram

import (
	"context"
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/solve"
)

const (
	// A column whose variance is under this share of its mean square is constant but for rounding.
	constant = 1e-13
	// exact is the slope, beside the labels' spread, below which rounding allows no more progress.
	exact = 1e-13
	// tightening divides the tolerance on the slopes after each model that has no proof.
	tightening = 10
	// maxFaces is how many Cholesky factors one solve may take before it gives up.
	maxFaces = 12
)

// A Path minimises w'Cw/2 - c.w + penalty(w) at one penalty after another, where C and c are the
// covariances of the features with each other and with the label. It scales the columns to unit variance,
// and uses [solve.Lasso].
type Path struct {
	*Moments
	proof proof.Moments
	lasso solve.Lasso
	// means is 0 without an intercept. scales holds the inverse of each column's spread, or 0 if it has none.
	means, scales []float64
	// slopes is c for the scaled columns, and spread is the root of the label's variance.
	slopes []float64
	spread float64
	// previous is the solution before the one in lasso, and strengths are the penalties of those two.
	previous  []float64
	strengths [2]float64
}

// Path starts a path on these moments.
func (m *Moments) Path() *Path {
	d := m.cols
	vector := func() []float64 { return make([]float64, d) }
	p := &Path{
		Moments: m, means: make([]float64, d+2), scales: vector(), slopes: vector(), previous: vector(),
		proof: proof.Moments{Rows: float64(m.terms), Shifts: m.shifts, Intercept: m.intercept},
		lasso: solve.Lasso{H: solve.NewSymmetric(d), X: vector(), Gradient: vector(), L1: vector()},
	}
	if m.intercept {
		copy(p.means, m.a.Row(d+1))
	}
	covariance := func(j, k int) float64 { return m.a.Row(j)[k] - p.means[j]*p.means[k] }
	for j := range d + 2 {
		p.proof.Roots = append(p.proof.Roots, math.Sqrt(m.a.Row(j)[j]))
		if variance := covariance(j, j); j < d && variance > max(m.floor, constant*m.a.Row(j)[j]) {
			p.scales[j] = 1 / math.Sqrt(variance)
		}
	}
	for j, scale := range p.scales {
		from, to := m.a.Row(j), p.lasso.H.Row(j)
		for k, other := range p.scales {
			to[k] = (from[k] - p.means[j]*p.means[k]) * scale * other
		}
		p.slopes[j] = covariance(j, d) * scale
	}
	p.spread = math.Sqrt(max(0, covariance(d, d)))
	return p
}

// Fit solves the problem, and reports whether it has proved the gap tol. It cannot with no penalty, or if rounding
// stands in the way. The weights are then only a start for another method, or nil.
func (p *Path) Fit(ctx context.Context, penalty problem.Penalty, tol float64) (fit Fit, certified bool) {
	if !penalty.None() {
		if fit = p.solve(ctx, penalty, tol); kernel.AllFinite(fit.Weights...) {
			return fit, fit.Gap <= tol
		}
	}
	return Fit{Gap: math.Inf(1)}, false
}

func (p *Path) solve(ctx context.Context, penalty problem.Penalty, tol float64) Fit {
	q := &p.lasso
	p.extrapolate(penalty.L1 + penalty.L2)
	for j, scale := range p.scales {
		q.L1[j], q.Gradient[j] = penalty.L1*scale, -p.slopes[j]
		q.H.Row(j)[j] = 1 + penalty.L2*scale*scale
	}
	size := p.spread
	for j, x := range q.X {
		if x != 0 {
			kernel.Axpy(x, q.H.Row(j), q.Gradient)
			size += math.Abs(x)
		}
	}
	// The gap is about the largest slope times the size of the model, over the objective, and that is
	// of the order of the variance that the starting model leaves.
	tolerance := exact * size
	if p.cols > narrow {
		left := p.spread*p.spread + kernel.Dot(q.X, q.Gradient) - kernel.Dot(q.X, p.slopes)
		tolerance = max(tolerance, tol*left/size)
	}
	for rounds := 1; ; rounds++ {
		solved := q.Solve(ctx, tolerance, maxFaces)
		fit := p.check(penalty, tol)
		fit.Rounds = rounds
		if fit.Gap <= tol || !solved || !(tolerance > exact*size) {
			return fit
		}
		tolerance = max(tolerance/tightening, exact*size)
	}
}

// extrapolate continues the last two solutions in a straight line to a new strength of the penalty, for at
// most the length of the last step. That is the lasso's very path for as long as no weight enters or leaves.
func (p *Path) extrapolate(strength float64) {
	reach := (strength - p.strengths[1]) / (p.strengths[1] - p.strengths[0])
	if p.strengths[0] == 0 || !(reach > 0) {
		reach = 0
	}
	for j, x := range p.lasso.X {
		ahead := x + min(reach, 1)*(x-p.previous[j])
		if ahead*x <= 0 {
			ahead = 0
		}
		p.previous[j], p.lasso.X[j] = x, ahead
	}
	p.strengths = [2]float64{p.strengths[1], strength}
}

// check returns the present solution as a model, with its gap.
func (p *Path) check(penalty problem.Penalty, tol float64) Fit {
	w := make([]float64, p.cols, p.cols+1)
	kernel.Multiply(w, p.lasso.X, p.scales)
	c := p.means[p.cols] - kernel.Dot(w, p.means)
	p.multiply(w, c)
	objective, bound := p.proof.Check(penalty, w, p.v, p.g)
	gap := math.Inf(1)
	if objective.Value() > p.floor { // Moments cannot tell a loss of 0 from their own rounding.
		gap = proof.Gap(objective, bound, tol)
	}
	intercept := c + p.unshift(w)
	if p.units != nil {
		kernel.Multiply(w, w, p.units)
	}
	return Fit{Weights: append(w, intercept), Objective: objective.Value(), Gap: gap}
}
