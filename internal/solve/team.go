package solve

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// linger is how long a thread waits, awake, for more work. Waking a sleeping thread takes about as long
// as a pass over a small data set.
const linger = 300 * time.Microsecond

// team runs parallel loops, one at a time. Its helpers end by themselves. The zero value is ready.
type team struct {
	loop    atomic.Pointer[loop]
	helpers atomic.Int32
}

type loop struct {
	body       func(k int)
	n          int32
	next, done atomic.Int32
	finished   sync.WaitGroup
}

// parallel calls body(0) to body(n-1), at once if there are cores to spare.
func (t *team) parallel(n int, body func(k int)) {
	if n == 1 {
		body(0)
		return
	}
	l := &loop{body: body, n: int32(n)}
	l.finished.Add(n)
	t.loop.Store(l)
	for int(t.helpers.Load()) < n-1 {
		t.helpers.Add(1)
		go t.help()
	}
	patience := l.work()
	for start := time.Now(); l.done.Load() < l.n && time.Since(start) < patience; {
		runtime.Gosched()
	}
	l.finished.Wait()
}

func (t *team) help() {
	defer t.helpers.Add(-1)
	for idle, patience := time.Now(), linger; time.Since(idle) < patience; runtime.Gosched() {
		if l := t.loop.Load(); l.next.Load() < l.n {
			patience = l.work()
			idle = time.Now()
		}
	}
}

// work takes turns of the loop until none is left, and returns how long to stay awake. After long turns
// that is no time at all: waking costs little beside them, and other processes may want the core.
func (l *loop) work() time.Duration {
	start := time.Now()
	for l.next.Load() < l.n {
		if k := l.next.Add(1) - 1; k < l.n {
			l.body(int(k))
			l.done.Add(1)
			l.finished.Done()
		}
	}
	if time.Since(start) > 10*linger {
		return 0
	}
	return linger
}
