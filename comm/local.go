package comm

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/laconic-ml/laconic/internal/parallel"
)

// LocalOptions configures a group in this process.
type LocalOptions struct {
	// Threads bounds how many workers run at once. The default is all cores.
	Threads int
	Seed    uint64
	// Bandwidth, in bits a second, and RoundTrip describe each worker's own link to the root.
	// They drive a simulated clock, which counts no computing and never sleeps. Zeros cost no time.
	Bandwidth float64
	RoundTrip time.Duration
	// Masked masks the replies, as among sites. Every worker must then have all features.
	Masked bool
}

// local is a group whose workers are in this process, but exchange only bytes with the root.
type local struct {
	options LocalOptions
	workers []Worker
	root    *RootEnd
	masked  *MaskedRoot
	ends    []Replier
	// broken is set while a round is under way, and so stays set if it fails.
	broken  bool
	traffic Traffic
}

// NewLocal returns a group of workers in this process. The root is a node of its own, with a link to
// each worker, and every message is really encoded, counted and decoded.
func NewLocal[W Worker](workers []W, options LocalOptions) Group {
	if options.Threads <= 0 {
		options.Threads = runtime.GOMAXPROCS(0)
	}
	g := &local{options: options}
	for _, w := range workers {
		g.workers = append(g.workers, w)
	}
	g.reset()
	return g
}

func (g *local) reset() {
	g.root = NewRootEnd(len(g.workers), g.options.Seed)
	g.root.Threads = g.options.Threads
	g.ends, g.masked = make([]Replier, len(g.workers)), nil
	g.broken = false
}

func (g *local) Size() int { return len(g.workers) }

func (g *local) Traffic() Traffic { return g.traffic }

func (g *local) Round(ctx context.Context, request Message) (Message, error) {
	if err := ctx.Err(); err != nil {
		return Message{}, err
	}
	if g.broken {
		g.reset()
		return Message{}, ErrNewEpoch
	}
	g.broken = true
	sum, err := g.round(ctx, request)
	g.broken = err != nil
	return sum, err
}

func (g *local) round(ctx context.Context, request Message) (Message, error) {
	if g.options.Masked {
		if g.masked == nil {
			if err := g.maskEnds(); err != nil {
				return Message{}, err
			}
		}
		return g.masked.Round(request, func(frame []byte) ([][]byte, error) {
			return g.exchange(ctx, slices.Repeat([][]byte{frame}, len(g.workers)))
		})
	}
	requests, err := g.root.Requests(request)
	if err != nil {
		return Message{}, err
	}
	replies, err := g.exchange(ctx, requests)
	if err != nil {
		return Message{}, err
	}
	return g.root.Sum(replies)
}

func (g *local) exchange(ctx context.Context, requests [][]byte) ([][]byte, error) {
	replies := make([][]byte, len(g.workers))
	err := parallel.Try(len(g.workers), g.options.Threads, func(k int) (err error) {
		if err = ctx.Err(); err != nil {
			return err
		}
		if g.ends[k] == nil {
			g.ends[k] = NewWorkerEnd(g.workers[k], k, 0, g.options.Seed)
		}
		if err = g.ends[k].Serve(ctx, requests[k]); err == nil {
			replies[k], err = g.ends[k].Reply(nil)
		}
		return err
	})
	if err == nil {
		g.count(requests, replies)
	}
	return replies, err
}

// count adds a round, which lasts as long as its busiest link needs.
func (g *local) count(requests, replies [][]byte) {
	busiest := 0
	for k := range requests {
		n := len(requests[k]) + len(replies[k])
		g.traffic.Bytes += int64(n)
		busiest = max(busiest, n)
	}
	g.traffic.Rounds++
	g.traffic.LinkSeconds += g.options.RoundTrip.Seconds()
	if g.options.Bandwidth > 0 {
		g.traffic.LinkSeconds += 8 * float64(busiest) / g.options.Bandwidth
	}
}
