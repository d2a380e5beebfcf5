package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/tile"
)

// Scores returns x.w + b, plus any offset, for each row in turn: [Model.Outputs] values a row.
// They are NaN for rows that [Model.Check] refuses.
func (m *Model) Scores(rows *data.Dataset) []float64 {
	if m.Check(rows) != nil {
		return slices.Repeat([]float64{math.NaN()}, rows.X.Rows*m.Outputs())
	}
	return m.Scorer(schemaOf(rows)).Scores(rows)
}

// A Scorer gives [Model.Scores] for many batches of rows with one schema, having matched its
// features once. Goroutines can share it.
type Scorer struct {
	weights    tile.Multiplier
	intercepts []float64
}

// Scorer returns a scorer for rows with this schema.
func (m *Model) Scorer(schema *data.Schema) Scorer {
	return Scorer{tile.NewMultiplier(m.WeightsFor(schema), m.Outputs()), m.Intercepts()}
}

// Scores returns the rows' scores.
func (s Scorer) Scores(rows *data.Dataset) []float64 {
	outputs := len(s.intercepts)
	scores := make([]float64, rows.X.Rows*outputs)
	s.weights.Multiply(scores, rows.X)
	for i := range rows.X.Rows {
		for k, intercept := range s.intercepts {
			if rows.Offset != nil {
				intercept += rows.Offset[i]
			}
			scores[i*outputs+k] += intercept
		}
	}
	return scores
}

// Predict returns each row's predicted value or, for a classifier, the position of its class in
// Schema.Classes.
func (m *Model) Predict(rows *data.Dataset) ([]float64, error) {
	if err := m.Check(rows); err != nil {
		return nil, err
	}
	scores, outputs := m.Scores(rows), m.Outputs()
	predictions := make([]float64, rows.X.Rows)
	for i := range predictions {
		if m.Classifier() {
			predictions[i] = float64(m.Class(scores[i*outputs : (i+1)*outputs]))
		} else {
			predictions[i] = m.Value(scores[i])
		}
	}
	return predictions, nil
}

// Labels returns the name of each row's predicted class.
func (m *Model) Labels(rows *data.Dataset) ([]string, error) {
	if !m.Classifier() {
		return nil, fmt.Errorf("a model with the %s loss predicts numbers, not classes", m.Loss)
	}
	classes, err := m.Predict(rows)
	var labels []string
	for _, class := range classes {
		labels = append(labels, m.Schema.Classes[int(class)])
	}
	return labels, err
}

// Probabilities returns, for each row in turn, the probability of each of Schema.Classes.
func (m *Model) Probabilities(rows *data.Dataset) ([]float64, error) {
	if !m.Probabilistic() {
		return nil, fmt.Errorf("a model with the %s loss gives no probabilities; only %s does", m.Loss, strings.Join(problem.Probabilistic(), " or "))
	}
	if err := m.Check(rows); err != nil {
		return nil, err
	}
	scores, outputs := m.Scores(rows), m.Outputs()
	probabilities := make([]float64, 0, rows.X.Rows*len(m.Schema.Classes))
	for i := range rows.X.Rows {
		probabilities = m.AppendProbabilities(probabilities, scores[i*outputs:(i+1)*outputs])
	}
	return probabilities, nil
}

// Class returns the class that one row's scores predict. A tie goes to the negative class of two,
// and to the earliest of more.
func (m *Model) Class(scores []float64) int {
	switch {
	case len(scores) > 1 && m.precedence != nil:
		return slices.MaxFunc(m.precedence, func(a, b int) int { return cmp.Compare(scores[a], scores[b]) })
	case len(scores) > 1:
		return floats.MaxIdx(scores)
	case scores[0] > 0:
		return m.Positive
	}
	return 1 - m.Positive
}

// Value returns what a regression predicts from a score: the score itself, or its exponential under a log link.
func (m *Model) Value(score float64) float64 {
	if family := m.Family(); !family.Classifier {
		return family.Mean(score)
	}
	return score
}

// AppendProbabilities appends each class's probability, given one row's scores from a
// [Model.Probabilistic] model.
func (m *Model) AppendProbabilities(dst, scores []float64) []float64 {
	total := m.logTotal(scores)
	for class := range m.Schema.Classes {
		dst = append(dst, math.Exp(m.logShare(scores, class)-total))
	}
	return dst
}

func (m *Model) logProbability(scores []float64, class int) float64 {
	return m.logShare(scores, class) - m.logTotal(scores)
}

// logShare returns the logarithm of a class's probability, up to a term that all classes share.
func (m *Model) logShare(scores []float64, class int) float64 {
	switch {
	case len(scores) == 1 && class == m.Positive:
		return logSigmoid(scores[0])
	case len(scores) == 1:
		return logSigmoid(-scores[0])
	case m.OneVsRest:
		return logSigmoid(scores[class])
	}
	return scores[class]
}

// logTotal returns the term that logShare leaves out.
func (m *Model) logTotal(scores []float64) float64 {
	if len(scores) == 1 {
		return 0
	}
	largest, sum := m.logShare(scores, floats.MaxIdx(scores)), 0.0
	for class := range scores {
		sum += math.Exp(m.logShare(scores, class) - largest)
	}
	return largest + math.Log(sum)
}

func logSigmoid(z float64) float64 { return min(z, 0) - math.Log1p(math.Exp(-math.Abs(z))) }
