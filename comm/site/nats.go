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
	// outbox keeps a stalled socket from stalling the clock, and with it the deadline.
	outbox        chan outgoing
	stop, drained chan struct{}
}

type outgoing struct {
	route  *route
	packet []byte
}

func newNetwork(dialer bool, routes []route) *network {
	n := &network{routes: routes, outbox: make(chan outgoing, 256*len(routes)), stop: make(chan struct{}), drained: make(chan struct{})}
	n.links = newLinks(dialer, len(routes), rand.Uint32(), packetSize, func(peer int, packet []byte) {
		select {
		case n.outbox <- outgoing{&routes[peer], packet}:
		default: // A packet that cannot go now is a lost packet.
		}
	})
	return n
}

// publish empties the outbox, up to the empty entry that close adds.
func (n *network) publish() {
	defer close(n.drained)
	for out := <-n.outbox; out.route != nil; out = <-n.outbox {
		r := out.route
		_ = n.conn.Publish(r.send, r.seal.Seal(nil, nil, out.packet, []byte(r.send))) // It fails while the connection is down.
	}
}

// start subscribes, and publishes and ticks until close.
func (n *network) start(conn *nats.Conn) error {
	n.conn = conn
	go n.publish()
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
		secure.Briefly(func() {
			n.outbox <- outgoing{}
			<-n.drained
		})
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
