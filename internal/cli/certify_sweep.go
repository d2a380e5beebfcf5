package cli

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/cell"
)

// A rateGrid is one sweep, with a result for each method and problem once it has run.
type rateGrid struct {
	axes     []certify.Axis
	log      []bool // whether each axis is logarithmic
	problems []certify.Problem
	results  [][]*certify.Result
}

func (c *certifying) newGrid(sweeps []string) (*rateGrid, error) {
	g := &rateGrid{}
	muKnown := c.given("mu")
	for _, sweep := range sweeps {
		axis, log, err := parseAxis(sweep)
		if err != nil {
			return nil, err
		}
		if !slices.Contains([]string{"step", "eps", "kappa", "mu", "L", "workers"}, axis.Name) && !c.declared(axis.Name) {
			return nil, usagef("cannot sweep %q; choose step, eps, kappa, mu, L, workers or a parameter that the method declares", axis.Name)
		}
		if axis.Name == "kappa" || axis.Name == "mu" {
			if muKnown && len(c.sweeps) > 0 {
				return nil, usagef("sweeping %s sets mu, which is already given or swept", axis.Name)
			}
			muKnown = true
		}
		if _, set := c.problem.Params[axis.Name]; set || c.given(axis.Name) {
			return nil, usagef("%s is both given and swept", axis.Name)
		}
		g.axes, g.log = append(g.axes, axis), append(g.log, log)
	}
	if !muKnown {
		return nil, usagef("%v, or sweep kappa", errNoMu)
	}
	var err error
	g.problems, err = certify.Grid(c.problem, g.axes...)
	return g, err
}

// parseAxis reads NAME=A,B,C or NAME=FROM:TO:COUNT[:log].
func parseAxis(sweep string) (axis certify.Axis, log bool, err error) {
	name, values, _ := strings.Cut(sweep, "=")
	axis.Name = name
	if values != "" && !strings.Contains(values, ":") {
		axis.Values, err = parseNumbers("--sweep "+name, values)
		return axis, false, err
	}
	values, log = strings.CutSuffix(values, ":log")
	span, err := parseNumbers("--sweep", strings.ReplaceAll(values, ":", ","))
	counted := len(span) == 3 && span[2] == math.Trunc(span[2]) && 2 <= span[2] && span[2] <= certify.MaxPoints
	if err != nil || !counted || log && min(span[0], span[1]) <= 0 {
		return axis, false, usagef("--sweep takes NAME=A,B,C or NAME=FROM:TO:COUNT, with a COUNT from 2 to %d and optionally :log "+
			"between positive ends, not %q", certify.MaxPoints, sweep)
	}
	if axis.Values = make([]float64, int(span[2])); log {
		floats.LogSpan(axis.Values, span[0], span[1])
	} else {
		floats.Span(axis.Values, span[0], span[1])
	}
	for i, x := range axis.Values { // so that 0.3 is not 0.30000000000000004
		axis.Values[i], _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 12, 64), 64)
	}
	return axis, log, nil
}

// plan returns the sweeps to run: the one asked for, or for a report with none, the standard pair.
func (c *certifying) plan() (grids []*rateGrid, err error) {
	plans := [][]string{c.sweeps}
	if len(c.sweeps) == 0 && c.report != "" {
		if err := c.refuse("with the standard report, which varies it; to draw something else, add --sweep", "eps", "step"); err != nil {
			return nil, err
		}
		top := 2 / (floats.Sum(c.problem.L) / float64(len(c.problem.L)))
		squares := make([]float64, 29) // rates move with sqrt(eps)
		for i := range squares {
			squares[i] = float64(35*i*35*i) / 1e6
		}
		plans = [][]string{{"kappa=2,4,10", "eps=" + joinNumbers(squares, ",")}, {"eps=0:0.98:50", fmt.Sprintf("step=%v:%v:50", top/50, top)}}
		kappa := "kappa=10"
		if c.given("mu") {
			kappa = fmt.Sprintf("kappa=%.12g", floats.Sum(c.problem.L)/float64(len(c.problem.L))/c.problem.Mu[0])
			if len(c.problem.Mu) > 1 {
				return nil, usagef("the standard report sets each mu from its L; for unequal condition numbers, add --sweep")
			}
		}
		plans[1] = slices.Insert(plans[1], 0, kappa)
	}
	for _, sweeps := range plans {
		g, err := c.newGrid(sweeps)
		if err != nil {
			return nil, err
		}
		if c.report != "" && g.charts(len(c.methods)) > maxRateCharts {
			return nil, usagef("the report would have over %d charts; sweep fewer values, or use --csv alone", maxRateCharts)
		}
		grids = append(grids, g)
	}
	return grids, nil
}

func (c *certifying) runSweep() error {
	if err := c.refuse("in a sweep", "output", "simplify", "keep", "logdet"); err != nil {
		return err
	}
	grids, err := c.plan()
	if err != nil {
		return err
	}
	results, err := c.sweep(grids)
	if err != nil {
		return err
	}
	table := rateTable(results)
	if c.report != "" {
		page, err := c.rateReport(grids)
		if err != nil {
			return err
		}
		if err := atomicfile.WriteBytes(c.report, page); err != nil {
			return err
		}
	}
	if c.csv != "" {
		if err := atomicfile.WriteBytes(c.csv, table); err != nil {
			return err
		}
	}

	verdicts, points := map[certify.Verdict]int{}, make([]*rateSummary, len(results))
	for i, r := range results {
		verdicts[r.Verdict]++
		points[i] = newRateSummary(r)
		points[i].Witness = nil
	}
	switch written := slices.DeleteFunc([]string{c.csv, c.report}, func(path string) bool { return path == "" }); {
	case wantsJSON(c.cmd):
		return printJSON(c.cmd, map[string]any{"points": points})
	case len(written) == 0:
		printf(c.cmd, "%s", table)
	default:
		printf(c.cmd, "%s: %d converge, %d diverge, %d unproven. Wrote %s.\n", count(len(results), "point"),
			verdicts[certify.Converges], verdicts[certify.Diverges], verdicts[certify.Unproven], strings.Join(written, " and "))
	}
	return nil
}

func (c *certifying) sweep(grids []*rateGrid) (all []*certify.Result, err error) {
	total := 0
	for _, g := range grids {
		total += len(g.problems) * len(c.methods)
	}
	progress := newPointCounter(c.cmd, total)
	defer progress.status.close()
	c.options.Progress = progress.add
	for _, g := range grids {
		for _, m := range c.methods {
			problems := make([]certify.Problem, len(g.problems))
			for i, p := range g.problems {
				problems[i] = c.restrict(p, m)
			}
			results, err := certify.Sweep(c.cmd.Context(), m, problems, c.options)
			if err != nil {
				return nil, err
			}
			g.results, all = append(g.results, results), append(all, results...)
		}
	}
	return all, nil
}

// rateTable returns results as CSV. Values that do not exist are empty.
func rateTable(results []*certify.Result) []byte {
	declared := map[string]float64{}
	for _, r := range results {
		maps.Copy(declared, r.Problem.Params)
	}
	params := slices.Sorted(maps.Keys(declared))
	optional := func(x float64, exists bool) string {
		if !exists {
			return ""
		}
		return fmt.Sprint(x)
	}
	records := [][]string{slices.Concat([]string{"method", "workers", "mu", "L", "kappa", "eps", "step"}, params,
		[]string{"rate", "lower", "verdict", "max_step", "shared_minimiser"})}
	for _, r := range results {
		p := r.Problem
		record := []string{
			cell.Text(r.Method.Name()), strconv.Itoa(p.Workers), joinNumbers(p.Mu, ";"), joinNumbers(p.L, ";"),
			fmt.Sprintf("%.12g", floats.Sum(p.L)/floats.Sum(p.Mu)), fmt.Sprint(p.Eps), fmt.Sprint(p.Step),
		}
		for _, param := range params {
			value, ok := p.Params[param]
			record = append(record, optional(value, ok))
		}
		records = append(records, append(record, optional(r.Rate, !math.IsInf(r.Rate, 1)), fmt.Sprint(r.Lower), string(r.Verdict),
			optional(r.MaxStep, r.MaxStep > 0), strconv.FormatBool(r.SharedMinimiser)))
	}
	var table bytes.Buffer
	_ = csv.NewWriter(&table).WriteAll(records) // a buffer takes every write
	return table.Bytes()
}

// A pointCounter shows a sweep's progress: on a terminal's status line, and elsewhere as a line for each quarter of a
// large sweep.
type pointCounter struct {
	cmd         *cobra.Command
	status      *statusLine
	quarters    bool
	done, total int
}

func newPointCounter(cmd *cobra.Command, total int) *pointCounter {
	p := &pointCounter{cmd: cmd, status: newStatusLine(), total: total}
	p.quarters = total >= 100 && !term.IsTerminal(int(os.Stderr.Fd()))
	p.status.setf("0 of %d points", total)
	return p
}

func (p *pointCounter) add(_, _ int) {
	p.done++
	p.status.setf("%d of %d points (%d%%)", p.done, p.total, 100*p.done/p.total)
	if p.quarters && 4*p.done/p.total > 4*(p.done-1)/p.total {
		notef(p.cmd, "%d of %d points", p.done, p.total)
	}
}
