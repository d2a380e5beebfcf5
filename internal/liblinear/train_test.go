package liblinear

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/model"
)

// writeRows writes 90 seeded rows, whose labels come round in the order given. The index 3 is unused.
func writeRows(t *testing.T, labels ...int) string {
	random := rand.New(rand.NewPCG(1, 1))
	var text []byte
	for i := range 90 {
		class := i % len(labels)
		text = fmt.Append(text, labels[class])
		for at, index := range []int{1, 2, 4, 5} {
			if random.IntN(5) > 0 {
				text = fmt.Appendf(text, " %d:%.3f", index, random.NormFloat64()+float64((class+at)%3))
			}
		}
		text = append(text, '\n')
	}
	path := filepath.Join(t.TempDir(), "rows")
	if err := os.WriteFile(path, text, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func train(t *testing.T, flags, rows string) *model.LIBLINEAR {
	t.Helper()
	job, err := ParseTraining(append(strings.Fields(flags), rows, rows+".ours"))
	if err == nil {
		err = job.Run(t.Context(), Streams{io.Discard, io.Discard})
	}
	if err != nil {
		t.Fatal(err)
	}
	return mustRead(t, job.Model)
}

func mustRead(t *testing.T, path string) *model.LIBLINEAR {
	t.Helper()
	file, err := readModel(path)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// At a tight tolerance both programs reach the one optimum, so their files must agree in every
// convention: the order of labels, the sign, the bias, and what -w does to the rest.
func TestModelsMatchLIBLINEAR(t *testing.T) {
	if _, err := exec.LookPath("liblinear-train"); err != nil && os.Getenv("CI") == "" {
		t.Skip("liblinear-train is not installed")
	}
	for _, labels := range [][]int{{-1, 1}, {0, 1}, {1, 0}, {7, -1, 1}} {
		rows := writeRows(t, labels...)
		for _, solver := range []int{0, 1, 2, 3, 5, 6, 7, 11, 12, 13} {
			for _, more := range []string{"-c 0.1", "-c 0.05 -B 2 -w1 3 -w1 0.5 -w-1 2 -p 0", "-c 0.2 -B 0 -p 0.4"} {
				flags := fmt.Sprintf("-s %d -e 1e-7 %s", solver, more)
				if text, err := exec.Command("liblinear-train", append(strings.Fields(flags), rows, rows+".theirs")...).CombinedOutput(); err != nil {
					t.Fatalf("%s: %v\n%s", flags, err, text)
				}
				got, want := train(t, flags, rows), mustRead(t, rows+".theirs")
				if got.Solver != want.Solver || !slices.Equal(got.Labels, want.Labels) || got.Features != want.Features ||
					got.Bias != want.Bias || !floats.EqualApprox(got.W, want.W, 2e-3) {
					t.Errorf("labels %v, %s:\ngot  %v\nwant %v", labels, flags, got, want)
				}
			}
		}
	}
}

// Release 2.3.0 has no -R, so this uses a closed form. For the rows (x, y) = (1, 1) and (3, 5),
// w^2/2 + (1 - w - b)^2 + (5 - 3w - b)^2 is least at w = 8/5 and b = -1/5.
func TestUnpenalisedBias(t *testing.T) {
	rows := filepath.Join(t.TempDir(), "rows")
	if err := os.WriteFile(rows, []byte("1 1:1\n5 1:3\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	if got := train(t, "-s 11 -p 0 -B 1 -R", rows); !floats.EqualApprox(got.W, []float64{1.6, -0.2}, 1e-4) {
		t.Errorf("got the weights %v, want 1.6 and -0.2", got.W)
	}
}

func TestSquaredCorrelationSurvivesLargeMeans(t *testing.T) {
	var a agreement
	for _, pair := range [][2]float64{{1, 1}, {2, 3}, {3, 2}} {
		a.add(1e9+pair[0], 1e9+pair[1])
	}
	if got := a.squaredCorrelation(); math.Abs(got-0.25) > 1e-6 {
		t.Errorf("got %v, want 0.25", got)
	}
}

func FuzzParseTraining(f *testing.F) {
	f.Add("-s 0 -c 4 -w-1 2 -B 1 -R -v 3 -C -q rows model")
	f.Add("-e nan -w -")
	f.Fuzz(func(t *testing.T, line string) {
		job, err := ParseTraining(strings.Fields(line))
		if err == nil && !(job.cost > 0 && job.tolerance() > 0 && job.solver.loss != "" && job.folds >= 0) {
			t.Errorf("accepted %+v", job)
		}
	})
}
