package mask

import "math"

// These sizes only trade bytes against exchanges. No result depends on them being right. Widths are in bits.
const (
	// A block of up to shortBlock values is first sent in a range so wide that it need not be measured:
	// magnitudes from 1e-32 to 1e48 keep all their digits.
	shortBlock = 256
	wideRange  = 160
	// usualWidth is enough for all digits of values that are of one scale.
	usualWidth = 96
	// margin is the least room for a block's magnitudes to move from one round to the next.
	margin = 2
	// Members round their largest magnitudes up by a factor between 1 and 2.
	usualRounding = 1.5
	// A block gets more room, up to maxSlack, so long as that takes no more than slackBudget in all.
	maxSlack    = 16
	slackBudget = 1024
	// Totals get scales of their own if they differ by unevenSpread. The members' parts may then be larger
	// than the totals by cancellation.
	unevenSpread = 24
	cancellation = 12
	// exchangeCost is about what a slow link carries in the time of a round trip.
	exchangeCost = 1 << 19
)

func slack(n int) int { return min(maxSlack, slackBudget/max(n, 1)) }

// First returns the task for a block of n values of which nothing is known.
func First(n int) Task {
	if n <= shortBlock {
		return Task{Kind: All, Low: -wideRange, High: wideRange}
	}
	return Task{Kind: Measure}
}

// Forecast returns the task that is likely to get the next block of this series at the least cost.
func (t *Total) Forecast() Task {
	if t.Largest == 0 {
		return Task{}
	}
	n := len(t.Values)
	room := margin + slack(n)
	likely := exponentAbove(t.Largest / usualRounding)
	next := Task{Kind: All, Low: max(t.lowest-room, minExponent), High: min(likely+1+room, maxHigh), Scales: t.scales}
	if t.descents > 0 {
		next.Low = max(next.Low-maxSlack, minExponent) // The lowest bits have fallen, and may go on falling.
	}
	if next.High-next.Low <= usualWidth+2*slack(n) {
		return next
	}
	small, largest, zeros := t.spread()
	if t.scales == nil && n > shortBlock && largest-small > unevenSpread {
		high := min(largest+cancellation, maxHigh)
		return Task{Kind: All, Low: max(high-usualWidth-cancellation, minExponent), High: high, Scales: t.evenScales(largest)}
	}
	// Leaving out the members' lowest bits may cost an exchange for the smallest totals, and for those of 0.
	low, cost := min(small-1-precision-room, next.High-1), 0
	if again := zeros + n/100; again > 0 {
		cost = exchangeCost + again*firstWidth
	}
	if (low-next.Low)*n > cost {
		next.Low = low
	}
	return next
}

// spread returns the exponent below which lie only a hundredth of the scaled totals that are not 0, that of
// the largest, and the number that are 0.
func (t *Total) spread() (small, largest, zeros int) {
	var counts [maxHigh - minExponent + 1]int
	largest = minExponent
	for i, v := range t.Values {
		if v == 0 || !(math.Abs(v) <= math.MaxFloat64) {
			zeros++
			continue
		}
		exponent := exponentAbove(v)
		if t.scales != nil {
			exponent = min(exponent+scaleUnit*int(t.scales[i]), maxHigh)
		}
		counts[exponent-minExponent]++
		largest = max(largest, exponent)
	}
	below := 0
	for i, count := range counts {
		if below += count; below > (len(t.Values)-zeros)/100 {
			return minExponent + i, largest, zeros
		}
	}
	return minExponent, largest, zeros
}

// evenScales returns those that bring each total up to about 2^largest.
func (t *Total) evenScales(largest int) []uint8 {
	scales := make([]uint8, len(t.Values))
	for i, v := range t.Values {
		if v != 0 && math.Abs(v) <= math.MaxFloat64 {
			scales[i] = uint8(min((largest-exponentAbove(v))/scaleUnit, math.MaxUint8))
		}
	}
	return scales
}
