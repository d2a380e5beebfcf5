// Package slowlink is a loopback proxy that limits, delays and counts TCP traffic, for tests and benchmarks.
package slowlink

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link describes each connection, in each direction.
type Link struct {
	// Bandwidth is in bits a second, or 0 for no limit.
	Bandwidth float64
	RoundTrip time.Duration
	// Watch, if set, is called with the running total of bytes before each piece is passed on.
	Watch func(total int64)
}

// Proxy forwards its connections to one address.
type Proxy struct {
	link     Link
	listener net.Listener
	bytes    atomic.Int64
	conns    sync.Map
}

// Start listens on a free loopback port.
func Start(target string, link Link) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{link: link, listener: listener}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			p.conns.Store(near, far)
			go p.forward(far, near)
			go p.forward(near, far)
		}
	}()
	return p, nil
}

// FreeAddress returns a loopback address that nothing listens on now.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Addr returns the address to dial.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Bytes returns the total over all connections and both directions.
func (p *Proxy) Bytes() int64 { return p.bytes.Load() }

// Cut breaks the open connections, and loses what is on its way.
func (p *Proxy) Cut() {
	for near, far := range p.conns.Range {
		p.conns.Delete(near)
		for _, end := range []any{near, far} {
			if conn, ok := end.(net.Conn); ok {
				_ = conn.Close()
			}
		}
	}
}

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
}

// piece is some bytes and the time of their arrival.
type piece struct {
	bytes []byte
	due   time.Time
}

func (p *Proxy) forward(to, from net.Conn) {
	pieces := make(chan piece, 256)
	go func() {
		defer close(pieces)
		var free time.Time // when the link has sent all earlier pieces
		for {
			b := make([]byte, 8192)
			n, err := from.Read(b)
			if err != nil {
				return
			}
			if now := time.Now(); free.Before(now) {
				free = now
			}
			if p.link.Bandwidth > 0 {
				free = free.Add(time.Duration(8 * float64(n) / p.link.Bandwidth * float64(time.Second)))
			}
			pieces <- piece{b[:n], free.Add(p.link.RoundTrip / 2)}
		}
	}()
	defer to.Close()
	for piece := range pieces {
		time.Sleep(time.Until(piece.due))
		if total := p.bytes.Add(int64(len(piece.bytes))); p.link.Watch != nil {
			p.link.Watch(total)
		}
		if _, err := to.Write(piece.bytes); err != nil {
			_ = from.Close()
		}
	}
}
