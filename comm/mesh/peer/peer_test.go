package peer

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/conformance"
	"github.com/laconic-ml/laconic/comm/internal/secure"
	"github.com/laconic-ml/laconic/comm/mesh"
)

var names = []string{"ada", "bo", "cy", "di"}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// newGroup returns engines on loopback, each of which sends to those so many places further on.
func newGroup(t *testing.T, hops ...int) []*Engine {
	dir := t.TempDir()
	paths, err := Init(dir, names, []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	group := make([]*Engine, len(paths))
	for i, path := range paths {
		invite, err := ReadInvite(path)
		if err != nil {
			t.Fatal(err)
		}
		group[i] = &Engine{Invite: invite, Listen: freeAddress(t), SendTo: map[string]string{}, State: dir, Deadline: time.Minute, tick: 5 * time.Millisecond}
	}
	for i, e := range group {
		for _, hop := range hops {
			to := group[(i+hop)%len(group)]
			e.SendTo[to.Invite.Name] = to.Listen
		}
	}
	return group
}

// together runs f for each engine at once, and returns their errors.
func together(t *testing.T, group []*Engine, f func(ctx context.Context, id int, e *Engine) error) []error {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	errs := make([]error, len(group))
	var all sync.WaitGroup
	for id, e := range group {
		all.Go(func() { errs[id] = f(ctx, id, e) })
	}
	all.Wait()
	return errs
}

func member(id int) conformance.Member { return conformance.Member{Rank: id, AllFeatures: true} }

func conform(ctx context.Context, id int, e *Engine) error {
	ending, err := e.Run(ctx, member(id))
	if err != nil {
		return err
	}
	return conformance.Check(ending, len(names))
}

func TestOneWayRingConforms(t *testing.T) {
	if err := errors.Join(together(t, newGroup(t, 1), conform)...); err != nil {
		t.Error(err)
	}
}

func TestPeersWithSeedsOfTheirOwnConform(t *testing.T) {
	group := newGroup(t, 1)
	for id, e := range group {
		e.Seed = uint64(id)
	}
	if err := errors.Join(together(t, group, conform)...); err != nil {
		t.Error(err)
	}
}

// quitter leaves as soon as it is given the job.
type quitter struct {
	conformance.Member
	quit context.CancelFunc
}

func (q quitter) Worker(job []byte, rank int) (comm.Worker, error) {
	q.quit()
	return q.Member.Worker(job, rank)
}

func TestEveryPeerRestarts(t *testing.T) {
	errs := together(t, newGroup(t, 1, 2), func(ctx context.Context, id int, e *Engine) error {
		short, quit := context.WithCancel(ctx)
		defer quit()
		if _, err := e.Run(short, quitter{member(id), quit}); !errors.Is(err, context.Canceled) {
			return errors.Join(errors.New("it did not stop"), err)
		}
		return conform(ctx, id, e)
	})
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
}

func TestStrangerIsRefusedAndTheMissingAreNamed(t *testing.T) {
	group := newGroup(t, 1, 2, 3)
	group[2].Invite = newGroup(t)[2].Invite // cy's name and address, but another group's keys
	errs := together(t, group, func(ctx context.Context, id int, e *Engine) error {
		e.Deadline = 2 * time.Second
		return conform(ctx, id, e)
	})
	for id, err := range errs {
		want := []int{2}
		if id == 2 {
			want = []int{0, 1, 3}
		}
		if missing := new(mesh.Missing); !errors.As(err, &missing) || !slices.Equal(missing.Unheard, want) {
			t.Errorf("%s: got %v, want peers %v missing", names[id], err, want)
		}
	}
	if text := errs[0].Error(); !strings.Contains(text, "nothing from cy reaches ada") || !strings.Contains(text, "is not cy's in this group") {
		t.Errorf("ada says: %s", text)
	}
}

func TestLinksCarryDataOneWayUnderOwnNames(t *testing.T) {
	group, arrivals := newGroup(t), make(chan arrival, 8)
	ada, bo := group[0].Invite, group[1].Invite
	server, err := listen(t.Context(), "127.0.0.1:0", ada, arrivals)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if conn, err := secure.Dial(server.Addr(), ada.Certificate.Pin, newGroup(t)[1].Invite.Key, nats.RetryOnFailedConnect(false)); err == nil {
		conn.Close()
		t.Error("a key of another group was let in")
	}
	conn, err := secure.Dial(server.Addr(), ada.Certificate.Pin, bo.Key, nats.RetryOnFailedConnect(false))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	echo, err := conn.SubscribeSync("link.>")
	err = errors.Join(err, conn.Publish("link.cy.2", []byte("\x01as cy")), conn.Publish("link.bo.2", []byte("\x01as bo")),
		conn.Publish("link.bo.3", nil), conn.Flush())
	if err != nil {
		t.Fatal(err)
	}
	if a := <-arrivals; a.from != 1 || string(a.packet) != "as bo" {
		t.Errorf("the first arrival is %+v, want bo's own", a)
	}
	if a := <-arrivals; a.err == nil || !strings.Contains(a.err.Error(), `peer bo speaks version "3"`) {
		t.Errorf("another version gives %v", a.err)
	}
	if n, _, _ := echo.Pending(); n > 0 {
		t.Error("a neighbour can read from the server")
	}
}

type disagreeing struct{ conformance.Member }

func (disagreeing) Merge(_, _ []byte) ([]byte, error) { return nil, errors.New("other columns") }

func TestOnePeersErrorEndsTheRunForAll(t *testing.T) {
	for id, err := range together(t, newGroup(t, 1), func(ctx context.Context, id int, e *Engine) error {
		_, err := e.Run(ctx, disagreeing{member(id)})
		return err
	}) {
		if err == nil || err.Error() != "other columns" {
			t.Errorf("%s: got %v", names[id], err)
		}
	}
}

type quoting struct{ conformance.Member }

func (q quoting) Worker(job []byte, rank int) (comm.Worker, error) {
	if rank == 2 {
		return nil, errors.New("line 7 holds a secret")
	}
	return q.Member.Worker(job, rank)
}

func TestAnErrorThatMayQuoteRowsStaysAtItsPeer(t *testing.T) {
	for id, err := range together(t, newGroup(t, 1), func(ctx context.Context, id int, e *Engine) error {
		_, err := e.Run(ctx, quoting{member(id)})
		return err
	}) {
		if err == nil || strings.Contains(err.Error(), "secret") != (id == 2) || id != 2 && !strings.HasPrefix(err.Error(), "peer cy: ") {
			t.Errorf("%s: got %v", names[id], err)
		}
	}
}

// unmaskable has a job that cannot be masked, if it has a reason.
type unmaskable struct {
	conformance.Member
	reason string
}

func (u unmaskable) WhyUnmasked([]byte) string { return u.reason }
func (unmaskable) SetMasked(bool)              {}

func TestPeersMaskUnlessAllConsent(t *testing.T) {
	for _, c := range []struct {
		reason     string
		consenting int
		masked     bool
		refusal    string
	}{
		{"", 3, true, ""},
		{"", 4, false, ""},
		{"its codec", 4, false, ""},
		{"its codec", 3, false, "peer di: refusing to send sums without masks, which would show this member's own (its codec)"},
	} {
		rosters := make([]comm.Roster, len(names))
		for id, err := range together(t, newGroup(t, 1), func(ctx context.Context, id int, e *Engine) error {
			e.Unmasked, e.Roster = id < c.consenting, func(r comm.Roster) error {
				rosters[id] = r
				return nil
			}
			_, err := e.Run(ctx, unmaskable{member(id), c.reason})
			return err
		}) {
			if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("%+v: %s got %v", c, names[id], err)
			}
			if r := rosters[id]; c.refusal == "" && (err != nil || r.Masked != c.masked || r.Code != rosters[0].Code || !slices.Equal(r.Names, names)) {
				t.Errorf("%+v: %s saw %+v, and got %v", c, names[id], r, err)
			}
		}
	}
}

func TestPeersRefuseAChangedKey(t *testing.T) {
	group := newGroup(t, 1)
	if err := errors.Join(together(t, group, conform)...); err != nil {
		t.Fatal(err)
	}
	group[2].State = t.TempDir()
	for id, err := range together(t, group, conform) {
		if err == nil || !strings.Contains(err.Error(), "signing key of cy") || (id == 2 && strings.Contains(err.Error(), group[0].State)) {
			t.Errorf("%s: got %v", names[id], err)
		}
	}
}

func TestPeerKilledWhileTheResultSpreads(t *testing.T) {
	group := newGroup(t, 1, 2)
	var kept []byte
	group[1].Keep = func(comm.Ending) (err error) {
		kept, err = os.ReadFile(group[1].savedPath())
		return err
	}
	if err := errors.Join(together(t, group, conform)...); err != nil || kept == nil {
		t.Fatalf("saved %d bytes; error %v", len(kept), err)
	}
	// The others have left, counting on what bo had saved.
	for rank, wantErr := range []bool{true, false} {
		if err := os.WriteFile(group[1].savedPath(), kept, 0o600); err != nil {
			t.Fatal(err)
		}
		group[1].tick, group[1].Deadline = time.Millisecond, 50*time.Millisecond
		if err := conform(t.Context(), rank, group[1]); (err != nil) != wantErr {
			t.Errorf("with the rows of peer %d: %v", rank, err)
		}
	}
}

func TestInvites(t *testing.T) {
	dir := t.TempDir()
	paths, err := Init(dir, names, []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	bo, _ := ReadInvite(paths[1])
	text, _ := os.ReadFile(paths[0])
	if info, _ := os.Stat(paths[0]); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 || bytes.Contains(text, []byte(bo.Key.Seed)) {
		t.Error("an invite is open to others, or holds another's secret")
	}
	if _, err := Init(dir, []string{"eve", "ada"}, nil); err == nil || !strings.Contains(err.Error(), "ada.invite exists") {
		t.Errorf("a second group in the folder gives %v", err)
	}
}
