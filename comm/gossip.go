package comm

import "context"

// Links are a peer's one-way links in one round.
type Links interface {
	// Out lists the peers that can be sent to, in rising order.
	Out() []int
	// Send puts a packet on a link. It may arrive late, twice or never, and must not be changed again.
	Send(to int, packet []byte)
}

// Peer is a protocol's state machine. It sees only its neighbours, and has no clock but its ticks.
type Peer interface {
	// Receive takes a packet, which may be malformed. The peer may keep it, but not change it.
	Receive(from int, packet []byte)
	// Tick runs one round.
	Tick(links Links)
}

// Gossiper is a worker that can also run a protocol with its neighbours.
type Gossiper interface {
	Worker
	// Peer returns the protocol that the root last asked for, or nil if there is none.
	Peer() Peer
}

// GossipGroup is a group of gossipers. The root only starts, watches and stops their protocol. What a
// restarted peer or a dead link held is lost for good, so either begins a new epoch.
type GossipGroup interface {
	Group
	// Gossip runs every worker's protocol for some rounds. Fresh says that the protocol is a new one,
	// to which no earlier packet may be delivered.
	Gossip(ctx context.Context, rounds int, fresh bool) error
	// Topology describes the links.
	Topology() Topology
}

// Topology is what a protocol may know of the links.
type Topology struct {
	// Window is a number of rounds whose links together let every peer reach every other.
	Window int
	// Fixed says that the links never change, and Reliable that they deliver each packet in the next round.
	Fixed, Reliable bool
	// Simulated says that watching the peers costs nothing, so the root can do it after every round.
	Simulated bool
}
