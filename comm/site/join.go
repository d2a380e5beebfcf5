package site

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/nats-io/nats.go"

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
	// Study is the same in all invites from one state folder.
	Study string
	// Terms are those of the job that the invite was written with. Each [Call] brings its own.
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
	// Invited counts the sites that the study had when this one was invited. It is 0 if that is not known.
	Invited int `json:"invited,omitempty"`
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
	return &Invite{Name: v.Name, Address: v.Address, Study: v.Job, Terms: v.Terms, keys: v, folder: filepath.Dir(path)}, nil
}

// MinSites returns [DefaultMinSites], or 2 if the invite may have been issued for a study of two.
func (v *Invite) MinSites() int { return min(max(v.keys.Invited, 2), DefaultMinSites) }

// sameJSON ignores white space.
func sameJSON(a, b json.RawMessage) bool {
	first, err := json.Marshal(a)
	second, other := json.Marshal(b)
	return err == nil && other == nil && bytes.Equal(first, second)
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
	// MinSites is the fewest sites of a job that this one takes part in. The default is [Invite.MinSites].
	MinSites int
	// Stay waits on while the server refuses this site's key, as it does during a job of other sites.
	Stay bool
}

// Run implements [comm.Engine], for a member whose rows were read by the invite's terms.
func (s *Site) Run(ctx context.Context, m comm.Member) (comm.Ending, error) {
	return s.Serve(ctx, func(call Call) (comm.Member, error) {
		if !sameJSON(call.Terms, s.Invite.Terms) {
			// The coordinator goes on waiting, since the site may yet come with the right one.
			return nil, told{errors.New("this invite is out of date: use the one that the coordinator wrote last")}
		}
		return m, nil
	})
}

// Serve takes part in one job, with the member that take makes for its call. It waits for a coordinator that
// has not started, or that restarts. If that comes back with another job, take is called again.
func (s *Site) Serve(ctx context.Context, take func(Call) (comm.Member, error)) (comm.Ending, error) {
	v := &s.Invite.keys
	up, down := subjects(v.Job, v.Name)
	r, err := newRoute(up, down, v.Secret)
	if err != nil {
		return comm.Ending{}, lasting{err}
	}
	auth, err := login(s.Credentials, v.Key)
	if err != nil {
		return comm.Ending{}, lasting{err}
	}
	keys, err := mask.OpenKeyring(cmp.Or(s.State, s.Invite.folder), v.Job, v.Name)
	if err != nil {
		return comm.Ending{}, lasting{err}
	}
	n := newNetwork(true, []route{r})
	defer n.close()
	dialer := &secure.Dialer{WebSocket: !v.Shared}
	if dialer.Proxy, err = secure.ProxyFor(s.Invite.Address); err != nil {
		return comm.Ending{}, lasting{err}
	}
	options := append(n.watch(v.Pin), auth, dialer.Option())
	if !v.Shared {
		options = append(options, secure.Embedded)
	}
	if s.Stay {
		options = append(options, nats.IgnoreAuthErrorAbort())
	}
	conn, err := secure.Connect(s.Invite.Address, options...)
	if err == nil {
		err = n.start(conn)
	}
	if err != nil {
		return comm.Ending{}, lasting{err}
	}
	protocol := newServer(s.Options, n.links, take, keys)
	protocol.minSites = cmp.Or(s.MinSites, s.Invite.MinSites())
	protocol.coordinator = func() string {
		name := "the coordinator at " + s.Invite.Address
		if fault := dialer.Fault(); fault != nil && !conn.IsConnected() {
			name += " (" + fault.Error() + ")"
		}
		return name
	}
	return protocol.run(ctx)
}
