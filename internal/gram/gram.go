// Package gram fits penalised least squares from the second moments of the rows: X'X, X'y and y'y.
//
// One pass measures each part of the rows. Any set of parts is then fitted, at any penalty, and scored on
// any other set, in a time that does not depend on the number of rows. That suits the cross-validation of a
// narrow problem. Moments square the condition number, so on nearly collinear columns, or at a very small
// tolerance, a fit may have no proof. The caller then turns to the usual methods.
package gram

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
	"github.com/laconic-ml/laconic/internal/tile"
)

// Name is the method's name in a result.
const Name = "moments"

const (
	// Up to narrow columns, the moments take no longer than the passes of one fit, and an exact solution
	// costs little more than a rough one.
	narrow = 64
	// Up to widest columns, they take no longer than the passes of manyFits fits.
	widest, manyFits = 1024, 20
	// maxValues limits the moments of all parts together, to 64 MB.
	maxValues = 1 << 23
	// maxAdditions limits the work of adding up nearly all the parts once for each of them.
	maxAdditions = 1 << 29
	// shiftRows is how many rows give the shifts. Any shift near the mean saves the digits of a column that
	// varies little beside it.
	shiftRows = 32
	// Terms that underflow are far under one unit of roundoff in a sum of at least safeSum.
	safeSum = 1e-250
)

// Suits reports whether so many fits, on sets of so many parts, are likely to be faster from moments.
func Suits(cols, parts, fits int) bool {
	values := parts * solve.Triangle(min(cols, widest)+2)
	return (cols <= narrow || (cols <= widest && fits >= manyFits)) && values <= maxValues && parts*values <= maxAdditions
}

// Parts holds the moments of each part of some rows. Goroutines can share it.
type Parts struct {
	cols      int
	intercept bool
	// shifts holds what was subtracted from each feature, and then from the label.
	shifts []float64
	sums   [][]float64
	rows   []int
}

// Measure takes the moments of valid rows with no offsets, for problems with an intercept or without.
func Measure(parts []*data.Dataset, intercept bool, threads int) *Parts {
	cols := parts[0].X.Cols
	p := &Parts{cols: cols, intercept: intercept, shifts: make([]float64, cols+1)}
	var featureShifts []float64
	if intercept && p.setShifts(parts[0]) {
		featureShifts = p.shifts[:cols]
	}
	for _, part := range parts {
		p.sums = append(p.sums, solve.Products(part, featureShifts, p.shifts[cols], threads))
		p.rows = append(p.rows, part.X.Rows)
	}
	return p
}

// setShifts sets the shifts to the means of the first rows, and reports whether the features have any.
// Sparse features have none, so that they stay sparse.
func (p *Parts) setShifts(rows *data.Dataset) (dense bool) {
	block := &rows.X.Blocks[0]
	n := min(shiftRows, block.Rows)
	var reader tile.Reader
	reader.Load(tile.Tile{Block: block, Hi: n})
	for i := range n {
		p.shifts[p.cols] += rows.Y[i] / float64(n)
		if block.Dense() {
			_, values := reader.Row(i)
			kernel.Axpy(1/float64(n), values, p.shifts)
		}
	}
	return block.Dense()
}

// Moments are those of a set of parts, as [proof.Moments] defines them. They serve one goroutine at a time.
type Moments struct {
	*Parts
	a solve.Symmetric
	// terms counts those of each sum, and v and g are as in the proof.
	terms int
	v, g  []float64
	// floor is the least entry that underflow cannot have harmed.
	floor float64
	// Weight is the total of the rows' weights.
	Weight float64
	// units, if not nil, has the factor by which each feature has been standardised.
	units []float64
}

// Of returns the moments of some parts together, or of all if chosen is nil.
func (p *Parts) Of(chosen []int) *Moments {
	n := p.cols + 2
	m := &Moments{Parts: p, v: make([]float64, n), g: make([]float64, n)}
	total := make([]float64, solve.Triangle(n))
	add := func(part int) {
		kernel.Axpy(1, p.sums[part], total)
		m.terms += p.rows[part] + 1
	}
	for _, part := range chosen {
		add(part)
	}
	for part := 0; chosen == nil && part < len(p.sums); part++ {
		add(part)
	}
	weight := total[len(total)-1]
	m.floor, m.Weight = safeSum/min(1, weight), weight
	for i := range total {
		total[i] /= weight
	}
	m.a.SetPacked(n, total)
	m.a.Mirror()
	return m
}

// Standardize makes the fits of a problem with an intercept penalise its features as if each had unit variance.
// Their weights are still for the features as they are.
func (m *Moments) Standardize() {
	m.units = slices.Repeat([]float64{1}, m.cols+2)
	for j, mean := range m.a.Row(m.cols + 1)[:m.cols] {
		if square := m.a.Row(j)[j]; square-mean*mean > max(m.floor, constant*square) {
			m.units[j] = 1 / math.Sqrt(square-mean*mean)
		}
	}
	for j, unit := range m.units {
		kernel.Multiply(m.a.Row(j), m.units, m.a.Row(j))
		floats.Scale(unit, m.a.Row(j))
	}
	scaled := *m.Parts
	scaled.shifts = floats.MulTo(make([]float64, m.cols+1), m.shifts, m.units[:m.cols+1])
	m.Parts, m.terms = &scaled, m.terms+2 // each entry has been rounded twice more
}

// multiply sets v for the weights w and the shifted rows' intercept c, and g to A v.
func (m *Moments) multiply(w []float64, c float64) {
	for j, x := range w {
		m.v[j] = -x
	}
	m.v[m.cols], m.v[m.cols+1] = 1, -c
	clear(m.g)
	for j, x := range m.v {
		if x != 0 {
			kernel.Axpy(x, m.a.Row(j), m.g)
		}
	}
}

// unshift returns what turns the intercept for the shifted rows into that for the rows as they are.
func (p *Parts) unshift(w []float64) float64 { return p.shifts[p.cols] - kernel.Dot(w, p.shifts) }

// MSE returns the weighted mean squared error of a model: its weights, and then its intercept.
func (m *Moments) MSE(model []float64) float64 {
	w := model[:m.cols]
	m.multiply(w, model[m.cols]-m.unshift(w))
	return max(0, kernel.Dot(m.v, m.g))
}

// Fit is a model, with its objective and its proved relative gap.
type Fit struct {
	// Weights ends with the intercept.
	Weights        []float64
	Objective, Gap float64
	// Rounds counts the models that were checked.
	Rounds int
}
