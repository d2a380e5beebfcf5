package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/report"
	"github.com/laconic-ml/laconic/internal/study"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// This file has what coordinators, sites and peers do alike as a job runs and ends.

// keep saves the model that a job ended with, and a copy at another path unless that is empty. It comes before the
// others may leave, so that no crash from then on needs them again.
func (t *training) keep(member *laconic.Member, end comm.Ending, copyPath string) (*laconic.Result, error) {
	result, err := member.Result(end)
	if err != nil || result.Status == objective.Interrupted || described(result) != nil {
		return result, err
	}
	if copyPath != "" {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(copyPath), 0o700), result.Model.Save(copyPath)); err != nil {
			return result, err
		}
	}
	if !replaceable(t.output) {
		return result, nil
	}
	return result, result.Model.Save(t.output)
}

// described returns the cohort's table, or nil if the result is a model or there is none.
func described(r *laconic.Result) *study.Description {
	if r == nil || r.Study == nil {
		return nil
	}
	return r.Study.Description
}

// noteStudy adds to the summary what the rules left out, and the pooled metrics.
func (t *training) noteStudy(r *laconic.Result) {
	if r == nil || r.Study == nil {
		return
	}
	s := r.Study
	t.moreJSON["min_level_rows"], t.moreJSON["left_out_features"] = s.Least, s.LeftOut
	if s.LeftOut > 0 {
		t.moreSummary.addf("left out", "%s that too few rows hold, counted at each site; --min-level-rows 1 at every site gives the pooled problem",
			count(s.LeftOut, "feature"))
	}
	for _, note := range s.Notes {
		t.moreSummary.addf("left out", "%s", note)
	}
	if s.Notes != nil {
		t.moreJSON["left_out_columns"] = s.Notes
	}
	if m := s.Metrics; m != nil {
		object := metricsJSON(m.Plain())
		object["held_out"], t.moreJSON["pooled"] = m.HeldOut, object
		t.moreSummary.addf(pooledName(m), "%s", describeMetrics(m.Plain()))
	}
}

func pooledName(m *study.Metrics) string {
	if m.HeldOut {
		return "held out"
	}
	return "pooled"
}

// finishStudy is finish for a member that only follows the job.
func (t *training) finishStudy(result *laconic.Result, failure error) error {
	t.noteStudy(result)
	if described(result) != nil {
		return errors.Join(t.printDescription(result), failure)
	}
	if result != nil && result.Study != nil && result.Study.Tuning != nil {
		(&tuning{training: t}).describeStudy(result)
	}
	return t.finish(result, failure)
}

// describeStudy adds a search among sites to the summary, and returns it.
func (t *tuning) describeStudy(r *laconic.Result) *laconic.Tuning {
	s := r.Study.Tuning
	tuned := &laconic.Tuning{Result: *r, Penalty: s.Penalty, Metric: s.Metric, Path: s.Path, Best: s.Best, Weights: s.Weights, Details: s.Details}
	if r.Study.Metrics != nil && s.Details != nil {
		tuned.Details[s.Best].HeldOut = r.Study.Metrics.Plain()
	}
	t.search.Folds, t.search.Rule = s.Folds.Count, s.Rule
	t.describe(tuned)
	if s.Folds.BySite {
		t.moreSummary.addf("folds", "one for each site")
	}
	return tuned
}

func (t *training) descriptionJSON(r *laconic.Result) map[string]any {
	object := map[string]any{
		"status": "described", "rows": described(r).Rows[0], "description": described(r), "rounds": r.Rounds, "bytes": r.Bytes, "workers": r.Workers,
	}
	for key, value := range t.moreJSON {
		object[key] = value
	}
	return object
}

func (t *training) printDescription(r *laconic.Result) error {
	t.status.close()
	if wantsJSON(t.cmd) {
		return printJSON(t.cmd, t.descriptionJSON(r))
	}
	printf(t.cmd, "The cohort of %s:\n", count(r.Workers, "site"))
	descriptionTable(described(r)).write(t.cmd.OutOrStdout())
	printf(t.cmd, "%s\n", withheldCells(r))
	t.moreSummary.write(t.cmd.OutOrStdout())
	return nil
}

func withheldCells(r *laconic.Result) string {
	return fmt.Sprintf("A dash is withheld: it rests on fewer than %d rows, or would let such a cell be worked out.", r.Study.Least)
}

func (t *training) writeDescription(r *laconic.Result) error {
	page, rows := report.New("The cohort of "+count(r.Workers, "site")), descriptionTable(described(r))
	page.Table(rows[0], rows[1:])
	page.Text(withheldCells(r))
	page.Facts(t.moreSummary)
	html, err := page.HTML()
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(t.report, html)
}

func descriptionTable(d *study.Description) table {
	rows := table{append([]string{"", "all"}, d.Classes...)}
	add := func(name string, figures []study.Figure, spell func(k int, x float64) string) {
		row := []string{name}
		for k, x := range figures {
			row = append(row, "-")
			if !math.IsNaN(float64(x)) {
				row[k+1] = spell(k, float64(x))
			}
		}
		rows = append(rows, row)
	}
	add("rows", d.Rows, func(_ int, n float64) string { return fmt.Sprintf("%.10g", n) })
	for _, c := range d.Columns {
		for _, level := range c.Levels {
			add(c.Name+"="+level.Name, level.Rows, func(k int, n float64) string { return fmt.Sprintf("%.10g (%.1f%%)", n, 100*n/float64(d.Rows[k])) })
		}
		if c.Levels != nil {
			continue
		}
		add(c.Name+", mean (SD)", c.Mean, func(k int, mean float64) string { return fmt.Sprintf("%.5g (%.4g)", mean, c.Deviation[k]) })
		if c.Missing[0] != 0 {
			add(c.Name+", missing", c.Missing, func(_ int, share float64) string { return fmt.Sprintf("%.1f%%", 100*share) })
		}
	}
	return rows
}

// showJob returns a function that tells a member, such as "site north", what is being trained.
func (t *training) showJob(who string) func(job *model.Model, c float64, members int) {
	var once sync.Once // A search trains many times.
	return func(job *model.Model, c float64, members int) {
		problem := describeProblem(job)
		if c > 0 {
			problem = strings.Replace(problem, ", no penalty", "", 1) + fmt.Sprintf(", C %g", c)
		}
		if job.RelativeC {
			problem += " scaled to the targets"
		}
		target := "numbers"
		if classes := job.Schema.Classes; len(classes) > 0 {
			target = "the classes " + listSome(classes)
		}
		once.Do(func() {
			t.status.notef("%s", cell.Printable(fmt.Sprintf("%s is training with %s: %s; %s; %s",
				who, count(members-1, "other"), problem, target, count(job.Training.Features, "feature"))))
		})
	}
}

// listSome joins the first few of a list.
func listSome(items []string) string {
	if len(items) <= maxShownClasses {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxShownClasses], ", "), len(items)-maxShownClasses)
}

// showWaiting returns a function that shows who is awaited: on the status line or, without a terminal,
// in a note once that has lasted a few seconds. Slow rounds repeat a note at most once a minute.
func (t *training) showWaiting() func(who string) {
	var note *time.Timer
	var noted sync.Map
	return func(who string) {
		if note != nil {
			note.Stop()
		}
		if who == "" {
			t.status.setf("training")
			return
		}
		t.status.setf("waiting for %s", who)
		if !term.IsTerminal(int(os.Stderr.Fd())) {
			note = time.AfterFunc(2*time.Second, func() {
				minute := time.Now().Unix() / 60
				if last, _ := noted.Swap(who, minute); last != minute {
					t.status.notef("waiting for %s", who)
				}
			})
		}
	}
}

// lastingFolder returns where a site or a peer keeps its keys: its --state, or else beside its model.
func (t *training) lastingFolder(state string) string {
	if state == "" && replaceable(t.output) {
		state = filepath.Dir(t.output)
	}
	return cmp.Or(state, ".")
}

// replaceable reports whether writing to a path twice is the same as writing to it once.
func replaceable(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular() && !isStandardOutput(path)
}
