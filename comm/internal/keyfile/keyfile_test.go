package keyfile

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func TestFiles(t *testing.T) {
	type Key struct{ Seed string }
	path, key := filepath.Join(t.TempDir(), "a.invite"), Key{"SUCH-A-SECRET"}
	if err := Write(path, "site's invite", key); err != nil {
		t.Fatal(err)
	}
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("mode %o", mode)
	}
	text := string(must(os.ReadFile(path)))
	for changed, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"): "",
		text[:len(text)/2]:                                       "not all of one",
		strings.Replace(text, `"SU`, `"SV`, 1):                   "damaged",
		strings.Replace(text, `"version": 1`, `"version": 2`, 1): "version 2",
		strings.Replace(text, "site's", "peer's", 1):             "peer's invite",
	} {
		if err := os.WriteFile(path, []byte(changed), 0o600); err != nil {
			t.Fatal(err)
		}
		var got Key
		err := Read(path, "site's invite", &got)
		if want == "" && (err != nil || got != key) ||
			want != "" && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key.Seed[2:])) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCheckNames(t *testing.T) {
	if err := CheckNames([]string{"north", "St_Mary-2"}); err != nil {
		t.Error(err)
	}
	for _, names := range [][]string{nil, {""}, {"a.b"}, {"*"}, {">"}, {"../a"}, {"a b"}, {"-a"}, {"a", "A"}, {strings.Repeat("a", 64)}} {
		if CheckNames(names) == nil {
			t.Errorf("%q was accepted", names)
		}
	}
}
