package method

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// linePoint is the objective and its slope at a length along the step.
type linePoint struct{ length, f, slope float64 }

// search looks along the step for a point that meets Wolfe's conditions, and moves there. The workers
// are left at the last point tried.
func (d *descent) search(slope float64) (moved bool, err error) {
	if !(slope < 0) {
		return false, nil
	}
	low, high, length := linePoint{0, d.at.f, slope}, linePoint{length: math.Inf(1)}, 1.0
	for trials := 1; trials <= 25; trials++ {
		copy(d.trial.w, d.at.w)
		kernel.Axpy(length, d.step, d.trial.w)
		d.sparse.project(d)
		if err := d.evaluate(&d.trial, false); err != nil {
			return false, err
		}
		before, after := d.slopes()
		// Near the optimum, differences of f drown in its rounding, but slopes do not.
		decreased := before < 0 && (d.trial.f <= d.at.f+1e-4*before ||
			d.trial.f <= d.at.f+1e-10*d.at.size() && after <= -0.8*before)
		short := after < 0.9*before && trials < 14 && (d.penalty.L1 == 0 || length < 1)
		if d.quadratic && d.bits == 0 && !d.metric.exact && before < 0 && after > before {
			// The gradient is linear along the step, so the exact minimum costs no more rounds. The
			// steps are then those of conjugate gradients.
			share := before / (before - after)
			for k := range d.trial.w {
				d.trial.w[k] = d.at.w[k] + share*(d.trial.w[k]-d.at.w[k])
				d.trial.g[k] = d.at.g[k] + share*(d.trial.g[k]-d.at.g[k])
			}
			d.trial.f = d.at.f + share*before/2
			d.accept(1)
			return true, nil
		}
		if decreased && !short {
			d.accept(length)
			d.workersAt = true
			return true, nil
		}
		if point := (linePoint{length, d.trial.f, after / length}); decreased {
			low = point
		} else {
			high = point
		}
		if math.IsInf(high.length, 1) {
			length *= 4
		} else {
			length = interpolate(low, high)
		}
	}
	return false, nil
}

// slopes returns the objective's slopes at both ends of the move really made from d.at to d.trial.
func (d *descent) slopes() (before, after float64) {
	for k, x := range d.trial.w {
		move := x - d.at.w[k]
		before += move * d.at.g[k]
		after += move * d.trial.g[k]
	}
	if l1 := d.penalty.L1; l1 > 0 {
		weights, _ := d.split(d.trial.w)
		for k, x := range weights {
			if from := d.at.w[k]; x != 0 {
				before += l1 * (math.Abs(x) - math.Abs(from))
				after += math.Copysign(l1, x) * (x - from)
			} else if from != 0 {
				before -= l1 * math.Abs(from)
				after -= l1 * math.Abs(from)
			}
		}
	}
	return before, after
}

// interpolate guesses the minimum between two points of a convex function. It takes the slope to be
// level on one stretch and to rise steadily on the other, as it does when a step meets a hinge.
func interpolate(low, high linePoint) float64 {
	span, rise := high.length-low.length, high.slope-low.slope
	bend := 2 * (high.f - low.f - span*low.slope) / (rise * span) // 1 for a parabola
	share := -low.slope / rise
	if bend <= 1 {
		share = 1 - bend + bend*share
	} else if low.length == 0 {
		share *= 2 - bend
	} else { // that guess fell short, so the bend is a corner: go to where the tangents meet
		share = 1 - bend/2
	}
	if !(rise > 0 && bend > 0 && bend < 2 && share < 1) {
		share = 0.1
	}
	return low.length + span*min(max(share, 1e-3), 0.7)
}
