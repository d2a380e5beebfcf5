package cli

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/report"
	"github.com/laconic-ml/laconic/model"
)

// The pages of train --report and compare --report.

// addReportFlag adds --report.
func (t *training) addReportFlag() {
	flagGroup(t.cmd, outputFlags, func(f *pflag.FlagSet) {
		f.StringVar(&t.report, "report", "", "write a page of charts and tables to `FILE`.html, or a picture of the error alone to FILE.svg")
	})
}

// A cost is something that a run spends.
type cost struct {
	name, axis string
	of         func(laconic.Progress) float64
	spell      func(float64) string
}

// costs returns those that a run has: only workers send bytes, and time is the link's if there is one.
func costs(workers, link bool) []cost {
	list := []cost{{"rounds", "rounds", func(p laconic.Progress) float64 { return float64(p.Round) }, humanize.Commaf}}
	if workers {
		list = append(list, cost{"bytes", "bytes sent", func(p laconic.Progress) float64 { return float64(p.Bytes) },
			func(bytes float64) string { return humanize.Bytes(uint64(bytes)) }})
	}
	if link {
		return append(list, cost{"time", "seconds on the simulated link", func(p laconic.Progress) float64 { return p.LinkSeconds }, spellSeconds})
	}
	return append(list, cost{"time", "seconds", func(p laconic.Progress) float64 { return p.Seconds }, spellSeconds})
}

// A curve is an error after each round of a trace.
type curve struct {
	name   string
	trace  []laconic.Progress
	errors []float64
	dashed bool
}

// errorCharts returns a chart of the curves against each cost, down to the least error if that is not 0.
func errorCharts(curves []curve, costs []cost, least float64, logX bool) (charts []report.Chart) {
	y := report.Axis{Label: "relative error", Log: true, Min: least}
	for i, cost := range costs {
		chart := report.Lines{X: report.Axis{Label: cost.axis, Log: logX}, Y: y, NoLegend: i != 1}
		for _, c := range curves {
			series := report.Series{Name: c.name, Y: c.errors, Dashed: c.dashed}
			for _, p := range c.trace {
				series.X = append(series.X, cost.of(p))
			}
			chart.Series = append(chart.Series, series)
		}
		charts = append(charts, chart)
	}
	return charts
}

// saveReport writes the page or, to a file named .svg, the first two of its error charts, which fit a document.
func saveReport(path string, page *report.Page, charts []report.Chart) error {
	render := page.HTML
	if strings.EqualFold(filepath.Ext(path), ".svg") {
		render = func() ([]byte, error) { return report.SVG(charts[0], charts[1]) }
	}
	text, err := render()
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, text)
}

// reportTitle names the command and the first file of its data.
func (t *training) reportTitle() string {
	title := "laconic " + t.cmd.Name()
	if paths := t.cmd.Flags().Args(); len(paths) > 1 {
		return fmt.Sprintf("%s: %s and %d more", title, filepath.Base(paths[0]), len(paths)-1)
	}
	return title + ": " + filepath.Base(t.cmd.Flags().Arg(0))
}

func (t *training) writeReport(path string, r *laconic.Result) error {
	page := report.New(t.reportTitle())
	page.Text(verdict(r.Model))
	facts := describeModel(r.Model)
	facts.addf("method", "%s", describeRun(r))
	facts.addf("time", "%s reading, %s training", spellSeconds(t.loadSeconds), spellSeconds(r.Seconds))
	if r.Steps != nil {
		facts.addf("step", "%s", describeStep(r))
	}
	page.Facts(facts)

	page.Heading("Convergence")
	curves := []curve{{name: "error", trace: t.history}, {name: "gap as estimated then", trace: t.history}, {name: "gap as proved then", trace: t.history}}
	lower, least := r.Objective/(1+r.Gap), math.NaN()
	if math.IsInf(r.Gap, 1) {
		lower = r.Objective
		page.Text("The error is that of the best model so far, relative to the final one, since no bound on the optimum was proved.")
	} else {
		page.Text("The error is that of the best model so far, measured from the final lower bound on the optimum. The true error is no larger.")
	}
	for _, p := range t.history {
		if p.Objective < least || math.IsNaN(least) {
			least = p.Objective
		}
		for i, e := range []float64{least/lower - 1, p.Estimate, p.Gap} {
			curves[i].errors = append(curves[i].errors, e)
		}
	}
	if line, proved := provedRate("proved rate", r, curves[0]); proved {
		curves = append(curves, line)
	}
	charts := errorCharts(curves, costs(r.Workers > 0, r.LinkSeconds > 0), 0, false)
	page.Charts(charts...)

	if r.Study != nil && r.Study.Metrics != nil {
		page.Heading("Metrics on the rows of all sites")
		addMetrics(page, r.Study.Metrics.Plain(), r.Model)
	}
	t.addTestMetrics(page, r.Model)
	page.Heading("Largest weights")
	page.Charts(weightChart(r.Model))
	return saveReport(path, page, charts)
}

func (t *training) addTestMetrics(page *report.Page, m *model.Model) {
	if t.metrics != nil {
		page.Heading("Test metrics on " + filepath.Base(t.test))
		addMetrics(page, *t.metrics, m)
	}
}

// addMetrics adds the figures, the confusion matrix, and the ROC and calibration curves, as far as they apply.
func addMetrics(page *report.Page, metrics model.Metrics, m *model.Model) {
	page.Text(describeMetrics(metrics))
	if more := describeMoreMetrics(metrics); more != "" {
		page.Text(more)
	}
	if confusion := confusionTable(metrics, m.Schema.Classes); confusion != nil {
		page.Table(confusion[0], confusion[1:])
	}
	if metrics.ROC == nil {
		return
	}
	roc := report.Series{Name: "model"}
	for _, p := range metrics.ROC {
		roc.X, roc.Y = append(roc.X, p.FalsePositive), append(roc.Y, p.TruePositive)
	}
	charts := []report.Chart{againstDiagonal("ROC curve", "false positive rate", "true positive rate", roc, "chance")}
	if metrics.Calibration != nil {
		bins := report.Series{Name: "tenths of the rows", Points: true}
		for _, bin := range metrics.Calibration {
			bins.X, bins.Y = append(bins.X, bin.Predicted), append(bins.Y, bin.Observed)
		}
		charts = append(charts, againstDiagonal("Calibration curve", "predicted probability", "observed share", bins, "calibrated"))
	}
	page.Charts(charts...)
}

// againstDiagonal draws shares against shares, beside the line on which they are equal.
func againstDiagonal(title, x, y string, curve report.Series, diagonal string) report.Lines {
	ends := []float64{0, max(slices.Max(curve.X), slices.Max(curve.Y))}
	return report.Lines{
		Title: title, X: report.Axis{Label: x}, Y: report.Axis{Label: y},
		Series: []report.Series{curve, {Name: diagonal, X: ends, Y: ends, Dashed: true}},
	}
}

func weightChart(m *model.Model) report.Bars {
	const shown = 20
	chart := report.Bars{Label: "weight"}
	if m.Statistics.Spreads != nil {
		chart.Label = "weight times the column's standard deviation"
	}
	for _, j := range largestFeatures(m, shown) {
		k, name := shownOutputs(m, j)[0], m.Name(j)
		if m.Outputs() > 1 {
			name += ", class " + m.Schema.Classes[k]
		}
		chart.Names, chart.Values = append(chart.Names, name), append(chart.Values, m.Feature(j)[k]*spreadOf(m, j))
	}
	return chart
}
