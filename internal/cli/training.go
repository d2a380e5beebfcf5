package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// A training is what the commands that train share. Such a command adds the flag groups that it
// wants, and then calls prepare, load, the library with options, and finish.
type training struct {
	cmd                *cobra.Command
	options            laconic.Options
	descriptions       []string // the files that methods were read from
	read               data.ReadOptions
	output, test, init string
	trace              traceFile
	// dataBeforeTest is the number of arguments that came before --test.
	dataBeforeTest int

	// report is the path of --report.
	report string

	// moreJSON and moreSummary add to what finish prints.
	moreJSON    map[string]any
	moreSummary table
	// history gets every round, if keepHistory is set.
	keepHistory bool
	history     []laconic.Progress

	status      *statusLine
	loadSeconds float64
	testRows    *testSet
	// metrics is what finish measured on --test, or nil.
	metrics *model.Metrics
	// late holds the faults that came after the model was saved. They wait until the summary is out.
	late error
}

func newTraining(cmd *cobra.Command) *training {
	return &training{cmd: cmd, moreJSON: map[string]any{}}
}

// withRows opens, loads and calls use, for a command whose files are the whole job. The flags must be settled.
func (t *training) withRows(paths []string, use func(*data.Dataset) error) error {
	if err := t.open(paths, modelPathFor(paths[0])); err != nil {
		return err
	}
	defer t.close()
	if err := t.checkTrainingFiles(paths); err != nil {
		return err
	}
	rows, err := t.load(paths)
	if err != nil {
		return err
	}
	return use(rows)
}

// prepare settles the flags and opens the training. A command that adjusts the options between the two
// calls them itself.
func (t *training) prepare(inputs []string, fallback string) error {
	if err := t.settleFlags(); err != nil {
		return err
	}
	return t.open(inputs, fallback)
}

// open checks the options and paths, loads --init and starts the status line. Once it succeeds, the
// caller defers close. The model goes to fallback if -o was not given, and nowhere if that is empty.
func (t *training) open(inputs []string, fallback string) error {
	t.output, t.trace.path, t.report = outputPath(cmp.Or(t.output, fallback)), outputPath(t.trace.path), outputPath(t.report)
	if err := t.options.Validate(); err != nil {
		return err
	}
	if err := t.settleReading(); err != nil {
		return err
	}
	if err := t.checkPaths(inputs); err != nil {
		return err
	}
	if t.init != "" {
		var err error
		if t.options.Init, err = model.Load(t.init); err != nil {
			return err
		}
	}
	t.status = newStatusLine()
	t.options.Progress = t.progress
	t.read.Regression, t.read.Threads = t.options.Regression(), t.options.Threads
	t.read.CheckLabel = problem.Lookup(cmp.Or(t.options.Loss, problem.DefaultLoss)).CheckLabel
	t.read.Notice = func(notice string) { t.status.notef("%s", notice) }
	t.options.Notice = t.read.Notice
	return nil
}

func (t *training) checkPaths(inputs []string) error {
	all := append(slices.Clone(inputs), t.test)
	if at := slices.Index(all, "-"); at >= 0 && slices.Contains(all[at+1:], "-") {
		return usagef("standard input can be read only once, and - is given twice")
	}
	for i, path := range all {
		if _, err := os.Stat(path); path == "" || path == "-" || !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if i == 1 && len(inputs) == 2 && t.cmd.Name() == "train" && !t.cmd.Flags().Changed("output") {
			return fmt.Errorf("%s does not exist; if that is where the model should go, write -o %s", path, path)
		}
		return fmt.Errorf("%s does not exist", path)
	}
	others := []string{t.trace.path, t.report}
	for _, other := range others {
		if t.init != "" && sameFile(t.init, other) {
			return usagef("%s is the --init model, and would be lost; name another output", other)
		}
	}
	return cmp.Or(checkOutputs(t.cmd, append(all, t.descriptions...), append(others, t.output)...), checkModelExtension(t.output),
		checkExtension("--trace", t.trace.path, ".csv"), checkExtension("--report", t.report, ".html", ".htm", ".svg"))
}

func (t *training) close() {
	t.status.close()
	_ = t.trace.close() // finish reports it
}

func (t *training) progress(p laconic.Progress) {
	t.status.progress(p)
	t.trace.add(p)
	if t.keepHistory {
		t.history = append(t.history, p)
	}
}

// load reads the rows. If they are the whole job it reads --test too, so that a fault there is
// reported before training.
func (t *training) load(paths []string) (*data.Dataset, error) {
	t.status.setf("reading")
	t.expectReading(paths)
	start := time.Now()
	rows, err := data.Read(t.cmd.Context(), paths, t.read)
	if err != nil {
		return nil, err
	}
	t.loadSeconds = time.Since(start).Seconds()
	t.expectTraining(rows)
	if t.test != "" && t.read.Shares == 0 {
		if t.testRows, err = readTestSet(t.cmd.Context(), t.test, rows.Schema, t.read); err != nil {
			return nil, err
		}
	}
	t.status.setf("training on %s, %s", count(rows.X.Rows, "row"), count(rows.X.Cols, "feature"))
	return rows, nil
}

// finish saves and tests the model, and prints the summary. It takes the library's error too: with
// no result it returns that, and otherwise it returns what gives the command its exit code.
func (t *training) finish(result *laconic.Result, failure error) error {
	if err := t.save(result, failure); err != nil {
		return err
	}
	t.noteSteps(result)
	return t.summarize(result, failure)
}

// save is the first half of finish. A command with more to write does so between the halves, and adds
// any fault to t.late, since nothing may hide a model that is saved.
func (t *training) save(result *laconic.Result, failure error) error {
	t.status.close()
	if result == nil {
		return cmp.Or(failure, errors.New("training ended without a model"))
	}
	t.noteFit(result.Model)
	if result.Status == objective.Interrupted || failure != nil {
		t.output = beside(t.output)
	}
	if t.output != "" {
		if err := result.Model.Save(t.output); err != nil {
			return err
		}
	}
	t.late = errors.Join(t.trace.close(), t.measure(result.Model))
	return nil
}

// summarize is the second half of finish.
func (t *training) summarize(result *laconic.Result, failure error) error {
	late := t.late
	if wantsJSON(t.cmd) {
		late = errors.Join(late, printJSON(t.cmd, t.object(result)))
	} else {
		t.printSummary(result)
	}
	if failure != nil || !result.Converged() {
		if wantsJSON(t.cmd) {
			notef(t.cmd, "%s", verdict(result.Model))
		}
		return &exitError{exitUncertified, errors.Join(failure, late)}
	}
	return late
}

func (t *training) measure(m *model.Model) (err error) {
	if t.test == "" {
		return nil
	}
	if t.testRows == nil {
		if t.testRows, err = readTestSet(t.cmd.Context(), t.test, m.Schema, t.read); err != nil {
			return err
		}
	}
	t.metrics = new(t.testRows.measure(m))
	warnOfUnknownLabels(t.cmd, *t.metrics)
	return nil
}

func (t *training) object(r *laconic.Result) map[string]any {
	object := modelJSON(r.Model)
	maps.Copy(object, map[string]any{
		"rounds": r.Rounds, "bytes": r.Bytes, "workers": r.Workers, "model": t.output,
		"load_seconds": t.loadSeconds, "solve_seconds": r.Seconds,
	})
	if r.LinkSeconds > 0 || t.cmd.Flags().Changed("link") {
		object["link_seconds"] = r.LinkSeconds
	}
	if t.metrics != nil {
		object["test"] = metricsJSON(*t.metrics)
	}
	maps.Copy(object, t.moreJSON)
	return object
}

func (t *training) printSummary(r *laconic.Result) {
	printf(t.cmd, "%s\n", verdict(r.Model))
	rows := describeModel(r.Model)
	rows.addf("method", "%s", describeRun(r))
	times := fmt.Sprintf("%s reading, %s training", spellSeconds(t.loadSeconds), spellSeconds(r.Seconds))
	if r.LinkSeconds > 0 {
		times += fmt.Sprintf(", %s on the simulated link", spellSeconds(r.LinkSeconds))
	}
	rows.addf("time", "%s", times)
	rows = append(rows, t.moreSummary...)
	if t.output != "" {
		rows.addf("model", "%s (%s)", t.output, count(nonzeroWeights(r.Model), "non-zero weight"))
	}
	if t.metrics != nil {
		rows.addf("test", "%s", describeMetrics(*t.metrics))
		if more := describeMoreMetrics(*t.metrics); more != "" {
			rows.addf("", "%s", more)
		}
	}
	rows.write(t.cmd.OutOrStdout())
	if t.metrics == nil {
		return
	}
	if confusion := confusionTable(*t.metrics, r.Model.Schema.Classes); confusion != nil {
		printf(t.cmd, "\n")
		confusion.write(t.cmd.OutOrStdout())
	}
}

// describeRun says which method ran and what it sent.
func describeRun(r *laconic.Result) string {
	text := r.Method + ", " + count(r.Rounds, "round")
	if r.Workers > 0 {
		text += fmt.Sprintf(" among %s, %s sent", count(r.Workers, "worker"), humanize.Bytes(uint64(r.Bytes)))
	}
	return text
}

// spellSeconds gives a time to about three digits.
func spellSeconds(seconds float64) string {
	if seconds >= 100 {
		return (time.Duration(math.Round(seconds)) * time.Second).String()
	}
	if seconds < 0.1 {
		return fmt.Sprintf("%.1f ms", 1000*seconds)
	}
	return fmt.Sprintf("%.3g s", seconds)
}
