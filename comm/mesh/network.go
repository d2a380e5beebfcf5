package mesh

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/laconic-ml/laconic/comm"
)

const maxDelay = 100

// Faults says what goes wrong in a simulated network. The zero value is a perfect network.
type Faults struct {
	// Drop is the share of packets that are lost.
	Drop float64
	// Outage, if above 1, makes each link lose its share in outages of this mean length, in rounds.
	Outage float64
	// Delay holds each packet back for up to this many rounds more than the usual one.
	Delay int
	// Repeat is the share of packets that arrive twice.
	Repeat   float64
	Restarts []Restart
	Cuts     []Cut
}

// Restart kills a peer in round At. It starts again, with no state, Down rounds later.
type Restart struct{ Peer, At, Down int }

// Cut kills a link for good in round At. The sender is not told.
type Cut struct{ From, To, At int }

// Check reports faults that cannot happen on the graph.
func (f *Faults) Check(g *Graph) error {
	switch {
	case !(f.Drop >= 0 && f.Drop < 1):
		return fmt.Errorf("the share of packets to drop must be at least 0 and below 1, as in 0.3, not %g", f.Drop)
	case !(f.Repeat >= 0 && f.Repeat <= 1):
		return fmt.Errorf("the share of packets to repeat must be from 0 to 1, not %g", f.Repeat)
	case f.Delay < 0 || f.Delay > maxDelay:
		return fmt.Errorf("the delay must be 0 to %d rounds, not %d", maxDelay, f.Delay)
	case !(f.Outage >= 0 && f.Outage <= maxPeriod):
		return fmt.Errorf("the mean outage must be 0 to %d rounds, not %g", maxPeriod, f.Outage)
	case f.Outage > 1 && (f.Drop == 0 || f.Drop > f.Outage/(f.Outage+1)):
		return errors.New("outages need a share of packets to drop, above 0 and at most length/(length + 1)")
	}
	for _, r := range f.Restarts {
		if r.Peer < 0 || r.Peer >= g.Peers() || r.At < 0 || r.Down < 0 {
			return fmt.Errorf("cannot restart peer %d in round %d: the peers are 0 to %d", r.Peer, r.At, g.Peers()-1)
		}
	}
	for _, c := range f.Cuts {
		if c.From < 0 || c.From >= g.Peers() || c.At < 0 || !slices.Contains(g.to[c.From], c.To) {
			return fmt.Errorf("cannot cut the link from peer %d to peer %d: the graph has none (peers count from 0)", c.From, c.To)
		}
	}
	return nil
}

// Network simulates a graph's links, one round at a time. A packet sent in one round is received at
// the start of the next, at best. The same seed gives the same faults.
type Network struct {
	graph  *Graph
	faults Faults
	rng    *rand.Rand
	start  func(peer int, incarnation uint64) comm.Peer

	round        int
	peers        []comm.Peer // nil while a peer is down
	incarnations []uint64
	total        int64
	flight       [][]delivery // by round of arrival, modulo its length
	outages      map[[2]int]*outage
	port         port
}

type delivery struct {
	from, to int
	packet   []byte
}

// outage is the state of a link that fails in bursts: it is down or up until a round.
type outage struct {
	down  bool
	until float64
}

// NewNetwork returns a network whose peers come from start, at once and after each restart.
func NewNetwork(g *Graph, faults Faults, seed uint64, start func(peer int, incarnation uint64) comm.Peer) *Network {
	n := &Network{
		graph: g, faults: faults, start: start,
		rng:          rand.New(rand.NewPCG(seed, 0x6e6574)),
		peers:        make([]comm.Peer, g.Peers()),
		incarnations: make([]uint64, g.Peers()),
		flight:       make([][]delivery, faults.Delay+2),
		outages:      map[[2]int]*outage{},
	}
	n.port.network = n
	for p := range n.peers {
		n.peers[p] = start(p, 0)
	}
	return n
}

// Step runs one round: it delivers what is due, then lets each peer tick.
func (n *Network) Step() {
	for _, r := range n.faults.Restarts {
		if r.At == n.round {
			n.peers[r.Peer] = nil
		}
		if r.At+r.Down == n.round {
			n.incarnations[r.Peer]++
			n.peers[r.Peer] = n.start(r.Peer, n.incarnations[r.Peer])
		}
	}
	due := &n.flight[n.round%len(n.flight)]
	for _, d := range *due {
		if peer := n.peers[d.to]; peer != nil {
			peer.Receive(d.from, d.packet)
		}
	}
	*due = (*due)[:0]
	for p, peer := range n.peers {
		if peer != nil {
			n.port.from = p
			peer.Tick(&n.port)
		}
	}
	n.round++
}

// Traffic returns the rounds run so far and the bytes sent in them, lost ones included.
func (n *Network) Traffic() comm.Traffic { return comm.Traffic{Rounds: n.round, Bytes: n.total} }

func (n *Network) lost(from, to int) bool {
	f := &n.faults
	for _, c := range f.Cuts {
		if c.From == from && c.To == to && n.round >= c.At {
			return true
		}
	}
	if f.Outage <= 1 {
		return f.Drop > 0 && n.rng.Float64() < f.Drop
	}
	o := n.outages[[2]int{from, to}]
	if o == nil {
		o = &outage{down: n.rng.Float64() >= f.Drop} // flipped at once below
		n.outages[[2]int{from, to}] = o
	}
	for o.until <= float64(n.round) {
		mean := f.Outage
		if o.down = !o.down; !o.down {
			mean *= (1 - f.Drop) / f.Drop
		}
		o.until += mean * n.rng.ExpFloat64()
	}
	return o.down
}

// port is the ticking peer's view of the network.
type port struct {
	network *Network
	from    int
}

func (p *port) Out() []int { return p.network.graph.Out(p.network.round, p.from) }

func (p *port) Send(to int, packet []byte) {
	n := p.network
	n.total += int64(len(packet))
	if n.lost(p.from, to) {
		return
	}
	copies := 1
	if n.faults.Repeat > 0 && n.rng.Float64() < n.faults.Repeat {
		copies++
	}
	for range copies {
		arrival := n.round + 1
		if n.faults.Delay > 0 {
			arrival += n.rng.IntN(n.faults.Delay + 1)
		}
		due := &n.flight[arrival%len(n.flight)]
		*due = append(*due, delivery{p.from, to, packet})
	}
}
