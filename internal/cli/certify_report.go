package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/internal/report"
)

const maxRateCharts = 60

// layout chooses the axes to draw: the step and the longest other axis for a map, or else the longest axis and -1.
func (g *rateGrid) layout() (x, y int) {
	x, y = -1, -1
	for i, axis := range g.axes {
		if axis.Name == "step" && len(axis.Values) > 1 {
			y = i
		} else if x < 0 || len(axis.Values) > len(g.axes[x].Values) {
			x = i
		}
	}
	if x < 0 || y >= 0 && len(g.axes[x].Values) < 5 { // too few columns for a map
		return y, -1
	}
	return x, y
}

// stride returns how far apart in the list of problems the values of an axis are.
func (g *rateGrid) stride(axis int) int {
	stride := 1
	for _, later := range g.axes[axis+1:] {
		stride *= len(later.Values)
	}
	return stride
}

// A ratePanel is a slice of the grid on which only the drawn axes vary.
type ratePanel struct {
	first int // its first problem
	title string
}

func (g *rateGrid) panels() (panels []ratePanel) {
	x, y := g.layout()
	for i := range g.problems {
		var settings []string
		first := true
		for a, axis := range g.axes {
			at := i / g.stride(a) % len(axis.Values)
			if a == x || a == y {
				first = first && at == 0
			} else {
				settings = append(settings, fmt.Sprintf("%s %v", rateAxisLabel(axis.Name), axis.Values[at]))
			}
		}
		if first {
			panels = append(panels, ratePanel{i, strings.Join(settings, ", ")})
		}
	}
	return panels
}

func (g *rateGrid) charts(methods int) int {
	if _, y := g.layout(); y >= 0 {
		return methods * len(g.panels())
	}
	return 2 * len(g.panels())
}

func rateAxisLabel(name string) string {
	if name == "kappa" {
		return "condition number"
	}
	return name
}

func (c *certifying) rateReport(grids []*rateGrid) ([]byte, error) {
	page := report.New("Worst-case rates of " + strings.Join(c.names, ", "))
	proved := "Every rate was checked in exact arithmetic."
	if c.options.NoExact {
		proved = "The rates are floating-point results, and were not checked exactly."
	}
	page.Text("A rate is the factor by which a Lyapunov function is proved to shrink in each round, so lower is faster. " +
		"It holds for all mu-strongly convex, L-smooth functions and all compressors with relative squared error at most eps. " + proved)
	var settings []string
	values := map[string]string{"workers": strconv.Itoa(grids[0].results[0][0].Problem.Workers), "L": c.l}
	for _, flag := range []string{"workers", "L", "mu", "eps", "step", "beta", "gamma"} {
		swept := slices.ContainsFunc(grids[0].axes, func(axis certify.Axis) bool {
			return axis.Name == flag || flag == "mu" && axis.Name == "kappa"
		})
		if !swept && (c.given(flag) || values[flag] != "") {
			settings = append(settings, flag+" "+cmp.Or(values[flag], c.cmd.Flag(flag).Value.String()))
		}
	}
	page.Text("Fixed settings: " + strings.Join(append(settings, c.params...), ", ") + ".")
	for i, m := range c.methods {
		if slices.ContainsFunc(grids[0].results[i], func(r *certify.Result) bool { return r.SharedMinimiser }) {
			page.Text("The rates of " + m.Name() + " with several functions hold only if they all have the same minimiser.")
		}
	}
	for _, g := range grids {
		if x, y := g.layout(); y >= 0 {
			g.drawMaps(page, x, y)
		} else {
			g.drawLines(page, x)
		}
	}
	page.Heading("The methods")
	for _, m := range c.methods {
		var rows [][]string
		for _, statement := range m.Statements() {
			rows = append(rows, []string{statement})
		}
		page.Table([]string{m.Name()}, rows)
	}
	return page.HTML()
}

func (g *rateGrid) drawMaps(page *report.Page, x, y int) {
	xs, steps, label := g.axes[x].Values, g.axes[y].Values, rateAxisLabel(g.axes[x].Name)
	best := 1.0
	for _, r := range slices.Concat(g.results...) {
		best = min(best, r.Rate)
	}
	var charts []report.Chart
	for _, panel := range g.panels() {
		for _, results := range g.results {
			heat := report.Heat{
				Title: strings.TrimSuffix(results[0].Method.Name()+", "+panel.title, ", "), XLabel: label, YLabel: "step", X: xs, Y: steps,
				Scale: report.Axis{Label: "rate", Min: min(best, 0.999999), Max: 1}, Blank: "no proof",
			}
			bestSteps, bestRates := slices.Repeat([]float64{math.NaN()}, len(xs)), slices.Repeat([]float64{1}, len(xs))
			for i, step := range steps {
				rates := slices.Repeat([]float64{math.NaN()}, len(xs))
				for j := range xs {
					if r := results[panel.first+i*g.stride(y)+j*g.stride(x)]; r.Verdict == certify.Converges {
						if rates[j] = r.Rate; r.Rate < bestRates[j] {
							bestSteps[j], bestRates[j] = step, r.Rate
						}
					}
				}
				heat.Values = append(heat.Values, rates)
			}
			if slices.IsSorted(xs) && slices.IsSorted(steps) {
				heat.Over = report.Series{X: xs, Y: bestSteps}
			}
			charts = append(charts, heat)
		}
	}
	page.Heading("Rate over step and " + label)
	page.Text("Grey cells have no proof of convergence, which by itself does not mean that they diverge. " +
		"The black line joins the best step of each column.")
	page.Charts(charts...)
}

func (g *rateGrid) drawLines(page *report.Page, x int) {
	xs, label := g.axes[x].Values, rateAxisLabel(g.axes[x].Name)
	draw := func(y report.Axis, value func(*certify.Result) float64, bound func(*certify.Result) float64, boundName string) {
		var charts []report.Chart
		for _, panel := range g.panels() {
			lines := report.Lines{Title: panel.title, X: report.Axis{Label: label, Log: g.log[x]}, Y: y}
			add := func(name string, results []*certify.Result, get func(*certify.Result) float64) {
				// Lines often coincide, as those of ef and ef21 do, so the last is dashed.
				series := report.Series{Name: name, X: xs, Dashed: len(lines.Series) == max(len(g.results)-1, 1), Points: len(xs) < 10}
				for j := range xs {
					series.Y = append(series.Y, get(results[panel.first+j*g.stride(x)]))
				}
				lines.Series = append(lines.Series, series)
			}
			for _, results := range g.results {
				add(results[0].Method.Name(), results, value)
			}
			if len(g.results) == 1 {
				add(boundName, g.results[0], bound)
			}
			charts = append(charts, lines)
		}
		page.Charts(charts...)
	}
	lower := func(r *certify.Result) float64 { return r.Lower }
	if g.problems[0].Step != 0 {
		page.Heading("Rate against " + label)
		draw(report.Axis{Label: "rate"}, func(r *certify.Result) float64 { return r.Rate }, lower, "lower bound")
		return
	}
	ifProved := func(get func(*certify.Result) float64) func(*certify.Result) float64 {
		return func(r *certify.Result) float64 {
			if r.Verdict != certify.Converges {
				return math.NaN()
			}
			return get(r)
		}
	}
	page.Heading("Best rate against " + label)
	page.Text("Each point is at its own best step. A line stops where no step is proved to converge.")
	draw(report.Axis{Label: "best rate"}, ifProved(func(r *certify.Result) float64 { return r.Rate }), ifProved(lower), "lower bound")
	page.Heading("Best step against " + label)
	draw(report.Axis{Label: "best step"}, ifProved(func(r *certify.Result) float64 { return r.Problem.Step }),
		ifProved(func(r *certify.Result) float64 { return r.MaxStep }), "largest safe step")
}
