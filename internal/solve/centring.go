package solve

import "github.com/laconic-ml/laconic/internal/kernel"

// centring is the state of an [Ascent] whose r is that of the columns less some means m. In the model's own
// coordinates, the intercept's term of the local problem is then r (b + m.w - c)^2/2.
//
// A step on a centred row would change every weight that has a mean. So a walk adds up those parts of its
// steps, allows for them in each score, and applies them at its end. Sparse rows stay sparse.
type centring struct {
	// columns lists those that have a mean. Scaled holds their means over r.
	columns       []int
	means, scaled []float64
	// products holds x_i.(m/r) for each row, and square is m.(m/r).
	products []float64
	square   float64
}

// Centre makes r that of the columns less these means, of which any may be 0. It takes a pass, and holds
// until r is set again.
func (a *Ascent) Centre(means []float64) {
	s, c := a.s, new(centring)
	spread := make([]float64, s.Size())
	for j, mean := range means[:s.X.Cols] {
		if mean != 0 {
			scaled := mean * a.StepSize(j)
			c.columns, c.means, c.scaled = append(c.columns, j), append(c.means, mean), append(c.scaled, scaled)
			spread[j*s.Outputs] = scaled
		}
	}
	if c.columns == nil {
		return
	}
	c.products, c.square = kernel.Alloc[float64](s.X.Rows), kernel.Dot(c.means, c.scaled)
	s.sweepStep(spread, nil, func(_ *thread, lo, hi int, z []float64) []float64 {
		for i := range hi - lo {
			c.products[lo+i] = z[i*s.Outputs]
		}
		return nil
	})
	a.centring = c
}

// MeanShare estimates, from a few rows, how much of a row's squared norm is due to the columns' means. It is 0 for
// rows so sparse that the share could only be small.
func (s *Shard) MeanShare() float64 {
	const sampled, leastDensity = 16, 0.01
	t, rows, squares := s.threads[0], 0.0, 0.0
	if len(t.tiles) == 0 || float64(t.tiles[0].Size()) < leastDensity*float64(t.tiles[0].Rows()*s.X.Cols) {
		return 0
	}
	sum := make([]float64, s.X.Cols)
	for k := 0; k < len(t.tiles); k += len(t.tiles)/sampled + 1 {
		t.Load(t.tiles[k])
		for i := range min(t.Rows(), sampled) {
			index, values := t.Row(i)
			values = t.Spell(index, values)
			for at, x := range values {
				sum[columnAt(index, at)] += x
			}
			rows, squares = rows+1, squares+kernel.Dot(values, values)
		}
	}
	if rows < 2 || squares == 0 {
		return 0
	}
	return (kernel.Dot(sum, sum) - squares) / ((rows - 1) * squares)
}

// add completes [Ascent.Add]: it adds to v what the means make of u.
func (c *centring) add(v, u []float64, outputs int) {
	last := len(v) - outputs
	for class, total := range u[last:] {
		v[last+class] += total * c.square
		for k, j := range c.columns {
			v[j*outputs+class] -= total * c.scaled[k]
			v[last+class] -= u[j*outputs+class] * c.scaled[k]
		}
	}
}

// settle applies to the padded v a walk's sums of its weighted changes of the dual variables.
func (c *centring) settle(v, pending []float64, stride int) {
	for k, j := range c.columns {
		kernel.Axpy(-c.scaled[k], pending, v[j*stride:][:len(pending)])
	}
}
