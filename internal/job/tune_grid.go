package job

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/tile"
)

// gridRows is what a grid needs to know of the rows, wherever they are.
type gridRows struct {
	// repeats is their count with each whole-number weight taken as that many rows.
	count   int
	repeats float64
	squares func() (squares, counts []float64, err error)
	group   func() (comm.Group, error)
}

func (j *job) gridRows(rows *data.Dataset) gridRows {
	g := gridRows{count: rows.X.Rows, repeats: float64(rows.X.Rows), group: func() (comm.Group, error) { return j.alone(rows), nil }}
	g.squares = func() (squares, counts []float64, err error) {
		squares, counts = sumSquares(rows.X)
		return squares, counts, nil
	}
	if holdsCounts(rows) {
		g.repeats = floats.Sum(rows.Weight)
	}
	return g
}

// makeGrid returns the values to try, strongest first.
//
// The l1 range starts where the first weight leaves zero. The l2 range starts at a row's typical
// squared norm s, where the penalty outweighs the curvature of the loss, and ends at s/(1000 n), or
// sooner for the losses with a kink, whose fits grow slow there. Either range reaches further down
// if some column is on so small a scale that its weight would be held near zero throughout.
func (s *search) makeGrid(ctx context.Context, rows gridRows) ([]float64, error) {
	t, spec := s.tune, s.job.spec
	if len(t.Grid) > 0 {
		grid := slices.Compact(slices.Sorted(slices.Values(t.Grid)))
		slices.Reverse(grid)
		return grid, nil
	}
	var high, span float64
	var scales columnScales
	if !spec.Standardize {
		squares, counts, err := rows.squares()
		if err != nil {
			return nil, err
		}
		scales = scalesOf(squares, counts, rows.count)
	}
	if s.penalty != "l2" {
		group, err := rows.group()
		if err == nil {
			high, err = round.L1Max(ctx, group, spec)
		}
		if err != nil {
			return nil, err
		}
		high /= cmp.Or(t.L1Ratio, 1)
		span = 1e4
		if spec.Classes == 0 && rows.count <= spec.Features {
			span = 1e3
		}
		span *= widening(math.Sqrt(scales.largest), math.Sqrt(scales.smallest))
	} else {
		high, span = float64(spec.Features), 1000*rows.repeats
		if !spec.Standardize {
			high = scales.median * scales.perRow
		}
		high *= s.unit
		if !spec.Family().Smooth {
			span /= 10
		}
		span *= widening(scales.median, scales.smallest)
	}
	high = cmp.Or(high, 1)
	if t.Values == 1 {
		return []float64{high}, nil
	}
	return floats.LogSpan(make([]float64, cmp.Or(t.Values, DefaultValues)), high, high/span), nil
}

// extension returns the next value past an edge of the default grid, once all of that is done and the score is
// still improving there. Otherwise it returns 0.
func (s *search) extension(t *Tuning) float64 {
	const maxExtensions = DefaultValues
	n := len(t.Path)
	if len(s.tune.Grid) > 0 || s.tune.Values > 0 || n < len(s.grid) || n >= DefaultValues+maxExtensions {
		return 0
	}
	edge := t.Path[t.Best]
	var inner PathPoint
	switch {
	case t.Best == n-1:
		inner = t.Path[n-2]
	case t.Best == 0 && s.penalty == "l2": // under l1 every weight is 0 already
		inner = t.Path[1]
	default:
		return 0
	}
	// A gain within the tolerance of the fits may be their error.
	if !(s.metric.shortfall(edge.Score) < (1-s.job.spec.Tol)*s.metric.shortfall(inner.Score)) {
		return 0
	}
	return edge.Value * (edge.Value / inner.Value)
}

// widening returns how much further a range that suits one scale must reach to suit a smaller one too.
// The usual range has room for a factor of 100.
func widening(scale, smallest float64) float64 {
	if smallest == 0 || !(scale > 100*smallest) {
		return 1
	}
	return min(scale/smallest/100, 1e12)
}

// columnScales describes the mean squares of the columns' non-zeros.
//
// The median times perRow, the non-zeros in a row, is a typical squared norm. Unlike the mean one, it
// ignores a few columns on a far larger scale than the rest. smallest is among the columns that most
// rows fill, or 0 if there are none.
type columnScales struct{ smallest, median, largest, perRow float64 }

// sumSquares returns each column's sum of squares and its count of non-zeros.
func sumSquares(x *data.Matrix) (squares, counts []float64) {
	squares, counts = make([]float64, x.Cols), make([]float64, x.Cols)
	tile.EachValue(x, func(_, j int, value float64) {
		squares[j] += value * value
		counts[j]++
	}, nil)
	return squares, counts
}

func scalesOf(squares, counts []float64, rows int) (s columnScales) {
	var means []float64
	for j, count := range counts {
		if count > 0 {
			mean := squares[j] / count
			if means = append(means, mean); mean > 0 && 2*count > float64(rows) {
				s.smallest = min(mean, cmp.Or(s.smallest, mean))
			}
		}
	}
	if len(means) == 0 {
		return s
	}
	slices.Sort(means)
	s.median, s.largest, s.perRow = means[len(means)/2], means[len(means)-1], floats.Sum(counts)/float64(rows)
	return s
}
