package mesh

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/cursor"
)

// A packet's first byte gives its kind. The link tells who sent it. Every kind is safe to receive
// twice and out of order, so there are no acknowledgements.
const (
	kindBeat    = iota // a varint that counts the link's beats
	kindRecords        // records, one after another
	kindRequest        // the view's name in 4 bytes, the step as a varint, and the payload
	kindReply          // the same
	kindResult         // 1 for a failure or else 0, and the payload
	kindHave           // a bit for each peer that is known to hold the result
	kindGossip         // as a request, with the payload of another protocol; nodes only note its arrival
)

// Timers, in ticks of a graph whose links are all there in every round.
const (
	listenTicks = 8  // a node listens for this long before it publishes its first record
	beatTicks   = 8  // a link that has been idle for this long carries a beat
	stallTicks  = 32 // without progress, the table is sent again after at least this long
	// SilenceTicks is how long a link can be silent before it counts as dead.
	SilenceTicks = 128
)

// Config describes one peer of the relay.
type Config struct {
	// ID is the peer's number, from 0 to Peers-1.
	ID, Peers int
	// Incarnation should be higher at each restart. A node that hears of a higher one of its own moves past it.
	Incarnation uint64
	// Out lists the peers that it can ever send to, in rising order.
	Out []int
	// Wait is the most ticks between two uses of one link, if that is above 1. It stretches all timers.
	Wait int
	// Reliable says that a link loses packets only when it breaks, which the driver then reports with
	// [Node.Reconnected]. Packets are sent once, and again only after a long wait.
	Reliable bool
	// Saved is the result that this peer held when it was killed, or nil. The node falls back on it if
	// the others count on its having it, or seem to have left.
	Saved []byte

	views map[uint64]*view // shared by simulated nodes, so that each view is computed once
}

// Node is one peer's state machine for the relay. Its driver calls Receive for each packet and Tick
// at a steady pace, runs the tasks that Next hands out, and then calls Flush.
type Node struct {
	Config
	now int

	in    []inLink // by rising sender
	out   []outLink
	table table
	// listed holds the in-neighbours in this node's own record.
	listed    []int
	version   uint64
	overtaken int
	watchAll  bool
	lossy     bool   // some peer has lost a packet
	viewed    uint64 // the table's hash when the view was last derived
	// progress is when a step was last taken; the table is next sent at repair.
	progress, repair, repairs int

	steps
	ending
}

type inLink struct {
	from, heard int
	// Beats first to newest were sent since one was heard, and got of them arrived. Bit i of window
	// says that beat newest-i did.
	first, newest, got, window uint64
	// current is the newest request and reply of the node's view, and early those of some other view.
	current, early [2]stepPacket
}

// outLink counts the copies that a link is still owed of each packet.
type outLink struct {
	to, used int
	beats    uint64
	records  []owedRecord
	table    int
	request  int
	reply    int
	result   int
	have     int
}

type owedRecord struct{ peer, copies int32 }

// NewNode returns a node that knows nothing yet.
func NewNode(config Config) *Node {
	n := &Node{Config: config, table: table{records: make([]record, config.Peers)}}
	n.Wait = max(n.Wait, 1)
	for _, to := range n.Out {
		n.out = append(n.out, outLink{to: to, used: -beatTicks * n.Wait})
	}
	n.advance()
	return n
}

// Heard notes that something has arrived on a link, such as part of a long packet.
func (n *Node) Heard(from int) { n.inLink(from).heard = n.now }

func (n *Node) inLink(from int) *inLink {
	i, ok := slices.BinarySearchFunc(n.in, from, func(l inLink, from int) int { return l.from - from })
	if !ok {
		n.in = slices.Insert(n.in, i, inLink{from: from, heard: math.MinInt / 2})
	}
	return &n.in[i]
}

func (n *Node) outLink(to int) *outLink {
	if i, ok := slices.BinarySearch(n.Out, to); ok {
		return &n.out[i]
	}
	return nil
}

// Receive takes a packet. Malformed ones are ignored.
func (n *Node) Receive(from int, packet []byte) {
	if from < 0 || from >= n.Peers || from == n.ID || len(packet) == 0 {
		return
	}
	link := n.inLink(from)
	link.heard = n.now
	switch body := packet[1:]; packet[0] {
	case kindBeat:
		link.beat(body)
	case kindRecords:
		n.receiveRecords(body)
	case kindRequest, kindReply:
		n.receiveStep(link, packet)
	case kindResult:
		n.conclude(packet)
	case kindHave:
		n.receiveHave(body)
	}
}

// beat counts the beats that arrive, each once.
func (l *inLink) beat(body []byte) {
	c := cursor.Cursor{Rest: body}
	switch count := c.Below(math.MaxInt32); {
	case c.Err != nil:
	case l.got == 0:
		l.first, l.newest, l.got, l.window = count, count, 1, 1
	case count > l.newest:
		l.newest, l.got, l.window = count, l.got+1, l.window<<(count-l.newest)|1
	case l.newest-count < 64 && l.window>>(l.newest-count)&1 == 0:
		l.first, l.got, l.window = min(l.first, count), l.got+1, l.window|1<<(l.newest-count)
	}
}

// loss returns the share of beats lost, as a record gives it. A link's first and newest beats are left
// out, since they are known to have arrived.
func (n *Node) loss() int {
	var sent, lost uint64
	for _, l := range n.in {
		if l.got >= 2 {
			sent += l.newest - l.first - 1
			lost += l.newest - l.first + 1 - l.got
		}
	}
	switch {
	case n.Reliable:
		return 0
	case sent == 0:
		return lossScale + 1
	}
	return int((lost*lossScale + sent - 1) / sent)
}

func (n *Node) receiveRecords(body []byte) {
	for c := (cursor.Cursor{Rest: body}); len(c.Rest) > 0; {
		peer, r, loss := readRecord(&c, n.Peers, nil)
		switch old := n.table.records[peer]; {
		case c.Err != nil || !r.newer(old):
		case peer != n.ID:
			n.learn(peer, r, loss)
		case r.incarnation >= n.Incarnation:
			n.Incarnation = r.incarnation + 1
			n.overtaken++
			n.publish()
		}
	}
}

// learn stores a record and passes it on.
func (n *Node) learn(peer int, r record, loss int) {
	old := n.table.records[peer]
	n.table.put(peer, r)
	n.lossy = n.lossy || loss > 0
	copies := 1
	if n.lossy && old.raw == nil {
		copies = 2
	} else if n.lossy {
		copies = 4 // one record alone has changed, and everyone waits for it
	}
	for i := range n.out {
		n.out[i].records = append(n.out[i].records, owedRecord{int32(peer), int32(copies)})
	}
	if l := n.outLink(peer); l != nil && old.raw != nil && r.incarnation > old.incarnation {
		l.table = copies
		if n.result != nil {
			l.result, n.news = copies, n.now
		}
	}
	if n.view == nil {
		n.repair = max(n.repair, n.now+stallTicks*n.Wait/2)
	}
}

func (n *Node) alive(l *inLink) bool { return n.now-l.heard < SilenceTicks*n.Wait }

// hearing lists the in-neighbours whose links are alive.
func (n *Node) hearing() []int {
	var in []int
	for i := range n.in {
		if n.alive(&n.in[i]) {
			in = append(in, n.in[i].from)
		}
	}
	return in
}

func (n *Node) publish() {
	n.listed = n.hearing()
	n.version++
	loss := n.loss()
	n.learn(n.ID, encodeRecord(n.ID, n.Incarnation, n.version, loss, n.listed), loss)
}

// outdated reports whether the node should publish a new record. That ends the view, so a link that
// the view does not use may come and go as it likes.
func (n *Node) outdated(stalled bool) bool {
	if n.version == 0 {
		return n.now > listenTicks*n.Wait
	}
	if n.view == nil {
		return (stalled || n.table.complete()) && !slices.Equal(n.hearing(), n.listed)
	}
	for i := range n.in {
		if l := &n.in[i]; !n.alive(l) && (n.view.down[n.ID] == l.from || n.view.up[l.from] == n.ID ||
			n.watchAll && slices.Contains(n.listed, l.from)) {
			return true
		}
	}
	return false
}

// WatchAll says that the program uses every link of a view, so that the death of any must end it.
func (n *Node) WatchAll() { n.watchAll = true }

// pulse returns the ticks between beats: few enough that loss does not pass for silence.
func (n *Node) pulse() int {
	switch {
	case n.view == nil || n.view.loss > 0.75:
		return 1
	case n.view.loss > 0.4:
		return 2 * n.Wait
	}
	return beatTicks * n.Wait
}

// Tick advances the node's clock.
func (n *Node) Tick() {
	n.now++
	n.deriveView()
	stalled := n.now >= n.repair
	if n.outdated(stalled) {
		n.publish()
	}
	if n.Saved != nil && n.view == nil && n.Idle() > 2*SilenceTicks*n.Wait {
		n.succeed(n.Saved)
	}
	if n.result != nil {
		n.tickEnding()
		return
	}
	if stalled {
		copies := 1
		if n.lossy {
			copies += 2 * n.repairs
		}
		for i := range n.out {
			n.out[i].table = max(n.out[i].table, copies)
		}
		n.repairs = min(n.repairs+1, 3)
		n.repair = n.now + n.stall()<<n.repairs
	}
	n.tickSteps()
}

// advance notes progress.
func (n *Node) advance() {
	n.progress, n.repairs, n.repair = n.now, 0, n.now+n.stall()
}

func (n *Node) stall() int {
	if n.view == nil || n.step == 0 {
		return stallTicks * n.Wait
	}
	return max(stallTicks*n.Wait, 3*n.patience())
}

// Overtaken counts the times that the node has had to move past a record in its own name. Once is a
// clock set back; again and again is another node with its number.
func (n *Node) Overtaken() int { return n.overtaken }

// Idle returns the ticks since the node last took a step or learned who holds the result.
func (n *Node) Idle() int { return n.now - max(n.progress, n.news) }

// Missing returns nil if the node has a view, and otherwise who is missing from it.
func (n *Node) Missing() *Missing {
	if n.deriveView(); n.view != nil {
		return nil
	}
	in, _ := n.table.graph()
	in[n.ID] = n.hearing()
	return &Missing{Peer: n.ID, Unheard: in.unreached(n.ID), Unreached: in.reversed().unreached(n.ID)}
}

// Reconnected says that the link to a peer works again, and may have lost packets.
func (n *Node) Reconnected(to int) {
	l := n.outLink(to)
	l.table = 1
	if n.result != nil {
		l.result, l.have = 1, 1
	} else if n.view != nil {
		n.owe(l, 1)
	}
}

// Flush sends one copy of all that the links are owed.
func (n *Node) Flush(links comm.Links) {
	for _, to := range links.Out() {
		l := n.outLink(to)
		if n.now-l.used >= n.pulse() {
			l.beats++
			links.Send(to, binary.AppendUvarint([]byte{kindBeat}, l.beats))
			l.used = n.now
		}
		send := func(owed *int, packet []byte) {
			if *owed > 0 && packet != nil {
				links.Send(to, packet)
				l.used = n.now
			}
			*owed = max(*owed-1, 0)
		}
		once := 1
		send(&once, n.recordsFor(l))
		send(&l.request, n.request)
		send(&l.reply, n.reply)
		send(&l.result, n.result)
		send(&l.have, n.have)
	}
}

// recordsFor returns a packet of the records that a link is owed, or nil.
func (n *Node) recordsFor(l *outLink) []byte {
	if l.table == 0 && len(l.records) == 0 {
		return nil
	}
	packet := []byte{kindRecords}
	if l.table > 0 {
		for _, r := range n.table.records {
			packet = append(packet, r.raw...)
		}
	}
	again := l.records[:0]
	for _, owed := range l.records {
		if l.table == 0 {
			packet = append(packet, n.table.records[owed.peer].raw...)
		}
		if owed.copies--; owed.copies > 0 {
			again = append(again, owed)
		}
	}
	l.records, l.table = again, max(l.table-1, 0)
	return packet
}
