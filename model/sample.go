package model

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/tile"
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

// A Sample is a few rows from all over a data set. It shows how large the terms of a score are, which a model's
// weights alone do not.
type Sample struct {
	x *data.Matrix
	// rows lists those of x that are in the sample, rising.
	rows []int
}

// NewSample chooses a few of the rows.
func NewSample(rows *data.Dataset) Sample {
	s, values := Sample{x: rows.X}, 1
	for i := range s.x.Blocks {
		values += s.x.Blocks[i].Position(s.x.Blocks[i].Rows)
	}
	products := float64(values) * float64(max(1, len(rows.Schema.Classes)))
	wanted := min(s.x.Rows, sampleRows, max(minSampleRows, int(sampleProducts/products*float64(s.x.Rows))))
	for k := range wanted {
		s.rows = append(s.rows, k*s.x.Rows/wanted)
	}
	return s
}

// Copy returns a sample that lets the data set be freed.
func (s Sample) Copy() Sample {
	copied := Sample{x: (&data.Dataset{X: s.x}).Select(s.rows).X}
	for i := range s.rows {
		copied.rows = append(copied.rows, i)
	}
	return copied
}

// terms returns the scores of the sample's rows, and for each the sum of the sizes of its terms.
func (s Sample) terms(m *Model) (scores, sizes []float64) {
	var reader tile.Reader
	outputs, block, first := m.Outputs(), 0, 0
	for _, row := range s.rows {
		for ; row >= first+s.x.Blocks[block].Rows; block++ {
			first += s.x.Blocks[block].Rows
		}
		reader.Load(tile.Tile{Block: &s.x.Blocks[block], Lo: row - first, Hi: row - first + 1})
		index, values := reader.Row(0)
		for k, intercept := range m.Intercepts() {
			score, size := intercept, math.Abs(intercept)
			for j, value := range reader.Spell(index, values) {
				if index != nil {
					j = int(index[j])
				}
				term := value * m.Weights[j*outputs+k]
				score, size = score+term, size+math.Abs(term)
			}
			scores, sizes = append(scores, score), append(sizes, size)
		}
	}
	return scores, sizes
}

// Precision returns the bits, 32 or 64, of the floating-point type that is enough to score such rows
// with a model that was trained on them. It returns 0 if the sample is empty or has other features.
func (s Sample) Precision(m *Model) int {
	if len(s.rows) == 0 || s.x.Cols != m.Features() {
		return 0
	}
	scores, sizes := s.terms(m)
	// A class depends on a score's distance from 0, and a regression is judged by how its scores differ.
	centre, scale := 0.0, 0.0
	if !m.Classifier() && !allZero(m.Weights[:s.x.Cols]) {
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
