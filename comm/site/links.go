package site

import (
	"context"
	"sync"
	"time"

	"github.com/laconic-ml/laconic/comm/internal/link"
)

// links holds one process's connections. The network feeds it packets and ticks from its own
// goroutines, so the connections stay alive while the protocol computes.
type links struct {
	// wait returns after something may have happened.
	wait func(context.Context) error
	wake chan struct{}

	mu    sync.Mutex
	conns []*link.Conn
	// failed holds each connection's first error.
	failed []error
	cursor int
	clock  time.Duration
	// bytes counts the packets in both directions.
	bytes int64
}

// newLinks makes n connections, which put their packets on the network with transmit.
func newLinks(dialer bool, n int, id uint32, packetSize int, transmit func(peer int, packet []byte)) *links {
	l := &links{wake: make(chan struct{}, 1), failed: make([]error, n)}
	l.wait = func(ctx context.Context) error {
		select {
		case <-l.wake:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for peer := range n {
		l.conns = append(l.conns, link.NewConn(dialer, id, packetSize, func(packet []byte) {
			l.bytes += int64(len(packet) + sealOverhead)
			transmit(peer, packet)
		}))
	}
	return l
}

// update changes the connections and wakes the protocol.
func (l *links) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *links) receive(peer int, packet []byte) {
	l.update(func() {
		l.bytes += int64(len(packet) + sealOverhead)
		if l.failed[peer] == nil {
			l.failed[peer] = l.conns[peer].Receive(packet)
		}
	})
}

func (l *links) fail(peer int, err error) {
	l.update(func() {
		if l.failed[peer] == nil {
			l.failed[peer] = err
		}
	})
}

func (l *links) tick() {
	l.update(func() {
		l.clock += link.TickEvery
		for _, c := range l.conns {
			c.Tick()
		}
	})
}

func (l *links) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.conns {
		c.Flush()
	}
}

func (l *links) send(peer int, m message) {
	b := m.encode()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns[peer].Send(b)
}

// next returns an event or an error, and whose it is. The peer is -1 if there is none.
func (l *links) next() (peer int, e link.Event, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range l.conns {
		if e, ok := l.conns[l.cursor].Next(); ok {
			return l.cursor, e, nil
		}
		if err := l.failed[l.cursor]; err != nil {
			return l.cursor, e, err
		}
		l.cursor = (l.cursor + 1) % len(l.conns)
	}
	return -1, e, nil
}

func (l *links) now() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.clock
}

func (l *links) total() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytes
}

func (l *links) silence(peer int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conns[peer].Silence()
}

// settle waits briefly for last words to arrive.
func (l *links) settle(ctx context.Context) {
	unsettled := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for peer, c := range l.conns {
			if !c.Settled() && c.Silence() < absence && l.failed[peer] == nil {
				return true
			}
		}
		return false
	}
	for start := l.now(); unsettled() && l.now()-start < absence; {
		if l.wait(context.WithoutCancel(ctx)) != nil {
			return
		}
	}
}
