//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cli"
	"github.com/laconic-ml/laconic/model"
)

// A predictRequest comes with a model file, and asks for its predictions on the rows of some files or,
// with no Paths, on the matrix.
type predictRequest struct {
	Paths []string
	// Flags are those of the command predict that say how to read the files.
	Flags []string
	// ZeroBased, if set, says whether the matrix's first column is the LIBSVM index 0 or 1.
	ZeroBased *bool
	// Kind is "predictions", "probabilities" or "scores".
	Kind string
}

// predict answers with the values row by row. A classifier predicts the positions of its classes.
func (s *server) predict(r *predictRequest, file []byte) error {
	m, err := model.Read(bytes.NewReader(file))
	if err != nil {
		return err
	}
	if r.Kind == "probabilities" && !m.Probabilistic() {
		return fmt.Errorf("a model with the %s loss gives no probabilities; try decision_function", m.Loss)
	}
	score := s.scoreFiles
	if r.Paths == nil {
		score = s.scoreMatrix
	}
	var values []float64
	err = score(r, m, func(scores []float64) { values = appendValues(values, m, r.Kind, scores) })
	if err == nil {
		s.send(object{"done": true}, bytesOf(values))
	}
	return err
}

// scoreFiles passes on the scores of each batch of rows in turn.
func (s *server) scoreFiles(r *predictRequest, m *model.Model, use func(scores []float64)) error {
	options, err := cli.PredictReading(r.Flags)
	if err != nil {
		return err
	}
	options.Notice = func(notice string) { s.send(object{"notice": notice}) }
	scorer := m.Scorer(&m.Schema)
	return data.Scan(context.Background(), r.Paths, &m.Schema, options, func(batch *data.Batch) error {
		use(scorer.Scores(&batch.Dataset))
		return nil
	})
}

// scoreMatrix passes on the scores of the matrix, once its columns are numbered as the model's features are.
func (s *server) scoreMatrix(r *predictRequest, m *model.Model, use func(scores []float64)) error {
	first, err := firstIndex(m, s.matrix.Cols, r.ZeroBased)
	if err := cmp.Or(s.matrix.wait(), err); err != nil {
		return err
	}
	rows := s.matrix.dataset(nil, nil, nil, s.matrix.schema(first, 0))
	if err := m.Check(rows); err != nil {
		return err
	}
	use(m.Scores(rows))
	return nil
}

func appendValues(values []float64, m *model.Model, kind string, scores []float64) []float64 {
	for row := range slices.Chunk(scores, m.Outputs()) {
		switch {
		case kind == "scores":
			values = append(values, row...)
		case kind == "probabilities":
			values = m.AppendProbabilities(values, row)
		case m.Classifier():
			values = append(values, float64(m.Class(row)))
		default:
			values = append(values, m.Value(row[0]))
		}
	}
	return values
}

// firstIndex returns the LIBSVM index of a matrix's first column. Files count from 0 or from 1, and a
// model lacks the columns that were empty, so only a matrix that the model's indices span shows which.
func firstIndex(m *model.Model, cols int, zeroBased *bool) (int, error) {
	index := m.Schema.Index
	if len(index) == 0 || (zeroBased != nil && *zeroBased) {
		return 0, nil
	}
	first, last := int(index[0]), int(index[len(index)-1])
	switch {
	case zeroBased != nil || (first > 0 && last == cols):
		return 1, nil
	case first == 0 && last == cols-1:
		return 0, nil
	}
	return 0, fmt.Errorf("the model's features run from %d to %d, and X has %d columns; if that is right, say whether its first column "+
		"is feature 0, with zero_based=True or zero_based=False", first, last, cols)
}
