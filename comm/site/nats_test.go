package site

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/conformance"
	"github.com/laconic-ml/laconic/comm/internal/secure"
	"github.com/laconic-ml/laconic/internal/slowlink"
)

func coordinate(t *testing.T, config Config) *Coordinator {
	t.Helper()
	if config.State == "" {
		config.State = t.TempDir()
	}
	c, err := Coordinate(config)
	if err != nil {
		t.Fatal(err)
	}
	c.Deadline = time.Minute
	t.Cleanup(c.Close)
	return c
}

func siteOf(invite string) *Site {
	return &Site{Options: Options{Deadline: time.Minute}, Invite: must(ReadInvite(invite)), MinSites: 1}
}

// runAll runs the coordinator and all its sites, and returns their endings, the coordinator's last.
func runAll(ctx context.Context, c *Coordinator, credentials string, member func(process int) comm.Member) ([]comm.Ending, error) {
	endings := make([]comm.Ending, len(c.Invites)+1)
	group, ctx := errgroup.WithContext(ctx)
	for k, invite := range c.Invites {
		group.Go(func() (err error) {
			s := siteOf(invite)
			s.Credentials = credentials
			endings[k], err = s.Run(ctx, member(k))
			return err
		})
	}
	group.Go(func() (err error) {
		endings[len(c.Invites)], err = c.Run(ctx, member(hub))
		return err
	})
	return endings, group.Wait()
}

func conform(t *testing.T, c *Coordinator, credentials string) {
	t.Helper()
	endings, err := runAll(t.Context(), c, credentials, conforming)
	for _, end := range endings {
		if err := errors.Join(err, conformance.Check(end, len(c.Invites))); err != nil {
			t.Fatal(err)
		}
	}
}

func TestConformance(t *testing.T) {
	c := coordinate(t, Config{Sites: []string{"a", "b", "c"}})
	if !strings.HasPrefix(c.Address, "127.0.0.1:") {
		t.Errorf("listening on %s", c.Address)
	}
	conform(t, c, "")
}

// wide exchanges one exact vector of many features.
type wide struct {
	conformance.Member
	features int
}

func (w wide) Worker([]byte, int) (comm.Worker, error) { return w, nil }
func (w wide) Features() (int, []uint32)               { return 0, nil }

func (w wide) Serve(_ context.Context, m comm.Message) (comm.Message, error) {
	m.Vectors[0].Values = slices.Clone(m.Vectors[0].Values)
	return m, nil
}

func (w wide) Lead(ctx context.Context, _ []byte, g comm.Group) ([]byte, error) {
	x := make([]float64, w.features)
	for j := range x {
		x[j] = 1000 / float64(j+1000) // Under masks, values of this range take under 9 bytes each.
	}
	sum, err := g.Round(ctx, comm.Message{Vectors: []comm.Vector{{Values: x}}})
	if err == nil && !slices.Equal(sum.Vectors[0].Values, x) {
		err = errors.New("the vector came back changed")
	}
	return []byte("done"), err
}

func TestTenMillionValuesThroughACutLink(t *testing.T) {
	features := 10_000_000
	if testing.Short() {
		features /= 10
	}
	listen, cuts := must(slowlink.FreeAddress()), make(chan struct{}, 1)
	cuts <- struct{}{}
	var proxy *slowlink.Proxy
	ready := make(chan struct{})
	proxy = must(slowlink.Start(listen, slowlink.Link{Watch: func(total int64) {
		if <-ready; total > int64(4*features) {
			select {
			case <-cuts:
				proxy.Cut()
			default:
			}
		}
	}}))
	close(ready)
	defer proxy.Close()
	c := coordinate(t, Config{Sites: []string{"a"}, Listen: listen, Advertise: proxy.Addr()})
	endings, err := runAll(t.Context(), c, "", func(process int) comm.Member { return wide{conformance.Member{Rank: process}, features} })
	if err != nil || len(cuts) > 0 {
		t.Fatal(err, len(cuts))
	}
	if bytes := endings[1].Traffic.Bytes; bytes < int64(16*features) || proxy.Bytes() > int64(17*features+8<<20) {
		t.Errorf("%d bytes were counted, and %d crossed the link", bytes, proxy.Bytes())
	}
}

func TestInvitesOutliveTheCoordinator(t *testing.T) {
	config := Config{Sites: []string{"a"}, State: t.TempDir()}
	first := must(Coordinate(config))
	invite := must(os.ReadFile(first.Invites[0]))
	first.Close()
	config.Sites = []string{"a", "b"}
	if again := coordinate(t, config); !slices.Equal(must(os.ReadFile(again.Invites[0])), invite) {
		t.Error("the invite has changed")
	}
}

func TestWrongInvites(t *testing.T) {
	c, other := coordinate(t, Config{Sites: []string{"a"}, Terms: []byte(`{"label": "y"}`)}), coordinate(t, Config{Sites: []string{"a"}})
	stranger := siteOf(other.Invites[0]).Invite.keys
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := c.Run(ctx, conforming(hub))
		ended <- err
	}()
	for want, change := range map[string]func(*invitation){
		"not the one that the invite names": func(v *invitation) { v.Pin = stranger.Pin },
		"refused the key":                   func(v *invitation) { v.Key = stranger.Key },
		"forbids the job's subjects":        func(v *invitation) { v.Name = "b" },
	} {
		s := siteOf(c.Invites[0])
		change(&s.Invite.keys)
		_, err := s.Run(ctx, conforming(0))
		wantError(t, err, want)
	}
	stale := siteOf(c.Invites[0])
	stale.Invite.Terms = []byte(`{"label": "z"}`)
	_, err := stale.Run(ctx, conforming(0))
	wantError(t, err, "out of date")

	v := siteOf(c.Invites[0]).Invite.keys
	conn := must(secure.Dial(v.Address, v.Pin, v.Key, nats.RetryOnFailedConnect(false)))
	defer conn.Close()
	up, _ := subjects(v.Job, v.Name)
	if err := conn.Publish(up, []byte("not sealed")); err != nil {
		t.Fatal(err)
	}
	wantError(t, <-ended, "site a: malformed packet")
	cancel()
}

// existingServer starts a NATS server as its operator would, and returns it with a file of its authority.
func existingServer(t *testing.T, address, users string) (ca string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	ca, file := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "nats.conf")
	if err := errors.Join(
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600),
		os.WriteFile(file, []byte("listen: "+address+"\nauthorization {\n"+users+"}\n"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	options := must(natsserver.ProcessConfigFile(file))
	options.NoSigs, options.TLSTimeout, options.AuthTimeout = true, 60, 60
	options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
	s := must(natsserver.NewServer(options))
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return ca
}

func TestExistingServer(t *testing.T) {
	key, address := must(secure.NewKey()), must(slowlink.FreeAddress())
	credentials := filepath.Join(t.TempDir(), "user.nk")
	if err := os.WriteFile(credentials, []byte(key.Seed+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	config := Config{Sites: []string{"a", "b"}, State: t.TempDir(), Server: "tls://" + address}
	ca := existingServer(t, address, "users = [{nkey: "+key.Public+"}]\n")
	_, err := Coordinate(config)
	wantError(t, err, "certificate")
	config.CA = ca
	_, err = Coordinate(config)
	wantError(t, err, "refused the login", UsersFile)

	config.Credentials = credentials
	c := coordinate(t, config)
	if strings.Contains(string(must(os.ReadFile(c.Invites[0]))), key.Seed) {
		t.Error("the invite holds the coordinator's credentials")
	}
	conform(t, c, credentials)

	address = must(slowlink.FreeAddress())
	config.Server, config.Credentials = "tls://"+address, ""
	config.CA = existingServer(t, address, string(must(os.ReadFile(filepath.Join(config.State, UsersFile)))))
	conform(t, coordinate(t, config), "")
}

func TestCheck(t *testing.T) {
	for want, config := range map[string]Config{
		"holds a secret":  {Server: "tls://user:word@127.0.0.1:1"},
		"tls://HOST:PORT": {Server: "http://127.0.0.1"},
		"not both":        {Server: "tls://127.0.0.1", Listen: "127.0.0.1:0"},
		"none is given":   {Credentials: "file"},
		"give HOST:PORT":  {Listen: "127.0.0.1"},
		"given twice":     {Sites: []string{"a", "a"}},
	} {
		wantError(t, config.Check(), want)
	}
}
