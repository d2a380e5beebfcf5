package mask

import (
	"math"
	"math/bits"
	"slices"
)

// Kind says what a [Task] asks of each member about one block of numbers.
type Kind uint8

// The kinds of task. All that they ask for is added up over the members.
const (
	// Nothing asks for nothing.
	Nothing Kind = iota
	// Measure asks for the block's outline: its largest magnitude, the place of its lowest bit, whether
	// any value was rounded, and whether any is not finite.
	Measure
	// All asks for the outline, and for each value as a multiple of 2^Low, modulo 2^High.
	All
	// Some asks for the values in Only, in the same way, and whether any was rounded.
	Some
	// Infinities asks, of each value, whether it is +Inf and whether it is -Inf. NaN is both.
	Infinities
	// Rung asks on which rung of a ladder the block's one value stands, for a maximum. The ladder
	// covers the levels above Low, up to High.
	Rung
)

// Task is what every member is to send of a block in one exchange.
type Task struct {
	Kind      Kind
	Low, High int
	// Only lists places in the block, in rising order.
	Only []uint32
	// Scales, if not nil, has each value multiplied by 2^(scaleUnit scale) first, so that values of very
	// different sizes share one narrow range.
	Scales []uint8
	// Rotated says that the block has been through [Rotate]. Each member knows that, so it does not travel.
	Rotated bool
}

const scaleUnit = 4

const (
	// A member reports its lowest bit as one of so many places, from 2^0 down. They are far enough apart,
	// and start low enough, to say nothing of an integer. The last stands for all that are lower.
	lowestPlaces  = 64
	lowestSpacing = 4
	// gaugeHeadroom is how many bits past a task's own range the largest magnitude can be told.
	gaugeHeadroom = 32
	// If all members have their largest magnitude at one place, the exact sum of those, beside that of the values,
	// would give the part whose sign is the odd one out. So a member rounds its own up to plainDigits bits that
	// are all 1, which is just under a power of two. A rotated block has it at a random place, and keeps
	// rotatedDigits true bits for choosing grids.
	plainDigits, rotatedDigits = 20, 5
	// maxHigh is above any sum of float64 values.
	maxHigh = maxExponent + 64
)

// Valid reports whether a member can carry out the task on a block of n values.
func (t Task) Valid(n int) bool {
	if t.Scales != nil && len(t.Scales) != n {
		return false
	}
	switch t.Kind {
	case Nothing, Measure, Infinities:
		return true
	case All, Some:
		return minExponent <= t.Low && t.Low < t.High && t.High <= maxHigh && (len(t.Only) == 0 || int(t.Only[len(t.Only)-1]) < n)
	case Rung:
		return n == 1 && belowAllLevels <= t.Low && t.Low < t.High && t.High <= nanLevel
	}
	return false
}

// countBits returns the width of a count over so many members.
func countBits(members int) int { return bits.Len(uint(members)) }

// gauge returns the range of the field for the largest magnitude. A member rounds its own up to a multiple
// of 2^low and caps it between 2^(limit-1) and 2^limit, so that the sum over all fits in width bits.
func (t Task) gauge(members int) (low, limit, width int) {
	low, limit = t.Low, t.High+gaugeHeadroom
	if t.Kind == Measure {
		low, limit = minExponent, maxHigh
	}
	return low, limit, limit - low + countBits(members) + 1
}

// Runs returns the fields of the task, for a block of n values.
func (t Task) Runs(n, members int) []Run {
	count := countBits(members)
	_, _, gauge := t.gauge(members)
	outline := []Run{{1, gauge}, {lowestPlaces + 2, count}}
	switch t.Kind {
	case Measure:
		return outline
	case All:
		return append([]Run{{n, t.High - t.Low}}, outline...)
	case Some:
		return []Run{{len(t.Only), t.High - t.Low}, {1, count}}
	case Infinities:
		return []Run{{2 * n, count}}
	case Rung:
		return []Run{{len(ladder(t.Low, t.High)), count}}
	}
	return nil
}

// Put writes one member's fields for its block x.
func (t Task) Put(p *Packed, x []float64, members int) {
	if t.Scales != nil {
		x = slices.Clone(x)
		for i, scale := range t.Scales {
			x[i] = math.Ldexp(x[i], scaleUnit*int(scale))
		}
	}
	count, rounded := countBits(members), false
	switch t.Kind {
	case Measure:
		t.putOutline(p, x, members, false)
	case All:
		for _, v := range x {
			rounded = p.putFixed(v, t.Low, t.High-t.Low) || rounded
		}
		t.putOutline(p, x, members, rounded)
	case Some:
		for _, i := range t.Only {
			rounded = p.putFixed(x[i], t.Low, t.High-t.Low) || rounded
		}
		p.putFlag(rounded, count)
	case Infinities:
		for _, v := range x {
			p.putFlag(!(v <= math.MaxFloat64), count)
			p.putFlag(!(v >= -math.MaxFloat64), count)
		}
	case Rung:
		t.putRung(p, x[0], count)
	}
}

func (t Task) putOutline(p *Packed, x []float64, members int, rounded bool) {
	largest, lowest, infinite := 0.0, 0, false
	for _, v := range x {
		if mantissa, exponent := split(v); mantissa != 0 {
			largest, lowest = max(largest, math.Abs(v)), min(lowest, exponent+bits.TrailingZeros64(mantissa))
		} else if v != 0 {
			infinite = true
		}
	}
	low, limit, width := t.gauge(members)
	units, unit := t.roundUp(min(largest, math.Ldexp(1, limit-1)), low)
	p.putFixed(float64(units), low-unit, width)
	count := countBits(members)
	p.putOneOf(lowestPlaces, min((lowestSpacing-1-lowest)/lowestSpacing, lowestPlaces-1), count)
	p.putFlag(rounded, count)
	p.putFlag(infinite, count)
}

// roundUp returns a coarse bound on a magnitude, as units of 2^unit, where unit is at least low.
func (t Task) roundUp(magnitude float64, low int) (units uint64, unit int) {
	digits := plainDigits
	if t.Rotated {
		digits = rotatedDigits
	}
	fraction, exponent := math.Frexp(magnitude)
	unit = max(exponent-digits, low)
	if units = uint64(math.Ceil(math.Ldexp(fraction, max(exponent-unit, 0)))); t.Rotated {
		return units, unit
	}
	return 1<<bits.Len64(units) - 1, unit
}
