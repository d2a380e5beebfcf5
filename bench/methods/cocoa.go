package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/report"
	"github.com/laconic-ml/laconic/internal/solve"
)

var budgetFactor = flag.Float64("longer", 1, "give each run of cocoa `X` times its case's simulated seconds")

// A hingeCase has the shape, penalty and workers of one in Jaggi et al. (2014).
type hingeCase struct {
	name    string
	l2      float64
	workers int
	// optimum is that of bench/optima.csv, and seconds is the simulated time that each run gets.
	optimum, seconds float64
	// thinning is the share of the rows that tuning leaves out: it takes one row in so many.
	thinning int
}

var hingeCases = []hingeCase{
	{"cov-like", 1e-6, 4, 0.569985228258, 10, 16},
	{"rcv1-like", 1e-6, 8, 0.208990245075, 40, 32},
	{"imagenet-like", 1e-5, 32, 0.0159233029528, 10, 4},
}

const (
	hingeGoal = 1e-3
	// The link is that of compare.
	linkBandwidth, linkRoundTrip = 100e6, 10 * time.Millisecond
	// A local step is charged these seconds for its row and for each of the row's non-zeros. They are about
	// what a step of dual coordinate ascent takes, and keep the figures free of the machine's load.
	secondsPerRow, secondsPerNonZero = 30e-9, 3e-9
)

// localPasses are the amounts of local work that every method is tuned over, in passes over a worker's rows.
var localPasses = []float64{0.25, 1, 4}

// A hingeRun has the least relative error by each round, and the simulated time then.
type hingeRun struct{ rounds, seconds, errors []float64 }

func (r hingeRun) last() (rounds, seconds, relativeError float64) {
	n := len(r.errors) - 1
	return r.rounds[n], r.seconds[n], r.errors[n]
}

// beats reports whether a run reached the goal sooner than another or, short of it, came nearer.
func (r hingeRun) beats(other hingeRun) bool {
	_, seconds, e := r.last()
	_, otherSeconds, otherError := other.last()
	if max(e, otherError) <= hingeGoal {
		return seconds < otherSeconds
	}
	return e < otherError
}

// run trains until the goal or the end of the simulated time. One pass over a worker's rows costs passSeconds.
func (c hingeCase) run(rows *data.Dataset, method string, passes, passSeconds float64) (r hingeRun) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	least := math.Inf(1)
	must(laconic.Train(ctx, rows, laconic.Options{
		Loss: "hinge", L2: c.l2, NoIntercept: true, Tol: hingeGoal / 10, Workers: c.workers, Method: method, MaxRounds: math.MaxInt32,
		LocalSteps: int(math.Ceil(passes * float64(rows.X.Rows/c.workers))), Bandwidth: linkBandwidth, RoundTrip: linkRoundTrip,
		Progress: func(p laconic.Progress) {
			if math.IsNaN(p.Objective) || ctx.Err() != nil {
				return
			}
			least = min(least, p.Objective/c.optimum-1)
			seconds := p.LinkSeconds + float64(len(r.errors))*passes*passSeconds
			r.rounds, r.seconds, r.errors = append(r.rounds, float64(p.Round)), append(r.seconds, seconds), append(r.errors, least)
			if least <= hingeGoal || seconds >= *budgetFactor*c.seconds {
				stop()
			}
		},
	}))
	return r
}

// thinned returns a share of the rows, and the case with l2 n as it was, so that a pass does about as much.
func (c hingeCase) thinned(rows *data.Dataset) (*data.Dataset, hingeCase) {
	var kept []int
	for i := 0; i < rows.X.Rows; i += c.thinning {
		kept = append(kept, i)
	}
	rows = rows.Select(kept)
	c.l2 *= float64(c.thinning)
	c.optimum = must(laconic.Train(context.Background(), rows, laconic.Options{Loss: "hinge", L2: c.l2, NoIntercept: true, Tol: hingeGoal / 20})).Objective
	return rows, c
}

// cocoa tunes each method's local steps on a share of the rows, and then runs it once on all of them.
func cocoa(folder string, only []string) {
	for _, c := range hingeCases {
		if len(only) == 0 || slices.Contains(only, c.name) {
			c.race(read(filepath.Join(folder, c.name)))
		}
	}
}

func (c hingeCase) race(rows *data.Dataset) {
	shape := solve.NewShard(rows.X, 1, 1).Shape()
	passSeconds := (secondsPerRow*float64(rows.X.Rows) + secondsPerNonZero*(shape.Sparse+shape.Dense)) / float64(c.workers)
	sample, small := c.thinned(rows)
	chart := report.Lines{Title: c.name, X: report.Axis{Label: "simulated seconds", Log: true}, Y: report.Axis{Label: "relative error", Log: true, Min: hingeGoal}}
	var table [][]string
	var first hingeRun
	for _, method := range []string{"cocoa", "local-sgd", "minibatch-sgd", "minibatch-sdca"} {
		var tuned hingeRun
		var passes float64
		for _, p := range localPasses {
			if trial := small.run(sample, method, p, passSeconds); passes == 0 || trial.beats(tuned) {
				tuned, passes = trial, p
			}
		}
		run := c.run(rows, method, passes, passSeconds)
		if method == "cocoa" {
			first = run
		}
		rounds, seconds, final := run.last()
		row := []string{method, fmt.Sprint(passes), fmt.Sprint(rounds), fmt.Sprintf("%.3g", seconds), fmt.Sprintf("%.2g", final), "not reached"}
		if i := slices.IndexFunc(first.errors, func(e float64) bool { return e <= max(final, hingeGoal) }); i >= 0 {
			row[5] = fmt.Sprintf("%v rounds, %.3g s", first.rounds[i], first.seconds[i])
		}
		log.Println(c.name, row)
		table, chart.Series = append(table, row), append(chart.Series, report.Series{Name: method, X: run.seconds, Y: run.errors})
	}
	show([]string{c.name, "passes a round", "rounds", "seconds", "error", "cocoa to that error"}, table, chart)
}

// localSteps shows the rounds that more local work saves, on the first case.
func localSteps(folder string) {
	const maxRounds = 500
	c := hingeCases[0]
	var contenders []laconic.Options
	for _, steps := range []int{1000, 10_000, 130_728, 500_000} {
		contenders = append(contenders, laconic.Options{
			Loss: "hinge", L2: c.l2, NoIntercept: true, Tol: hingeGoal, Workers: c.workers, Method: "cocoa", MaxRounds: maxRounds, LocalSteps: steps,
		})
	}
	var table [][]string
	for i, run := range must(laconic.Compare(context.Background(), read(filepath.Join(folder, c.name)), contenders...)).Runs {
		n := len(run.Errors) - 1
		table = append(table, []string{fmt.Sprint(contenders[i].LocalSteps), fmt.Sprint(run.Trace[n].Round), fmt.Sprintf("%.2g", run.Errors[n])})
	}
	show([]string{"local steps on " + c.name, "rounds", "error"}, table)
}
