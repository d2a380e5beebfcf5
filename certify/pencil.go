package certify

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/certify/internal/sdp"
)

// maxUnknowns bounds the SDP, whose time grows with their cube.
const maxUnknowns = 900

// units returns a typical size for each vector of one round's basis, taking the points where gradients are asked for
// as 1. Measured in these, the SDP is the same however L and the step are scaled.
func (r *round) units() []float64 {
	units := make([]float64, r.size())
	measure := func(v row) (size float64) {
		for j, c := range v.entries {
			size = max(size, math.Abs(rounded(c))*units[j])
		}
		return size
	}
	m := len(r.states)
	for _, c := range r.calls {
		for j := range c.input.entries {
			if c.op == "grad" && j < m && (units[j] == 0 && measure(c.input) == 0) {
				units[j] = 1
			}
		}
	}
	for changed := true; changed; {
		changed = false
		for j := range units {
			if units[j] != 0 {
				continue
			}
			switch {
			case j < m:
				units[j] = measure(r.next[j])
			case r.calls[j-m].op == "compress":
				units[j] = math.Sqrt(rounded(r.calls[j-m].parameter)) * measure(r.calls[j-m].input)
			case r.calls[j-m].op == "grad":
				units[j] = r.problem.L[r.calls[j-m].result.worker]
			default:
				units[j] = slices.Max(r.problem.L)
			}
			changed = changed || units[j] != 0
		}
	}
	for j := range units {
		if units[j] == 0 {
			units[j] = 1
		}
	}
	return units
}

// A candidate says which Lyapunov functions to search.
type candidate struct {
	vectors []quantity // V is a quadratic in these
	values  []int      // and weighs these function values
	// semidefinite asks that the quadratic be semidefinite and the weights not negative, and in return that V bound
	// only the gradients rather than every vector.
	semidefinite bool
}

// general returns the widest candidate.
func (p *program) general() candidate {
	var c candidate
	for j, q := range p.basis() {
		q.row = unit(j)
		c.vectors = append(c.vectors, q)
	}
	for j := range p.valued {
		c.values = append(c.values, j)
	}
	return c
}

// A relaxation is a program in floating point, as a pencil in the rate. Its blocks are those of positivity, of
// contraction and, for a semidefinite candidate, of the quadratic itself. Its diagonal has the function values of
// both inequalities, and then each unknown that must be positive.
type relaxation struct {
	sdp.Pencil
	*program
	candidate
	class      []int
	units      []float64 // of two rounds' basis
	valueUnits []float64 // of one round's values
	sizes      []float64 // of the candidate's vectors
	unknowns   map[orbit]int
	factSizes  map[orbit]float64

	oneRound, twoRounds, own space
	valueRows                []int // for each value of one round, its row of the diagonal if it has one, or -1
	distinctValues           int
}

// gradientShare is how much of its trace a semidefinite V must devote to the gradients, lest it ignore the iterate.
const gradientShare = 1e-5

func (p *program) relax(c candidate) (*relaxation, error) {
	x := &relaxation{program: p, candidate: c, class: p.problem.classes(), unknowns: map[orbit]int{}, factSizes: map[orbit]float64{}}
	x.layOut()
	if len(x.unknowns) > maxUnknowns {
		return nil, problemf("the SDP would have %d unknowns, and the limit is %d; use fewer workers, or give some of them equal constants",
			len(x.unknowns), maxUnknowns)
	}
	for range x.unknowns {
		x.Base, x.Slope = append(x.Base, make([]float64, x.Len())), append(x.Slope, make([]float64, x.Len()))
	}
	x.addLyapunov()
	x.addFacts(positivityPart, p.oneStep, x.oneRound, 0, x.diagonal())
	x.addFacts(contractionPart, p.twoStep, x.twoRounds, x.oneRound.entries(), x.diagonal()+x.distinctValues)
	at := x.diagonal() + 3*x.distinctValues
	for i := len(x.Base) - (x.Len() - at); at < x.Len(); i, at = i+1, at+1 {
		x.Base[i][at] = 1
	}
	return x, nil
}

// diagonal returns where a matrix's diagonal part starts.
func (x *relaxation) diagonal() int { return x.Len() - x.Diagonal }

// layOut numbers the unknowns, those that must be positive last, and sets the shape of the matrices.
func (x *relaxation) layOut() {
	var labels, own []label
	for _, q := range x.basis() {
		labels = append(labels, q.label)
	}
	x.oneRound = newSpace(labels, x.class)
	for _, c := range x.calls {
		labels = append(labels, label{c.result.family + " again", c.result.worker})
	}
	x.twoRounds = newSpace(labels, x.class)
	x.units = x.round.units()
	x.units = append(x.units, x.units[len(x.states):]...)
	for _, j := range x.valued {
		x.valueUnits, x.valueRows = append(x.valueUnits, x.units[len(x.states)+j]), append(x.valueRows, -1)
		if worker := x.calls[j].result.worker; classOf(worker, x.class) == worker {
			x.valueRows[len(x.valueRows)-1] = x.distinctValues
			x.distinctValues++
		}
	}

	number := func(o orbit) {
		if _, ok := x.unknowns[o]; !ok {
			x.unknowns[o] = len(x.unknowns)
		}
	}
	for a, q := range x.vectors {
		own, x.sizes = append(own, q.label), append(x.sizes, floats.Norm(x.scaled(q.row), 2))
		for b := range a + 1 {
			number(x.pair(a, b))
		}
	}
	free := len(x.unknowns)
	for _, j := range x.values {
		number(x.value(j))
	}
	if x.semidefinite {
		x.own = newSpace(own, x.class)
	} else {
		free = len(x.unknowns)
	}
	for _, f := range x.oneStep {
		number(x.multiplier(positivityPart, f))
	}
	for _, f := range x.twoStep {
		number(x.multiplier(contractionPart, f))
	}
	x.Blocks = slices.Concat(x.oneRound.blocks, x.twoRounds.blocks, x.own.blocks)
	x.Diagonal = 3*x.distinctValues + len(x.unknowns) - free
}

func (x *relaxation) pair(a, b int) orbit {
	return newOrbit(quadraticPart, x.vectors[a].label, x.vectors[b].label, x.class)
}

func (x *relaxation) value(j int) orbit {
	l := x.calls[x.valued[j]].result.label
	return newOrbit(valuePart, l, l, x.class)
}

func (x *relaxation) multiplier(part part, f fact) orbit {
	return newOrbit(part, f.label, f.label, x.class)
}

// scaled returns r in floating point, over the basis measured in its units.
func (x *relaxation) scaled(r row) []float64 {
	v := r.floats(len(r))
	floats.Mul(v, x.units[:len(v)])
	return v
}

// addLyapunov fills in the unknowns of V.
func (x *relaxation) addLyapunov() {
	var alone, now, later, own [][]float64
	for a, q := range x.vectors {
		v, next := x.scaled(q.row), x.scaled(q.row.over(x.shift))
		floats.Scale(1/x.sizes[a], v)
		floats.Scale(1/x.sizes[a], next)
		alone, own = append(alone, x.oneRound.project(v)), append(own, x.own.project(unit(a).floats(a+1)))
		now, later = append(now, x.twoRounds.project(v)), append(later, x.twoRounds.project(next))
	}
	second := x.oneRound.entries()
	third := second + x.twoRounds.entries()
	for a := range x.vectors {
		for b := range a + 1 {
			i, weight := x.unknowns[x.pair(a, b)], 2.0
			if a == b {
				weight = 1
				x.boundGradients(x.Base[i])
			}
			x.oneRound.add(x.Base[i], weight, alone[a], alone[b])
			x.twoRounds.add(x.Slope[i][second:], weight, now[a], now[b])
			x.twoRounds.add(x.Base[i][second:], -weight, later[a], later[b])
			x.own.add(x.Base[i][third:], weight, own[a], own[b])
		}
	}
	for _, j := range x.values {
		i := x.unknowns[x.value(j)]
		x.boundGradients(x.Base[i])
		if x.valueRows[j] >= 0 {
			at := x.diagonal() + x.valueRows[j]
			x.Base[i][at], x.Slope[i][at+x.distinctValues], x.Base[i][at+2*x.distinctValues] = 1, 1, -1
		}
	}
}

// boundGradients makes the positivity of a semidefinite V mean that it is at least a small multiple of its trace
// times the squared gradients. dst belongs to an unknown in that trace.
func (x *relaxation) boundGradients(dst []float64) {
	for j, c := range x.calls {
		if x.semidefinite && c.op == "grad" {
			g := x.oneRound.project(unit(len(x.states) + j).floats(x.size()))
			x.oneRound.add(dst, -gradientShare, g, g)
		}
	}
}

// addFacts fills in the multipliers of one inequality, whose blocks and function values start at those offsets.
func (x *relaxation) addFacts(part part, facts []fact, s space, blocks, values int) {
	for _, f := range facts {
		o := x.multiplier(part, f)
		dst := x.Base[x.unknowns[o]]
		for _, t := range f.terms {
			s.add(dst[blocks:], -rounded(t.weight), s.project(x.scaled(t.a)), s.project(x.scaled(t.b)))
		}
		for j, weight := range f.values.entries {
			round, j := j/len(x.valued), j%len(x.valued)
			if x.valueRows[j] >= 0 {
				dst[values+round*x.distinctValues+x.valueRows[j]] -= rounded(weight) * x.valueUnits[j]
			}
		}
	}
	for o, i := range x.unknowns {
		if o.part == part {
			x.factSizes[o] = max(floats.Norm(x.Base[i], math.Inf(1)), 1e-300)
			floats.Scale(1/x.factSizes[o], x.Base[i])
		}
	}
}

// proof undoes the scaling and the tying of the solution y. Its quadratic is over the candidate's vectors.
func (x *relaxation) proof(y []float64) *Proof {
	proof := &Proof{Values: make([]float64, len(x.valued))}
	for a := range x.vectors {
		lower := make([]float64, a+1)
		for b := range lower {
			lower[b] = y[x.unknowns[x.pair(a, b)]] / (x.sizes[a] * x.sizes[b])
		}
		proof.Quadratic = append(proof.Quadratic, lower)
	}
	for _, j := range x.values {
		proof.Values[j] = y[x.unknowns[x.value(j)]] / x.valueUnits[j]
	}
	multipliers := func(part part, facts []fact) (weights []float64) {
		for _, f := range facts {
			o := x.multiplier(part, f)
			weights = append(weights, y[x.unknowns[o]]/x.factSizes[o])
		}
		return weights
	}
	proof.Positivity, proof.Contraction = multipliers(positivityPart, x.oneStep), multipliers(contractionPart, x.twoStep)
	return proof
}
