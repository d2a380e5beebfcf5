package workset

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

const (
	// maxValues keeps the active columns within 32 MB, since each fold of a search has its own copy.
	maxValues = 4 << 20
	// maxActive keeps their factor within the same.
	maxActive = 2000
	// leastRoom is the number of active columns below which a path would soon have to change methods.
	leastRoom = 32
	// leastDensity is the share of non-zeros below which a pass over the sparse rows is the cheaper.
	leastDensity = 0.1
	// leastVariance is the share of a column's mean square below which its variance needs centred sums.
	leastVariance = 1e-6
)

// rows are those of a problem with one score, with the labels and weights as its loss takes them.
type rows struct {
	x    *data.Matrix
	cols int
	loss problem.Loss
	// Weight sums to 1, and total is what it was divided by. Offset may be nil.
	y, weight, offset, ones []float64
	total                   float64
	// scale, if not nil, has the factor that standardises each column.
	scale                  []float64
	rowSquare, labelSquare float64
	// panel is scratch space for part of the matrix.
	panel []float64
}

// room returns how many columns can be active. Beyond a third of them, passes over the matrix cost no more.
func room(x *data.Matrix) int { return min(maxActive, maxValues/max(x.Rows, 1), x.Cols/3) }

// suits reports whether a problem's loss has curvature everywhere and one score, and its rows are long and dense.
func suits(x *data.Matrix, p *problem.Problem) bool {
	family, stored := p.Family(), 0
	for k := range x.Blocks {
		stored += x.Blocks[k].Position(x.Blocks[k].Rows)
	}
	curved := family.Smooth && (family.Quadratic || !family.Piecewise)
	return curved && p.Relative == (problem.Relative{}) && p.Outputs() == 1 && room(x) >= leastRoom && float64(stored) >= leastDensity*float64(x.Rows)*float64(x.Cols)
}

// newRows returns nil if the rows do not suit, or have a fault that the usual methods will report.
func newRows(dataset *data.Dataset, p *problem.Problem) *rows {
	x := dataset.X
	if !suits(x, p) {
		return nil
	}
	r := &rows{x: x, cols: x.Cols, loss: p.NewLoss(), offset: dataset.Offset, ones: slices.Repeat([]float64{1}, x.Rows)}
	if !r.label(dataset, p) {
		return nil
	}
	r.panel = make([]float64, max((panelRows+1)*panelColumns, 2*r.cols))
	shard := solve.NewShard(x, 1, 1)
	shard.Weight = r.weight
	if !p.Standardize {
		r.rowSquare = shard.SquareBound()
	} else if !r.standardise(shard.Moments(false)) {
		return nil
	}
	for i, weight := range r.weight {
		size := math.Abs(r.y[i])
		if r.offset != nil {
			size += math.Abs(r.offset[i])
		}
		r.labelSquare += weight * size * size
	}
	if !kernel.AllFinite(r.rowSquare, r.labelSquare) {
		return nil
	}
	return r
}

// label sets the labels and the weights, and reports whether the problem has an optimum on them.
func (r *rows) label(dataset *data.Dataset, p *problem.Problem) bool {
	r.y, r.weight = slices.Clone(dataset.Y), slices.Clone(r.ones)
	copy(r.weight, dataset.Weight)
	if p.Classes > 0 {
		totals := make([]float64, p.Classes)
		for i, class := range r.y {
			totals[int(class)] += r.weight[i]
		}
		factors := p.ClassFactors(totals)
		for i, class := range r.y {
			r.weight[i] *= factors[int(class)]
			r.y[i] = -1
			if int(class) == p.Positive {
				r.y[i] = 1
			}
		}
		if !(totals[0]*factors[0] > 0 && totals[1]*factors[1] > 0) {
			return false
		}
	}
	r.total = floats.Sum(r.weight)
	floats.Scale(1/r.total, r.weight)
	family := p.Family()
	if check := family.CheckLabel; check != nil && slices.ContainsFunc(r.y, func(y float64) bool { return check(y) != nil }) {
		return false
	}
	return r.total > 0 && (family.CheckMean == nil || family.CheckMean(kernel.Dot(r.weight, r.y)) == nil)
}

// standardise sets the columns' scales, and reports whether their moments tell those well enough.
func (r *rows) standardise(m solve.Moments) bool {
	r.scale = make([]float64, r.cols)
	for j := range r.scale {
		variance, varies := m.Variance(j)
		r.scale[j] = 1
		if varies {
			r.scale[j] = 1 / math.Sqrt(variance)
		}
		// A column that only seems constant could still vary in its last digits. That needs large values.
		if (varies && variance < leastVariance*m.Square[j]) || (!varies && m.Square[j] > 1/leastVariance) {
			return false
		}
		r.rowSquare += m.Square[j] * r.scale[j] * r.scale[j]
	}
	return true
}

// each calls visit for every row, with the row's block and its place there.
func (r *rows) each(visit func(row int, block *data.Block, place int)) {
	row := 0
	for k := range r.x.Blocks {
		for place := range r.x.Blocks[k].Rows {
			visit(row, &r.x.Blocks[k], place)
			row++
		}
	}
}

// spread sets dst to a row's values from the column first on. Scratch is as long as dst.
func spread(dst []float64, block *data.Block, place, first int, scratch []float64) {
	start := block.Position(place)
	if block.Dense() {
		lo, hi := min(first, block.Width), min(first+len(dst), block.Width)
		if values := block.Values(start+lo, start+hi, dst); hi > lo && &values[0] != &dst[0] {
			copy(dst, values)
		}
		clear(dst[hi-lo:])
		return
	}
	clear(dst)
	reaching := func(column int) int { // the first position of the row at or past a column
		return start + sort.Search(block.Position(place+1)-start, func(k int) bool { return int(block.Column(start+k)) >= column })
	}
	lo, hi := reaching(first), reaching(first+len(dst))
	values := block.Values(lo, hi, scratch)
	for k := range hi - lo {
		j := block.Column(lo + k)
		dst[int(j)-first] = 1
		if values != nil {
			dst[int(j)-first] = values[k]
		}
	}
}

// A panel of the matrix is unpacked to stay in the cache, and is wide enough for its rows to be read ahead.
const panelRows, panelColumns = 32, 1032

// multiply sets the rows of u, which start stride apart, to the matrix's transpose times each of a batch of
// vectors, which lie end to end.
func (r *rows) multiply(u []float64, stride int, vectors []float64) {
	n := len(r.y)
	clear(u)
	for first := 0; first < r.cols; first += panelColumns {
		width := kernel.Pad(min(panelColumns, r.cols-first))
		r.each(func(row int, block *data.Block, place int) {
			slot := row % panelRows
			spread(r.panel[slot*panelColumns:][:width], block, place, first, r.panel[panelRows*panelColumns:])
			if slot == panelRows-1 || row == n-1 {
				amounts := kernel.Strided{Data: vectors[row-slot:], Row: n, Col: 1}
				kernel.MulAdd(u[first:], stride, amounts, r.panel, panelColumns, batch, width, slot+1)
			}
		})
	}
	for k := 0; k < batch && r.scale != nil; k++ {
		kernel.Multiply(u[k*stride:], r.scale, u[k*stride:])
	}
}

// copyColumns fills in some columns, which are listed in rising order.
func (r *rows) copyColumns(columns []*column) {
	if len(columns) == 0 {
		return
	}
	r.each(func(row int, block *data.Block, place int) {
		values := r.panel[:r.cols]
		if start := block.Position(place); block.Dense() && block.Width == r.cols {
			if block.Mask == nil && block.Decimals != nil { // the usual case, where only these need unpacking
				for _, c := range columns {
					c.x[row] = block.Decimals[start+c.feature].Float()
				}
				return
			}
			values = block.Values(start, start+r.cols, values)
		} else {
			spread(values, block, place, 0, r.panel[r.cols:])
		}
		for _, c := range columns {
			c.x[row] = values[c.feature]
		}
	})
	for k := 0; k < len(columns) && r.scale != nil; k++ {
		floats.Scale(r.scale[columns[k].feature], columns[k].x)
	}
}
