package peer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/laconic-ml/laconic/comm/internal/link"
	"github.com/laconic-ml/laconic/comm/internal/secure"
)

const (
	// version covers the relay's packets. It ends each subject: link.SENDER.VERSION.
	version = "2"
	// chunkSize is small enough for a link of 50 kbit/s to show a sign of life before it counts as dead.
	chunkSize = 32_000
	// maxQueued bounds the packets that wait for one link, or for a round of gossip.
	maxQueued = 64
)

// arrival is a chunk's news: that the link is alive, and perhaps a whole packet or a fault.
type arrival struct {
	from   int
	packet []byte
	err    error
}

// listen starts this peer's server. The others may publish under their own names, and do nothing else,
// so data only ever flows inward.
func listen(ctx context.Context, address string, v *Invite, arrivals chan<- arrival) (*secure.Server, error) {
	var users []secure.User
	ids := map[string]int{}
	for id, member := range v.Group {
		if member.Name != v.Name {
			users = append(users, secure.User{Key: member.Key, Publish: []string{"link." + member.Name + ".*"}})
			ids[member.Name] = id
		}
	}
	server, err := secure.Serve(address, v.Certificate, users)
	if err != nil {
		return nil, err
	}
	assemblers := make([]link.Assembler, len(v.Group))
	subscription, err := server.Conn.Subscribe("link.*.*", func(m *nats.Msg) {
		name, theirs, _ := strings.Cut(strings.TrimPrefix(m.Subject, "link."), ".")
		a := arrival{from: ids[name]}
		if theirs != version {
			a.err = fmt.Errorf("peer %s speaks version %.10q, not %s: run the same release of laconic at every peer", name, theirs, version)
		} else if a.packet, _, a.err = assemblers[a.from].Add(m.Data); a.err != nil {
			a.err = fmt.Errorf("peer %s: %w", name, a.err)
		}
		select {
		case arrivals <- a:
		case <-ctx.Done():
		}
	})
	if err == nil {
		err = errors.Join(subscription.SetPendingLimits(-1, link.MaxMessage), server.Conn.Flush())
	}
	if err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

// outLink sends packets to one neighbour's server, from a goroutine of its own, so that a slow link
// holds up no other. While it is down it drops them.
type outLink struct {
	name, address string
	conn          *nats.Conn
	dialer        secure.Dialer
	wake          chan struct{}
	// reconnected is set when the link comes up, and wrong while some other server answers at its address.
	reconnected, wrong atomic.Bool

	mu    sync.Mutex
	queue [][]byte // its first packet is being sent
}

func dial(ctx context.Context, address string, v *Invite, to int, sent *atomic.Int64) (*outLink, error) {
	l := &outLink{name: v.Group[to].Name, address: address, wake: make(chan struct{}, 1)}
	up := func(*nats.Conn) {
		l.reconnected.Store(true)
		l.wrong.Store(false)
	}
	pin := v.Group[to].Pin
	var err error
	l.conn, err = secure.Dial(address, pin, v.Key, secure.Pinned(pin, func() { l.wrong.Store(true) }),
		l.dialer.Option(), nats.ConnectHandler(up), nats.ReconnectHandler(up))
	if err != nil {
		return nil, err
	}
	go l.run(ctx, "link."+v.Name+"."+version, sent)
	return l, nil
}

// send queues a packet, unless that very one is still waiting.
func (l *outLink) send(packet []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) >= maxQueued || slices.ContainsFunc(l.queue, func(p []byte) bool { return &p[0] == &packet[0] }) {
		return
	}
	l.queue = append(l.queue, packet)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// next drops the packet that was being sent, if any, and returns the one to send, or nil.
func (l *outLink) next(sent bool) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sent {
		l.queue = slices.Delete(l.queue, 0, 1)
	}
	if len(l.queue) == 0 {
		return nil
	}
	return l.queue[0]
}

func (l *outLink) run(ctx context.Context, subject string, sent *atomic.Int64) {
	id := rand.Uint64() >> 32 // so that no chunk is taken for one of an earlier process
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		}
		for packet := l.next(false); packet != nil; packet = l.next(true) {
			id++
			for _, chunk := range link.Split(id, packet, chunkSize) {
				if l.conn.Publish(subject, chunk) != nil {
					break
				}
				sent.Add(int64(len(chunk)))
			}
		}
	}
}

// fault says why the link is down.
func (l *outLink) fault() string {
	if l.wrong.Load() {
		return "the server at " + strconv.Quote(l.address) + " is not " + l.name + "'s in this group"
	}
	text := "cannot connect to " + l.name + " at " + strconv.Quote(l.address)
	if fault := l.dialer.Fault(); fault != nil {
		text += " (" + fault.Error() + ")"
	}
	return text
}

// mailbox holds the packets of the workers' own protocol until their round comes.
type mailbox struct {
	mu      sync.Mutex
	letters map[int][]letter // by sender
	arrived chan struct{}
}

type letter struct {
	view    uint32
	round   uint64
	payload []byte
}

func (m *mailbox) put(from int, l letter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting := m.letters[from]
	m.letters[from] = append(waiting[max(0, len(waiting)+1-maxQueued):], l)
	select {
	case m.arrived <- struct{}{}:
	default:
	}
}

// has reports whether every sender has got as far as a round.
func (m *mailbox) has(senders []int, view uint32, round uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !slices.ContainsFunc(senders, func(from int) bool {
		return !slices.ContainsFunc(m.letters[from], func(l letter) bool { return l.view == view && l.round >= round })
	})
}

// take returns a sender's packets of rounds first to last, and forgets those before.
func (m *mailbox) take(from int, view uint32, first, last uint64) (payloads [][]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.letters[from] = slices.DeleteFunc(m.letters[from], func(l letter) bool {
		if l.view == view && l.round >= first && l.round <= last {
			payloads = append(payloads, l.payload)
		}
		return l.view != view || l.round <= last
	})
	return payloads
}
