package model

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/data"
)

const (
	// sampleRows is enough to see a column that one row in a hundred has, most of the time.
	sampleRows = 256
	// sampleProducts keeps the work on a sample well under a millisecond. It leaves at least
	// minSampleRows, which give the spread of the scores.
	sampleProducts = 1 << 17
	minSampleRows  = 16
	// maxCancellation is how many times larger than a score its terms may be in float32, which rounds
	// to 6e-8 of each. The score is then right to about 1e-5 of its scale.
	maxCancellation = 256
)

// A Sample is a copy of a few rows from all over a data set. It shows how large the terms of a score
// are, which a model's weights alone do not, and it lets the data set be freed.
type Sample struct {
	features int
	rows     [][]entry
}

type entry struct {
	column int
	value  float64
}

// NewSample copies a few of the rows.
func NewSample(rows *data.Dataset) Sample {
	x, values := rows.X, 1
	for i := range x.Blocks {
		values += x.Blocks[i].Position(x.Blocks[i].Rows)
	}
	products := float64(values) * float64(max(1, len(rows.Schema.Classes)))
	wanted := min(x.Rows, sampleRows, max(minSampleRows, int(sampleProducts/products*float64(x.Rows))))
	s, block, first := Sample{features: x.Cols}, 0, 0
	for k := range wanted {
		row := k * x.Rows / wanted
		for ; row >= first+x.Blocks[block].Rows; block++ {
			first += x.Blocks[block].Rows
		}
		s.rows = append(s.rows, entries(&x.Blocks[block], row-first))
	}
	return s
}

func entries(b *data.Block, row int) []entry {
	lo, hi := b.Position(row), b.Position(row+1)
	list, values := make([]entry, hi-lo), b.Values(lo, hi, make([]float64, hi-lo))
	for k := range list {
		list[k] = entry{k, 1}
		if !b.Dense() {
			list[k].column = int(b.Column(lo + k))
		}
		if values != nil {
			list[k].value = values[k]
		}
	}
	return list
}

// Precision returns the bits, 32 or 64, of the floating-point type that is enough to score such rows
// with a model that was trained on them. It returns 0 if the sample is empty or has other features.
func (s Sample) Precision(m *Model) int {
	if len(s.rows) == 0 || s.features != m.Features() {
		return 0
	}
	outputs := m.Outputs()
	scores, sizes := make([]float64, len(s.rows)*outputs), make([]float64, len(s.rows)*outputs)
	for i, row := range s.rows {
		for k, intercept := range m.Intercepts() {
			score, size := intercept, math.Abs(intercept)
			for _, e := range row {
				term := e.value * m.Weights[e.column*outputs+k]
				score, size = score+term, size+math.Abs(term)
			}
			scores[i*outputs+k], sizes[i*outputs+k] = score, size
		}
	}
	// A class depends on a score's distance from 0, and a regression is judged by how its scores differ.
	centre, scale := 0.0, 0.0
	if !m.Classifier() && !allZero(m.Weights[:s.features]) {
		centre = stat.Mean(scores, nil)
	}
	for _, score := range scores {
		scale += math.Abs(score-centre) / float64(len(scores))
	}
	// Scores that go into an exponential must also be right in absolute terms.
	if m.Family().Exponential {
		centre, scale = 0, 1
	} else if m.Classifier() {
		scale = min(scale, 1)
	}
	for i, score := range scores {
		if sizes[i] > maxCancellation*max(scale, math.Abs(score-centre)) {
			return 64
		}
	}
	return 32
}
