package peer

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/laconic-ml/laconic/comm/internal/keyfile"
	"github.com/laconic-ml/laconic/comm/internal/secure"
	"github.com/laconic-ml/laconic/comm/mesh"
)

const inviteKind = "peer's invite"

// Invite lets one peer take part. It holds that peer's secrets and only the public half of the others'.
type Invite struct {
	// Name is this peer's.
	Name        string             `json:"name"`
	Certificate secure.Certificate `json:"certificate"`
	Key         secure.Key         `json:"key"`
	// Group lists every peer. A peer's position is its number.
	Group []Identity `json:"group"`
	// Terms says what the group trains. This package does not read it.
	Terms json.RawMessage `json:"terms"`
}

// Identity is what the others know of a peer: the pin of its server, and the key that it dials with.
type Identity struct {
	Name string `json:"name"`
	Pin  string `json:"pin"`
	Key  string `json:"key"`
}

// CheckNames refuses names that cannot be those of a group.
func CheckNames(names []string) error {
	if len(names) < 2 || len(names) > mesh.MaxPeers {
		return fmt.Errorf("a group has 2 to %d peers, not %d", mesh.MaxPeers, len(names))
	}
	return keyfile.CheckNames(names)
}

// Init creates a group, and writes each peer's invite as dir/NAME.invite. It returns their paths. It
// overwrites no invite, since that would lock out the peers that hold the others.
func Init(dir string, names []string, terms json.RawMessage) (paths []string, err error) {
	if err := CheckNames(names); err != nil {
		return nil, err
	}
	invites, group := make([]Invite, len(names)), make([]Identity, len(names))
	for i, name := range names {
		paths = append(paths, filepath.Join(dir, name+".invite"))
		if _, err := os.Lstat(paths[i]); err == nil {
			return nil, fmt.Errorf("%s exists: remove the old group's invites, or choose another folder", paths[i])
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		v := Invite{Name: name, Group: group, Terms: terms}
		if v.Certificate, err = secure.NewCertificate(); err != nil {
			return nil, err
		}
		if v.Key, err = secure.NewKey(); err != nil {
			return nil, err
		}
		invites[i], group[i] = v, Identity{Name: name, Pin: v.Certificate.Pin, Key: v.Key.Public}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for i, path := range paths {
		if err := keyfile.Write(path, inviteKind, invites[i]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// ReadInvite reads a file from [Init].
func ReadInvite(path string) (*Invite, error) {
	v := new(Invite)
	if err := keyfile.Read(path, inviteKind, v); err != nil {
		return nil, err
	}
	if err := CheckNames(v.Names()); err != nil || v.id(v.Name) < 0 {
		return nil, fmt.Errorf("%s: its list of peers is not valid: create the group again", path)
	}
	return v, nil
}

// Names lists the group's peers.
func (v *Invite) Names() []string {
	names := make([]string, len(v.Group))
	for i, member := range v.Group {
		names[i] = member.Name
	}
	return names
}

// GroupID tells this group from others with the same names.
func (v *Invite) GroupID() string {
	digest := sha256.New()
	for _, member := range v.Group {
		digest.Write([]byte(member.Pin))
	}
	return hex.EncodeToString(digest.Sum(nil)[:4])
}

// id returns a peer's number, or -1.
func (v *Invite) id(name string) int {
	return slices.IndexFunc(v.Group, func(member Identity) bool { return member.Name == name })
}
