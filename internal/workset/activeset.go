package workset

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/solve"
)

// activeSet minimises P on the working set, by the active-set method of Osborne, Presnell and Turlach (2000).
// It takes Newton steps on the columns that have a weight, with their signs fixed. A weight that reaches 0
// leaves, and columns whose slope is beyond the penalty join.
//
// The Hessian's Cholesky factor is updated as columns come and go, from one penalty to the next. It keeps the
// rows' curvatures as they were when it was last formed (the chord method), until the extra steps have cost as
// much as forming it again. Under the squared loss they never change.
type activeSet struct {
	candidates
	// active lists the columns in the order of the factor. The intercept, if there is one, is first and has no sign.
	active []*column
	factor solve.Symmetric
	// frozen has each row's weight times its curvature, and frozenL2 the penalty, as the factor has them. The
	// true curvature is about stiffness times that, and wasted counts the steps that a fresh factor would have saved.
	frozen              []float64
	frozenL2, stiffness float64
	wasted              int
	stale               bool
	at                  evaluation
}

// evaluation has the rows' values at the present model.
type evaluation struct {
	z, before, value, dual, curvature []float64
	// amounts has each row's weight times its dual variable.
	amounts []float64
	loss    float64
}

func newActiveSet(rows *rows, intercept bool) activeSet {
	vector := func() []float64 { return make([]float64, len(rows.y)) }
	s := activeSet{candidates: candidates{rows: rows}, frozen: vector(), stale: true}
	s.at = evaluation{z: vector(), before: vector(), value: vector(), dual: vector(), curvature: vector(), amounts: vector()}
	if intercept {
		s.active = []*column{{feature: rows.cols, x: rows.ones, active: true}}
	}
	s.evaluate()
	return s
}

func (s *activeSet) len() int { return len(s.active) }

// restart moves to a model of the columns as they were read.
func (s *activeSet) restart(weights []float64) {
	s.active = slices.DeleteFunc(s.active, func(c *column) bool {
		c.active, c.weight = c.sign == 0, 0
		return !c.active
	})
	for _, intercept := range s.active {
		intercept.weight = weights[intercept.feature]
	}
	var support []int
	for j, weight := range weights[:s.rows.cols] {
		if weight != 0 {
			support = append(support, j)
		}
	}
	s.keep(support)
	for _, c := range s.columns {
		c.active, c.weight, c.sign = true, weights[c.feature], math.Copysign(1, weights[c.feature])
		if s.rows.scale != nil {
			c.weight /= s.rows.scale[c.feature]
		}
		s.active = append(s.active, c)
	}
	s.stale = true
	s.evaluate()
}

// evaluate finds the scores afresh from the weights, and the loss there.
func (s *activeSet) evaluate() {
	e, r := &s.at, s.rows
	e.z, e.before = e.before, e.z
	clear(e.z)
	copy(e.z, r.offset)
	for _, c := range s.active {
		kernel.Axpy(c.weight, c.x, e.z)
	}
	r.loss.Evaluate(r.y, e.z, e.value, e.dual, e.curvature)
	kernel.Multiply(e.amounts, r.weight, e.dual)
	e.loss = kernel.Dot(r.weight, e.value)
}

func (s *activeSet) objective(penalty problem.Penalty) float64 {
	value := s.at.loss
	for _, c := range s.active {
		if c.sign != 0 {
			value += (penalty.L2*c.weight/2 + penalty.L1*c.sign) * c.weight
		}
	}
	return value
}

// leastPivot is the share of its diagonal entry that a dependent column's pivot is given. The step then runs far
// along the dependency, until another column leaves.
const leastPivot = 1e-10

// refactor forms the factor at the present model.
func (s *activeSet) refactor(l2 float64) {
	kernel.Multiply(s.frozen, s.rows.weight, s.at.curvature)
	columns, least := make([][]float64, s.len()), make([]float64, s.len())
	for k, c := range s.active {
		columns[k] = c.x
	}
	s.factor.Gram(columns, s.frozen)
	for k, c := range s.active {
		s.factor.Row(k)[k] += l2 * math.Abs(c.sign)
		least[k] = leastPivot * s.factor.Row(k)[k]
	}
	s.factor.FactorAbove(least)
	s.frozenL2, s.stiffness, s.wasted, s.stale = l2, 1, 0, false
}

// join makes a column active, with a weight of 0 that is to move the way of its slope.
func (s *activeSet) join(v violator) {
	v.active, v.weight, v.sign = true, 0, math.Copysign(1, v.slope)
	s.active = append(s.active, v.column)
	curved, products := s.at.value, make([]float64, s.len())
	kernel.Multiply(curved, s.frozen, v.x)
	for k, c := range s.active {
		products[k] = kernel.Dot(c.x, curved)
	}
	products[s.len()-1] += s.frozenL2
	s.factor.Append(products, leastPivot)
}

// downhill returns minus the objective's slope along each active column.
func (s *activeSet) downhill(penalty problem.Penalty) []float64 {
	pull := make([]float64, s.len())
	for k, c := range s.active {
		pull[k] = kernel.Dot(c.x, s.at.amounts)
		if c.sign != 0 {
			pull[k] -= penalty.L2*c.weight + penalty.L1*c.sign
		}
	}
	return pull
}

// step moves to the minimum of the quadratic model on the active columns, less those that reach 0 on the way.
func (s *activeSet) step(pull []float64) {
	move := make([]float64, len(pull))
	for {
		move = append(move[:0], pull...)
		s.factor.Solve(move)
		length, blocking := 1/s.stiffness, -1
		for k, c := range s.active {
			if c.sign*(c.weight+length*move[k]) < 0 {
				length, blocking = max(-c.weight/move[k], 0), k
			}
		}
		for k, c := range s.active {
			c.weight += length * move[k]
		}
		if blocking < 0 {
			break
		}
		floats.Scale(1-length*s.stiffness, pull)
		s.active[blocking].active, s.active[blocking].weight = false, 0
		s.active, pull = slices.Delete(s.active, blocking, blocking+1), slices.Delete(pull, blocking, blocking+1)
		s.factor.Remove(blocking)
	}
	s.evaluate()
}

// measureStiffness compares the rows' present curvature with the factor's, along the last step.
func (s *activeSet) measureStiffness() {
	const leastStiffness, mostStiffness = 0.3, 3 // beyond these the ratio says little of the next step
	now, then := 0.0, 0.0
	for i, z := range s.at.z {
		square := (z - s.at.before[i]) * (z - s.at.before[i])
		now, then = now+square*s.rows.weight[i]*s.at.curvature[i], then+square*s.frozen[i]
	}
	if then > 0 {
		s.stiffness = min(max(now/then, leastStiffness), mostStiffness)
	}
}

const (
	// slopeShare is how far, as a share of tol times l1, any slope may be from its optimal value. The gap is at
	// most twice that share of tol, and the rest is left for the balancing.
	slopeShare = 0.25
	// maxJoining is the most columns that join at once. Of correlated ones, most would only leave again.
	maxJoining = 12
	// A fresh factor takes about newtonSteps on the right columns, and costs a step for every few of those.
	newtonSteps, columnsPerStep = 2, 12
	// maxSteps ends a solve that another method would do better.
	maxSteps = 200
	// noise is the share by which rounding can raise the objective.
	noise = 1e-12
)

// solve minimises P on the working set. It returns the number of steps, and whether they got there.
func (s *activeSet) solve(penalty problem.Penalty, tol float64) (steps int, solved bool) {
	goal := slopeShare * tol * penalty.L1
	// Candidates are looked at after the first step, after any step that some have joined for, and at the end.
	look, settling := false, 0
	for ; steps < maxSteps && s.len() <= room(s.rows.x); steps++ {
		fresh := s.stale || s.wasted > 1+s.len()/columnsPerStep
		if fresh {
			s.refactor(penalty.L2)
		}
		pull := s.downhill(penalty)
		optimal, joining := kernel.MaxAbs64(pull) <= goal, 0
		if look || optimal {
			violators := s.violators(s.at.amounts, penalty.L1+goal)
			joining = min(len(violators), maxJoining)
			for _, v := range violators[:joining] {
				s.join(v)
				pull = append(pull, v.slope-penalty.L1*v.sign)
			}
		}
		if optimal && joining == 0 {
			return steps + 1, true
		}
		look, settling = steps == 0 || joining > 0, settling+1
		if joining == 0 && settling > newtonSteps {
			s.wasted++
		}
		before, model := s.objective(penalty), s.snapshot()
		s.step(pull)
		if !(s.objective(penalty) <= before*(1+noise)) {
			s.restore(model)
			if fresh {
				return steps, false
			}
			continue
		}
		s.measureStiffness()
	}
	return steps, false
}

// held is an active column with the weight that it had.
type held struct {
	*column
	was float64
}

func (s *activeSet) snapshot() []held {
	model := make([]held, s.len())
	for k, c := range s.active {
		model[k] = held{c, c.weight}
	}
	return model
}

// restore goes back to the model before a step, whose factor must then be formed again.
func (s *activeSet) restore(model []held) {
	s.active = s.active[:0]
	for _, h := range model {
		h.active, h.weight = true, h.was
		s.active = append(s.active, h.column)
	}
	s.stale = true
	s.evaluate()
}

// solution returns the present model, with the dual point at the loss's slopes. With an intercept, that is
// balanced as package proof requires.
func (s *activeSet) solution() solution {
	r := s.rows
	out := solution{model: make([]float64, r.cols+1), loss: s.at.loss, amounts: make([]float64, len(r.y))}
	for _, c := range s.active {
		out.model[c.feature] = c.weight
	}
	dual := slices.Clone(s.at.dual)
	if s.len() > 0 && s.active[0].sign == 0 {
		group := func(a float64) int { return 1 - int(math.Float64bits(a)>>63) }
		flow := make([]float64, 4)
		for _, amount := range s.at.amounts {
			flow[1+group(amount)] += math.Abs(amount)
		}
		factors := proof.Balance(flow, 2)
		for i, a := range dual {
			dual[i] = a * factors[group(a)]
		}
	}
	kernel.Multiply(out.amounts, r.weight, dual)
	r.loss.Conjugate(r.y, dual, s.at.value, s.at.before)
	out.sums = proof.Sums{Conjugate: kernel.Dot(r.weight, s.at.value), Square: kernel.Dot(out.amounts, dual)}
	out.sums.Conjugate -= kernel.Dot(r.offset, out.amounts)
	return out
}
