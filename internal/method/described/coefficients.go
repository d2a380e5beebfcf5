package described

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/certify"
)

// The coefficients of a program are a form for each register, and then these three rows.
func (p *program) workerEstimate() int { return p.model() + 1 }
func (p *program) rootEstimate() int   { return p.model() + 2 }
func (p *program) parameters() int     { return p.model() + 3 } // of each call

// coefficients works them out for these numbers.
func (p *program) coefficients(k certify.Numbers) [][]float64 {
	vectors := p.recursion(k)
	estimate, parameters := p.estimateFrom(vectors, p.estimate), make([]float64, len(vectors))
	mean, _ := p.average(estimate)
	for v, vector := range vectors {
		parameters[v] = vector.Parameter
	}
	return append(p.lower(vectors), estimate, mean, parameters)
}

// studyStep finds how the coefficients depend on the step. The model's loss is known once so many instructions
// have run.
func (p *program) studyStep(instructions int) {
	const rounding = 1e-12
	a, b, c := p.coefficients(generic(p.method, genericStep)), p.coefficients(generic(p.method, otherStep)), p.coefficients(generic(p.method, thirdStep))
	p.reads = append(p.reads, support(a[p.workerEstimate()]), support(a[p.rootEstimate()]))
	p.lateStep = slices.Equal(a[p.model()], b[p.model()]) && !slices.ContainsFunc(p.code[:instructions], func(i instruction) bool {
		return i.op == proximal || !slices.Equal(a[i.register], b[i.register])
	})
	gain := p.gain(a, a[p.workerEstimate()])
	p.fixedGain = math.Abs(gain-p.gain(b, b[p.workerEstimate()])) <= rounding*math.Abs(gain)
	p.affine = true
	for r, row := range a {
		for j, x := range row {
			between := x + float64((b[r][j]-x)*((thirdStep-genericStep)/(otherStep-genericStep)))
			p.affine = p.affine && math.Abs(between-c[r][j]) <= rounding*(math.Abs(x)+math.Abs(b[r][j]))
		}
	}
}

// A table holds a program's coefficients at one step. A search changes the step in every round, so those that
// are affine in it are moved along their lines, and the description is not evaluated again.
type table struct {
	forms   [][]float64
	numbers certify.Numbers
	lines   []line
}

type line struct {
	coefficient   *float64
	offset, slope float64
}

func (p *program) newTable(k certify.Numbers) table {
	t := table{forms: p.coefficients(k), numbers: k}
	if !p.affine {
		return t
	}
	k.Step *= 2
	for r, row := range p.coefficients(k) {
		for j, doubled := range row {
			if x := t.forms[r][j]; x != doubled {
				t.lines = append(t.lines, line{&t.forms[r][j], x - (doubled - x), (doubled - x) / t.numbers.Step})
			}
		}
	}
	return t
}

func (t *table) setStep(p *program, step float64) {
	if step == t.numbers.Step {
		return
	}
	t.numbers.Step = step
	if !p.affine {
		t.forms = p.coefficients(t.numbers)
	}
	for _, l := range t.lines {
		*l.coefficient = l.offset + float64(l.slope*step)
	}
}
