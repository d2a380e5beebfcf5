package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm/mesh"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/gossip"
	"github.com/laconic-ml/laconic/internal/report"
)

// The experiments follow Chen, Hashemi and Vikalo (2021), on data of our own. Ten agents share a graph
// that is drawn anew for each window, with its links dealt over the window's rounds.
const (
	agentCount = 10
	lastRound  = 3000
	readEvery  = 30
)

// experiment is a problem with the steps to try, and the error whose cost is reported.
type experiment struct {
	*problem
	steps  []float64
	half   float64
	target float64
}

// trial is a method on a graph.
type trial struct {
	name   string
	start  starter
	window int // 0 for a fixed graph
	share  float64
	// constant says that the step is an eighth of the experiment's, and does not fall.
	constant bool
}

// curve is the worst agent's |x - x*|/|x*|, and the kilobytes that an agent has sent.
type curve struct{ rounds, errors, kB []float64 }

func (t trial) graph() *mesh.Graph {
	if t.window == 0 {
		return mesh.Dense(agentCount, 1, 0.5, 1)
	}
	return mesh.Dense(agentCount, lastRound/t.window, 0.5, 1).Deal(t.window, 1)
}

// run returns the curve that ends lowest, among the experiment's steps.
func (e experiment) run(t trial) (best curve) {
	g := t.graph()
	for _, first := range e.steps {
		config := gossip.Config{Step: gossip.Schedule{First: first, Half: e.half, Power: 1}, Share: t.share, Epsilon: t.share / 4, Bits: 4}
		if t.constant {
			config.Step = gossip.Schedule{First: first / 8}
		}
		network, peers := agents(e.problem, g, 0, t.start, config)
		var c curve
		for round := 1; round <= lastRound; round++ {
			if network.Step(); round%readEvery > 0 {
				continue
			}
			worst := 0.0
			for _, peer := range peers {
				worst = max(worst, floats.Distance(peer.Model(), e.optimum, 2)/floats.Norm(e.optimum, 2))
			}
			c.rounds, c.errors = append(c.rounds, float64(round)), append(c.errors, worst)
			c.kB = append(c.kB, float64(network.Traffic().Bytes)/1000/agentCount)
		}
		if best.errors == nil || c.at(lastRound) < best.at(lastRound) {
			best = c
		}
	}
	return best
}

func (c curve) at(round int) float64 { return c.errors[round/readEvery-1] }

func (c curve) reach(target float64) string {
	for i, e := range c.errors {
		if e <= target {
			return fmt.Sprintf("%.0f / %.0f", c.rounds[i], c.kB[i])
		}
	}
	return "not reached"
}

var (
	windows = []int{1, 3, 10}
	shares  = []float64{1, 0.25, 5.0 / 64}
)

func linear() experiment {
	return experiment{gaussian(), []float64{0.1, 0.2, 0.4, 0.8}, 5, 1e-3}
}

func logistic(examples string) experiment {
	return experiment{shuffledDigits(examples), []float64{0.25, 0.5, 1, 2, 4}, 100, 1e-2}
}

func showAgents(examples, plots string) {
	check(os.MkdirAll(plots, 0o777))
	draw := func(name string, charts ...report.Chart) {
		check(atomicfile.WriteBytes(filepath.Join(plots, "peers-"+name+".svg"), must(report.SVG(charts...))))
	}
	experiments := []experiment{linear(), logistic(examples)}
	header("method", "window", "coordinates", "linear: round 300, 3000", "to 1e-3", "logistic: round 300, 3000", "to 1e-2")
	measure := func(t trial) (curves []curve) {
		cells := []string{"`" + t.name + "`", fmt.Sprint(t.window), percent(t.share)}
		if t.window == 0 {
			cells[1], cells[2] = "fixed graph", "all, at 4 bits"
		}
		for _, e := range experiments {
			c := e.run(t)
			curves, cells = append(curves, c), append(cells, fmt.Sprintf("%.1e, %.1e", c.at(300), c.at(lastRound)), c.reach(e.target))
		}
		row(cells...)
		return curves
	}
	charts := make([][]report.Chart, len(experiments))
	for _, window := range windows {
		series := make([][]report.Series, len(experiments))
		for _, share := range shares {
			for i, c := range measure(trial{name: "sparse-surplus", start: gossip.NewSurplus, window: window, share: share}) {
				series[i] = append(series[i], report.Series{Name: percent(share) + " of the coordinates", X: c.rounds, Y: c.errors})
			}
		}
		for i, e := range experiments {
			charts[i] = append(charts[i], report.Lines{
				Title: fmt.Sprintf("%s, window %d", e.name, window), Series: series[i], NoLegend: window != windows[0],
				X: report.Axis{Label: "round"}, Y: report.Axis{Label: "worst agent's error", Log: true, Min: e.target / 100, Max: 2},
			})
		}
	}
	for _, share := range shares {
		measure(trial{name: "sparse-surplus-svrg", start: gossip.NewSurplusSVRG, window: 1, share: share, constant: true})
	}
	measure(trial{name: "gradient-push", start: gossip.NewGradientPush, window: 1, share: 1})
	measure(trial{name: "quantized-push", start: gossip.NewQuantizedPush})
	for i, e := range experiments {
		draw(e.name, charts[i]...)
	}
	draw("rate", showRate(experiments[1].problem))
}

func percent(share float64) string { return fmt.Sprintf("%g%%", math.Round(1000*share)/10) }

// rate runs the surplus method with steps of 1/sqrt(t). At each of the given rounds T it returns the
// worst agent's P - P* for the step-weighted mean of its models, which theory bounds by C ln T / sqrt T.
func rate(p *problem, share float64, rounds []float64) (excess []float64) {
	step := gossip.Schedule{First: 1, Half: 1, Power: 0.5}
	g := mesh.Dense(agentCount, lastRound, 0.5, 1)
	network, peers := agents(p, g, 0, gossip.NewSurplus, gossip.Config{Step: step, Share: share, Epsilon: share / 4})
	sums, total := make([][]float64, agentCount), 0.0
	for id := range sums {
		sums[id] = make([]float64, len(p.optimum))
	}
	for t := 0; len(excess) < len(rounds); t++ {
		network.Step()
		total += step.At(t)
		for id, peer := range peers {
			floats.AddScaled(sums[id], step.At(t), peer.Model())
		}
		if float64(t+1) >= rounds[len(excess)] {
			worst := 0.0
			for _, sum := range sums {
				worst = max(worst, p.value(floats.ScaleTo(make([]float64, len(sum)), 1/total, sum))-p.least)
			}
			excess = append(excess, worst)
		}
	}
	return excess
}

func bound(t float64) float64 { return math.Log(t) / math.Sqrt(t) }

func showRate(p *problem) report.Chart {
	rounds := floats.LogSpan(make([]float64, 17), 10, 100_000)
	chart := report.Lines{Title: "logistic, steps of 1/sqrt t", X: report.Axis{Label: "round T", Log: true}, Y: report.Axis{Label: "worst agent's P - P*", Log: true}}
	header("(P - P*) sqrt T / ln T", "T = 10", "100", "1,000", "10,000", "100,000")
	highest := 0.0
	for _, share := range shares {
		excess, cells := rate(p, share, rounds), []string{percent(share) + " of the coordinates"}
		chart.Series = append(chart.Series, report.Series{Name: cells[0], X: rounds, Y: excess})
		for i, t := range rounds {
			if highest = max(highest, excess[i]/bound(t)); i%4 == 0 {
				cells = append(cells, fmt.Sprintf("%.3f", excess[i]/bound(t)))
			}
		}
		row(cells...)
	}
	reference := report.Series{Name: fmt.Sprintf("%.2f ln T / sqrt T", highest), X: rounds, Dashed: true}
	for _, t := range rounds {
		reference.Y = append(reference.Y, highest*bound(t))
	}
	chart.Series = append(chart.Series, reference)
	return chart
}
