package site

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/link"
	"github.com/laconic-ml/laconic/comm/internal/mask"
	"github.com/laconic-ml/laconic/comm/internal/party"
)

// leader is the coordinator's side of the protocol, and the method's group.
type leader struct {
	Options
	links    *links
	seed     uint64
	call     []byte
	threads  int
	features int
	sites    []remote

	job    []byte
	masked bool
	result *message
	// An epoch has one of these two ends.
	root       *comm.RootEnd
	maskedRoot *comm.MaskedRoot
	epoch      uint64
	rounds     int
	// broken is set once a round has failed. restarted is set when a
	// site has lost its streams. cancelled is set once a context has ended a wait.
	broken, restarted, cancelled bool
}

// remote is what the coordinator knows of one site.
type remote struct {
	name string
	// offer is dropped once the job is decided; its digest tells whether the site's data has changed.
	offer  []byte
	digest [sha256.Size]byte
	seen   bool
	// identity is the signing key that the other sites have been given for it.
	identity []byte

	// These describe the current connection.
	offered, asked, lacked, kept bool
	reply                        []byte
	// card holds its keys for the next epoch, and signer is that card's signing key.
	card, signer []byte
}

// absent reports whether the site cannot begin an epoch.
func (s *remote) absent() bool { return !s.offered || s.card == nil }

func (s *remote) blame(err error) error { return fmt.Errorf("site %s: %w", s.name, err) }

func (l *leader) run(ctx context.Context, m comm.Member) (comm.Ending, error) {
	end, err := l.lead(ctx, m)
	last := message{kind: kindBye}
	if err != nil {
		last = failure("the coordinator has stopped: " + err.Error())
	}
	for k := range l.sites {
		l.links.send(k, last)
	}
	l.links.settle(ctx)
	l.links.flush()
	return end, err
}

func (l *leader) lead(ctx context.Context, m comm.Member) (comm.Ending, error) {
	if err := l.agree(ctx, m); err != nil {
		return comm.Ending{}, err
	}
	l.startEpoch()
	result, err := m.Lead(ctx, l.job, l)
	end := comm.Ending{Job: l.job, Result: result, Traffic: l.Traffic(), Leader: true}
	if err != nil {
		return end, err
	}
	end.Traffic.Rounds += 2 // the agreement and the result
	first := message{kind: kindResult, body: result}
	if short := abridge(m, result); short != nil && l.masked { // Without masks, a site may lack some features.
		first = message{kind: kindAbridged, body: short}
	}
	end.Traffic.Bytes += int64(len(l.sites) * len(first.body))
	if err := l.Keep(end); err != nil {
		return comm.Ending{}, err
	}
	first.a, first.b = uint64(end.Traffic.Rounds), uint64(end.Traffic.Bytes)
	l.result = &message{kindResult, first.a, first.b, result}
	l.deliver(ctx, first)
	return end, nil
}

func (l *leader) agree(ctx context.Context, m comm.Member) error {
	if err := l.await(ctx, func(k int) bool { return l.sites[k].absent() }); err != nil {
		return err
	}
	var merged []byte
	for k := range l.sites {
		s := &l.sites[k]
		var err error
		if merged, err = m.Merge(merged, s.offer); err != nil {
			return s.blame(err)
		}
		s.offer = nil
	}
	job, err := m.Decide(merged, len(l.sites))
	if err != nil {
		return err
	}
	l.job, l.masked = job, party.Masked(m, job, l.Unmasked)
	for k := range l.sites {
		l.brief(k)
	}
	return nil
}

// brief sends a site the job, and the result if there is one.
func (l *leader) brief(k int) {
	job := message{kindJob, uint64(k), l.seed, l.job}
	if !l.masked {
		job.kind = kindUnmaskedJob
	}
	l.links.send(k, job)
	if l.result != nil {
		l.links.send(k, *l.result)
	}
}

// deliver gives every site the result, starting with this form of it. The run has succeeded even if one never
// takes it, and a run that was cut short does not wait for sites that are gone.
func (l *leader) deliver(ctx context.Context, first message) {
	for k := range l.sites {
		if l.sites[k].offered {
			l.links.send(k, first)
		}
	}
	pending := func(k int) bool { return !l.sites[k].kept && (!l.cancelled || l.links.silence(k) < absence) }
	var err error
	if !l.cancelled {
		err = l.await(ctx, pending)
	}
	if l.cancelled {
		l.Deadline = min(l.Deadline, linger)
		err = l.await(context.WithoutCancel(ctx), pending)
	}
	if who := l.describe(func(k int) bool { return !l.sites[k].kept }); who != "" {
		if who += " may lack the model: run everyone's commands again to deliver it"; err != nil {
			who += " (" + err.Error() + ")"
		}
		l.Notice(who)
	}
}

// await handles events until no site is pending, or the deadline passes.
func (l *leader) await(ctx context.Context, pending func(k int) bool) error {
	start, shown := l.links.now(), ""
	defer func() {
		if shown != "" {
			l.Waiting("")
		}
	}()
	for {
		for k, e, err := l.links.next(); k >= 0; k, e, err = l.links.next() {
			if err == nil {
				err = l.handle(k, e)
			}
			if err != nil {
				return l.sites[k].blame(err)
			}
		}
		first := 0
		for first < len(l.sites) && !pending(first) {
			first++
		}
		if first == len(l.sites) {
			return nil
		}
		waited := l.links.now() - start
		if waited >= l.Deadline {
			return fmt.Errorf("gave up after waiting %v for %s", l.Deadline, l.describe(pending))
		}
		if waited >= time.Second {
			if who := l.describe(pending); who != shown {
				shown = who
				l.Waiting(who)
			}
		}
		if err := l.links.wait(ctx); err != nil {
			l.cancelled = true
			return fmt.Errorf("stopped while waiting for %s: %w", l.describe(pending), err)
		}
	}
}

// describe names the pending sites, and says which of them are not merely busy.
func (l *leader) describe(pending func(k int) bool) string {
	const most = 8
	var names []string
	count := 0
	for k := range l.sites {
		if !pending(k) {
			continue
		}
		switch count++; {
		case count > most:
		case !l.sites[k].seen:
			names = append(names, l.sites[k].name+" (not joined)")
		case l.links.silence(k) >= absence:
			names = append(names, l.sites[k].name+" (silent)")
		default:
			names = append(names, l.sites[k].name)
		}
	}
	switch {
	case count == 0:
		return ""
	case count == 1:
		return "site " + names[0]
	case count > most:
		names = append(names, fmt.Sprintf("%d more", count-most))
	}
	return "sites " + strings.Join(names, ", ")
}

func (l *leader) handle(k int, e link.Event) error {
	s := &l.sites[k]
	if e.Connected {
		s.offered, s.asked, s.lacked, s.kept, s.card = false, false, false, false, nil
		l.restarted = true
		l.links.send(k, message{kind: kindCall, body: l.call})
		return nil
	}
	m, err := decodeMessage(e.Message)
	switch {
	case err != nil:
		return err
	case m.kind == kindFailure && l.job != nil && !s.offered:
		l.Notice("site " + s.name + " cannot come back: " + m.reason()) // Its operator may yet put that right.
	case m.kind == kindFailure:
		return errors.New(m.reason())
	case m.kind == kindCard && s.card == nil:
		return s.takeCard(m.body)
	case m.kind == kindOffer && !s.offered && s.card != nil && len(m.body) > 0:
		l.admit(k, m)
	case m.kind == kindReply && m.a < l.epoch:
	case m.kind == kindReply && m.a == l.epoch && s.asked:
		s.asked, s.reply = false, m.body
	case m.kind == kindLacking && l.result != nil && !s.lacked:
		s.lacked = true
		l.links.send(k, *l.result)
	case m.kind == kindKept && l.result != nil:
		s.kept = true
	default:
		return unexpected(m)
	}
	return nil
}

func (s *remote) takeCard(card []byte) error {
	cards, err := mask.ParseRoster(card)
	if err != nil || len(cards) != 1 || cards[0].Name != s.name {
		return fmt.Errorf("%w: its keys cannot be read", comm.ErrMalformed)
	}
	s.card, s.signer = card, cards[0].Identity
	return nil
}

// admit takes a site's offer. Refusing one does not end the run, since its operator may yet put it right.
func (l *leader) admit(k int, m message) {
	s, digest := &l.sites[k], sha256.Sum256(m.body)
	refusal := ""
	switch {
	case l.job != nil && digest != s.digest:
		refusal = "it has come back with other data: join with the same files and options as before"
	case l.job != nil && !bytes.Equal(s.signer, s.identity):
		refusal = "it has come back with another signing key, which the other sites would refuse: " +
			"join with the same --state as before or, without one, with the model in the same folder"
	}
	if refusal != "" {
		refusal = "site " + s.name + " is refused: " + refusal
		l.Notice(refusal)
		l.links.send(k, failure(refusal))
		return
	}
	if s.seen {
		l.Notice("site " + s.name + " is back")
	} else {
		l.Notice("site " + s.name + " has joined")
	}
	s.offered, s.seen, s.digest, s.identity = true, true, digest, s.signer
	if l.job == nil {
		s.offer = m.body
	} else {
		l.brief(k)
	}
}
