package reliability

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/objective"
)

// atOnce is the most rounds that a small problem may take on one machine. A solver that crawls takes many thousands.
const atOnce = 500

// A knownFault is a kind of input on which a solver has gone wrong at its default settings.
type knownFault struct {
	name    string
	options laconic.Options
	rows    func(t *trial)
	// seeds is the number of inputs to draw.
	seeds uint64
	// mayStop allows a run to end uncertified, if the oracle finds that float64 cannot hold the optimum.
	mayStop bool
}

var knownFaults = []knownFault{
	{name: "weak signal on a ring", seeds: 40, rows: weakSignal,
		options: laconic.Options{Loss: "logistic", L2: 20, Workers: 4, Network: laconic.Network{Graph: "ring"}}},
	{name: "weak signal at 4 bits", seeds: 60, rows: weakSignal,
		options: laconic.Options{Loss: "logistic", L2: 5, Workers: 4, Method: "newton", Bits: 4}},
	{name: "times in microseconds", seeds: 3, rows: sparseTimes(1e6, 20), options: laconic.Options{Loss: "squared"}, mayStop: true},
	{name: "one huge label, Huber", seeds: 2, rows: oneHugeLabel, options: laconic.Options{Loss: "huber", HuberDelta: 1}},
	{name: "one huge label, epsilon-insensitive", seeds: 2, rows: oneHugeLabel,
		options: laconic.Options{Loss: "epsilon-insensitive", Epsilon: new(0.1)}},
	{name: "times in milliseconds, no penalty", seeds: 3, options: laconic.Options{Loss: "squared", Unpenalized: true},
		rows: sparseTimes(1e3, 3600)},
	{name: "powers of years, no penalty", seeds: 3, options: laconic.Options{Loss: "squared", Unpenalized: true},
		rows: func(t *trial) { t.label(t.addYearPowers(300, 4), 3, 0.1) }},
	{name: "balances on workers, no penalty", seeds: 3, options: laconic.Options{Loss: "squared", Unpenalized: true, Workers: 4},
		rows: func(t *trial) { t.label(t.addBalances(300), 20, 1) }},
	{name: "times in seconds, lasso", seeds: 3, rows: sparseTimes(1, 20), options: laconic.Options{Loss: "squared", L1: 1e-3}},
	{name: "times in seconds, hinge", seeds: 3, options: laconic.Options{Loss: "hinge"},
		rows: func(t *trial) { t.label(t.addTimes(300, 1, 20), 1, 0.1) }},
	{name: "wide counts, tiny L1", seeds: 1, options: laconic.Options{Loss: "poisson", L1: 1e-6},
		rows: func(t *trial) { t.label(t.addNormal(60, 300, 1), 2.5, 0) }},
	{name: "extreme weights, hinge", seeds: 3, options: laconic.Options{Loss: "hinge", C: 1e4},
		rows: func(t *trial) {
			t.label(t.addNormal(200, 40, 1), 1, 0.3)
			t.spreadWeights(-3, 6)
		}},
	{name: "large columns, L1 hinge", seeds: 3, options: laconic.Options{Loss: "hinge", L1: 1e-6},
		rows: func(t *trial) {
			t.addRecordColumns(200)
			t.label(t.addNormal(200, 36, 1), 1, 0.3)
		}},
}

func weakSignal(t *trial) {
	t.label(t.addNormal(400, 12, 1), 0, 1)
	t.makeRare(0.8)
}

func sparseTimes(unit float64, longest int) func(t *trial) {
	return func(t *trial) {
		signal := t.addTimes(300, unit, longest)
		t.clearRows(signal, 0.1)
		t.label(signal, 20/3.5, 0.1)
	}
}

func oneHugeLabel(t *trial) {
	t.label(t.addNormal(500, 3, 1), 4, 1)
	floats.AddConst(10, t.y)
	t.y[0], t.traits = 999999999, []string{hugeLabels}
}

func TestKnownFaults(t *testing.T) {
	for _, fault := range knownFaults {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			for seed := range fault.seeds {
				if seed > 0 && testing.Short() {
					break
				}
				if err := fault.check(t.Context(), seed); err != nil {
					t.Errorf("seed %d: %v", seed, err)
				}
			}
		})
	}
}

func (f knownFault) check(ctx context.Context, seed uint64) error {
	t := newTrial(seed)
	t.options = f.options
	t.options.Seed, t.options.Threads = seed, 1
	if !t.options.Regression() {
		t.classes = 2
	}
	f.rows(t)
	rows, err := t.dataset()
	if err != nil {
		return err
	}
	limited := t.options
	limited.MaxTime = *patience
	if limited.Workers == 0 {
		limited.MaxRounds = atOnce
	}
	result, err := laconic.Train(ctx, rows, limited)
	if err != nil {
		return err
	}
	switch v := t.judge(result); {
	case v.fault != "":
		return fmt.Errorf("%s: %s; %v", v.kind, v.fault, t)
	case result.Status == objective.MaxRounds || (!result.Converged() && !f.mayStop):
		return fmt.Errorf("%s after %d rounds with a gap of %.3g; %v", result.Status, result.Rounds, result.Gap, t)
	}
	return nil
}

// TestQuasiSeparationIsNamed reads its rows from a file, so that the columns and levels have names.
func TestQuasiSeparationIsNamed(t *testing.T) {
	for _, c := range []struct {
		loss, column, named string
		levels              [3]string
	}{
		{"logistic", "halo", "halo", [3]string{"0", "0", "1"}},
		{"poisson", "ward", "ward=c", [3]string{"a", "b", "c"}},
	} {
		for _, workers := range []int{0, 4} {
			t.Run(fmt.Sprint(c.named, "/", workers), func(t *testing.T) {
				trial := newTrial(1)
				trial.options = laconic.Options{Loss: c.loss, Unpenalized: true, Workers: workers}
				if !trial.options.Regression() {
					trial.classes = 2
				}
				trial.label(trial.addNormal(120, 2, 1), 0.5, 1)
				trial.addOneSidedLevel()
				if trial.problem().solve().existence != unattained {
					t.Fatal("the oracle finds an optimum")
				}
				text := bytes.NewBufferString("label,age,dose," + c.column + "\n")
				for i, row := range trial.x {
					fmt.Fprintf(text, "%v,%v,%v,%s\n", trial.y[i], math.Round(50+10*row[0]), 5+row[1], c.levels[floats.MaxIdx(row[2:])])
				}
				path := filepath.Join(t.TempDir(), "rows.csv")
				if err := os.WriteFile(path, text.Bytes(), 0o666); err != nil {
					t.Fatal(err)
				}
				rows, err := data.Read(t.Context(), []string{path}, data.ReadOptions{Regression: trial.options.Regression()})
				if err != nil {
					t.Fatal(err)
				}
				result, err := laconic.Train(t.Context(), rows, trial.options)
				if err != nil {
					t.Fatal(err)
				}
				reason := result.Model.Training.Reason
				if result.Status != objective.NoOptimum || !strings.Contains(reason, c.named) || strings.Contains(reason, "dose") {
					t.Errorf("the status is %s, for the reason %q; it should be no-optimum, and name %s alone", result.Status, reason, c.named)
				}
			})
		}
	}
}
