// Package mesh trains among peers that have no coordinator, over one-way links that change and lose
// packets.
//
// A [Graph] says which links exist in each round, and a [Network] simulates them, with [Faults], for
// any [comm.Peer]. The relay is one such protocol: each peer's [Node] learns the graph, agrees with
// the others on a meeting point and two trees, and carries requests down one and replies up the other.
// A [Session] turns those steps into a [comm.Group], so that any method runs over them.
//
// Nothing here has a goroutine, a clock or a socket. Package peer drives the same state machines over
// real connections.
package mesh
