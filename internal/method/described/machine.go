package described

import (
	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// A machine is what the root and a worker both do to run a program. The registers that both hold stay equal
// to the last bit, since every product is rounded before it is added.
type machine struct {
	*program
	spec *round.Spec
	l1   float64

	// registers is nil where this end holds no value. Spare takes the states' next values, and saved has
	// those that the best model's round started from.
	registers, spare, saved [][]float64
	states                  []int
	at                      int

	// The table has the step in use, and nextStep takes its place when the round allows.
	table
	nextStep float64
}

// newMachine starts each state at its multiple of the model w. It holds the registers that holds picks.
func newMachine(p *program, spec *round.Spec, l1 float64, numbers certify.Numbers, rest, w []float64, holds func(int) bool) *machine {
	count := p.model() + 1
	m := &machine{program: p, spec: spec, l1: l1, table: p.newTable(numbers), nextStep: numbers.Step}
	m.registers, m.spare, m.saved = make([][]float64, count), make([][]float64, count), make([][]float64, count)
	for r := range count {
		if !holds(r) {
			continue
		}
		m.registers[r] = kernel.Alloc[float64](len(w))
		if p.opOf(r) == "state" {
			m.states, m.spare[r], m.saved[r] = append(m.states, r), kernel.Alloc[float64](len(w)), kernel.Alloc[float64](len(w))
			scale(m.registers[r], rest[r%len(p.vectors)], w)
		}
	}
	return m
}

// begin acts on the verdict on the last model, and returns the next exchange. After an overshoot, that
// starts the best model's round again.
func (m *machine) begin(v verdict, step float64) *exchange {
	for _, r := range m.states {
		switch v {
		case improved:
			copy(m.saved[r], m.registers[r])
		case overshot:
			copy(m.registers[r], m.saved[r])
		}
	}
	if v == overshot {
		m.at = 0
	}
	m.nextStep = step
	if m.lateStep || m.at == 0 {
		m.setStep(m.program, m.nextStep)
	}
	e := m.exchanges[m.at]
	m.at = e.next
	return e
}

// compute sets x to the input, or the next value, of a register.
func (m *machine) compute(x []float64, register int) {
	form, registers := m.forms[register], m.reads[register]
	term := func(k int) (float64, []float64) { return form[registers[k]], m.registers[registers[k]][:len(x)] }
	switch len(registers) {
	case 0:
		clear(x)
	case 1:
		a, u := term(0)
		scale(x, a, u)
	case 2:
		a, u := term(0)
		b, v := term(1)
		setSum2(x, a, u, b, v)
	default:
		a, u := term(0)
		b, v := term(1)
		c, w := term(2)
		setSum3(x, a, u, b, v, c, w)
		for k := 3; k < len(registers); k++ {
			b, v := term(k)
			setSum2(x, 1, x, b, v)
		}
	}
}

func setSum2(x []float64, a float64, u []float64, b float64, v []float64) {
	u, v = u[:len(x)], v[:len(x)]
	for k := range x {
		x[k] = float64(a*u[k]) + float64(b*v[k])
	}
}

func setSum3(x []float64, a float64, u []float64, b float64, v []float64, c float64, w []float64) {
	u, v, w = u[:len(x)], v[:len(x)], w[:len(x)]
	for k := range x {
		x[k] = float64(a*u[k]) + float64(b*v[k]) + float64(c*w[k])
	}
}

func scale(x []float64, c float64, v []float64) {
	if c == 1 {
		copy(x, v)
		return
	}
	for k, value := range v[:len(x)] {
		x[k] = c * value
	}
}

// run does an instruction that sends nothing, if this end holds what it writes.
func (m *machine) run(i instruction) {
	switch x := m.registers[i.register]; {
	case i.op == advance:
		for _, r := range m.states {
			m.compute(m.spare[r], r)
		}
		for _, r := range m.states {
			m.registers[r], m.spare[r] = m.spare[r], m.registers[r]
		}
		m.setStep(m.program, m.nextStep)
	case i.op == proximal && x != nil:
		m.compute(x, i.register)
		threshold := float64(m.forms[m.parameters()][i.register] * m.l1)
		for k := range len(x) - m.spec.Width() {
			x[k] = problem.Soft(x[k], threshold)
		}
	}
}

// dropIntercepts takes the codec's noise out of intercepts that the problem does not have.
func (m *machine) dropIntercepts(x []float64) {
	if !m.spec.Intercept {
		clear(x[len(x)-m.spec.Width():])
	}
}

// stream returns how a register travels, as the vector in this place of its message. What goes through
// compress takes the job's codec, unless the call asks for an eps of 0.
func (m *machine) stream(i instruction, place int) comm.Stream {
	// laterStreams is clear of the streams that package round numbers.
	const laterStreams = 64
	var stream comm.Stream
	if i.op != broadcast && m.opOf(i.register) == "compress" && (m.forms[m.parameters()][i.register] != 0 || m.numbers.Eps == 0) {
		stream = codecStream(m.spec)
	}
	switch {
	case place > 0:
		stream.ID = uint8(laterStreams + place)
	case i.op == upload:
		stream.ID = round.StreamUp
	default:
		stream.ID = round.StreamDown
	}
	return stream
}

// vectors are those of one direction of an exchange. They are filled from the first.
type vectors struct{ First, Second, Third comm.Vector }

func (v *vectors) at(place int) *comm.Vector {
	return [maxVectors]*comm.Vector{&v.First, &v.Second, &v.Third}[place]
}

func (v *vectors) count() (n int) {
	for n < maxVectors && v.at(n).Values != nil {
		n++
	}
	return n
}
