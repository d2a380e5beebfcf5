package consensus

import (
	"math"

	"github.com/laconic-ml/laconic/internal/round"
)

const (
	// unknownDelay is the round trip, in seconds, that is assumed of a link of which nothing is known.
	unknownDelay = 0.02
	// looseCoupling is the [round.Shape.Coupling] below which one pass all but solves the local problem.
	looseCoupling = 0.3
	// longDelay is how many passes must fit in a round trip for more than the usual to be taken.
	longDelay               = 30
	usualPasses, morePasses = 3, 5
	// codecBandwidth is the speed of a link, in bits a second, above which encoding takes longer than sending.
	codecBandwidth = 5e9
	// shortVector is the length below which a vector compresses badly.
	shortVector = 300
)

// effort returns the automatic budget, and the local passes a round. More of either saves rounds, so each is
// raised until it starts to add to a round's time.
func effort(shape *round.Shape, costs round.Costs) (bits, passes float64) {
	pass := 2e-9 * shape.PassCost() / float64(costs.Shards) // in seconds; a shuffled pass costs twice as much
	wait := costs.RoundTrip
	if costs.Bandwidth == 0 && wait == 0 {
		wait = unknownDelay
	}
	passes = usualPasses
	if shape.Coupling() < looseCoupling {
		passes = min(max(math.Floor(wait/pass), 1), usualPasses)
	} else if wait > longDelay*pass {
		passes = morePasses
	}
	size := float64((shape.Features + 1) * shape.Width)
	bit := 2 * size / costs.Bandwidth / (wait + passes*pass) // the share of a round's time that one bit takes
	switch {
	case costs.Bandwidth > codecBandwidth:
		return 64, passes
	case size < shortVector || bit < 0.005:
		return 16, passes
	case bit < 0.02:
		return 8, passes
	case bit > 1 && costs.Bandwidth > 0:
		return 3, passes
	}
	return 4, passes
}
