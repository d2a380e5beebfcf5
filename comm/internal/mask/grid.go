package mask

import (
	"math"
	"math/rand/v2"
)

// Grid is how all members round one vector, after [Rotate]: to the nearest multiples of Step, whose sum is
// expected to fit in a field of Bits.
//
// The step must be the same for all. Were one member's finer, the total's last digits would be its own.
// Nothing is clipped: a sum that does not fit is sent again in wider fields.
type Grid struct {
	Step float64
	Bits int
}

// Task returns the task for the multiples.
func (g Grid) Task() Task { return Task{Kind: All, High: g.Bits} }

// Round replaces x by its multiples of the step. Given a source of randomness, it rounds without bias.
func (g Grid) Round(x []float64, random *rand.Rand) {
	for i, v := range x {
		if random == nil {
			x[i] = math.RoundToEven(v / g.Step)
		} else {
			x[i] = math.Floor(v/g.Step + random.Float64())
		}
	}
}

// These only trade bytes and exchanges against accuracy, whose loss is always measured.
const (
	// A vector is expected to shrink as it last did, by a factor between fastestFall and 1; at first by
	// usualFall. There is room for it to grow by usualRise.
	fastestFall = 0.35
	usualFall   = 0.5
	usualRise   = 1.25
	// A series that has just changed by more than this factor is measured before it is rounded again.
	erratic = 8
)

// Series chooses the grids for one stream of vectors, from how large they have been.
type Series struct {
	// Length is that of the vectors, and Bits the budget of the codec whose accuracy is to be matched.
	Length, Members int
	Bits            float64

	// largest is the sum of the members' largest magnitudes in the last vector, or 0.
	largest float64
}

// Measured returns the grid for a vector whose members' largest magnitudes add up to this.
func (s *Series) Measured(largest float64) Grid {
	if largest == 0 {
		return Grid{Step: 1, Bits: 1}
	}
	return s.grid(largest, largest)
}

// Next takes note of how large a vector was, and returns the grid for the next. Its step is 0 if that
// should be measured first.
func (s *Series) Next(largest float64) Grid {
	change := usualFall
	if s.largest > 0 {
		change = largest / s.largest
	}
	if s.largest = largest; !(largest > 0 && change > 1.0/erratic && change < erratic) {
		return Grid{}
	}
	room := math.Exp2(float64(slack(s.Length)) / 4)
	return s.grid(largest*min(max(change, fastestFall), 1)/room, largest*usualRise*room)
}

// grid returns one that is fine enough if the sum of the largest magnitudes is least, and has room for most.
func (s *Series) grid(least, most float64) Grid {
	// The largest of n Gaussian values is some sqrt(2 ln n) deviations. A codec of b bits has a squared error
	// of about 2/4^b of the variance, and rounding has step^2/12. Steps above a deviation lose too much.
	members := float64(s.Members)
	deviation := least / members / math.Sqrt(2*math.Log(float64(s.Length)+1))
	step := deviation * min(math.Sqrt(24)*math.Exp2(-s.Bits), 1)
	// Each member's rounding adds up to a step. The step then shrinks to make use of the whole field.
	bits := math.Ceil(math.Log2(most/step+members+1)) + 1
	step = most / (math.Exp2(bits-1) - members - 1)
	if !(step > 0 && step <= math.MaxFloat64 && bits <= 64) {
		return Grid{Step: 1, Bits: 1} // The magnitudes are at the ends of float64's range.
	}
	return Grid{Step: step, Bits: int(bits)}
}
