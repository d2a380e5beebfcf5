package newton

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// factor is the Cholesky factor of the Hessian of the objective's smooth part, on some coordinates.
//
// The intercepts come first in it, and so it is always a later column that counts as a combination of
// others. Where columns nearly cancel, it is the factor in another basis: see basis.go.
type factor struct {
	// coordinates are positions in the model, sorted by class and then by feature. The k-th has the row
	// slots[k] of the factor.
	coordinates, slots []int
	upper              solve.Symmetric
	basis              basis
	// held marks the slots that take no part in any step, since they are known to be redundant.
	held []bool
	// Softmax is flat along the mean of a feature's weights over the classes, where no gradient has any part.
	// So the factor is given a curvature there, one of stiffness for each of classes, which changes no step.
	classes   [][]int
	stiffness []float64
}

func newFactor(r *round.Run, coordinates []int) *factor {
	spec, n := r.Spec(), len(coordinates)
	f := &factor{coordinates: coordinates, slots: make([]int, n), held: make([]bool, n)}
	f.upper.Threads = r.Threads()
	firstIntercept := spec.Size() - spec.Width()
	intercepts := 0
	for _, position := range coordinates {
		if position >= firstIntercept {
			intercepts++
		}
	}
	nextIntercept, nextWeight := 0, intercepts
	for k, position := range coordinates {
		if position >= firstIntercept {
			f.slots[k], nextIntercept = nextIntercept, nextIntercept+1
		} else {
			f.slots[k], nextWeight = nextWeight, nextWeight+1
		}
	}
	f.classes = classesOf(r, coordinates, f.slots)
	return f
}

// classesOf returns the slots of each feature that has a coordinate for every class of a softmax, and whose
// weights can stay centred over the classes, as they can but under an L1 penalty.
func classesOf(r *round.Run, coordinates, slots []int) (classes [][]int) {
	width, byFeature := r.Spec().Width(), map[int][]int{}
	for k, position := range coordinates {
		if j := position / width; width > 1 && l1At(r, position) == 0 {
			byFeature[j] = append(byFeature[j], slots[k])
			if len(byFeature[j]) == width {
				classes = append(classes, byFeature[j])
			}
		}
	}
	return classes
}

// hessianOptions say how to form a Hessian.
type hessianOptions struct {
	// sample is about how many rows to draw, or 0 for all.
	sample, damping float64
	// careful says that the problem may be ill-conditioned.
	careful bool
	// packed, if not nil, is the loss's Hessian of all rows, which the workers have just formed.
	packed []float64
}

// wideCurvatures is the ratio of a column's curvature to the penalty's from which a problem counts as
// ill-conditioned. Below it, the penalty alone keeps every pivot far from the rounding of the Hessian.
const wideCurvatures = 1e11

// illConditioned reports whether columns that nearly cancel could matter to the optimum and yet be lost in
// the Hessian. An L1 penalty counts as the default L2 penalty would.
func illConditioned(r *round.Run) bool {
	s := r.Survey()
	penalty := s.L2
	if r.Penalty().L1 > 0 {
		penalty = max(penalty, min(s.Curvature/s.Rows, r.Penalty().L1))
	}
	return s.Curvature*s.RowSquare > wideCurvatures*penalty
}

// hessian is that of the objective's smooth part: the loss's, packed, plus a diagonal.
type hessian struct {
	packed, diagonal []float64
	// exact says that it took in every row.
	exact bool
}

// askHessian returns the Hessian on some coordinates at the last model evaluated. Its packed part is valid
// until the next round.
func askHessian(r *round.Run, coordinates []int, o hessianOptions) (hessian, error) {
	// Damping times each column's mean square would swamp a combination that nearly cancels. Adding it to each
	// row's curvature does not, but then no row can be skipped.
	request := round.HessianRequest{Coordinates: coordinates, Sample: o.sample}
	if o.careful && o.sample == 0 && o.damping > 0 && r.Spec().Width() == 1 {
		request.Damping, o.damping, o.packed = o.damping, 0, nil
	}
	reply := round.Hessian{Packed: o.packed}
	// The moments come first, since a round would spoil the packed Hessian.
	var moments *solve.Moments
	var err error
	if o.sample > 0 || o.damping > 0 {
		moments, err = r.Moments()
	}
	if err == nil && o.packed == nil {
		reply, err = r.Hessian(request)
	}
	if err != nil {
		return hessian{}, err
	}
	h := hessian{packed: reply.Packed, diagonal: make([]float64, len(coordinates)), exact: reply.Quantum == 0 && !reply.Rounded}
	for k, position := range coordinates {
		j := position / r.Spec().Width()
		if j < r.Spec().Features {
			h.diagonal[k] = r.Penalty().L2
		}
		if moments != nil {
			// A sample can miss a rare column, so each gets the curvature of a quarter of one more drawn row.
			// If every row has the column, its mean cannot be missed, and would swamp what sets it apart from the intercept.
			square, rows := moments.Square[j], r.Survey().Rows
			if variance, varies := moments.Variance(j); varies && r.Spec().Intercept && moments.Count[j] == rows {
				square = variance
			}
			h.diagonal[k] += moments.Square[j]*o.damping + square*reply.Quantum*rows/max(moments.Count[j], 1)/4
		}
	}
	return h, nil
}

// form asks for the Hessian and factors it. It reports whether that took in every row.
func (f *factor) form(r *round.Run, o hessianOptions) (exact bool, err error) {
	h, err := askHessian(r, f.coordinates, o)
	if err != nil {
		return false, err
	}
	return h.exact, f.compute(r, h, o.careful)
}

// compute factors the Hessian that the workers formed last.
func (f *factor) compute(r *round.Run, h hessian, careful bool) error {
	f.basis = basis{}
	f.load(h)
	if !h.exact { // a sample's own noise hides more than rounding does
		f.upper.Factor()
		return nil
	}
	return f.factorAccurately(r, h, careful)
}

// load sets f.upper to the Hessian, with the held slots cut off from the others.
func (f *factor) load(h hessian) {
	n, packed := len(f.slots), h.packed
	f.upper.Reset(n)
	for k, slot := range f.slots {
		values, row := packed[:n-k], f.upper.Row(slot)
		for l, other := range f.slots[k:] {
			if other >= slot {
				row[other] = values[l]
			} else {
				f.upper.Row(other)[slot] = values[l]
			}
		}
		row[slot] += h.diagonal[k]
		packed = packed[n-k:]
	}
	f.stiffness = f.stiffness[:0]
	for _, slots := range f.classes {
		stiffness := 0.0
		for _, slot := range slots {
			stiffness += f.upper.Row(slot)[slot] / float64(len(slots)*len(slots))
		}
		for k, slot := range slots {
			for _, other := range slots[k:] {
				f.upper.Row(slot)[other] += stiffness
			}
		}
		f.stiffness = append(f.stiffness, stiffness)
	}
	for slot, held := range f.held {
		if held {
			f.isolate(slot, 1)
		}
	}
}

// addOwn adds to product what the root adds to the workers' Hessian, times v. All three are by slots.
func (f *factor) addOwn(product, diagonal, v []float64) {
	for i, x := range v {
		product[i] += diagonal[i] * x
	}
	for k, slots := range f.classes {
		sum := floats.Sum(gather(v, slots))
		for _, slot := range slots {
			product[slot] += f.stiffness[k] * sum
		}
	}
}

// isolate makes a slot's row and column of the unfactored matrix 0, but for the diagonal.
func (f *factor) isolate(slot int, diagonal float64) {
	for i := range slot {
		f.upper.Row(i)[slot] = 0
	}
	clear(f.upper.Row(slot))
	f.upper.Row(slot)[slot] = diagonal
}

// toSlots returns a vector over the coordinates in the order of the factor.
func (f *factor) toSlots(x []float64) []float64 {
	y := make([]float64, len(x))
	for k, slot := range f.slots {
		y[slot] = x[k]
	}
	return y
}

// whiten returns the y for which y.y is x' inverse x.
func (f *factor) whiten(x []float64) []float64 {
	y := f.toSlots(x)
	f.basis.transposeTimes(y)
	for slot := range y {
		if f.redundant(slot) {
			y[slot] = 0
		}
	}
	f.upper.SolveLower(y)
	return y
}

// redundant reports whether a slot is held, or is a combination of earlier ones as far as float64 can tell.
func (f *factor) redundant(slot int) bool {
	return f.held[slot] || slices.Contains(f.basis.collinear, slot)
}

// solve multiplies a vector over the coordinates, in place, by the inverse of the Hessian. Redundant
// coordinates get 0.
func (f *factor) solve(x []float64) { f.unwhiten(x, f.whiten(x)) }

// refiner returns a solve for iterative refinement. A step along a combination that nearly cancels is rounded
// so coarsely that it disturbs the combination's columns, so every other step leaves those out and mends that.
func (f *factor) refiner() func(x []float64) {
	mend := true
	return func(x []float64) {
		y := f.whiten(x)
		mend = !mend
		for _, c := range f.basis.columns {
			if mend && c.cancels {
				y[c.slot] = 0
			}
		}
		f.unwhiten(x, y)
	}
}

// unwhiten sets x to the step that a whitened vector stands for, and overwrites that.
func (f *factor) unwhiten(x, y []float64) {
	f.upper.SolveUpper(y)
	f.basis.times(y)
	copy(x, gather(y, f.slots))
}
