package certify

import "math/big"

// sharedMinimiser says what the rate is about. The proof puts the minimiser x*, every gradient there and every state
// at zero. That loses no generality if the method has a fixed point at which it calls grad at x*, prox returns x*, and
// compress is handed 0, because subtracting that point gives the same recursion on shifted functions.
//
// If such a point exists only when every gradient at x* is zero, the rate holds only for functions with a shared
// minimiser. If it does not exist even then, the method does not stop at the minimiser, which is an error.
func (r *round) sharedMinimiser() (bool, error) {
	if _, line := r.fixedPoints(integer(1), nil); line != 0 {
		return false, r.restless(line)
	}
	// Index 0 holds the subgradient of h, and index i+1 the gradient of f_i. Try a basis of those that balance.
	n := r.problem.Workers
	balance := unit(1).times(integer(-1))
	for _, c := range r.calls {
		if c.op == "prox" {
			balance = row{big.NewRat(-1, int64(n))}
		}
	}
	for i := range n {
		if _, line := r.fixedPoints(integer(0), balance.plus(integer(1), unit(i+1))); line != 0 {
			return true, nil
		}
	}
	return false, nil
}

func (r *round) restless(line int) error {
	return &SourceError{r.method.name, line, "the method does not rest at the minimiser: " +
		"with all gradients zero, no states exist that stay fixed, call grad at the minimiser and hand 0 to compress"}
}

// fixedPoints returns the equations of the fixed points with that minimiser and those gradients. If there is none,
// it returns the first line that rules them out.
func (r *round) fixedPoints(minimiser *big.Rat, gradients row) (system []row, line int) {
	// An equation is a row over the states, and then a constant.
	m := len(r.states)
	basis := make([]row, r.size())
	for j := range m {
		basis[j] = unit(j)
	}
	for j, c := range r.calls {
		if c.op != "compress" {
			basis[m+j] = unit(m).times(gradients.at(c.result.worker + 1))
		}
	}
	equations := map[int][]row{}
	for _, c := range r.calls {
		equation := c.input.over(basis)
		if c.op == "prox" {
			equation = c.result.row.over(basis)
		}
		if c.op != "compress" {
			equation = equation.plus(neg(minimiser), unit(m))
		}
		equations[c.line] = append(equations[c.line], equation)
	}
	for _, s := range r.method.body {
		for j, state := range r.states {
			if s.name == state.family+"'" {
				system = append(system, r.next[j].over(basis).minus(unit(j)))
			}
		}
		system = append(system, equations[s.line]...)
		rank := reduce(system, m)
		for _, rest := range system[rank:] {
			if rest.at(m).Sign() != 0 {
				return nil, s.line
			}
		}
		system = system[:rank]
	}
	return system, 0
}
