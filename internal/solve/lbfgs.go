package solve

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Pairs is the memory of L-BFGS (Liu and Nocedal, 1989): the latest steps and the changes of the
// gradient over them, which together correct a guess at the inverse Hessian.
type Pairs struct {
	// Limit is the most pairs that are kept.
	Limit int

	pairs, spare []pair
	scratch      []float64
}

type pair struct {
	step, change []float64
	product      float64
}

// Len returns the number of pairs.
func (p *Pairs) Len() int { return len(p.pairs) }

// Clear forgets all pairs.
func (p *Pairs) Clear() { p.pairs, p.spare = nil, append(p.spare, p.pairs...) }

// next returns room for a pair of this length, at the cost of the oldest if need be.
func (p *Pairs) next(n int) (fresh pair) {
	if len(p.pairs) >= p.Limit {
		fresh, p.pairs = p.pairs[0], p.pairs[1:]
	} else if last := len(p.spare) - 1; last >= 0 {
		fresh, p.spare = p.spare[last], p.spare[:last]
	}
	if cap(fresh.step) < n {
		fresh = pair{step: kernel.Alloc[float64](n), change: kernel.Alloc[float64](n)}
	}
	return pair{step: fresh.step[:n], change: fresh.change[:n]}
}

// keep stores a pair if it shows positive curvature.
func (p *Pairs) keep(fresh pair) {
	if fresh.product = kernel.Dot(fresh.step, fresh.change); fresh.product > 0 {
		p.pairs = append(p.pairs, fresh)
	} else {
		p.spare = append(p.spare, fresh)
	}
}

// Add remembers a step from x0 to x1, where the gradients were g0 and g1.
func (p *Pairs) Add(x0, x1, g0, g1 []float64) {
	fresh := p.next(len(x0))
	kernel.Combine(fresh.step, 1, x1, -1, x0)
	kernel.Combine(fresh.change, 1, g1, -1, g0)
	p.keep(fresh)
}

// Move changes the pairs' coordinates: the k-th new one is the old one from[k], or starts from 0 if that is negative.
func (p *Pairs) Move(from []int) {
	old := p.pairs[max(0, len(p.pairs)-p.Limit):]
	p.pairs = nil
	for _, before := range old {
		fresh := p.next(len(from))
		for k, j := range from {
			fresh.step[k], fresh.change[k] = 0, 0
			if j >= 0 {
				fresh.step[k], fresh.change[k] = before.step[j], before.change[j]
			}
		}
		p.keep(fresh)
		p.spare = append(p.spare, before)
	}
}

// LeastGradient moves x, with its gradient g, by the mix of the newest steps that leaves the least
// gradient, in the norm of this inner product, if the function is quadratic.
func (p *Pairs) LeastGradient(x, g []float64, steps int, dot func(x, y []float64) float64) {
	newest := slices.Clone(p.pairs[max(0, len(p.pairs)-steps):])
	slices.Reverse(newest) // so that, of steps that repeat each other, the factor keeps the newer
	gram, mix := NewSymmetric(len(newest)), make([]float64, len(newest))
	for i, first := range newest {
		mix[i] = -dot(first.change, g)
		for j := i; j < len(newest); j++ {
			gram.Row(i)[j] = dot(first.change, newest[j].change)
		}
		gram.Row(i)[i] *= 1 + 1e-13
	}
	gram.Factor()
	gram.Solve(mix)
	for i, pair := range newest {
		kernel.Axpy(mix[i], pair.step, x)
		kernel.Axpy(mix[i], pair.change, g)
	}
}

// Apply replaces v by the inverse Hessian times v, by the two-loop recursion. Guess multiplies a
// vector, in place, by a first guess at that inverse, which is rescaled to fit the newest pair.
func (p *Pairs) Apply(v []float64, guess func([]float64)) {
	shares := make([]float64, len(p.pairs))
	for k := len(p.pairs) - 1; k >= 0; k-- {
		shares[k] = kernel.Dot(p.pairs[k].step, v) / p.pairs[k].product
		kernel.Axpy(-shares[k], p.pairs[k].change, v)
	}
	guess(v)
	if len(p.pairs) > 0 {
		newest := p.pairs[len(p.pairs)-1]
		p.scratch = append(p.scratch[:0], newest.change...)
		guess(p.scratch)
		scale := newest.product / kernel.Dot(newest.change, p.scratch)
		for j := range v {
			v[j] *= scale
		}
	}
	for k, pair := range p.pairs {
		kernel.Axpy(shares[k]-kernel.Dot(pair.change, v)/pair.product, pair.step, v)
	}
}
