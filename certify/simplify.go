package certify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/laconic-ml/laconic/certify/internal/sdp"
)

// A simple Lyapunov function is a sum of squares and of function values with positive weights. It is only
// semidefinite and is found in floating point, at a rate slightly above the proved one. So it explains a rate, and
// never replaces the proof.

// ErrNotSimple is wrapped by the error for a search that finds no simple Lyapunov function.
var ErrNotSimple = errors.New("no simpler Lyapunov function was found")

// maxSubsets bounds the search of Sparsify.
const maxSubsets = 2000

// easedRate returns the rate at which simple functions are sought.
func (r *Result) easedRate() (float64, error) {
	if math.IsInf(r.Rate, 1) {
		return 0, fmt.Errorf("%w: no rate is proved", ErrNotSimple)
	}
	return r.Rate + min(1e-6, max(math.Abs(1-r.Rate)/100, 1e-8)), nil
}

// Sparsify looks for simple Lyapunov functions of as few of the method's named vectors and function values as
// possible, and returns up to four that use different ones. If keep is not empty it tries just those names, such as
// g_i, d_i' or f_i(x).
func Sparsify(ctx context.Context, r *Result, keep ...string) ([]*Lyapunov, error) {
	rate, err := r.easedRate()
	if err != nil {
		return nil, err
	}
	p := r.program()
	families := p.families()
	if len(keep) > 0 {
		return p.fitNamed(families, keep, rate)
	}
	var found []*Lyapunov
	tried := 0
	for size := 1; size <= len(families) && found == nil && tried+combin.Binomial(len(families), size) <= maxSubsets; size++ {
		var earlier []candidate
		for _, subset := range combin.Combinations(len(families), size) {
			if tried++; ctx.Err() != nil || len(found) == 4 {
				break
			}
			var names []string
			for _, i := range subset {
				names = append(names, families[i])
			}
			c := p.candidate(names)
			if p.rank(c.vectors) < len(c.vectors) || slices.ContainsFunc(earlier, func(e candidate) bool { return p.repeats(c, e) }) {
				continue
			}
			v, err := p.fit(c, names, rate)
			if err != nil {
				return nil, err
			}
			if v != nil {
				found, earlier = append(found, v), append(earlier, c)
			}
		}
	}
	if found == nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w among %d sets of the method's quantities", ErrNotSimple, tried)
	}
	return found, ctx.Err()
}

func (p *program) fitNamed(families, keep []string, rate float64) ([]*Lyapunov, error) {
	keep = slices.Clone(keep)
	for i, name := range keep {
		at := slices.IndexFunc(families, func(f string) bool { return f == name || p.problem.Workers == 1 && p.spell(f, 0) == name })
		if at < 0 {
			return nil, problemf("%s has no vector or value %s; it has %s", p.method.name, name, strings.Join(families, ", "))
		}
		keep[i] = families[at]
	}
	c := p.candidate(keep)
	if p.rank(c.vectors) < len(c.vectors) {
		return nil, problemf("some of %s are zero or combinations of the others", strings.Join(keep, ", "))
	}
	v, err := p.fit(c, keep, rate)
	if v == nil {
		return nil, cmp.Or(err, fmt.Errorf("%w: no function of %s alone proves this rate", ErrNotSimple, strings.Join(keep, ", ")))
	}
	return []*Lyapunov{v}, nil
}

// repeats reports whether c says no more than earlier: its vectors span the same space, in this round or the next.
func (p *program) repeats(c, earlier candidate) bool {
	next := slices.Clone(earlier.vectors)
	for i := range next {
		next[i].row = next[i].row.over(p.shift)
	}
	same := func(others []quantity) bool { return p.rank(slices.Concat(others, c.vectors)) == len(others) }
	return slices.Equal(c.values, earlier.values) && (same(earlier.vectors) || same(next))
}

// quantities lists the named vectors, and the results of calls that have no name.
func (p *program) quantities() []quantity {
	all := slices.Clone(p.named)
	for _, c := range p.calls {
		if _, named := p.method.vectors[c.result.family]; !named {
			all = append(all, c.result)
		}
	}
	return all
}

func (p *program) families() (families []string) {
	for j := range p.valued {
		families = append(families, p.valueFamily(j))
	}
	for _, q := range p.quantities() {
		families = append(families, q.family)
	}
	return slices.Compact(families)
}

// candidate returns the semidefinite candidate made of those families.
func (p *program) candidate(families []string) candidate {
	c := candidate{semidefinite: true}
	for _, q := range p.quantities() {
		if slices.Contains(families, q.family) {
			c.vectors = append(c.vectors, q)
		}
	}
	for j := range p.valued {
		if slices.Contains(families, p.valueFamily(j)) {
			c.values = append(c.values, j)
		}
	}
	return c
}

func (p *program) rank(vectors []quantity) int {
	var rows []row
	for _, q := range vectors {
		rows = append(rows, q.row)
	}
	return reduce(rows, p.size()+len(p.calls))
}

// fit returns a function of the candidate's kind that proves rate up to rounding error, or nil.
func (p *program) fit(c candidate, families []string, rate float64) (*Lyapunov, error) {
	x, err := p.relax(c)
	if err != nil {
		return nil, err
	}
	y, margin := sdp.NewSolver(x.Pencil).Margin(rate)
	if y == nil || !(margin > -1e-8*floats.Dot(y, x.inner(nil))) {
		return nil, nil
	}
	v := x.squares(y, rate)
	v.families = families
	return v, nil
}

// LogDet looks for a simple Lyapunov function of low rank, that is, of few squares. It minimises a sequence of
// linearisations of log det(Q + delta I) over the functions of trace 1 (Fazel, Hindi and Boyd, 2003).
func LogDet(ctx context.Context, r *Result) (*Lyapunov, error) {
	const passes, delta = 8, 1e-4
	rate, err := r.easedRate()
	if err != nil {
		return nil, err
	}
	p := r.program()
	x, err := p.relax(candidate{vectors: p.basis(), values: p.general().values, semidefinite: true})
	if err != nil {
		return nil, err
	}
	found, err := sdp.NewSolver(x.Pencil).Least(ctx, sdp.Search{Low: rate - 1e-9, High: 2*rate + 1, Tol: 1e-9, Hopeful: true})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 || found[len(found)-1].Parameter > rate+1e-8 {
		return nil, fmt.Errorf("%w: no sum of squares proves this rate", ErrNotSimple)
	}
	y, rate := found[len(found)-1].Y, found[len(found)-1].Parameter

	// Minimising <W, Q> at trace 1 is finding the least k for which k trace(Q) - <W, Q> > 0 can be added to the program.
	pencil := sdp.Pencil{Shape: sdp.Shape{Blocks: x.Blocks, Diagonal: x.Diagonal + 1}}
	for i, trace := range x.inner(nil) {
		base := floats.AddScaledTo(make([]float64, x.Len()), x.Base[i], rate, x.Slope[i])
		pencil.Base, pencil.Slope = append(pencil.Base, append(base, 0)), append(pencil.Slope, append(make([]float64, x.Len()), trace))
	}
	for range passes {
		floats.Scale(1/floats.Dot(y, x.inner(nil)), y)
		costs := x.inner(func(q *mat.Dense, at int) {
			n, _ := q.Dims()
			for i, weight := range y {
				floats.AddScaled(q.RawMatrix().Data, weight, x.Base[i][at:at+n*n])
			}
			for i := range n {
				q.Set(i, i, q.At(i, i)+delta)
			}
			_ = q.Inverse(q) // its condition number is at most 1/delta
		})
		for i, cost := range costs {
			pencil.Base[i][x.Len()] = -cost
		}
		solver, high := sdp.NewSolver(pencil), 2*floats.Dot(y, costs)
		solver.Centre(high, y)
		found, err := solver.Least(ctx, sdp.Search{High: high, Tol: 1e-4})
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			y = found[len(found)-1].Y
		}
	}
	return x.squares(y, rate), nil
}

// inner returns, for each unknown, its coefficient in <W, Q>. Q is made of the blocks of a semidefinite candidate's
// quadratic, and of its function values as blocks of order 1. weigh fills in the block of W that lies at an offset in
// the pencil's matrices; if it is nil, W is the identity.
func (x *relaxation) inner(weigh func(w *mat.Dense, at int)) []float64 {
	coefficients := make([]float64, len(x.Base))
	block := func(at, n int) {
		w := mat.NewDense(n, n, nil)
		if weigh != nil {
			weigh(w, at)
		}
		for i := 0; weigh == nil && i < n; i++ {
			w.Set(i, i, 1)
		}
		for i := range coefficients {
			coefficients[i] += floats.Dot(w.RawMatrix().Data, x.Base[i][at:at+n*n])
		}
	}
	at := x.oneRound.entries() + x.twoRounds.entries()
	for _, n := range x.own.blocks {
		block(at, n)
		at += n * n
	}
	for o, i := range x.unknowns {
		if o.part == valuePart {
			block(x.Len()-len(x.Base)+i, 1)
		}
	}
	return coefficients
}
