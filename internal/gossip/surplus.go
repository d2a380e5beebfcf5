package gossip

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm"
)

// surplus is sparsified surplus gradient descent (Chen, Hashemi and Vikalo, 2021), built on surplus
// consensus (Cai and Ishii, 2012). It minimises the mean of smooth convex functions over one-way links.
//
// Each round a peer sends some coordinates of its model x, and a share of its surplus y there. It
// averages x with what arrives, and moves to y whatever that takes from x, so the sum of x + y over
// the peers is kept. At the end of each window it returns a part of y to x, and takes a gradient step.
// With every coordinate and windows of one round it is directed DGD (Xi, Wu and Khan, 2017).
type surplus struct {
	Config
	f     Objective // nil for consensus alone
	svrg  *svrg
	round int

	x []float64
	// mass holds the vectors that are split over the links, one after another: y, then a tracker, if any.
	mass           []float64
	sent, received ledger
	// heard and count add up the x that have arrived since the last tick.
	heard, count []float64
	// held and direction are y and the gradient as they were when the window began.
	held, direction []float64
	drawn           []int
}

// NewSurplus returns a peer of the surplus method that starts at x. If f is nil, the peers only average.
func NewSurplus(f Objective, x []float64, c Config) Peer { return newSurplus(f, x, 1, c) }

func newSurplus(f Objective, x []float64, masses int, c Config) *surplus {
	d := len(x)
	return &surplus{
		Config: c, f: f, x: slices.Clone(x), mass: make([]float64, masses*d),
		sent: ledger{}, received: ledger{},
		heard: make([]float64, d), count: make([]float64, d),
		held: make([]float64, d), direction: make([]float64, d),
		drawn: make([]int, min(d, max(1, int(math.Round(c.Share*float64(d)))))),
	}
}

func (s *surplus) Model() []float64 { return s.x }

func (s *surplus) SetStep(step Schedule) { s.Step = step }

// draw sets drawn to the coordinates that a peer sends in a round. Both ends of a link draw them
// from the shared seed, so no index is sent.
func (s *surplus) draw(peer int, round uint64) {
	d, k := len(s.x), len(s.drawn)
	var rng rand.PCG
	rng.Seed(s.Seed+uint64(peer)*0x9e3779b97f4a7c15, round*0xd1342543de82ef95)
	for m, have := 0, 0; have < k; m++ {
		if k == d || (rng.Uint64()>>32)*uint64(d-m)>>32 < uint64(k-have) {
			s.drawn[have] = m
			have++
		}
	}
}

func (s *surplus) values() int { return len(s.drawn) * (1 + len(s.mass)/len(s.x)) }

func (s *surplus) Receive(from int, packet []byte) {
	link := s.received.of(from, len(s.mass))
	round, body, ok := link.open(packet, s.values())
	if !ok {
		return
	}
	s.draw(from, round)
	i := 0
	for _, m := range s.drawn {
		s.heard[m] += valueAt(body, i)
		s.count[m]++
		for i++; m < len(s.mass); m, i = m+len(s.x), i+1 {
			s.mass[m] += link.credit(m, valueAt(body, i))
		}
	}
}

func (s *surplus) Tick(links comm.Links) {
	for m, count := range s.count {
		if count > 0 {
			mean := (s.x[m] + s.heard[m]) / (1 + count)
			s.mass[m] += s.x[m] - mean
			s.x[m], s.heard[m], s.count[m] = mean, 0, 0
		}
	}
	if s.round%s.Window == 0 {
		s.turnWindow()
	}
	s.send(links)
	s.round++
}

// turnWindow ends one window and begins the next. The gradient step goes to x alone: if y made up for
// it, it would cancel out of the sum.
func (s *surplus) turnWindow() {
	y := s.mass[:len(s.x)]
	if window := s.round / s.Window; window > 0 {
		floats.AddScaled(s.x, s.Epsilon, s.held)
		floats.AddScaled(y, -s.Epsilon, s.held)
		floats.AddScaled(s.x, -s.Step.At(window-1), s.direction)
		if s.svrg != nil {
			s.svrg.track(s.f, s.x, s.mass[len(s.x):], window)
		}
	}
	copy(s.held, y)
	if s.svrg != nil {
		copy(s.direction, s.mass[len(s.x):])
	} else if s.f != nil {
		s.f.Gradient(s.x, s.direction)
	}
}

func (s *surplus) send(links comm.Links) {
	out := links.Out()
	if len(out) == 0 {
		return
	}
	s.draw(s.ID, uint64(s.round))
	for _, m := range s.drawn {
		for ; m < len(s.mass); m += len(s.x) {
			s.mass[m] /= float64(len(out) + 1)
		}
	}
	for _, to := range out {
		total := s.sent.of(to, len(s.mass)).total
		packet := newPacket(s.round, s.values())
		for _, m := range s.drawn {
			for packet = appendValue(packet, s.x[m]); m < len(s.mass); m += len(s.x) {
				total[m] += s.mass[m]
				packet = appendValue(packet, total[m])
			}
		}
		links.Send(to, packet)
	}
}

// svrg turns the surplus method into Di-CS-SVRG (Chen, Hashemi and Vikalo, 2022), which converges at
// a constant step. The direction is a tracker of the mean gradient, split over the links like the
// surplus, and fed with the changes of a variance-reduced estimate from a small batch.
type svrg struct {
	anchor, anchorGradient, estimate, next []float64
}

const (
	batchRows     = 10
	anchorWindows = 50
)

// NewSurplusSVRG returns a peer of Di-CS-SVRG that starts at x.
func NewSurplusSVRG(f Objective, x []float64, c Config) Peer {
	s := newSurplus(f, x, 2, c)
	tracker := s.mass[len(x):]
	f.Gradient(x, tracker)
	s.svrg = &svrg{slices.Clone(x), slices.Clone(tracker), slices.Clone(tracker), make([]float64, len(x))}
	return s
}

func (v *svrg) track(f Objective, x, tracker []float64, window int) {
	if window%anchorWindows == 0 {
		copy(v.anchor, x)
		f.Gradient(x, v.anchorGradient)
	}
	f.Difference(x, v.anchor, v.next, batchRows)
	floats.Add(v.next, v.anchorGradient)
	floats.Add(tracker, v.next)
	floats.Sub(tracker, v.estimate)
	v.estimate, v.next = v.next, v.estimate
}
