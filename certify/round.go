package certify

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/laconic-ml/laconic/internal/lazy"
)

const (
	// shared stands in for a worker's index where a value belongs to no worker.
	shared = -1

	maxVectors = 170  // in the basis of two rounds
	maxBits    = 4096 // in a coefficient
	maxPower   = 64
)

// A label says whose copy of which quantity a vector is. Swapping two workers changes only the worker.
type label struct {
	family string // as written, such as d_i'
	worker int
}

// A quantity is a vector that the method names.
type quantity struct {
	label
	name string // such as d_2'
	row  row
}

// A call asks an oracle about its input, and brings one new vector u into the basis.
//
//	grad:      u is the worker's gradient at the input
//	compress:  u is what compression drops, so the result is input - u
//	prox:      u is a subgradient of h at the result, which is input - parameter u
type call struct {
	op        string
	line      int
	input     row
	parameter *big.Rat // eps, or prox's step
	point     string   // where grad or prox meets its function, in the method's terms
	result    quantity
}

// A round is a method run once on symbols. Rows are over the basis of the states followed by each call's u.
type round struct {
	method  *Method
	problem Problem // complete, with every parameter
	states  []quantity
	calls   []call
	next    []row      // the new value of each state
	named   []quantity // the states, then each line's vectors
}

func (r *round) size() int { return len(r.states) + len(r.calls) }

// basis returns the states and the calls' results, which span the same space as the states and the u.
func (r *round) basis() []quantity {
	basis := append([]quantity(nil), r.states...)
	for _, c := range r.calls {
		basis = append(basis, c.result)
	}
	return basis
}

// A value is a number or a vector.
type value struct {
	number *big.Rat
	vector row
}

type evaluator struct {
	*round
	statement
	values map[label]value
	means  map[*node]value // each mean is computed once, however many workers use it
	sites  map[*node]string
}

// newRound runs m on the problem.
func newRound(m *Method, p Problem) (_ *round, err error) {
	if p, err = p.complete(m); err != nil {
		return nil, err
	}
	defer catch(&err)
	e := &evaluator{round: &round{method: m, problem: p}}
	e.values, e.means, e.sites = map[label]value{}, map[*node]value{}, map[*node]string{}
	e.defineNumbers()
	for _, s := range m.states {
		for _, worker := range e.owners(s.name) {
			e.states = append(e.states, e.bind(label{s.name, worker}, unit(len(e.states))))
		}
	}
	for _, e.statement = range m.body {
		for _, worker := range e.owners(e.name) {
			if v := e.eval(e.expr, worker); e.expr.vector {
				e.bind(label{e.name, worker}, v.vector)
			} else {
				e.values[label{e.name, worker}] = v
			}
		}
	}
	for _, s := range e.states {
		e.next = append(e.next, e.values[label{s.family + "'", s.worker}].vector)
	}
	return e.round, nil
}

func (e *evaluator) defineNumbers() {
	p := e.problem
	set := func(name string, worker int, x *big.Rat) { e.values[label{name, worker}] = value{number: x} }
	set("step", shared, exact(p.Step))
	set("eps", shared, exact(p.Eps))
	set("n", shared, integer(p.Workers))
	for name, list := range map[string][]float64{"mu": p.Mu, "L": p.L} {
		sum := integer(0)
		for i, x := range list {
			set(name+"_i", i, exact(x))
			sum = add(sum, exact(x))
		}
		set(name, shared, quo(sum, integer(p.Workers)))
	}
	for _, e.statement = range e.method.params {
		if _, given := p.Params[e.name]; !given {
			if e.expr == nil {
				e.errorf("the parameter %s has no default, and no value was given for it", e.name)
			}
			p.Params[e.name] = e.finite(rounded(e.eval(e.expr, shared).number))
		}
		set(e.name, shared, exact(p.Params[e.name]))
	}
}

func (e *evaluator) errorf(format string, args ...any) { e.method.fail(e.line, format, args...) }

func (e *evaluator) finite(x float64) float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		e.errorf("the default of %s is not a finite real number for these constants", e.name)
	}
	return x
}

// owners lists the workers that hold a copy of name.
func (e *evaluator) owners(name string) []int {
	if !perWorker(name) {
		return []int{shared}
	}
	workers := make([]int, e.problem.Workers)
	for i := range workers {
		workers[i] = i
	}
	return workers
}

func (e *evaluator) bind(l label, r row) quantity {
	q := quantity{l, e.spell(l.family, l.worker), r}
	e.values[l] = value{vector: r}
	e.named = append(e.named, q)
	return q
}

var workerSuffix = lazy.Regexp(`_i\b`)

// spell writes text for one worker: d_i becomes d_2, or just d if there is only one worker and no other d.
func (r *round) spell(text string, worker int) string {
	if worker == shared {
		return text
	}
	suffix := "_" + strconv.Itoa(worker+1)
	if r.problem.Workers == 1 && !r.method.ambiguous {
		suffix = ""
	}
	return workerSuffix().ReplaceAllLiteralString(text, suffix)
}

func (e *evaluator) eval(n *node, worker int) value {
	switch n.op {
	case "number":
		return value{number: exact(n.number)}
	case "name":
		if !perWorker(n.text) {
			worker = shared
		}
		return e.values[label{n.text, worker}]
	case "mean":
		return e.mean(n, n.args[0])
	case "grad":
		if worker == shared { // the gradient of the mean
			return e.mean(n, n)
		}
		fallthrough
	case "compress", "prox":
		return value{vector: e.call(n, worker)}
	}
	a := e.eval(n.args[0], worker)
	switch n.op {
	case "neg":
		return e.combine(value{}, integer(-1), a)
	case "sqrt":
		return value{number: exact(e.finite(math.Sqrt(rounded(a.number))))}
	}
	b := e.eval(n.args[1], worker)
	switch n.op {
	case "+":
		return e.combine(a, integer(1), b)
	case "-":
		return e.combine(a, integer(-1), b)
	case "*":
		if n.args[0].vector {
			a, b = b, a
		}
		return e.combine(value{}, a.number, b)
	case "/":
		if b.number.Sign() == 0 {
			e.errorf("division by zero: %s is 0", n.args[1].text)
		}
		return e.combine(value{}, new(big.Rat).Inv(b.number), a)
	}
	power := rounded(b.number)
	if !b.number.IsInt() || power < 0 || power > maxPower {
		e.errorf("the exponent %s must be a whole number from 0 to %d", n.args[1].text, maxPower)
	}
	product := value{number: integer(1)}
	for range int(power) {
		product = e.combine(value{}, a.number, product)
	}
	return product
}

// combine returns a + c b. The zero value stands for both the number and the vector 0.
func (e *evaluator) combine(a value, c *big.Rat, b value) value {
	sum := value{vector: a.vector.plus(c, b.vector)}
	if b.number != nil {
		sum.number = row{a.number}.plus(c, row{b.number}).at(0)
	}
	for _, v := range append(row{sum.number}, sum.vector...).entries {
		if v.Num().BitLen()+v.Denom().BitLen() > maxBits || v.Num().BitLen()-v.Denom().BitLen() > 500 {
			e.errorf("a coefficient is too large, or has over %d bits", maxBits)
		}
	}
	return sum
}

func (e *evaluator) mean(key, of *node) value {
	mean, done := e.means[key]
	if !done {
		for worker := range e.problem.Workers {
			mean = e.combine(mean, big.NewRat(1, int64(e.problem.Workers)), e.eval(of, worker))
		}
		e.means[key] = mean
	}
	return mean
}

func (e *evaluator) call(n *node, worker int) row {
	c := call{op: n.op, line: e.line, input: e.eval(n.args[0], worker).vector, parameter: e.values[label{"eps", shared}].number}
	if len(n.args) > 1 {
		c.parameter = e.eval(n.args[1], worker).number
	}
	family, u := e.site(n, worker), unit(e.size())
	c.result = quantity{label: label{family, worker}, name: e.spell(family, worker)}
	switch n.op {
	case "grad":
		c.point, c.result.row = n.args[0].text, u
	case "compress":
		if c.parameter.Sign() < 0 || c.parameter.Cmp(integer(1)) >= 0 {
			e.errorf("compress needs an eps that is at least 0 and below 1, but %s is %g", n.args[1].text, rounded(c.parameter))
		}
		if c.parameter.Sign() == 0 {
			return c.input
		}
		c.result.row = c.input.minus(u)
	case "prox":
		if c.parameter.Sign() <= 0 {
			e.errorf("prox needs a positive step, but %s is %g", n.args[1].text, rounded(c.parameter))
		}
		c.point, c.result.row = family, c.input.plus(neg(c.parameter), u)
	}
	if e.calls = append(e.calls, c); e.size()+len(e.calls) > maxVectors {
		e.errorf("with %d workers, two rounds span over %d vectors, which is too many; use fewer workers", e.problem.Workers, maxVectors)
	}
	return c.result.row
}

// site names the result of the call n: by the line's name if the call is the whole line, and else by its own text.
// No two calls get the same name.
func (e *evaluator) site(n *node, worker int) string {
	if name, ok := e.sites[n]; ok {
		return name
	}
	name, suffix := e.name, ""
	if worker != shared {
		suffix = "_i"
	}
	if n != e.expr {
		name = n.op + suffix + strings.TrimPrefix(n.text, n.op)
	} else if !perWorker(name) {
		name += suffix
	}
	for e.taken(name, n) {
		name += "~"
	}
	e.sites[n] = name
	return name
}

func (e *evaluator) taken(name string, by *node) bool {
	for _, other := range e.sites {
		if other == name {
			return true
		}
	}
	_, defined := e.method.vectors[name]
	return defined && (by != e.expr || name != e.name)
}
