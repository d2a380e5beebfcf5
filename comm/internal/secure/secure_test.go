package secure

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func TestOnlyInvitedKeysAndOwnSubjects(t *testing.T) {
	certificate, a, b := must(NewCertificate()), must(NewKey()), must(NewKey())
	s := must(Serve("127.0.0.1:0", certificate, []User{
		{Key: a.Public, Publish: []string{"up.a"}, Subscribe: []string{"down.a"}},
		{Key: b.Public, Publish: []string{"up.b"}},
	}))
	defer s.Close()
	once := nats.RetryOnFailedConnect(false)

	if _, err := Dial(s.Addr(), certificate.Pin, must(NewKey()), once); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("an unknown key: %v", err)
	}
	if _, err := Dial(s.Addr(), must(NewCertificate()).Pin, a, once); !errors.Is(err, ErrWrongServer) {
		t.Errorf("another pin: %v", err)
	}
	if _, err := nats.Connect(s.Addr(), Login(a), nats.Timeout(100*time.Millisecond)); err == nil {
		t.Error("the server spoke without TLS")
	}
	if _, err := Serve(s.Addr(), certificate, nil); err == nil || !strings.Contains(err.Error(), "cannot listen") {
		t.Errorf("a port in use: %v", err)
	}

	up := must(s.Conn.SubscribeSync("up.*"))
	connA, connB := must(Dial(s.Addr(), certificate.Pin, a, once)), must(Dial(s.Addr(), certificate.Pin, b, once))
	defer connA.Close()
	defer connB.Close()
	own := must(connA.SubscribeSync("down.a"))
	others := []*nats.Subscription{must(connA.SubscribeSync(">")), must(connA.SubscribeSync("down.b")), must(connB.SubscribeSync("down.a"))}
	if err := errors.Join(s.Conn.Flush(), connB.Flush(),
		connA.Publish("up.b", nil), connA.Publish("up.a", nil), connA.Flush(),
		s.Conn.Publish("down.b", nil), s.Conn.Publish("down.a", nil)); err != nil {
		t.Fatal(err)
	}
	if m := must(up.NextMsg(time.Minute)); m.Subject != "up.a" {
		t.Errorf("a spoke on %s", m.Subject)
	}
	must(own.NextMsg(time.Minute))
	for _, sub := range others {
		if m, err := sub.NextMsg(10 * time.Millisecond); err == nil {
			t.Errorf("%s was read through %s", m.Subject, sub.Subject)
		}
	}
}

func TestAddressesWithoutAPort(t *testing.T) {
	if _, err := Serve("127.0.0.1", must(NewCertificate()), nil); err == nil {
		t.Error("listened without a port")
	}
	if _, err := Connect(net.IPv4(127, 0, 0, 1).String()); err == nil {
		t.Error("dialed without a port")
	}
}
