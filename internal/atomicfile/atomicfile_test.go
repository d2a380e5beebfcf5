package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestFailureKeepsTheEarlierFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "model")
	must(t, WriteBytes(path, []byte("old")))
	must(t, Check(path))
	must(t, Check(path+"2"))
	broken := errors.New("broken")
	err := Write(path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return broken
	})
	if !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	wantContent(t, path, "old")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestCheckNamesTheCause(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		dir:                                "is a folder",
		filepath.Join(dir, "absent", "in"): "does not exist",
		"":                                 "empty",
	} {
		if err := Check(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Check(%q) = %v, want %q", path, err, want)
		}
	}
}

func TestLinksAndPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and Unix permissions")
	}
	dir := t.TempDir()
	path, link := filepath.Join(dir, "model"), filepath.Join(dir, "link")
	wantMode := func(want os.FileMode) {
		t.Helper()
		if info, _ := os.Stat(path); info.Mode().Perm() != want {
			t.Errorf("mode %v, want %v", info.Mode(), want)
		}
	}
	must(t, os.Symlink("model", link))
	must(t, WriteBytes(link, []byte("first")))
	must(t, os.Chmod(path, 0o640))
	must(t, WriteBytes(link, []byte("second")))
	wantContent(t, path, "second")
	wantMode(0o640)
	must(t, WriteSecret(path, []byte("key")))
	wantMode(0o600)
}

func TestPipesAndDevices(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/fd and /dev/full")
	}
	r, w, err := os.Pipe()
	must(t, err)
	path := fmt.Sprintf("/dev/fd/%d", w.Fd())
	must(t, Check(path))
	must(t, WriteBytes(path, []byte("through")))
	must(t, w.Close())
	if got, _ := io.ReadAll(r); string(got) != "through" {
		t.Errorf("the pipe carried %q", got)
	}
	if err := WriteBytes("/dev/full", []byte("x")); err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Errorf("a full disk gave %v", err)
	}
}
