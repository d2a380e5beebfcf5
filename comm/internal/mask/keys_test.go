package mask

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// group is the keyrings of members a, b and so on.
type group []*Keyring

func newGroup(folder string, members int) (g group) {
	for k := range members {
		g = append(g, must(OpenKeyring(folder, "study", string(rune('a'+k)))))
	}
	return g
}

func (g group) cards() (cards [][]byte) {
	for _, k := range g {
		cards = append(cards, must(k.NewCard()))
	}
	return cards
}

// agree starts an epoch, and returns each member's masks and the code that the first sees.
func (g group) agree(t *testing.T) (all []*Masks, code string) {
	t.Helper()
	roster := slices.Concat(g.cards()...)
	for rank, k := range g {
		masks, cards, err := k.Agree(roster, rank, []byte("job"))
		if err != nil || (rank > 0 && k.Code(cards) != code) {
			t.Fatal("the members disagree: ", err)
		}
		all, code = append(all, masks), k.Code(cards)
	}
	return all, code
}

var testRuns = []Run{{3000, 7}, {100, 83}, CheckRun}

func maskedZeros(m *Masks, request string) []byte {
	p := NewPacked(testRuns)
	if err := m.Apply(p, []byte(request)); err != nil {
		panic(err)
	}
	return p.Append(nil)
}

func shareOfOnes(b []byte) float64 {
	ones := 0
	for _, x := range b {
		ones += bits.OnesCount8(x)
	}
	return float64(ones) / float64(8*len(b))
}

func TestMasksCancelOnlyOverAllMembers(t *testing.T) {
	masks, _ := newGroup(t.TempDir(), 4).agree(t)
	var replies [][]byte
	for _, m := range masks {
		replies = append(replies, maskedZeros(m, "request"))
	}
	for subset := 1; subset < 16; subset++ {
		sum := NewPacked(testRuns)
		for k, reply := range replies {
			if subset>>k&1 == 1 {
				sum.Add(reply)
			}
		}
		ones, whole := shareOfOnes(sum.Append(nil)), subset == 15
		if (sum.Check() == nil) != whole || (whole && ones != 0) || (!whole && (ones < 0.48 || ones > 0.52)) {
			t.Errorf("members %04b: a share of %.3f of the bits is set", subset, ones)
		}
	}
}

func TestMasksAreNeverTheSameAndNeedTheSameRequests(t *testing.T) {
	g := newGroup(t.TempDir(), 2)
	first, _ := g.agree(t)
	second, _ := g.agree(t)
	seen := map[string]bool{}
	for _, m := range []*Masks{first[0], first[0], second[0], second[0]} {
		seen[string(maskedZeros(m, "request")[:16])] = true
	}
	if len(seen) != 4 {
		t.Error("a mask was used again for a repeated request, or in a new epoch")
	}
	masks, _ := g.agree(t)
	for _, request := range []string{"another", "request"} {
		sum := NewPacked(testRuns)
		sum.Add(maskedZeros(masks[0], "request"))
		if sum.Add(maskedZeros(masks[1], request)); sum.Check() == nil {
			t.Error("masks cancel although the members have been asked different things")
		}
	}
}

func TestFalseRostersAreRefused(t *testing.T) {
	g, strangers := newGroup(t.TempDir(), 3), newGroup(t.TempDir(), 3)
	g.agree(t)
	otherStudy := *g[1]
	otherStudy.study = "other"
	for i, c := range []struct {
		want   string
		change func(cards [][]byte)
	}{
		{"signing key of b has changed", func(cards [][]byte) { cards[1] = strangers.cards()[1] }},
		{"does not bear its signature", func(cards [][]byte) { copy(cards[1][32:64], strangers.cards()[1][32:]) }},
		{"does not bear its signature", func(cards [][]byte) { cards[1] = must(otherStudy.NewCard()) }},
		{"the key that a has just made", func(cards [][]byte) { cards[0], cards[1] = cards[1], cards[0] }},
		{"the key that a has just made", func([][]byte) { g.cards() }},
		{"given twice", func(cards [][]byte) { cards[2] = cards[1] }},
		{"malformed", func(cards [][]byte) { cards[2] = cards[2][:40] }},
	} {
		cards := g.cards()
		c.change(cards)
		if _, _, err := g[0].Agree(slices.Concat(cards...), 0, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
	roster := slices.Concat(g.cards()...)
	for use := range 2 {
		if _, _, err := g[0].Agree(roster, 0, nil); (err == nil) != (use == 0) {
			t.Errorf("use %d of one roster gave %v", use+1, err)
		}
	}
}

func TestKeysAndPinsLast(t *testing.T) {
	folder := t.TempDir()
	_, code := newGroup(folder, 3).agree(t)
	if _, again := newGroup(folder, 3).agree(t); again != code {
		t.Errorf("the code went from %s to %s", code, again)
	}
	key, pins := filepath.Join(folder, "b-study.key"), filepath.Join(folder, "a-study.pins")
	if mode := must(os.Stat(key)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the key has mode %o", mode)
	}
	if err := errors.Join(os.Remove(key), os.Remove(filepath.Join(folder, "c-study.pins"))); err != nil {
		t.Fatal(err)
	}
	g := newGroup(folder, 3)
	if _, _, err := g[0].Agree(slices.Concat(g.cards()...), 0, nil); err == nil || !strings.Contains(err.Error(), "delete its line in "+pins) {
		t.Fatalf("a new key for b gave %v", err)
	}
	_, rest, _ := strings.Cut(string(must(os.ReadFile(pins))), "\n")
	if err := os.WriteFile(pins, []byte("\ufeff"+strings.ReplaceAll(rest, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, changed := newGroup(folder, 3).agree(t); changed == code {
		t.Error("the code does not show the new key")
	}
}

// The files in testdata are of version 1, and must open in every later release.
func TestKeysOfVersion1(t *testing.T) {
	g := group{must(OpenKeyring("testdata", "OWHB24BJ", "north")), must(OpenKeyring("testdata", "OWHB24BJ", "south"))}
	if g[0].pins["south"] != fmt.Sprintf("%x", g[1].public()) {
		t.Fatal("north's pin is not south's key")
	}
	if _, code := g.agree(t); code != "H5SA7-3FUBK-QTWNW-4TTCQ" {
		t.Errorf("the code is %s", code)
	}
}

// FuzzRoster checks that a roster is accepted only if all its keys are as they were signed.
func FuzzRoster(f *testing.F) {
	a, b := must(NewKeyring("study", "a")), must(NewKeyring("study", "b"))
	own, other := must(a.NewCard()), must(b.NewCard())
	f.Add(other)
	f.Fuzz(func(t *testing.T, rest []byte) {
		k := *a
		k.pins = map[string]string{"b": fmt.Sprintf("%x", b.public())}
		_, cards, err := k.Agree(slices.Concat(own, rest), 0, nil)
		if err == nil && len(cards) > 1 && cards[1].Name == "b" && !bytes.HasPrefix(rest, other[:64]) {
			t.Errorf("%x was accepted", rest)
		}
	})
}

// FuzzPins checks that whatever is read from a file of pins stands in it.
func FuzzPins(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/north-OWHB24BJ.pins")))
	f.Fuzz(func(t *testing.T, text []byte) {
		pins, _ := parsePins(string(text))
		for name, key := range pins {
			if len(key) != 64 || !bytes.Contains(text, []byte(name)) || !bytes.Contains(text, []byte(key)) {
				t.Errorf("%q gave %q for %q", text, key, name)
			}
		}
	})
}
