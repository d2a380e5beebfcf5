package site

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/laconic-ml/laconic/comm/internal/link"
	"github.com/laconic-ml/laconic/comm/internal/secure"
)

const (
	secretSize = 32
	// sealOverhead is AES-GCM's nonce and tag.
	sealOverhead = 12 + 16
	// packetSize keeps a sealed packet within link.MaxPacket, which any NATS server of ours must carry.
	packetSize = link.MaxPacket - sealOverhead
)

// route is the way to one peer. Every packet is sealed with the site's own secret and bound to its
// subject, so that sites stay apart even on a server whose permissions are not ours to set.
type route struct {
	send, receive string
	seal          cipher.AEAD
}

// subjects returns those on which a site speaks and listens.
func subjects(job, name string) (up, down string) {
	return "laconic." + job + ".up." + name, "laconic." + job + ".down." + name
}

func newRoute(send, receive string, secret []byte) (route, error) {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return route{}, err
	}
	seal, err := cipher.NewGCMWithRandomNonce(block)
	return route{send, receive, seal}, err
}

// network runs links over a NATS connection.
type network struct {
	*links
	routes []route
	conn   *nats.Conn
	stop   chan struct{}
}

func newNetwork(dialer bool, routes []route) *network {
	n := &network{routes: routes, stop: make(chan struct{})}
	n.links = newLinks(dialer, len(routes), rand.Uint32(), packetSize, func(peer int, packet []byte) {
		if r := &n.routes[peer]; n.conn != nil {
			// A packet that cannot go now is a lost packet.
			_ = n.conn.Publish(r.send, r.seal.Seal(nil, nil, packet, []byte(r.send)))
		}
	})
	return n
}

// start subscribes, and ticks until close.
func (n *network) start(conn *nats.Conn) error {
	n.update(func() { n.conn = conn })
	for peer, r := range n.routes {
		if _, err := conn.Subscribe(r.receive, func(m *nats.Msg) {
			if packet, err := r.seal.Open(nil, nil, m.Data, []byte(r.receive)); err != nil {
				n.fail(peer, fmt.Errorf("%w: it was not sealed with the invite's secret", link.ErrMalformed))
			} else {
				n.receive(peer, packet)
			}
		}); err != nil {
			return err
		}
	}
	go func() {
		ticker := time.NewTicker(link.TickEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				n.tick()
			case <-n.stop:
				return
			}
		}
	}()
	return nil
}

func (n *network) close() {
	close(n.stop)
	if n.conn != nil {
		secure.Hangup(n.conn)
	}
}

// watch returns the options that turn a server's refusals, which it reports only aside, into failures.
func (n *network) watch(pin string) []nats.Option {
	return []nats.Option{
		secure.Pinned(pin, func() { n.fail(0, secure.ErrWrongServer) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				n.fail(0, fmt.Errorf("the NATS server forbids the job's subjects: %w", err))
			}
		}),
		nats.ClosedHandler(func(conn *nats.Conn) {
			n.fail(0, fmt.Errorf("the NATS server has refused the key or ended the connection (%w)", conn.LastError()))
		}),
	}
}

// login authenticates with a NATS credentials file or nkey seed file, or else with the key.
func login(credentials string, key secure.Key) (nats.Option, error) {
	if credentials == "" {
		return secure.Login(key), nil
	}
	text, err := os.ReadFile(credentials)
	if err != nil {
		return nil, err
	}
	if strings.Contains(string(text), "BEGIN NATS USER JWT") {
		return nats.UserCredentials(credentials), nil
	}
	option, err := nats.NkeyOptionFromSeed(credentials)
	if err != nil {
		return nil, fmt.Errorf("%s is neither a NATS credentials file nor an nkey seed", credentials)
	}
	return option, nil
}
