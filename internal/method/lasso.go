package method

import (
	"cmp"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

// sparseSteps gives [descent] its directions under an L1 penalty.
//
// While the support is small enough for its Hessian, a direction is a proximal Newton step (Lee, Sun and
// Saunders, 2014) on a working set: the support, and the coordinates that most want to join it. Past
// that it is an L-BFGS step among the coordinates that are free to move, kept to their orthant, as in
// OWL-QN (Andrew and Gao, 2007).
type sparseSteps struct {
	hessians bool
	// exact says that the step is a proximal Newton step.
	exact bool

	lasso      solve.Lasso
	h          solve.Symmetric
	cheapSteps int
	effort     float64
	free       solve.Pairs
	orthant    []int // the free coordinates of a step that must keep to its orthant
}

// maxWorkingSet is the most coordinates of a proximal Newton step.
const maxWorkingSet = 3000

// l1At returns the L1 penalty on one coordinate.
func (r *run) l1At(position int) float64 {
	if position >= r.size()-r.spec.Width() {
		return 0
	}
	return r.penalty.L1
}

func (s *sparseSteps) direction(d *descent) (slope float64, err error) {
	var support, waiting []int
	weights, _ := d.split(d.at.w)
	for k, x := range weights {
		if x != 0 {
			support = append(support, k)
		} else if math.Abs(d.at.g[k]) > 0.9*d.penalty.L1 {
			waiting = append(waiting, k)
		}
	}
	for k := len(weights); k < len(d.at.w) && d.spec.Intercept; k++ {
		support = append(support, k)
	}
	clear(d.step)
	room := min(max(narrow-len(support), len(support)), maxWorkingSet-len(support))
	s.orthant = nil
	s.exact = s.hessians && len(support) <= maxWorkingSet*5/6 && s.affordable(d, len(support)+min(room, len(waiting)))
	if !s.exact {
		s.cheapSteps++
		return s.orthantStep(d, append(support, waiting...))
	}
	if len(waiting) > room {
		slices.SortStableFunc(waiting, func(a, b int) int { return cmp.Compare(math.Abs(d.at.g[b]), math.Abs(d.at.g[a])) })
	}
	return s.newtonStep(d, append(support, waiting[:min(room, len(waiting))]...), len(waiting) <= room)
}

// affordable reports whether a Newton step on this many coordinates is worth its cost. It is with
// workers, where rounds are what counts. On one machine the cheap steps often do, and the longer they
// have not, the more a Newton step may cost.
func (s *sparseSteps) affordable(d *descent, size int) bool {
	// Take the working set to hold the most frequent columns of a Zipf law.
	n := float64(size)
	values := min(n, math.Sqrt(d.shape.Pairs/d.rows)*math.Log(1+n/30)/math.Log(1+float64(d.size())/30))
	_, cost := d.blockCost(values, n, max(s.effort, 1))
	return d.spec.Workers > 0 || size <= 2*narrow || cost <= float64(8+s.cheapSteps)
}

// newtonStep solves the quadratic model on a working set, which is complete if nothing outside wants in.
func (s *sparseSteps) newtonStep(d *descent, set []int, complete bool) (slope float64, err error) {
	if len(set) == 0 {
		return 0, nil
	}
	width, n := d.spec.Width(), float64(len(set))
	slices.SortFunc(set, func(a, b int) int { return cmp.Or(a%width-b%width, a-b) })
	budget := 0.0
	if d.shape.Dense > d.shape.Sparse {
		s.effort = max(1, 1.5*s.effort)
		budget, _ = d.blockCost(n, n, s.effort)
	}
	if _, err := d.hessian(&s.h, set, budget, d.damping); err != nil {
		return 0, err
	}
	s.h.Mirror()
	q, worst := &s.lasso, 0.0
	q.H, q.X, q.Gradient, q.L1 = &s.h, q.X[:0], q.Gradient[:0], q.L1[:0]
	for _, k := range set {
		q.X, q.Gradient, q.L1 = append(q.X, d.at.w[k]), append(q.Gradient, d.at.g[k]), append(q.L1, d.l1At(k))
		worst = max(worst, solve.Violation(d.at.w[k], d.at.g[k], d.l1At(k)))
	}
	// The certificate needs violations under tol * l1. Short of that, the model is only so good.
	tolerance := 0.02 * worst
	if loss, ok := d.spec.NewLoss().(*problem.Piecewise); complete && (ok && loss.Quadratic() || len(set) <= narrow) {
		tolerance = min(tolerance, 0.2*d.spec.Tol*d.penalty.L1)
	}
	q.Solve(d.ctx, tolerance)
	for a, k := range set {
		d.step[k] = q.X[a] - d.at.w[k]
		slope += d.step[k]*d.at.g[k] + q.L1[a]*(math.Abs(q.X[a])-math.Abs(d.at.w[k]))
	}
	return d.limit(slope), nil
}

func (s *sparseSteps) orthantStep(d *descent, candidates []int) (slope float64, err error) {
	if err := d.metric.refresh(d); err != nil {
		return 0, err
	}
	var steepest []float64
	for _, k := range candidates {
		if g := solve.Subgradient(d.at.w[k], d.at.g[k], d.l1At(k)); g != 0 || d.at.w[k] != 0 {
			s.orthant, steepest = append(s.orthant, k), append(steepest, -g)
		}
	}
	step := slices.Clone(steepest)
	d.pairs.Restrict(&s.free, s.orthant)
	s.free.Apply(step, func(v []float64) {
		for a, k := range s.orthant {
			v[a] *= d.metric.inverse[k/d.spec.Width()]
		}
	})
	for a, k := range s.orthant {
		if d.at.w[k] != 0 || d.l1At(k) == 0 || step[a]*steepest[a] > 0 {
			d.step[k] = step[a]
			slope -= step[a] * steepest[a]
		}
	}
	return d.limit(slope), nil
}

// project stops at zero each weight of the trial point that would leave its orthant.
func (s *sparseSteps) project(d *descent) {
	for _, k := range s.orthant {
		if d.trial.w[k]*d.at.w[k] < 0 && d.l1At(k) > 0 {
			d.trial.w[k] = 0
		}
	}
}
