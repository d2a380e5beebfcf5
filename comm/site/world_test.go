package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/mask"
)

// faults is a schedule of them. Process -1 is the coordinator.
type faults struct {
	loss, repeat float64
	// delay is the most ticks that a packet takes.
	delay int
	// crashes maps a tick to the process that dies then, and outage is how long it stays down.
	crashes map[int]int
	outage  int
}

// world runs a coordinator and its sites on one goroutine, over a simulated network and clock.
type world struct {
	faults
	random *rand.Rand
	// member makes the member of a process that starts.
	member func(process int) comm.Member
	// crash, if set, is called as the coordinator dies, and returns what to do once it has unwound.
	crash func() func()
	// tamper, if set, may change a site's packet.
	tamper func(site int, packet []byte) []byte

	// unmasked is every process's option, unless adjust changes a site's.
	unmasked bool
	adjust   func(site int, o *Options)
	// keys is the folder of the sites' lasting keys.
	keys string

	tick    int
	flight  []flying
	hub     *links
	unwound func()
	sites   []*server
	// back holds the tick at which a process that is down starts again.
	back map[int]int

	// kept and failed hold each process's last ending and error; said holds the coordinator's messages.
	kept   map[int]comm.Ending
	failed map[int]error
	said   []string
}

type flying struct {
	due, site int
	up        bool
	packet    []byte
}

const (
	hub          = -1
	testDeadline = time.Minute
	maxTicks     = 20_000
)

var errCrash = errors.New("killed")

func newWorld(t *testing.T, sites int, seed uint64, f faults, member func(process int) comm.Member) *world {
	w := &world{
		faults: f, random: rand.New(rand.NewPCG(seed, 1)), member: member, keys: t.TempDir(), sites: make([]*server, sites),
		back: map[int]int{}, kept: map[int]comm.Ending{}, failed: map[int]error{},
	}
	for k := range sites {
		w.back[k] = 0
	}
	return w
}

func (w *world) options(process int) Options {
	say := func(text string) {
		if process == hub {
			w.said = append(w.said, text)
		}
	}
	o := Options{Deadline: testDeadline, Unmasked: w.unmasked, Notice: say, Waiting: say, Keep: func(end comm.Ending) error {
		w.kept[process] = end
		return nil
	}}
	if w.adjust != nil && process != hub {
		w.adjust(process, &o)
	}
	return o
}

func (w *world) transmit(site int, up bool, packet []byte) {
	if up && w.tamper != nil {
		packet = w.tamper(site, packet)
	}
	for copies := 1; copies > 0; copies-- {
		if w.random.Float64() < w.repeat {
			copies++
		}
		if w.random.Float64() >= w.loss {
			w.flight = append(w.flight, flying{w.tick + w.random.IntN(w.delay+1), site, up, packet})
		}
	}
}

// run returns once every process has ended.
func (w *world) run(ctx context.Context) error {
	for {
		var own *links
		own = newLinks(false, len(w.sites), w.random.Uint32(), 1000, func(site int, packet []byte) {
			if w.hub == own {
				w.transmit(site, false, packet)
			}
		})
		w.hub, w.unwound = own, nil
		own.wait = func(ctx context.Context) error {
			if w.hub == own {
				w.step(ctx)
			}
			if w.hub != own || w.tick > maxTicks {
				return errCrash
			}
			return ctx.Err()
		}
		l := leader{Options: w.options(hub), links: own}
		var call Call
		for k := range w.sites {
			l.sites = append(l.sites, remote{name: fmt.Sprint("s", k)})
			call.Sites = append(call.Sites, l.sites[k].name)
		}
		l.call = must(json.Marshal(call))
		_, w.failed[hub] = l.run(ctx, w.member(hub))
		if w.hub == own {
			break
		}
		if w.unwound != nil {
			w.unwound()
		}
		for range w.outage {
			w.step(ctx)
		}
	}
	w.hub = nil
	for slices.ContainsFunc(w.sites, func(s *server) bool { return s != nil }) && w.tick <= maxTicks {
		w.step(ctx)
	}
	if w.tick > maxTicks {
		return errors.New("the processes hang")
	}
	return nil
}

// step is one tick.
func (w *world) step(ctx context.Context) {
	w.tick++
	if process, ok := w.crashes[w.tick]; ok && process == hub && w.hub != nil {
		if w.hub = nil; w.crash != nil {
			w.unwound = w.crash()
		}
	} else if ok && process != hub && w.sites[process] != nil {
		w.sites[process], w.back[process] = nil, w.tick+w.outage
	}
	flight := w.flight
	w.flight = nil
	for _, f := range flight {
		switch {
		case f.due > w.tick:
			w.flight = append(w.flight, f)
		case f.up && w.hub != nil:
			w.hub.receive(f.site, f.packet)
		case !f.up && w.sites[f.site] != nil:
			w.sites[f.site].links.receive(0, f.packet)
		}
	}
	if w.hub != nil {
		w.hub.tick()
	}
	for k := range w.sites {
		if due, down := w.back[k]; down && due <= w.tick {
			delete(w.back, k)
			links := newLinks(true, 1, w.random.Uint32(), 1000, func(_ int, packet []byte) { w.transmit(k, true, packet) })
			member := w.member(k)
			take := func(Call) (comm.Member, error) { return member, nil }
			w.sites[k] = newServer(w.options(k), links, take, must(mask.OpenKeyring(w.keys, "study", fmt.Sprint("s", k))))
			w.sites[k].coordinator = func() string { return "the coordinator" }
		}
		if s := w.sites[k]; s != nil {
			s.links.tick()
			if done, err := s.step(context.WithoutCancel(ctx)); done || err != nil {
				s.report(ctx, err)
				s.links.flush()
				w.sites[k], w.failed[k] = nil, err
			}
		}
	}
}
