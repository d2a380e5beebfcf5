package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic/internal/checkpoint"
)

// Each test here hides a secret in one row, or in one site, and looks for it where an honest party at its
// defaults once found it. Package job tests that the offers hold nothing more, and package site that each
// site's sums look uniform.

// sparseSites returns three sites' LIBSVM rows, over 20 words that all of them use.
func sparseSites() []string {
	random, files := rand.New(rand.NewPCG(7, 8)), make([]string, 3)
	for k := range files {
		for range 60 {
			files[k] += fmt.Sprint(random.IntN(2))
			for word := 1; word <= 20; word += 1 + random.IntN(3) {
				files[k] += fmt.Sprintf(" %d:1", word)
			}
			files[k] += "\n"
		}
	}
	return files
}

func TestLeakOfAFeatureOfOneRow(t *testing.T) {
	t.Parallel()
	files := sparseSites()
	files[1] += "1 3:1 701:1 702:1\n"
	// The word 50 is rare at the second site and common at the first, so both use it.
	files[0] += strings.Repeat("0 50:1\n", 5)
	files[1] += strings.Repeat("1 50:9\n", 4)
	o := newTestStudy(t, files...).run()
	weights := o.weights(t)
	if weights["701"] > 0 && weights["701"] == weights["702"] {
		t.Errorf("the words 701 and 702 are in one row, whose label is 1: their weight is %v", weights["701"])
	}
	if weights["50"] <= 0 || len(weights) != 21 || !bytes.Contains(o.summary, []byte(`"left_out_features": 2`)) {
		t.Errorf("the weights are %v, and the summary is %s", weights, o.summary)
	}
}

func TestLeakToTheOtherOfTwoSites(t *testing.T) {
	t.Parallel()
	files := sparseSites()[:2]
	files[0] += strings.Repeat("0 50:1\n", 5)
	files[1] += "1 50:1\n"
	// At the optimum, the first site can take its own part from the gradient, which leaves that row's residual.
	if weight, ok := newTestStudy(t, files...).run().weights(t)["50"]; ok {
		t.Errorf("the word 50 has the weight %v, and one row of the second site", weight)
	}
}

func TestLeakOfAClassOfTwoRows(t *testing.T) {
	t.Parallel()
	files := sparseSites()
	files[2] += "7 4:1 9:1 15:1\n7 4:1 9:1 15:1\n"
	o := newTestStudy(t, files...).run()
	if o.err == nil {
		var words []string
		for j, name := range o.model.Schema.Names() {
			if o.model.Weights[3*j+2] > 0 {
				words = append(words, name)
			}
		}
		t.Fatalf("the two rows of the class 7 have the words %v", words)
	}
	o.refuses(t, "a class that no site holds in 5 rows")

	// A class that is rare at each of three sites, but not in the study, is none of anyone's secret.
	sites := hospitals(3)
	for _, rows := range sites {
		for i, p := range rows {
			p["died"] = map[bool]string{true: "yes", false: "no"}[i < 2]
		}
	}
	newTableStudy(t, sites).run("--label", "died").weights(t)
	sites[0][0]["died"], sites[0][1]["died"] = "no", "no"
	newTableStudy(t, sites).run("--label", "died").refuses(t, `the class "yes" has fewer than 5 rows or groups in the study`)
}

func TestLeakOfTheRareLevel(t *testing.T) {
	t.Parallel()
	sites := hospitals(3)
	sites[0][0]["ward"], sites[0][0]["died"] = "isolation", "yes"
	weights := newTableStudy(t, sites).run("--label", "died", "--tol", "1e-12").weights(t)
	if weight, ok := weights["ward=(rare)"]; ok {
		t.Errorf("the patient in isolation died: (rare) has the weight %v", weight)
	}
	// Were the row merely left without a level, the levels' weights would add up to its residual.
	near(t, "the sum of the wards' weights", weights["ward=east"]+weights["ward=icu"]+weights["ward=west"], 0, 1e-4)

	for k, rows := range sites {
		rows[1]["ward"], rows[2]["ward"] = fmt.Sprint("annex", k), fmt.Sprint("attic", k)
	}
	if weights := newTableStudy(t, sites).run("--label", "died").weights(t); weights["ward=(rare)"] == 0 {
		t.Errorf("seven rows have rare wards, but the weights are %v", weights)
	}
}

func TestLeakOfALoneValueInAMean(t *testing.T) {
	t.Parallel()
	sites := hospitals(3)
	for _, p := range slices.Concat(sites...) {
		p["salary"] = ""
	}
	sites[1][7]["salary"] = "81234"
	o := newTableStudy(t, sites).run("--label", "died", "--missing", "mean")
	o.weights(t)
	for _, c := range o.model.Schema.Table.Columns {
		if c.Mean == 81234 {
			t.Errorf("another site reads the salary %v", c.Mean)
		}
	}
}

func TestLeakOfARowThatTwoRunsDifferBy(t *testing.T) {
	t.Parallel()
	sites := hospitals(3)
	s := newTableStudy(t, sites)
	job := []string{"--label", "died", "--missing", "mean"}
	first := s.run(job...)
	first.weights(t)
	rerun := func(rows []patient, options ...string) outcome {
		s.write("b.data", tableText(rows))
		_ = os.Remove(filepath.Join(s.dir, "study", "model.checkpoint"))
		return s.run(slices.Concat(job, options)...)
	}
	added := patient{"age": "93", "bmi": "19.25", "sex": "f", "ward": "icu", "died": "yes"}
	second := rerun(append(sites[1], added))
	if second.err == nil {
		a, b := first.model.Schema.Table.Columns[0], second.model.Schema.Table.Columns[0]
		t.Fatalf("the added patient's age is %.6g", b.Mean*b.Mass-a.Mean*a.Mass)
	}
	second.refuses(t, "site b: refusing the job: its rows differ from those of an earlier job of the study by fewer than 5")
	rerun(append(sites[1], added), "--columns", "sex").refuses(t, "differ from those of an earlier job")
	changed := slices.Clone(sites[1])
	changed[3] = maps.Clone(changed[3])
	changed[3]["bmi"] = "40"
	rerun(changed).refuses(t, "differ from those of an earlier job")
	rerun(slices.Concat(sites[1], sites[0][:5])).weights(t)
}

func TestLeakOfARowInTheFingerprint(t *testing.T) {
	t.Parallel()
	// A sum of the rows' hashes moves by the same amount whenever the same row is added, so a guess can be checked.
	moved := func(files []string) uint64 {
		var prints [2]struct {
			Rows uint64 `json:"rows,string"`
		}
		for i, more := range []string{"", "1 3:1 7:1\n"} {
			s := newTestStudy(t, files[0]+more, files[1], files[2])
			s.run().weights(t)
			if _, err := checkpoint.Read(filepath.Join(s.dir, "study", "model.checkpoint"), &prints[i]); err != nil {
				t.Fatal(err)
			}
		}
		return prints[1].Rows - prints[0].Rows
	}
	files := sparseSites()
	if moved(files) == moved([]string{files[1], files[1], files[1]}) {
		t.Error("two checkpoints confirm a guess of the added row")
	}
}

func TestLeakOfAColumnsRarerValue(t *testing.T) {
	t.Parallel()
	for _, coding := range [][2]string{{"1", "0"}, {"0", "1"}, {"2", "1"}} {
		sites := hospitals(3)
		for _, p := range slices.Concat(sites...) {
			p["hiv"] = coding[1]
		}
		sites[2][4]["hiv"] = coding[0]
		s := newTableStudy(t, sites)
		if weight := s.run("--label", "died").weights(t)["hiv"]; weight != 0 {
			t.Errorf("the one patient coded %s has the weight %v", coding[0], weight)
		} else {
			s.run("--label", "died", "--columns", "age,hiv").refuses(t, `"hiv" has one value in all but fewer than 5 rows`)
		}
	}
	newTableStudy(t, hospitals(3)).run("--formula", "died ~ sex + I(age > 90)").refuses(t, "has one value in all but")
}

func TestLeakOfFewRowsInAHessian(t *testing.T) {
	t.Parallel()
	random, files := rand.New(rand.NewPCG(1, 2)), make([]string, 3)
	for k := range files {
		for range 10 {
			files[k] += fmt.Sprint(random.NormFloat64())
			for j := range 23 {
				files[k] += fmt.Sprintf(" %d:%.3f", j+1, random.NormFloat64())
			}
			files[k] += "\n"
		}
	}
	// Standard errors come only from a Hessian.
	s := newTestStudy(t, files...)
	o := s.run("--loss", "squared", "--l2", "0")
	log, _ := os.ReadFile(filepath.Join(s.dir, "a", "audit.jsonl"))
	if o.weights(t); o.model.StandardErrors != nil || bytes.Contains(log, []byte("Hessian")) {
		t.Error("30 rows of 23 columns were sent as a Hessian")
	}
}

func TestLeakOfNamesWithManyVisits(t *testing.T) {
	t.Parallel()
	sites := hospitals(3)
	for k, rows := range sites {
		sites[k] = nil
		for i, p := range rows {
			p["name"], p["note"] = fmt.Sprintf("Person%c%d", 'A'+k, i), "none"
			if i == 0 {
				p["note"] = "Secret"
			}
			sites[k] = append(sites[k], slices.Repeat([]patient{p}, 5)...)
		}
	}
	named := func(o outcome, text string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(o.weights(t))), func(name string) bool { return strings.Contains(name, text) })
	}
	if named(newTableStudy(t, sites).run("--label", "died"), "Person") {
		t.Fatal("the patients' names are levels of everyone's model")
	}
	if named(newTableStudy(t, sites).run("--label", "died", "--group", "name"), "Secret") {
		t.Error("one patient's five visits were enough to name a level")
	}
}

func TestLeakOfOneSitesSums(t *testing.T) {
	t.Parallel()
	s := newTableStudy(t, hospitals(4))
	s.run("--label", "died").weights(t)
	for _, sites := range []int{2, 1} {
		s.names = s.names[:sites]
		_ = os.Remove(filepath.Join(s.dir, "study", "model.checkpoint"))
		o := s.run("--label", "died")
		if o.err == nil {
			t.Fatalf("the coordinator has trained on %d rows of %d of the four sites", o.model.Training.Rows, sites)
		}
		o.refuses(t, "only with 3 sites in all")
	}
}

func TestLeakOfAStrayColumn(t *testing.T) {
	t.Parallel()
	sites := hospitals(3)
	for i, p := range sites[1] {
		p["hiv_status"] = []string{"positive", "negative"}[i%2]
	}
	for _, options := range [][]string{nil, {"--columns", "age,sex"}} {
		o := newTableStudy(t, sites).run(append(options, "--label", "died")...)
		for _, party := range []int{0, 2, 3} {
			if strings.Contains(o.screens[party], "hiv") {
				t.Fatalf("another party is shown the column: %s", o.screens[party])
			}
		}
		if (o.err == nil) != (options != nil) {
			t.Errorf("with the options %v: %v", options, o.err)
		}
	}
}

func TestTheCohortsTableHasNoSmallCell(t *testing.T) {
	t.Parallel()
	sites := hospitals(3)
	for i, p := range slices.Concat(sites...) {
		if p["ward"] == "icu" && p["died"] == "no" && i > 12 {
			p["ward"] = "east"
		}
	}
	sites[0][0]["bmi"] = ""
	o := newTableStudy(t, sites).run("--label", "died", "--describe")
	var got struct {
		Description struct {
			Columns []struct {
				Missing []*float64
				Levels  []struct{ Rows []*float64 }
			}
		}
	}
	if err := errors.Join(o.err, json.Unmarshal(o.summary, &got)); err != nil {
		t.Fatal(err)
	}
	hidden := 0
	for _, level := range got.Description.Columns[3].Levels {
		if level.Rows[1] == nil && level.Rows[2] == nil && level.Rows[0] != nil {
			hidden++
		} else if math.Min(*level.Rows[1], *level.Rows[2]) < 5 {
			t.Errorf("a cell has %v rows", *level.Rows[1])
		}
	}
	if hidden != 2 || got.Description.Columns[1].Missing[0] != nil {
		t.Errorf("the small cell and one that would give it away, or the single gap, are shown: %s", o.summary)
	}
}

func TestPeersKeepTheSameRules(t *testing.T) {
	t.Parallel()
	g := newPeerGroup(t, 3, []byte(strings.Join(sparseSites(), "")+"1 3:1 701:1\n"))
	for k := range 3 {
		g.add(g.to((k+1)%3), "--state", g.names[k])
	}
	dry := newProcess(g.dir, "laconic", "peer", "run", "group/c.invite", "c.svm", "--dry-run")
	if _, err := dry.run(g.ctx); err != nil || !strings.Contains(dry.stdout.String(), `"rare_features": 1`) || strings.Contains(dry.stdout.String(), "701") {
		t.Errorf("%v: %s", err, &dry.stdout)
	}
	_, errs := g.run()
	g.check(errors.Join(errs...))
	if names := (&testStudy{t: t, dir: g.dir}).load("a.model").Schema.Names(); slices.Contains(names, "701") {
		t.Errorf("the model has the words %v", names)
	}
	for _, name := range g.names {
		log, _ := os.ReadFile(filepath.Join(g.dir, name, "audit.jsonl"))
		for _, want := range []string{`"roster":["a","b","c"]`, `"kind":"offer"`, `"kind":"masked sums","request":"counts for the rules"`} {
			if !bytes.Contains(log, []byte(want)) {
				t.Errorf("the log of %s lacks %s", name, want)
			}
		}
	}
	rows, _ := os.ReadFile(filepath.Join(g.dir, "c.svm"))
	g.check(os.WriteFile(filepath.Join(g.dir, "c.svm"), append(rows, "1 3:1\n"...), 0o600))
	if _, err := g.peers[2].run(g.ctx); err == nil || !strings.Contains(err.Error(), "differ from those of an earlier job") {
		t.Errorf("a peer ran again with one more row: %v", err)
	}
}
