package cli

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/model"
)

// A testSet holds labelled rows in the columns and classes of the training data.
type testSet struct {
	schema  data.Schema
	batches []data.Dataset
}

func readTestSet(ctx context.Context, path string, schema data.Schema, options data.ReadOptions) (*testSet, error) {
	set, labelled := &testSet{schema: schema}, false
	options = data.ReadOptions{
		Threads: options.Threads, Notice: options.Notice, MissingDrop: options.MissingDrop,
		Encoding: options.Encoding, Decimal: options.Decimal, Dates: options.Dates,
	}
	err := data.Scan(ctx, []string{path}, &set.schema, options, func(batch *data.Batch) error {
		labelled = labelled || slices.ContainsFunc(batch.Y, func(y float64) bool { return !math.IsNaN(y) })
		set.batches = append(set.batches, batch.Dataset)
		return nil
	})
	if err == nil && !labelled {
		err = fmt.Errorf("%s has no labelled rows to test on; for rows without labels, use laconic predict", path)
	}
	return set, err
}

func (s *testSet) measure(m *model.Model) model.Metrics {
	tally, scorer := m.NewTally(), m.Scorer(&s.schema)
	for i := range s.batches {
		tally.Add(&s.batches[i], scorer.Scores(&s.batches[i]))
	}
	return tally.Metrics()
}
