package mask

import (
	"crypto/ecdh"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/comm/internal/keyfile"
	"github.com/laconic-ml/laconic/internal/atomicfile"
)

// Keyring holds a member's lasting key for one study, and those of the others as it first saw them.
type Keyring struct {
	study, name string
	identity    ed25519.PrivateKey
	// exchange is the key for the next epoch. It is never stored.
	exchange *ecdh.PrivateKey
	// pins maps a name to its key, in hexadecimal. It is kept in pinsPath, unless that is empty.
	pins     map[string]string
	pinsPath string
}

// NewKeyring returns a keyring with a new key, which is stored nowhere.
func NewKeyring(study, name string) (*Keyring, error) {
	_, identity, err := ed25519.GenerateKey(nil)
	return &Keyring{study: study, name: name, identity: identity, pins: map[string]string{}}, err
}

const identityKind = "member's signing key"

type identityFile struct {
	Seed []byte `json:"seed"`
}

// OpenKeyring reads NAME-STUDY.key and NAME-STUDY.pins in a folder, and makes the key if there is none.
func OpenKeyring(folder, study, name string) (*Keyring, error) {
	k, err := NewKeyring(study, name)
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return nil, err
	}
	stem := filepath.Join(folder, name+"-"+study)
	var saved identityFile
	switch err := keyfile.Read(stem+".key", identityKind, &saved); {
	case errors.Is(err, fs.ErrNotExist):
		if err := keyfile.Write(stem+".key", identityKind, identityFile{k.identity.Seed()}); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, err
	case len(saved.Seed) != ed25519.SeedSize:
		return nil, fmt.Errorf("%s.key holds no key", stem)
	default:
		k.identity = ed25519.NewKeyFromSeed(saved.Seed)
	}
	k.pinsPath = stem + ".pins"
	return k, k.readPins()
}

func (k *Keyring) public() []byte { return k.identity[ed25519.SeedSize:] }

func (k *Keyring) readPins() error {
	text, err := os.ReadFile(k.pinsPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if k.pins, err = parsePins(string(text)); err != nil {
		return fmt.Errorf("%s, %w", k.pinsPath, err)
	}
	return nil
}

// parsePins reads a line for each member: its name and its key. People may delete lines, in any editor.
func parsePins(text string) (map[string]string, error) {
	pins := map[string]string{}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		switch fields := strings.Fields(line); {
		case len(fields) == 0:
		case len(fields) != 2 || len(fields[1]) != hex.EncodedLen(ed25519.PublicKeySize):
			return nil, fmt.Errorf("line %d: not a name and a key: restore the line, or delete it and compare the roster's code again", i+1)
		default:
			pins[fields[0]] = fields[1]
		}
	}
	return pins, nil
}

// ChangedKeyError reports a member whose lasting key is not the one that was pinned.
type ChangedKeyError struct {
	// Name is that member's, and Pins the file that pins its key.
	Name, Pins string
}

func (e *ChangedKeyError) Error() string {
	return fmt.Sprintf("the signing key of %s has changed, so someone may be posing as %[1]s to remove the masks. "+
		"If %[1]s has lost its key file, delete its line in %s, start again, and compare the roster's code by telephone", e.Name, e.Pins)
}

// StoreError reports that new pins could not be saved.
type StoreError struct{ Err error }

func (e *StoreError) Error() string { return "cannot store the others' keys: " + e.Err.Error() }
func (e *StoreError) Unwrap() error { return e.Err }

// pin refuses a roster with a bad or repeated name or a changed key, and otherwise remembers its new members.
func (k *Keyring) pin(cards []Card) error {
	names := make([]string, len(cards))
	pins := maps.Clone(k.pins)
	for i, c := range cards {
		names[i] = c.Name
		key := hex.EncodeToString(c.Identity)
		pinned, ok := pins[c.Name]
		if ok && pinned != key && c.Name != k.name {
			return &ChangedKeyError{c.Name, k.pinsPath}
		}
		cards[i].New = !ok && c.Name != k.name && len(k.pins) > 0
		pins[c.Name] = key
	}
	if err := keyfile.CheckNames(names); err != nil {
		return fmt.Errorf("%w: %w", errRoster, err)
	}
	if delete(pins, k.name); len(pins) > len(k.pins) && k.pinsPath != "" {
		var text []byte
		for _, name := range slices.Sorted(maps.Keys(pins)) {
			text = fmt.Appendf(text, "%s %s\n", name, pins[name])
		}
		if err := atomicfile.WriteSecret(k.pinsPath, text); err != nil {
			return &StoreError{err}
		}
	}
	k.pins = pins
	return nil
}
