// Package parallel runs the turns of a loop on several goroutines.
package parallel

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// For calls do for each i below n, on at most so many threads, of which the caller is one.
func For(n, threads int, do func(i int)) {
	ForThreads(n, threads, func(_, i int) { do(i) })
}

// ForThreads is For, but also tells do the number of its thread, so that each can have scratch space.
func ForThreads(n, threads int, do func(thread, i int)) {
	var next atomic.Int64
	work := func(thread int) {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(thread, i)
		}
	}
	var group sync.WaitGroup
	for thread := 1; thread < min(n, threads); thread++ {
		group.Go(func() { work(thread) })
	}
	work(0)
	group.Wait()
}

// Try is For with turns that can fail. All of them run, and it returns the error of the lowest i.
func Try(n, threads int, do func(i int) error) error {
	errs := make([]error, n)
	For(n, threads, func(i int) { errs[i] = do(i) })
	return cmp.Or(errs...)
}
