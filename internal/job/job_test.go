package job

import (
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/model"
)

// numbered returns n rows of d zeros, whose targets count them.
func numbered(t *testing.T, n, d int) *data.Dataset {
	x, err := data.FromDense(n, d, make([]float64, n*d))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := data.NewRegression(x, floats.Span(make([]float64, n), 1, float64(n)))
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestInitIsMatchedByName(t *testing.T) {
	s, schema := defaults(), data.Schema{Classes: []string{"a", "b"}, Index: []uint32{0, 1, 2, 3}}
	s.Init = &model.Model{Schema: data.Schema{Classes: schema.Classes, Index: []uint32{1, 3, 9}}, Weights: []float64{1, 3, 9, 0.5}}
	j, err := newJob(s, schema, 0, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	// The model's positive class is a, and the job's is b.
	if got, err := j.startingWeights(); err != nil || !slices.Equal(got, []float64{0, -1, 0, -3, -0.5}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestShardsHoldEveryRowOnce(t *testing.T) {
	rows := numbered(t, 10, 3)
	rows.FileRows = []int{1, 0, 6, 3}
	for split, want := range map[string][]int{"random": {4, 3, 3}, "contiguous": {4, 3, 3}, "files": {4, 0, 6}} {
		var sizes []int
		var y []float64
		for _, shard := range (&Settings{Split: split}).shards(rows, 3) {
			sizes, y = append(sizes, shard.X.Rows), append(y, shard.Y...)
		}
		inOrder := slices.Equal(y, rows.Y)
		slices.Sort(y)
		if !slices.Equal(sizes, want) || inOrder != (split == "contiguous") || !slices.Equal(y, slices.Sorted(slices.Values(rows.Y))) {
			t.Errorf("%s: sizes %v, want %v; in order: %v", split, sizes, want, inOrder)
		}
	}
}

func TestFoldsAreStratified(t *testing.T) {
	rows := readShare(t, "../../examples/digits.svm", data.ReadOptions{})
	folds, err := defaults().folds(rows, 7)
	if err != nil {
		t.Fatal(err)
	}
	for class := range rows.Schema.Classes {
		var counts []float64
		for _, fold := range folds {
			counts = append(counts, float64(floats.Count(func(y float64) bool { return int(y) == class }, fold.Y)))
		}
		if floats.Max(counts)-floats.Min(counts) > 1 {
			t.Errorf("class %d is dealt as %v", class, counts)
		}
	}
}
