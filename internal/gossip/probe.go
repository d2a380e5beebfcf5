package gossip

import (
	"math"
	"math/rand/v2"
)

// NewProbe returns a peer that mixes a few random numbers by the surplus method's rule for x alone.
// How fast the peers' numbers draw together tells how much surplus can safely be fed back.
func NewProbe(c Config) Peer {
	rng := rand.New(rand.NewPCG(c.Seed, uint64(c.ID)))
	x := make([]float64, max(16, int(math.Ceil(1/c.Share))))
	for m := range x {
		x[m] = rng.NormFloat64()
	}
	c.Epsilon, c.Step = 0, Schedule{}
	return NewSurplus(nil, x, c)
}

// Mixing measures a probe. No fixed epsilon is safe: a dense graph of 10 peers allows 0.4, and a ring
// of 30 diverges at 0.002.
type Mixing struct {
	start, spread float64
	window        int
}

// Observe takes the probe's spread after some windows, starting with 0: the largest difference between
// two peers in one coordinate. It times the fall from 1e-2 to 1e-5 of the start, and then returns
// gap^1.5 / 2, where gap is the share of the spread that a window removes.
func (m *Mixing) Observe(window int, spread float64) (epsilon float64, done bool) {
	if window == 0 {
		m.start, m.spread = spread, spread
	}
	if spread <= 1e-5*m.start {
		gap := 1.0
		if spread > 0 {
			gap -= math.Pow(spread/m.spread, 1/float64(window-m.window))
		}
		return math.Pow(gap, 1.5) / 2, true
	}
	if m.spread > 1e-2*m.start {
		m.spread, m.window = spread, window
	}
	return 0, false
}
