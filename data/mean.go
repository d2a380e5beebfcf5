package data

import (
	"math"
	"math/bits"
	"slices"

	"github.com/laconic-ml/laconic/internal/parallel"
)

// weights returns the weights of a frame's rows.
func (t *tableRows) weights(f *frame) []float64 {
	weights := slices.Repeat([]float64{1}, f.rows)
	if field := t.plan.find(weightRole); field >= 0 {
		f.values(weights, 0, field, 0)
	}
	return weights
}

// average sets the numeric columns' means. Rows count by their weight, as repeated rows would.
func (s *survey) average(columns []Column, fields []int) {
	var numeric []int
	for i, f := range fields {
		if columns[i].Kind == Numeric && columns[i].LeftOut == "" {
			numeric = append(numeric, f)
		}
	}
	totals := make([][]total, len(s.frames))
	parallel.For(len(s.frames), s.threads, func(i int) { totals[i] = s.frames[i].means(numeric, s.weights(s.frames[i])) })
	for k, f := range numeric {
		i, _ := slices.BinarySearch(fields, f)
		gaps := 0
		for _, own := range totals {
			columns[i].pool(own[k].mean, own[k].mass)
			gaps += own[k].gaps
		}
		if gaps > 0 {
			s.options.notef("filled %s in the column %s with its mean", count(gaps, "gap"), quote(columns[i].Name))
		}
	}
}

// A total sums up a field's numbers in one frame.
type total struct {
	mean, mass float64
	gaps       int
}

func (f *frame) means(fields []int, weights []float64) []total {
	// Each weight is scaled down, so that a sum of large numbers cannot overflow.
	scale, totals := math.Ldexp(1, -bits.Len(uint(f.rows))), make([]total, len(fields))
	for row, weight := range weights {
		cells, scaled := f.row(row), weight*scale
		for k, field := range fields {
			switch d, t := cells[field], &totals[k]; {
			case d > gap:
				t.mean, t.mass = t.mean+float64(scaled*d.Float()), t.mass+weight
			case d == gap:
				t.gaps++
			default:
				t.mean, t.mass = t.mean+float64(scaled*f.wideAt(row, field)), t.mass+weight
			}
		}
	}
	for k := range totals {
		totals[k].mean /= totals[k].mass * scale
	}
	return totals
}

// pool adds numbers of the given mean and total weight to the column's.
func (c *Column) pool(mean, mass float64) {
	if c.Mass += mass; mass > 0 {
		c.Mean += float64((mean - c.Mean) * (mass / c.Mass))
	}
}
