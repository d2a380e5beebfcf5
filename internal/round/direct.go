package round

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/laconic-ml/laconic/comm"
)

// Direct returns the group of one machine, which hands messages to its worker without encoding them.
func Direct(w *Worker) comm.Group { return direct{w} }

type direct struct{ worker *Worker }

func (direct) Size() int             { return 1 }
func (direct) Traffic() comm.Traffic { return comm.Traffic{} }

func (d direct) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	reply, err := d.worker.Serve(ctx, request)
	if err == nil && reply.Sent != nil {
		reply.Sent(&reply)
	}
	return reply, err
}

// divisible is a group whose threads can each serve a run of their own on the same rows.
type divisible interface {
	threads() int
	oneThread(m *Method) comm.Group
}

func (d direct) threads() int { return d.worker.options.Threads }

func (d direct) oneThread(m *Method) comm.Group {
	return Direct(NewWorker(d.worker.rows, d.worker.spec, m, 0, WorkerOptions{Threads: 1}))
}

// Threads returns how many the root may use for work of its own. On one machine, those are the worker's.
func (r *Run) Threads() int {
	if group, ok := r.link.group.(divisible); ok {
		return group.threads()
	}
	return 1
}

// shortPass is the cost, in nanoseconds, below which a pass splits badly over threads.
const shortPass = 2e7

// sideBySide returns how many classes to train at once, each against the rest on a thread of its own. That
// needs enough classes to keep most threads busy, and columns that no thread would have to copy.
func (r *Run) sideBySide(m *Method) int {
	group, ok := r.link.group.(divisible)
	parts := r.spec.Parts()
	if !ok || !m.SideBySide || r.spec.MaxRounds > 0 || r.columns.shift != nil || r.survey.PassCost() > shortPass || 4*parts < 3*group.threads() {
		return 1
	}
	return min(group.threads(), parts)
}

// solveSideBySide is [Run.solveParts] by several runs at once. Here a finished class counts as one round.
func (r *Run) solveSideBySide(m *Method, count int) error {
	var lock sync.Mutex
	var group sync.WaitGroup
	results, records := make([]error, count), slices.Clone(r.ledger.records)
	for k := range count {
		group.Go(func() {
			side := newRun(r.link.cancelled, r.link.ctx, r.link.group.(divisible).oneThread(m), r.spec, Hooks{})
			for part, record := range records {
				if part%count == k {
					record.weights = slices.Clone(record.weights)
				} else {
					record.weights, record.solved = nil, true
				}
				side.ledger.records[part] = record
			}
			results[k] = side.setUp(m)
			if results[k] != nil {
				return
			}
			results[k] = side.solveParts(m, func() {
				lock.Lock()
				defer lock.Unlock()
				r.adopt(side)
			})
		})
	}
	group.Wait()
	for _, err := range results {
		if !errors.Is(err, Converged) {
			return err
		}
	}
	return Converged
}

// adopt takes over the part that another run has just finished, and reports it.
func (r *Run) adopt(side *Run) {
	r.begin(side.Part())
	*r.record() = *side.record()
	r.ledger.current, r.ledger.method = side.record().objective, side.ledger.method
	r.ledger.models++
	r.link.unreported = true
	r.report()
}
