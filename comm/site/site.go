// Package site is the engine for organisations that cannot pool their rows. A [Coordinator] holds no
// rows and leads; each [Site] dials out to it, through NATS, with the keys in its [Invite].
//
// The coordinator opens every connection with its [Call], and the site answers with a card of keys and its
// offer, or refuses. Once all have answered, the coordinator sends
// the job and the roster of all cards, then requests, and at last the result. Replies are masked, so the
// coordinator learns only their sum. A site that restarts repeats its offer, and a new epoch begins, with
// a new roster: a site always has the card for the next one waiting at the coordinator.
// The protocol sees only [link.Conn] events and ticks, so that tests can run it without a network.
package site

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/cursor"
)

// Options holds what coordinators and sites have in common.
type Options struct {
	// Deadline is the longest wait for a site, or a site's for a silent coordinator.
	// The default is DefaultDeadline.
	Deadline time.Duration
	// Keep, if set, stores the ending before the other side is told that all is done.
	Keep func(comm.Ending) error
	// Waiting, if set, is told who is awaited once a wait has lasted a second, and "" when it ends.
	Waiting func(who string)
	// Notice, if set, is told of arrivals and restarts.
	Notice func(string)
	// Unmasked, at a coordinator, asks for replies without masks. At a site it consents to that, and to
	// jobs that cannot be masked.
	Unmasked bool
	// Roster, if set at a site, is shown who takes part before each epoch's first reply, and may refuse.
	// The coordinator is told its error.
	Roster func(comm.Roster) error
	// Leaving, if set at a site, is told the kind and the size of each message before it is sent. The kinds
	// are "keys", "offer", "masked sums", "sums", "request for the model", "receipt" and "failure".
	Leaving func(kind string, bytes int)
}

// DefaultDeadline is the default of Options.Deadline.
const DefaultDeadline = 10 * time.Minute

const (
	// absence is the silence after which the other end counts as gone, not busy.
	absence = 5 * time.Second
	// linger is how long a site that has the model stays for a silent coordinator, which needs every
	// site again if it restarts.
	linger = time.Minute
)

func (o Options) withDefaults() Options {
	if o.Deadline <= 0 {
		o.Deadline = DefaultDeadline
	}
	if o.Keep == nil {
		o.Keep = func(comm.Ending) error { return nil }
	}
	if o.Waiting == nil {
		o.Waiting = func(string) {}
	}
	if o.Notice == nil {
		o.Notice = func(string) {}
	}
	if o.Leaving == nil {
		o.Leaving = func(string, int) {}
	}
	return o
}

// The kinds of message, with their two numbers and their bodies.
const (
	kindOffer       = iota + 1 // the offer
	kindJob                    // rank and seed; the job
	kindRequest                // epoch; a frame
	kindReply                  // epoch; a frame
	kindResult                 // rounds and bytes; the result
	kindKept                   // the site has stored the result
	kindBye                    // so have all the others
	kindFailure                // why the sender gives up, or refuses this site
	kindCard                   // the site's keys for the next epoch
	kindRoster                 // epoch; every site's card
	kindUnmaskedJob            // as kindJob, for a job whose replies have no masks
	kindCall                   // the call, as JSON
	kindAbridged               // as kindResult, but the result's SHA-256, and the part that a site cannot expect
	kindLacking                // the site cannot complete that, and needs the whole
)

type message struct {
	kind byte
	a, b uint64
	body []byte
}

func (m message) encode() []byte {
	out := append(make([]byte, 0, 1+2*binary.MaxVarintLen64+len(m.body)), m.kind)
	return append(binary.AppendUvarint(binary.AppendUvarint(out, m.a), m.b), m.body...)
}

func decodeMessage(b []byte) (m message, err error) {
	if len(b) == 0 {
		return m, fmt.Errorf("%w: it is empty", comm.ErrMalformed)
	}
	c := cursor.Cursor{Rest: b[1:]}
	m.kind, m.a, m.b = b[0], c.Uvarint(), c.Uvarint()
	if c.Err != nil {
		return m, fmt.Errorf("%w: %w", comm.ErrMalformed, c.Err)
	}
	m.body = c.Rest
	return m, nil
}

func unexpected(m message) error {
	return fmt.Errorf("%w: one of kind %d is out of place", comm.ErrMalformed, m.kind)
}

func failure(reason string) message { return message{kind: kindFailure, body: []byte(reason)} }

// reason returns a failure's text, made safe to print.
func (m message) reason() string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, string(m.body[:min(len(m.body), 2000)]))
}
