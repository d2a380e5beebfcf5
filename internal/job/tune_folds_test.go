package job

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
)

// numberedRows returns rows of two classes, whose one column is the row's number.
func numberedRows(t *testing.T, n int, positive func(i int) bool) *data.Dataset {
	t.Helper()
	x, y := make([]float64, n), make([]float64, n)
	for i := range n {
		x[i] = float64(i)
		if positive(i) {
			y[i] = 1
		}
	}
	matrix, err := data.FromDense(n, 1, x)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := data.NewClassification(matrix, y)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestGroupsStayWithinAFold(t *testing.T) {
	for seed := range uint64(30) {
		const n, k = 600, 5
		random, group := rand.New(rand.NewPCG(seed, 1)), make([]int32, n)
		for i := range group {
			group[i] = int32(random.IntN(1 + random.IntN(60)))
		}
		rows := numberedRows(t, n, func(i int) bool { return group[i]%4 == 1 })
		rows.Group = group
		folds, err := (&Settings{Threads: 1}).folds(rows, k)
		if err != nil {
			t.Fatal(err)
		}
		home := map[int32]int{}
		for f, fold := range folds {
			for _, g := range fold.Group {
				if other, seen := home[g]; seen && other != f {
					t.Fatalf("the group %d is in the folds %d and %d", g, other, f)
				}
				home[g] = f
			}
			if share := floats.Sum(fold.Y) / floats.Sum(rows.Y); math.Abs(share-1.0/k) > 0.15 || math.Abs(float64(fold.X.Rows)-n/k) > 30 {
				t.Errorf("a fold has %d rows and %.2f of the positive ones", fold.X.Rows, share)
			}
		}
	}
}

func TestTooFewGroupsAreRefused(t *testing.T) {
	rows := numberedRows(t, 6, func(i int) bool { return i < 2 })
	for want, group := range map[string][]int32{"need as many groups": {0, 1, 0, 1, 0, 1}, "fewer than two groups": {0, 0, 1, 2, 3, 4}} {
		rows.Group = group
		if _, err := (&Settings{Threads: 1}).folds(rows, 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// An even split of each count would make the folds alike, so that no penalty could ever help.
func TestCountsAreDealtAsRepeats(t *testing.T) {
	const n, k = 200, 4
	for _, count := range []float64{40, 1e6} {
		rows := numberedRows(t, n, func(i int) bool { return i%2 == 0 })
		rows.Weight = slices.Repeat([]float64{count}, n)
		folds, err := (&Settings{Threads: 1}).folds(rows, k)
		if err != nil {
			t.Fatal(err)
		}
		total, variance := 0.0, 0.0
		for _, fold := range folds {
			total += floats.Sum(fold.Weight)
			for _, weight := range fold.Weight {
				variance += (weight - count/k) * (weight - count/k) / (n * k)
			}
		}
		if binomial := count / k * (1 - 1.0/k); total != count*n || math.Abs(variance/binomial-1) > 0.2 {
			t.Errorf("counts of %v sum to %v, and vary by %v among the folds, want %v", count, total, variance, binomial)
		}
	}
}
