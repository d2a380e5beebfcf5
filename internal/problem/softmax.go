package problem

import (
	"math"
	"slices"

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
		top := slices.Max(row)
		for c, score := range row {
			curvature[i*classes+c] = score - top
		}
		value[i] = top - row[int(y[i])]
	}
	kernel.Exp(curvature[:len(z)])
	for i := range len(z) / classes {
		p, a, label := curvature[i*classes:][:classes], dual[i*classes:][:classes], int(y[i])
		own, others := p[label], 0.0
		p[label] = 0
		for _, e := range p {
			others += e
		}
		p[label] = own
		value[i] += math.Log1p(others + (own - 1))
		inverse := 1 / (own + others)
		for c := range p {
			p[c] *= inverse
			a[c] = -p[c]
		}
		a[label] = others * inverse
	}
}

// probabilities writes those that a row's dual variables stand for.
func probabilities(p, a []float64, label float64) {
	for c := range a {
		p[c] = -a[c]
	}
	p[int(label)] = max(0, 1-a[int(label)])
}

// Conjugate implements [Loss].
func (l Softmax) Conjugate(y, a, value, scratch []float64) {
	classes := int(l)
	scratch = scratch[:len(a)]
	for i := range len(a) / classes {
		probabilities(scratch[i*classes:], a[i*classes:][:classes], y[i])
	}
	for k := range scratch {
		scratch[k] += tiny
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

// Ascend is [Scalar.Ascend] for all of a row's dual variables together, which it changes in place.
// It solves log p_c + q p_c = z_c + q (old p_c) + a constant, with sum p = 1, by Newton's method on
// log p. It overwrites z, and scratch is three times as long.
func (l Softmax) Ascend(y float64, a, z []float64, q float64, scratch []float64) {
	target, p, give := scratch[:l], scratch[l:2*l], scratch[2*l:3*l]
	t, top := z[:l], slices.Max(z[:l])
	probabilities(target, a, y)
	for c := range t {
		t[c] -= top
		target[c] = t[c] + q*target[c]
	}
	for range 50 {
		kernel.Exp(p[:copy(p, t)])
		missing, slope := 1.0, 0.0
		for c := range t {
			give[c] = 1 / (1 + q*p[c])
			missing -= p[c] * (1 + (target[c]-t[c]-q*p[c])*give[c])
			slope += p[c] * give[c]
		}
		constant, largest := missing/slope, 0.0
		for c := range t {
			step := (constant + target[c] - t[c] - q*p[c]) * give[c]
			t[c] = min(t[c]+step, 0)
			p[c] *= 1 + step
			largest = max(largest, math.Abs(step))
		}
		if largest < 0.1 {
			for c := range p {
				a[c] = -p[c]
			}
			l.Clip([]float64{y}, a)
			return
		}
	}
}
