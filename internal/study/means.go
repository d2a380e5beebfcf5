package study

import (
	"context"
	"fmt"
	"math"

	"github.com/laconic-ml/laconic/data"
)

var meansQuestion = newQuestion(codeMeans, "sums of the columns, and weights of the levels", withSums, (*Site).sumColumns)

// sumColumns returns the weight and the sum of each column of numbers, the weight of each category's levels,
// and for a text the rows with each word and then all rows.
func (s *Site) sumColumns(*struct{}) (answer []float64, err error) {
	for _, c := range s.columns() {
		cells := s.column(c.Name)
		if c.Kind == data.Numeric {
			weight, sum, _ := moments(s.own, cells.Numbers, 0)
			answer = append(answer, weight, sum)
			continue
		}
		positions, sums := s.levels(&c), make([]float64, len(c.Levels)+1)
		last := make([]int, len(sums))
		for row := range s.own.Y {
			weight := weightOf(s.own, row)
			if c.Kind == data.Text {
				weight = math.Ceil(min(weight, 1))
			}
			for _, code := range cells.Codes(row) {
				if at := positions[code]; last[at] != row+1 {
					sums[at], last[at] = sums[at]+weight, row+1
				}
			}
		}
		if c.Kind == data.Categorical && len(c.Levels) > 0 {
			sums[s.standIn(&c)] += sums[len(c.Levels)]
		}
		sums[len(c.Levels)] = float64(len(s.own.Y))
		answer = append(answer, sums...)
	}
	return answer, nil
}

// moments returns the weight of a column's filled cells, and their weighted sum and sum of squares about a centre.
func moments(rows *data.Dataset, values []float64, centre float64) (weight, sum, square float64) {
	for row, value := range values {
		if w := weightOf(rows, row); !math.IsNaN(value) {
			weight, sum, square = weight+w, sum+w*(value-centre), square+w*(value-centre)*(value-centre)
		}
	}
	return weight, sum, square
}

// fillIn gives the layout its means, counts and knots.
func (l *Leader) fillIn(ctx context.Context) error {
	schema := l.schema.Without(nil)
	columns, size := schema.Table.Columns, 0
	for _, c := range columns {
		size += len(c.Levels) + 1
		if c.Kind == data.Numeric {
			size++
		}
	}
	totals, err := meansQuestion.ask(ctx, l, struct{}{}, size)
	if err != nil {
		return err
	}
	for i := range columns {
		c := &columns[i]
		if c.Kind == data.Numeric {
			own := take(&totals, 2)
			c.Mass, c.Mean = own[0], 0
			if c.Mass > 0 {
				c.Mean = own[1] / c.Mass
			}
			continue
		}
		if own := take(&totals, len(c.Levels)+1); c.Kind == data.Text {
			c.Counts, c.Mass = own[:len(c.Levels)], own[len(c.Levels)]
		} else if c.Kind == data.Categorical {
			c.Counts = own[:len(c.Levels)]
		}
	}
	if err := l.setLayout(schema); err != nil || schema.Table.Formula == nil {
		return err
	}
	return l.placeKnots(ctx, schema.Table.Formula.Variables)
}

// knotBins is the most bins that a spline's variable is cut into. Its knots are then within a part in some
// hundred of their quantiles, and exact with a threshold of 1 and no more distinct values than the second.
const knotBins, exactKnotBins = 256, 1 << 14

func (l *Leader) placeKnots(ctx context.Context, variables []data.Variable) error {
	var splines []data.Variable
	var cuts []*partition
	for _, v := range variables {
		if v.Spline != nil {
			splines, cuts = append(splines, v), append(cuts, &partition{Expression: v.Expression, Fold: everyFold, most: knotBins})
			if l.draft.Least == 1 {
				cuts[len(cuts)-1].most = exactKnotBins
			}
		}
	}
	if err := l.cut(ctx, cuts, Folds{}); err != nil {
		return err
	}
	for i, v := range splines {
		var values []float64
		var counts []int
		for _, b := range cuts[i].bins {
			values, counts = append(values, b.mean()), append(counts, int(b.rows))
		}
		if err := v.Spline.Place(values, counts); err != nil {
			return fmt.Errorf("%s %w", v.Name, err)
		}
	}
	return nil
}
