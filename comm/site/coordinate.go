package site

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/keyfile"
	"github.com/laconic-ml/laconic/comm/internal/link"
	"github.com/laconic-ml/laconic/comm/internal/secure"
	"github.com/laconic-ml/laconic/internal/atomicfile"
)

// Config describes a coordinator.
type Config struct {
	// Sites names the sites, in the order of their ranks.
	Sites []string
	// State is the folder for keys and invites. A coordinator that starts again there honours its invites.
	State string
	// Terms says how the sites are to read their rows, and Purpose what the job is for. They reach the
	// sites in the [Call]. Terms goes into the invites too.
	Terms, Purpose json.RawMessage
	// Seed keys the codecs.
	Seed uint64

	// Listen is the embedded server's HOST:PORT, by default on loopback. Port 0 takes the port of the last
	// start, or at first any. Advertise is the HOST or HOST:PORT that sites dial, if that differs. If both
	// are empty, those of the last start hold.
	Listen, Advertise string

	// Server is the URL of an existing NATS server with TLS, to use instead. CA names a file of the
	// authorities to check it by, in place of the system's. Credentials names a NATS credentials or seed
	// file; without one, the server must know the keys in the state folder's [UsersFile].
	Server, CA, Credentials string
}

// UsersFile is written in the state folder for an existing server's operator.
const UsersFile = "nats-users.conf"

// Check refuses a configuration that cannot work.
func (c *Config) Check() error {
	switch {
	case c.Server != "" && c.Listen != "":
		return errors.New("a coordinator listens itself or uses an existing server, not both")
	case c.Server == "" && (c.CA != "" || c.Credentials != ""):
		return errors.New("credentials and authorities are for an existing server, and none is given")
	case c.Server != "":
		if _, err := c.serverAddress(); err != nil {
			return err
		}
	case c.Listen != "":
		if _, _, err := net.SplitHostPort(c.Listen); err != nil {
			return fmt.Errorf("cannot listen on %q: give HOST:PORT", c.Listen)
		}
	}
	return keyfile.CheckNames(c.Sites)
}

func (c *Config) serverAddress() (string, error) {
	u, err := url.Parse(c.Server)
	switch {
	case strings.Contains(c.Server, "@"):
		return "", errors.New("the server's URL holds a secret, which other users can see: use a credentials file")
	case err != nil || u.Scheme != "tls" && u.Scheme != "nats" || u.Hostname() == "":
		return "", errors.New("the server's URL must be tls://HOST:PORT")
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), strconv.Itoa(nats.DefaultPort))), nil
}

const stateKind = "coordinator's key file"

// state is what a coordinator keeps, so that its invites outlive it.
type state struct {
	Job  string `json:"job"`
	Port string `json:"port"`
	// Listen and Advertise are the last that were given.
	Listen      string              `json:"listen,omitempty"`
	Advertise   string              `json:"advertise,omitempty"`
	Certificate secure.Certificate  `json:"certificate"`
	Key         secure.Key          `json:"key"`
	Sites       map[string]siteKeys `json:"sites"`
}

// loadState reads the state, and makes whatever it lacks.
func loadState(path string, sites []string) (*state, error) {
	s := &state{Sites: map[string]siteKeys{}}
	err := keyfile.Read(path, stateKind, s)
	if errors.Is(err, fs.ErrNotExist) {
		s.Job = rand.Text()[:8]
		if s.Certificate, err = secure.NewCertificate(); err == nil {
			s.Key, err = secure.NewKey()
		}
	}
	for _, name := range sites {
		if _, ok := s.Sites[name]; !ok && err == nil {
			keys := siteKeys{Secret: make([]byte, secretSize)}
			rand.Read(keys.Secret)
			keys.Key, err = secure.NewKey()
			s.Sites[name] = keys
		}
	}
	for name, keys := range s.Sites {
		keys.Invited = cmp.Or(keys.Invited, len(s.Sites))
		s.Sites[name] = keys
	}
	return s, err
}

// Coordinator is the engine of the process that leads the sites.
type Coordinator struct {
	Options
	// Address is where the invites send the sites, and Invites lists their files.
	Address string
	Invites []string
	// Number says which of the study's jobs this is, in the [Call].
	Number int

	config  Config
	network *network
	server  *secure.Server
}

// Coordinate starts the server, or connects to it, and writes the invites. The caller must Close.
func Coordinate(config Config) (*Coordinator, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(config.State, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(config.State, "coordinator.keys")
	s, err := loadState(path, config.Sites)
	if err != nil {
		return nil, err
	}
	var routes []route
	var users []secure.User
	for _, name := range config.Sites {
		up, down := subjects(s.Job, name)
		r, err := newRoute(down, up, s.Sites[name].Secret)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		routes = append(routes, r)
		users = append(users, secure.User{Key: s.Sites[name].Key.Public, Publish: []string{up}, Subscribe: []string{down}})
	}
	c := &Coordinator{config: config, network: newNetwork(false, routes)}
	pin := s.Certificate.Pin
	if config.Server == "" {
		err = c.serve(s, users)
	}
	// The keys are stored before anyone, an existing server's operator included, is told of them.
	if err == nil {
		err = keyfile.Write(path, stateKind, s)
	}
	if err == nil && config.Server != "" {
		pin, err = c.connect(s, users)
	}
	if err == nil {
		err = c.invite(s, pin)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Coordinator) serve(s *state, users []secure.User) error {
	// The sites of a study keep dialing the address in their invites.
	if c.config.Listen == "" && c.config.Advertise == "" {
		c.config.Listen, c.config.Advertise = s.Listen, s.Advertise
	}
	s.Listen, s.Advertise = c.config.Listen, c.config.Advertise
	host, port, err := net.SplitHostPort(cmp.Or(c.config.Listen, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	if port == "0" {
		port = cmp.Or(s.Port, port)
	}
	if c.server, err = secure.Serve(net.JoinHostPort(host, port), s.Certificate, users); err != nil {
		return err
	}
	if _, s.Port, err = net.SplitHostPort(c.server.Addr()); err != nil {
		return err
	}
	if (host == "" || net.ParseIP(host).IsUnspecified()) && c.config.Advertise == "" {
		if host, err = os.Hostname(); err != nil {
			return err
		}
	}
	c.Address = c.advertised(host, s.Port)
	return c.network.start(c.server.Conn)
}

func (c *Coordinator) advertised(host, port string) string {
	if _, _, err := net.SplitHostPort(c.config.Advertise); err == nil {
		return c.config.Advertise
	}
	return net.JoinHostPort(cmp.Or(strings.Trim(c.config.Advertise, "[]"), host), port)
}

// connect checks an existing server by its authorities, and returns the pin that all use from then on.
func (c *Coordinator) connect(s *state, users []secure.User) (pin string, err error) {
	address, err := c.config.serverAddress()
	if err != nil {
		return "", err
	}
	up, down := subjects(s.Job, "*")
	list := filepath.Join(c.config.State, UsersFile)
	if err := writeUsers(list, append(users, secure.User{Key: s.Key.Public, Publish: []string{down}, Subscribe: []string{up}})); err != nil {
		return "", err
	}
	auth, err := login(c.config.Credentials, s.Key)
	if err != nil {
		return "", err
	}
	dialer := new(secure.Dialer)
	if dialer.Proxy, err = secure.ProxyFor(address); err != nil {
		return "", err
	}
	options := []nats.Option{auth, dialer.Option(), nats.RetryOnFailedConnect(false), nats.Secure(&tls.Config{MinVersion: tls.VersionTLS12})}
	if c.config.CA != "" {
		options = append(options, nats.RootCAs(c.config.CA))
	}
	probe, err := secure.Connect(address, options...)
	if errors.Is(err, nats.ErrAuthorization) {
		return "", fmt.Errorf("the NATS server at %s refused the login: give a credentials file, or add the users in %s to it", address, list)
	} else if err != nil {
		return "", fmt.Errorf("the NATS server at %s: %w", address, cmp.Or(dialer.Fault(), err))
	}
	defer probe.Close()
	handshake, err := probe.TLSConnectionState()
	if err != nil {
		return "", err
	}
	if limit := probe.MaxPayload(); limit < link.MaxPacket {
		return "", fmt.Errorf("the NATS server at %s has a max_payload of %d, and %d is needed", address, limit, link.MaxPacket)
	}
	pin = secure.Pin(handshake.PeerCertificates[0])
	conn, err := secure.Connect(address, append(c.network.watch(pin), auth, dialer.Option())...)
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(address) // serverAddress joined them
	c.Address = c.advertised(host, port)
	return pin, c.network.start(conn)
}

// writeUsers writes the public keys and their permissions as a NATS server's configuration.
func writeUsers(path string, users []secure.User) error {
	text := []byte("users = [\n")
	for _, u := range users {
		text = fmt.Appendf(text, "  {nkey: %s, permissions: {publish: %q, subscribe: %q}}\n", u.Key, u.Publish[0], u.Subscribe[0])
	}
	return atomicfile.WriteBytes(path, append(text, "]\n"...))
}

func (c *Coordinator) invite(s *state, pin string) error {
	for _, name := range c.config.Sites {
		path := filepath.Join(c.config.State, name+".invite")
		if err := keyfile.Write(path, inviteKind, invitation{
			Name: name, Address: c.Address, Shared: c.server == nil, Pin: pin,
			Job: s.Job, siteKeys: s.Sites[name], Terms: c.config.Terms,
		}); err != nil {
			return err
		}
		c.Invites = append(c.Invites, path)
	}
	return nil
}

// Run implements [comm.Engine], once.
func (c *Coordinator) Run(ctx context.Context, m comm.Member) (comm.Ending, error) {
	call, err := json.Marshal(Call{c.Number, c.config.Sites, c.config.Terms, c.config.Purpose, c.Unmasked})
	if err != nil {
		return comm.Ending{}, err
	}
	l := leader{Options: c.withDefaults(), links: c.network.links, seed: c.config.Seed, call: call, threads: runtime.GOMAXPROCS(0)}
	for _, name := range c.config.Sites {
		l.sites = append(l.sites, remote{name: name})
	}
	return l.run(ctx, m)
}

// Close stops the server.
func (c *Coordinator) Close() {
	c.network.close()
	if c.server != nil {
		c.server.Close()
	}
}
