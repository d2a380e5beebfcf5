package secure

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// A client says in its TLS handshake which protocol it will speak.
const (
	natsProtocol = "laconic-nats"
	webProtocol  = "http/1.1"
)

// requestTimeout is how long a client that names no protocol has to begin an HTTP request. A NATS client
// waits for the server to speak first.
const requestTimeout = 2 * time.Second

// listener is a server's one port. It takes NATS over TLS, and the same inside a WebSocket over TLS,
// which is all that some proxies let through. Either way the client checks the pin on the TLS connection
// that carries NATS, so a proxy that opens the outer one reads nothing.
type listener struct {
	net.Listener
	// inward returns a new connection to the NATS server.
	inward func() (net.Conn, error)
	config *tls.Config

	ctx     context.Context
	cancel  context.CancelFunc
	clients sync.WaitGroup
}

func newListener(socket net.Listener, config *tls.Config, inward func() (net.Conn, error)) *listener {
	l := &listener{Listener: socket, inward: inward, config: config.Clone()}
	l.config.NextProtos = []string{natsProtocol, webProtocol}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.clients.Go(l.accept)
	return l
}

func (l *listener) accept() {
	for {
		conn, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(redialAfter) // The process may have run out of files for now.
		default:
			l.clients.Go(func() { l.serve(conn, false) })
		}
	}
}

// serve returns once the client has left.
func (l *listener) serve(conn net.Conn, tunnelled bool) {
	client := tls.Server(conn, l.config)
	defer client.Close()
	ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
	defer cancel()
	if client.HandshakeContext(ctx) != nil {
		return
	}
	web := bufferedConn{client, bufio.NewReader(client)}
	if tunnelled || client.ConnectionState().NegotiatedProtocol == natsProtocol || web.silent() {
		l.relay(client)
	} else if tunnel := acceptWebSocket(ctx, web); tunnel != nil {
		l.serve(tunnel, true)
	}
}

// bufferedConn is a connection that can be peeked at.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// silent reports whether the client sends nothing within requestTimeout.
func (c bufferedConn) silent() bool {
	_ = c.SetReadDeadline(time.Now().Add(requestTimeout)) // A closed connection fails the read too.
	_, err := c.reader.Peek(1)
	_ = c.SetReadDeadline(time.Time{})
	return err != nil
}

// relay copies between a client and the NATS server until either leaves.
func (l *listener) relay(client net.Conn) {
	server, err := l.inward()
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client) // However the connection ends, the client dials again.
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// acceptWebSocket answers one HTTP request. It returns the WebSocket that the request opened, or nil.
func acceptWebSocket(ctx context.Context, client net.Conn) net.Conn {
	opened := make(chan net.Conn, 1)
	web := http.Server{
		ReadHeaderTimeout: handshakeTimeout, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if socket, err := websocket.Accept(w, r, nil); err == nil {
				opened <- websocket.NetConn(context.WithoutCancel(ctx), socket, websocket.MessageBinary)
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				opened <- nil
			}
		},
	}
	web.SetKeepAlivesEnabled(false)
	_ = web.Serve(&single{conn: client}) // It returns at once, and goes on serving the connection.
	select {
	case tunnel := <-opened:
		return tunnel
	case <-ctx.Done():
		return nil
	}
}

// single is a listener that has one connection to give.
type single struct {
	conn  net.Conn
	given bool
}

func (s *single) Accept() (net.Conn, error) {
	if s.given {
		return nil, net.ErrClosed
	}
	s.given = true
	return s.conn, nil
}

func (s *single) Close() error   { return nil }
func (s *single) Addr() net.Addr { return s.conn.LocalAddr() }

// stop takes no more clients. Those that have got in stay until the NATS server drops them.
func (l *listener) stop() {
	l.Close()
	l.cancel()
}
