package method

import (
	"errors"
	"slices"
	"sync"

	"github.com/laconic-ml/laconic/objective"
)

// lanes returns how many classes to train at once, each against the rest on a thread of its own. That
// suits one machine and short passes, which split badly over threads.
func (r *run) lanes() int {
	const shortPass = 2e7
	machine, ok := r.group.(direct)
	if !ok || r.spec.Method != "auto" || r.spec.MaxRounds > 0 || r.columns.shift != nil || r.passCost() > shortPass {
		return 1
	}
	threads := machine.worker.options.Threads
	if 4*len(r.records) < 3*threads {
		return 1
	}
	return min(threads, len(r.records))
}

// solveInLanes is [run.solveProblems] on several lanes, each a run of its own on the same rows. Here a
// finished class counts as one round.
func (r *run) solveInLanes(m method, count int) error {
	var lock sync.Mutex
	var group sync.WaitGroup
	results, records := make([]error, count), slices.Clone(r.records)
	for k := range count {
		group.Go(func() {
			worker := NewWorker(r.group.(direct).worker.rows, r.spec, 0, WorkerOptions{Threads: 1})
			lane := &run{cancelled: r.cancelled, ctx: r.ctx, group: Direct(worker), spec: r.spec, records: slices.Clone(records)}
			for problem := range lane.records {
				if record := &lane.records[problem]; problem%count == k {
					record.weights = slices.Clone(record.weights)
				} else {
					record.weights, record.solved = nil, true
				}
			}
			if results[k] = lane.setUp(m); results[k] != nil {
				return
			}
			results[k] = lane.solveProblems(m, func() {
				lock.Lock()
				defer lock.Unlock()
				r.begin(lane.problem)
				*r.record(), r.current, r.name, r.unreported = *lane.record(), lane.record().objective, lane.name, true
				r.models++
				r.report()
			})
		})
	}
	group.Wait()
	for _, err := range results {
		if !errors.Is(err, stop(objective.Converged)) {
			return err
		}
	}
	return stop(objective.Converged)
}
