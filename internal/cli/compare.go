package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/internal/atomicfile"
)

func init() { register(groupResearch, 10, newCompareCommand) }

// What compare assumes where its flags are silent. A graph's rounds are ticks, and an exchange takes many.
const (
	compareRounds, compareTicks = 2000, 50_000
	compareBandwidth            = 100e6
	compareRoundTrip            = 10 * time.Millisecond
)

// comparison holds the flags and the results of compare.
type comparison struct {
	*training
	names, sweeps []string
	seeds         int
	csv           string

	axes    []certify.Axis
	logAxes []bool
	entries []*entry
	*laconic.Comparison
}

func newCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare DATA...",
		Short: "Race methods on one problem, in rounds, bytes and simulated time",
		Long: `Race methods on one problem. It reads the data once, finds the optimum, and runs each method until
its true relative error is --tol. The table gives the rounds, bytes and simulated time to each error.

A method is a NAME or the FILE of a description, then any of :BITS, :CODEC, :step=X,
:local-steps=H, :workers=K and :PARAMETER=X, which replace the flags of those names. Each gets
2,000 rounds (50,000 on a --graph) unless --max-rounds says otherwise.`,
		Example: `  laconic compare train.svm --workers 8 --methods auto,lbfgs,gd,ef21:2 --report race.html
  laconic compare train.svm --workers 4 --no-intercept --methods ef21:2:top-k,ef21:2:top-k:step=theory
  laconic compare train.svm --workers 8 --no-intercept --loss hinge --methods cocoa,cocoa:local-steps=100
  laconic compare train.svm --workers 4 --methods ef21,mine.method --sweep bits=1,2,4 --seeds 5 --csv curves.csv`,
		Args: arguments("DATA..."),
	}
	c := &comparison{training: newTraining(cmd)}
	flagGroup(cmd, "Methods", func(f *pflag.FlagSet) {
		f.StringSliceVar(&c.names, "methods", nil, "the `METHODS` to race, as a,b:4,c, from "+strings.Join(laconic.Methods(), ", ")+
			", and files that describe one")
		f.IntVar(&c.seeds, "seeds", 1, "run each method with `N` seeds, from --seed on, and give medians and bands")
		f.StringArrayVar(&c.sweeps, "sweep", nil, "vary bits, step, local-steps, workers or a parameter, as `NAME=VALUES`, "+
			"where VALUES is A,B,C or FROM:TO:COUNT or FROM:TO:COUNT:log; repeat it for a grid")
	})
	flagGroup(cmd, outputFlags, func(f *pflag.FlagSet) {
		f.StringVar(&c.csv, "csv", "", "write every round of every run to `FILE`.csv")
	})
	c.addReportFlag()
	c.addProblemFlags()
	c.addDataFlags()
	c.addWorkerFlags()
	c.addLinkFlag("simulate each worker's link (default 100Mbit,10ms)")
	c.addMethodFlags()
	c.addGraphFlags()
	cmd.Flags().Lookup("method").Hidden = true
	cmd.Flags().Lookup("tol").Usage = "stop each method once its objective's relative error is at most `X`"
	cmd.RunE = func(_ *cobra.Command, paths []string) error { return c.run(paths) }
	return cmd
}

func (c *comparison) run(paths []string) error {
	if len(c.names) == 0 || c.cmd.Flags().Changed("method") {
		return usagef("name the methods with --methods, as in --methods auto,lbfgs,ef21:4")
	}
	if c.seeds < 1 || c.seeds > maxRuns {
		return usagef("--seeds must be from 1 to %d", maxRuns)
	}
	if err := c.readSweeps(); err != nil {
		return err
	}
	if c.cmd.Flags().Changed("link") && !c.distributed() {
		return usagef("--link needs --workers")
	}
	if c.onLink() && !c.cmd.Flags().Changed("link") {
		c.options.Bandwidth, c.options.RoundTrip = compareBandwidth, compareRoundTrip
	}
	// The step and the parameters are for the entries to judge, and not for the default method.
	given := c.options
	c.options.Step, c.options.TheoryStep, c.options.Params = 0, false, nil
	if err := c.prepare(paths, ""); err != nil {
		return err
	}
	defer c.close()
	c.options.Step, c.options.TheoryStep, c.options.Params = given.Step, given.TheoryStep, given.Params
	if err := cmp.Or(c.readEntries(c.options), c.checkOutputs(paths)); err != nil {
		return err
	}
	rows, err := c.load(paths)
	if err != nil {
		return err
	}
	c.status.setf("finding the optimum")
	err = c.race(rows)
	c.status.close()
	if c.Comparison == nil {
		return err
	}
	return c.publish(err)
}

func (c *comparison) checkOutputs(paths []string) error {
	c.csv = outputPath(c.csv)
	if err := checkExtension("--csv", c.csv, ".csv"); err != nil {
		return err
	}
	return checkOutputs(c.cmd, slices.Concat(paths, slices.Compact(c.descriptions), []string{c.init}), c.csv, c.report)
}

// publish prints the results, and writes the files unless the race has failed.
func (c *comparison) publish(failure error) error {
	if wantsJSON(c.cmd) {
		failure = cmp.Or(failure, printJSON(c.cmd, c.json()))
	} else {
		for i, part := range []table{c.summary(), c.standings(), c.theorySteps()} {
			if i > 0 && part != nil {
				printf(c.cmd, "\n")
			}
			part.write(c.cmd.OutOrStdout())
		}
	}
	if failure == nil && c.csv != "" {
		failure = atomicfile.WriteBytes(c.csv, c.curvesTable())
	}
	if failure != nil || c.report == "" {
		return failure
	}
	return c.writeReport()
}

func (c *comparison) distributed() bool { return c.options.Workers > 0 || c.options.Split == "files" }

func (c *comparison) onLink() bool { return c.distributed() && c.options.Network.Graph == "" }

// levels returns the errors that the table has columns for: the tolerance and two above it.
func (c *comparison) levels() []float64 {
	tol, factor := c.options.Tol, 10.0
	if tol < 1e-5 {
		factor = 100
	}
	levels := []float64{tol}
	for range 2 {
		if next, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", levels[0]*factor), 64); next < 1 {
			levels = slices.Insert(levels, 0, next)
		}
	}
	return levels
}

// ending returns a run's least error, and "reached" or the reason for stopping short.
func (c *comparison) ending(run laconic.Run) (relativeError float64, status string) {
	relativeError = math.NaN()
	if n := len(run.Errors); n > 0 {
		relativeError = run.Errors[n-1]
	}
	if relativeError <= c.options.Tol {
		return relativeError, "reached"
	}
	return relativeError, string(run.Status)
}

func (c *comparison) summary() table {
	rows := slices.DeleteFunc(describeModel(c.Optimum.Model), func(row []string) bool { return row[0] == "objective" })
	rows.addf("optimum", "%.10g", c.Optimum.Objective)
	var counts []string
	for _, run := range c.Runs {
		if workers := strconv.Itoa(run.Workers); !slices.Contains(counts, workers) {
			counts = append(counts, workers)
		}
	}
	if o, workers := c.options, strings.Join(counts, " or "); c.onLink() && len(c.Runs) > 0 {
		rows.addf("workers", "%s, each on a link of %s with a round trip of %v; time leaves out computing",
			workers, humanize.SI(o.Bandwidth, "bit/s"), o.RoundTrip)
	} else if len(c.Runs) > 0 && c.distributed() {
		rows.addf("peers", "%s on the graph %s; a round is a tick, and time is that of the simulation", workers, o.Network.Graph)
	}
	if c.seeds > 1 {
		rows.addf("seeds", "%d; each figure is their median, with the band from the least to the greatest", c.seeds)
	}
	return rows
}

func spellError(e float64) string {
	return strings.NewReplacer("e-0", "e-", "e+00", "").Replace(strings.Replace(fmt.Sprintf("%.1e", e), ".0e", "e", 1))
}
