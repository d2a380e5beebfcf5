package main

import (
	"testing"

	"github.com/laconic-ml/laconic/comm/mesh"
	"github.com/laconic-ml/laconic/internal/gossip"
)

const examples = "../../examples"

func TestDefaultMeetsTheBars(t *testing.T) {
	for _, p := range []*problem{digits(examples), cancer(examples)} {
		for _, s := range settings {
			got, _ := relay(p, s.peers, random2(mesh.Faults{Drop: s.drop}))
			if bar := s.bars[p.name]; got.rounds > bar.rounds || got.kB > bar.kB {
				t.Errorf("%s, %d peers, loss %g: %v, and the bar is %v", p.name, s.peers, s.drop, got, bar)
			}
		}
	}
}

// Each run is also checked against the optimum, by train.
func TestOneRestartOrDeadLinkCostsLittle(t *testing.T) {
	p := digits(examples)
	calm := faults[0].run(p, 0)
	for _, f := range faults[1:] {
		if got := f.run(p, 0); f.single && got.kB > 1.5*calm.kB {
			t.Errorf("%s: %v, against %v without", f.name, got, calm)
		}
	}
}

func TestShorterWindowsAndDenserMessagesNeedFewerRounds(t *testing.T) {
	e := linear()
	e.steps = e.steps[2:]
	errorAt := func(window int, share float64) float64 {
		return e.run(trial{start: gossip.NewSurplus, window: window, share: share}).at(lastRound)
	}
	dense, sparse, slow := errorAt(1, 1), errorAt(1, 0.25), errorAt(10, 0.25)
	if !(dense < 5e-5 && dense < sparse && sparse < slow && slow < 1e-3) {
		t.Errorf("errors of %.1e, %.1e when sparse, and %.1e with a long window as well", dense, sparse, slow)
	}
}

func TestErrorFallsAsLnTOverSqrtT(t *testing.T) {
	rounds := []float64{100, 1000, 10_000}
	excess := rate(shuffledDigits(examples), 0.25, rounds)
	for i := 1; i < len(rounds); i++ {
		if !(excess[i]/bound(rounds[i]) < excess[i-1]/bound(rounds[i-1])) {
			t.Errorf("P - P* is %v in rounds %v", excess, rounds)
		}
	}
}
