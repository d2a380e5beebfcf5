package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/mesh"
	"github.com/laconic-ml/laconic/internal/gossip"
)

const (
	tol    = 1e-6
	graphs = 5
)

// cost is the rounds of a run, and the kilobytes that each peer sent on average.
type cost struct {
	rounds int
	kB     float64
}

func (c cost) String() string { return fmt.Sprintf("%d / %.1f", c.rounds, c.kB) }

// setting is a number of peers and a share of lost packets, with the most that each set may cost there.
type setting struct {
	peers int
	drop  float64
	bars  map[string]cost
}

var settings = []setting{
	{10, 0, map[string]cost{"digits": {330, 16}, "cancer": {210, 8}}},
	{10, 0.3, map[string]cost{"digits": {760, 60}, "cancer": {550, 30}}},
	{100, 0, map[string]cost{"digits": {620, 29}, "cancer": {410, 19}}},
	{100, 0.3, map[string]cost{"digits": {1800, 125}, "cancer": {1500, 78}}},
}

// train runs the default method until every peer holds a model that is certified to tol, and checks
// the model against the optimum.
func train(p *problem, peers int, network laconic.Network, seed uint64) (cost, error) {
	o := p.options()
	o.Tol, o.Workers, o.Split, o.Network, o.Seed = tol, peers, "contiguous", network, seed
	result, err := laconic.Train(context.Background(), p.rows, o)
	if err != nil {
		return cost{}, err
	}
	if excess := p.excess(result.Model.Weights); !result.Converged() || !(excess <= result.Gap) {
		log.Fatalf("%+v, seed %d: %s with a gap of %g, and a true error of %g", network, seed, result.Status, result.Gap, excess)
	}
	return cost{result.Rounds, float64(result.Bytes) / 1000 / float64(peers)}, nil
}

func random2(faults mesh.Faults) laconic.Network {
	return laconic.Network{Graph: "random:2", Faults: faults}
}

// overGraphs returns the median and the largest of the rounds and of the bytes, over the seeds.
func overGraphs(run func(seed uint64) cost) (median, worst cost) {
	var rounds []int
	var kB []float64
	for seed := range uint64(graphs) {
		c := run(seed)
		rounds, kB = append(rounds, c.rounds), append(kB, c.kB)
	}
	slices.Sort(rounds)
	slices.Sort(kB)
	return cost{rounds[graphs/2], kB[graphs/2]}, cost{rounds[graphs-1], kB[graphs-1]}
}

func relay(p *problem, peers int, network laconic.Network) (median, worst cost) {
	return overGraphs(func(seed uint64) cost { return must(train(p, peers, network, seed)) })
}

// agents starts a method at zero on every peer of a graph.
func agents(p *problem, g *mesh.Graph, drop float64, start starter, c gossip.Config) (*mesh.Network, []gossip.Peer) {
	peers := make([]gossip.Peer, g.Peers())
	c.Window, c.Lossy = g.Window(), drop > 0
	return mesh.NewNetwork(g, mesh.Faults{Drop: drop}, 0, func(id int, _ uint64) comm.Peer {
		c.ID = id
		peers[id] = start(p.shard(id, len(peers)), make([]float64, len(p.optimum)), c)
		return peers[id]
	}), peers
}

type starter func(gossip.Objective, []float64, gossip.Config) gossip.Peer

// pushDIGing returns what Push-DIGing costs on the first graph, or false if it needs more rounds than
// the limit. It is let off lightly: it stops once the mean of its models is within tol, with no proof.
func pushDIGing(p *problem, s setting, step float64, limit int) (cost, bool) {
	network, peers := agents(p, mesh.Random(s.peers, 2, 0), s.drop, gossip.NewPushDIGing, gossip.Config{Step: gossip.Schedule{First: step}})
	for round := 1; round <= limit; round++ {
		if network.Step(); round%10 > 0 {
			continue
		}
		mean := make([]float64, len(p.optimum))
		for _, peer := range peers {
			floats.AddScaled(mean, 1/float64(s.peers), peer.Model())
		}
		if p.excess(mean) <= tol {
			return cost{round, float64(network.Traffic().Bytes) / 1000 / float64(s.peers)}, true
		}
	}
	return cost{}, false
}

// tunedPushDIGing raises the step from 0.5, by a factor of 1.41, for as long as that helps, or else lowers it.
func tunedPushDIGing(p *problem, s setting) (best cost, bestStep float64) {
	best.rounds = 30_000
	improves := func(step float64) bool {
		c, ok := pushDIGing(p, s, step, best.rounds)
		if ok {
			best, bestStep = c, step
		}
		return ok
	}
	for step := 0.5; improves(step); {
		step *= math.Sqrt2
	}
	for step := 0.5 / math.Sqrt2; bestStep <= 0.5 && improves(step); {
		step /= math.Sqrt2
	}
	return best, bestStep
}

func compareRelay(problems ...*problem) {
	header("data", "peers", "loss", "default", "worst graph", "bar", "Push-DIGing", "its step", "ratio of bytes")
	for _, p := range problems {
		for _, s := range settings {
			median, worst := relay(p, s.peers, random2(mesh.Faults{Drop: s.drop}))
			rival, step := tunedPushDIGing(p, s)
			row(p.name, fmt.Sprint(s.peers), fmt.Sprintf("%g%%", 100*s.drop), median.String(), worst.String(), s.bars[p.name].String(),
				fmt.Sprintf("%d / %.0f", rival.rounds, rival.kB), fmt.Sprintf("%.2g", step), fmt.Sprintf("%.0f", rival.kB/median.kB))
		}
	}
}

// fault is a way for things to go wrong among 10 peers that lose 30% of their packets.
type fault struct {
	name string
	run  func(p *problem, seed uint64) cost
	// single marks one restart or dead link.
	single bool
}

func under(network laconic.Network) func(*problem, uint64) cost {
	return func(p *problem, seed uint64) cost { return must(train(p, 10, network, seed)) }
}

// costliest returns the run that sends most, among those whose fault leaves the graph connected.
func costliest(p *problem, seed uint64, choices []mesh.Faults) (most cost) {
	for _, faults := range choices {
		if c, err := train(p, 10, random2(faults), seed); err == nil && c.kB > most.kB {
			most = c
		} else if err != nil && faults.Cuts == nil {
			log.Fatal(err)
		}
	}
	return most
}

func restart(down int) func(*problem, uint64) cost {
	return func(p *problem, seed uint64) cost {
		var choices []mesh.Faults
		for peer := range 10 {
			choices = append(choices, mesh.Faults{Drop: 0.3, Restarts: []mesh.Restart{{Peer: peer, At: 150, Down: down}}})
		}
		return costliest(p, seed, choices)
	}
}

func cutRing(p *problem, seed uint64) cost {
	var choices []mesh.Faults
	for peer := range 10 {
		choices = append(choices, mesh.Faults{Drop: 0.3, Cuts: []mesh.Cut{{From: peer, To: (peer + 1) % 10, At: 150}}})
	}
	return costliest(p, seed, choices)
}

var faults = []fault{
	{name: "none but the loss", run: under(random2(mesh.Faults{Drop: 0.3}))},
	{name: "delays of 0 to 3 rounds, 10% repeats", run: under(random2(mesh.Faults{Drop: 0.3, Delay: 3, Repeat: 0.1}))},
	{name: "70% loss", run: under(random2(mesh.Faults{Drop: 0.7}))},
	{name: "the loss in outages of 20 rounds", run: under(random2(mesh.Faults{Drop: 0.3, Outage: 20}))},
	{name: "a bare ring", run: under(laconic.Network{Graph: "ring", Faults: mesh.Faults{Drop: 0.3}})},
	{name: "a window of 3", run: under(laconic.Network{Graph: "random:2", Window: 3, Faults: mesh.Faults{Drop: 0.3}})},
	{name: "a peer restarts (the costliest of the 10)", run: restart(0), single: true},
	{name: "and is away for 400 rounds", run: restart(400)},
	{name: "a link of the ring dies (the costliest of the 10)", run: cutRing, single: true},
	{name: "100 peers, delays, repeats, 2 restarts, a dead link", run: func(p *problem, seed uint64) cost {
		return must(train(p, 100, random2(mesh.Faults{
			Drop: 0.3, Delay: 3, Repeat: 0.1, Cuts: []mesh.Cut{{From: 7, To: mesh.Random(100, 2, seed).Neighbours(7)[2], At: 500}},
			Restarts: []mesh.Restart{{Peer: 0, At: 300}, {Peer: 50, At: 900, Down: 50}},
		}), seed))
	}},
}

func showFaults(p *problem) {
	header("fault", "median", "worst graph")
	for _, f := range faults {
		median, worst := overGraphs(func(seed uint64) cost { return f.run(p, seed) })
		row(f.name, median.String(), worst.String())
	}
}

func showScale(p *problem) {
	header("peers", "loss", "rounds / kB a peer", "seconds")
	for _, peers := range []int{100, 1000} {
		for _, drop := range []float64{0, 0.3} {
			start := time.Now()
			c := must(train(p, peers, random2(mesh.Faults{Drop: drop}), 0))
			row(fmt.Sprint(peers), fmt.Sprintf("%g%%", 100*drop), c.String(), fmt.Sprintf("%.2f", time.Since(start).Seconds()))
		}
	}
}
