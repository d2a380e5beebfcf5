package certify

import (
	"fmt"
	"math/big"
)

// A term is weight <a, b>, for vectors given as rows.
type term struct {
	weight *big.Rat
	a, b   row
}

// A fact holds for every admissible function and compressor: its terms and its function values sum to at least 0.
type fact struct {
	label  // the family describes the fact
	terms  []term
	values row
}

// A program is all that a proof may use. Its basis is the states, the u of one round and the u of the next; its
// function values are one for each grad or prox call of the first round, and then those of the second.
//
// With V = sum P_ab <z_a, z_b> + p . values over one round's basis z, a rate rho is proved by non-negative
// multipliers for which
//
//	V - sum lambda (facts of one round)   and   rho V - V' - sum nu (facts of both rounds)
//
// are positive definite in the vectors and non-negative in the function values. P and p may have any sign.
type program struct {
	*round
	shift   []row // one round's basis, a round later
	valued  []int // the calls that have a function value
	oneStep []fact
	twoStep []fact
}

func newProgram(r *round) *program {
	p := &program{round: r, shift: append([]row(nil), r.next...)}
	now := make([]row, r.size())
	for j := range now {
		now[j] = unit(j)
	}
	for j, c := range r.calls {
		p.shift = append(p.shift, unit(r.size()+j))
		if c.op != "compress" {
			p.valued = append(p.valued, j)
		}
	}
	p.oneStep, p.twoStep = p.facts(now), p.facts(now, p.shift)
	return p
}

// A point is a place x where a function is known to have gradient g and value f.
type point struct {
	name    string
	x, g, f row
}

// facts lists what is known about the rounds with these bases: one inequality for each compress call, and for each
// function one for each ordered pair of its points, the minimiser included.
func (p *program) facts(rounds ...[]row) []fact {
	var facts []fact
	points := make([][]point, p.problem.Workers+1) // h, then each f_i
	values := 0
	for t, basis := range rounds {
		for j, c := range p.calls {
			name, u, worker := c.result.family+[]string{"", " of the next round"}[t], basis[len(p.states)+j], c.result.worker
			x := c.input.over(basis)
			if c.op == "compress" {
				facts = append(facts, fact{label: label{name, worker}, terms: []term{{c.parameter, x, x}, {integer(-1), u, u}}})
				continue
			}
			if c.op == "prox" {
				x = c.result.row.over(basis)
			}
			points[worker+1] = append(points[worker+1], point{name, x, u, unit(values)})
			values++
		}
	}
	for i, known := range points {
		known = append(known, point{name: "the minimiser"})
		for j, a := range known {
			for l, b := range known {
				if j != l {
					facts = append(facts, p.interpolation(i-1, a, b))
				}
			}
		}
	}
	return facts
}

// interpolation returns the fact that f(a) lies above the tangent at b; for a worker's function, above it by
// (|dg|^2 + mu L |dx|^2 - 2 mu <dg, dx>) / (2 (L - mu)), where dx and dg are the differences between the two points.
func (p *program) interpolation(worker int, a, b point) fact {
	dx, dg := a.x.minus(b.x), a.g.minus(b.g)
	f := fact{label{fmt.Sprintf("%s, %s", a.name, b.name), worker}, []term{{integer(-1), b.g, dx}}, a.f.minus(b.f)}
	if worker != shared {
		mu, l := exact(p.problem.Mu[worker]), exact(p.problem.L[worker])
		scale := quo(big.NewRat(-1, 2), sub(l, mu))
		f.terms = append(f.terms, term{scale, dg, dg}, term{mul(scale, mul(mu, l)), dx, dx}, term{mul(scale, mul(integer(-2), mu)), dg, dx})
	}
	return f
}

// Proof is a Lyapunov function and the multipliers that prove its rate.
type Proof struct {
	// Quadratic is the lower triangle of P, over the states and then a vector for each call: the gradient for grad,
	// the input minus the result for compress, and the subgradient for prox. Values is p.
	Quadratic [][]float64 `json:"quadratic"`
	Values    []float64   `json:"values"`
	// Positivity and Contraction weigh the facts of one round and of two rounds.
	Positivity  []float64 `json:"positivity"`
	Contraction []float64 `json:"contraction"`
}

// verify checks in exact arithmetic that proof establishes rate.
func (p *program) verify(proof *Proof, rate float64) error {
	k, r := p.size(), len(p.valued)
	fits := len(proof.Quadratic) == k && len(proof.Values) == r &&
		len(proof.Positivity) == len(p.oneStep) && len(proof.Contraction) == len(p.twoStep)
	for a, lower := range proof.Quadratic {
		fits = fits && len(lower) == a+1
	}
	if !fits {
		return fmt.Errorf("the proof does not have the sizes that %s needs with %d workers", p.method.name, p.problem.Workers)
	}

	rho := exact(rate)
	positive, decrease := newForm(k), newForm(k+len(p.calls))
	for a := range k {
		weights := make(row, k)
		for b := range k {
			weights[b] = exact(proof.Quadratic[max(a, b)][min(a, b)])
		}
		positive.add(integer(1), unit(a), weights)
		decrease.add(rho, unit(a), weights)
		decrease.add(integer(-1), p.shift[a], weights.over(p.shift))
	}
	for j, weight := range proof.Values {
		positive.values = positive.values.plus(exact(weight), unit(j))
		decrease.values = decrease.values.plus(exact(weight), unit(j).times(rho).minus(unit(r+j)))
	}
	if !positive.follows(p.oneStep, proof.Positivity) {
		return fmt.Errorf("the proof does not show that its Lyapunov function is positive")
	}
	if !decrease.follows(p.twoStep, proof.Contraction) {
		return fmt.Errorf("the proof does not show that its Lyapunov function contracts by %v", rate)
	}
	return nil
}

// A form is a quadratic in the basis vectors, with a matrix that need not be symmetric, plus function values.
type form struct {
	matrix []row
	values row
}

func newForm(n int) *form { return &form{matrix: make([]row, n)} }

func (f *form) add(weight *big.Rat, a, b row) {
	for i, v := range a.entries {
		f.matrix[i] = f.matrix[i].plus(mul(weight, v), b)
	}
}

// follows subtracts the weighted facts from f, and reports whether that shows f to be positive.
func (f *form) follows(facts []fact, multipliers []float64) bool {
	for i, fact := range facts {
		if multipliers[i] < 0 {
			return false
		}
		weight := exact(-multipliers[i])
		for _, t := range fact.terms {
			f.add(mul(weight, t.weight), t.a, t.b)
		}
		f.values = f.values.plus(weight, fact.values)
	}
	for _, v := range f.values.entries {
		if v.Sign() < 0 {
			return false
		}
	}
	symmetric := make([]row, len(f.matrix))
	for i := range symmetric {
		for j := range i + 1 {
			symmetric[i] = append(symmetric[i], add(f.matrix[i].at(j), f.matrix[j].at(i)))
		}
	}
	return positiveDefinite(symmetric)
}
