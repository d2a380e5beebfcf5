package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/internal/report"
)

var maxRounds = flag.Int("rounds", 0, "give each run of cocoa and local-steps `N` rounds, in place of its case's own limit")

// hingeCases have the shapes, penalties and workers of Jaggi et al. (2014).
var hingeCases = []struct {
	name            string
	l2              float64
	workers, rounds int
}{{"cov-like", 1e-6, 4, 500}, {"rcv1-like", 1e-6, 8, 60}, {"imagenet-like", 1e-5, 32, 150}}

const hingeGoal = 1e-3

func hingeOptions(c int, method string) laconic.Options {
	return laconic.Options{
		Loss: "hinge", L2: hingeCases[c].l2, NoIntercept: true, Tol: hingeGoal,
		Workers: hingeCases[c].workers, Method: method, MaxRounds: cmp.Or(*maxRounds, hingeCases[c].rounds),
	}
}

func cocoa(folder string, only []string) {
	names := []string{"cocoa", "local-sgd", "minibatch-sgd", "minibatch-sdca", "one-shot"}
	for c, each := range hingeCases {
		if len(only) > 0 && !slices.Contains(only, each.name) {
			continue
		}
		var contenders []laconic.Options
		for _, name := range names {
			contenders = append(contenders, hingeOptions(c, name))
		}
		race(folder, each.name, names, contenders)
	}
}

func localSteps(folder string) {
	var contenders []laconic.Options
	names := []string{"one pass", "1,000 steps", "10,000 steps", "500,000 steps"}
	for _, steps := range []int{0, 1000, 10_000, 500_000} {
		options := hingeOptions(0, "cocoa")
		options.LocalSteps = steps
		contenders = append(contenders, options)
	}
	race(folder, hingeCases[0].name, names, contenders)
}

// race shows how far each run got, and when the first got as far.
func race(folder, set string, names []string, contenders []laconic.Options) {
	runs := must(laconic.Compare(context.Background(), read(filepath.Join(folder, set)), contenders...)).Runs
	chart := report.Lines{Title: set, X: report.Axis{Label: "rounds", Log: true}, Y: report.Axis{Label: "relative error", Log: true, Min: hingeGoal}}
	var rows [][]string
	for i, run := range runs {
		final := run.Errors[len(run.Errors)-1]
		own, _ := run.Reached(max(final, hingeGoal))
		rounds := own.Round
		if final > hingeGoal {
			rounds = run.Rounds
		}
		row := []string{names[i], fmt.Sprint(rounds), fmt.Sprintf("%.2g", final), "not reached"}
		if first, ok := runs[0].Reached(max(final, hingeGoal)); ok {
			row[3] = fmt.Sprint(first.Round)
		}
		series := report.Series{Name: names[i], Y: run.Errors}
		for _, p := range run.Trace {
			series.X = append(series.X, float64(p.Round))
		}
		rows, chart.Series = append(rows, row), append(chart.Series, series)
	}
	show([]string{set, "rounds", "error", "rounds of " + names[0] + " to that error"}, rows, chart)
}
