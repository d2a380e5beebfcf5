package checkpoint

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

type header struct {
	Problem map[string]string `json:"problem"`
}

// testdata/version1.checkpoint holds these.
var (
	savedHeader = header{map[string]string{"--loss": "hinge"}}
	savedValues = []float64{0, -1.5, math.Pi, 1e-300}
)

func TestVersion1(t *testing.T) {
	var h header
	values, err := Read("testdata/version1.checkpoint", &h)
	if err != nil || !slices.Equal(values, savedValues) || h.Problem["--loss"] != "hinge" {
		t.Fatal(values, h, err)
	}
	path := filepath.Join(t.TempDir(), "new", "model.checkpoint")
	if err := errors.Join(Prepare(path), Write(path, savedHeader, savedValues)); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(path)
	if want, _ := os.ReadFile("testdata/version1.checkpoint"); !slices.Equal(got, want) {
		t.Errorf("wrote %q, want %q", got, want)
	}
}

func TestEveryCutAndFlipIsRefused(t *testing.T) {
	content, err := os.ReadFile("testdata/version1.checkpoint")
	if err != nil {
		t.Fatal(err)
	}
	for i := range content {
		flipped := slices.Clone(content)
		flipped[i] ^= 3
		_, cut := parse(content[:i], new(header))
		_, err := parse(flipped, new(header))
		if cut == nil || err == nil || i == len(magic) && !strings.Contains(err.Error(), "version 2") {
			t.Errorf("at byte %d: %v, %v", i, cut, err)
		}
	}
}

func TestPrepareClearsOnlyOldUnfinishedFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	old := time.Now().Add(-time.Hour)
	if err := errors.Join(
		os.WriteFile(".laconic-old.tmp", nil, 0o600), os.Chtimes(".laconic-old.tmp", old, old),
		os.WriteFile("notes", nil, 0o600), os.Chtimes("notes", old, old),
		os.WriteFile(".laconic-new.tmp", nil, 0o600), Prepare("model.checkpoint"),
	); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob("*"); !slices.Equal(left, []string{".laconic-new.tmp", "notes"}) {
		t.Errorf("left %q", left)
	}
}

func FuzzParse(f *testing.F) {
	content, _ := os.ReadFile("testdata/version1.checkpoint")
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		if values, err := parse(content, new(header)); err == nil && 8*len(values) > len(content) {
			t.Fatalf("%d values from %d bytes", len(values), len(content))
		}
	})
}
