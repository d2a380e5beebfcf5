package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/laconic-ml/laconic/internal/slowlink"
	"github.com/laconic-ml/laconic/model"
)

// A patient is a row of a made-up hospital's table, by column.
type patient map[string]string

func (p patient) number(column string) float64 {
	x, _ := strconv.ParseFloat(p[column], 64)
	return x
}

// hospitals returns the rows of so many, with some 60 each.
func hospitals(sites int) (all [][]patient) {
	random := rand.New(rand.NewPCG(5, 6))
	for site := range sites {
		var rows []patient
		for range 58 + 2*site {
			age, bmi, male, ward := math.Round(60+12*random.NormFloat64()), 27+4*random.NormFloat64(), random.IntN(2), random.IntN(3)
			risk := 1 / (1 + math.Exp(0.8-0.06*(age-60)-0.1*(bmi-27)-0.7*float64(male)-0.2*float64(ward)))
			rows = append(rows, patient{
				"age": fmt.Sprint(age), "bmi": fmt.Sprintf("%.2f", bmi), "sex": []string{"f", "m"}[male], "ward": []string{"east", "icu", "west"}[ward],
				"died": map[bool]string{true: "yes", false: "no"}[random.Float64() < risk],
			})
		}
		all = append(all, rows)
	}
	return all
}

func tableText(rows []patient) string {
	var columns []string
	for column := range rows[0] {
		columns = append(columns, column)
	}
	slices.Sort(columns)
	text := strings.Join(columns, ",") + "\n"
	for _, row := range rows {
		var cells []string
		for _, column := range columns {
			cells = append(cells, row[column])
		}
		text += strings.Join(cells, ",") + "\n"
	}
	return text
}

// A testStudy is a folder with the files of the sites a, b and so on.
type testStudy struct {
	t     *testing.T
	dir   string
	names []string
	// address is where the coordinator listens.
	address string
	// join holds more flags for every site.
	join []string
}

func newTestStudy(t *testing.T, files ...string) *testStudy {
	t.Helper()
	s := &testStudy{t: t, dir: t.TempDir(), names: strings.Split("abcde"[:len(files)], "")}
	var err error
	if s.address, err = slowlink.FreeAddress(); err != nil {
		t.Fatal(err)
	}
	for k, text := range files {
		s.write(s.names[k]+".data", text)
	}
	return s
}

func newTableStudy(t *testing.T, sites [][]patient) *testStudy {
	t.Helper()
	var files []string
	for _, rows := range sites {
		files = append(files, tableText(rows))
	}
	return newTestStudy(t, files...)
}

func (s *testStudy) write(name, text string) {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *testStudy) coordinator(options ...string) *process {
	args := []string{"laconic", "coordinate", "--sites", strings.Join(s.names, ","), "--state", "study", "--listen", s.address}
	return newProcess(s.dir, append(args, options...)...)
}

func (s *testStudy) site(name string, options ...string) *process {
	args := []string{"laconic", "join", "study/" + name + ".invite", name + ".data", "--state", name, "-o", name + ".model", "--threads", "1"}
	return newProcess(s.dir, slices.Concat(args, s.join, options)...)
}

// An outcome is all that the parties are shown of a job.
type outcome struct {
	// err is the coordinator's, and model is nil if there is one.
	err     error
	model   *model.Model
	summary []byte
	// screens holds each site's output, and last the coordinator's.
	screens []string
}

// run runs one job, with a join for each site.
func (s *testStudy) run(options ...string) (o outcome) {
	s.t.Helper()
	ctx, cancel := context.WithCancel(testContext(s.t))
	defer cancel()
	hub, last := s.coordinator(options...), filepath.Join(s.dir, "study", s.names[len(s.names)-1]+".invite")
	_ = os.Remove(last) // Its return tells that the coordinator is up.
	var all sync.WaitGroup
	all.Go(func() {
		_, o.err = hub.run(ctx)
		if o.err != nil {
			time.AfterFunc(time.Second, cancel) // A site that came too late would wait for the next job.
		}
	})
	awaitFile(ctx, last)
	var parties []*process
	for _, name := range s.names {
		site := s.site(name)
		parties = append(parties, site)
		all.Go(func() { _, _ = site.run(ctx) }) // The coordinator's error tells.
	}
	all.Wait()
	for _, p := range append(parties, hub) {
		o.screens = append(o.screens, p.stdout.String()+p.stderr.String())
	}
	o.summary = hub.stdout.Bytes()
	if o.err == nil && !slices.Contains(options, "--describe") {
		o.model = s.load("a.model")
	}
	return o
}

func (s *testStudy) load(name string) *model.Model {
	s.t.Helper()
	m, err := model.Load(filepath.Join(s.dir, name))
	if err != nil {
		s.t.Fatal(err)
	}
	return m
}

// stay starts a site for each name that serves jobs until the test ends.
func (s *testStudy) stay(ctx context.Context, options ...string) (sites []*process) {
	ctx, cancel := context.WithCancel(ctx)
	var all sync.WaitGroup
	s.t.Cleanup(func() {
		cancel()
		all.Wait()
	})
	for _, name := range s.names {
		site := s.site(name, append(options, "--stay")...)
		sites = append(sites, site)
		all.Go(func() {
			awaitFile(ctx, filepath.Join(s.dir, "study", name+".invite"))
			if _, err := site.run(ctx); ctx.Err() == nil {
				s.t.Errorf("site %s has left: %v", name, err)
			}
		})
	}
	return sites
}

// lead runs a job of sites that stay, and reads its summary.
func (s *testStudy) lead(ctx context.Context, hub *process, summary any) {
	s.t.Helper()
	_, err := hub.run(ctx)
	if err == nil {
		err = json.Unmarshal(hub.stdout.Bytes(), summary)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func (o outcome) refuses(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if o.err == nil || !strings.Contains(o.err.Error(), part) {
			t.Errorf("got %v, want a refusal with %q", o.err, part)
		}
	}
}

// weights returns the model's by name.
func (o outcome) weights(t *testing.T) map[string]float64 {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	weights := map[string]float64{}
	for j, name := range o.model.Schema.Names() {
		weights[name] = o.model.Weights[j*o.model.Outputs()]
	}
	return weights
}
