package newton

import (
	"cmp"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// Forming a Hessian squares the condition of the columns. Start and end times that agree to 8 digits give
// entries that agree to 16, and the pivot that stands for their difference is lost.
//
// So a column whose pivot is suspiciously small is replaced by what is left of it after regression on the
// earlier columns. The workers multiply the Hessian by that combination row by row, where the cancellation
// costs only half as many digits, and the Hessian is factored again in the new basis. That is Cholesky QR
// with reorthogonalisation (Fukaya et al., 2014), on the few columns that need it. It tells columns apart as
// well as a QR factorisation of the rows would, yet needs only sums.

// basis is a unit upper triangular matrix B, which differs from the identity in a few columns. The factor is
// that of B' H B.
type basis struct {
	// columns is sorted by slot.
	columns []combination
	// collinear lists the slots of which nothing is left but rounding.
	collinear []int
}

// combination is one column of a basis, and the Hessian times that.
type combination struct {
	slot             int
	weights, product []float64
	// size is its norm under the Hessian, and noise the size below which it counts as 0.
	size, noise float64
	// cancels says that the size is far below that of its terms.
	cancels bool
}

// times replaces y by B y.
func (b *basis) times(y []float64) {
	for _, c := range b.columns {
		kernel.Axpy(y[c.slot], c.weights[:c.slot], y)
	}
}

// transposeTimes replaces y by B' y.
func (b *basis) transposeTimes(y []float64) {
	for _, c := range slices.Backward(b.columns) {
		y[c.slot] += kernel.Dot(c.weights[:c.slot], y)
	}
}

const (
	// A pivot is suspect below this share of its diagonal entry. It then has under 5 good digits or, at the
	// careful share, could spoil later pivots.
	suspectPivot, carefulPivot = 1e-11, 1e-7
	// maxPasses is how often a combination may be improved. Each pass gains at least half of the digits.
	maxPasses = 4
	// Each combination costs a pass over the rows. So many are always allowed, and more while they take under
	// this many nanoseconds in all.
	fewCombinations, combinationTime = 64, 5e8
)

// factorAccurately factors the Hessian that has been loaded, changing the basis where its pivots call for it.
func (f *factor) factorAccurately(r *round.Run, h hessian, careful bool) error {
	n, share := f.upper.N, suspectPivot
	if careful {
		share = carefulPivot
	}
	squares, least := make([]float64, n), make([]float64, n)
	for slot := range n {
		squares[slot] = f.upper.Row(slot)[slot]
		least[slot] = share * squares[slot]
	}
	suspects := f.upper.FactorAbove(least)
	if suspects == nil {
		return nil
	}
	h.packed = slices.Clone(h.packed) // it must outlive the rounds below
	allowed := int(max(fewCombinations, combinationTime/r.Survey().PassCost()))
	for range maxPasses {
		suspects = slices.DeleteFunc(suspects, func(slot int) bool { return f.redundant(slot) || squares[slot] == 0 })
		slices.SortStableFunc(suspects, func(a, b int) int { return cmp.Compare(squares[b], squares[a]) })
		suspects = suspects[:min(len(suspects), allowed)]
		if len(suspects) == 0 {
			break
		}
		fresh := f.regress(suspects)
		if err := f.measure(r, fresh, f.toSlots(h.diagonal), squares); err != nil {
			return err
		}
		for _, c := range fresh {
			least[c.slot] = f.basis.replace(c)
		}
		f.load(h)
		f.substitute(least)
		suspects = f.upper.FactorAbove(least)
	}
	if cancelling := f.cancelling(r, squares); cancelling != nil {
		r.Findings().Cancelling = cancelling
		if r.Compensate() {
			return f.compute(r, h, careful)
		}
	}
	return nil
}

// cancelling lists the features that have a real part in some combination that nearly cancels, but not quite.
func (f *factor) cancelling(r *round.Run, squares []float64) (features []int) {
	const realPart = 1e3 // times the size of the combination
	for _, c := range f.basis.columns {
		if !c.cancels || f.redundant(c.slot) {
			continue
		}
		for k, position := range f.coordinates {
			slot, j := f.slots[k], position/r.Spec().Width()
			if j < r.Spec().Features && math.Abs(c.weights[slot])*math.Sqrt(squares[slot]) > realPart*c.size {
				features = append(features, j)
			}
		}
	}
	slices.Sort(features)
	return slices.Compact(features)
}

// regress returns what is left of some slots' columns after regression on the earlier ones, by the factor as
// it is.
func (f *factor) regress(slots []int) []combination {
	columns := make([]combination, len(slots))
	for k, slot := range slots {
		weights := make([]float64, f.upper.N)
		for i := range slot {
			weights[i] = -f.upper.Row(i)[slot]
		}
		f.upper.SolveUpper(weights[:slot])
		weights[slot] = 1
		f.basis.times(weights)
		columns[k] = combination{slot: slot, weights: weights}
	}
	return columns
}

const (
	// A combination counts as 0 below this share of the size of its terms. Files are often written with 15
	// digits, and what is left below that is their rounding.
	resolution = 1e-13
	// Columns of huge values are mostly times and counts, which are written in full. They are told apart down
	// to a few units in their last place.
	hugeColumn, hugeResolution = 1e12, 4e-16
	// heavyCancellation is the ratio of its terms to a combination from which plain sums leave a model that
	// uses it too few digits for a line search.
	heavyCancellation = 1e6
)

// measure has the workers multiply the Hessian by some combinations, and finds their sizes. The diagonal is
// what the root adds to that Hessian, and squares is the diagonal of the sum.
func (f *factor) measure(r *round.Run, columns []combination, diagonal, squares []float64) error {
	var vectors []float64
	for _, c := range columns {
		vectors = append(vectors, gather(c.weights, f.slots)...)
	}
	products, err := r.HessianProducts(vectors)
	if err != nil {
		return err
	}
	needsDigits := false
	for k := range columns {
		c := &columns[k]
		c.product = f.toSlots(products[k*f.upper.N:][:f.upper.N])
		f.addOwn(c.product, diagonal, c.weights)
		c.size = math.Sqrt(kernel.Dot(c.weights, c.product))
		terms, huge := f.termsOf(r, c, squares)
		c.noise, c.cancels = resolution*terms, !(c.size*heavyCancellation > terms)
		if huge && r.Compensated() {
			c.noise = hugeResolution * terms
		}
		needsDigits = needsDigits || (huge && c.cancels)
	}
	if needsDigits && r.Compensate() {
		return f.measure(r, columns, diagonal, squares)
	}
	return nil
}

// termsOf returns the size of a combination's terms, and whether most of that comes from huge columns. With no
// penalty to keep a fit from the rounding of the data, the terms count as they were read, before any centring.
func (f *factor) termsOf(r *round.Run, c *combination, squares []float64) (terms float64, huge bool) {
	all, fromHuge, plain := 0.0, 0.0, r.Survey().Squares
	for k, position := range f.coordinates {
		slot, j := f.slots[k], position/r.Spec().Width()
		square, size := squares[slot], r.Shift(j)*r.Shift(j)
		if plain != nil && plain[j] > 0 {
			size += plain[j]
			if r.Penalty().None() {
				square *= size / plain[j]
			}
		}
		all += c.weights[slot] * c.weights[slot] * square
		if size > hugeColumn*hugeColumn {
			fromHuge += c.weights[slot] * c.weights[slot] * square
		}
	}
	return math.Sqrt(all), fromHuge > all/2
}

// replace puts a combination in the basis, and returns the least pivot that its product can vouch for. The
// rounding of that product is in proportion to the size of the terms times the size of their sum.
func (b *basis) replace(c combination) (leastPivot float64) {
	at, found := slices.BinarySearchFunc(b.columns, c.slot, func(c combination, slot int) int { return c.slot - slot })
	if found {
		b.columns[at] = c
	} else {
		b.columns = slices.Insert(b.columns, at, c)
	}
	if !(c.size > c.noise) {
		b.collinear = append(b.collinear, c.slot)
		return c.noise * c.noise
	}
	return c.noise * c.size
}

// substitute turns the loaded Hessian H into B' H B. A collinear slot keeps only its least pivot.
func (f *factor) substitute(least []float64) {
	for _, c := range f.basis.columns {
		column := slices.Clone(c.product)
		f.basis.transposeTimes(column)
		for i, x := range column {
			if !f.held[i] {
				f.upper.Row(min(i, c.slot))[max(i, c.slot)] = x
			}
		}
	}
	for _, slot := range f.basis.collinear {
		f.isolate(slot, least[slot])
	}
}

// root returns an upper triangular R, by slots, for which R' R is the Hessian.
func (f *factor) root() *solve.Symmetric {
	n := f.upper.N
	root := solve.NewSymmetric(n)
	for i := range n {
		row := root.Row(i)
		copy(row[i:], f.upper.Row(i)[i:])
		for _, c := range f.basis.columns { // R B is the factor, so each row is solved from the left
			row[c.slot] -= kernel.Dot(c.weights[:c.slot], row)
		}
	}
	return root
}
