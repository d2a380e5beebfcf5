package mesh

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/mask"
	"github.com/laconic-ml/laconic/comm/internal/party"
	"github.com/laconic-ml/laconic/internal/cursor"
)

// A request's first byte says what is asked.
const (
	askRound  = iota // a frame of package comm
	askOffers        // each reply lists the subtree's offers, each as a rank, a consent to go unmasked, a card and an offer
	askJob           // 1 if it is masked or else 0, the seed, a field with the roster, and the job
	askGossip        // the varints rounds and fresh
)

var errMalformed = errors.New("a malformed message arrived: run the same release of laconic at every peer")

// Trainer is the part of a [comm.Member] that a job needs once it is agreed.
type Trainer interface {
	Worker(job []byte, rank int) (comm.Worker, error)
	Lead(ctx context.Context, job []byte, g comm.Group) (result []byte, err error)
}

// Host is the real process around a session.
type Host interface {
	// Sent returns the bytes that this peer has sent.
	Sent() int64
	// Gossip runs rounds first to last of a protocol that began in round start of the view.
	Gossip(ctx context.Context, place Place, protocol comm.Peer, start, first, last uint64) error
	// Name names a peer.
	Name(peer int) string
}

// Session is the [Program] that makes the relay an engine. In each view the peers agree on the job,
// and then the meeting point leads it as the root of a [comm.Group] whose workers are all the peers.
// A view is an epoch: its streams start from nothing, and its leader from the last model that it holds.
type Session struct {
	// Private is this peer's failure to take up the job. It may quote rows, so the others are not told it.
	Private error

	ctx     context.Context
	trainer Trainer
	seed    uint64
	// A real peer has a member and a host. A simulated one has a network, and needs no agreement.
	member  comm.Member
	host    Host
	party   *party.Party
	network *Network

	place   Place
	job     []byte
	digests []byte // of the offers that led to it, at the meeting point
	worker  comm.Worker
	end     comm.Replier
	// card is this peer's for the view, and masks is nil unless the view's replies are masked.
	card    []byte
	masks   *mask.Masks
	asked   int // what the last request was, or -1
	traffic comm.Traffic
	// The workers' protocol began in round start, and gossiped counts the view's rounds.
	start, gossiped uint64

	leader *leader
}

// NewSession returns the program of a real peer. The context bounds its work as the leader.
func NewSession(ctx context.Context, m comm.Member, host Host, p *party.Party, seed uint64) *Session {
	return &Session{ctx: ctx, trainer: m, member: m, host: host, party: p, seed: seed}
}

// Begin implements [Program].
func (s *Session) Begin(place Place) {
	s.Close()
	s.place, s.end, s.masks, s.asked, s.gossiped = place, nil, nil, -1, 0
	if s.member != nil {
		s.worker = nil // A real peer answers nothing until it has accepted the view's job and roster.
	}
}

// Close stops the method, if this peer is leading.
func (s *Session) Close() {
	if s.leader != nil {
		s.leader.cancel()
		s.leader.stop()
		s.leader = nil
	}
}

// Serve implements [Program].
func (s *Session) Serve(ctx context.Context, request []byte) error {
	return s.blame(s.serve(ctx, request))
}

func (s *Session) serve(ctx context.Context, request []byte) (err error) {
	if len(request) == 0 {
		return errMalformed
	}
	s.traffic.Rounds++
	switch s.asked, request = int(request[0]), request[1:]; {
	case s.asked == askOffers && s.member != nil:
		s.card, err = s.party.Keys.NewCard()
		return err
	case s.asked == askJob && s.member != nil:
		return s.takeJob(request)
	case s.asked == askGossip && s.host != nil && s.masks == nil:
		return s.gossip(ctx, request)
	case s.asked != askRound || s.worker == nil:
		return errMalformed
	}
	if s.end == nil && s.masks != nil {
		s.end = comm.NewMaskedWorker(s.worker, s.masks, s.seed)
	} else if s.end == nil {
		// The meeting point's children report to its root end, which saves encoding their sum again.
		children := len(s.place.Children)
		if s.place.Root {
			children = 0
		}
		s.end = comm.NewWorkerEnd(s.worker, s.place.ID, children, s.seed)
	}
	return s.end.Serve(ctx, request)
}

func (s *Session) gossip(ctx context.Context, request []byte) error {
	c := cursor.Cursor{Rest: request}
	rounds, fresh := c.Below(math.MaxInt32), c.Below(2) == 1
	worker, ok := s.worker.(comm.Gossiper)
	if c.Err != nil || !ok || worker.Peer() == nil {
		return errMalformed
	}
	first := s.gossiped + 1
	if fresh {
		s.start = first
	}
	s.gossiped += rounds
	s.traffic.Rounds += int(rounds)
	before := s.host.Sent()
	err := s.host.Gossip(ctx, s.place, worker.Peer(), s.start, first, s.gossiped)
	s.leaving("own vectors, to its neighbours", int(s.host.Sent()-before))
	return err
}

// blame says where an error arose, since every peer will report it.
func (s *Session) blame(err error) error {
	if err == nil || s.host == nil {
		return err
	}
	return fmt.Errorf("peer %s: %w", s.host.Name(s.place.ID), err)
}

// meter takes from each reply the bytes that its subtree has sent, which real peers put first.
func (s *Session) meter(children [][]byte) error {
	if s.host == nil {
		return nil
	}
	s.traffic.Bytes = s.host.Sent()
	for i, reply := range children {
		c := cursor.Cursor{Rest: reply}
		if s.traffic.Bytes += int64(c.Below(1 << 56)); c.Err != nil {
			return errMalformed
		}
		children[i] = c.Rest
	}
	return nil
}

// Reply implements [Program].
func (s *Session) Reply(children [][]byte) ([]byte, error) {
	if err := s.meter(children); err != nil {
		return nil, s.blame(err)
	}
	var reply []byte
	if s.host != nil {
		reply = binary.AppendUvarint(reply, uint64(s.traffic.Bytes))
	}
	switch s.asked {
	case askOffers:
		return s.appendOffers(reply, children), nil
	case askRound:
		frame, err := s.sums(children)
		return append(reply, frame...), s.blame(err)
	}
	return reply, nil
}

// sums adds this peer's reply to its children's.
func (s *Session) sums(children [][]byte) ([]byte, error) {
	frame, err := s.end.Reply(children)
	if s.masks != nil {
		s.leaving("masked sums", len(frame))
	} else {
		s.leaving("sums", len(frame))
	}
	return frame, err
}

func (s *Session) leaving(kind string, bytes int) {
	if s.party != nil && s.party.Leaving != nil {
		s.party.Leaving(kind, bytes)
	}
}

// Lead implements [Program]. A real run's result is read by [ParseEnding].
func (s *Session) Lead(children [][]byte) (payload []byte, last bool, err error) {
	if err := s.meter(children); err != nil {
		return nil, false, s.blame(err)
	}
	switch {
	case s.asked < 0 && s.member != nil:
		return []byte{askOffers}, false, nil
	case s.asked == askOffers:
		request, err := s.decide(s.appendOffers(nil, children))
		return request, false, err
	case s.leader == nil:
		s.leader = newLeader(s)
	}
	l := s.leader
	l.children = children
	if request, ok := l.next(); ok {
		return request, false, nil
	}
	if l.err != nil || s.host == nil {
		return l.result, true, l.err
	}
	payload = binary.AppendUvarint(binary.AppendUvarint(nil, uint64(s.traffic.Rounds)), uint64(s.traffic.Bytes))
	return append(cursor.AppendField(cursor.AppendField(payload, s.digests), s.job), l.result...), true, nil
}

const digestSize = 8

func digest(offer []byte) []byte {
	sum := sha256.Sum256(offer)
	return sum[:digestSize]
}

// ParseEnding reads the result of a run among real peers, which this peer must have joined with this offer.
func ParseEnding(result []byte, id int, offer []byte) (comm.Ending, error) {
	c := cursor.Cursor{Rest: result}
	traffic := comm.Traffic{Rounds: int(c.Below(math.MaxInt)), Bytes: int64(c.Below(math.MaxInt64))}
	digests, job := c.Field(), c.Field()
	if c.Err != nil {
		return comm.Ending{}, errMalformed
	}
	if !bytes.HasPrefix(digests[min(len(digests), id*digestSize):], digest(offer)) {
		return comm.Ending{}, errors.New("the group has finished a run in which this peer had other rows: start every peer again")
	}
	return comm.Ending{Job: job, Result: c.Rest, Traffic: traffic}, nil
}

// EncodeGossip wraps a packet of the workers' own protocol, to share a link with the relay.
func EncodeGossip(view uint32, round uint64, payload []byte) []byte {
	return encodeStep(kindGossip, view, round, payload)
}

// DecodeGossip unwraps a packet from [EncodeGossip], and reports false for any other.
func DecodeGossip(packet []byte) (view uint32, round uint64, payload []byte, ok bool) {
	p, ok := decodeStep(packet)
	return p.view, p.step, p.payload, ok && packet[0] == kindGossip
}
