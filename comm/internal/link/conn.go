package link

import (
	"errors"
	"fmt"
	"time"
)

// Version is the first byte of every packet. It covers the protocols that run over a [Conn] too.
const Version = 2

const (
	// TickEvery is how often [Conn.Tick] should be called.
	TickEvery = 100 * time.Millisecond
	// MaxPacket is the size of the largest packet.
	MaxPacket = 60_000

	maxHeader = 64
	// window is how many chunks may be unacknowledged: under 4 MB, which no server or client drops.
	window = 64
	// heartbeat is the most ticks that a connection stays silent.
	heartbeat = 20
)

// The second byte of a packet.
const (
	kindAck      = iota // only the header
	kindProbe           // the same, asking for an answer
	kindChunk           // a chunk's number and the chunk
	kindRefusal         // the listener does not know the connection; an ID for a new one
	kindReplaced        // the listener has since accepted another dialer
)

// ErrReplaced tells a dialer that the listener now talks to another in its place.
var ErrReplaced = errors.New("another process has taken this one's place")

// Event is a message, or the news that a new connection has begun. All that was under way on the old
// one is then lost, and the other end may be another process.
type Event struct {
	Connected bool
	Message   []byte
}

// Conn is one end of a connection that delivers messages once and in order, and outlives restarts of
// the other end.
//
// Every packet has a serial number, and tells the highest seen from the other end. A chunk is sent again
// only once a later packet is known to have arrived without it. No timer does that, so a slow link is
// never sent anything twice.
type Conn struct {
	transmit   func([]byte)
	packetSize int

	dialer bool
	// A connection is named by both ends' IDs. remote is 0 while there is none. A listener keeps local+1
	// for the next, so that no delayed packet can start one.
	local, remote uint64
	replaced      [2]uint64

	events []Event
	// unseen is set until the caller has been told of the connection.
	unseen bool
	// silence and idle count the ticks since a packet came and went.
	silence, idle int
	session
}

// session is the state of one connection.
type session struct {
	serial, seen uint64
	messages     uint64
	// queue holds the chunks from number acked on, of which flying have been sent.
	queue  []queued
	acked  uint64
	flying int

	// received counts the chunks that have come in order, and early holds those after a gap.
	received, reported uint64
	early              map[uint64][]byte
	assembler          Assembler
	owesAck            bool
}

type queued struct {
	chunk []byte
	// serial is that of the last packet to carry it.
	serial uint64
}

// NewConn returns an end that puts its packets on the network with transmit. One end is the dialer.
// The ID must be random, so that it differs after a restart.
func NewConn(dialer bool, id uint32, packetSize int, transmit func([]byte)) *Conn {
	return &Conn{dialer: dialer, local: uint64(id) + 1, packetSize: packetSize, transmit: transmit}
}

// Next returns the next event, if there is one.
func (c *Conn) Next() (Event, bool) {
	if len(c.events) == 0 {
		return Event{}, false
	}
	e := c.events[0]
	c.events[0], c.events, c.unseen = Event{}, c.events[1:], false
	return e, true
}

// Send queues a message on the connection that Next last announced. If that has ended, it does nothing.
func (c *Conn) Send(message []byte) {
	if c.remote == 0 || c.unseen {
		return
	}
	c.messages++
	for _, chunk := range Split(c.messages, message, c.packetSize-maxHeader) {
		c.queue = append(c.queue, queued{chunk: chunk})
	}
	c.fill()
}

// Settled reports whether the other end has acknowledged all that was sent.
func (c *Conn) Settled() bool { return len(c.queue) == 0 }

// Silence returns how long the other end has not been heard.
func (c *Conn) Silence() time.Duration { return time.Duration(c.silence) * TickEvery }

// Tick advances the clock.
func (c *Conn) Tick() {
	c.silence++
	c.idle++
	// An end that seems to be gone is not pressed. A listener does not even call it.
	gone := c.silence > 3*heartbeat
	switch {
	case !c.dialer && (c.remote == 0 || gone), gone && c.idle < heartbeat/4:
	case c.remote == 0 || c.flying > 0:
		c.send(kindProbe)
	case c.owesAck || c.idle >= heartbeat:
		c.send(kindAck)
	}
}

// Flush sends at once what would wait for a tick: a dialer's first packet, or an acknowledgement.
func (c *Conn) Flush() {
	if c.dialer || c.remote != 0 {
		c.send(kindAck)
	}
}

func (c *Conn) send(kind byte) { c.transmit(c.header(kind, 0)) }

func (c *Conn) header(kind byte, room int) []byte {
	c.serial++
	c.idle, c.owesAck, c.reported = 0, false, c.received
	b := append(make([]byte, 0, maxHeader+room), Version, kind)
	return appendNumbers(b, c.local, c.remote, c.serial, c.seen, c.received)
}

func (c *Conn) sendChunk(i int) {
	q := &c.queue[i]
	packet := appendNumbers(c.header(kindChunk, len(q.chunk)), c.acked+uint64(i))
	q.serial = c.serial
	c.transmit(append(packet, q.chunk...))
}

func (c *Conn) fill() {
	for ; c.flying < min(window, len(c.queue)); c.flying++ {
		c.sendChunk(c.flying)
	}
}

// Receive takes a packet from the network, and may keep it. The connection is useless after an error.
func (c *Conn) Receive(packet []byte) error {
	if len(packet) < 2 || len(packet) > MaxPacket {
		return ErrMalformed
	}
	if packet[0] != Version {
		return fmt.Errorf("it speaks protocol version %d, not %d: run the same release of laconic everywhere", packet[0], Version)
	}
	var from, to uint64
	kind := packet[1]
	body, ok := readNumbers(packet[2:], &from, &to)
	switch {
	case !ok || from == 0 || kind > kindReplaced || kind >= kindRefusal && !c.dialer:
		return ErrMalformed
	case kind >= kindRefusal:
		return c.refused(kind, from, to, body)
	case from == c.remote && to == c.local:
	case c.dialer:
		return nil
	case to == c.local+1:
		c.replaced = [2]uint64{c.local, c.remote}
		c.begin(to, from)
	default:
		refusal := byte(kindRefusal)
		if c.replaced == [2]uint64{to, from} {
			refusal = kindReplaced
		}
		c.transmit(appendNumbers([]byte{Version, refusal}, c.local+1, from, to))
		return nil
	}
	c.silence = 0
	return c.accept(kind, body)
}

// refused handles the listener's answer to a packet that belonged to no connection of its own.
func (c *Conn) refused(kind byte, offer, to uint64, body []byte) error {
	var tried uint64
	if _, ok := readNumbers(body, &tried); !ok {
		return ErrMalformed
	}
	if to != c.local || tried != c.remote {
		return nil
	}
	if kind == kindReplaced {
		return ErrReplaced
	}
	c.silence = 0
	c.begin(c.local+1, offer)
	c.send(kindAck)
	return nil
}

func (c *Conn) begin(local, remote uint64) {
	c.local, c.remote = local, remote
	c.session = session{early: map[uint64][]byte{}}
	c.events, c.unseen = []Event{{Connected: true}}, true
}

// accept handles a packet of the current connection.
func (c *Conn) accept(kind byte, body []byte) error {
	var serial, seen, acked uint64
	body, ok := readNumbers(body, &serial, &seen, &acked)
	if !ok || acked > c.acked+uint64(c.flying) {
		return ErrMalformed
	}
	c.seen = max(c.seen, serial)
	c.owesAck = c.owesAck || kind != kindAck
	if kind == kindChunk {
		if err := c.acceptChunk(body); err != nil {
			return err
		}
	}
	if acked >= c.acked {
		done := int(acked - c.acked)
		clear(c.queue[:done])
		c.queue, c.acked, c.flying = c.queue[done:], acked, c.flying-done
		for i := range c.flying {
			if c.queue[i].serial <= seen {
				c.sendChunk(i)
			}
		}
		c.fill()
	}
	if c.received-c.reported >= window/4 {
		c.send(kindAck)
	}
	return nil
}

func (c *Conn) acceptChunk(body []byte) error {
	var number uint64
	chunk, ok := readNumbers(body, &number)
	if !ok || number >= c.received+window {
		return ErrMalformed
	}
	if number >= c.received {
		c.early[number] = chunk
	}
	for {
		chunk, ok := c.early[c.received]
		if !ok {
			return nil
		}
		delete(c.early, c.received)
		c.received++
		message, complete, err := c.assembler.Add(chunk)
		if err != nil {
			return err
		}
		if complete {
			c.events = append(c.events, Event{Message: message})
		}
	}
}
