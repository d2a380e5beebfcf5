package consensus

import (
	"cmp"

	"github.com/laconic-ml/laconic/internal/round"
)

// effort is the automatic budget for a coordinate, and the local passes of a round. More of either saves
// rounds, so each is raised until it starts to add to a round's time.
type effort struct {
	bits, passes float64
	// checks says that a proof is worth a round of its own, once: see check.go. Under corners the gap falls too
	// unevenly to tell when.
	checks bool
}

const (
	// A link of which nothing is known is taken to have this round trip, in seconds, and these bits a second.
	unknownDelay, unknownBandwidth = 0.02, 1e8
	// looseCoupling is the [round.Shape.Coupling] below which two passes all but solve the local problem.
	looseCoupling = 0.3
	// longDelay is how many passes must fit in a round trip for more than the usual to be taken.
	longDelay                            = 30
	fewerPasses, usualPasses, morePasses = 2, 3, 5
	// shortVector is the length below which a vector compresses badly, and its headers outweigh it anyway.
	shortVector = 300
	// A bit of each coordinate is cheap if it takes under the first of these shares of a round's time, and dear
	// from the second.
	cheapBit, dearBit = 0.02, 1
	// leastResetBits is the budget below which a reset adds more error than it takes away.
	leastResetBits = 6
)

func effortFor(shape *round.Shape, costs round.Costs, smooth bool) effort {
	pass := 2e-9 * shape.PassCost() / float64(costs.Shards) // in seconds; a shuffled pass costs twice as much
	wait := costs.RoundTrip
	if costs.Bandwidth == 0 && wait == 0 {
		wait = unknownDelay
	}
	e := effort{bits: 4, passes: usualPasses}
	switch {
	case !smooth: // passes are short, since most rows are set aside
		e.passes = morePasses
	case costs.Cheap() || (shape.Coupling() < looseCoupling && wait < usualPasses*pass):
		e.passes = fewerPasses
	case shape.Coupling() < looseCoupling:
	case wait > longDelay*pass:
		e.passes = morePasses
	}
	e.checks = smooth && e.passes*pass > wait
	size := float64((shape.Features + 1) * shape.Width)
	bit := 2 * size / cmp.Or(costs.Bandwidth, unknownBandwidth) / (wait + e.passes*pass)
	switch {
	case costs.Bandwidth >= round.FastBandwidth:
		e.bits = 32
	case size < shortVector:
		e.bits = 16
	case !smooth: // P rises in step with the model's error, and not with its square
		e.bits = 8
	case bit < cheapBit:
		e.bits = 6
	case bit > dearBit && costs.Bandwidth > 0:
		e.bits = 3
	}
	return e
}

// resetBits returns the budget of a reset's two vectors, or 0 to send them exactly. They lie mostly along a few
// very curved directions, and a codec spreads their error over all, so an automatic budget is doubled.
func resetBits(r *round.Run) float64 {
	const mostCoded = 16
	if bits := r.Bits(); r.Spec().Bits != 0 || bits >= mostCoded {
		return bits
	}
	return min(2*r.Bits(), mostCoded)
}
