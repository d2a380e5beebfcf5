package mask

import (
	"math"
	"slices"
)

// A maximum is found as the highest rung of a ladder on which any member stands. Numbers are first rounded up to
// levels, of which an octave has 32, so the result is at most 3.2% too high, and exact for small integers.
const (
	levelShift     = precision - 1 - 5
	infinityLevel  = 0x7ff << 5
	nanLevel       = infinityLevel + 1
	belowAllLevels = -infinityLevel - 1

	// The first ladder has a rung for 0, and for each level from 1/usualRange to usualRange. A maximum
	// elsewhere takes two more exchanges, with ladders of up to maxRungs.
	usualRange = 1 << 16
	maxRungs   = 512
)

// FirstRung is the first task for a maximum.
func FirstRung() Task { return Task{Kind: Rung, Low: belowAllLevels, High: nanLevel} }

func levelOf(x float64) int {
	pattern := math.Float64bits(math.Abs(x))
	switch {
	case math.IsNaN(x):
		return nanLevel
	case x < 0:
		return -int(pattern >> levelShift)
	}
	return int((pattern + 1<<levelShift - 1) >> levelShift)
}

func valueAt(level int) float64 {
	if level < 0 {
		return -valueAt(-level)
	}
	return math.Float64frombits(uint64(level) << levelShift)
}

// ladder returns the highest level of each rung, for the levels above low and up to high.
func ladder(low, high int) (rungs []int) {
	if low == belowAllLevels && high == nanLevel {
		rungs = []int{-1, 0}
		for level := levelOf(1.0 / usualRange); level <= levelOf(usualRange); level++ {
			rungs = append(rungs, level)
		}
		return append(rungs, high)
	}
	step := (high - low + maxRungs - 1) / maxRungs
	for level := low + step; level < high; level += step {
		rungs = append(rungs, level)
	}
	return append(rungs, high)
}

// putRung counts a value that is below the ladder on no rung, so that nothing more is learned of it.
func (t Task) putRung(p *Packed, x float64, count int) {
	rungs, level := ladder(t.Low, t.High), levelOf(x)
	if level <= t.Low || level > t.High {
		p.cursor += len(rungs) * count
		return
	}
	index, _ := slices.BinarySearch(rungs, level)
	p.putOneOf(len(rungs), index, count)
}

func (t *Total) readRung(p *Packed, count int) error {
	rungs := ladder(t.Task.Low, t.Task.High)
	index := p.getHighest(len(rungs), count)
	if index < 0 {
		return ErrInconsistent
	}
	if t.Task.High = rungs[index]; index > 0 {
		t.Task.Low = rungs[index-1]
	}
	if t.Task.High == t.Task.Low+1 {
		t.Values[0], t.Task = valueAt(t.Task.High), Task{}
	}
	return nil
}
