package site

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"path/filepath"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/keyfile"
	"github.com/laconic-ml/laconic/comm/internal/mask"
	"github.com/laconic-ml/laconic/comm/internal/secure"
)

const inviteKind = "site's invite"

// Invite is all that a site needs to join. It is a secret.
type Invite struct {
	// Name is the site's, and Address the server's, as HOST:PORT.
	Name, Address string
	// Terms is what the coordinator wants a site to know before it reads its rows.
	Terms json.RawMessage

	keys invitation
	// folder holds the invite's file.
	folder string
}

// invitation is an invite's file.
type invitation struct {
	Name    string `json:"site"`
	Address string `json:"address"`
	// Shared says that the server is not the coordinator's own.
	Shared bool   `json:"shared_server,omitempty"`
	Pin    string `json:"pin"`
	Job    string `json:"job"`
	siteKeys
	Terms json.RawMessage `json:"terms,omitempty"`
}

// siteKeys lets one site into the server, and seals its packets.
type siteKeys struct {
	Key    secure.Key `json:"key"`
	Secret []byte     `json:"secret"`
}

// ReadInvite reads an invite that a [Coordinator] wrote.
func ReadInvite(path string) (*Invite, error) {
	var v invitation
	if err := keyfile.Read(path, inviteKind, &v); err != nil {
		return nil, err
	}
	for _, name := range []string{v.Name, v.Job} {
		if err := keyfile.CheckNames([]string{name}); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return &Invite{Name: v.Name, Address: v.Address, Terms: v.Terms, keys: v, folder: filepath.Dir(path)}, nil
}

// checksum identifies terms, whatever their white space.
func checksum(terms json.RawMessage) (uint64, error) {
	compact, err := json.Marshal(terms)
	return uint64(crc32.ChecksumIEEE(compact)), err
}

// Site is the engine of one site. It dials out, through the proxy in HTTPS_PROXY if there is one, and
// listens nowhere.
type Site struct {
	Options
	Invite *Invite
	// Credentials names a NATS credentials or seed file to use in place of the invite's key, on a server
	// that is not the coordinator's own.
	Credentials string
	// State is the folder for the site's own signing key and its pins of the others'. It must be the same
	// each time that the site joins with this invite. The default is the invite's folder.
	State string
}

// Run implements [comm.Engine]. It waits for a coordinator that has not started, or that restarts.
func (s *Site) Run(ctx context.Context, m comm.Member) (comm.Ending, error) {
	v := &s.Invite.keys
	up, down := subjects(v.Job, v.Name)
	r, err := newRoute(up, down, v.Secret)
	if err != nil {
		return comm.Ending{}, err
	}
	terms, err := checksum(v.Terms)
	if err != nil {
		return comm.Ending{}, err
	}
	auth, err := login(s.Credentials, v.Key)
	if err != nil {
		return comm.Ending{}, err
	}
	keys, err := mask.OpenKeyring(cmp.Or(s.State, s.Invite.folder), v.Job, v.Name)
	if err != nil {
		return comm.Ending{}, err
	}
	n := newNetwork(true, []route{r})
	defer n.close()
	dialer := &secure.Dialer{WebSocket: !v.Shared}
	if dialer.Proxy, err = secure.ProxyFor(s.Invite.Address); err != nil {
		return comm.Ending{}, err
	}
	options := append(n.watch(v.Pin), auth, dialer.Option())
	if !v.Shared {
		options = append(options, secure.Embedded)
	}
	conn, err := secure.Connect(s.Invite.Address, options...)
	if err == nil {
		err = n.start(conn)
	}
	if err != nil {
		return comm.Ending{}, err
	}
	protocol := newServer(s.Options, n.links, m, keys)
	protocol.terms = terms
	protocol.coordinator = func() string {
		name := "the coordinator at " + s.Invite.Address
		if fault := dialer.Fault(); fault != nil && !conn.IsConnected() {
			name += " (" + fault.Error() + ")"
		}
		return name
	}
	return protocol.run(ctx)
}
