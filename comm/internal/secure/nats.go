package secure

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// NATS's own defaults suit a data centre. These suit slow links that come and go.
const (
	handshakeTimeout = 30 * time.Second
	writeTimeout     = 5 * time.Minute
	pingEvery        = 30 * time.Second
	missedPings      = 4
	redialAfter      = 200 * time.Millisecond
)

// ErrWrongServer reports a server whose certificate does not match the pin.
var ErrWrongServer = errors.New("the server there is not the one that the invite names")

// User is a key that may connect, and the only subjects that it may use.
type User struct {
	// Key is the public key.
	Key                string
	Publish, Subscribe []string
}

// Server is a NATS server in this process.
type Server struct {
	// Conn is connected inside the process, and may use every subject.
	Conn     *nats.Conn
	server   *server.Server
	listener *listener
}

// Serve starts a server that speaks only TLS 1.3, and only to these users. An address without a host
// means every interface, and port 0 any free port.
func Serve(listen string, certificate Certificate, users []User) (*Server, error) {
	_, port, err := net.SplitHostPort(listen)
	_, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("cannot listen on %q: give HOST:PORT", listen)
	}
	config, err := certificate.TLS()
	if err != nil {
		return nil, err
	}
	own, err := NewKey()
	if err != nil {
		return nil, err
	}
	options := &server.Options{
		DontListen: true, NoSigs: true, NoSystemAccount: true,
		// The listener speaks TLS for the server, which must still tell its clients that it has TLS.
		TLSConfig:  config,
		TLSTimeout: handshakeTimeout.Seconds(), AuthTimeout: handshakeTimeout.Seconds(),
		WriteDeadline: writeTimeout, PingInterval: pingEvery, MaxPingsOut: missedPings,
		MaxPending: int64(64+8*len(users)) << 20,
		Nkeys:      []*server.NkeyUser{{Nkey: own.Public}},
	}
	for _, u := range users {
		options.Nkeys = append(options.Nkeys, &server.NkeyUser{
			Nkey: u.Key, Permissions: &server.Permissions{Publish: only(u.Publish), Subscribe: only(u.Subscribe)},
		})
	}
	s := new(Server)
	if s.server, err = server.NewServer(options); err != nil {
		return nil, err
	}
	s.server.Start()
	if !s.server.ReadyForConnections(handshakeTimeout) {
		err = errors.New("the server did not start")
	}
	var socket net.Listener
	if err == nil {
		s.Conn, err = nats.Connect("", nats.InProcessServer(s.server), Login(own), nats.Timeout(handshakeTimeout), quiet())
	}
	if err == nil {
		socket, err = net.Listen("tcp", listen)
	}
	if err != nil {
		s.Conn.Close()
		s.server.Shutdown()
		return nil, fmt.Errorf("cannot listen on %s: %w", listen, cause(err))
	}
	s.listener = newListener(socket, config, s.server.InProcessConn)
	return s, nil
}

// cause strips a network error of the operation and the address, which its caller names.
func cause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// only allows these subjects. To NATS, an empty list would allow all.
func only(subjects []string) *server.SubjectPermission {
	if len(subjects) == 0 {
		return &server.SubjectPermission{Deny: []string{">"}}
	}
	return &server.SubjectPermission{Allow: subjects}
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close hands the server what Conn has published, and stops it.
func (s *Server) Close() {
	Hangup(s.Conn)
	s.listener.stop()
	Briefly(func() {
		s.server.Shutdown()
		s.listener.clients.Wait()
	})
}

// Hangup closes a connection, after giving the server a moment to take what was published.
func Hangup(conn *nats.Conn) {
	Briefly(func() {
		if conn.IsConnected() {
			_ = conn.FlushTimeout(time.Second) // The network may lose any packet.
		}
		conn.Close()
	})
}

// Briefly waits a moment for a step of closing down, and then leaves it to finish alone. NATS would wait
// for a write to a frozen host to time out.
func Briefly(step func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		step()
	}()
	select {
	case <-done:
	case <-time.After(2 * time.Second):
	}
}

// Login authenticates with a key.
func Login(key Key) nats.Option { return nats.Nkey(key.Public, key.sign) }

// quiet replaces the client's default error handler, which prints.
func quiet() nats.Option { return nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}) }

// Pinned accepts only the server with this pin, and calls wrong, unless it is nil, on meeting another.
func Pinned(pin string, wrong func()) nats.Option {
	return nats.Secure(&tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // The pin replaces the chain of authorities.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) > 0 && Pin(state.PeerCertificates[0]) == pin {
				return nil
			}
			if wrong != nil {
				wrong()
			}
			return ErrWrongServer
		},
	})
}

// Dial connects to an embedded server at HOST:PORT. See [Connect].
func Dial(address, pin string, key Key, extra ...nats.Option) (*nats.Conn, error) {
	return Connect(address, slices.Concat([]nats.Option{Pinned(pin, nil), Login(key)}, extra, []nats.Option{Embedded})...)
}

// Embedded is the option for dialing a server from [Serve]. It must come after [Pinned].
func Embedded(o *nats.Options) error {
	o.TLSHandshakeFirst, o.TLSConfig.NextProtos = true, []string{natsProtocol}
	return nil
}

// Connect returns a TLS connection to HOST:PORT that keeps trying until it is closed, or its key is
// refused twice. While it is down, publishing fails rather than queues. It dials no other address,
// whatever the server suggests.
func Connect(address string, options ...nats.Option) (*nats.Conn, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("cannot dial %q: give HOST:PORT", address)
	}
	return nats.Connect("tls://"+address, append([]nats.Option{
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectBufSize(-1),
		nats.ReconnectWait(redialAfter), nats.ReconnectJitter(redialAfter, redialAfter),
		nats.Timeout(handshakeTimeout), nats.FlusherTimeout(writeTimeout),
		nats.PingInterval(pingEvery), nats.MaxPingsOutstanding(missedPings),
		nats.IgnoreDiscoveredServers(), quiet(),
	}, options...)...)
}
