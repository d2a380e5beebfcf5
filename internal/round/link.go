package round

import (
	"context"
	"errors"
	"math"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/objective"
)

// link is a run's connection to its workers and to its caller.
type link struct {
	group comm.Group
	// cancelled ends when the caller's context does, and ctx a little later.
	cancelled, ctx context.Context
	progress       func(p objective.Progress, best func() []float64)

	// exchanges counts all that the workers have been asked to do.
	exchanges int
	// unreported says that the caller has not been told of the last round.
	unreported bool
	// closing suspends the limits, for the rounds that finish off a result.
	closing bool
}

func (l *link) interruption() Stop {
	if errors.Is(l.cancelled.Err(), context.DeadlineExceeded) {
		return maxTime
	}
	return interrupted
}

// exchange is one round with the workers. It returns a Stop in its place if a limit has been reached, once
// there is a model to stop with.
func (r *Run) exchange(request comm.Message) (comm.Message, error) {
	l, free := &r.link, r.Costs().Free
	// The report comes first, so that a caller who cancels on seeing it need not wait for another round.
	if !free || !l.closing { // where exchanges are free, a proof belongs to its model's round
		r.report()
	}
	if r.ledger.models > 0 && !l.closing {
		if l.cancelled.Err() != nil {
			return comm.Message{}, l.interruption()
		}
		if r.RoundsLeft() <= 0 {
			return comm.Message{}, MaxRounds
		}
	}
	if request.Op >= withSettings {
		r.unsent = false
	}
	l.exchanges++
	reply, err := l.group.Round(l.ctx, request)
	if !free && err == nil {
		l.unreported = true
	}
	return reply, err
}

// Closing calls finish with the job's limits suspended, so that a result is not left half made.
func (r *Run) Closing(finish func() error) error {
	was := r.link.closing
	r.link.closing = true
	defer func() { r.link.closing = was }()
	return finish()
}

// Rounds counts the exchanges so far or, where those are free, the models evaluated.
func (r *Run) Rounds() int {
	if r.Costs().Free {
		return r.ledger.models
	}
	return r.link.group.Traffic().Rounds
}

// minRoundsForProof is the least limit on rounds that leaves room to keep some back for a last proof.
const minRoundsForProof = 8

// RoundsLeft returns how many more rounds the method may take. Those of a last proof are kept back.
func (r *Run) RoundsLeft() int {
	if r.spec.MaxRounds == 0 {
		return math.MaxInt
	}
	left := r.spec.MaxRounds - r.Rounds()
	if !r.Costs().Free && r.spec.MaxRounds >= minRoundsForProof {
		left -= r.roundsToProve()
		if r.record().noisy {
			left--
		}
	}
	return left
}

// canSpare reports whether so many more exchanges fit within the job's limit.
func (r *Run) canSpare(rounds int) bool {
	return r.Costs().Free || r.spec.MaxRounds == 0 || r.Rounds()+rounds <= r.spec.MaxRounds
}

// report tells the caller of the last round, once all that it shows has been worked out.
func (r *Run) report() {
	if r.link.unreported && r.link.progress != nil {
		r.link.progress(r.progress(r.ledger.current), r.best)
	}
	r.link.unreported = false
}

// Unreported keeps the round just made out of the caller's progress reports. It is for rounds that only
// watch the workers, and that a simulated network does not count.
func (r *Run) Unreported() { r.link.unreported = false }

// Topology returns the links between the workers, if the engine has any.
func (r *Run) Topology() (comm.Topology, bool) {
	peers, ok := r.link.group.(comm.GossipGroup)
	if !ok {
		return comm.Topology{}, false
	}
	return peers.Topology(), true
}

// Gossip has the workers run their protocol among themselves for some rounds: see [comm.GossipGroup].
func (r *Run) Gossip(rounds int, fresh bool) error {
	if r.link.cancelled.Err() != nil {
		return r.link.interruption()
	}
	if rounds <= 0 {
		return MaxRounds
	}
	r.report()
	r.link.exchanges++
	err := r.link.group.(comm.GossipGroup).Gossip(r.link.ctx, rounds, fresh)
	r.link.unreported = true
	return err
}
