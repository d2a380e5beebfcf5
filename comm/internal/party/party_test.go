package party

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/mask"
)

func TestEachNewRosterIsShownOnce(t *testing.T) {
	var said []string
	var keyrings []*mask.Keyring
	for _, name := range []string{"a", "b", "c"} {
		keys, err := mask.NewKeyring("study", name)
		if err != nil {
			t.Fatal(err)
		}
		keyrings = append(keyrings, keys)
	}
	p := Party{Keys: keyrings[0], Notice: func(text string) { said = append(said, text) }}
	for _, members := range []int{2, 2, 3} {
		var roster []byte
		for _, keys := range keyrings[:members] {
			card, err := keys.NewCard()
			if err != nil {
				t.Fatal(err)
			}
			roster = append(roster, card...)
		}
		if _, err := p.Agree(roster, 0, nil, true); err != nil {
			t.Fatal(err)
		}
	}
	const code = `; compare the roster code (\w{5}-){3}\w{5} with them by telephone`
	want := "^sums are masked among a, b" + code + "\nthe key of c is new here, and is now pinned\nsums are masked among a, b, c" + code + "$"
	if got := strings.Join(said, "\n"); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("it said:\n%s", got)
	}
}

func TestANewKeyIsAnnouncedEvenIfItsRosterIsRefused(t *testing.T) {
	own, _ := mask.NewKeyring("study", "a")
	var said []string
	p := Party{Keys: own, Notice: func(text string) { said = append(said, text) }}
	p.Approve = func(comm.Roster) error { return errors.New("too few") }
	for _, name := range []string{"b", "c"} {
		other, _ := mask.NewKeyring("study", name)
		first, _ := own.NewCard()
		second, _ := other.NewCard()
		if _, err := p.Agree(append(first, second...), 0, nil, true); err == nil || err.Error() != "too few" {
			t.Fatal(err)
		}
	}
	if len(said) != 1 || !strings.Contains(said[0], "the key of c is new") {
		t.Errorf("it said %q", said)
	}
}
