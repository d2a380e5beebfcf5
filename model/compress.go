package model

import (
	"context"
	"encoding/json"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cursor"
	"github.com/laconic-ml/laconic/objective"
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
	packed.Statistics = objective.Statistics{}
	packed.Training.Status, packed.Training.Objective, packed.Training.Gap = "", math.NaN(), math.Inf(1)
	bytes, err := packed.payloadBudget()
	if err != nil {
		return nil, err
	}

	weights := m.Weights[:m.Features()*m.Outputs()]
	switch {
	case allZero(weights):
		message, _ := codec.Encode(nil, weights, nil, codec.Options{Bits: bits, Bare: true})
		err = packed.setPayload(codec.AppendExact(cursor.AppendField(nil, message), nil), m, nil)
	case rows == nil:
		err = packed.setPayload(m.roundBlindly(bytes), m, nil)
	default:
		err = m.roundForRows(ctx, &packed, rows, bytes)
	}
	if err != nil {
		return nil, err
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

// setPayload gives a compressed copy of the full model its payload and its weights. If the rows' moments are
// given, the intercepts take up the mean error of the scores.
func (m *Model) setPayload(payload []byte, full *Model, seen *moments) error {
	weights, err := unpack(payload, full.Features(), full.Outputs())
	if err != nil {
		return err
	}
	m.Packed, m.Weights = &Packed{Bits: m.Packed.Bits, Payload: payload}, append(weights, full.Intercepts()...)
	if seen != nil && m.Intercept {
		for j, mean := range seen.mean {
			floats.AddScaled(m.Intercepts(), mean, full.Feature(j))
			floats.AddScaled(m.Intercepts(), -mean, m.Feature(j))
		}
	}
	return nil
}

// searchWidth is the number of paths in the last rounding. Four times as many gain only about 1% more.
const searchWidth = 32

// roundForRows rounds in several ways, and gives packed the one whose scores are nearest on the rows. Quick
// trials choose the settings. A wider search follows, for each class's own rows if there are a few classes.
func (m *Model) roundForRows(ctx context.Context, packed *Model, rows *data.Dataset, bytes int) error {
	seen, err := m.measure(ctx, rows)
	if err != nil {
		return err
	}
	var (
		best        effort
		payload     []byte
		least, step float64
	)
	try := func(e effort) {
		if ctx.Err() != nil {
			return
		}
		r := m.followingRounder(seen, nil, e)
		candidate := r.pack(bytes)
		weights, err := unpack(candidate, m.Features(), m.Outputs())
		if err != nil {
			return
		}
		if loss := seen.scoreError(m, weights); payload == nil || loss < least {
			best, payload, least, step = e, candidate, loss, r.step
		}
	}
	for _, octaves := range []float64{0, 4, 2, 1} {
		try(effort{octaves, 0.03, 0, 1})
	}
	for _, damping := range []float64{0.001, 0.01, 0.1, 0.3} {
		try(effort{best.octaves, damping, 0, 1})
	}
	// The rest concerns only the block, which is little of a wide model.
	thorough := m.Features() <= 8*maxBlock && m.Outputs() <= maxContested
	if thorough {
		for _, damping := range []float64{0.003, 0.01, 0.03, 0.1} {
			try(effort{best.octaves, damping, 0.8, 1})
		}
		if best.width = searchWidth; m.Outputs() == 1 {
			try(best)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := packed.setPayload(payload, m, seen); err != nil || !thorough || m.Outputs() == 1 {
		return err
	}

	rivals, err := m.newContest(ctx, rows, seen)
	if err != nil {
		return err
	}
	// Two sweeps over the classes settle their errors. Each step that is then tried gets one more sweep from there.
	r := m.followingRounder(seen, rivals, best)
	for range 2 {
		r.rivalErrors = r.roundBlock(make([]int32, len(r.weights)), step)
	}
	other := *packed
	if loss := m.fitIntercepts(packed, rows); other.setPayload(r.pack(bytes), m, seen) == nil && m.fitIntercepts(&other, rows) < loss {
		*packed = other
	}
	return ctx.Err()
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
