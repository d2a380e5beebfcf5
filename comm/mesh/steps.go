package mesh

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/laconic-ml/laconic/internal/cursor"
)

// Program is what the relay carries. In each step of a view the meeting point makes a request, every
// peer serves it, and the replies are combined on their way up. Within a view each payload is handed
// over exactly once and in order, whatever the links do. An error ends the run for all peers.
type Program interface {
	// Begin starts a view, and forgets the step that was under way.
	Begin(place Place)
	// Serve takes the step's request.
	Serve(ctx context.Context, request []byte) error
	// Reply combines this peer's answer with its children's. The meeting point calls Lead instead.
	Reply(children [][]byte) ([]byte, error)
	// Lead takes the replies to the last request, if there was one, and returns the next request or,
	// if last is set, the result of the whole run.
	Lead(children [][]byte) (payload []byte, last bool, err error)
}

// Place is a peer's position in a view.
type Place struct {
	ID, Peers int
	// View names the view.
	View uint32
	// Root says that this peer is the meeting point.
	Root bool
	// Children lists the peers that reply to this one, In those that it hears and Out those that hear it.
	Children, In, Out []int
}

// steps is a node's state within a view. A step's request exists only once every reply to the last one
// has arrived, so a node holds a single step.
type steps struct {
	view  *view
	place Place
	// step counts from 1; request and reply are this step's packets, or nil.
	step           uint64
	request, reply []byte
	payload        []byte // the request's
	phase          phase
	begun, busy    bool
	// The step's packets were last new at since, and are sent again at resend.
	since, resend int
}

type phase int

const (
	awaitRequest phase = iota
	toServe
	awaitChildren
)

type stepPacket struct {
	view            uint32
	step            uint64
	packet, payload []byte
}

func encodeStep(kind byte, view uint32, step uint64, payload []byte) []byte {
	packet := append(make([]byte, 0, len(payload)+8), kind)
	packet = binary.LittleEndian.AppendUint32(packet, view)
	return append(binary.AppendUvarint(packet, step), payload...)
}

func decodeStep(packet []byte) (p stepPacket, ok bool) {
	if len(packet) < 6 {
		return p, false
	}
	c := cursor.Cursor{Rest: packet[5:]}
	p = stepPacket{view: binary.LittleEndian.Uint32(packet[1:]), step: c.Below(math.MaxInt64), packet: packet}
	p.payload = c.Rest
	return p, c.Err == nil
}

func (n *Node) receiveStep(l *inLink, packet []byte) {
	p, ok := decodeStep(packet)
	if !ok {
		return
	}
	slot := &l.early[packet[0]-kindRequest]
	if n.view != nil && p.view == n.view.name {
		slot = &l.current[packet[0]-kindRequest]
	}
	if p.view != slot.view || p.step > slot.step {
		*slot = p
	}
}

// deriveView moves to the view of the table, if that has changed.
func (n *Node) deriveView() {
	if n.viewed == n.table.hash || !n.table.complete() {
		return
	}
	n.viewed = n.table.hash
	v, ok := n.views[n.viewed]
	if !ok {
		if v = n.table.view(); n.views != nil {
			n.views[n.viewed] = v
		}
	}
	n.steps = steps{view: v, busy: n.busy}
	n.repairs, n.repair = 0, n.now+n.stall()
	if v == nil {
		return
	}
	n.place = Place{ID: n.ID, Peers: n.Peers, View: v.name, Root: v.root == n.ID, In: v.in[n.ID], Out: v.out[n.ID]}
	for _, p := range v.in[n.ID] {
		if v.up[p] == n.ID && p != n.ID {
			n.place.Children = append(n.place.Children, p)
			n.inLink(p)
		}
	}
	if n.place.Root {
		n.phase = awaitChildren
	}
	for i := range n.in {
		l := &n.in[i]
		for k, early := range l.early {
			if l.current[k] = (stepPacket{}); early.view == v.name {
				l.current[k], l.early[k] = early, stepPacket{}
			}
		}
	}
	// A peer with few in-links is likely to have missed both copies of some record.
	for i := range n.out {
		l := &n.out[i]
		if v.down[l.to] == n.ID && float64(n.Peers)*math.Pow(v.loss, float64(2*len(v.in[l.to]))) > 0.02 {
			l.table = v.copies
		}
	}
}

// View returns the name of the node's view, if it has one and is still training.
func (n *Node) View() (name uint32, ok bool) {
	if n.deriveView(); n.view == nil || n.result != nil {
		return 0, false
	}
	return n.view.name, true
}

// Step returns the number of the view's current step, and whether the node is its meeting point.
func (n *Node) Step() (step uint64, leading bool) { return n.step, n.place.Root }

// patience is how long a step may take before its packets are sent again. It follows the depth, not
// the time that steps have taken: that grows under outages until the run all but stops.
func (n *Node) patience() int {
	if n.Reliable {
		return 2 * SilenceTicks
	}
	return (3*n.view.depth + n.view.copies) * n.Wait
}

// owe asks for copies of the step's packets on a link, if the trees use it.
func (n *Node) owe(l *outLink, copies int) {
	if n.view.down[l.to] == n.ID {
		l.request = max(l.request, copies)
	}
	if n.view.up[n.ID] == l.to {
		l.reply = max(l.reply, copies)
	}
}

func (n *Node) tickSteps() {
	if n.request == nil || n.now < n.resend {
		return
	}
	for i := range n.out {
		n.owe(&n.out[i], 1)
	}
	if waited := n.now - n.since; n.Reliable {
		n.resend = n.now + waited
	} else {
		n.resend = n.now + max(2*n.Wait, waited/8)
	}
}

// open starts the next step.
func (n *Node) open(packet, payload []byte) {
	n.step++
	n.Saved = nil // every peer is here and training, so none holds it
	n.request, n.payload, n.reply, n.phase = packet, payload, nil, toServe
	n.since, n.resend = n.now, n.now+n.patience()
	for i := range n.out {
		n.owe(&n.out[i], n.view.copies)
	}
	n.advance()
}

// Task is work for a node's program. It may be done on any goroutine while the node runs on.
type Task struct {
	view     *view
	place    Place
	begin    bool
	serve    bool
	request  []byte
	children [][]byte

	payload []byte
	last    bool
	err     error
}

// Next returns the task that is ready, or nil. It returns no other until that one is finished.
func (n *Node) Next() *Task {
	if _, ok := n.View(); !ok {
		return nil
	}
	if n.phase == awaitRequest {
		if p := n.inLink(n.view.down[n.ID]).current[0]; p.step == n.step+1 {
			n.open(p.packet, p.payload)
		}
	}
	if n.busy || n.phase == awaitRequest {
		return nil
	}
	var children [][]byte
	if n.phase == awaitChildren && n.step > 0 {
		for _, child := range n.place.Children {
			p := n.inLink(child).current[1]
			if p.step != n.step {
				return nil
			}
			children = append(children, p.payload)
		}
	}
	t := &Task{view: n.view, place: n.place, begin: !n.begun, serve: n.phase == toServe, request: n.payload, children: children}
	n.begun, n.busy = true, true
	return t
}

// View returns the name of the view that the task belongs to.
func (t *Task) View() uint32 { return t.view.name }

// Do runs the task. The driver may cancel the context once the node has left the task's view.
func (t *Task) Do(ctx context.Context, p Program) {
	if t.begin {
		p.Begin(t.place)
	}
	switch {
	case t.serve:
		t.err = p.Serve(ctx, t.request)
	case t.place.Root:
		t.payload, t.last, t.err = p.Lead(t.children)
	default:
		t.payload, t.err = p.Reply(t.children)
	}
}

// Finish takes back a task that is done.
func (n *Node) Finish(t *Task) {
	n.busy = false
	switch {
	case t.view != n.view || n.result != nil:
	case t.err != nil:
		n.conclude(append([]byte{kindResult, 1}, t.err.Error()...))
	case t.serve:
		n.phase = awaitChildren
	case t.last:
		n.succeed(t.payload)
	case t.place.Root:
		n.open(encodeStep(kindRequest, n.view.name, n.step+1, t.payload), t.payload)
	default:
		n.reply, n.phase = encodeStep(kindReply, n.view.name, n.step, t.payload), awaitRequest
		if l := n.outLink(n.view.up[n.ID]); l != nil {
			l.reply = n.view.copies
		}
	}
}
