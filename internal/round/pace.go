package round

import (
	"errors"
	"math"
)

// ErrSlow is how a method says that another should take over from its model.
var ErrSlow = errors.New("the method is slow on this problem")

// Pace follows the estimated gap over time, to foresee how long a method still needs.
type Pace struct {
	// Unbounded takes the gap as a share of the bound, and not of the objective. On nearly separable classes the
	// objective long stays many times the bound, and only that share shows it falling.
	Unbounded   bool
	times, gaps []float64
}

// Gap returns the gap that was last noted, as a share of the objective.
func (p *Pace) Gap() float64 { return p.gaps[len(p.gaps)-1] }

// NextGap returns the next gap if it falls as the last did, or +Inf if that cannot be told yet.
func (p *Pace) NextGap() float64 {
	if len(p.gaps) < 2 {
		return infinity
	}
	return p.Gap() * p.Gap() / p.gaps[len(p.gaps)-2]
}

// Remaining notes the gap at this time, and returns how much longer it would take to reach the tolerance
// at the rate of the last third of the run. It returns 0 until the time after.
func (p *Pace) Remaining(r *Run, now, after float64) float64 {
	const earlier, overshoot = 0.67, 1.5 // a proof needs the estimate a little below the tolerance
	tolerance := r.Tolerance()
	gap := max(1-r.Estimate()/r.Best(), tolerance)
	if p.Unbounded && r.Estimate() > 0 {
		gap *= r.Best() / r.Estimate()
	}
	p.times, p.gaps = append(p.times, now), append(p.gaps, gap)
	k := len(p.times) - 1
	for k > 0 && p.times[k] > earlier*now {
		k--
	}
	if now < after || p.times[k] == now {
		return 0
	}
	return (now - p.times[k]) * math.Log(overshoot*gap/tolerance) / max(math.Log(p.gaps[k]/gap), 0)
}
