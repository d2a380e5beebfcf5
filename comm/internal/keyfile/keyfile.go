// Package keyfile stores invites and keys, and checks the names of those who hold them.
package keyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/laconic-ml/laconic/internal/atomicfile"
)

const (
	fileVersion = 1
	maxFile     = 16 << 20
	maxName     = 63
	// MaxMembers is the most sites or peers in one job.
	MaxMembers = 10_000
)

// file is JSON, so that an invite survives being pasted into a message or a Kubernetes secret.
type file struct {
	Kind    string          `json:"laconic"`
	Version int             `json:"version"`
	Body    json.RawMessage `json:"body"`
	// Checksum is the CRC-32 of the body without its white space.
	Checksum uint32 `json:"checksum"`
}

// Write saves body, such as an invite, atomically and for its owner alone. The kind says in words what it is.
func Write(path, kind string, body any) error {
	compact, err := json.Marshal(body)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(file{kind, fileVersion, compact, crc32.ChecksumIEEE(compact)}, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteSecret(path, append(text, '\n'))
}

// Read reads into body what Write saved. Its errors never quote the file.
func Read(path, kind string, body any) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(f, maxFile), unicode.BOMOverride(transform.Nop)))
	if err == nil {
		err = parseFile(text, kind, body)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func parseFile(text []byte, kind string, body any) error {
	var f file
	if json.Unmarshal(text, &f) != nil || f.Kind == "" {
		return fmt.Errorf("not a %s, or not all of one: copy the file again, unchanged", kind)
	}
	if f.Kind != kind {
		return fmt.Errorf("a %.40q, where a %s is needed", f.Kind, kind)
	}
	if f.Version != fileVersion {
		return fmt.Errorf("a %s of version %d, but this release reads version %d: run the same release of laconic everywhere", kind, f.Version, fileVersion)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, f.Body) != nil || crc32.ChecksumIEEE(compact.Bytes()) != f.Checksum || json.Unmarshal(f.Body, body) != nil {
		return fmt.Errorf("the %s is damaged or was edited: copy the file again, unchanged", kind)
	}
	return nil
}

// CheckNames refuses names that are not safe in a NATS subject and as a file's name, or not distinct.
func CheckNames(names []string) error {
	if len(names) == 0 {
		return errors.New("no names are given")
	}
	if len(names) > MaxMembers {
		return fmt.Errorf("%d names are given, and the limit is %d", len(names), MaxMembers)
	}
	seen := map[string]bool{}
	for _, name := range names {
		if name == "" || len(name) > maxName || name[0] == '-' || strings.ContainsFunc(name, func(r rune) bool {
			return r != '-' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
		}) {
			return fmt.Errorf("%q cannot be a name: use up to %d of the letters a-z and A-Z, digits, _ and (not first) -", name, maxName)
		}
		// Some file systems ignore case.
		if seen[strings.ToLower(name)] {
			return fmt.Errorf("the name %q is given twice", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}
