package model

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cursor"
)

const (
	// fileAllowance is what a compressed file may hold beyond its names and its budget.
	fileAllowance = 600
	// leastPayload is what even the smallest model gets: fewer bytes would hardly shorten its file.
	leastPayload = 128
)

// Compress returns a copy of the model whose weights take this many bits each, from 0.1 to 16. Its file is
// no longer than that, the names of its features and classes, and 600 bytes. Zero weights stay zero.
//
// Given rows, which need no labels, it minimises the error of their scores rather than of the weights, and
// loses far less accuracy. They may be nil. The copy is not the optimum, so it has no certificate.
func (m *Model) Compress(ctx context.Context, bits float64, rows *data.Dataset) (*Model, error) {
	if err := errors.Join(codec.Options{Bits: bits}.Check(), m.check()); err != nil {
		return nil, err
	}
	packed := *m
	packed.Packed, packed.StandardErrors, packed.precedence = &Packed{Bits: bits}, nil, nil
	packed.Training.Status, packed.Training.Objective, packed.Training.Gap = "", math.NaN(), math.Inf(1)
	bytes, err := packed.payloadBudget()
	if err != nil {
		return nil, err
	}

	weights := m.Weights[:m.Features()*m.Outputs()]
	var seen *moments
	switch {
	case allZero(weights):
		message, _ := codec.Encode(nil, weights, nil, codec.Options{Bits: bits, Bare: true})
		packed.Packed.Payload = codec.AppendExact(cursor.AppendField(nil, message), nil)
	case rows == nil:
		packed.Packed.Payload = m.blindRounder(bytes).pack(bytes)
	default:
		if seen, err = m.measure(ctx, rows); err == nil {
			packed.Packed.Payload, err = m.bestPayload(ctx, seen, bytes)
		}
	}
	if err != nil {
		return nil, err
	}
	if packed.Weights, err = unpack(packed.Packed.Payload, m.Features(), m.Outputs()); err != nil {
		return nil, err
	}
	packed.Weights = append(packed.Weights, m.Intercepts()...)
	if seen != nil && m.Intercept {
		// The intercepts take up the mean error of the scores.
		for j, mean := range seen.mean {
			floats.AddScaled(packed.Intercepts(), mean, m.Feature(j))
			floats.AddScaled(packed.Intercepts(), -mean, packed.Feature(j))
		}
	}
	if err := packed.check(); err != nil {
		return nil, err
	}
	roundIntercepts(packed.Intercepts())
	return &packed, nil
}

// payloadBudget returns the bytes for the payload of a model that has none yet. If the intercepts
// outgrow the allowance, they come out of the budget.
func (m *Model) payloadBudget() (int, error) {
	file, err := m.MarshalBinary()
	if err != nil {
		return 0, err
	}
	names, err := json.Marshal(&m.Schema)
	if err != nil {
		return 0, err
	}
	const margin = 16 // for the lengths of fields
	overhead := len(file) - len(names) + margin
	if m.Intercept {
		overhead += interceptBytes(m.Outputs()) - len(codec.AppendExact(nil, m.Intercepts()))
	}
	bytes := int(m.Packed.Bits*float64(len(m.Weights))/8) - max(0, overhead-fileAllowance)
	return max(bytes, leastPayload), nil
}

// blindRounder is for a model without data. It takes features to be of one scale and to have one mean,
// as pixels, counts and indicators roughly do. But a small weight may belong to a large column, so it keeps
// the leading bits of a table's few numeric columns, and of every feature if the budget allows.
func (m *Model) blindRounder(bytes int) *rounder {
	weights := m.Weights[:m.Features()*m.Outputs()]
	typical := floats.Norm(weights, 2) / math.Sqrt(float64(m.Features()))
	exponents, ample := make([]float64, m.Features()), bytes >= len(weights)
	relative := func(j int, extra float64) {
		if norm := floats.Norm(m.Feature(j), 2); norm > 0 {
			exponents[j] = clampExponent(math.Round(math.Log2(typical)-math.Log2(norm)) + extra)
		}
	}
	if ample {
		for j := range exponents {
			relative(j, 0)
		}
	} else if numeric := m.numericFeatures(); 4*len(numeric) <= bytes {
		for _, j := range numeric {
			relative(j, 4)
		}
	}
	r := m.newRounder(exponents)
	r.keepLength = m.Classifier()
	r.variance, r.mean = slices.Repeat([]float64{1}, m.Features()), make([]float64, m.Features())
	for j, e := range exponents {
		if e == 0 && !ample {
			r.mean[j] = 1
		}
	}
	return r
}

// numericFeatures returns the features that are a table's numeric columns.
func (m *Model) numericFeatures() (features []int) {
	if !m.table() {
		return nil
	}
	j := 0
	for _, column := range m.Schema.Table.Columns {
		if column.Kind == data.Numeric {
			features = append(features, j)
			j++
		}
		j += len(column.Levels)
	}
	return features
}

func clampExponent(e float64) float64 { return max(-maxExponent, min(e, maxExponent)) }

// bestPayload rounds in several ways, and returns the one whose scores are nearest on the data.
// It first chooses how closely each feature's step follows its spread, which costs bits to send, and
// then how much to damp the covariance.
func (m *Model) bestPayload(ctx context.Context, seen *moments, bytes int) ([]byte, error) {
	type choice struct{ octaves, damping float64 }
	var (
		best    choice
		payload []byte
		least   float64
	)
	try := func(c choice) {
		if ctx.Err() != nil {
			return
		}
		r := m.newRounder(seen.exponents(m, c.octaves))
		r.follow(seen, c.damping, m.Intercept)
		candidate := r.pack(bytes)
		weights, err := unpack(candidate, m.Features(), m.Outputs())
		if err != nil {
			return
		}
		if loss := seen.scoreError(m, weights); payload == nil || loss < least {
			best, payload, least = c, candidate, loss
		}
	}
	for _, octaves := range []float64{0, 4, 2, 1} {
		try(choice{octaves, 0.03})
	}
	for _, damping := range []float64{0.001, 0.01, 0.1, 0.3} {
		try(choice{best.octaves, damping})
	}
	return payload, ctx.Err()
}

// Difference says how far two models' predictions are apart. Rows count by their weights.
type Difference struct {
	// Agreement is the share of rows that get the same class. It is NaN for a regression.
	Agreement float64
	// ScoreError is the root mean square difference of the scores.
	ScoreError float64
}

// Compare returns the difference on some rows from another model of the same classes, such as a compressed copy.
func (m *Model) Compare(other *Model, rows *data.Dataset) Difference {
	ours, theirs, outputs := m.Scores(rows), other.Scores(rows), m.Outputs()
	var total, same, squares float64
	for i := range rows.X.Rows {
		a, b, weight := ours[i*outputs:][:outputs], theirs[i*outputs:][:outputs], rowWeight(rows, i)
		if m.Class(a) == other.Class(b) {
			same += weight
		}
		distance := floats.Distance(a, b, 2)
		total, squares = total+weight, squares+weight*distance*distance/float64(outputs)
	}
	if !m.Classifier() {
		same = math.NaN()
	}
	return Difference{Agreement: same / total, ScoreError: math.Sqrt(squares / total)}
}

func rowWeight(rows *data.Dataset, i int) float64 {
	if rows.Weight == nil {
		return 1
	}
	return rows.Weight[i]
}
