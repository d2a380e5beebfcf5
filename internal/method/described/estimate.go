package described

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/certify"
)

// The certificate needs the gradient, which a method with compressed messages never sends. But such a method
// keeps an estimate of it, such as the d_i of ef21 or the m_i/step of ef. This file finds that estimate. The
// workers report exactly how far off it is, so a poor one can delay a certificate, but cannot make a false one.

// chooseEstimate looks for an estimate of the gradient among what the first instructions send.
func (p *program) chooseEstimate(forms [][]float64, instructions int) {
	const leastGain = 1e-6 // below which an estimate is no more than rounding
	late := func(r int) bool {
		return slices.ContainsFunc(p.code[instructions:], func(i instruction) bool { return i.op == upload && i.register == r })
	}
	for _, op := range []string{"mean", "state"} {
		for v, vector := range p.vectors {
			if vector.Op != op || (op == "state" && !p.known[v]) {
				continue
			}
			if form := p.estimateFrom(p.vectors, v); !slices.ContainsFunc(support(form), late) && math.Abs(p.gain(forms, form)) > leastGain {
				p.estimate = v
				return
			}
		}
	}
}

// estimateFrom returns the part of a mean's input, or of a state's next value, that is a worker's own and
// that the root knows the mean of.
func (p *program) estimateFrom(vectors []certify.Vector, v int) []float64 {
	form := make([]float64, p.model()+1)
	if v < 0 {
		return form
	}
	for j, c := range vectors[v].Form {
		if p.known[j] && vectors[j].PerWorker {
			form[j] = c
		}
	}
	if vectors[v].Op == "mean" && p.own[v] {
		form[v] = 1
	}
	return form
}

// gain returns the multiple of a worker's gradient at which an estimate settles, if the gradient stands still
// and nothing is lost in compression.
func (p *program) gain(forms [][]float64, estimate []float64) float64 {
	// leak makes the system regular where a state never decays.
	const leak = 1e-13
	states := slices.IndexFunc(p.vectors, func(v certify.Vector) bool { return v.Op != "state" })
	// Each of a worker's vectors is a row over the states, and then the gradient.
	rows := mat.NewDense(len(p.vectors), states+1, nil)
	over := func(row, form []float64) {
		for r, c := range form {
			for j := 0; c != 0 && p.own[r] && j < len(row); j++ {
				row[j] += c * rows.At(r, j)
			}
		}
	}
	for v, vector := range p.vectors {
		if vector.Op == "state" || vector.Op == "grad" {
			rows.Set(v, min(v, states), 1)
		} else if p.own[v] {
			over(rows.RawRowView(v), forms[v])
		}
	}
	system, settled := mat.NewDense(states, states+1, nil), new(mat.VecDense)
	for v := range states {
		if p.own[v] {
			over(system.RawRowView(v), forms[v])
		}
		system.Set(v, v, system.At(v, v)-1-leak)
	}
	_ = settled.SolveVec(system.Slice(0, states, 0, states), system.ColView(states)) // A poor gain only delays the proof.
	row := make([]float64, states+1)
	over(row, estimate)
	return row[states] - mat.Dot(settled, mat.NewVecDense(states, row[:states]))
}
