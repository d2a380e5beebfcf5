package data

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/formula"
)

// Terms that are not simple are laid out a tile of rows at a time. Each factor gives a list of non-zeros
// for each row, an interaction is the row-by-row Kronecker product of those, and the terms' lists are then
// joined. So the work follows the non-zeros, and never the number of levels.

// tileRows keeps a tile's lists in the cache.
const tileRows = 256

// A layoutFactor is a factor, made ready to compute.
type layoutFactor struct {
	width int
	// slot and its field are set for a column, and expression for a calculation.
	slot       *slot
	field      int
	expression *formula.Expression
	spline     *formula.NaturalSpline
	category   bool
	// omitted is the level without a feature, or is past the last. A new level has the values in average.
	omitted int32
	average []float64
}

// feature returns the position of a level among the factor's features.
func (f *layoutFactor) feature(level int32) uint32 {
	return uint32(level + (f.omitted-level)>>31) // one less past the omitted level, without a branch
}

// A layoutTerm is its first factor times any others. Its features start at first.
type layoutTerm struct {
	layoutFactor
	others []layoutFactor
	first  uint32
}

// layOutTerms sets the encoder's terms from its schema, which is valid.
func (e *encoder) layOutTerms() {
	for term := range e.schema.Table.terms {
		if term.width() == 0 {
			continue
		}
		factors := make([]layoutFactor, len(term))
		for i, f := range term {
			out := &factors[i]
			out.width, out.omitted, out.category = f.width(), int32(f.omitted), f.kind() == Categorical
			if f.column == nil {
				out.expression, _ = formula.ParseExpression(f.variable.Expression)
				if s := f.variable.Spline; s != nil {
					out.spline, _ = formula.NewNaturalSpline(s.Knots)
				}
				continue
			}
			out.slot = e.named[f.column.Name]
			if out.field = out.slot.field; out.category {
				shares := slices.Clone(out.slot.weights)
				out.average = slices.Delete(shares, min(f.omitted, len(shares)), min(f.omitted+1, len(shares)))
			}
		}
		e.simple = e.simple && len(term) == 1 && term[0].column != nil && (term[0].kind() == Numeric || term[0].kind() == Categorical)
		e.terms = append(e.terms, layoutTerm{factors[0], factors[1:], uint32(e.features)})
		e.features += term.width()
	}
}

// A layout is the storage that one thread lays rows out in.
type layout struct {
	stage stage
	// terms holds each term's non-zeros in a tile, a list for each row.
	terms           []lists
	factor, product lists
	numbers, curves []float64
	cursors         []uint32
	uses, spare     []use
}

// stageTerms stages the rows from lo to hi-1.
func (e *encoder) stageTerms(f *frame, c coding, lo, hi int, l *layout) error {
	if len(l.terms) != len(e.terms) {
		l.terms = make([]lists, len(e.terms))
	}
	for i := range e.terms {
		t, out := &e.terms[i], &l.terms[i]
		if err := e.listFactor(&t.layoutFactor, f, c, lo, hi, l, out); err != nil {
			return err
		}
		width := t.width
		for k := range t.others {
			if err := e.listFactor(&t.others[k], f, c, lo, hi, l, &l.factor); err != nil {
				return err
			}
			l.product.multiply(out, &l.factor, uint32(width))
			*out, l.product, width = l.product, *out, width*t.others[k].width
		}
		if len(t.others) > 0 {
			if at := slices.IndexFunc(out.values, func(v float64) bool { return math.IsInf(v, 0) }); at >= 0 {
				row, _ := slices.BinarySearch(out.ends, uint32(at+1))
				return errorAt(int(f.lines[lo+row]), "an interaction is too large to be a number; scale its columns down")
			}
		}
	}
	l.join(e.terms, hi-lo)
	return nil
}

// join adds the terms' lists to the stage.
func (l *layout) join(terms []layoutTerm, rows int) {
	s := &l.stage
	s.widen()
	staged := uint32(len(s.index))
	// A row ends after the staged values and, in each term, all the values up to the end of its list.
	at := len(s.ends)
	s.ends = grow(s.ends, rows)[:at+rows]
	ends := s.ends[at:]
	for row := range ends {
		ends[row] = staged
	}
	for i := range terms {
		for row, end := range l.terms[i].ends[:rows] {
			ends[row] += end
		}
	}
	l.cursors = append(append(l.cursors[:0], staged), ends[:rows-1]...)
	total := int(ends[rows-1])
	s.index, s.floats = grow(s.index, total-len(s.index))[:total], grow(s.floats, total-len(s.floats))[:total]
	index, floats, cursors := s.index, s.floats, l.cursors
	for i := range terms {
		t, first, from := &l.terms[i], terms[i].first, uint32(0)
		for row, end := range t.ends[:rows] {
			to := cursors[row]
			for ; from < end; from, to = from+1, to+1 {
				index[to], floats[to] = first+t.items[from], t.values[from]
			}
			cursors[row] = to
		}
	}
}

// listFactor sets out to a factor's non-zeros in the rows from lo to hi-1.
func (e *encoder) listFactor(factor *layoutFactor, f *frame, c coding, lo, hi int, l *layout, out *lists) error {
	out.reset()
	switch s := factor.slot; {
	case factor.category:
		out.setLevels(factor, f, c[factor.field], lo, hi)
	case s != nil && s.Kind == Text:
		l.listTexts(s, f, c[s.field], lo, hi, out)
	case s != nil && s.Kind == Vector:
		for row := lo; row < hi; row++ {
			if from, to := f.lists.span(f.row(row)[s.field]); from < to {
				out.items, out.values = append(out.items, f.lists.items[from:to]...), append(out.values, f.lists.values[from:to]...)
			}
			out.end()
		}
	default:
		return e.listNumbers(factor, f, lo, hi, l, out)
	}
	return nil
}

func (e *encoder) listNumbers(factor *layoutFactor, f *frame, lo, hi int, l *layout, out *lists) error {
	l.numbers = grow(l.numbers[:0], hi-lo)[:hi-lo]
	values := l.numbers
	switch s := factor.slot; {
	case s == nil:
		if err := e.calculate(factor.expression, f, lo, values, true); err != nil {
			return err
		}
	case s.allGaps:
		for i := range values {
			values[i] = s.Mean
		}
	default:
		f.values(values, lo, s.field, s.Mean)
	}
	if factor.spline != nil {
		l.curves = grow(l.curves[:0], len(values)*factor.width)[:len(values)*factor.width]
		factor.spline.Evaluate(l.curves, values)
		values = l.curves
	}
	out.setDense(values, factor.width)
	return nil
}

// resize makes room for exactly so many lists and up to so many values, all of which must be written.
func (l *lists) resize(lists, values int) {
	l.ends, l.items, l.values = grow(l.ends[:0], lists)[:lists], grow(l.items[:0], values)[:values], grow(l.values[:0], values)[:values]
}

// setDense lists the non-zeros of rows that lie one after another.
func (l *lists) setDense(values []float64, width int) {
	l.resize(len(values)/width, len(values))
	n := 0
	for row := range l.ends {
		for j, v := range values[row*width:][:width] {
			if l.items[n], l.values[n] = uint32(j), v; v != 0 {
				n++
			}
		}
		l.ends[row] = uint32(n)
	}
	l.items, l.values = l.items[:n], l.values[:n]
}

// setLevels lists each row's level, but for the reference.
func (l *lists) setLevels(factor *layoutFactor, f *frame, levels []int32, lo, hi int) {
	l.resize(hi-lo, hi-lo)
	n := 0
	for row := range l.ends {
		level := levels[f.cells[(lo+row)*f.width+factor.field]]
		if level == unknown {
			n = l.insertAverage(n, factor.average)
		} else if l.items[n], l.values[n] = factor.feature(level), 1; level != factor.omitted {
			n++
		}
		l.ends[row] = uint32(n)
	}
	l.items, l.values = l.items[:n], l.values[:n]
}

// insertAverage writes the levels' shares from position n on, without using up the room after it. It returns
// the next position.
func (l *lists) insertAverage(n int, shares []float64) int {
	for j, share := range shares {
		if share != 0 {
			l.items, l.values = append(l.items, 0), append(l.values, 0)
			l.items[n], l.values[n], n = uint32(j), share, n+1
		}
	}
	return n
}

// multiply sets each row's list to the products of a's and b's, with a's positions, which are below width,
// running fastest.
func (l *lists) multiply(a, b *lists, width uint32) {
	l.reset()
	var aFrom, bFrom uint32
	for row, aTo := range a.ends {
		for ; bFrom < b.ends[row]; bFrom++ {
			for k := aFrom; k < aTo; k++ {
				if v := a.values[k] * b.values[bFrom]; v != 0 {
					l.items, l.values = append(l.items, b.items[bFrom]*width+a.items[k]), append(l.values, v)
				}
			}
		}
		aFrom = aTo
		l.end()
	}
}
