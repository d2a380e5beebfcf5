package model

import (
	"math/rand/v2"
	"testing"

	"github.com/laconic-ml/laconic/data"
)

// TestPrecision judges each model with its rows, and by its weights alone, as for a file with no record.
func TestPrecision(t *testing.T) {
	for _, c := range []struct {
		name            string
		offsets         [3]float64
		weights         []float64
		sampled, judged int
	}{
		{"ordinary", [3]float64{1, -2, 5}, []float64{1, 0.5, -2, 3}, 32, 32},
		{"day numbers", [3]float64{20250600, 0, 0}, []float64{1, 0.5, -2, -20250600}, 64, 64},
		{"start and end", [3]float64{1.7e9, 1.7e9, 0}, []float64{3, -3, 1, 0}, 64, 64},
		{"three balances", [3]float64{1e6, 2e6, 2e6}, []float64{2, 3, -4, 0}, 64, 32},
		{"small opposite columns", [3]float64{}, []float64{3, -3, 1, 0}, 32, 64},
		{"a constant", [3]float64{}, []float64{0, 0, 0, 5}, 32, 32},
	} {
		rng, values := rand.New(rand.NewPCG(1, 2)), make([]float64, 3*1000)
		for i := range values {
			values[i] = c.offsets[i%3] + rng.NormFloat64()
		}
		x, err := data.FromDense(1000, 3, values)
		if err != nil {
			t.Fatal(err)
		}
		rows, err := data.NewRegression(x, make([]float64, 1000))
		if err != nil {
			t.Fatal(err)
		}
		m := &Model{Schema: rows.Schema, Weights: c.weights}
		m.Loss = "squared"
		if got := m.Precision(); got != c.judged {
			t.Errorf("%s: %d bits by the weights, want %d", c.name, got, c.judged)
		}
		m.Training.Precision = NewSample(rows).Precision(m)
		if got := m.Precision(); got != c.sampled {
			t.Errorf("%s: %d bits by the rows, want %d", c.name, got, c.sampled)
		}
	}
}

// A model from sites has no record, but its spreads show columns that vary by far more than the scores do.
func TestPrecisionFromSpreads(t *testing.T) {
	x, _ := data.FromDense(1, 3, []float64{1, 2, 3})
	rows, _ := data.NewRegression(x, []float64{0})
	m := &Model{Schema: rows.Schema, Weights: []float64{2, 3, -4, 0}}
	m.Loss = "squared"
	for spread, want := range map[float32]int{1: 32, 1e6: 64} {
		m.Statistics.Spreads = []float32{spread, spread, spread}
		if got := m.Precision(); got != want {
			t.Errorf("spreads of %g give %d bits, want %d", spread, got, want)
		}
	}
}
