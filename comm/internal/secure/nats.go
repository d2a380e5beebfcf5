package secure

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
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
	Conn   *nats.Conn
	server *server.Server
}

// Serve starts a server that speaks only TLS 1.3, and only to these users. An address without a host
// means every interface, and port 0 any free port.
func Serve(listen string, certificate Certificate, users []User) (*Server, error) {
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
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
		Host: host, Port: int(port), NoSigs: true, NoSystemAccount: true,
		TLSConfig: config, TLSHandshakeFirst: true,
		TLSTimeout: handshakeTimeout.Seconds(), AuthTimeout: handshakeTimeout.Seconds(),
		WriteDeadline: writeTimeout, PingInterval: pingEvery, MaxPingsOut: missedPings,
		MaxPending: int64(64+8*len(users)) << 20,
		Nkeys:      []*server.NkeyUser{{Nkey: own.Public}},
	}
	if port == 0 {
		options.Port = server.RANDOM_PORT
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
	log := &fatalLog{errs: make(chan error, 1)}
	s.server.SetLogger(log, false, false)
	s.server.Start()
	select {
	case err = <-log.errs:
	default:
		if !s.server.ReadyForConnections(handshakeTimeout) {
			err = errors.New("the server did not start")
		}
	}
	if err == nil {
		s.Conn, err = nats.Connect("", nats.InProcessServer(s.server), Login(own), nats.Timeout(handshakeTimeout), quiet())
	}
	if err != nil {
		s.server.Shutdown()
		return nil, fmt.Errorf("cannot listen on %s: %w", listen, err)
	}
	return s, nil
}

// only allows these subjects. To NATS, an empty list would allow all.
func only(subjects []string) *server.SubjectPermission {
	if len(subjects) == 0 {
		return &server.SubjectPermission{Deny: []string{">"}}
	}
	return &server.SubjectPermission{Allow: subjects}
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() string { return s.server.Addr().String() }

// Close hands the server what Conn has published, and stops it.
func (s *Server) Close() {
	Hangup(s.Conn)
	Briefly(s.server.Shutdown)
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

// fatalLog keeps the error that stops a server from starting, which it reports in no other way.
type fatalLog struct{ errs chan error }

func (l *fatalLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	for _, arg := range args {
		if op, ok := arg.(*net.OpError); ok {
			err = op.Err
		}
	}
	select {
	case l.errs <- err:
	default:
	}
}
func (*fatalLog) Noticef(string, ...any) {}
func (*fatalLog) Warnf(string, ...any)   {}
func (*fatalLog) Errorf(string, ...any)  {}
func (*fatalLog) Debugf(string, ...any)  {}
func (*fatalLog) Tracef(string, ...any)  {}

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
	return Connect(address, append([]nats.Option{Pinned(pin, nil), Login(key), nats.TLSHandshakeFirst()}, extra...)...)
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
