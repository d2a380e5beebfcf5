package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/comm"
)

// A simulation gives up after deadlineTicks without a step, or after so many views.
const (
	deadlineTicks = 32 * SilenceTicks
	maxViews      = 200
)

// ErrMaxRounds reports that a simulation reached its limit of rounds.
var ErrMaxRounds = errors.New("the limit of rounds was reached")

// Simulation is a network to train on. The same one gives the same run.
type Simulation struct {
	Graph  *Graph
	Faults Faults
	Seed   uint64
	// MaxRounds is 0 for no limit.
	MaxRounds int
}

// Topology describes the links.
func (s Simulation) Topology() comm.Topology {
	reliable := s.Faults.Drop == 0 && s.Faults.Delay == 0 && len(s.Faults.Cuts) == 0
	return comm.Topology{Window: s.Graph.Window(), Fixed: s.Graph.period == 1, Reliable: reliable, Simulated: true}
}

// Report describes a simulated run of the relay.
type Report struct {
	// Traffic counts the rounds until the last peer held the result, and the bytes until it fell silent.
	comm.Traffic
	// Results holds each peer's copy of the result.
	Results [][]byte
}

// relayPeer drives a node whose tasks take no time.
type relayPeer struct {
	*Node
	session *Session
	run     *relayRun
	holds   bool
}

type relayRun struct {
	Report
	ctx          context.Context
	network      *Network
	peers        []*relayPeer
	stepped, led int // the round of the last task, and the number of views that got as far as one
	failure      error
}

func (p *relayPeer) Tick(links comm.Links) {
	if p.Done() {
		return
	}
	r := p.run
	p.Node.Tick()
	for t := p.Next(); t != nil; t = p.Next() {
		p.session.network = r.network
		t.Do(r.ctx, p.session)
		if t.begin && t.place.Root {
			r.led++
		}
		if r.stepped = r.network.round; r.failure == nil {
			r.failure = t.err
		}
		p.Finish(t)
	}
	if result, ok, _ := p.Result(); ok && !p.holds {
		p.holds = true
		r.Results[p.ID] = append([]byte{}, result...)
		r.Rounds, r.stepped = r.network.round+1, r.network.round
	}
	p.Flush(links)
}

// Relay runs a job over the relay. Each peer gets its trainer from start, at first and after each
// restart, and calls its methods with a nil job. If a peer stays out of reach, the error is a [*Missing].
func (s Simulation) Relay(ctx context.Context, start func(peer int) Trainer) (Report, error) {
	n, wait := s.Graph.Peers(), s.Graph.longestWait()
	r := &relayRun{ctx: ctx, peers: make([]*relayPeer, n), Report: Report{Results: make([][]byte, n)}}
	views := map[uint64]*view{}
	r.network = NewNetwork(s.Graph, s.Faults, s.Seed, func(id int, incarnation uint64) comm.Peer {
		if old := r.peers[id]; old != nil {
			old.session.Close()
		}
		session := &Session{ctx: ctx, trainer: start(id), seed: s.Seed}
		var err error
		if session.worker, err = session.trainer.Worker(nil, id); err != nil {
			r.failure = err
		}
		node := NewNode(Config{ID: id, Peers: n, Incarnation: incarnation, Out: s.Graph.Neighbours(id), Wait: wait, Saved: r.Results[id], views: views})
		r.peers[id] = &relayPeer{Node: node, session: session, run: r}
		return r.peers[id]
	})
	err := r.train(s.MaxRounds, deadlineTicks*wait, maxViews+4*len(s.Faults.Restarts)+4*len(s.Faults.Cuts))
	if err != nil {
		r.Rounds = r.network.round
	}
	for end := r.network.round + 4*SilenceTicks*wait; err == nil && r.network.round < end && !r.silent(); {
		r.network.Step()
	}
	for _, p := range r.peers {
		p.session.Close()
	}
	r.Bytes = r.network.total
	return r.Report, err
}

// train runs the network until every peer holds the result.
func (r *relayRun) train(maxRounds, deadline, views int) error {
	for {
		switch round := r.network.round; {
		case r.failure == nil && !slices.ContainsFunc(r.peers, func(p *relayPeer) bool { return !p.holds }):
			return nil
		case r.ctx.Err() != nil:
			return r.ctx.Err()
		case r.failure != nil:
			return r.failure
		case round == maxRounds && maxRounds > 0:
			return ErrMaxRounds
		case round-r.stepped > deadline:
			return fmt.Errorf("no progress in %d rounds: %w", deadline, r.missing())
		case r.led > views:
			return fmt.Errorf("the routes changed %d times: %w", views, &Missing{})
		}
		r.network.Step()
	}
}

func (r *relayRun) silent() bool {
	return !slices.ContainsFunc(r.peers, func(p *relayPeer) bool { return !p.Done() })
}

// missing returns the narrowest account that a running peer gives of who is missing.
func (r *relayRun) missing() *Missing {
	best := &Missing{Peer: slices.IndexFunc(r.peers, func(p *relayPeer) bool { return !p.holds })}
	for id, p := range r.peers {
		if r.network.peers[id] == nil {
			continue
		}
		if m := p.Missing(); m != nil && len(m.Unheard) > 0 && (best.Unheard == nil || len(m.Unheard) < len(best.Unheard)) {
			best = m
		}
	}
	return best
}

// observed is a group whose workers gossip over a simulated network, while the root watches them from
// outside it. The root stands in for the relay, which does the same for real peers: it sees a restart
// once the peer is back, and a dead link after [SilenceTicks].
type observed struct {
	comm.Group
	Simulation
	workers []comm.Worker
	network *Network
	lost    bool // the epoch is over
}

// Gossip returns a group for the methods that gossip. Only their own packets and rounds count as its
// traffic. Each peer gets its worker from start, at first and after each restart.
func (s Simulation) Gossip(start func(peer int) comm.Gossiper) comm.GossipGroup {
	g := &observed{Simulation: s, workers: make([]comm.Worker, s.Graph.Peers())}
	g.network = NewNetwork(s.Graph, s.Faults, s.Seed, func(id int, _ uint64) comm.Peer {
		g.workers[id], g.lost = start(id), true
		return idle{}
	})
	g.watch()
	return g
}

func (g *observed) watch() {
	g.Group, g.lost = comm.NewLocal(g.workers, comm.LocalOptions{Threads: 1, Seed: g.Seed}), false
}

// idle is a peer that has no protocol to run yet.
type idle struct{}

func (idle) Receive(int, []byte) {}
func (idle) Tick(comm.Links)     {}

func (g *observed) Traffic() comm.Traffic { return g.network.Traffic() }

func (g *observed) Topology() comm.Topology {
	t := g.Simulation.Topology()
	t.Window = g.network.graph.Window()
	return t
}

func (g *observed) Gossip(ctx context.Context, rounds int, fresh bool) error {
	n := g.network
	if fresh {
		clear(n.flight)
		for id, w := range g.workers {
			n.peers[id] = w.(comm.Gossiper).Peer()
		}
	}
	for away := 0; rounds > 0 && !g.lost || away > 0; rounds-- {
		if err := ctx.Err(); err != nil {
			return err
		}
		if n.round == g.MaxRounds && g.MaxRounds > 0 {
			return ErrMaxRounds
		}
		n.Step()
		if down := slices.Index(n.peers, nil); down < 0 {
			away = 0
		} else if away++; away > deadlineTicks {
			return fmt.Errorf("no progress in %d rounds: %w", deadlineTicks, &Missing{Peer: (down + 1) % len(n.peers), Unheard: []int{down}})
		}
		for _, c := range g.Faults.Cuts {
			if n.round == c.At+SilenceTicks {
				if n.graph, g.lost = n.graph.without(c.From, c.To), true; n.graph.missing() != nil {
					return n.graph.missing()
				}
			}
		}
	}
	if g.lost {
		g.watch()
		return comm.ErrNewEpoch
	}
	return nil
}
