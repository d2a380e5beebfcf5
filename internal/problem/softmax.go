package problem

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Softmax is log(sum_c exp(z_c)) - z_y over this many classes. Its dual variables are the label's
// indicator less a vector of probabilities, and its conjugate is their entropy.
type Softmax int

// Evaluate implements [Loss].
func (l Softmax) Evaluate(y, z, value, dual, curvature []float64) {
	classes := int(l)
	for i := range len(z) / classes {
		row := z[i*classes:][:classes]
		top := kernel.Largest(row)
		kernel.Affine(curvature[i*classes:], 1, row, -top)
		value[i] = top - row[int(y[i])]
	}
	kernel.Exp(curvature[:len(z)])
	for i := range len(z) / classes {
		p, a, label := curvature[i*classes:][:classes], dual[i*classes:][:classes], int(y[i])
		own := p[label]
		p[label] = 0
		others := kernel.Sum(p)
		p[label] = own
		value[i] += math.Log1p(others + (own - 1))
		inverse := 1 / (own + others)
		kernel.Affine(a, -inverse, p, 0)
		kernel.Affine(p, inverse, p, 0)
		a[label] = others * inverse
	}
}

// probabilities writes those that a row's dual variables stand for, plus a floor.
func probabilities(p, a []float64, label, floor float64) {
	kernel.Affine(p, -1, a, floor)
	p[int(label)] = max(0, 1-a[int(label)]) + floor
}

// Conjugate implements [Loss].
func (l Softmax) Conjugate(y, a, value, scratch []float64) {
	classes := int(l)
	scratch = scratch[:len(a)]
	for i := range len(a) / classes {
		probabilities(scratch[i*classes:], a[i*classes:][:classes], y[i], tiny)
	}
	kernel.Log(scratch)
	for i := range len(a) / classes {
		logs, label := scratch[i*classes:][:classes], int(y[i])
		logs[label] = logOfRest(a[i*classes+label], logs[label])
		value[i] = kernel.Dot(logs, a[i*classes:]) - logs[label]
	}
}

// Clip implements [Loss].
func (l Softmax) Clip(y, a []float64) {
	for i := range len(a) / int(l) {
		row, label := a[i*int(l):][:l], int(y[i])
		row[label] = 0
		others := 0.0
		for c := range row {
			row[c] = min(row[c], 0)
			others -= row[c]
		}
		row[label] = others
		if others > 1 {
			for c := range row {
				row[c] /= others
			}
		}
	}
}

// Newton's method in [Softmax.Ascend] ends with a step in log p of under lastStep, whose error is about half
// its square. If maxSteps do not get there, the row is left as it was.
const lastStep, maxSteps = 0.1, 50

// Ascend is [Scalar.Ascend] for all of a row's dual variables together, which it changes in place.
// It solves log p_c + q p_c = z_c + q (old p_c) + a constant, with sum p = 1, by Newton's method on
// log p. That starts from the softmax of z, which is the answer at the optimum, so that late steps take one
// exponential. It overwrites z, and scratch is three times as long.
func (l Softmax) Ascend(y float64, a, z []float64, q float64, scratch []float64) {
	t, target, p, give := z[:l], scratch[:l], scratch[l:2*l], scratch[2*l:3*l]
	top, label := kernel.Largest(t), int(y)
	kernel.Affine(p, 1, t, -top)
	kernel.Exp(p)
	total := kernel.Sum(p)
	kernel.Affine(p, 1/total, p, 0)
	kernel.Affine(t, 1, t, -top-math.Log(total))
	kernel.Combine(target, 1, t, -q, a)
	target[label] = t[label] + q*max(0, 1-a[label])
	for range maxSteps {
		if kernel.SoftmaxStep(q, target, t, p, give) >= lastStep {
			kernel.Exp(p[:copy(p, t)])
			continue
		}
		p[label] = 0
		if others := kernel.Sum(p); kernel.Finite(others) {
			kernel.Affine(a, -1/max(others, 1), p, 0)
			a[label] = min(others, 1)
		}
		return
	}
}
