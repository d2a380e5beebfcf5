package gossip

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/mesh"
)

// squares is half the mean squared residual of some rows.
type squares struct {
	x   [][]float64
	y   []float64
	rng *rand.Rand
}

func (s *squares) Gradient(w, g []float64) {
	clear(g)
	for i, x := range s.x {
		floats.AddScaled(g, (floats.Dot(x, w)-s.y[i])/float64(len(s.y)), x)
	}
}

func (s *squares) Difference(w, u, g []float64, rows int) {
	clear(g)
	for range rows {
		x := s.x[s.rng.IntN(len(s.x))]
		floats.AddScaled(g, (floats.Dot(x, w)-floats.Dot(x, u))/float64(rows), x)
	}
}

// regression returns shards whose own optima are far apart, and the pooled optimum.
func regression(t testing.TB, peers, d int) ([]*squares, []float64) {
	const rows = 30
	rng := rand.New(rand.NewPCG(1, 2))
	x, y := mat.NewDense(peers*rows, d, nil), mat.NewVecDense(peers*rows, nil)
	shards := make([]*squares, peers)
	for p := range shards {
		shards[p] = &squares{rng: rng, y: y.RawVector().Data[p*rows:][:rows]}
		for i := range rows {
			row := x.RawRowView(p*rows + i)
			for m := range row {
				row[m] = rng.NormFloat64()
				shards[p].y[i] += row[m] * (1 + float64((p+m)%3))
			}
			shards[p].x = append(shards[p].x, row)
		}
	}
	var optimum mat.VecDense
	if err := optimum.SolveVec(x, y); err != nil {
		t.Fatal(err)
	}
	return shards, optimum.RawVector().Data
}

func simulate(g *mesh.Graph, faults mesh.Faults, start func(id int) Peer) (*mesh.Network, []Peer) {
	peers := make([]Peer, g.Peers())
	return mesh.NewNetwork(g, faults, 7, func(id int, _ uint64) comm.Peer {
		peers[id] = start(id)
		return peers[id]
	}), peers
}

func worst(peers []Peer, want []float64) float64 {
	far := 0.0
	for _, p := range peers {
		far = max(far, floats.Distance(p.Model(), want, 2))
	}
	return far
}

func gaussian(id, d int) []float64 {
	rng, x := rand.New(rand.NewPCG(3, uint64(id))), make([]float64, d)
	for m := range x {
		x[m] = rng.NormFloat64()
	}
	return x
}

func TestMethodsReachThePooledOptimum(t *testing.T) {
	shards, optimum := regression(t, 6, 8)
	falling := Schedule{First: 0.1, Half: 20, Power: 1}
	rough := mesh.Faults{Drop: 0.3, Delay: 2, Repeat: 0.1}
	for _, c := range []struct {
		name   string
		start  func(Objective, []float64, Config) Peer
		config Config
		faults mesh.Faults
		within float64
	}{
		{"surplus", NewSurplus, Config{Step: falling, Window: 1, Share: 0.5, Epsilon: 0.05}, mesh.Faults{}, 1e-2},
		{"surplus, rough", NewSurplus, Config{Step: falling, Window: 3, Share: 0.5, Epsilon: 0.03}, rough, 3e-2},
		{"svrg", NewSurplusSVRG, Config{Step: Schedule{First: 0.01}, Window: 1, Share: 0.5, Epsilon: 0.05}, mesh.Faults{}, 1e-9},
		{"svrg, rough", NewSurplusSVRG, Config{Step: Schedule{First: 0.01}, Window: 3, Share: 0.5, Epsilon: 0.03}, rough, 1e-6},
		{"gradient-push", NewGradientPush, Config{Step: falling}, mesh.Faults{}, 1e-3},
		{"gradient-push, rough", NewGradientPush, Config{Step: falling, Window: 3}, rough, 1e-2},
		{"quantized-push", NewQuantizedPush, Config{Step: falling, Bits: 4}, mesh.Faults{Repeat: 0.1}, 1e-3},
		{"push-diging", NewPushDIGing, Config{Step: Schedule{First: 0.05}}, mesh.Faults{}, 1e-9},
		{"push-diging, rough", NewPushDIGing, Config{Step: Schedule{First: 0.005}, Window: 3}, rough, 1e-6},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := mesh.Random(6, 2, 1).Deal(max(1, c.config.Window), 1)
			network, peers := simulate(g, c.faults, func(id int) Peer {
				c.config.ID, c.config.Lossy = id, c.faults.Drop > 0
				return c.start(shards[id], gaussian(0, 8), c.config)
			})
			for range 4000 * max(1, c.config.Window) {
				network.Step()
			}
			if off := worst(peers, optimum) / floats.Norm(optimum, 2); !(off < c.within) {
				t.Errorf("the worst peer is %.2g from the optimum, want under %g", off, c.within)
			}
		})
	}
}

// held adds up one coordinate of the mass at the peers and of what is on its way between them.
func held(peers []Peer, m int) float64 {
	sum := 0.0
	for _, p := range peers {
		s := p.(*surplus)
		sum += s.mass[m]
		for _, link := range s.sent {
			sum += link.total[m]
		}
		for _, link := range s.received {
			sum -= link.total[m]
		}
	}
	return sum
}

func TestSurplusInvariants(t *testing.T) {
	const n, d = 6, 8
	shards, _ := regression(t, n, d)
	rapid.Check(t, func(t *rapid.T) {
		config := Config{
			Seed: rapid.Uint64().Draw(t, "seed"), Step: Schedule{First: 0.002}, Epsilon: 0.02,
			Window: rapid.IntRange(1, 4).Draw(t, "window"), Share: rapid.Float64Range(0.05, 1).Draw(t, "share"),
		}
		faults := mesh.Faults{Drop: rapid.Float64Range(0, 0.6).Draw(t, "drop"), Delay: rapid.IntRange(0, 3).Draw(t, "delay"), Repeat: 0.1}
		start, tracking := NewSurplus, rapid.Bool().Draw(t, "svrg")
		if tracking {
			start = NewSurplusSVRG
		}
		want := make([]float64, d)
		network, peers := simulate(mesh.Random(n, 2, config.Seed).Deal(config.Window, 1), faults, func(id int) Peer {
			config.ID = id
			floats.Add(want, gaussian(id, d))
			return start(shards[id], gaussian(id, d), config)
		})
		for round := range 60 {
			for _, p := range peers {
				if round > 0 && round%config.Window == 0 {
					floats.AddScaled(want, -config.Step.First, p.(*surplus).direction)
				}
			}
			network.Step()
			for m := range d {
				sum, estimates := held(peers, m), 0.0
				for _, p := range peers {
					if sum += p.Model()[m]; tracking {
						estimates += p.(*surplus).svrg.estimate[m]
					}
				}
				if math.Abs(sum-want[m]) > 1e-12 {
					t.Fatalf("round %d: x + y sums to %v, want %v", round, sum, want[m])
				}
				if tracking && math.Abs(held(peers, d+m)-estimates) > 1e-11 {
					t.Fatalf("round %d: the trackers sum to %v, want %v", round, held(peers, d+m), estimates)
				}
			}
		}
	})
}

func TestEpsilonRuleReachesTheMean(t *testing.T) {
	dense := mesh.Dense(10, 500, 0.5, 1)
	for _, c := range []struct {
		graph *mesh.Graph
		share float64
		drop  float64
		// The rule's epsilon and its rounds, as a separate implementation measured them.
		epsilon, rounds float64
	}{
		{dense, 1, 0, 0.3, 40},
		{dense, 0.25, 0, 0.12, 110},
		{dense, 1.0 / 16, 0, 0.021, 650},
		{dense.Deal(10, 1), 0.25, 0, 0.079, 1520},
		{mesh.Random(10, 0, 1), 1, 0, 0.0054, 460},
		{mesh.Random(10, 0, 1), 0.25, 0, 0.0014, 8750},
		{mesh.Random(30, 0, 1), 1, 0, 0.0002, 4490},
		// No outside figure: without running sums, the peers agree on a value that is 15% off.
		{dense, 0.25, 0.3, 0, 1000},
	} {
		t.Run(fmt.Sprintf("%d peers, window %d, share %g, loss %g", c.graph.Peers(), c.graph.Window(), c.share, c.drop), func(t *testing.T) {
			config, faults := Config{Window: c.graph.Window(), Share: c.share}, mesh.Faults{Drop: c.drop}
			network, peers := simulate(c.graph, faults, func(id int) Peer {
				config.ID = id
				return NewProbe(config)
			})
			var mixing Mixing
			for window, done := 0, false; !done; window++ {
				if config.Epsilon, done = mixing.Observe(window, spread(peers)); window > 1e5 {
					t.Fatal("the probe does not mix")
				}
				for range config.Window {
					network.Step()
				}
			}
			if ratio := config.Epsilon / c.epsilon; c.epsilon > 0 && (ratio < 0.5 || ratio > 2) {
				t.Errorf("epsilon is %.2g, want about %g", config.Epsilon, c.epsilon)
			}
			mean := make([]float64, 16)
			network, peers = simulate(c.graph, faults, func(id int) Peer {
				config.ID = id
				floats.AddScaled(mean, 1/float64(c.graph.Peers()), gaussian(id, 16))
				return NewSurplus(nil, gaussian(id, 16), config)
			})
			for start := worst(peers, mean); !(worst(peers, mean) < 1e-6*start); network.Step() {
				if float64(network.Traffic().Rounds) > 2.5*c.rounds {
					t.Fatalf("still %.2g from the mean after %d rounds", worst(peers, mean), network.Traffic().Rounds)
				}
			}
		})
	}
}

func spread(peers []Peer) float64 {
	widest := 0.0
	for _, p := range peers {
		for _, q := range peers {
			widest = max(widest, floats.Distance(p.Model(), q.Model(), math.Inf(1)))
		}
	}
	return widest
}

func TestEachCoordinateIsDrawnEquallyOften(t *testing.T) {
	s := newSurplus(nil, make([]float64, 64), 1, Config{Share: 5.0 / 64})
	counts := make([]float64, 64)
	for round := range uint64(12800) {
		s.draw(3, round)
		for _, m := range s.drawn {
			counts[m]++
		}
	}
	if lo, hi := slices.Min(counts), slices.Max(counts); floats.Sum(counts) != 64000 || lo < 880 || hi > 1120 {
		t.Errorf("coordinates were drawn %v to %v times, want about 1000", lo, hi)
	}
}

func FuzzReceive(f *testing.F) {
	shards, _ := regression(f, 1, 2)
	f.Add(appendValue(appendValue(newPacket(0, 2), 1), 2))
	f.Fuzz(func(t *testing.T, packet []byte) {
		config := Config{Window: 1, Share: 0.5, Bits: 4}
		for _, start := range []func(Objective, []float64, Config) Peer{NewSurplus, NewSurplusSVRG, NewGradientPush, NewQuantizedPush, NewPushDIGing} {
			network, peers := simulate(mesh.Random(2, 0, 1), mesh.Faults{}, func(int) Peer { return start(shards[0], make([]float64, 2), config) })
			peers[0].Receive(1, packet)
			if network.Step(); len(peers[0].Model()) != 2 {
				t.Fatal("the model changed its length")
			}
		}
	})
}
