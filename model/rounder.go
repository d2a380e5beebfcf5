package model

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/cursor"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// A rounder rounds each output's weights w to multiples q of a step so that (q - w)' H (q - w) is small,
// where H stands for the features' second moments. It takes one weight at a time, and aims it so as to undo
// the errors made so far: Babai's nearest plane, which is GPTQ (Frantar et al., 2023).
//
// H has a full block for some features, and for the others it is diag(variance) + mean mean'.
// All of it is in units in which feature j is divided by 2^exponents[j], and its weights multiplied.
type rounder struct {
	outputs            int
	weights, exponents []float64

	// block lists the features of the full block, which is factor' factor.
	block  []int
	factor mat.TriDense
	// variance is 0 for the features of the block.
	variance, mean []float64
	// keepLength stretches the result so that the weights do not shrink against the intercepts.
	keepLength bool
}

func (m *Model) newRounder(exponents []float64) *rounder {
	r := &rounder{outputs: m.Outputs(), weights: slices.Clone(m.Weights[:m.Features()*m.Outputs()]), exponents: exponents}
	for j, e := range exponents {
		floats.Scale(math.Exp2(e), r.weights[j*r.outputs:][:r.outputs])
	}
	return r
}

// follow sets H from the data. Damping adds that share of the block's mean variance to its diagonal,
// which keeps the corrections, and so the bits that they cost, small.
func (r *rounder) follow(seen *moments, damping float64, centred bool) {
	unit := make([]float64, len(r.exponents))
	r.variance, r.mean = make([]float64, len(unit)), make([]float64, len(unit))
	for j, e := range r.exponents {
		unit[j] = math.Exp2(-e)
		if r.variance[j] = seen.variance[j] * unit[j] * unit[j]; !centred {
			r.mean[j] = seen.mean[j] * unit[j]
		}
	}
	// The last are rounded first. Those of least variance come last, when they can do the least harm.
	order, level := make([]int, len(seen.block)), 0.0
	for a, j := range seen.block {
		order[a], level = a, level+r.variance[j]/float64(len(order))
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(r.variance[seen.block[a]], r.variance[seen.block[b]]) })
	h, block := mat.NewSymDense(len(order), nil), make([]int, len(order))
	for a, from := range order {
		block[a] = seen.block[from]
		for b := range a + 1 {
			h.SetSym(a, b, seen.second.At(from, order[b])*unit[block[a]]*unit[block[b]])
		}
		h.SetSym(a, a, h.At(a, a)+damping*level)
	}
	// If rounding errors have left the block indefinite, its diagonal must do.
	var cholesky mat.Cholesky
	if cholesky.Factorize(h) {
		cholesky.UTo(&r.factor)
		r.block = block
		for _, j := range block {
			r.variance[j] = 0
		}
	}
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

// nearest rounds weight i, aimed this much lower, and returns the error. It leans a little towards zero,
// which saves more in bits than it adds in error.
func (r *rounder) nearest(k []int32, i int, step, correction float64) float64 {
	const roundingPoint, largestMultiple = 0.45, 1 << 23
	w := r.weights[i]
	if k[i] = 0; w != 0 {
		target := (w - correction) / step
		k[i] = int32(math.Copysign(min(math.Abs(target)+roundingPoint, largestMultiple), target))
	}
	return float64(k[i])*step - w
}

// round sets k for a step, and returns the spacing at which to decode it.
func (r *rounder) round(k []int32, step float64) float64 {
	clear(k)
	errors, factor := make([]float64, len(r.block)), r.factor.RawTriangular()
	for c := range r.outputs {
		for a, j := range slices.Backward(r.block) {
			row := factor.Data[a*factor.Stride:][a:len(errors)]
			errors[a] = r.nearest(k, j*r.outputs+c, step, kernel.Dot(row[1:], errors[a+1:])/row[0])
		}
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
