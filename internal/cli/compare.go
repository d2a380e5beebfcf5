package cli

import (
	"cmp"
	"errors"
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
	names []string
	*laconic.Comparison
}

func newCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare DATA...",
		Short: "Race methods on one problem, in rounds, bytes and simulated time",
		Long: `Race methods on one problem. It reads the data once, finds the optimum, and runs each method until
its true relative error is --tol. The table gives the rounds, bytes and simulated time to each error.

A method is NAME, then any of :BITS, :CODEC, :step=X and :local-steps=H, which replace the flags of
those names. Each gets 2,000 rounds (50,000 on a --graph) unless --max-rounds says otherwise.`,
		Example: `  laconic compare train.svm --workers 8 --methods auto,lbfgs,gd,ef21:2 --report race.html
  laconic compare train.svm --workers 4 --no-intercept --methods ef21:2:top-k,ef21:2:top-k:step=theory
  laconic compare train.svm --workers 8 --no-intercept --loss hinge --methods cocoa,cocoa:local-steps=100`,
		Args: arguments("DATA..."),
	}
	c := &comparison{training: newTraining(cmd)}
	flagGroup(cmd, "Methods", func(f *pflag.FlagSet) {
		f.StringSliceVar(&c.names, "methods", nil, "the `METHODS` to race, as a,b:4,c, from "+strings.Join(laconic.Methods(), ", "))
	})
	c.addReportFlag()
	c.addProblemFlags()
	c.addDataFlags()
	c.addWorkerFlags()
	c.addLinkFlag("simulate each worker's link (default 100Mbit,10ms)")
	c.addMethodFlags()
	c.addGraphFlags()
	cmd.Flags().Lookup("method").Hidden = true
	cmd.Flags().Lookup("tol").Usage = "stop each method once its objective is within `X` of the optimum, relatively"
	cmd.RunE = func(_ *cobra.Command, paths []string) error { return c.run(paths) }
	return cmd
}

func (c *comparison) run(paths []string) error {
	if len(c.names) == 0 || c.cmd.Flags().Changed("method") {
		return usagef("name the methods with --methods, as in --methods auto,lbfgs,ef21:4")
	}
	if c.cmd.Flags().Changed("link") && !c.distributed() {
		return usagef("--link needs --workers")
	}
	if c.onLink() && !c.cmd.Flags().Changed("link") {
		c.options.Bandwidth, c.options.RoundTrip = compareBandwidth, compareRoundTrip
	}
	if err := c.prepare(paths, ""); err != nil {
		return err
	}
	defer c.close()
	contenders := make([]laconic.Options, len(c.names))
	for i, name := range c.names {
		var err error
		if contenders[i], err = c.contender(strings.TrimSpace(name)); err != nil {
			return usagef("--methods %s: %v", name, err)
		}
	}
	rows, err := c.load(paths)
	if err != nil {
		return err
	}
	c.status.setf("finding the optimum")
	c.Comparison, err = laconic.Compare(c.cmd.Context(), rows, contenders...)
	c.status.close()
	if c.Comparison == nil {
		return err
	}
	if wantsJSON(c.cmd) {
		err = cmp.Or(err, printJSON(c.cmd, c.json()))
	} else {
		c.summary().write(c.cmd.OutOrStdout())
		printf(c.cmd, "\n")
		c.standings().write(c.cmd.OutOrStdout())
	}
	if err != nil || c.report == "" {
		return err
	}
	return c.writeReport()
}

func (c *comparison) distributed() bool { return c.options.Workers > 0 || c.options.Split == "files" }

func (c *comparison) onLink() bool { return c.distributed() && c.options.Network.Graph == "" }

// contender returns the options for one entry of --methods, whose parts are read as the flags would be.
func (c *comparison) contender(entry string) (laconic.Options, error) {
	own := newTraining(&cobra.Command{})
	own.addMethodFlags()
	own.options = c.options
	parts := strings.Split(entry, ":")
	if own.options.Method = parts[0]; parts[0] == "" {
		return own.options, errors.New("a method's name is missing")
	}
	for _, part := range parts[1:] {
		flag, value, named := strings.Cut(part, "=")
		if !named {
			if flag, value = "codec", part; parseNumber(part, new(float64)) == nil {
				flag = "bits"
			}
		}
		if flag == "method" || own.cmd.Flags().Lookup(flag) == nil {
			return own.options, fmt.Errorf("%q is not one of bits, codec, step and local-steps", flag)
		}
		if err := own.cmd.Flags().Set(flag, value); err != nil {
			return own.options, err
		}
	}
	o := own.options
	if o.Network.Graph != "" {
		o.MaxRounds = cmp.Or(o.MaxRounds, compareTicks)
	}
	o.MaxRounds = cmp.Or(o.MaxRounds, compareRounds)
	return o, o.Validate()
}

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
	if o := c.options; c.onLink() && len(c.Runs) > 0 {
		rows.addf("workers", "%d, each on a link of %s with a round trip of %v; time leaves out computing",
			c.Runs[0].Workers, humanize.SI(o.Bandwidth, "bit/s"), o.RoundTrip)
	} else if len(c.Runs) > 0 && c.distributed() {
		rows.addf("peers", "%d on the graph %s; a round is a tick, and time is that of the simulation", c.Runs[0].Workers, o.Network.Graph)
	}
	return rows
}

// standings returns the table of results, under two rows of headings.
func (c *comparison) standings() table {
	measures := costs(c.distributed(), c.onLink())
	rows := table{{""}, {"method"}}
	for _, level := range c.levels() {
		rows[0] = append(append(rows[0], "to "+spellError(level)), make([]string, len(measures)-1)...)
		for _, m := range measures {
			rows[1] = append(rows[1], m.name)
		}
	}
	rows[0], rows[1] = append(rows[0], ""), append(rows[1], "ending")
	for i, run := range c.Runs {
		row := []string{c.names[i]}
		for _, level := range c.levels() {
			for _, m := range measures {
				if p, ok := run.Reached(level); ok {
					row = append(row, m.spell(m.of(p)))
				} else {
					row = append(row, "-")
				}
			}
		}
		relativeError, status := c.ending(run)
		if status != "reached" {
			status = fmt.Sprintf("%s, at %s after %s", status, spellError(relativeError), count(run.Rounds, "round"))
		}
		rows = append(rows, append(row, status))
	}
	return rows
}

func spellError(e float64) string {
	return strings.NewReplacer("e-0", "e-", "e+00", "").Replace(strings.Replace(fmt.Sprintf("%.1e", e), ".0e", "e", 1))
}

func (c *comparison) json() map[string]any {
	cost := func(p laconic.Progress, object map[string]any) map[string]any {
		object["rounds"], object["bytes"], object["link_seconds"], object["seconds"] = p.Round, p.Bytes, p.LinkSeconds, p.Seconds
		return object
	}
	methods := make([]map[string]any, len(c.Runs))
	for i, run := range c.Runs {
		reached := []map[string]any{}
		for _, level := range c.levels() {
			if p, ok := run.Reached(level); ok {
				reached = append(reached, cost(p, map[string]any{"error": level}))
			}
		}
		relativeError, status := c.ending(run)
		methods[i] = map[string]any{
			"name": c.names[i], "method": run.Method, "status": status,
			"objective": number(run.Objective), "error": number(relativeError), "reached": reached,
		}
		if n := len(run.Trace); n > 0 {
			cost(run.Trace[n-1], methods[i])
		}
	}
	t := c.Optimum.Model.Training
	return map[string]any{
		"optimum": c.Optimum.Objective, "optimum_gap": number(c.Optimum.Gap), "rows": t.Rows, "features": t.Features,
		"load_seconds": c.loadSeconds, "methods": methods,
	}
}
