package method

import (
	"cmp"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

// metric is a guess at the inverse Hessian: whole blocks of it on the columns that carry the most
// curvature, which may be all, and the diagonal elsewhere.
//
// How many columns and rows go into the blocks is settled by a cost model, never by a clock, so that
// runs repeat. A block is formed again once as much has been spent on passes as it costs, and grows
// when a run drags on.
type metric struct {
	blocks []block
	whole  bool // one block covers every coordinate
	exact  bool // and it was formed from all rows at the current point
	// riding lists the coordinates of a block that comes with every evaluation, or is nil.
	riding []float64

	// The rest is the inverse diagonal. With no blocks it is that of the columns less their means,
	// which takes out their correlation with the intercept.
	inverse, means []float64

	// deficient says that some column has been collinear with others, to within rounding. Such columns are
	// held still, by a negligible gain of +Inf, until the others have done what they can: see release.
	deficient  bool
	negligible float64

	hessians bool
	// allowance and cost are what the blocks may and do cost, in passes; budget is their rows, or 0 for all.
	allowance, cost, budget float64
	// age counts the evaluations since the metric was formed at the objective f, and grown since it grew.
	age, grown int
	f, lastF   float64
	stale      bool
}

type block struct {
	coordinates []int
	factor      solve.Symmetric
	scratch     []float64
}

// narrow is the most coordinates for which the whole Hessian is always worth forming and sending.
const narrow = 256

// Costs are in nanoseconds of one core, roughly.

// passCost returns the cost of an evaluation.
func (r *run) passCost() float64 {
	width := float64(r.spec.Width())
	return (0.9*r.shape.Sparse+0.2*r.shape.Dense)*(0.85+0.15*width) + 8*r.rows*width + 4*float64(r.size())
}

// rowCost returns the cost of adding a row, with this many values among n coordinates, to a Hessian.
func (r *run) rowCost(values, n float64) float64 {
	return min(0.3*values*values, 0.012*n*n+values) + 1.2*(r.shape.Sparse+r.shape.Dense)/r.rows + 15
}

func factorCost(n float64) float64 { return (0.02*n + 3) * n * n }

// blockCost returns how many rows to draw for a Hessian, or 0 for all, and what it then costs, in passes.
func (r *run) blockCost(values, n, effort float64) (budget, cost float64) {
	row, pass := r.rowCost(values, n), r.passCost()
	budget = effort * max(10*n, pass/row)
	if 1.5*budget >= r.rows || r.spec.Workers > 0 || r.rows*row < 3e5 {
		return 0, (r.rows*row + factorCost(n)) / pass
	}
	return budget, (budget*row + factorCost(n)) / pass
}

// wholeCost is blockCost for all of one class's coordinates.
func (r *run) wholeCost() (cost float64) {
	_, cost = r.blockCost(math.Sqrt(r.shape.Pairs/r.rows)+1, float64(r.spec.Features+1), 1)
	return cost
}

// plan chooses the blocks.
func (m *metric) plan(d *descent, hessians bool) {
	if m.hessians, m.stale = hessians, true; m.allowance == 0 {
		m.allowance, m.negligible = 1, math.Inf(1)
	}
	if m.blocks = nil; !hessians {
		return
	}
	width, features := d.spec.Width(), d.byCurvature()
	// A block of all columns makes every step nearly Newton's, and so is worth far more than a part.
	fits := func(n, classes int, worth float64) bool {
		values := 0.0
		for _, j := range features[:n] {
			values += d.moments.Count[j] / d.rows
		}
		values = max(values, float64(n)*d.shape.Dense/(d.shape.Dense+d.shape.Sparse+1))
		size := float64(n * classes)
		m.budget, m.cost = d.blockCost(values*float64(classes), size, m.allowance)
		m.cost *= float64(width / classes)
		if d.spec.Workers > 0 {
			m.cost = size * float64(width/classes) / narrow // rounds, in place of passes
			return size <= min(narrow*m.allowance*worth/2, maxHessian/2)
		}
		return size <= maxHessian && (m.cost <= worth*m.allowance || m.cost*d.passCost() < 2e6*m.allowance || size <= narrow && worth > 2)
	}
	n := len(features)
	m.whole = fits(n, width, 16)
	if !m.whole && (width == 1 || !fits(n, 1, 32)) {
		for n = min(n/2, maxHessian); n >= 8 && !fits(n, 1, 2); n = n * 3 / 4 {
		}
		if n < 8 {
			return
		}
	}
	features = slices.Sorted(slices.Values(features[:n]))
	for class := range width {
		if class == 0 || !m.whole {
			m.blocks = append(m.blocks, block{})
		}
		b := &m.blocks[len(m.blocks)-1]
		for _, j := range features {
			b.coordinates = append(b.coordinates, j*width+class)
		}
	}
	if n == 0 {
		m.blocks, m.whole = nil, false
	} else if m.whole && d.spec.Workers > 0 && n*width <= narrow+width {
		m.riding, m.cost = convert[float64](m.blocks[0].coordinates), 0
	}
}

// byCurvature returns the features that occur and are trained: the intercept, and then the others from
// the most curved down.
func (r *run) byCurvature() []int {
	var features []int
	floor := 0.0
	if r.spec.Features > maxHessian { // the rest could not matter, and would take long to sort
		floor = r.penalty.L2 / r.curvature()
	}
	for j, square := range r.moments.Square[:r.spec.Features] {
		if square > floor {
			features = append(features, j)
		}
	}
	slices.SortStableFunc(features, func(a, b int) int { return cmp.Compare(r.moments.Square[b], r.moments.Square[a]) })
	if r.spec.Intercept {
		features = slices.Insert(features, 0, r.spec.Features)
	}
	return features
}

// release lets collinear columns move once the decrement is small, and reports whether it just did. What
// they gain then takes huge weights, so with no penalty to bring those back it must be worth having.
func (m *metric) release(d *descent, decrement float64) bool {
	goal := d.spec.Tol * d.at.size()
	if !m.deficient || !math.IsInf(m.negligible, 1) || decrement > goal/100 {
		return false
	}
	if m.negligible = 0; d.penalty.L2 == 0 {
		m.negligible = goal
	}
	d.pairs.Clear()
	return true
}

// alwaysFresh reports whether every step will be Newton's, so that none needs remembering.
func (m *metric) alwaysFresh() bool { return m.exact && m.cost <= 1 }

// refresh forms the metric again, at d.at, if that is due.
func (m *metric) refresh(d *descent) error {
	m.exact = false
	if m.grown++; m.hessians && !(m.whole && m.budget == 0) && float64(m.grown) > 40+4*m.cost {
		m.allowance, m.grown = 4*m.allowance, 0
		m.plan(d, true)
	}
	// A settled objective that is still not certified wants many more digits, which exact steps give soonest.
	if m.whole && m.budget > 0 && math.Abs(m.lastF-d.at.f) < 1e-3*d.spec.Tol*d.at.f && m.cost*d.rows/m.budget < 10 {
		m.budget, m.stale = 0, true
	}
	m.lastF = d.at.f
	loss, piecewise := d.spec.NewLoss().(*problem.Piecewise)
	constant := piecewise && loss.Quadratic()
	moved := math.Abs(m.f-d.at.f) > 2e-3*d.at.f || m.whole && m.budget == 0 || d.width > 0 && m.whole
	due := moved && !constant && float64(m.age) >= m.cost/2
	if m.blocks == nil {
		due = due && d.spec.Workers == 0 && m.age >= 10 && math.Abs(m.f-d.at.f) > 0.02*d.at.f
	} else if !m.whole {
		due = due && m.age >= 5
	}
	if !m.stale && !due {
		m.exact = constant && m.whole && m.budget == 0
		return nil
	}
	if err := m.formDiagonal(d); err != nil {
		return err
	}
	m.exact = m.whole
	for k := range m.blocks {
		b := &m.blocks[k]
		var err error
		exact := true
		if d.at.hessian != nil {
			b.factor.SetPacked(len(b.coordinates), d.at.hessian)
			err = d.regularise(&b.factor, b.coordinates, 0, d.damping)
		} else {
			exact, err = d.hessian(&b.factor, b.coordinates, m.budget, d.damping)
		}
		if err != nil {
			return err
		}
		m.exact = m.exact && exact
		m.deficient = !b.factor.Factor() || m.deficient
	}
	if m.whole || m.stale {
		d.pairs.Clear()
	}
	if m.exact {
		d.patience = defaultPatience / 4
	}
	m.age, m.f, m.stale = 0, d.at.f, false
	return nil
}

// formDiagonal sets the diagonal: from the columns' moments at first, and later from the curvature of
// each row, where that costs no round.
func (m *metric) formDiagonal(d *descent) error {
	if err := d.measure(); err != nil {
		return err
	}
	moments, curvature := *d.moments, d.curvature()
	if d.spec.Workers == 0 && !m.whole && (m.inverse != nil || m.blocks != nil) {
		curved, err := d.sumMoments(comm.Message{Scalars: []float64{1}})
		if err != nil {
			return err
		}
		if curved.Sum[d.spec.Features] > 0 {
			moments, curvature = curved, 1
		}
	}
	last := d.spec.Features
	if m.inverse == nil {
		m.inverse = make([]float64, last+1)
	}
	if m.means = nil; d.spec.Intercept && m.blocks == nil && d.penalty.L1 == 0 {
		m.means = make([]float64, last)
	}
	// Without an L2 penalty, a column whose rows have all gone flat needs some floor.
	floor := max(d.damping, 1e-6*curvature*moments.Sum[last])
	for j, square := range moments.Square[:last] {
		if m.means != nil {
			m.means[j] = moments.Sum[j] / moments.Sum[last]
			square = max(square-m.means[j]*moments.Sum[j], 1e-6*square)
		}
		// The plain diagonal gives rare columns the lion's share of any move that the loss cannot see, as
		// between nested categories, and the penalty is slow to take it back. So they are held back a little.
		rarity := math.Sqrt(math.Sqrt(d.rows / max(d.moments.Count[j], 1)))
		if m.inverse[j] = 0; d.moments.Square[j] > 0 || d.penalty.L2 > 0 {
			m.inverse[j] = 1 / (max(curvature*square*rarity, floor*d.moments.Square[j]) + d.penalty.L2)
		}
	}
	if d.spec.Intercept {
		m.inverse[last] = 1 / (curvature * moments.Sum[last])
	}
	return nil
}

// apply multiplies v, in place, by the metric.
func (m *metric) apply(r *run, v []float64) {
	width := r.spec.Width()
	if width > 1 {
		// The loss is flat along the classes' mean, which stays at its optimum of 0.
		centre(v, width)
		defer centre(v, width)
	}
	for k := range m.blocks {
		b := &m.blocks[k]
		b.scratch = b.scratch[:0]
		for _, position := range b.coordinates {
			b.scratch = append(b.scratch, v[position])
		}
		b.factor.Negligible = m.negligible
		b.factor.Solve(b.scratch)
	}
	_, intercepts := r.split(v)
	for class, intercept := range intercepts {
		shift := 0.0
		for j, inverse := range m.inverse[:r.spec.Features] {
			x := &v[j*width+class]
			if m.means == nil {
				*x *= inverse
			} else {
				*x = inverse * (*x - m.means[j]*intercept)
				shift += m.means[j] * *x
			}
		}
		intercepts[class] = m.inverse[r.spec.Features]*intercept - shift
	}
	for _, b := range m.blocks {
		for k, position := range b.coordinates {
			v[position] = b.scratch[k]
		}
	}
}
