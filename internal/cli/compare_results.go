package cli

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/report"
)

// A spread is a figure over the seeds: its median, and the band from the least to the greatest.
type spread struct{ median, low, high float64 }

func (e *entry) spread(of func(laconic.Run) float64) spread {
	values := make([]float64, len(e.runs))
	for i, run := range e.runs {
		values[i] = of(run)
	}
	slices.Sort(values)
	n := len(values)
	return spread{values[(n-1)/2]/2 + values[n/2]/2, values[0], values[n-1]}
}

// cost returns what it took to reach an error. That is infinite for a run that never did.
func (e *entry) cost(level float64, of func(laconic.Progress) float64) spread {
	return e.spread(func(run laconic.Run) float64 {
		if p, ok := run.Reached(level); ok {
			return of(p)
		}
		return math.Inf(1)
	})
}

func (s spread) spell(spell func(float64) string) string {
	word := func(x float64) string {
		if math.IsInf(x, 1) {
			return "never"
		}
		return spell(x)
	}
	switch {
	case math.IsInf(s.low, 1):
		return "-"
	case word(s.low) == word(s.high):
		return word(s.median)
	}
	return fmt.Sprintf("%s (%s to %s)", word(s.median), word(s.low), word(s.high))
}

// typical returns the run in the middle, by its last error and then by its rounds.
func (c *comparison) typical(e *entry) laconic.Run {
	return slices.SortedStableFunc(slices.Values(e.runs), func(a, b laconic.Run) int {
		errorA, _ := c.ending(a)
		errorB, _ := c.ending(b)
		return cmp.Or(cmp.Compare(max(errorA, c.options.Tol), max(errorB, c.options.Tol)), cmp.Compare(len(a.Trace), len(b.Trace)))
	})[len(e.runs)/2]
}

// standings returns the table of results, under two rows of headings.
func (c *comparison) standings() table {
	measures := costs(c.distributed(), c.onLink())
	rows := table{{""}, {"method"}}
	levels := c.levels()
	if c.seeds > 1 { // The bands take up the room of the other columns.
		levels = levels[len(levels)-1:]
	}
	for _, level := range levels {
		rows[0] = append(append(rows[0], "to "+spellError(level)), make([]string, len(measures)-1)...)
		for _, m := range measures {
			rows[1] = append(rows[1], m.name)
		}
	}
	rows[0], rows[1] = append(rows[0], ""), append(rows[1], "ending")
	for _, e := range c.entries {
		row := []string{e.name}
		for _, level := range levels {
			for _, m := range measures {
				row = append(row, e.cost(level, m.of).spell(m.spell))
			}
		}
		rows = append(rows, append(row, c.describeEnding(e)))
	}
	return rows
}

func (c *comparison) describeEnding(e *entry) string {
	run, reached := c.typical(e), 0
	for _, other := range e.runs {
		if _, status := c.ending(other); status == "reached" {
			reached++
		}
	}
	relativeError, status := c.ending(run)
	switch {
	case 0 < reached && reached < len(e.runs):
		return fmt.Sprintf("reached with %d of %d seeds", reached, len(e.runs))
	case run.Unproven != nil:
		return "not run: no step is proved"
	case status != "reached":
		return fmt.Sprintf("%s, at %s after %s", status, spellError(relativeError), count(run.Rounds, "round"))
	}
	return status
}

// theorySteps describes the step of each entry that asked for a proved one.
func (c *comparison) theorySteps() (rows table) {
	for _, e := range c.entries {
		if run := c.typical(e); run.Unproven != nil {
			rows.addf(e.name, "%v", run.Unproven)
		} else if e.options.TheoryStep && run.Steps != nil {
			rows.addf(e.name, "step %s", describeStep(run.Result))
		}
	}
	return rows
}

// jsonCosts are the costs by their keys.
var jsonCosts = map[string]func(laconic.Progress) float64{
	"rounds":       func(p laconic.Progress) float64 { return float64(p.Round) },
	"bytes":        func(p laconic.Progress) float64 { return float64(p.Bytes) },
	"link_seconds": func(p laconic.Progress) float64 { return p.LinkSeconds },
	"seconds":      func(p laconic.Progress) float64 { return p.Seconds },
}

func (c *comparison) json() map[string]any {
	methods := make([]map[string]any, len(c.entries))
	for i, e := range c.entries {
		methods[i] = c.entryJSON(e)
		methods[i]["name"] = e.name
		if e.swept != nil {
			methods[i]["swept"] = e.swept
		}
		if c.seeds == 1 {
			continue
		}
		runs := make([]map[string]any, c.seeds)
		for k := range runs {
			runs[k] = c.entryJSON(&entry{runs: e.runs[k : k+1]})
			runs[k]["seed"] = e.options.Seed + uint64(k)
		}
		methods[i]["runs"] = runs
	}
	t := c.Optimum.Model.Training
	return map[string]any{
		"optimum": c.Optimum.Objective, "optimum_gap": number(c.Optimum.Gap), "rows": t.Rows, "features": t.Features,
		"load_seconds": c.loadSeconds, "seeds": c.seeds, "methods": methods,
	}
}

// entryJSON gives the medians of an entry's runs and, if there are several, their bands.
func (c *comparison) entryJSON(e *entry) map[string]any {
	addCosts := func(object map[string]any, spreadOf func(func(laconic.Progress) float64) spread) map[string]any {
		band := map[string][]number{}
		for key, of := range jsonCosts {
			s := spreadOf(of)
			object[key], band[key] = number(s.median), []number{number(s.low), number(s.high)}
		}
		if len(e.runs) > 1 {
			object["band"] = band
		}
		return object
	}
	reached := []map[string]any{}
	for _, level := range c.levels() {
		if !math.IsInf(e.cost(level, jsonCosts["rounds"]).median, 1) {
			reached = append(reached, addCosts(map[string]any{"error": level}, func(of func(laconic.Progress) float64) spread { return e.cost(level, of) }))
		}
	}
	run := c.typical(e)
	relativeError, status := c.ending(run)
	object := map[string]any{"method": run.Method, "status": status, "objective": number(run.Objective), "error": number(relativeError), "reached": reached}
	if run.Steps != nil {
		object["step"] = stepJSON(run.Result)
	}
	return addCosts(object, func(of func(laconic.Progress) float64) spread {
		return e.spread(func(run laconic.Run) float64 {
			if len(run.Trace) == 0 {
				return 0
			}
			return of(run.Trace[len(run.Trace)-1])
		})
	})
}

// curvesTable returns every round of every run as CSV. Values that do not exist are empty.
func (c *comparison) curvesTable() []byte {
	spell := func(x float64, exists bool) string {
		if !exists || math.IsNaN(x) {
			return ""
		}
		return strconv.FormatFloat(x, 'g', -1, 64)
	}
	var text bytes.Buffer
	out := csv.NewWriter(&text)
	write := func(fields ...[]string) { _ = out.Write(slices.Concat(fields...)) } // A buffer takes every write.
	var axes []string
	for _, axis := range c.axes {
		axes = append(axes, axis.Name)
	}
	write([]string{"method"}, axes, []string{"seed", "round", "bytes", "link_seconds", "seconds", "objective", "error"})
	for _, e := range c.entries {
		names := []string{cell.Text(e.listed)}
		for _, axis := range axes {
			x, swept := e.swept[axis]
			names = append(names, spell(x, swept))
		}
		for k, run := range e.runs {
			for i, p := range run.Trace {
				write(names, []string{
					fmt.Sprint(e.options.Seed + uint64(k)), fmt.Sprint(p.Round), fmt.Sprint(p.Bytes),
					spell(p.LinkSeconds, c.onLink()), spell(p.Seconds, true), spell(p.Objective, true), spell(run.Errors[i], true),
				})
			}
		}
	}
	out.Flush()
	return text.Bytes()
}

// curve returns the median error after each round, and its band. A run that has ended keeps its last error.
func (e *entry) curve() (median curve, low, high []float64) {
	longest := slices.MaxFunc(e.runs, func(a, b laconic.Run) int { return cmp.Compare(len(a.Trace), len(b.Trace)) })
	median = curve{name: e.name, trace: longest.Trace}
	for i := range longest.Trace {
		s := e.spread(func(run laconic.Run) float64 {
			if len(run.Errors) == 0 {
				return math.NaN()
			}
			return run.Errors[min(i, len(run.Errors)-1)]
		})
		median.errors = append(median.errors, s.median)
		if len(e.runs) > 1 {
			low, high = append(low, s.low), append(high, s.high)
		}
	}
	return median, low, high
}

func (c *comparison) writeReport() error {
	var curves, proved []curve
	var lows, highs [][]float64
	for _, e := range c.entries {
		median, low, high := e.curve()
		curves, lows, highs = append(curves, median), append(lows, low), append(highs, high)
		if line, ok := provedRate(e.name+", proved rate", c.typical(e).Result, median); ok {
			proved = append(proved, line)
		}
	}
	measures := costs(c.distributed(), c.onLink())
	charts := errorCharts(append(curves, proved...), measures, c.options.Tol, true)
	for i, chart := range charts {
		charts[i] = report.Bands{Lines: chart.(report.Lines), Low: lows, High: highs}
	}
	page := report.New(c.reportTitle())
	page.Facts(c.summary())
	page.Heading("Error of the best model so far")
	page.Charts(charts...)
	if len(c.axes) > 0 {
		page.Heading("Cost of reaching " + spellError(c.options.Tol) + ", along the sweep")
		page.Charts(c.sweepCharts(measures)...)
	}
	page.Heading("Cost of reaching each error")
	standings := c.standings()
	page.Table(standings[1], standings[2:], standings[0]...)
	if steps := c.theorySteps(); steps != nil {
		page.Heading("Proved steps")
		page.Facts(steps)
	}
	return saveReport(c.report, page, charts)
}

// sweepCharts draws each cost against the last axis, with a line for each entry and point of the other axes.
func (c *comparison) sweepCharts(measures []cost) (charts []report.Chart) {
	axis := c.axes[len(c.axes)-1].Name
	for i, m := range measures {
		chart := report.Bands{Lines: report.Lines{
			X: report.Axis{Label: axis, Log: c.logAxes[len(c.axes)-1]}, Y: report.Axis{Label: m.axis, Log: true}, NoLegend: i != 1,
		}}
		for _, e := range c.entries {
			x, swept := e.swept[axis]
			if !swept {
				continue
			}
			name := e.name[:strings.LastIndex(e.name, ":")]
			if n := len(chart.Series); n == 0 || chart.Series[n-1].Name != name {
				chart.Series, chart.Low, chart.High = append(chart.Series, report.Series{Name: name, Points: true}), append(chart.Low, nil), append(chart.High, nil)
			}
			n, s := len(chart.Series)-1, e.cost(c.options.Tol, m.of)
			chart.Series[n].X, chart.Series[n].Y = append(chart.Series[n].X, x), append(chart.Series[n].Y, s.median)
			chart.Low[n], chart.High[n] = append(chart.Low[n], s.low), append(chart.High[n], s.high)
		}
		charts = append(charts, chart)
	}
	return charts
}
