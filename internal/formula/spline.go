package formula

import (
	"errors"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// order is the number of coefficients of a cubic, and of the B-splines that overlap at a point.
const order = 4

// NaturalSpline is the basis that R's splines::ns gives, without an intercept: the cubic B-splines on some
// knots (de Boor, A Practical Guide to Splines, 1978), less the first, projected on those of their
// combinations whose second derivative is 0 at both boundary knots. Beyond these it is linear.
type NaturalSpline struct {
	// breaks holds the different knots. Piece 0 lies below the first, and piece i starts at breaks[i-1].
	breaks []float64
	// pieces holds, for each piece and column, a cubic in the distance from the piece's start.
	pieces  [][order]float64
	columns int
}

// NewNaturalSpline returns the basis with these knots, of which the first and last are the boundary. It has
// one column fewer than there are knots.
func NewNaturalSpline(knots []float64) (*NaturalSpline, error) {
	last := len(knots) - 1
	if last < 1 || last > MaxSplineColumns || !slices.IsSorted(knots) || floats.HasNaN(knots) ||
		math.IsInf(knots[last]-knots[0], 0) || knots[0] == knots[1] || knots[last-1] == knots[last] {
		return nil, errors.New("its inner knots must lie strictly between its boundary knots")
	}
	low, high := knots[0], knots[last]
	padded := slices.Concat([]float64{low, low, low}, knots, []float64{high, high, high})
	// The last columns of Q span what the two constraints leave free.
	constraints := mat.NewDense(last+2, 2, nil)
	constraints.SetCol(0, bSplines(padded, low, order, 2)[1:])
	constraints.SetCol(1, bSplines(padded, high, order, 2)[1:])
	var qr mat.QR
	var q mat.Dense
	qr.Factorize(constraints)
	qr.QTo(&q)
	free := q.Slice(0, last+2, 2, last+2)

	s := &NaturalSpline{breaks: slices.Compact(slices.Clone(knots)), columns: last}
	s.pieces = make([][order]float64, (len(s.breaks)+1)*last)
	for piece := range len(s.breaks) + 1 {
		for degree, factorial := range []float64{1, 1, 2, 6} {
			if outside := piece == 0 || piece == len(s.breaks); outside && degree > 1 {
				break
			}
			var derivatives mat.VecDense
			derivatives.MulVec(free.T(), mat.NewVecDense(last+2, bSplines(padded, s.breaks[max(piece-1, 0)], order, degree)[1:]))
			for j := range last {
				s.pieces[piece*last+j][degree] = derivatives.AtVec(j) / factorial
			}
		}
	}
	return s, nil
}

// bSplines returns a derivative at x of each B-spline of order k on the knots t, by the recurrence of Cox and
// de Boor. It takes the limit from the right, but from the left at the last knot.
func bSplines(t []float64, x float64, k, derivative int) []float64 {
	values := make([]float64, len(t)-k)
	if k == 1 {
		values[sort.Search(len(t), func(i int) bool { return t[i] > x || t[i] == t[len(t)-1] })-1] = 1
		return values
	}
	lower := bSplines(t, x, k-1, max(derivative-1, 0))
	for i := range values {
		rising, falling := x-t[i], t[i+k]-x
		if derivative > 0 {
			rising, falling = float64(k-1), float64(1-k)
		}
		if width := t[i+k-1] - t[i]; width > 0 {
			values[i] += rising / width * lower[i]
		}
		if width := t[i+k] - t[i+1]; width > 0 {
			values[i] += falling / width * lower[i+1]
		}
	}
	return values
}

// Evaluate writes the columns at each of xs to out, one point after another.
func (s *NaturalSpline) Evaluate(out, xs []float64) {
	for i, x := range xs {
		piece := 0
		for _, knot := range s.breaks {
			if x >= knot {
				piece++
			}
		}
		d, row := x-s.breaks[max(piece-1, 0)], out[i*s.columns:][:s.columns]
		cubics := s.pieces[piece*s.columns:][:len(row)]
		for j := range row {
			c := &cubics[j]
			row[j] = c[0] + d*(c[1]+d*(c[2]+d*c[3]))
		}
	}
}
