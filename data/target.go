package data

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/formula"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// The encoder writes here what belongs to a row besides its features: its label, weight and offset.

// setLabels gives NaN for a row that has none.
func (e *encoder) setLabels(f *frame, c coding, y []float64) error {
	if e.plan.fields[e.label].kind != Numeric {
		for row := range y {
			class := c[e.label][f.row(row)[e.label]]
			if y[row] = float64(class); class == noLabel {
				y[row] = math.NaN()
			}
		}
		return nil
	}
	if e.response == nil {
		f.values(y, 0, e.label, math.NaN())
		return nil
	}
	e.response.Evaluate(y, func(_ string, out []float64) { f.values(out, 0, e.label, math.NaN()) })
	for row, v := range y {
		switch check := e.plan.checkLabel; {
		case !kernel.Finite(v) && e.plan.scanning:
			y[row] = math.NaN()
		case !kernel.Finite(v):
			return notCalculable(f, row, e.response, func(string) float64 { return f.value(row, e.label) })
		case check != nil && check(v) != nil:
			return errorAt(int(f.lines[row]), "as %s, %s", e.response, outsideDomain(fmt.Sprint(v), v, check))
		}
	}
	return nil
}

// setWeights allows a gap only in a row that has no label, whose weight is never used.
func (e *encoder) setWeights(f *frame, weights, y []float64) error {
	f.values(weights, 0, e.weight, 0)
	for row := 0; weights != nil && row < len(y); row++ {
		if f.row(row)[e.weight] == gap && !math.IsNaN(y[row]) {
			return errorAt(int(f.lines[row]), "%v", missingValue(&e.plan.fields[e.weight]))
		}
	}
	return nil
}

// setOffsets adds up the column of offsets, the logarithm of the exposure and the formula's offsets.
func (e *encoder) setOffsets(f *frame, offsets []float64) error {
	if e.offset >= 0 {
		f.values(offsets, 0, e.offset, 0)
	}
	for row := 0; e.exposure >= 0 && row < len(offsets); row++ {
		offsets[row] += math.Log(f.value(row, e.exposure))
	}
	for _, offset := range e.offsets {
		values := make([]float64, len(offsets))
		if err := e.calculate(offset, f, 0, values, false); err != nil {
			return err
		}
		for row, v := range values {
			offsets[row] += v
		}
	}
	return nil
}

// calculate sets out to a calculation's values, from the given row on. It fills gaps only if told to.
func (e *encoder) calculate(x *formula.Expression, f *frame, first int, out []float64, fill bool) error {
	load := func(column string, values []float64, first int) {
		if s := e.named[column]; fill {
			f.values(values, first, s.field, s.Mean)
		} else {
			f.values(values, first, s.field, math.NaN())
		}
	}
	x.Evaluate(out, func(column string, values []float64) { load(column, values, first) })
	bad := slices.IndexFunc(out, func(v float64) bool { return !kernel.Finite(v) })
	if bad < 0 {
		return nil
	}
	return notCalculable(f, first+bad, x, func(column string) float64 {
		load(column, out[:1], first+bad)
		return out[0]
	})
}

func notCalculable(f *frame, row int, x *formula.Expression, valueOf func(column string) float64) error {
	var where []string
	for _, m := range x.Mentions() {
		value := strings.Replace(fmt.Sprint(valueOf(m.Column)), "NaN", "missing", 1)
		where = append(where, quote(m.Column)+" is "+value)
	}
	return errorAt(int(f.lines[row]), "%s is not a finite number where %s; correct or remove the row, or change the formula, as from log to log1p", x, strings.Join(slices.Compact(where), " and "))
}
