package job

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/study"
)

// dealLines writes a file's rows to three files in turn. A table's header goes to each.
func dealLines(t testing.TB, text string, header bool) (paths []string) {
	lines, files := slices.Collect(strings.Lines(text)), make([]string, 3)
	if header {
		files, lines = slices.Repeat(lines[:1], 3), lines[1:]
	}
	for i, line := range lines {
		files[i%3] += line
	}
	for _, content := range files {
		paths = append(paths, filepath.Join(t.TempDir(), "rows"))
		if err := os.WriteFile(paths[len(paths)-1], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

// A localStudy has a leader and its sites in this process.
type localStudy struct {
	leader  *Member
	job     []byte
	workers []comm.Worker
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func newLocalStudy(t testing.TB, paths []string, read data.ReadOptions, least int, s *Settings, own StudyOptions) *localStudy {
	l := &localStudy{leader: must(NewMember(nil, s, MemberOptions{Study: own}))}
	var sites []*Member
	var merged []byte
	read.Shares = 1
	for k, path := range paths {
		sites = append(sites, must(NewMember(readShare(t, path, read), defaults(), MemberOptions{Name: fmt.Sprint("site ", k), MinRows: least})))
		merged = must(l.leader.Merge(merged, sites[k].Offer()))
	}
	l.job = must(l.leader.Decide(merged, len(sites)))
	l.leader.SetMasked(true)
	for rank, site := range sites {
		site.SetMasked(true)
		l.workers = append(l.workers, must(site.Worker(l.job, rank)))
	}
	return l
}

func (l *localStudy) run(t *testing.T) (*Result, *StudyReport) {
	t.Helper()
	encoded, err := l.leader.Lead(t.Context(), l.job, comm.NewLocal(l.workers, comm.LocalOptions{Masked: true}))
	if err != nil {
		t.Fatal(err)
	}
	result, report, err := l.leader.Result(comm.Ending{Job: l.job, Result: encoded})
	if err != nil {
		t.Fatal(err)
	}
	return result, report
}

// visits returns a table with gaps, weights, a category, a text and a skewed column.
func visits(seed uint64) string {
	random, text := rand.New(rand.NewPCG(seed, 1)), "y,cost,dose,ward,note,w\n"
	words := strings.Fields("cough fever pain rash sleep well")
	for range 300 {
		dose, ward, word := math.Exp(random.NormFloat64()), random.IntN(3), random.IntN(len(words))
		score := math.Log(dose) + float64(ward-1) + 0.2*float64(word) + random.NormFloat64()
		cell := fmt.Sprintf("%.3f", dose)
		if random.IntN(10) == 0 {
			cell = ""
		}
		text += fmt.Sprintf("%v,%.3f,%s,%c,%s %s,%d\n", score > 0.5, score, cell, 'a'+ward, words[word], words[random.IntN(6)], 1+random.IntN(3))
	}
	return text
}

func TestWithAThresholdOfOneAStudyIsThePooledProblem(t *testing.T) {
	paths := dealLines(t, visits(1), true)
	for _, read := range []data.ReadOptions{
		{Formula: "y ~ ns(dose, 3) + ward*log(dose) + words(note)", MissingMean: true, Weight: "w"},
		{Formula: "cost ~ dose + ward + offset(log(w))", MissingDrop: true, Regression: true},
	} {
		s := defaults()
		s.Spec.Tol = 1e-10
		if read.Regression {
			s.Spec.Problem = problem.Problem{Loss: "squared", Intercept: true}
		}
		rows := must(data.Read(t.Context(), paths, read))
		want := must(Train(t.Context(), rows, s))
		got, report := newLocalStudy(t, paths, read, 1, s, StudyOptions{}).run(t)
		if math.Abs(got.Objective/want.Objective-1) > 1e-9 || !slices.Equal(got.Model.Schema.Names(), want.Model.Schema.Names()) {
			t.Errorf("%s: the sites end at %v, and one machine at %v", read.Formula, got.Objective, want.Objective)
		}
		if metrics := want.Model.Evaluate(rows); read.Regression && math.Abs(float64(report.Metrics.R2)-metrics.R2) > 1e-9 {
			t.Errorf("R2 is %v, and should be %v", report.Metrics.R2, metrics.R2)
		}
		// With the usual threshold, knots are only near their quantiles.
		got, _ = newLocalStudy(t, paths, read, 5, s, StudyOptions{}).run(t)
		if math.Abs(got.Objective/want.Objective-1) > 0.01 {
			t.Errorf("%s: the sites end at %v, and one machine at %v", read.Formula, got.Objective, want.Objective)
		}
	}
}

func TestPooledAUCIsNearTheExactOne(t *testing.T) {
	cancer := string(must(os.ReadFile("../../examples/cancer.csv")))
	for name, c := range map[string]struct {
		text, loss string
		read       data.ReadOptions
	}{
		"nearly separable": {cancer, problem.DefaultLoss, data.ReadOptions{Label: "diagnosis"}},
		"scores":           {cancer, "squared-hinge", data.ReadOptions{Label: "diagnosis"}},
		"ties":             {visits(2), problem.DefaultLoss, data.ReadOptions{Formula: "y ~ ward"}},
		"weights":          {visits(3), problem.DefaultLoss, data.ReadOptions{Formula: "y ~ ward + dose", MissingMean: true, Weight: "w"}},
	} {
		paths, s := dealLines(t, c.text, true), defaults()
		s.Spec.Loss = c.loss
		got, report := newLocalStudy(t, paths, c.read, 5, s, StudyOptions{}).run(t)
		want := got.Model.Evaluate(must(data.Read(t.Context(), paths, c.read)))
		if m := report.Metrics; math.Abs(float64(m.AUC)-want.AUC) > 0.003 || math.Abs(float64(m.Accuracy)-want.Accuracy) > 1e-12 {
			t.Errorf("%s: the AUC is %v and should be %v; the accuracy is %v and should be %v", name, m.AUC, want.AUC, m.Accuracy, want.Accuracy)
		}
		for _, bin := range report.Metrics.Calibration {
			if few := min(bin.Observed, 1-bin.Observed) * bin.Weight; few > 1e-9 && few < 4.999 {
				t.Errorf("%s: a bin has %v rows of one class", name, few)
			}
		}
	}
}

func TestSitesTuneWideRowsAsOneMachineDoes(t *testing.T) {
	paths := dealLines(t, string(must(os.ReadFile("../../examples/digits-test.svm"))), false)
	search, s := Search{Grid: []float64{1000, 1}, Folds: 3, Metric: "accuracy"}, defaults()
	s.Spec.C, s.Spec.Loss, s.Spec.Method = 0, "squared-hinge", "consensus"
	s.Spec.Tol = 1e-2
	got, report := newLocalStudy(t, paths, data.ReadOptions{}, 5, s, StudyOptions{Tune: &search}).run(t)
	s.Spec.Method = Auto
	want := must(Tune(t.Context(), must(data.Read(t.Context(), paths, data.ReadOptions{})), s, search))
	if own := report.Tuning; own.Best != want.Best || math.Abs(own.Path[own.Best].Score-want.Path[want.Best].Score) > 0.04 || got.Gap > 1e-2 {
		t.Errorf("the sites found %+v, and one machine %+v", own.Path, want.Path)
	}
}

// TestAnOfferHoldsNoNumberOfTheRows compares those of unrelated rows that have the same names.
func TestAnOfferHoldsNoNumberOfTheRows(t *testing.T) {
	for _, read := range []data.ReadOptions{
		{Formula: "y ~ ns(dose, 3) + ward + words(note)", MissingMean: true, Weight: "w", Shares: 1},
		{Label: "y", MissingMean: true, GuessedClasses: true, Ignore: []string{"note"}, Shares: 1},
	} {
		var offers [2][]*study.Offer
		for k := range offers {
			text := visits(uint64(k)) + strings.Repeat(fmt.Sprintf("true,1,1,only%d,secret%[1]d,1\n", k), 3*(k+1))
			m := must(NewMember(readShare(t, dealLines(t, text, true)[0], read), defaults(), MemberOptions{MinRows: 5}))
			var err error
			if offers[k], _, err = decodeListed(m.Offer()); err != nil {
				t.Fatal(err)
			}
		}
		if !reflect.DeepEqual(offers[0], offers[1]) {
			t.Errorf("the offers differ:\n%+v\n%+v", offers[0][0].Schema.Table, offers[1][0].Schema.Table)
		}
	}
}

// recorder keeps the requests that a worker is sent.
type recorder struct {
	comm.Worker
	requests []comm.Message
}

func (r *recorder) Serve(ctx context.Context, request comm.Message) (comm.Message, error) {
	kept := request
	kept.Scalars, kept.Vectors = slices.Clone(request.Scalars), slices.Clone(request.Vectors)
	for i := range kept.Vectors {
		kept.Vectors[i].Values = slices.Clone(kept.Vectors[i].Values)
	}
	r.requests = append(r.requests, kept)
	return r.Worker.Serve(ctx, request)
}

// FuzzStudy checks that a leader refuses any offer or result, or else can use it, and that a site answers or
// refuses the requests of a real job in any order.
func FuzzStudy(f *testing.F) {
	paths, read := dealLines(f, visits(1), true), data.ReadOptions{Formula: "y ~ ns(dose, 2) + ward", MissingMean: true}
	s := defaults()
	s.Spec.C = 0
	l := newLocalStudy(f, paths, read, 5, s, StudyOptions{Tune: &Search{Grid: []float64{0.1}, Folds: 2}})
	heard := &recorder{Worker: l.workers[0]}
	l.workers[0] = heard
	result := must(l.leader.Lead(f.Context(), l.job, comm.NewLocal(l.workers, comm.LocalOptions{Masked: true})))
	read.Shares = 1
	rows := readShare(f, paths[0], read)
	newSite := func() *Member { return must(NewMember(rows, defaults(), MemberOptions{MinRows: 5})) }
	for _, seed := range [][]byte{newSite().Offer(), result, {0, 1, 2, 3, 30, 31, 50, 20, 60}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if merged, err := l.leader.Merge(nil, b); err == nil {
			if job, err := l.leader.Decide(merged, 1); err == nil {
				if _, err := decodeJob(job); err != nil {
					t.Fatal(err)
				}
			}
		}
		if r, _, err := l.leader.Result(comm.Ending{Job: l.job, Result: b}); err == nil && len(r.Weights) != r.Model.Schema.Features()+1 {
			t.Fatal("the result's parts disagree")
		}
		site := newSite()
		site.SetMasked(true)
		worker := must(site.Worker(l.job, 0))
		for _, at := range b[:min(len(b), 12)] {
			_, _ = worker.Serve(t.Context(), heard.requests[int(at)%len(heard.requests)]) // It must not panic.
		}
	})
}
