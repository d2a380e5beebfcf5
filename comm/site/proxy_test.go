package site

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/laconic-ml/laconic/comm/internal/secure"
	"github.com/laconic-ml/laconic/internal/slowlink"
)

// webProxy is an HTTP proxy on loopback that leads to one server, whatever name it is asked for.
type webProxy struct {
	target string
	// login, if set, is the Proxy-Authorization that it wants, and refusal the status that it always gives.
	login   string
	refusal int
	// inspect makes it open the TLS inside its tunnels, as the proxies of many hospitals do.
	inspect bool

	mu    sync.Mutex
	asked []string
	seen  bytes.Buffer
}

func (p *webProxy) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen.Write(b)
}

func (p *webProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.asked = append(p.asked, r.Method+" "+r.Host)
	p.mu.Unlock()
	if p.refusal != 0 || r.Header.Get("Proxy-Authorization") != p.login {
		w.WriteHeader(cmp.Or(p.refusal, http.StatusProxyAuthRequired))
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	if p.inspect {
		client = tls.Server(client, must(must(secure.NewCertificate()).TLS()))
		server = tls.Client(server, &tls.Config{InsecureSkipVerify: true})
	}
	go func() {
		_, _ = io.Copy(server, io.TeeReader(client, p))
		server.Close()
	}()
	_, _ = io.Copy(client, io.TeeReader(server, p))
}

// use starts the proxy, and names it in the environment with this user, which may be empty.
func (p *webProxy) use(t *testing.T, user string) {
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	t.Setenv("HTTPS_PROXY", "http://"+user+server.Listener.Addr().String())
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
}

func TestSitesJoinThroughAProxy(t *testing.T) {
	for advertise, inspect := range map[string]bool{"hub.invalid:443": true, "": false} {
		listen := must(slowlink.FreeAddress())
		proxy := &webProxy{target: listen, login: "Basic YW5uOnNlc2FtZQ==", inspect: inspect}
		proxy.use(t, "ann:sesame@")
		conform(t, coordinate(t, Config{Sites: []string{"a", "b", "c"}, Listen: listen, Advertise: advertise}), "")
		proxy.mu.Lock()
		if len(proxy.asked) < 3 || proxy.asked[0] != "CONNECT "+cmp.Or(advertise, listen) {
			t.Errorf("the proxy was asked %q", proxy.asked)
		}
		if seen := proxy.seen.String(); strings.Contains(seen, "Upgrade: websocket") != inspect || strings.Contains(seen, "laconic.") {
			t.Errorf("a proxy that inspects (%v) saw no WebSocket, or read what is in it", inspect)
		}
		proxy.mu.Unlock()
	}
}

func TestAnExistingServerThroughAProxy(t *testing.T) {
	key, address := must(secure.NewKey()), must(slowlink.FreeAddress())
	credentials := filepath.Join(t.TempDir(), "user.nk")
	if err := os.WriteFile(credentials, []byte(key.Seed), 0o600); err != nil {
		t.Fatal(err)
	}
	ca := existingServer(t, address, "users = [{nkey: "+key.Public+"}]\n")
	proxy := &webProxy{target: address}
	proxy.use(t, "")
	conform(t, coordinate(t, Config{Sites: []string{"a", "b"}, Server: "tls://" + address, CA: ca, Credentials: credentials}), credentials)
	proxy.mu.Lock()
	defer proxy.mu.Unlock()
	if len(proxy.asked) < 3 {
		t.Errorf("the proxy was asked %q", proxy.asked)
	}
}

func TestAFailedDialSaysWhy(t *testing.T) {
	web := httptest.NewTLSServer(http.NotFoundHandler())
	defer web.Close()
	c, closed := coordinate(t, Config{Sites: []string{"a"}}), must(slowlink.FreeAddress())
	for want, proxy := range map[string]*webProxy{
		"connection refused":                               nil,
		"407 Proxy Authentication Required":                {login: "another"},
		"403 Forbidden":                                    {refusal: http.StatusForbidden},
		"502 Bad Gateway":                                  {target: closed, login: "Basic YW5uOnNlc2FtZQ=="},
		"no WebSocket opens through it: the answer is 404": {target: web.Listener.Addr().String(), login: "Basic YW5uOnNlc2FtZQ=="},
	} {
		if t.Setenv("NO_PROXY", "*"); proxy != nil {
			proxy.use(t, "ann:sesame@")
		}
		s := siteOf(c.Invites[0])
		s.Invite.Address, s.Deadline = closed, time.Second
		_, err := s.Run(t.Context(), conforming(0))
		if wantError(t, err, "the coordinator at "+closed, want); err != nil && strings.Contains(err.Error(), "sesame") {
			t.Errorf("%v shows the proxy's password", err)
		}
	}
}

func TestWhichAddressesAreProxied(t *testing.T) {
	t.Setenv("no_proxy", "")
	for _, c := range []struct {
		proxy, except, address string
		want                   bool
	}{
		{"proxy.invalid:3128", "", "hub.invalid:443", true},
		{"proxy.invalid:3128", ".invalid", "hub.invalid:443", false},
		{"proxy.invalid:3128", "", "127.0.0.1:4222", false},
		{"127.0.0.1:3128", "", "127.0.0.1:4222", true},
		{"127.0.0.1:3128", "localhost", "127.0.0.1:4222", false},
	} {
		t.Setenv("HTTPS_PROXY", c.proxy)
		t.Setenv("NO_PROXY", c.except)
		if got := must(secure.ProxyFor(c.address)); (got != nil) != c.want {
			t.Errorf("%+v gave %v", c, got)
		}
	}
}
