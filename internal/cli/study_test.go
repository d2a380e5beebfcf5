package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/internal/slowlink"
)

type studySummary struct {
	Objective   float64
	Description struct {
		Rows    []float64
		Columns []struct {
			Name            string
			Mean, Deviation []float64
		}
	}
	Tune struct {
		Folds int
		Score float64
	}
	Pooled struct {
		LogLoss float64 `json:"log_loss"`
		AUC     float64
	}
}

// logisticByNewton returns the estimates and standard errors for age, bmi, sex=m, ward=icu, ward=west and the
// intercept, with an l2 penalty on all but the last.
func logisticByNewton(rows []patient, features func(patient) []float64, l2 float64) (estimates, errors []float64) {
	size := len(features(rows[0]))
	w, covariance := mat.NewVecDense(size, nil), mat.NewDense(size, size, nil)
	for range 25 {
		gradient, hessian := mat.NewVecDense(size, nil), mat.NewDense(size, size, nil)
		for j := range size - 1 {
			gradient.SetVec(j, l2*float64(len(rows))*w.AtVec(j))
			hessian.Set(j, j, l2*float64(len(rows)))
		}
		for _, row := range rows {
			x := mat.NewVecDense(size, features(row))
			p := 1 / (1 + math.Exp(-mat.Dot(w, x)))
			gradient.AddScaledVec(gradient, p-is(row, "died", "yes"), x)
			hessian.RankOne(hessian, p*(1-p), x, x)
		}
		_ = covariance.Inverse(hessian) // The comparison would fail.
		gradient.MulVec(covariance, mat.VecDenseCopyOf(gradient))
		w.SubVec(w, gradient)
	}
	for j := range size {
		errors = append(errors, math.Sqrt(covariance.At(j, j)))
	}
	return w.RawVector().Data, errors
}

func is(p patient, column, level string) float64 {
	if p[column] == level {
		return 1
	}
	return 0
}

func withReferences(p patient) []float64 {
	return []float64{p.number("age"), p.number("bmi"), is(p, "sex", "m"), is(p, "ward", "icu"), is(p, "ward", "west"), 1}
}

func withAllLevels(p patient) []float64 {
	return append([]float64{is(p, "sex", "f"), is(p, "ward", "east")}, withReferences(p)...)
}

// logLossAndAUC measures weights on rows, pair by pair.
func logLossAndAUC(rows []patient, features func(patient) []float64, weights []float64) (loss, auc float64) {
	var scores [2][]float64
	for _, row := range rows {
		score, y := mat.Dot(mat.NewVecDense(len(weights), weights), mat.NewVecDense(len(weights), features(row))), is(row, "died", "yes")
		loss += math.Log1p(math.Exp(score*(1-2*y))) / float64(len(rows))
		scores[int(y)] = append(scores[int(y)], score)
	}
	for _, negative := range scores[0] {
		for _, positive := range scores[1] {
			if positive > negative {
				auc += 1 / float64(len(scores[0])*len(scores[1]))
			}
		}
	}
	return loss, auc
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, and should be %v", what, got, want)
	}
}

// studyJobs are the three jobs of a study, each with a check of its results against the pooled rows.
func studyJobs(s *testStudy, sites [][]patient) (jobs [][]string, checks []func(studySummary)) {
	t, pooled := s.t, slices.Concat(sites...)
	columns := []string{"--label", "died", "--columns", "age,bmi,sex,ward"}
	jobs = [][]string{{"--describe"}, {"--tune", "--folds", "sites", "--grid", "1,0.03", "--tol", "1e-9"}, {"--l2", "0", "-o", "odds.model"}}
	for k := range jobs {
		jobs[k] = slices.Concat(columns, jobs[k])
	}
	return jobs, []func(studySummary){func(got studySummary) {
		var ages []float64
		for _, p := range pooled {
			if p["died"] == "yes" {
				ages = append(ages, p.number("age"))
			}
		}
		mean, deviation := stat.MeanStdDev(ages, nil)
		near(t, "the number who died", got.Description.Rows[2], float64(len(ages)), 0)
		near(t, "their mean age", got.Description.Columns[0].Mean[2], mean, 1e-10)
		near(t, "its deviation", got.Description.Columns[0].Deviation[2], deviation, 1e-10)
	}, func(got studySummary) {
		best := math.Inf(1)
		for _, l2 := range []float64{1, 0.03} {
			score := 0.0
			for k := range sites {
				weights, _ := logisticByNewton(slices.Concat(slices.Delete(slices.Clone(sites), k, k+1)...), withAllLevels, l2)
				loss, _ := logLossAndAUC(sites[k], withAllLevels, weights)
				score += loss / float64(len(sites))
			}
			best = min(best, score)
		}
		near(t, "the best log-loss", got.Tune.Score, best, 1e-4)
	}, func(got studySummary) {
		m := s.load("odds.model")
		estimates, errors := logisticByNewton(pooled, withReferences, 0)
		if len(m.Weights) != len(estimates) || len(m.StandardErrors) != len(errors) {
			t.Fatalf("the weights of %v have the errors %v", m.Schema.Names(), m.StandardErrors)
		}
		for j := range estimates {
			near(t, "a weight", m.Weights[j], estimates[j], 1e-3*math.Abs(estimates[j]))
			near(t, "its error", m.StandardErrors[j], errors[j], 1e-3*errors[j])
		}
		loss, auc := logLossAndAUC(pooled, withReferences, estimates)
		near(t, "the pooled log-loss", got.Pooled.LogLoss, loss, 1e-6)
		near(t, "the pooled AUC", got.Pooled.AUC, auc, 0.005)
	}}
}

func TestOneJoinServesAWholeStudy(t *testing.T) {
	t.Parallel()
	sites := hospitals(3)
	s, ctx := newTableStudy(t, sites), testContext(t)
	s.stay(ctx)
	jobs, checks := studyJobs(s, sites)
	for k, options := range jobs {
		var summary studySummary
		s.lead(ctx, s.coordinator(options...), &summary)
		checks[k](summary)
	}
	// Random folds and a formula take other paths.
	var summary studySummary
	s.lead(ctx, s.coordinator("--formula", "died ~ ns(age, 3) + sex*ward", "--tune", "--values", "3", "--metric", "auc", "--report", "tune.html"), &summary)
	if summary.Tune.Folds != 5 || summary.Tune.Score < 0.55 || math.Abs(summary.Pooled.AUC-summary.Tune.Score) > 0.05 {
		t.Errorf("the search gave %+v", summary)
	}
	if page, _ := os.ReadFile(filepath.Join(s.dir, "tune.html")); !bytes.Contains(page, []byte("Calibration curve")) {
		t.Error("the report has no calibration curve")
	}
	if !slices.Equal(s.load("b/jobs/3/b.model").Weights, s.load("study/jobs/3/sites.model").Weights) {
		t.Error("a site and the coordinator have kept different models of the third job")
	}
	log, _ := os.ReadFile(filepath.Join(s.dir, "b", "audit.jsonl"))
	events := map[string]int{}
	for line := range bytes.Lines(log) {
		var entry struct {
			Event, Kind, Request string
			Bytes                int
		}
		if err := json.Unmarshal(line, &entry); err != nil || entry.Kind == "sums" || (entry.Kind == "masked sums" && (entry.Request == "" || entry.Bytes == 0)) {
			t.Fatalf("the log has the line %s", line)
		}
		events[entry.Event+entry.Request]++
	}
	if events["job"] != 4 || events["roster"] != 4 || events["sentloss and gradient, with a Hessian"] == 0 {
		t.Errorf("the log has the events %v", events)
	}
}

// TestAStudySurvivesKills kills a process at some point within each job, and a site between the jobs.
func TestAStudySurvivesKills(t *testing.T) {
	t.Parallel()
	schedules := 4
	if testing.Short() {
		schedules = 1
	}
	for seed := range schedules {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			rows, random := hospitals(3), rand.New(rand.NewPCG(uint64(seed), 9))
			s, ctx := newTableStudy(t, rows), testContext(t)
			var mu sync.Mutex
			var victim *process
			var due int64
			proxy, err := slowlink.Start(s.address, slowlink.Link{Watch: func(total int64) {
				mu.Lock()
				defer mu.Unlock()
				if victim != nil && total >= due {
					victim.kill()
					victim = nil
				}
			}})
			if err != nil {
				t.Fatal(err)
			}
			defer proxy.Close()
			sites := s.stay(ctx)
			jobs, checks := studyJobs(s, rows)
			for k, options := range jobs {
				hub := s.coordinator(append(options, "--advertise", proxy.Addr())...)
				mu.Lock()
				victim, due = append(sites, hub)[(seed+k)%4], proxy.Bytes()+15_000+random.Int64N(15_000+30_000*int64(min(k, 1)))
				mu.Unlock()
				var summary studySummary
				s.lead(ctx, hub, &summary)
				checks[k](summary)
				mu.Lock()
				if victim != nil {
					t.Errorf("job %d ended before its fault", k+1)
				}
				mu.Unlock()
				sites[random.IntN(3)].kill()
			}
		})
	}
}

func TestSitesAreCheckedAgainstEachOther(t *testing.T) {
	t.Parallel()
	sites := hospitals(3)
	for _, p := range sites[1] {
		p["died"], p["bmi"] = fmt.Sprint(is(p, "died", "yes")), fmt.Sprint(2.2*p.number("bmi"))
	}
	for _, p := range sites[2] {
		p["ward"] = strings.Replace(p["ward"], "icu", "ICU", 1)
		delete(p, "age")
	}
	s := newTableStudy(t, sites)
	o := s.run("--label", "died")
	o.refuses(t, "3 findings", "{no, yes} at site a, site c; {0, 1} at site b", `"age" is missing at site c`,
		`"bmi" looks to be in another unit at site b`, `the levels "icu" and "ICU"`)
	if !strings.Contains(o.screens[1], "its mean is") || strings.Contains(o.screens[0]+o.screens[3], "its mean is") {
		t.Errorf("only site b should be shown its own mean: %q", o.screens)
	}
	if o := s.run("--label", "died", "--ignore", "age", "--allow-shift", "bmi,died"); o.err != nil || len(o.model.Schema.Classes) != 4 {
		t.Errorf("the differences were allowed, but: %v", o.err)
	}
}

func TestASiteLimitsWhatAJobMayUse(t *testing.T) {
	t.Parallel()
	s := newTableStudy(t, hospitals(3))
	s.join = []string{"--withhold", "bmi"}
	s.run("--label", "died", "--columns", "age,bmi").refuses(t, `refusing the job: the job needs the column "bmi", which is withheld here`)
	s.run("--formula", "died ~ log(bmi)").refuses(t, `"bmi", which is withheld here`)
	s.join = []string{"--columns", "age,sex"}
	if weights := s.run("--label", "died").weights(t); len(weights) != 3 {
		t.Errorf("the model has %v", weights)
	}
}

func TestAskWaitsForAYes(t *testing.T) {
	t.Parallel()
	s, ctx := newTableStudy(t, hospitals(1)), testContext(t)
	for _, answer := range []string{"no\n", "", "Yes\n"} {
		ended := make(chan error)
		go func() {
			_, err := s.coordinator("--label", "died", "--columns", "age").run(ctx)
			ended <- err
		}()
		awaitFile(ctx, filepath.Join(s.dir, "study", "a.invite"))
		site := exec.CommandContext(ctx, "laconic", s.site("a", "--ask", "--min-sites", "1").args[1:]...)
		site.Dir, site.Stdin = s.dir, strings.NewReader(answer)
		screen, _ := site.CombinedOutput() // The coordinator's error tells.
		if err := <-ended; answer != "Yes\n" {
			outcome{err: err}.refuses(t, "site a: refusing the job: its operator has declined it")
		} else if err != nil || !bytes.Contains(screen, []byte("the label died and the columns age")) {
			t.Errorf("%v: %s", err, screen)
		}
	}
}

func TestAFaultInASitesFileStaysThere(t *testing.T) {
	t.Parallel()
	sites := hospitals(3)
	sites[1][9]["age"] = "61 (Alice)"
	o := newTableStudy(t, sites).run("--label", "died", "--formula", "died ~ log(age)")
	o.refuses(t, "site b: refusing the job: it cannot read its rows")
	if strings.Contains(o.screens[0]+o.screens[3], "Alice") || !strings.Contains(o.screens[1], "age") {
		t.Errorf("only site b should be shown its fault: %q", o.screens)
	}
}
