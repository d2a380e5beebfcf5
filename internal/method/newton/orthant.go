package newton

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/solve"
)

// orthant takes L-BFGS steps under an L1 penalty, among the coordinates that are free to move, and keeps
// each to its side of 0, as OWL-QN does (Andrew and Gao, 2007).
type orthant struct {
	// steps counts those taken, and free lists the coordinates of the last.
	steps int
	free  []int
	pairs solve.Pairs
}

// find sets d.step among these candidates, and returns its slope.
func (o *orthant) find(d *descent, candidates []int) (slope float64, err error) {
	if err := d.preconditioner.refresh(d); err != nil {
		return 0, err
	}
	r, width := d.run, d.run.Spec().Width()
	o.steps, o.free = o.steps+1, o.free[:0]
	var steepest []float64
	for _, k := range candidates {
		if g := solve.Subgradient(d.at.w[k], d.at.g[k], l1At(r, k)); g != 0 || d.at.w[k] != 0 {
			o.free, steepest = append(o.free, k), append(steepest, -g)
		}
	}
	step := slices.Clone(steepest)
	d.pairs.Restrict(&o.pairs, o.free)
	o.pairs.Apply(step, func(v []float64) {
		for a, k := range o.free {
			v[a] *= d.preconditioner.diagonal.inverse[k/width]
		}
	})
	for a, k := range o.free {
		if d.at.w[k] != 0 || l1At(r, k) == 0 || step[a]*steepest[a] > 0 {
			d.step[k] = step[a]
			slope -= step[a] * steepest[a]
		}
	}
	return d.limit(slope), nil
}

// project stops at zero each weight of the trial point that would leave its orthant.
func (o *orthant) project(d *descent) {
	for _, k := range o.free {
		if d.trial.w[k]*d.at.w[k] < 0 && l1At(d.run, k) > 0 {
			d.trial.w[k] = 0
		}
	}
}
