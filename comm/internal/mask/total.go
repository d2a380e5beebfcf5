package mask

import (
	"errors"
	"math"
)

// These widths, in bits, only trade bytes against exchanges. No result depends on them being right.
const (
	// A block of up to shortBlock values is first sent in a range so wide that it need not be measured:
	// magnitudes from 1e-32 to 1e48 keep all their digits.
	shortBlock = 256
	wideRange  = 160
	// firstWidth bounds a long block's first width, and usualWidth is one that is not worth narrowing.
	firstWidth = 128
	usualWidth = 96
	// margin is the least room for a block's magnitudes to move from one round to the next.
	margin = 2
	// A block gets more room, up to maxSlack, so long as that takes no more than slackBudget in all.
	maxSlack    = 16
	slackBudget = 1024
	// firstDescent is how much lower small totals are looked for. It doubles each time.
	firstDescent = 64
)

func slack(n int) int { return min(maxSlack, slackBudget/max(n, 1)) }

// ErrInconsistent reports a sum that members who follow the protocol cannot have sent.
var ErrInconsistent = errors.New("the masked replies do not add up")

// First returns the task for a block of n values of which nothing is known.
func First(n int) Task {
	if n <= shortBlock {
		return Task{Kind: All, Low: -wideRange, High: wideRange}
	}
	return Task{Kind: Measure}
}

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
	// Largest is the sum of the members' largest magnitudes, rounded up.
	Largest float64

	// Every member's values are multiples of 2^lowest.
	lowest   int
	infinite bool
	descents int
}

// Read takes the sum of the members' fields for the task, and sets the next.
func (t *Total) Read(p *Packed) error {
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
	t.infinite = p.get(count) != 0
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

// Forecast returns the task that is likely to get the next block of this series in one exchange.
func (t *Total) Forecast() Task {
	if t.Largest == 0 {
		return Task{}
	}
	room := margin + slack(len(t.Values))
	high := min(exponentAbove(t.Largest)+1+room, maxHigh)
	low := max(t.lowest-room, minExponent)
	if high-low > usualWidth+2*room {
		low = max(low, t.smallExponent()-1-precision-room)
	}
	return Task{Kind: All, Low: min(low, high-1), High: high}
}

// smallExponent returns the exponent below which lie only a hundredth of the totals that are not 0.
func (t *Total) smallExponent() int {
	var counts [maxHigh - minExponent + 1]int
	n := 0
	for _, v := range t.Values {
		if v != 0 && !math.IsNaN(v) {
			counts[exponentAbove(v)-minExponent]++
			n++
		}
	}
	below := 0
	for i, count := range counts {
		if below += count; below > n/100 {
			return minExponent + i
		}
	}
	return minExponent
}
