package site

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/keyfile"
	"github.com/laconic-ml/laconic/comm/internal/link"
	"github.com/laconic-ml/laconic/comm/internal/mask"
	"github.com/laconic-ml/laconic/comm/internal/party"
	"github.com/laconic-ml/laconic/internal/cursor"
)

// server is a site's side of the protocol.
type server struct {
	Options
	links    *links
	take     func(Call) (comm.Member, error)
	minSites int
	party    party.Party
	// coordinator names the other end, with what is known of why it cannot be reached.
	coordinator func() string

	// call is the last that was taken up. It names these sites, and member was made for it.
	call   []byte
	sites  []string
	member comm.Member

	// These describe the current connection.
	called bool
	job    []byte
	worker comm.Worker
	rank   int
	seed   uint64
	masked bool
	end    comm.Replier
	epoch  uint64

	ending *comm.Ending
	// active is when the last event came, and shown is whom the user was last told of.
	active time.Duration
	shown  string
}

// told wraps a failure that came from the coordinator, which need not hear it back.
type told struct{ error }

func (t told) Unwrap() error { return t.error }

// private wraps a failure whose text may quote the site's rows or paths, and so stays here.
type private struct {
	error
	// public, if not empty, is what the coordinator is told.
	public string
}

func (p private) Unwrap() error { return p.error }

func newServer(o Options, l *links, take func(Call) (comm.Member, error), keys *mask.Keyring) *server {
	o = o.withDefaults()
	s := &server{Options: o, links: l, take: take}
	s.party = party.Party{Keys: keys, Unmasked: o.Unmasked, Notice: o.Notice, Approve: s.approve}
	return s
}

// approve checks that the sites which really mask are enough, and are those that the call named.
func (s *server) approve(roster comm.Roster) error {
	if err := checkCompany(len(roster.Names), s.minSites); err != nil {
		return err
	}
	if !slices.Equal(roster.Names, s.sites) {
		return Refusal("the roster of keys has other sites than the job was announced with")
	}
	if s.Roster == nil {
		return nil
	}
	return s.Roster(roster)
}

func (s *server) run(ctx context.Context) (comm.Ending, error) {
	defer s.show("")
	s.links.flush()
	for {
		done, err := s.step(ctx)
		if err == nil && !done {
			err = s.links.wait(ctx)
		}
		if err == nil && !done {
			continue
		}
		if s.report(ctx, err) {
			s.links.settle(ctx)
		}
		s.links.flush()
		if s.ending != nil {
			return *s.ending, nil
		}
		return comm.Ending{}, err
	}
}

// report tells the coordinator why the site gives up, if there is a failure that it does not know of.
func (s *server) report(ctx context.Context, err error) (sent bool) {
	if _, known := errors.AsType[told](err); err == nil || known || ctx.Err() != nil {
		return false
	}
	reason := err.Error()
	if p, ok := errors.AsType[private](err); ok {
		reason = cmp.Or(p.public, "it has failed, and its own output says why")
	}
	s.send("failure", failure(reason))
	return true
}

// send is the only way out of a site.
func (s *server) send(kind string, m message) {
	s.Leaving(kind, len(m.body))
	s.links.send(0, m)
}

func (s *server) sendCard() error {
	card, err := s.party.Keys.NewCard()
	if err == nil {
		s.send("keys", message{kind: kindCard, body: card})
	}
	return err
}

// step handles the events that have come, and reports whether the job is over.
func (s *server) step(ctx context.Context) (done bool, err error) {
	for peer, e, err := s.links.next(); peer >= 0; peer, e, err = s.links.next() {
		if errors.Is(err, link.ErrReplaced) {
			return false, told{lasting{errors.New("another process has joined with this invite; each site needs its own")}}
		}
		if err != nil {
			return false, lasting{fmt.Errorf("%s: %w", s.coordinator(), err)}
		}
		s.show("")
		if done, err = s.handle(ctx, e); done || err != nil {
			return done, err
		}
		s.active = s.links.now()
	}
	switch silence := s.links.silence(0); {
	case s.ending != nil && silence >= min(linger, s.Deadline):
		return true, nil
	case silence >= s.Deadline:
		return false, told{fmt.Errorf("%w %v for %s", ErrSilent, s.Deadline, s.coordinator())}
	case silence >= absence || s.active == 0 && silence >= time.Second:
		s.show(s.coordinator())
	case s.links.now()-s.active >= absence/2:
		s.show("the other sites")
	}
	return false, nil
}

func (s *server) show(who string) {
	if who != s.shown {
		s.shown = who
		s.Waiting(who)
	}
}

func (s *server) handle(ctx context.Context, e link.Event) (done bool, err error) {
	if e.Connected {
		s.called, s.job, s.worker, s.end = false, nil, nil, nil
		return false, nil
	}
	m, err := decodeMessage(e.Message)
	switch {
	case err != nil:
		return false, err
	case m.kind == kindFailure:
		return false, told{errors.New(m.reason())}
	case m.kind == kindBye && s.ending == nil:
		return false, told{errors.New("the coordinator has ended without delivering the model: run everyone's commands again")}
	case m.kind == kindBye:
		return true, nil
	case m.kind == kindCall && s.ending != nil && !bytes.Equal(m.body, s.call):
		return true, nil // The coordinator has gone on to the next job.
	case m.kind == kindCall && !s.called:
		return false, s.answerCall(m.body)
	case (m.kind == kindJob || m.kind == kindUnmaskedJob) && s.called && s.job == nil && m.a < keyfile.MaxMembers:
		return false, s.takeJob(m)
	case m.kind == kindRoster && s.job != nil:
		return false, s.beginEpoch(m)
	case m.kind == kindRequest && s.end != nil && m.a == s.epoch:
		return false, s.answer(ctx, m)
	case (m.kind == kindResult || m.kind == kindAbridged) && s.job != nil && m.a <= math.MaxInt32 && m.b <= math.MaxInt64:
		return false, s.takeResult(m)
	}
	return false, unexpected(m)
}

// takeResult stores the result, or asks for the whole of one that it cannot complete.
func (s *server) takeResult(m message) error {
	end := comm.Ending{Job: s.job, Result: m.body, Traffic: comm.Traffic{Rounds: int(m.a), Bytes: int64(m.b)}}
	if m.kind == kindAbridged {
		if end.Result = complete(s.member, m.body); end.Result == nil {
			s.send("request for the model", message{kind: kindLacking})
			return nil
		}
	}
	if err := s.Keep(end); err != nil {
		return private{error: err}
	}
	s.ending = &end
	s.send("receipt", message{kind: kindKept})
	return nil
}

// answerCall sends the site's keys and offer. A call that is repeated after a restart keeps its member.
func (s *server) answerCall(body []byte) error {
	if s.member == nil || !bytes.Equal(body, s.call) {
		call, err := decodeCall(body)
		if err == nil {
			err = checkCompany(len(call.Sites), s.minSites)
		}
		if err != nil {
			return err
		}
		s.member, err = s.take(call)
		if refusal, ok := errors.AsType[Refusal](err); ok {
			return private{err, refusal.Error()}
		} else if err != nil {
			return private{error: err}
		}
		s.sites = call.Sites
	}
	s.call, s.called = body, true
	if err := s.sendCard(); err != nil {
		return err
	}
	s.send("offer", message{kind: kindOffer, body: s.member.Offer()})
	return nil
}

func (s *server) takeJob(m message) (err error) {
	s.job, s.rank, s.seed, s.masked, s.ending = m.body, int(m.a), m.b, m.kind == kindJob, nil
	if err := s.party.Accept(s.member, s.job, s.masked); err != nil {
		return err
	}
	if s.worker, err = s.member.Worker(s.job, s.rank); err != nil {
		return private{error: err}
	}
	return nil
}

// beginEpoch uses up the site's card, and sends the next.
func (s *server) beginEpoch(roster message) error {
	// The call says how the rows are read, and the seed how requests are decoded and replies rotated.
	terms := append(cursor.AppendField(binary.AppendUvarint(nil, s.seed), s.call), s.job...)
	masks, err := s.party.Agree(roster.body, s.rank, terms, s.masked)
	if err != nil {
		return private{err, party.Public(err)}
	}
	if s.epoch = roster.a; s.masked {
		s.end = comm.NewMaskedWorker(s.worker, masks, s.seed)
	} else {
		s.end = comm.NewWorkerEnd(s.worker, s.rank, 0, s.seed)
	}
	return s.sendCard()
}

func (s *server) answer(ctx context.Context, request message) error {
	if err := s.end.Serve(ctx, request.body); err != nil {
		return err
	}
	reply, err := s.end.Reply(nil)
	if err != nil {
		return err
	}
	kind := "sums"
	if s.masked {
		kind = "masked sums"
	}
	s.send(kind, message{kind: kindReply, a: s.epoch, body: reply})
	return nil
}
