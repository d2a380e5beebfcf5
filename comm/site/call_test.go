package site

import (
	"errors"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic/comm"
)

func TestARefusalReachesTheCoordinatorAndAnErrorDoesNot(t *testing.T) {
	for want, reason := range map[string]error{
		"site a: refusing the job: not on a Sunday": Refusal("not on a Sunday"),
		"site a: it has failed":                     errors.New("the cell says Alice"),
	} {
		c := coordinate(t, Config{Sites: []string{"a", "absent"}})
		c.Number = 7
		ended := make(chan error)
		go func() {
			_, err := c.Run(t.Context(), conforming(hub))
			ended <- err
		}()
		_, err := siteOf(c.Invites[0]).Serve(t.Context(), func(call Call) (comm.Member, error) {
			if call.Number != 7 || len(call.Sites) != 2 {
				t.Errorf("the call is %+v", call)
			}
			return nil, reason
		})
		wantError(t, err, reason.Error())
		if err := <-ended; err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Alice") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASiteIsNotTrainedOnWithTooFewOthers(t *testing.T) {
	state := t.TempDir()
	first := must(Coordinate(Config{Sites: []string{"a", "b", "c", "d"}, State: state}))
	first.Close()
	c := coordinate(t, Config{Sites: []string{"a", "b"}, State: state})
	ended := make(chan error)
	go func() {
		_, err := c.Run(t.Context(), conforming(hub))
		ended <- err
	}()
	s := &Site{Invite: must(ReadInvite(c.Invites[0]))}
	s.Leaving = func(kind string, _ int) {
		if kind != "failure" {
			t.Errorf("the site sent its %s", kind)
		}
	}
	_, err := s.Run(t.Context(), conforming(0))
	wantError(t, err, "only with 3 sites in all, and the job has 2")
	wantError(t, <-ended, "site a: refusing the job", "--min-sites")
}

func TestARosterThatIsShorterThanTheCallIsRefused(t *testing.T) {
	s := newServer(Options{}, nil, nil, nil)
	s.minSites = 3
	wantError(t, s.approve(comm.Roster{Names: []string{"a"}}), "the job has 1")
}

func TestARosterWithOtherSitesThanTheCallIsRefused(t *testing.T) {
	s := newServer(Options{}, nil, nil, nil)
	s.sites = []string{"a", "b", "c"}
	wantError(t, s.approve(comm.Roster{Names: []string{"a", "b", "x"}}), "other sites than the job was announced with")
}

func FuzzCall(f *testing.F) {
	f.Add([]byte(`{"number": 2, "sites": ["a", "b"], "terms": {"label": "y"}}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		if call, err := decodeCall(b); err == nil && strings.ContainsAny(strings.Join(call.Sites, ""), "\x1b\n/") {
			t.Fatalf("%q are not safe names", call.Sites)
		}
	})
}

func TestALaterJobListensWhereTheInvitesSay(t *testing.T) {
	state := t.TempDir()
	first := must(Coordinate(Config{Sites: []string{"a"}, State: state, Listen: "127.0.0.1:0", Advertise: "localhost"}))
	first.Close()
	if later := coordinate(t, Config{Sites: []string{"a"}, State: state}); later.Address != first.Address {
		t.Errorf("the invites named %s, and now name %s", first.Address, later.Address)
	}
}
