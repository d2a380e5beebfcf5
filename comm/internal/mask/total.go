package mask

import (
	"errors"
	"math"
)

// These widths, in bits, only trade bytes against exchanges. No result depends on them being right.
const (
	// firstWidth bounds the width of a block that has just been measured.
	firstWidth = 128
	// firstDescent is how much lower small totals are looked for. It doubles each time.
	firstDescent = 64
)

// ErrInconsistent reports a sum that members who follow the protocol cannot have sent.
var ErrInconsistent = errors.New("the masked replies do not add up")

// Total collects the sum of one block over one or more exchanges.
//
// Each of its values ends as the exact sum, rounded once, or else within members * 2^-53 of its own
// magnitude, which is no worse than adding in float64. It is exact if the parts are multiples of one power of
// two, and their sum has no more than 53 bits. No sum can wrap around unnoticed, since the outline bounds
// them all.
type Total struct {
	// Task is what to ask for next. Its kind is Nothing once Values is complete.
	Task    Task
	Values  []float64
	Members int
	// Largest is the sum of the members' largest magnitudes, once scaled, each rounded up by a factor of up to 2.
	Largest float64

	// Every member's values are multiples of 2^lowest.
	lowest   int
	infinite bool
	descents int
	// scales are those of the last task.
	scales []uint8
}

// Read takes the sum of the members' fields for the task, and sets the next.
func (t *Total) Read(p *Packed) error {
	if t.Task.Kind == Nothing {
		return nil
	}
	t.scales = t.Task.Scales
	switch err := t.read(p); {
	case err != nil || t.scales == nil:
		return err
	case t.infinite:
		t.Task = Task{Kind: Measure} // A value may have overflowed only through its scale.
	case t.Task.Kind != Nothing:
		t.Task.Scales = t.scales
	default:
		for i, scale := range t.scales {
			t.Values[i] = math.Ldexp(t.Values[i], -scaleUnit*int(scale))
		}
	}
	return nil
}

func (t *Total) read(p *Packed) error {
	task, count := t.Task, countBits(t.Members)
	switch task.Kind {
	case Measure:
		return t.readOutline(p)
	case All:
		for i := range t.Values {
			t.Values[i] = p.getFixed(task.Low, task.High-task.Low)
		}
		return t.readOutline(p)
	case Some:
		for _, i := range task.Only {
			t.Values[i] = p.getFixed(task.Low, task.High-task.Low)
		}
		t.refine(p.get(count) != 0)
	case Infinities:
		for i := range t.Values {
			switch above, below := p.get(count) != 0, p.get(count) != 0; {
			case above && below:
				t.Values[i] = math.NaN()
			case above:
				t.Values[i] = math.Inf(1)
			case below:
				t.Values[i] = math.Inf(-1)
			}
		}
		t.Task = Task{}
	case Rung:
		return t.readRung(p, count)
	}
	return nil
}

// exponentAbove returns the least e for which |x| < 2^e.
func exponentAbove(x float64) int {
	if math.IsInf(x, 0) {
		return maxHigh
	}
	_, exponent := math.Frexp(x)
	return exponent
}

func (t *Total) readOutline(p *Packed) error {
	task, count := t.Task, countBits(t.Members)
	low, limit, width := task.gauge(t.Members)
	t.Largest = p.getFixed(low, width)
	place := p.getHighest(lowestPlaces, count)
	rounded := p.get(count) != 0
	// With scales, a total could overflow here although no member's part has.
	t.infinite = p.get(count) != 0 || (task.Scales != nil && t.Largest > math.MaxFloat64/2)
	if t.Largest < 0 || place < 0 {
		return ErrInconsistent
	}
	if t.lowest = -place * lowestSpacing; place == lowestPlaces-1 {
		t.lowest = minExponent
	}
	high := min(exponentAbove(t.Largest)+1, maxHigh) // The sign takes a bit.
	switch {
	case t.Largest == 0:
		clear(t.Values)
		t.refine(false)
	case task.Kind == All && high <= task.High:
		t.refine(rounded)
	case high > limit:
		t.Task = Task{Kind: Measure} // Some member's magnitude was capped.
	default:
		t.Task = Task{Kind: All, Low: max(t.lowest, high-firstWidth), High: high}
		if t.Task.Low > t.lowest {
			t.Task.High = min(high+1, maxHigh) // The members will round their magnitudes up.
		}
	}
	return nil
}

// refine asks again, on a finer grid, for the totals that are so small that rounding has cost them digits,
// or that it may have made infinite.
func (t *Total) refine(rounded bool) {
	last := t.Task
	enough := math.Ldexp(1, last.Low+precision)
	var small []uint32
	largest := 0.0
	consider := func(i uint32) {
		if magnitude := math.Abs(t.Values[i]); magnitude < enough || magnitude > math.MaxFloat64 {
			small, largest = append(small, i), max(largest, magnitude)
		}
	}
	if rounded && last.Low > t.lowest {
		for _, i := range last.Only {
			consider(i)
		}
		for i := 0; last.Kind == All && i < len(t.Values); i++ {
			consider(uint32(i))
		}
	}
	switch {
	case len(small) > 0:
		// The members' own values need not fit, for what wraps around in them cancels in the total.
		high := exponentAbove(largest+math.Ldexp(float64(t.Members), last.Low)) + 1
		t.Task = Task{Kind: Some, Low: max(t.lowest, last.Low-firstDescent<<t.descents), High: min(high, maxHigh), Only: small}
		t.descents++
	case t.infinite:
		t.Task = Task{Kind: Infinities}
	default:
		t.Task = Task{}
	}
}
