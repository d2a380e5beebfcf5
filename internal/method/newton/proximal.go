package newton

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// sparse gives directions under an L1 penalty.
//
// While the support is small enough for its Hessian, a direction is a proximal Newton step (Lee, Sun and
// Saunders, 2014) on a working set: the support, and the coordinates that most want to join it. Past that
// it is one of orthant.go.
type sparse struct {
	hessians bool
	// proximal says that the last step was a proximal Newton step, and complete that it had all rows and
	// every coordinate that wants to move.
	proximal, complete bool
	proximalSteps      int
	// effort sets the size of the sample of rows, and grows with each step.
	effort  float64
	model   lassoModel
	orthant orthant
}

const (
	// maxWorkingSet is the most coordinates of a proximal Newton step, and maxSupport leaves room for others
	// to join.
	maxWorkingSet, maxSupport = 3000, 2500
	// nearlyActive is the share of l1 from which a coordinate's slope puts it in line to join the support.
	nearlyActive = 0.9
)

func (s *sparse) exact() bool { return s.proximal && s.complete }

func (s *sparse) remember(d *descent) { s.orthant.remember(d) }

func (s *sparse) project(d *descent) {
	if !s.proximal {
		s.orthant.project(d)
	}
}

// supportOf returns the positions of a model's non-zero weights and of its intercepts.
func supportOf(r *round.Run, w []float64) (support []int) {
	if !r.Spec().Intercept {
		w, _ = r.Split(w)
	}
	firstIntercept := r.Spec().Size() - r.Spec().Width()
	for k, x := range w {
		if x != 0 || k >= firstIntercept {
			support = append(support, k)
		}
	}
	return support
}

// sortByClass puts positions in the order that a Hessian's coordinates have.
func sortByClass(positions []int, width int) {
	slices.SortFunc(positions, func(a, b int) int { return cmp.Or(a%width-b%width, a-b) })
}

func (s *sparse) find(d *descent) (slope float64, err error) {
	support, threshold := supportOf(d.run, d.at.w), nearlyActive*d.run.Penalty().L1
	var waiting []int
	weights, _ := d.run.Split(d.at.w)
	for k, g := range d.at.g[:len(weights)] {
		if math.Abs(g) > threshold && weights[k] == 0 {
			waiting = append(waiting, k)
		}
	}
	clear(d.step)
	// The working set starts narrow, and at most doubles.
	room := min(max(Narrow-len(support), len(support)), maxWorkingSet-len(support))
	s.proximal = s.hessians && len(support) <= maxSupport && s.affordable(d.run, len(support)+min(room, len(waiting)))
	if !s.proximal {
		return s.orthant.find(d, append(support, waiting...))
	}
	s.complete = len(waiting) <= room
	if !s.complete {
		waiting = steepest(waiting, d.at.g, room)
	}
	return s.newtonStep(d, append(support, waiting...))
}

// steepest returns n of the positions, those where the slopes are largest. It overwrites the list.
func steepest(positions []int, slopes []float64, n int) []int {
	sizes := make([]float64, len(positions))
	for k, position := range positions {
		sizes[k] = math.Abs(slopes[position])
	}
	slices.Sort(sizes)
	cutoff := sizes[len(sizes)-n-1]
	// Slopes that equal the largest one left out fill any room that remains.
	larger := len(sizes) - sort.Search(len(sizes), func(k int) bool { return sizes[k] > cutoff })
	ties := n - larger
	return slices.DeleteFunc(positions, func(position int) bool {
		size := math.Abs(slopes[position])
		if size == cutoff {
			ties--
			return ties < 0
		}
		return size < cutoff
	})
}

// affordable reports whether a Newton step on this many coordinates is worth its cost. It is wherever rounds
// are what counts. Otherwise the cheap steps often do, and the longer they have not, the more it may cost.
func (s *sparse) affordable(r *round.Run, size int) bool {
	// These are in passes. A quadratic needs only a few steps, since each is exact on its working set.
	const firstAllowance, quadraticAllowance = 8, 200
	if !r.Costs().Free || size <= 2*Narrow {
		return true
	}
	_, cost := r.Survey().HessianCost(valuesIn(r, size), float64(size), max(s.effort, 1))
	if r.Spec().Family().Quadratic {
		return cost <= float64(quadraticAllowance+s.orthant.steps)
	}
	return cost <= float64(firstAllowance+s.orthant.steps)
}

const (
	// effortGrowth is the factor on the sample of dense rows from one step to the next.
	effortGrowth = 1.5
	// forcing is the share of the worst violation to which the quadratic model is solved, while that model
	// is only so good.
	forcing = 0.02
	// manySteps is more than an ordinary problem takes, and suggests a degenerate one.
	manySteps = 25
)

// valuesIn estimates how many of a row's values lie in a working set of this size. It takes the set to hold the most
// frequent columns of a Zipf law.
func valuesIn(r *round.Run, size int) float64 {
	const plateau = 30 // the rank at which the law levels off
	shape, n := &r.Survey().Shape, float64(size)
	return min(n, math.Sqrt(shape.Pairs/shape.Rows)*math.Log(1+n/plateau)/math.Log(1+float64(r.Spec().Size())/plateau))
}

// sample returns how many rows to draw for the next Hessian, as [round.Shape.HessianCost] does. A sample would miss the
// rare columns of sparse rows. And the active-set method, which hard problems need, takes no rounded rows.
func (s *sparse) sample(r *round.Run, size int, careful bool) float64 {
	shape, values, effort := &r.Survey().Shape, valuesIn(r, size), math.Inf(1)
	if shape.Dense > shape.Sparse {
		s.effort = max(1, effortGrowth*s.effort)
		values, effort = float64(size), s.effort
	}
	sample, _ := shape.HessianCost(values, float64(size), effort)
	if sample == shape.Rows && (careful || s.proximalSteps > manySteps/2) {
		return 0
	}
	return sample
}

// newtonStep solves the quadratic model on a working set.
func (s *sparse) newtonStep(d *descent, set []int) (slope float64, err error) {
	if len(set) == 0 {
		return 0, nil
	}
	r, shape := d.run, &d.run.Survey().Shape
	sortByClass(set, shape.Width)
	s.proximalSteps++
	options := hessianOptions{damping: d.damping.amount, careful: illConditioned(r)}
	if r.Costs().Free {
		options.sample = s.sample(r, len(set), options.careful)
	}
	h, err := askHessian(r, set, options)
	if err != nil {
		return 0, err
	}
	x, gradient, worst := gather(d.at.w, set), gather(d.at.g, set), 0.0
	for a, k := range set {
		worst = max(worst, solve.Violation(x[a], gradient[a], l1At(r, k)))
	}
	tolerance := forcing * worst
	if s.complete && (r.Spec().Family().Quadratic || len(set) <= Narrow) {
		tolerance = min(tolerance, finalViolation*r.Tolerance()*r.Penalty().L1)
	}
	s.complete = s.complete && h.exact
	careful := options.careful || (s.proximalSteps > manySteps && d.smoothing.width == 0)
	next, err := s.model.minimise(r, set, x, gradient, h, tolerance, careful)
	if err != nil {
		return 0, err
	}
	for a, k := range set {
		d.step[k] = next[a] - x[a]
		slope += d.step[k]*gradient[a] + l1At(r, k)*(math.Abs(next[a])-math.Abs(x[a]))
	}
	return d.limit(slope), nil
}
