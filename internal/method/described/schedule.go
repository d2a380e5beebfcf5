package described

import "slices"

// An instruction is one step of a round. Both ends go through the same list, and each does its part.
type instruction struct {
	op       operation
	register int
}

type operation int

const (
	gradient  operation = iota // each worker takes its gradient
	upload                     // each worker sends a vector, and the root receives the mean
	download                   // the root sends a vector through the codec
	broadcast                  // the root sends the mean of a message exactly
	proximal                   // the root, and the workers if they need it, shrink a vector by the L1 penalty
	advance                    // every state takes its next value
)

// maxVectors is the most vectors in one direction of an exchange, besides the model.
const maxVectors = 3

// An exchange is the instructions that one request and its reply cover. It may run from the end of one round
// into the next.
type exchange struct {
	// code lists positions in the program's code. The root runs the first ahead of them before it sends the
	// request, and the rest once it has the reply.
	code  []int
	ahead int
	// next is where the following exchange starts.
	next int
	// downs and ups count the vectors, and watches says that the reply has the model's loss.
	downs, ups int
	watches    bool
}

// emit writes the instructions of a round.
func (p *program) emit() {
	order := make([]int, len(p.vectors))
	for v := range order {
		order[v] = v
	}
	if p.source == meanPoint {
		order = slices.Insert(order[:len(order)-1], p.watched, len(order)-1)
	}
	for _, v := range order {
		switch op := p.opOf(v); {
		case op == "grad":
			p.append(instruction{gradient, v})
		case op == "prox":
			p.append(instruction{proximal, v})
		case op != "state" && p.own[v]:
			p.append(instruction{upload, v})
		case op == "compress":
			p.append(instruction{download, v})
		}
	}
	p.append(instruction{op: advance})
}

// append adds an instruction, after the broadcasts that the workers need for it.
func (p *program) append(i instruction) {
	for _, written := range p.writes(i) {
		if i.op == download || (!p.own[written] && !p.copied[written]) {
			continue
		}
		for _, r := range p.reads[written] {
			if send := (instruction{broadcast, r}); p.isTotal(r) && !slices.Contains(p.code, send) {
				p.code = append(p.code, send)
			}
		}
	}
	p.code = append(p.code, i)
}

// writes lists the registers that an instruction works out.
func (p *program) writes(i instruction) (registers []int) {
	switch {
	case i.op == advance:
		for v := 0; p.opOf(v) == "state"; v++ {
			registers = append(registers, v)
			if p.known[v] {
				registers = append(registers, p.meanOf(v))
			}
		}
		return registers
	case p.watches(i):
		return []int{p.model(), i.register}
	}
	return []int{i.register}
}

func (p *program) watches(i instruction) bool { return i == instruction{gradient, p.watched} }

// readsAny reports whether an instruction needs one of these registers.
func (p *program) readsAny(i instruction, registers []int) bool {
	among := func(r int) bool { return slices.Contains(registers, r) }
	if i.op == broadcast {
		return among(i.register)
	}
	return slices.ContainsFunc(p.writes(i), func(written int) bool { return slices.ContainsFunc(p.reads[written], among) })
}

// schedule cuts the rounds into exchanges. It returns the first and the last position at which one that has
// the model's loss can end.
func (p *program) schedule() (first, last int) {
	p.exchanges, first = make([]*exchange, len(p.code)), len(p.code)
	for at := 0; p.exchanges[at] == nil; at = p.exchanges[at].next {
		e := p.exchangeFrom(at)
		p.exchanges[at] = e
		if e.watches {
			first, last = min(first, e.next), max(last, e.next)
		}
	}
	return first, last
}

// exchangeFrom takes instructions until one must wait for the reply. The result of compress is known only
// once it has been sent, and an exchange has one pass over the rows for a gradient.
func (p *program) exchangeFrom(at int) *exchange {
	e := new(exchange)
	var goingUp, goingDown []int
	passed, rootWaits := false, false
	for ; ; at = (at + 1) % len(p.code) {
		i := p.code[at]
		sends := i.op == download || i.op == broadcast || (p.watches(i) && !p.copied[p.model()])
		rootWaits = rootWaits || p.readsAny(i, goingDown)
		replying := passed || e.ups > 0
		switch {
		case p.readsAny(i, goingUp),
			sends && (replying || rootWaits || e.downs == maxVectors),
			i.op == advance && replying,
			i.op == gradient && passed,
			i.op == upload && e.ups == maxVectors:
			e.next = at
			return e
		case i.op == gradient:
			passed, e.watches = true, p.watches(i)
		case i.op == upload:
			e.ups, goingUp = e.ups+1, append(goingUp, i.register, p.meanOf(i.register))
		case i.op == download:
			e.downs, goingDown = e.downs+1, append(goingDown, i.register)
		case i.op == broadcast:
			e.downs++
		}
		e.code = append(e.code, at)
		if sends {
			e.ahead = len(e.code)
		}
	}
}

// exchangesPerRound returns the most exchanges that a round takes.
func (p *program) exchangesPerRound() (most int) {
	for _, e := range p.exchanges {
		if e == nil || !e.watches {
			continue
		}
		count := 1
		for e = p.exchanges[e.next]; !e.watches; e = p.exchanges[e.next] {
			count++
		}
		most = max(most, count)
	}
	return most
}
