package mesh

import (
	"context"
	"encoding/binary"
	"iter"

	"github.com/laconic-ml/laconic/comm"
)

// leader is the group that the method sees. The method is a plain loop, so it runs as a coroutine,
// which yields each request to the node and is resumed with the replies.
type leader struct {
	session  *Session
	end      *comm.RootEnd
	masked   *comm.MaskedRoot
	cancel   context.CancelFunc
	next     func() ([]byte, bool)
	stop     func()
	yield    func([]byte) bool
	children [][]byte
	result   []byte
	err      error
}

func newLeader(s *Session) *leader {
	l := &leader{session: s, end: comm.NewRootEnd(1+len(s.place.Children), s.seed), masked: comm.NewMaskedRoot(s.place.Peers, s.seed)}
	ctx, cancel := context.WithCancel(s.ctx)
	l.cancel = cancel
	l.next, l.stop = iter.Pull(func(yield func([]byte) bool) {
		l.yield = yield
		l.result, l.err = s.trainer.Lead(ctx, s.job, l)
	})
	return l
}

func (l *leader) Size() int { return l.session.place.Peers }

func (l *leader) Traffic() comm.Traffic {
	if l.session.network != nil {
		return l.session.network.Traffic()
	}
	return l.session.traffic
}

func (l *leader) ask(ctx context.Context, request []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !l.yield(request) {
		return context.Canceled
	}
	return nil
}

func (l *leader) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	if l.session.masks != nil {
		return l.masked.Round(request, func(frame []byte) ([][]byte, error) { return l.exchange(ctx, frame) })
	}
	frame, err := l.end.Broadcast(request)
	if err != nil {
		return comm.Message{}, err
	}
	replies, err := l.exchange(ctx, frame)
	if err != nil {
		return comm.Message{}, err
	}
	return l.end.Sum(replies)
}

// exchange returns the meeting point's own reply to a frame, and then its children's.
func (l *leader) exchange(ctx context.Context, frame []byte) ([][]byte, error) {
	if err := l.ask(ctx, append([]byte{askRound}, frame...)); err != nil {
		return nil, err
	}
	own, err := l.session.sums(nil)
	return append([][]byte{own}, l.children...), err
}

func (l *leader) Gossip(ctx context.Context, rounds int, fresh bool) error {
	request := append(binary.AppendUvarint([]byte{askGossip}, uint64(rounds)), 0)
	if fresh {
		request[len(request)-1] = 1
	}
	return l.ask(ctx, request)
}

func (l *leader) Topology() comm.Topology { return RealLinks }

// RealLinks describes the links of real peers, which lose packets when they break.
var RealLinks = comm.Topology{Window: 1, Fixed: true}
