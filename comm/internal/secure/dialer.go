package secure

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/nats-io/nats.go"
	"golang.org/x/net/http/httpproxy"
)

// ProxyFor returns the proxy that HTTPS_PROXY and NO_PROXY name for HOST:PORT, or nil.
func ProxyFor(address string) (*url.URL, error) {
	settings := httpproxy.FromEnvironment()
	host, _, _ := net.SplitHostPort(address)
	local := isLoopback(host)
	if local {
		// The library never proxies loopback, but a proxy on this machine can reach it.
		if strings.Contains(settings.NoProxy, host) || strings.Contains(settings.NoProxy, "localhost") {
			return nil, nil
		}
		address = "loopback.invalid"
	}
	proxy, err := settings.ProxyFunc()(&url.URL{Scheme: "https", Host: address})
	switch {
	case err != nil || proxy == nil || (local && !isLoopback(proxy.Hostname())):
		return nil, err
	case proxy.Scheme != "http" && proxy.Scheme != "https":
		return nil, fmt.Errorf("HTTPS_PROXY must be http://HOST:PORT or https://HOST:PORT: change it, or add %s to NO_PROXY", host)
	}
	return proxy, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Dialer opens the connections of one NATS client, and remembers why the last attempt failed.
type Dialer struct {
	// Proxy, if not nil, is an HTTP proxy to go through.
	Proxy *url.URL
	// WebSocket says that the server is one of this package's, to which a proxy is shown only web traffic.
	WebSocket bool

	mu    sync.Mutex
	fault error
}

// Option makes a client use the dialer.
func (d *Dialer) Option() nats.Option {
	return func(o *nats.Options) error {
		// Behind a proxy, names outside often cannot be looked up.
		o.CustomDialer, o.SkipHostLookup = d, true
		o.ReconnectErrCB = func(_ *nats.Conn, err error) {
			if d.Fault() == nil {
				d.setFault(fmt.Errorf("the handshake failed: %w", cause(err)))
			}
		}
		return nil
	}
}

// Fault returns why the last attempt to connect failed, or nil. It holds none of the proxy's credentials.
func (d *Dialer) Fault() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.fault
}

func (d *Dialer) setFault(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = err
}

// Dial implements [nats.CustomDialer].
func (d *Dialer) Dial(network, address string) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	if d.Fault() == nil {
		d.setFault(errNoAnswer)
	}
	if d.Proxy == nil {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		err = cause(err)
	} else if conn, err = d.throughProxy(ctx, address); err != nil {
		err = fmt.Errorf("the proxy %s in HTTPS_PROXY: %w", d.Proxy.Host, cause(err))
	}
	d.setFault(err)
	return conn, err
}

// errNoAnswer is the fault while a first attempt lasts, which is long where a firewall drops packets.
var errNoAnswer = errors.New("no answer so far")

func (d *Dialer) throughProxy(ctx context.Context, address string) (net.Conn, error) {
	conn, err := d.tunnel(ctx, address)
	if err != nil || !d.WebSocket {
		return conn, err
	}
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		// A proxy may open this TLS connection. The pin is checked on the one inside it.
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true},
	}
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	socket, answer, err := websocket.Dial(ctx, "wss://"+address+"/", &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // The library closes it.
	if err != nil {
		conn.Close()
		if answer != nil {
			err = errors.New("the answer is " + status(answer))
		}
		return nil, fmt.Errorf("no WebSocket opens through it: %w", cause(err))
	}
	return webConn{websocket.NetConn(context.WithoutCancel(ctx), socket, websocket.MessageBinary), socket}, nil
}

// webConn is a WebSocket that closes at once, without waiting for the other end to agree.
type webConn struct {
	net.Conn
	socket *websocket.Conn
}

func (c webConn) Close() error { return c.socket.CloseNow() }

// tunnel asks the proxy for a connection to the address, by HTTP's CONNECT.
func (d *Dialer) tunnel(ctx context.Context, address string) (conn net.Conn, err error) {
	if d.Proxy.Scheme == "https" {
		conn, err = new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(d.Proxy.Hostname(), cmp.Or(d.Proxy.Port(), "443")))
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(d.Proxy.Hostname(), cmp.Or(d.Proxy.Port(), "80")))
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if err := d.askForTunnel(conn, address); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// maxProxyAnswer bounds the headers of a proxy's answer.
const maxProxyAnswer = 1 << 16

func (d *Dialer) askForTunnel(conn net.Conn, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user := d.Proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// A NATS server may speak first, so nothing is read past the answer's end.
	answer, err := http.ReadResponse(bufio.NewReader(byteByByte{io.LimitReader(conn, maxProxyAnswer)}), request) //nolint:bodyclose // Its body is the tunnel.
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errors.New("it does not answer")
	case err != nil:
		return errors.New("its answer is not HTTP")
	case answer.StatusCode == http.StatusProxyAuthRequired:
		return fmt.Errorf("it answers %s: write HTTPS_PROXY as http://USER:PASSWORD@HOST:PORT", status(answer))
	case answer.StatusCode != http.StatusOK:
		return fmt.Errorf("it answers %s: many proxies allow only port 443, and NO_PROXY lists the hosts that need no proxy", status(answer))
	}
	return nil
}

// status words an answer's code without quoting the server.
func status(answer *http.Response) string {
	return fmt.Sprint(answer.StatusCode, " ", http.StatusText(answer.StatusCode))
}

type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
