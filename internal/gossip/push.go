package gossip

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm"
)

// pushSum splits a vector equally between a peer and its out-links in each round, which keeps its sum
// over the peers. The vector starts with a weight v, which is 1 at first, and a numerator u. The model
// is u/v (Kempe, Dobra and Gehrke, 2003).
type pushSum struct {
	mass           []float64
	u, z           []float64
	sent, received ledger
	round          int
	f              Objective
	step           Schedule
	gradient       []float64
	// Below leastWeight a peer keeps its mass. One that hears nothing for a while would otherwise give
	// its weight away, until its gradient steps threw u/v far off.
	leastWeight float64
}

func newPushSum(f Objective, x []float64, extra int, c Config) pushSum {
	mass := slices.Concat([]float64{1}, x, make([]float64, extra))
	p := pushSum{
		mass: mass, u: mass[1 : 1+len(x)], z: slices.Clone(x), sent: ledger{}, received: ledger{},
		f: f, step: c.Step, gradient: make([]float64, len(x)), leastWeight: 1e-6,
	}
	if c.Lossy {
		p.leastWeight = 0.1
	}
	return p
}

func (p *pushSum) Model() []float64 { return p.z }

func (p *pushSum) SetStep(step Schedule) { p.step = step }

func (p *pushSum) Receive(from int, packet []byte) {
	link := p.received.of(from, len(p.mass))
	if _, body, ok := link.open(packet, len(p.mass)); ok {
		for m := range p.mass {
			p.mass[m] += link.credit(m, valueAt(body, m))
		}
	}
}

func (p *pushSum) divide() { floats.ScaleTo(p.z, 1/p.mass[0], p.u) }

func (p *pushSum) push(links comm.Links) {
	out := links.Out()
	split := p.mass[0] >= p.leastWeight
	if split {
		floats.Scale(1/float64(len(out)+1), p.mass)
	}
	for _, to := range out {
		total := p.sent.of(to, len(p.mass)).total
		if split {
			floats.Add(total, p.mass)
		}
		packet := newPacket(p.round, len(total))
		for _, v := range total {
			packet = appendValue(packet, v)
		}
		links.Send(to, packet)
	}
	p.round++
}

// gradientPush minimises the mean of convex functions with falling steps (Nedic and Olshevsky, 2015):
//
//	u = push(u);  v = push(v);  z = u/v;  u -= step * gradient(z)
type gradientPush struct{ pushSum }

// NewGradientPush returns a peer of gradient-push that starts at x.
func NewGradientPush(f Objective, x []float64, c Config) Peer {
	return &gradientPush{newPushSum(f, x, 0, c)}
}

func (p *gradientPush) Tick(links comm.Links) {
	p.descend()
	p.push(links)
}

func (p *gradientPush) descend() {
	p.divide()
	p.f.Gradient(p.z, p.gradient)
	floats.AddScaled(p.u, -p.step.At(p.round), p.gradient)
}

// pushDIGing minimises the mean of smooth, strongly convex functions at a constant step, by tracking
// the mean gradient in g (Nedic, Olshevsky and Shi, 2017):
//
//	u = push(u - step * min(1, v) * g);  v = push(v);  z = u/v
//	g = push(g) + gradient(z) - gradient(previous z)
//
// The factor min(1, v) is not in the paper. It keeps the model steady when loss makes v tiny.
type pushDIGing struct {
	pushSum
	last []float64 // the previous gradient
}

// NewPushDIGing returns a peer of Push-DIGing that starts at x.
func NewPushDIGing(f Objective, x []float64, c Config) Peer {
	return &pushDIGing{newPushSum(f, x, len(x), c), make([]float64, len(x))}
}

func (p *pushDIGing) Tick(links comm.Links) {
	g := p.mass[1+len(p.u):]
	p.divide()
	p.f.Gradient(p.z, p.gradient)
	floats.Add(g, p.gradient)
	floats.Sub(g, p.last)
	p.gradient, p.last = p.last, p.gradient
	floats.AddScaled(p.u, -p.step.At(p.round)*min(1, p.mass[0]), g)
	p.push(links)
}
