package site

import (
	"context"
	"errors"
	"slices"

	"github.com/laconic-ml/laconic/comm"
)

// This file makes the coordinator a [comm.Group].

// errRestarted ends a round in which a site has lost its streams.
var errRestarted = errors.New("a site has restarted")

// startEpoch uses up the sites' cards, which must all be here.
func (l *leader) startEpoch() {
	l.epoch++
	l.root, l.maskedRoot = comm.NewRootEnd(len(l.sites), l.seed), comm.NewMaskedRoot(len(l.sites), l.seed)
	l.root.Threads = l.threads
	l.Expect(l.features)
	l.broken, l.restarted = false, false
	roster := message{kind: kindRoster, a: l.epoch}
	for k := range l.sites {
		s := &l.sites[k]
		roster.body = append(roster.body, s.card...)
		s.asked, s.reply, s.card = false, nil, nil
	}
	for k := range l.sites {
		l.links.send(k, roster)
	}
}

func (l *leader) Expect(features int) {
	l.features, l.root.Features, l.maskedRoot.Features = features, features, features
}

func (l *leader) Size() int { return len(l.sites) }

func (l *leader) Traffic() comm.Traffic {
	return comm.Traffic{Rounds: l.rounds, Bytes: l.links.total()}
}

func (l *leader) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	if err := ctx.Err(); err != nil {
		l.cancelled = true
		return comm.Message{}, err
	}
	if !l.broken && !l.restarted {
		sum, err := l.round(ctx, request)
		if bad, ok := errors.AsType[*comm.ReplyError](err); ok {
			err = l.sites[bad.Child].blame(bad.Err)
		}
		if l.broken = err != nil; !errors.Is(err, errRestarted) {
			return sum, err
		}
	}
	if err := l.await(ctx, func(k int) bool { return l.sites[k].absent() }); err != nil {
		return comm.Message{}, err
	}
	l.startEpoch()
	return comm.Message{}, comm.ErrNewEpoch
}

func (l *leader) round(ctx context.Context, request comm.Message) (comm.Message, error) {
	if l.masked {
		return l.maskedRoot.Round(request, func(frame []byte) ([][]byte, error) {
			return l.exchange(ctx, slices.Repeat([][]byte{frame}, len(l.sites)))
		})
	}
	frames, err := l.root.Requests(request)
	if err != nil {
		return comm.Message{}, err
	}
	replies, err := l.exchange(ctx, frames)
	if err != nil {
		return comm.Message{}, err
	}
	return l.root.Sum(replies)
}

// exchange sends each site its request, and waits for every reply or for a restart.
func (l *leader) exchange(ctx context.Context, frames [][]byte) ([][]byte, error) {
	for k, frame := range frames {
		l.sites[k].asked = true
		l.links.send(k, message{kind: kindRequest, a: l.epoch, body: frame})
	}
	l.rounds++
	if err := l.await(ctx, func(k int) bool { return l.sites[k].asked && !l.restarted }); err != nil {
		return nil, err
	}
	if l.restarted {
		return nil, errRestarted
	}
	replies := make([][]byte, len(l.sites))
	for k := range l.sites {
		replies[k], l.sites[k].reply = l.sites[k].reply, nil
	}
	return replies, nil
}
