package model

import (
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/cursor"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// A rounder rounds each output's weights w to multiples q of a step so that (q - w)' H (q - w) is small,
// where H stands for the features' second moments. It takes one weight at a time, and aims it so as to undo
// the errors made so far.
//
// H has a full block for some features, and for the others it is diag(variance) + mean mean'.
// All of it is in units in which feature j is divided by 2^exponents[j], and its weights multiplied.
type rounder struct {
	outputs            int
	weights, exponents []float64

	// lattices has the full block for each output, if there is one.
	lattices []*lattice
	effort
	// If contest is set, each class is aimed to share its rivals' errors, starting from those in rivalErrors.
	contest     *contest
	rivalErrors [][]float64
	// step is that of the last rounding.
	step float64
	// variance is 0 for the features of the block.
	variance, mean []float64
	// keepLength stretches the result so that the weights do not shrink against the intercepts.
	keepLength bool
}

// effort holds the settings among which compression chooses by trial.
type effort struct {
	// octaves is how closely each feature's step follows its spread.
	octaves float64
	// damping is the share of the block's mean variance that is added to its diagonal. It keeps the corrections,
	// and so the bits that they cost, small.
	damping float64
	// shrinkage is the share of the damping that pulls towards zero, and not towards the weights. That spends
	// no bits on directions in which the rows hardly vary, as reverse water-filling says.
	shrinkage float64
	// width is the number of paths that the search keeps.
	width int
}

func (m *Model) newRounder(exponents []float64) *rounder {
	r := &rounder{outputs: m.Outputs(), weights: slices.Clone(m.Weights[:m.Features()*m.Outputs()]), exponents: exponents}
	for j, e := range exponents {
		floats.Scale(math.Exp2(e), r.weights[j*r.outputs:][:r.outputs])
	}
	return r
}

// followingRounder returns a rounder whose H comes from the data. The contest may be nil.
func (m *Model) followingRounder(seen *moments, rivals *contest, e effort) *rounder {
	r := m.newRounder(seen.exponents(m, e.octaves))
	r.effort, r.contest = e, rivals
	unit := make([]float64, len(r.exponents))
	r.variance, r.mean = make([]float64, len(unit)), make([]float64, len(unit))
	for j, e := range r.exponents {
		unit[j] = math.Exp2(-e)
		if r.variance[j] = seen.variance[j] * unit[j] * unit[j]; !m.Intercept {
			r.mean[j] = seen.mean[j] * unit[j]
		}
	}
	ridge := 0.0
	for _, j := range seen.block {
		ridge += e.damping * r.variance[j] / float64(len(seen.block))
	}
	if rivals == nil {
		r.lattices = slices.Repeat([]*lattice{newLattice(seen.block, seen.second, unit, ridge)}, r.outputs)
	} else {
		r.lattices, r.rivalErrors = make([]*lattice, r.outputs), slices.Repeat([][]float64{make([]float64, len(rivals.x))}, r.outputs)
		parallel.For(r.outputs, runtime.GOMAXPROCS(0), func(c int) {
			r.lattices[c] = newLattice(seen.block, rivals.classes[c].second, unit, ridge)
		})
	}
	// If rounding errors have left a block indefinite, the diagonal must do.
	if slices.Contains(r.lattices, nil) {
		r.lattices = nil
		return r
	}
	for _, j := range seen.block {
		r.variance[j] = 0
	}
	return r
}

// pack returns the payload for the finest step that fits.
func (r *rounder) pack(bytes int) []byte {
	var exponents []byte
	const lengthBytes = 4
	message := codec.Rounding{
		Length: len(r.weights), Largest: kernel.MaxAbs64(r.weights),
		Round: func(k []int32, step float64) (float64, int) {
			spacing := r.round(k, step)
			exponents = appendExponents(exponents[:0], r.exponents, k)
			return spacing, len(exponents)
		},
	}.Append(nil, bytes-lengthBytes)
	return append(cursor.AppendField(nil, message), exponents...)
}

// nearest rounds weight i, aimed this much lower, and returns the error.
func (r *rounder) nearest(k []int32, i int, step, correction float64) float64 {
	w := r.weights[i]
	if k[i] = 0; w != 0 {
		target := (w - correction) / step
		k[i] = int32(math.Copysign(min(math.Abs(target)+roundingPoint, largestMultiple), target))
	}
	return float64(k[i])*step - w
}

// roundBlock sets k for the features of the full block. With a contest, it returns the errors of the scores.
func (r *rounder) roundBlock(k []int32, step float64) [][]float64 {
	scoreErrors := slices.Clone(r.rivalErrors)
	for c, l := range r.lattices {
		weight := func(a int) float64 { return r.weights[l.features[a]*r.outputs+c] }
		unit := func(a int) float64 { return math.Exp2(-r.exponents[l.features[a]]) }
		target, pull, interceptPull := make([]float64, len(l.features)), make([]float64, len(l.features)), 0.0
		if r.contest != nil {
			pull, interceptPull = r.contest.pull(c, scoreErrors)
		}
		// The target is where the form would be least if the weights could take any values.
		if r.contest != nil || r.shrinkage > 0 {
			for a, place := range l.places {
				target[a] = r.shrinkage*l.ridge*weight(a) + pull[place]*unit(a)
			}
			l.solve(target)
		}
		for a, move := range target {
			target[a] = (weight(a) - move) / step
		}
		errors := make([]float64, len(target))
		for a, multiple := range l.nearest(target, func(a int) bool { return weight(a) == 0 }, r.width) {
			k[l.features[a]*r.outputs+c] = multiple
			errors[l.places[a]] = (float64(multiple)*step - weight(a)) * unit(a)
		}
		if r.contest != nil {
			scoreErrors[c] = r.contest.scoreErrors(c, errors, interceptPull)
		}
	}
	return scoreErrors
}

// round sets k for a step, and returns the spacing at which to decode it.
func (r *rounder) round(k []int32, step float64) float64 {
	clear(k)
	r.step = step
	r.roundBlock(k, step)
	for c := range r.outputs {
		// The drift is the error of the mean score. Each feature takes its share of what the rest can still undo.
		drift, ahead := 0.0, 0.0
		for j, variance := range r.variance {
			if variance > 0 && r.weights[j*r.outputs+c] != 0 {
				ahead += r.mean[j] * r.mean[j] / variance
			}
		}
		for j, variance := range r.variance {
			if i := j*r.outputs + c; variance > 0 && r.weights[i] != 0 {
				pull := r.mean[j] / variance
				drift += r.mean[j] * r.nearest(k, i, step, drift*pull/(1+ahead))
				ahead = max(0, ahead-pull*r.mean[j])
			}
		}
	}
	if !r.keepLength {
		return step
	}
	var ww, wk float64
	for i, w := range r.weights {
		w /= step
		ww, wk = ww+w*w, wk+w*float64(k[i])
	}
	return step * min(ww/math.Abs(wk), 2)
}
