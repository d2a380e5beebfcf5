package round

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/solve"
)

// WithRoughMoments calls do while [Run.Moments] answers from the [RoughSquares] of the first round, which
// saves a round and its bytes. That is good enough for a preconditioner, but not for telling which columns are
// empty.
func (r *Run) WithRoughMoments(do func() error) error {
	s := &r.survey
	if s.moments != nil || s.Squares == nil {
		return do()
	}
	m := &solve.Moments{Count: make([]float64, len(s.Squares)), Sum: slices.Clone(s.Means), Square: slices.Clone(s.Squares)}
	for j, square := range m.Square {
		// The columns' values are taken to be of one size.
		m.Count[j] = min(square*(s.Sparse+s.Dense)/s.RowSquare, s.Rows)
	}
	last := r.spec.Features
	m.Count[last], m.Sum[last], m.Square[last] = s.Rows, 1, 1
	s.moments = m
	defer func() { s.moments = nil }()
	return do()
}
