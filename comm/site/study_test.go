package site

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/job"
)

// TestFaultSchedulesOfAStudy strikes while the sites count, place knots, cross-validate and measure. Each
// schedule must end where a run without faults does.
func TestFaultSchedulesOfAStudy(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var rows []*data.Dataset
	for site := range 3 {
		text := "y,x,ward\n"
		for i := range 50 {
			x, ward := random.NormFloat64(), fmt.Sprint("w", random.IntN(2))
			if i < 2 {
				ward = fmt.Sprint("rare", site, i)
			}
			text += fmt.Sprintf("%v,%.3f,%s\n", x+random.NormFloat64() > 0, x, ward)
		}
		path := filepath.Join(t.TempDir(), "rows.csv")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, must(data.Read(t.Context(), []string{path}, data.ReadOptions{Formula: "y ~ ns(x, 2) + ward", Shares: 1})))
	}
	run := func(seed uint64, f faults) *laconic.Result {
		w := newWorld(t, 3, seed, f, func(process int) comm.Member {
			if process == hub {
				own := laconic.MemberOptions{Study: job.StudyOptions{Tune: &job.Search{Grid: []float64{1, 0.01}, Folds: 2}}}
				return must(laconic.NewMember(nil, laconic.Options{Threads: 1, Tol: 1e-8}, own))
			}
			return must(laconic.NewMember(rows[process], laconic.Options{Threads: 1}, laconic.MemberOptions{MinRows: 5}))
		})
		if err := w.run(t.Context()); err != nil || len(w.kept) != 4 {
			t.Fatalf("seed %d: %v, %v", seed, err, w.failed)
		}
		return must(must(laconic.NewMember(nil, laconic.Options{}, laconic.MemberOptions{})).Result(w.kept[0]))
	}
	want := run(0, faults{})
	for seed := range uint64(24) {
		f := randomFaults(seed, 3)
		f.crashes[1+int(seed)*8*(1+f.delay)] = int(seed%4) - 1
		got := run(seed, f)
		if !got.Converged() || math.Abs(got.Objective/want.Objective-1) > 1e-7 || math.Abs(float64(got.Study.Metrics.LogLoss-want.Study.Metrics.LogLoss)) > 1e-4 {
			t.Errorf("seed %d: %s at %v with %+v, and without faults at %v", seed, got.Status, got.Objective, got.Study.Metrics, want.Objective)
		}
	}
}
