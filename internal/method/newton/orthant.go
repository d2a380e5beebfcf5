package newton

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/solve"
)

// orthant takes L-BFGS steps under an L1 penalty, among the coordinates that are free to move, and keeps
// each to its side of 0, as OWL-QN does (Andrew and Gao, 2007).
type orthant struct {
	// steps counts those taken, and free lists the coordinates of the last. The descent's pairs cover only those.
	steps int
	free  []int
	// places has one more than each coordinate's place in free, or 0.
	places []int32
}

// setFree moves the pairs to other coordinates.
func (o *orthant) setFree(d *descent, free []int) {
	if o.places == nil {
		o.places = make([]int32, len(d.step))
	}
	from := make([]int, len(free))
	for a, k := range free {
		from[a] = int(o.places[k]) - 1
	}
	for _, k := range o.free {
		o.places[k] = 0
	}
	for a, k := range free {
		o.places[k] = int32(a + 1)
	}
	if d.pairs.Limit = pairsFor(len(free)); !slices.Equal(free, o.free) {
		d.pairs.Move(from)
	}
	o.free = free
}

// remember adds the free coordinates' part of the step from d.at to d.trial to the pairs.
func (o *orthant) remember(d *descent) {
	if len(o.free) > 0 {
		d.pairs.Add(gather(d.at.w, o.free), gather(d.trial.w, o.free), gather(d.at.g, o.free), gather(d.trial.g, o.free))
	}
}

// find sets d.step among these candidates, and returns its slope.
func (o *orthant) find(d *descent, candidates []int) (slope float64, err error) {
	if err := d.preconditioner.refresh(d); err != nil {
		return 0, err
	}
	r, width := d.run, d.run.Spec().Width()
	o.steps++
	free, steepest := make([]int, 0, len(candidates)), make([]float64, 0, len(candidates))
	for _, k := range candidates {
		if g := solve.Subgradient(d.at.w[k], d.at.g[k], l1At(r, k)); g != 0 || d.at.w[k] != 0 {
			free, steepest = append(free, k), append(steepest, -g)
		}
	}
	step := slices.Clone(steepest)
	o.setFree(d, free)
	d.pairs.Apply(step, func(v []float64) {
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
