package newton

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Wolfe's conditions, with the usual constants: a step gains this share of what its slope promised, and
// leaves at most this share of the slope.
const sufficientDecrease, sufficientRise = 1e-4, 0.9

// Near the optimum, differences of f drown in its rounding, but slopes do not. So a step that raises f by
// no more than this share will do if its slopes show a decrease (Hager and Zhang, 2005).
const objectiveNoise, slopeDecrease = 1e-10, 0.8

const (
	maxTrials = 25
	// A step that is too short is lengthened by this factor, during the first so many trials.
	expansion, expandingTrials = 4, 14
)

// linePoint is the objective and its slope at a length along the step.
type linePoint struct{ length, f, slope float64 }

// search looks along the step for a point that meets Wolfe's conditions, and moves there. The workers are
// left at the last point tried.
func (d *descent) search(slope float64) (moved bool, err error) {
	if !(slope < 0) {
		return false, nil
	}
	low, high, length := linePoint{0, d.at.f, slope}, linePoint{length: math.Inf(1)}, 1.0
	for trials := 1; trials <= maxTrials; trials++ {
		copy(d.trial.w, d.at.w)
		kernel.Axpy(length, d.step, d.trial.w)
		d.directions.project(d)
		if err := d.evaluate(&d.trial, false); err != nil {
			return false, err
		}
		before, after := d.slopes()
		if before == 0 && after == 0 { // the step is lost in the rounding of the model
			return false, nil
		}
		if d.isQuadratic() && before < 0 && after > before {
			d.acceptMinimum(before, after)
			return true, nil
		}
		byValue := d.trial.f <= d.at.f+sufficientDecrease*before
		bySlope := d.trial.f <= d.at.f+objectiveNoise*d.size() && after <= -slopeDecrease*before
		decreased := before < 0 && (byValue || bySlope)
		mayExpand := trials < expandingTrials && (d.run.Penalty().L1 == 0 || length < 1)
		if decreased && !(after < sufficientRise*before && mayExpand) {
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
			length *= expansion
		} else {
			length = interpolate(low, high)
		}
	}
	return false, nil
}

// isQuadratic reports whether the objective is quadratic, its gradients exact, and the step not Newton's.
func (d *descent) isQuadratic() bool {
	r := d.run
	return r.Spec().Family().Quadratic && r.Penalty().L1 == 0 && r.Penalty().L2 > 0 && r.Bits() == 0 && !d.directions.exact()
}

// acceptMinimum moves to the exact minimum of a quadratic along the step, given the slopes at both ends of
// the trial. The gradient is linear, so that costs no round. The steps are then those of conjugate gradients.
func (d *descent) acceptMinimum(before, after float64) {
	share := before / (before - after)
	for k := range d.trial.w {
		d.trial.w[k] = d.at.w[k] + share*(d.trial.w[k]-d.at.w[k])
		d.trial.g[k] = d.at.g[k] + share*(d.trial.g[k]-d.at.g[k])
	}
	d.trial.f = d.at.f + share*before/2
	d.accept(1)
}

// slopes returns the objective's slopes at both ends of the move really made from d.at to d.trial.
func (d *descent) slopes() (before, after float64) {
	var moves [1024]float64 // a piece at a time, which stays in the nearest cache
	for lo := 0; lo < len(d.at.w); lo += len(moves) {
		move := moves[:min(len(moves), len(d.at.w)-lo)]
		kernel.Combine(move, 1, d.trial.w[lo:][:len(move)], -1, d.at.w[lo:])
		before, after = before+kernel.Dot(move, d.at.g[lo:]), after+kernel.Dot(move, d.trial.g[lo:])
	}
	if l1 := d.run.Penalty().L1; l1 > 0 {
		weights, _ := d.run.Split(d.trial.w)
		for k, from := range d.at.w[:len(weights)] {
			if x := weights[k]; x != 0 {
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
	// The guess stays between these shares of the span, so that the bracket shrinks. If the points fit no
	// convex function, as after an overflow, it is the blind one.
	const least, most, blind = 1e-3, 0.7, 0.1
	span, rise := high.length-low.length, high.slope-low.slope
	bend := 2 * (high.f - low.f - span*low.slope) / (rise * span) // 1 for a parabola
	share := -low.slope / rise
	switch {
	case bend <= 1:
		share = 1 - bend + bend*share
	case low.length == 0:
		share *= 2 - bend
	default: // that guess fell short, so the bend is a corner: go to where the tangents meet
		share = 1 - bend/2
	}
	if !(rise > 0 && bend > 0 && bend < 2 && share < 1) {
		share = blind
	}
	return low.length + span*min(max(share, least), most)
}
