package newton

import "github.com/laconic-ml/laconic/internal/kernel"

// quasiNewton takes its directions from L-BFGS (Liu and Nocedal, 1989), started from a [preconditioner].
// If that is the whole Hessian, and fresh, the direction is Newton's.
type quasiNewton struct{ preconditioner *preconditioner }

func (q quasiNewton) find(d *descent) (slope float64, err error) {
	if err := q.preconditioner.refresh(d); err != nil {
		return 0, err
	}
	for k, g := range d.at.g {
		d.step[k] = -g
	}
	d.pairs.Apply(d.step, func(v []float64) { err = q.preconditioner.apply(d.run, v) })
	if err != nil {
		return 0, err
	}
	slope = d.limit(kernel.Dot(d.step, d.at.g))
	q.preconditioner.foresee(d, -slope/2)
	return slope, nil
}

func (q quasiNewton) exact() bool { return q.preconditioner.exact }

// remember keeps nothing if a Hessian costs under a pass, since every step is then Newton's.
func (q quasiNewton) remember(d *descent) {
	if !q.preconditioner.exact || q.preconditioner.cost > 1 {
		d.pairs.Add(d.at.w, d.trial.w, d.at.g, d.trial.g)
	}
}

func (quasiNewton) project(*descent) {}
