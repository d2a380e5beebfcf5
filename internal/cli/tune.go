package cli

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm/mpi"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/job"
	"github.com/laconic-ml/laconic/internal/report"
	"github.com/laconic-ml/laconic/model"
)

func init() { register(groupModels, 50, newTuneCommand) }

// reportedPaths is how many weights the report follows along the path.
const reportedPaths = 8

// tuning holds the flags of tune.
type tuning struct {
	*training
	search laconic.TuneOptions
	// path is the file of --path.
	path string
}

func newTuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune DATA...",
		Short: "Choose the penalty by cross-validation, and train with it",
		Long: `Choose the penalty by cross-validation, and train on all rows with the best value.

It tries a range of penalties that suits the data, on folds that are stratified by class.
The rows of a --group stay within one fold.`,
		Example: `  laconic tune train.csv --label churn --metric auc --report tuning.html -o churn.model
  laconic tune houses.csv --label price --loss squared --penalty l1 --standardize
  laconic tune news.svm --grid 1e-6,1e-5,1e-4 --folds 10
  laconic tune visits.csv --label relapse --group patient --l1-ratio 0.5 --rule 1se --path path.csv`,
		Args:       arguments("DATA..."),
		SuggestFor: []string{"cv", "search"},
	}
	t := &tuning{training: newTraining(cmd)}
	t.addOutputFlags("the first file's name + .model, in this folder")
	flagGroup(cmd, outputFlags, func(f *pflag.FlagSet) {
		f.StringVar(&t.report, "report", "", "write the validation curve and the weights' paths to `FILE`.html")
	})
	t.addSearchFlags(func(f *pflag.FlagSet) {
		f.IntVar(&t.search.Folds, "folds", job.DefaultFolds, "cross-validate on `K` folds")
	})
	t.addProblemFlags()
	t.addDataFlags()
	cmd.RunE = func(_ *cobra.Command, paths []string) error { return t.run(paths) }
	return cmd
}

// searchFlags names those that addSearchFlags adds itself.
var searchFlags = []string{"path", "penalty", "metric", "l1-ratio", "rule", "values", "grid"}

func (t *tuning) addSearchFlags(addFolds func(*pflag.FlagSet)) {
	flagGroup(t.cmd, outputFlags, func(f *pflag.FlagSet) {
		f.StringVar(&t.path, "path", "", "write the weights at each value of the penalty to `FILE`.csv")
	})
	flagGroup(t.cmd, "Search", func(f *pflag.FlagSet) {
		s := &t.search
		f.StringVar(&s.Penalty, "penalty", "", "the `PENALTY` to search, l2 or l1; the other stays as given (default: l2, or l1 if --l2 is given)")
		f.StringVar(&s.Metric, "metric", "", "score the folds by `METRIC`: "+strings.Join(laconic.Metrics(), ", ")+" (default: the first that suits the loss)")
		f.Float64Var(&s.L1Ratio, "l1-ratio", 0, "search an elastic net in which l1 is the share `X` of l1 + l2")
		f.StringVar(&s.Rule, "rule", "best", "choose by `RULE`: best, or 1se for the strongest penalty within one standard error of the best")
		addFolds(f)
		f.IntVar(&s.Values, "values", 0, fmt.Sprintf("try `N` values, over a range that suits the data (default %d)", job.DefaultValues))
		f.Float64SliceVar(&s.Grid, "grid", nil, "try these `VALUES`, as X,Y,Z")
		f.Lookup("grid").DefValue = ""
	})
}

func (t *tuning) run(paths []string) error {
	if err := t.settleFlags(); err != nil {
		return err
	}
	if err := cmp.Or(t.settleSearch(paths, modelPathFor(paths[0])), t.search.Validate(t.options)); err != nil {
		return err
	}
	if launcher := mpi.Detect(os.Getenv); launcher.Several() && launcher.Rank == 0 {
		notef(t.cmd, "warning: tune does not share its work among the processes of %s, so each tunes alone on all its files; only train does", launcher.Name)
	}
	return t.withRows(paths, t.tune)
}

// settleSearch completes the search from the other flags, and checks the path's file.
func (t *tuning) settleSearch(paths []string, fallback string) error {
	if t.search.Penalty == "" && t.cmd.Flags().Changed("l2") {
		t.search.Penalty = "l1"
	}
	if t.search.Penalty == "l1" && t.search.L1Ratio == 0 && t.cmd.Flags().Changed("l1-ratio") {
		return usagef("--l1-ratio 0 searches l2 alone, so it goes with neither --penalty l1 nor --l2")
	}
	t.options.Unpenalized = false // a zero applies only to the penalty that is not searched
	if t.report != "" {
		t.search.WeightPaths = reportedPaths
	}
	if err := cmp.Or(checkExtension("--report", t.report, ".html", ".htm"), checkExtension("--path", t.path, ".csv")); err != nil {
		return err
	}
	t.path = outputPath(t.path)
	t.search.Details = t.path != ""
	if t.path != "" {
		output := outputPath(cmp.Or(t.output, fallback))
		if err := checkOutputs(t.cmd, append([]string{t.test}, paths...), t.path, outputPath(t.report), output); err != nil {
			return err
		}
		if t.init != "" && sameFile(t.init, t.path) {
			return usagef("%s is the --init model, and would be lost; name another output", t.path)
		}
	}
	return nil
}

func (t *tuning) tune(rows *data.Dataset) error {
	t.search.Progress = func(done, total int) { t.status.setf("cross-validated %d of %d values", done, total) }
	result, err := laconic.Tune(t.cmd.Context(), rows, t.options, t.search)
	if err != nil {
		return err
	}
	if len(result.Path) > 0 {
		t.describe(result)
	}
	if err := t.save(&result.Result, nil); err != nil {
		return err
	}
	t.writeOutputs(result)
	return t.summarize(&result.Result, nil)
}

// writeOutputs writes the report and the path, if they were asked for.
func (t *tuning) writeOutputs(result *laconic.Tuning) {
	if t.report != "" && len(result.Path) > 0 {
		t.late = errors.Join(t.late, t.writeReport(result))
	}
	if t.path != "" && len(result.Path) > 0 {
		t.late = errors.Join(t.late, atomicfile.Write(t.path, func(w io.Writer) error { return writePath(w, result) }))
	}
}

// describe adds the search to the summary, and warns of what makes its answer doubtful.
func (t *tuning) describe(r *laconic.Tuning) {
	best, uncertified := r.Path[r.Best], 0
	var path []map[string]any
	for _, p := range r.Path {
		point := map[string]any{r.Penalty: p.Value, "score": number(p.Score), "standard_error": number(p.StandardError), "certified": p.Certified}
		if t.cmd.Flags().Changed("l1-ratio") {
			point["l1"], point["l2"] = p.L1, p.L2
		}
		path = append(path, point)
		if !p.Certified {
			uncertified++
		}
	}
	t.moreJSON["tune"] = map[string]any{
		"penalty": r.Penalty, "metric": r.Metric, "folds": t.search.Folds, "best": best.Value, "score": number(best.Score), "path": path,
		"rule": t.search.Rule,
	}
	t.moreSummary.addf("tuning", "%s", t.conclusion(r))
	if uncertified > 0 {
		t.status.notef("at %d of %s, some fold did not reach --tol", uncertified, count(len(r.Path), "value"))
	}
	if r.Converged() && len(r.Path) > 1 && r.Best == len(r.Path)-1 {
		t.status.notef("the best %s is the smallest that was tried; --grid can try smaller ones", r.Penalty)
	}
	if t.path != "" {
		t.moreSummary.addf("path", "%s", t.path)
	}
	if t.report != "" {
		t.moreSummary.addf("report", "%s", t.report)
	}
}

func (t *tuning) conclusion(r *laconic.Tuning) string {
	best, choice := r.Path[r.Best], "the best"
	if t.search.Rule == "1se" {
		choice = "the strongest within one standard error of the best"
	}
	return fmt.Sprintf("%s %.4g is %s of %d from %.3g to %.3g: %s %.4g ± %.2g on %d folds",
		r.Penalty, best.Value, choice, len(r.Path), r.Path[0].Value, r.Path[len(r.Path)-1].Value,
		r.Metric, best.Score, best.StandardError, t.search.Folds)
}

func (t *tuning) writeReport(r *laconic.Tuning) error {
	page := report.New("Tuning " + r.Penalty + " by " + r.Metric)
	page.Text(verdict(r.Model))
	summary := describeModel(r.Model)
	summary.addf("tuning", "%s", t.conclusion(r))
	page.Facts(summary)
	page.Charts(tuningCharts(r)...)
	page.Heading("Predictions of the rows that each fold left out")
	addMetrics(page, r.Details[r.Best].HeldOut, r.Model)
	t.addTestMetrics(page, r.Model)
	page.Heading("Path")
	var rows table
	for _, p := range r.Path {
		rows = append(rows, []string{fmt.Sprintf("%.4g", p.Value), fmt.Sprintf("%.6g", p.Score), fmt.Sprintf("%.2g", p.StandardError)})
	}
	page.Table([]string{r.Penalty, r.Metric, "standard error"}, rows)
	html, err := page.HTML()
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(t.report, html)
}

// writePath writes a row for each value of the penalty, and a column for each weight. It leaves out the LIBSVM
// features whose weights are 0 all along.
func writePath(w io.Writer, r *laconic.Tuning) error {
	m, outputs := r.Model, r.Model.Outputs()
	names, record := append(m.Schema.Names(), model.InterceptName), []string{r.Penalty}
	var positions []int
	for i := range m.Weights {
		if m.Schema.Table == nil && !slices.ContainsFunc(r.Details, func(d laconic.PathDetail) bool { return d.Weights[i] != 0 }) {
			continue
		}
		name := names[i/outputs]
		if outputs > 1 {
			name += " (class " + m.Schema.Classes[i%outputs] + ")"
		}
		positions, record = append(positions, i), append(record, cell.Text(name))
	}
	table := csv.NewWriter(w)
	_ = table.Write(record) // the writer keeps its error
	for at, detail := range r.Details {
		record[0] = strconv.FormatFloat(r.Path[at].Value, 'g', -1, 64)
		for k, i := range positions {
			record[k+1] = strconv.FormatFloat(detail.Weights[i], 'g', -1, 64)
		}
		_ = table.Write(record)
	}
	table.Flush()
	return table.Error()
}

func tuningCharts(r *laconic.Tuning) []report.Chart {
	var values, scores, bandX, bandY []float64
	for _, p := range r.Path {
		values, scores = append(values, p.Value), append(scores, p.Score)
	}
	// One series draws both edges of the band, with a gap between them.
	for _, side := range []float64{-1, 1} {
		for _, p := range r.Path {
			bandX, bandY = append(bandX, p.Value), append(bandY, p.Score+side*p.StandardError)
		}
		bandX, bandY = append(bandX, math.NaN()), append(bandY, math.NaN())
	}
	penalty := report.Axis{Label: r.Penalty, Log: true}
	curve := report.Lines{Title: "Validation curve", X: penalty, Y: report.Axis{Label: r.Metric}, Series: []report.Series{
		{Name: "mean of the folds", X: values, Y: scores},
		{Name: "± one standard error", X: bandX, Y: bandY, Dashed: true},
		{Name: "chosen", X: values[r.Best:][:1], Y: scores[r.Best:][:1], Points: true},
	}}
	paths := report.Lines{Title: "Paths of the largest weights", X: penalty, Y: report.Axis{Label: "weight"}}
	for _, path := range r.Weights {
		name := path.Feature
		if path.Class != "" {
			name += " (class " + path.Class + ")"
		}
		paths.Series = append(paths.Series, report.Series{Name: name, X: values, Y: path.Weights})
	}
	if len(paths.Series) == 0 {
		return []report.Chart{curve}
	}
	return []report.Chart{curve, paths}
}
