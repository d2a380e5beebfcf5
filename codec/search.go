package codec

import "math"

// A dial is a positive number on a grid of 1024 to the octave, which is about logarithmic. Its value
// is exact on every platform, and fits the scale of a message without rounding.
type dial int

const octave dial = 1024

func dialFor(v float64) dial { return dial(math.Float64bits(v)>>42) - 1023*octave }

func (d dial) value() float64 { return math.Float64frombits(uint64(d+1023*octave) << 42) }

// search looks for the highest setting of a dial whose cost is within a limit.
type search struct {
	lowest, highest, guess dial
	// slope is about how much the cost rises in an octave.
	slope float64
	// A cost within slack of the limit is near enough.
	limit, slack float64
}

// run returns the setting, or false if even the lowest costs too much. It takes secant steps, and
// falls back on bisection where the cost is rough.
func (s search) run(cost func(dial) float64) (dial, bool) {
	fits, exceeds := s.lowest-1, s.highest+1
	at, slope := max(s.lowest, min(s.guess, s.highest)), s.slope
	var last dial
	var lastCost float64
	for try := 0; ; try++ {
		c := cost(at)
		if c <= s.limit {
			fits = at
		} else {
			exceeds = at
		}
		if exceeds-fits == 1 || fits == at && c >= s.limit-s.slack {
			return fits, fits >= s.lowest
		}
		if try > 0 {
			slope = max(slope/4, min((c-lastCost)/float64(at-last)*float64(octave), 4*slope))
		}
		last, lastCost = at, c
		octaves := max(-16, min((s.limit-s.slack/2-c)/slope, 16))
		at += dial(math.Round(octaves * float64(octave)))
		bracketed := fits >= s.lowest && exceeds <= s.highest
		if bracketed && (at <= fits || at >= exceeds || try >= 5 && try%2 == 1) {
			at = (fits + exceeds) / 2
		}
		at = max(fits+1, min(at, exceeds-1))
	}
}

// slackFor returns how many bytes of a budget may be left unused: few enough to raise the error of
// n values by about 0.1%, or 4% for a soft target.
func slackFor(n int, p Params) float64 {
	if p.Soft {
		return max(1, float64(n)/256)
	}
	return float64(n) / 8192
}
