package described

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/certify"
)

// A program is a description laid out for a root and its workers: which vectors each end holds, and what
// they send. Both ends compile the same one from the job.
//
// It works on numbered registers. For a description of n vectors, register v < n holds vector v, and
// register n + v holds the mean over the workers of a vector that each has. The root knows that mean for
// every message, and keeps it up to date for each state that moves only by messages and shared vectors.
// What else a mean needs is sent exactly, from the mean's own register. The last register holds the model.
type program struct {
	method *certify.Method
	// vectors are the description's, for numbers at which nothing cancels by chance.
	vectors []certify.Vector
	// own says that each worker has its own value in a register, and known that the root has its mean.
	own, known []bool
	// copied says that the workers keep a copy of a shared register.
	copied []bool
	// reads lists the registers that each register's value is made from.
	reads [][]int

	// watched is the gradient whose pass also finds the model's loss, and source says what the model is.
	watched int
	source  modelSource
	// estimate is the mean or the state that tells the root most about the gradient, or -1.
	estimate int

	code []instruction
	// exchanges holds the one that starts at each instruction, if any does.
	exchanges []*exchange
	// lateStep says that a round needs its step only after the model's loss is known, affine that every
	// coefficient is affine in the step, and fixedGain that the estimate's gain does not depend on it.
	lateStep, affine, fixedGain bool
}

// modelSource says which point of a round is the model.
type modelSource int

const (
	atGradient modelSource = iota // the first shared point at which the gradient is taken
	sharedPart                    // where each worker adds a small vector of its own to a shared point, that point
	meanPoint                     // otherwise the mean of the workers' points
)

func (p *program) meanOf(register int) int { return len(p.vectors) + register }
func (p *program) model() int              { return 2 * len(p.vectors) }

// opOf returns the kind of vector that a register holds, or holds the mean of.
func (p *program) opOf(register int) string {
	if register == p.model() {
		return "model"
	}
	return p.vectors[register%len(p.vectors)].Op
}

// generic returns numbers between which no relation holds that a description could state.
func generic(m *certify.Method, step float64) certify.Numbers {
	k := certify.Numbers{Workers: math.Pi, Mu: math.Ln2, L: math.Phi, Eps: math.Log10E, Step: step, Params: map[string]float64{}}
	for i, name := range m.Params() {
		k.Params[name] = 0.75 + math.Sin(float64(i+1))/8
	}
	return k
}

const genericStep, otherStep, thirdStep = math.SqrtE / 2, math.SqrtPi / 2, math.SqrtPhi / 2

// compile lays out a description whose states rest at these multiples of the minimiser.
func compile(m *certify.Method, rest []float64) *program {
	p := &program{method: m, estimate: -1}
	p.chooseModel(m.Recursion(generic(m, genericStep)), rest)
	p.vectors = p.recursion(generic(m, genericStep))
	p.findKnown()
	forms := p.lower(p.vectors)
	for _, form := range forms {
		p.reads = append(p.reads, support(form))
	}
	p.findCopied()
	p.emit()
	first, last := p.schedule()
	p.chooseEstimate(forms, first)
	p.studyStep(last)
	return p
}

func support(form []float64) (registers []int) {
	for r, c := range form {
		if c != 0 {
			registers = append(registers, r)
		}
	}
	return registers
}

func (p *program) chooseModel(vectors []certify.Vector, rest []float64) {
	isOwn := func(v int) bool { return vectors[v].PerWorker }
	p.watched = slices.IndexFunc(vectors, func(v certify.Vector) bool { return v.Op == "grad" && !slices.ContainsFunc(support(v.Form), isOwn) })
	if p.watched >= 0 {
		return
	}
	p.watched, p.source = slices.IndexFunc(vectors, func(v certify.Vector) bool { return v.Op == "grad" }), sharedPart
	for state, multiple := range rest {
		if multiple != 0 && isOwn(state) {
			p.source = meanPoint
		}
	}
}

// recursion returns the description's vectors, and last the mean of the workers' points if that is the model.
func (p *program) recursion(k certify.Numbers) []certify.Vector {
	vectors := p.method.Recursion(k)
	if p.source == meanPoint {
		vectors = append(vectors, certify.Vector{Op: "mean", Form: vectors[p.watched].Form})
	}
	return vectors
}

// findKnown works out which of the workers' vectors the root knows the mean of.
func (p *program) findKnown() {
	p.own, p.known = make([]bool, p.model()+1), make([]bool, p.model()+1)
	for v, vector := range p.vectors {
		p.own[v], p.known[v] = vector.PerWorker, vector.PerWorker && vector.Op != "grad"
	}
	hidden := func(v int) bool { return p.vectors[v].PerWorker && !p.known[v] }
	for changed := true; changed; {
		changed = false
		for v, vector := range p.vectors {
			if vector.Op == "state" && p.known[v] && slices.ContainsFunc(support(vector.Form), hidden) {
				p.known[v], changed = false, true
			}
		}
	}
	for v, vector := range p.vectors {
		if vector.Op == "mean" && slices.ContainsFunc(support(vector.Form), hidden) {
			p.own[v], p.known[v] = true, true
		}
	}
}

// lower returns, for each register, the weights on registers that give its input or its next value.
func (p *program) lower(vectors []certify.Vector) [][]float64 {
	size := p.model() + 1
	forms, means := make([][]float64, size), make([][]float64, len(vectors))
	expand := func(v int) []float64 {
		form := make([]float64, size)
		for j, c := range vectors[v].Form {
			if vectors[j].Op != "mean" {
				form[j] += c
			}
			for r := 0; c != 0 && r < len(means[j]); r++ {
				form[r] += float64(c * means[j][r])
			}
		}
		return form
	}
	for v, vector := range vectors {
		if vector.Op != "state" {
			forms[v] = expand(v)
		}
		if vector.Op == "mean" {
			means[v], forms[v] = p.average(forms[v])
			if p.own[v] {
				means[v][p.meanOf(v)] = 1
			}
		}
	}
	for v := 0; vectors[v].Op == "state"; v++ {
		forms[v] = expand(v)
		if p.known[v] {
			forms[p.meanOf(v)], _ = p.average(forms[v])
		}
	}
	if p.source == meanPoint {
		forms[p.model()] = means[len(vectors)-1]
		return forms
	}
	point, model := forms[p.watched], make([]float64, size)
	for r := range point {
		if !p.own[r] {
			model[r], point[r] = point[r], 0
		}
	}
	forms[p.model()], point[p.model()] = model, 1
	return forms
}

// average splits the mean of a worker's form into what the root can work out, and what must be sent.
func (p *program) average(form []float64) (mean, hidden []float64) {
	mean, hidden = make([]float64, len(form)), make([]float64, len(form))
	for r, c := range form {
		switch {
		case p.known[r]:
			mean[p.meanOf(r)] += c
		case p.own[r]:
			hidden[r] = c
		default:
			mean[r] += c
		}
	}
	return mean, hidden
}

// isTotal reports whether a register holds the mean of a message, which only the root receives.
func (p *program) isTotal(r int) bool {
	return r >= len(p.vectors) && r < p.model() && p.opOf(r) != "state"
}

// findCopied works out which shared registers the workers need. They follow each from the same inputs as the
// root does, and are sent the totals that this takes. If only the model would need a total, it is sent itself.
func (p *program) findCopied() {
	p.copied = make([]bool, p.model()+1)
	totals := 0
	var need func(registers []int)
	need = func(registers []int) {
		for _, r := range registers {
			if p.own[r] || p.copied[r] || r == p.model() {
				continue
			}
			p.copied[r] = true
			if p.isTotal(r) {
				totals++
			} else if p.opOf(r) != "compress" {
				need(p.reads[r])
			}
		}
	}
	for r, own := range p.own {
		if own {
			need(p.reads[r])
		}
	}
	without, before := slices.Clone(p.copied), totals
	need(p.reads[p.model()])
	p.copied[p.model()] = true
	if totals > before {
		p.copied = without
	}
}

// local reports whether a worker's own vectors are zero at the features that it lacks, so that it can leave
// those out.
func (p *program) local() bool {
	for r, own := range p.own {
		if own && p.opOf(r) != "grad" && slices.ContainsFunc(p.reads[r], func(j int) bool { return !p.own[j] }) {
			return false
		}
	}
	return p.source != meanPoint
}

// pooled reports whether the workers do nothing but add up gradients, so that they count as one function.
func (p *program) pooled() bool {
	for _, vector := range p.vectors {
		ownInput := slices.ContainsFunc(support(vector.Form), func(v int) bool { return p.vectors[v].PerWorker })
		if vector.PerWorker && (vector.Op != "grad" || ownInput) {
			return false
		}
	}
	return true
}
