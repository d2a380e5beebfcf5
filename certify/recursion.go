package certify

import (
	"context"
	"math"
)

// This file gives a trainer what it needs to run a description: its round in floating point, where it
// starts, and a step.

// A Vector is one of the vectors that span a round, for workers whose constants are all the same.
type Vector struct {
	// Op is "state", "grad", "compress", "prox" or "mean". Only a worker calls grad: a shared call is the
	// mean of the workers' calls.
	Op string
	// PerWorker says that each worker has its own.
	PerWorker bool
	// Form weighs the round's vectors, and is zero past its end. It gives the input of a call, or the next
	// value of a state.
	Form []float64
	// Parameter is the eps of compress, or the step of prox.
	Parameter float64
}

// Numbers are the values of a description's numbers.
type Numbers struct {
	Workers, Mu, L, Eps, Step float64
	// Params overrides the defaults. A parameter with neither is NaN.
	Params map[string]float64
}

// Recursion returns the states, and then the calls of one round in order. Their number and kinds depend
// on the description alone. The coefficients are the same on every machine, and may be infinite or NaN
// for numbers that [Analyse] refuses.
func (m *Method) Recursion(k Numbers) []Vector {
	u := unroller{values: make(map[string][]float64, len(m.vectors))}
	numbers := []float64{k.Step, k.Eps, k.Mu, k.L, k.Workers, k.Mu, k.L}
	for i, name := range givenNumbers {
		u.values[name] = numbers[i : i+1]
	}
	for _, p := range m.params {
		if x, given := k.Params[p.name]; given {
			u.values[p.name] = []float64{x}
		} else if p.expr != nil {
			u.values[p.name] = u.eval(p.expr, false)
		} else {
			u.values[p.name] = []float64{math.NaN()}
		}
	}
	for _, s := range m.states {
		u.values[s.name] = u.add(Vector{Op: "state", PerWorker: perWorker(s.name)})
	}
	for _, s := range m.body {
		u.values[s.name] = u.eval(s.expr, perWorker(s.name))
	}
	for j, s := range m.states {
		u.vectors[j].Form = u.values[s.name+"'"]
	}
	return u.vectors
}

// An unroller evaluates expressions to forms. A number is a form of one entry.
type unroller struct {
	vectors []Vector
	values  map[string][]float64
}

// add appends a vector, and returns the form that stands for it.
func (u *unroller) add(v Vector) []float64 {
	u.vectors = append(u.vectors, v)
	form := make([]float64, len(u.vectors))
	form[len(form)-1] = 1
	return form
}

func (u *unroller) eval(n *node, atWorker bool) []float64 {
	switch n.op {
	case "number":
		return []float64{n.number}
	case "name":
		return u.values[n.text]
	}
	a := u.eval(n.args[0], atWorker || n.op == "mean")
	var b []float64
	if len(n.args) > 1 {
		b = u.eval(n.args[1], atWorker)
	}
	switch n.op {
	case "neg":
		return plus(nil, -1, a)
	case "sqrt":
		return []float64{math.Sqrt(a[0])}
	case "+":
		return plus(a, 1, b)
	case "-":
		return plus(a, -1, b)
	case "*":
		if n.args[0].vector {
			a, b = b, a
		}
		return plus(nil, a[0], b)
	case "/":
		return plus(nil, 1/b[0], a)
	case "^":
		return []float64{math.Pow(a[0], b[0])}
	case "mean":
		if !n.vector {
			return a
		}
		return u.add(Vector{Op: "mean", Form: a})
	case "grad":
		g := u.add(Vector{Op: "grad", PerWorker: true, Form: a})
		if atWorker {
			return g
		}
		return u.add(Vector{Op: "mean", Form: g})
	}
	v := Vector{Op: n.op, PerWorker: atWorker, Form: a, Parameter: u.values["eps"][0]}
	if b != nil {
		v.Parameter = b[0]
	}
	return u.add(v)
}

// plus returns a + c b. What cancels but for rounding is 0, and no product is fused with its sum.
func plus(a []float64, c float64, b []float64) []float64 {
	const rounding = 0x1p-50
	sum := make([]float64, max(len(a), len(b)))
	copy(sum, a)
	for j, x := range b {
		if x == 0 {
			continue
		}
		term := float64(c * x)
		sum[j] += term
		if math.Abs(sum[j]) < rounding*math.Abs(term) {
			sum[j] = 0
		}
	}
	return sum
}

// Rest returns the multiple of the minimiser at which each state rests, when all gradients are zero there.
// A run from the point x starts each state at that multiple of x. The problem is taken to have one worker. Rest
// fails as [Analyse] would on a method or a problem that is not valid.
func (m *Method) Rest(p Problem) ([]float64, error) {
	p.Workers = 1
	r, err := newRound(m, p)
	if err != nil {
		return nil, err
	}
	system, line := r.fixedPoints(integer(1), nil)
	if line != 0 {
		return nil, r.restless(line)
	}
	rest := make([]float64, len(m.states))
	for _, equation := range system { // in reduced echelon form, so the free states can be 0
		for j := range equation.entries {
			rest[j] = rounded(neg(equation.at(len(rest))))
			break
		}
	}
	return rest, nil
}

// BestStep is [Tune] without the search for the largest step, and with the step found only to a relative
// precision.
func BestStep(ctx context.Context, m *Method, p Problem, precision float64, options Options) (*Result, error) {
	options.stepPrecision = precision
	return Tune(ctx, m, p, options)
}
