package newton

import "github.com/laconic-ml/laconic/internal/round"

// damping is added to the loss's curvature after steps that were far too long (Levenberg and Marquardt).
type damping struct {
	amount float64
	// flat is set for a loss whose curvature can be 0 where its slope is not, which always needs a little.
	flat bool
}

// Damping is measured against the amount at which no step moves the scores by more than their own size.
const (
	leastDamping = 1e-10 // of a flat loss: small enough not to slow the last steps
	firstDamping = 1e-5  // after the first step that was too long
	mostDamping  = 0.1
	// A step was far too long if the line search took less than shortStep of it, and fine from fullStep.
	shortStep, fullStep = 0.02, 0.3
)

func newDamping(r *round.Run) damping {
	family := r.Spec().Family()
	if !family.Piecewise || family.Quadratic {
		return damping{}
	}
	return damping{amount: leastDamping / 100 * r.Survey().Curvature, flat: true}
}

// release takes the damping back to the least that the loss allows, and reports whether it was more.
func (m *damping) release(d *descent) bool {
	was := m.amount
	m.amount = 0
	m.adapt(d, 1)
	return was > 2*m.amount
}

// adapt takes note of the length of a step. An L2 penalty damps by itself.
func (m *damping) adapt(d *descent, length float64) {
	spread := d.run.Survey().Labels.Spread
	unit := d.run.Scale(d.size()) / (spread * spread)
	if length < shortStep && d.run.Penalty().L2 == 0 {
		m.amount = min(max(10*m.amount, firstDamping*unit), mostDamping*unit)
	} else if length >= fullStep {
		m.amount = min(m.amount/10, mostDamping*unit)
	}
	if m.flat {
		m.amount = max(m.amount, leastDamping*unit)
	}
}
