package site

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/conformance"
	"github.com/laconic-ml/laconic/comm/internal/link"
	"github.com/laconic-ml/laconic/data"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func conforming(process int) comm.Member { return conformance.Member{Rank: process, AllFeatures: true} }

func randomFaults(seed uint64, sites int) faults {
	random := rand.New(rand.NewPCG(seed, 0))
	f := faults{
		loss: 0.3 * random.Float64(), repeat: 0.2 * random.Float64(), delay: random.IntN(5),
		crashes: map[int]int{}, outage: 1 + random.IntN(80),
	}
	for range 1 + random.IntN(4) {
		f.crashes[1+random.IntN(60*(1+f.delay))] = random.IntN(sites+1) - 1
	}
	return f
}

func TestConformanceUnderFaults(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(t, 3, seed/2, randomFaults(seed/2, 3), conforming)
		if w.unmasked = seed%2 == 1; w.unmasked {
			w.member = func(process int) comm.Member { return conformance.Member{Rank: process} }
		}
		if err := w.run(t.Context()); err != nil {
			t.Fatal(err)
		}
		for process := hub; process < 3; process++ {
			if err := errors.Join(w.failed[process], conformance.Check(w.kept[process], 3)); err != nil {
				t.Errorf("seed %d, process %d: %v", seed, process, err)
			}
		}
	}
}

// shards writes three sites' files. The last site lacks a class, and each lacks a feature.
func shards(t *testing.T) (paths []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for site := range 3 {
		var text strings.Builder
		for range 20 + 10*site {
			label := 2*random.IntN(2-site/2) - 1
			fmt.Fprint(&text, label)
			for j := range 12 {
				if j != site {
					fmt.Fprintf(&text, " %d:%.3f", j+1, 0.3*(random.NormFloat64()+0.1*float64(label*(j%4))))
				}
			}
			text.WriteString("\n")
		}
		paths = append(paths, filepath.Join(t.TempDir(), "rows.svm"))
		if err := os.WriteFile(paths[site], []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

// objectiveOf works out P from the weights alone.
func objectiveOf(r *laconic.Result, rows *data.Dataset) float64 {
	p := 0.0
	for i, score := range r.Model.Scores(rows) {
		if margin := score * (2*rows.Y[i] - 1); r.Model.Loss == "hinge" {
			p += max(0, 1-margin) / float64(len(rows.Y))
		} else {
			p += math.Log1p(math.Exp(-margin)) / float64(len(rows.Y))
		}
	}
	for _, w := range r.Model.Weights[:rows.X.Cols] {
		p += r.Model.L2/2*w*w + r.Model.L1*math.Abs(w)
	}
	return p
}

// TestFaultSchedules trains through loss, repeats, delay, restarts with and without state, and crashes
// while saving. Every process must end with the same certified model of the pooled rows.
func TestFaultSchedules(t *testing.T) {
	paths := shards(t)
	pooled := must(data.Read(t.Context(), paths, data.ReadOptions{}))
	var rows []*data.Dataset
	for _, path := range paths {
		rows = append(rows, must(data.Read(t.Context(), []string{path}, data.ReadOptions{Shares: 1})))
	}
	jobs := []laconic.Options{{}, {Method: "consensus", Bits: 4}, {Method: "lbfgs", Bits: 8}, {Loss: "hinge"}, {L1: 0.01}}
	var optima []float64
	for _, job := range jobs {
		optima = append(optima, objectiveOf(must(laconic.Train(t.Context(), pooled, laconic.Options{Loss: job.Loss, L1: job.L1, Tol: 1e-8})), pooled))
	}
	schedules, resumed := uint64(200), 0
	if testing.Short() {
		schedules = 20
	}
	for seed := range schedules {
		job, optimum, folder := jobs[seed%5], optima[seed%5], t.TempDir()
		job.Threads, job.Checkpoint = 1, filepath.Join(folder, "hub")
		job.Notice = func(text string) { resumed += strings.Count(text, "carrying on") }
		w := newWorld(t, 3, seed, randomFaults(seed, 3), func(process int) comm.Member {
			if process == hub {
				return must(laconic.NewMember(nil, job, laconic.MemberOptions{}))
			}
			own := laconic.Options{Threads: 1}
			if process == int(seed%4) {
				own.Checkpoint = filepath.Join(folder, "site")
			}
			return must(laconic.NewMember(rows[process], own, laconic.MemberOptions{MinRows: 5, Fingerprint: true}))
		})
		w.crash = func() func() { return dieWhileSaving(t, job.Checkpoint) }
		if err := w.run(t.Context()); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for process := hub; process < 3; process++ {
			end, ok := w.kept[process]
			if !ok {
				t.Fatalf("seed %d: process %d has no model: %v", seed, process, w.failed)
			}
			result := must(must(laconic.NewMember(nil, laconic.Options{}, laconic.MemberOptions{})).Result(end))
			p := objectiveOf(result, pooled)
			if !result.Converged() || math.Abs(p-result.Objective) > 1e-10 || (p-optimum)/optimum > result.Gap+1e-12 || result.Gap > 1e-4 ||
				!slices.Equal(end.Result, w.kept[hub].Result) {
				t.Errorf("seed %d, process %d: %s at %v (really %v) with gap %v; the optimum is %v", seed, process, result.Status, result.Objective, p, result.Gap, optimum)
			}
		}
	}
	if resumed < int(schedules)/10 {
		t.Errorf("only %d runs carried on from a checkpoint", resumed)
	}
}

// dieWhileSaving returns a function that puts the folder back as it is now, with half of a next checkpoint.
func dieWhileSaving(t *testing.T, folder string) func() {
	path := filepath.Join(folder, "model.checkpoint")
	saved, missing := os.ReadFile(path)
	return func() {
		err := os.RemoveAll(path)
		if missing == nil {
			err = os.WriteFile(path, saved, 0o600)
		}
		if err = errors.Join(err, os.WriteFile(filepath.Join(folder, ".laconic-0.tmp"), saved[:len(saved)/2], 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q", err, part)
		}
	}
}

func TestDeadlineNamesTheAbsentSite(t *testing.T) {
	w := newWorld(t, 3, 0, faults{crashes: map[int]int{20: 1}, outage: 2 * maxTicks}, conforming)
	if err := w.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, process := range []int{hub, 0, 2} {
		wantError(t, w.failed[process], "gave up after waiting 1m0s for site s1 (silent)")
	}
	if !slices.Contains(w.said, "site s1 (silent)") {
		t.Errorf("the status never named it: %q", w.said)
	}
}

func TestSiteGivesUpOnAnAbsentCoordinator(t *testing.T) {
	w := newWorld(t, 1, 0, faults{}, conforming)
	for range testDeadline/link.TickEvery + 1 {
		w.step(t.Context())
	}
	wantError(t, w.failed[0], "gave up after waiting 1m0s for the coordinator")
}

func TestBadPacketsNameTheSite(t *testing.T) {
	for want, change := range map[string]func([]byte) []byte{
		"protocol version 3": func(b []byte) []byte { return append([]byte{link.Version + 1}, b[1:]...) },
		"malformed packet":   func(b []byte) []byte { return b[:2] },
		"malformed message":  func(b []byte) []byte { return b[:len(b)-len(b)/500] },
	} {
		w := newWorld(t, 2, 0, faults{}, conforming)
		w.tamper = func(site int, packet []byte) []byte {
			if site == 1 {
				return change(packet)
			}
			return packet
		}
		if err := w.run(t.Context()); err != nil {
			t.Fatal(err)
		}
		wantError(t, w.failed[hub], "site s1: ", want)
	}
}

// secretive fails with a text that must not leave its site.
type secretive struct{ conformance.Member }

func (secretive) Worker([]byte, int) (comm.Worker, error) {
	return nil, errors.New("the cell says Alice")
}

func TestASitesOwnErrorStaysThere(t *testing.T) {
	w := newWorld(t, 1, 0, faults{}, func(process int) comm.Member { return secretive{conformance.Member{Rank: process}} })
	if err := w.run(t.Context()); err != nil || strings.Contains(fmt.Sprint(w.failed[hub]), "Alice") {
		t.Fatal(err, w.failed[hub])
	}
	wantError(t, w.failed[hub], "site s0: it has failed")
	wantError(t, w.failed[0], "Alice")
}

func TestSiteWithOtherDataIsRefusedUntilItIsRight(t *testing.T) {
	starts := 0
	var w *world
	w = newWorld(t, 2, 0, faults{crashes: map[int]int{20: 1}, outage: 5}, func(process int) comm.Member {
		if process == 1 {
			if starts++; starts == 2 {
				process, w.back[1] = 7, 100
			}
		}
		return conforming(process)
	})
	if err := errors.Join(w.run(t.Context()), conformance.Check(w.kept[1], 2)); err != nil {
		t.Fatal(err)
	}
	wantError(t, errors.New(strings.Join(w.said, "\n")), "site s1 is refused: it has come back with other data")
}

func TestCancelledWaitNamesTheSite(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	w := newWorld(t, 1, 0, faults{}, conforming)
	w.back[0] = 2 * maxTicks
	if err := w.run(ctx); err != nil {
		t.Fatal(err)
	}
	wantError(t, w.failed[hub], "site s0 (not joined)")
}

func FuzzMessage(f *testing.F) {
	f.Add(message{kindOffer, 0, 0, []byte("0,")}.encode())
	f.Add(failure("a\x1b[2Jb").encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		l := leader{Options: Options{}.withDefaults(), links: newLinks(false, 1, 0, 1000, func(int, []byte) {}), sites: make([]remote, 1)}
		if err := l.handle(0, link.Event{Message: b}); err != nil && strings.ContainsAny(err.Error(), "\x1b\n") {
			t.Fatalf("%q is not safe to print", err)
		}
	})
}
