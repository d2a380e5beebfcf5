package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
)

// tallyOf counts rows with these labels and scores, under the logistic loss.
func tallyOf(classes []string, y, scores []float64) *Tally {
	schema := data.Schema{Classes: classes}
	m := &Model{Problem: problem.Problem{Loss: "logistic", Positive: 1}, Schema: schema}
	tally := m.NewTally()
	tally.Add(&data.Dataset{Y: y, Schema: schema}, scores)
	return tally
}

func wantFigures(t *testing.T, got, want []float64, tolerance float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPrecisionRecallAndBrier(t *testing.T) {
	odds := math.Log(3) // a probability of 3/4
	m := tallyOf([]string{"no", "yes"}, []float64{1, 1, 1, 1, 0, 0}, []float64{odds, odds, -odds, -odds, odds, -odds}).Metrics()
	wantFigures(t, []float64{m.Precision, m.Recall, m.F1, m.Brier}, []float64{2.0 / 3, 0.5, 4.0 / 7, 5.0 / 16}, 1e-12)
	if want := []ROCPoint{{0, 0}, {0.5, 0.5}, {1, 1}}; !slices.Equal(m.ROC, want) {
		t.Errorf("the ROC curve is %v, want %v", m.ROC, want)
	}
	wantFigures(t, []float64{m.CalibrationError}, []float64{(2.0/3 - 0.25 + 0.75 - 2.0/3) / 2}, 1e-12)

	// The class c is never predicted. Each row's probabilities are 1/2, 1/4 and 1/4.
	half := math.Ln2
	m = tallyOf([]string{"a", "b", "c"}, []float64{0, 1, 2}, []float64{half, 0, 0, 0, half, 0, half, 0, 0}).Metrics()
	wantFigures(t, []float64{m.Precision, m.Recall, m.F1, m.Brier}, []float64{0.5, 2.0 / 3, 5.0 / 9, (6 + 6 + 14) / 48.0}, 1e-12)
}

func TestMergedTalliesAreOneTally(t *testing.T) {
	const n = 20000
	random, classes := rand.New(rand.NewPCG(1, 1)), []string{"no", "yes"}
	y, scores := make([]float64, n), make([]float64, n)
	for i := range y {
		scores[i] = 2 * random.NormFloat64()
		if random.Float64() < 1/(1+math.Exp(-scores[i])) {
			y[i] = 1
		}
	}
	merged := tallyOf(classes, y[:300], scores[:300])
	merged.Merge(tallyOf(classes, y[300:], scores[300:]))
	got, want := merged.Metrics(), tallyOf(classes, y, scores).Metrics()
	figures := func(m Metrics) []float64 {
		return []float64{m.Accuracy, m.AUC, m.LogLoss, m.Brier, m.F1, m.CalibrationError, m.Confusion[0][1], float64(m.Rows)}
	}
	wantFigures(t, figures(got), figures(want), 1e-12)

	area := 0.0
	for i, p := range got.ROC[1:] {
		area += (p.FalsePositive - got.ROC[i].FalsePositive) * (p.TruePositive + got.ROC[i].TruePositive) / 2
	}
	wantFigures(t, []float64{area}, []float64{got.AUC}, 1e-3)
	// The labels were drawn from the probabilities, so each tenth is calibrated.
	for _, bin := range got.Calibration {
		wantFigures(t, []float64{bin.Observed, bin.Weight}, []float64{bin.Predicted, n / 10}, 0.03)
	}
}
