// Package peer is the engine for real peers. It drives the relay of package mesh with a clock and with
// one-way links, each a TLS connection to the NATS server inside a neighbour's process.
package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/mask"
	"github.com/laconic-ml/laconic/comm/internal/party"
	"github.com/laconic-ml/laconic/comm/internal/secure"
	"github.com/laconic-ml/laconic/comm/mesh"
	"github.com/laconic-ml/laconic/internal/checkpoint"
)

// DefaultDeadline is how long a peer waits for missing ones.
const DefaultDeadline = 10 * time.Minute

const defaultTick = 50 * time.Millisecond

// Engine is one peer. It is a [comm.Engine].
type Engine struct {
	Invite *Invite
	// Listen is the HOST:PORT that in-neighbours dial, and SendTo that of each out-neighbour, by name.
	Listen string
	SendTo map[string]string
	// State is a folder for the peer's own signing key and its pins of the others', and for the result
	// while it spreads. It must be the same each time that the peer runs with this invite.
	State string
	// Deadline bounds the time without a whole group. The default is [DefaultDeadline].
	Deadline time.Duration
	// Seed keys the codecs. All peers take that of the one that leads.
	Seed uint64
	// Status, if set, is told often what the peer is doing, and Notice of events worth a lasting line.
	Status, Notice func(string)
	// Keep, if set, stores the result for good. Until it has, running again gives the same result.
	Keep func(comm.Ending) error

	// Unmasked consents to sums without masks. A job goes without if it cannot be masked, which every peer
	// must then consent to, or if all consent.
	Unmasked bool
	// Roster, if set, is shown who takes part before each view's first sum, and may refuse.
	Roster func(comm.Roster) error
	// Leaving, if set, is told the kind and the size of each message that has a part of this peer's own.
	Leaving func(kind string, bytes int)

	tick time.Duration
}

// Check refuses addresses and neighbours that cannot be right.
func (e *Engine) Check() error {
	if len(e.SendTo) == 0 {
		return errors.New("a peer needs at least one neighbour to send to")
	}
	for _, name := range slices.Sorted(maps.Keys(e.SendTo)) {
		switch {
		case name == e.Invite.Name:
			return fmt.Errorf("%s cannot send to itself", name)
		case e.Invite.id(name) < 0:
			return fmt.Errorf("cannot send to %q: the group's peers are %s", name, strings.Join(e.Invite.Names(), ", "))
		case !isAddress(e.SendTo[name]):
			return fmt.Errorf("cannot send to %s at %q: give HOST:PORT", name, e.SendTo[name])
		}
	}
	if !isAddress(e.Listen) {
		return fmt.Errorf("cannot listen on %q: give HOST:PORT, or :PORT for every interface", e.Listen)
	}
	return nil
}

func isAddress(address string) bool {
	_, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && number > 0
}

// Run takes part in the job until every peer holds its result. Cancelling the context only takes this
// peer away: the others wait for it to come back. If the wait runs out, the error is a [*mesh.Missing].
func (e *Engine) Run(ctx context.Context, m comm.Member) (comm.Ending, error) {
	if err := e.Check(); err != nil {
		return comm.Ending{}, err
	}
	if err := checkpoint.Prepare(e.savedPath()); err != nil {
		return comm.Ending{}, err
	}
	keys, err := mask.OpenKeyring(cmp.Or(e.State, "."), e.Invite.GroupID(), e.Invite.Name)
	if err != nil {
		return comm.Ending{}, err
	}
	// The links outlive ctx by a moment, and the method must not take its end for the end of the job.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	r := &run{
		Engine: *e, links: map[int]*outLink{}, arrivals: make(chan arrival, 256),
		mail: mailbox{letters: map[int][]letter{}, arrived: make(chan struct{}, 1)},
	}
	r.Deadline, r.tick = cmp.Or(e.Deadline, DefaultDeadline), cmp.Or(e.tick, defaultTick)
	r.session = mesh.NewSession(life, m, r, &party.Party{Keys: keys, Unmasked: e.Unmasked, Notice: e.Notice, Approve: e.approve, Leaving: e.Leaving}, e.Seed)
	err = r.connect(life)
	if err == nil {
		err = r.loop(ctx, life)
	}
	if r.close(end); err != nil {
		return comm.Ending{}, err
	}
	result, _, err := r.node.Result()
	var ending comm.Ending
	if err = cmp.Or(r.session.Private, err); err == nil {
		ending, err = mesh.ParseEnding(result, r.node.ID, m.Offer())
		_, ending.Leader = r.node.Step()
	}
	if err == nil && e.Keep != nil {
		if err := e.Keep(ending); err != nil {
			return comm.Ending{}, err
		}
	}
	_ = os.Remove(e.savedPath()) // A failure leaves no file, and a stale one is checked before use.
	return ending, err
}

// approve refuses a roster that is not the whole group.
func (e *Engine) approve(roster comm.Roster) error {
	switch {
	case !slices.Equal(roster.Names, e.Invite.Names()):
		return errors.New("the roster of keys does not list the peers of the invite")
	case e.Roster != nil:
		return e.Roster(roster)
	}
	return nil
}

// run is one call of Run. One goroutine owns the node, and another does its tasks.
type run struct {
	Engine
	server   *secure.Server
	links    map[int]*outLink
	arrivals chan arrival
	mail     mailbox
	sent     atomic.Int64

	node    *mesh.Node
	session *mesh.Session
	task    *mesh.Task
	cancel  context.CancelFunc // the task's
	working sync.WaitGroup
	// waited is the time spent without a view since the last step, and awaited the notice last given of it.
	waited  time.Duration
	awaited string
	stored  bool
}

func (r *run) connect(ctx context.Context) (err error) {
	if r.server, err = listen(ctx, r.Listen, r.Invite, r.arrivals); err != nil {
		return err
	}
	for name, address := range r.SendTo {
		to := r.Invite.id(name)
		l, err := dial(ctx, address, r.Invite, to, &r.sent)
		if err != nil {
			return err
		}
		r.links[to] = l
	}
	r.node = mesh.NewNode(mesh.Config{
		ID: r.Invite.id(r.Invite.Name), Peers: len(r.Invite.Group), Incarnation: uint64(time.Now().UnixMilli()),
		Out: slices.Sorted(maps.Keys(r.links)), Reliable: true, Saved: r.saved(),
	})
	return nil
}

func (r *run) close(end context.CancelFunc) {
	end()
	r.working.Wait()
	r.session.Close()
	for _, l := range r.links {
		r.working.Go(func() { secure.Hangup(l.conn) })
	}
	if r.working.Wait(); r.server != nil {
		r.server.Close()
	}
}

// loop drives the node until it is done.
func (r *run) loop(ctx, life context.Context) error {
	ticker := time.NewTicker(r.tick)
	defer ticker.Stop()
	finished := make(chan struct{}, 1)
	for {
		select {
		case <-ctx.Done():
			if _, ok, _ := r.node.Result(); ok {
				return nil
			}
			return fmt.Errorf("stopped; the others will wait for %s to be started again: %w", r.Invite.Name, ctx.Err())
		case a := <-r.arrivals:
			if a.err != nil {
				return a.err
			}
			r.receive(a)
		case <-finished:
			r.cancel()
			r.node.Finish(r.task)
			r.task = nil
		case <-ticker.C:
			if done, err := r.onTick(); done || err != nil {
				return err
			}
		}
		if view, ok := r.node.View(); r.task != nil && (!ok || view != r.task.View()) {
			r.cancel()
		}
		if task := r.node.Next(); task != nil {
			var work context.Context
			work, r.cancel = context.WithCancel(life)
			r.task, r.waited = task, 0
			r.working.Go(func() {
				task.Do(work, r.session)
				finished <- struct{}{}
			})
		}
		if result, ok, failure := r.node.Result(); ok && failure == nil && !r.stored {
			if err := r.save(result); err != nil {
				return err
			}
			r.stored = true
		}
		r.node.Flush(r)
	}
}

func (r *run) receive(a arrival) {
	r.node.Heard(a.from)
	if view, round, payload, ok := mesh.DecodeGossip(a.packet); ok {
		r.node.WatchAll()
		r.mail.put(a.from, letter{view, round, payload})
	} else {
		r.node.Receive(a.from, a.packet)
	}
}

// onTick advances the node's clock, says what it is waiting for, and keeps the deadline.
func (r *run) onTick() (done bool, err error) {
	for to, l := range r.links {
		if l.reconnected.Swap(false) {
			r.node.Reconnected(to)
		}
	}
	r.node.Tick()
	if r.node.Overtaken() > 2 {
		return false, fmt.Errorf("another process is running as %s: each invite is for one peer", r.Invite.Name)
	}
	if _, ok, _ := r.node.Result(); ok {
		lacking := &mesh.Missing{Unheard: r.node.Unconfirmed(), Name: r.Name}
		r.tell(r.Status, "handing the result on to "+lacking.Who())
		if done = r.node.Done() || time.Duration(r.node.Idle())*r.tick > r.Deadline; done && len(lacking.Unheard) > 0 {
			r.tell(r.Notice, "no word that the result has reached "+lacking.Who())
		}
		return done, nil
	}
	missing := r.node.Missing()
	if missing == nil {
		if r.awaited != "" {
			r.tell(r.Notice, "all peers are here")
		}
		r.awaited = ""
		if step, leading := r.node.Step(); !leading {
			r.tell(r.Status, fmt.Sprintf("training among %d peers, step %d", r.node.Peers, step))
		}
		return false, nil
	}
	missing.Name = r.Name
	text := "waiting for " + missing.Who()
	r.tell(r.Status, text)
	if r.waited += r.tick; r.waited > r.Deadline && r.node.Saved == nil {
		return false, fmt.Errorf("gave up after waiting %v: %w%s", r.Deadline, missing, r.faults())
	}
	if r.waited > mesh.SilenceTicks/2*r.tick && text != r.awaited {
		r.awaited = text
		r.tell(r.Notice, text+r.faults())
	}
	return false, nil
}

func (r *run) tell(listener func(string), text string) {
	if listener != nil {
		listener(text)
	}
}

// faults lists the out-links that are down.
func (r *run) faults() (text string) {
	for _, to := range r.node.Out {
		if l := r.links[to]; !l.conn.IsConnected() {
			text += "; " + l.fault()
		}
	}
	return text
}

// Out and Send make a run the node's links.
func (r *run) Out() []int                 { return r.node.Out }
func (r *run) Send(to int, packet []byte) { r.links[to].send(packet) }

// Sent, Name and Gossip make it the session's host.
func (r *run) Sent() int64          { return r.sent.Load() }
func (r *run) Name(peer int) string { return r.Invite.Group[peer].Name }

// Gossip keeps the peers in step without a common clock: a round begins once every in-neighbour's
// packet of the last one is here, or is overdue. So all peers take the same steps, as fast as they can.
func (r *run) Gossip(ctx context.Context, place mesh.Place, protocol comm.Peer, start, first, last uint64) error {
	const overdueTicks = 20
	for round := first; round <= last; round++ {
		overdue := time.After(overdueTicks * r.tick)
		for waiting := round > start; waiting && !r.mail.has(place.In, place.View, round-1); {
			select {
			case <-r.mail.arrived:
			case <-overdue:
				waiting = false
			case <-ctx.Done():
				waiting = false
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, from := range place.In {
			for _, payload := range r.mail.take(from, place.View, start, round-1) {
				protocol.Receive(from, payload)
			}
		}
		protocol.Tick(gossipLinks{r, place, round})
	}
	return nil
}

// gossipLinks are the links of a view, in one round.
type gossipLinks struct {
	run   *run
	place mesh.Place
	round uint64
}

func (g gossipLinks) Out() []int { return g.place.Out }

func (g gossipLinks) Send(to int, packet []byte) {
	if l := g.run.links[to]; l != nil {
		l.send(mesh.EncodeGossip(g.place.View, g.round, packet))
	}
}
