// Command methods repeats the published experiments on the first-order methods and baselines, and prints
// Markdown tables. DATA is the folder that bench/make_data.py wrote.
//
//	go run ./bench/methods feedback               proved and observed rates of error feedback, and the step search
//	go run ./bench/methods cocoa DATA [CASE...]   CoCoA against its baselines on the hinge cases
//	go run ./bench/methods local-steps DATA       the effect of CoCoA's local steps
//	go run ./bench/methods dgd-def DATA           its rate against bits, beside the lower bound
//	go run ./bench/methods dq-psgd DATA           its gap against bits, beside the lower bound
//	go run ./bench/methods mdb [FILE...]          on a badly scaled quadratic, and on files of two classes
//
// With -report PAGE.html before the experiment's name, it also writes the tables and their charts there.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"strings"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/report"
)

var page = report.New("Published methods")

func main() {
	path := flag.String("report", "", "write the tables and charts to `PAGE`.html")
	flag.Parse()
	log.SetFlags(0)
	switch name, folder := flag.Arg(0), flag.Arg(1); {
	case name == "feedback":
		feedback()
	case name == "mdb":
		backtracking(flag.Args()[1:])
	case name == "cocoa" && folder != "":
		cocoa(folder, flag.Args()[2:])
	case name == "local-steps" && folder != "":
		localSteps(folder)
	case name == "dgd-def" && folder != "":
		dgdDEF(folder)
	case name == "dq-psgd" && folder != "":
		dqPSGD(folder)
	default:
		log.Fatal("usage: methods [-report PAGE.html] feedback | cocoa DATA [CASE...] | local-steps DATA | dgd-def DATA | dq-psgd DATA | mdb [FILE...]")
	}
	if *path != "" {
		if err := atomicfile.WriteBytes(*path, must(page.HTML())); err != nil {
			log.Fatal(err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func read(path string) *data.Dataset {
	return must(data.Read(context.Background(), []string{path}, data.ReadOptions{}))
}

// show prints a table, and adds it and its chart to the page.
func show(header []string, rows [][]string, charts ...report.Chart) {
	fmt.Printf("\n| %s |\n|---|%s\n", strings.Join(header, " | "), strings.Repeat("--:|", len(header)-1))
	for _, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
	page.Table(header, rows)
	page.Charts(charts...)
}

// optimum solves a problem on one machine, as far as float64 allows.
func optimum(rows *data.Dataset, problem laconic.Options) float64 {
	problem.Tol = 1e-13
	if problem.Loss == "hinge" {
		problem.Tol = 1e-7
	}
	return must(laconic.Train(context.Background(), rows, problem)).Objective
}

// descent returns (P - P*)/(P(0) - P*) for each model of a run, until that is down to the goal.
func descent(rows *data.Dataset, options laconic.Options, optimum, goal float64) (errors []float64) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var first float64
	options.Tol = 1e-30 // so that only the goal ends the run
	options.Progress = func(p laconic.Progress) {
		if math.IsNaN(p.Objective) || ctx.Err() != nil {
			return
		}
		if errors == nil {
			first = p.Objective
		}
		if errors = append(errors, (p.Objective-optimum)/(first-optimum)); errors[len(errors)-1] <= goal {
			stop()
		}
	}
	must(laconic.Train(ctx, rows, options))
	return errors
}
