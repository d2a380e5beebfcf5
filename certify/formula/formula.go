// Package formula guesses the closed form of a function from a few of its values.
//
// It lists all expressions in the given variables, 1 and 2, under + - * / and sqrt, in order of size, keeping one of
// each set that agree at some sample points. Larger answers are reached by looking up, in that sorted list, what would
// have to be combined with a small expression to give the target. A match is a conjecture: it fits the samples.
package formula

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
)

const (
	// MinPoints is the least number of samples that Search takes.
	MinPoints = 6

	probes      = 6 // the samples at which every expression is evaluated
	maxListed   = 9 // nodes in a listed expression
	maxPartner  = 5 // nodes in the small half of a combination
	maxListSize = 1_000_000
)

// ErrNotFound is returned if no expression fits.
var ErrNotFound = errors.New("no short formula fits")

// Variable is a name and its value at each sample point.
type Variable struct {
	Name   string
	Values []float64
}

// Formula is an expression that fits the samples.
type Formula struct {
	Text string `json:"formula"`
	// Error is the largest relative error at any sample.
	Error float64 `json:"error"`
}

// An expression is a node in a list, with operands earlier in that list.
type expression struct {
	op          byte // + - * /, r for a square root, or 0 for a leaf
	size        uint8
	left, right int32 // for a leaf, left indexes the leaves
	values      [probes]float64
}

type search struct {
	leaves []Variable
	target []float64
	tol    float64
	at     [probes]int // which samples are the probes
	list   []expression
	seen   map[uint64]struct{}
}

// Search returns the smallest expression that it finds within a relative tol of target at every sample. With a tol of
// 1e-3 or more it tries only listed expressions, because among the combinations some would fit by chance.
func Search(ctx context.Context, variables []Variable, target []float64, tol float64) (Formula, error) {
	n := len(target)
	if n < MinPoints {
		return Formula{}, fmt.Errorf("a formula needs at least %d samples, and there are %d", MinPoints, n)
	}
	s := &search{target: target, tol: tol, seen: map[uint64]struct{}{}}
	s.leaves = append([]Variable{{"1", slices.Repeat([]float64{1}, n)}, {"2", slices.Repeat([]float64{2}, n)}}, variables...)
	for _, v := range variables {
		if len(v.Values) != n {
			return Formula{}, fmt.Errorf("%s has %d values, and the target has %d", v.Name, len(v.Values), n)
		}
	}
	if slices.ContainsFunc(target, func(x float64) bool { return x == 0 || math.IsNaN(x) || math.IsInf(x, 0) }) {
		return Formula{}, errors.New("a formula's target must be finite and not zero at every sample")
	}
	// Spread the probes unevenly, so that on a grid they do not fall in one row or column.
	for i := range s.at {
		_, share := math.Modf(float64(i+1) * math.Phi)
		for s.at[i] = int(share * float64(n)); slices.Contains(s.at[:i], s.at[i]); {
			s.at[i] = (s.at[i] + 1) % n
		}
	}

	starts := []int{0, 0} // where the expressions of each size start
	for size := 1; size <= maxListed && len(s.list) < maxListSize; size++ {
		if err := ctx.Err(); err != nil {
			return Formula{}, err
		}
		s.grow(size, starts)
		starts = append(starts, len(s.list))
		best, least := -1, tol
		for i := starts[size]; i < len(s.list); i++ {
			if e := s.error(&s.list[i]); e < least {
				best, least = i, e
			}
		}
		if best >= 0 {
			return Formula{s.write(&s.list[best], 0), least}, nil
		}
	}
	if tol >= 1e-3 {
		return Formula{}, ErrNotFound
	}
	return s.combine(ctx, starts[min(maxPartner+1, len(starts)-1)])
}

func apply(op byte, a, b float64) float64 {
	switch op {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	case '/':
		return a / b
	}
	return math.Sqrt(a)
}

func (s *search) join(op byte, left, right int) expression {
	a, b := &s.list[left], &s.list[right]
	e := expression{op: op, size: 1 + a.size, left: int32(left), right: int32(right)}
	if op != 'r' {
		e.size += b.size
	}
	for i := range e.values {
		e.values[i] = apply(op, a.values[i], b.values[i])
	}
	return e
}

// keep lists e unless it is degenerate, or agrees at the probes with one that is listed.
func (s *search) keep(e expression) {
	var hash uint64
	zeros := 0
	for _, x := range e.values {
		if !(math.Abs(x) < 1e30) {
			return
		}
		if math.Abs(x) < 1e-14 {
			zeros++
			x = 0
		}
		hash = (hash ^ (math.Float64bits(x)+1<<17)>>18) * 0x9e3779b97f4a7c15
		hash ^= hash >> 29
	}
	if _, ok := s.seen[hash]; !ok && zeros < probes && len(s.list) < 2*maxListSize {
		s.seen[hash] = struct{}{}
		s.list = append(s.list, e)
	}
}

// grow lists the expressions of one size.
func (s *search) grow(size int, starts []int) {
	if size == 1 {
		for i, leaf := range s.leaves {
			e := expression{size: 1, left: int32(i)}
			for j, at := range s.at {
				e.values[j] = leaf.Values[at]
			}
			s.keep(e)
		}
		return
	}
	for first := 1; first < size-1; first++ {
		second := size - 1 - first
		for a := starts[first]; a < starts[first+1]; a++ {
			for b := starts[second]; b < starts[second+1]; b++ {
				if a <= b {
					s.keep(s.join('+', a, b))
					s.keep(s.join('*', a, b))
				}
				s.keep(s.join('-', a, b))
				s.keep(s.join('/', a, b))
			}
		}
	}
	for a := starts[size-1]; a < starts[size]; a++ {
		s.keep(s.join('r', a, a))
	}
}

func (s *search) eval(e *expression, sample int) float64 {
	if e.op == 0 {
		return s.leaves[e.left].Values[sample]
	}
	return apply(e.op, s.eval(&s.list[e.left], sample), s.eval(&s.list[e.right], sample))
}

// error returns e's largest relative error, or +Inf if that is over the tolerance.
func (s *search) error(e *expression) float64 {
	for i, at := range s.at {
		if !(math.Abs(e.values[i]/s.target[at]-1) <= s.tol) {
			return math.Inf(1)
		}
	}
	worst := 0.0
	for sample, want := range s.target {
		if worst = max(worst, math.Abs(s.eval(e, sample)/want-1)); !(worst <= s.tol) {
			return math.Inf(1)
		}
	}
	return worst
}

// combine tries each of the first partners expressions with every listed one, as the target t and then as 1/t, 2/t
// and the square root of t.
func (s *search) combine(ctx context.Context, partners int) (Formula, error) {
	type key struct {
		value float64
		index int
	}
	sorted := make([]key, len(s.list))
	for i := range sorted {
		sorted[i] = key{s.list[i].values[0], i}
	}
	slices.SortFunc(sorted, func(a, b key) int { return cmp.Or(cmp.Compare(a.value, b.value), a.index-b.index) })

	original, tol := s.target, s.tol
	best, leastSize := Formula{}, math.MaxInt
	for _, outer := range []struct {
		format       string
		inner        func(float64) float64
		size, within int // the nodes that the format adds, and the precedence of its operand
		power        float64
	}{
		{"%s", func(t float64) float64 { return t }, 0, 0, 1},
		{"1/%s", func(t float64) float64 { return 1 / t }, 2, tight, 1},
		{"2/%s", func(t float64) float64 { return 2 / t }, 2, tight, 1},
		{"%s^2", math.Sqrt, 1, tight, 2},
	} {
		s.target, s.tol = make([]float64, len(original)), tol/outer.power
		for i, t := range original {
			s.target[i] = outer.inner(t)
		}
		t := s.target[s.at[0]]
		for a := 0; a < partners && ctx.Err() == nil; a++ {
			x := s.list[a].values[0]
			for _, way := range []struct {
				op      byte
				swap    bool // the partner comes second
				operand func(t float64) float64
			}{
				{'+', false, func(t float64) float64 { return t - x }},
				{'*', false, func(t float64) float64 { return t / x }},
				{'-', false, func(t float64) float64 { return x - t }},
				{'-', true, func(t float64) float64 { return t + x }},
				{'/', false, func(t float64) float64 { return x / t }},
				{'/', true, func(t float64) float64 { return t * x }},
			} {
				from, to := way.operand(t*(1-s.tol)), way.operand(t*(1+s.tol))
				from, to = min(from, to), max(from, to)
				first := sort.Search(len(sorted), func(i int) bool { return sorted[i].value >= from })
				for i := first; i < len(sorted) && sorted[i].value <= to; i++ {
					left, right := a, sorted[i].index
					if way.swap {
						left, right = right, left
					}
					e := s.join(way.op, left, right)
					if size := int(e.size) + outer.size; size < leastSize {
						if err := s.error(&e); err <= s.tol {
							best, leastSize = Formula{fmt.Sprintf(outer.format, s.write(&e, outer.within)), err * outer.power}, size
						}
					}
				}
			}
		}
	}
	if best.Text == "" || ctx.Err() != nil {
		return Formula{}, cmp.Or(ctx.Err(), ErrNotFound)
	}
	return best, nil
}

// The precedences of sums, of products, and of what never needs brackets.
const (
	additive = iota + 1
	multiplicative
	tight
)

// write prints e, in brackets if it binds less tightly than within.
func (s *search) write(e *expression, within int) string {
	if e.op == 0 {
		return s.leaves[e.left].Name
	}
	left, right := &s.list[e.left], &s.list[e.right]
	level, op := multiplicative, string(e.op)
	switch e.op {
	case 'r':
		return "sqrt(" + s.write(left, 0) + ")"
	case '+', '-':
		level, op = additive, " "+op+" "
	}
	rightLevel := level
	if e.op == '-' || e.op == '/' {
		rightLevel++
	}
	text := s.write(left, level) + op + s.write(right, rightLevel)
	if level < within {
		return "(" + text + ")"
	}
	return text
}
