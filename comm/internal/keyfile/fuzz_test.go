package keyfile

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
)

// FuzzParseFile checks that whatever passes for an invite is of its kind and version, and as it was written.
func FuzzParseFile(f *testing.F) {
	type invite struct {
		Name   string
		Secret []byte
		Terms  json.RawMessage
	}
	path := filepath.Join(f.TempDir(), "north.invite")
	if err := Write(path, "invite", invite{"north", []byte("secret"), json.RawMessage(`{"label":"y"}`)}); err != nil {
		f.Fatal(err)
	}
	f.Add(must(os.ReadFile(path)))
	f.Fuzz(func(t *testing.T, text []byte) {
		if parseFile(text, "invite", new(invite)) != nil {
			return
		}
		var got file
		if err := json.Unmarshal(text, &got); err != nil {
			t.Fatal(err)
		}
		var compact bytes.Buffer
		if json.Compact(&compact, got.Body) != nil || got.Kind != "invite" || got.Version != fileVersion || crc32.ChecksumIEEE(compact.Bytes()) != got.Checksum {
			t.Errorf("%q was accepted", text)
		}
	})
}
