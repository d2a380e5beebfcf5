package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

// guarded is set once by Guard, before the job starts. It is zero without a guard.
var guarded struct {
	// limit is the one with the least room, and room is what the heap had under it at the start.
	limit Limit
	room  int64
	// giveUp does not return.
	giveUp func(Shortage)
	// supervisor is a pipe to the supervisor, or nil.
	supervisor *os.File
}

// Guard looks after the memory of a command that is about to read so many bytes of files. If the
// memory runs out, it calls explain, which returns the code to exit with.
//
// Where a limit may be near, Guard runs this program again as a child, and exits when that does. So
// the command must have read and written nothing yet. In the child, and otherwise, Guard returns.
func Guard(input int64, explain func(Shortage) int) {
	limits := findLimits()
	if len(limits) == 0 {
		return
	}
	var once sync.Once
	guarded.giveUp = func(s Shortage) {
		once.Do(func() {
			removeTemporary()
			os.Exit(explain(s))
		})
	}
	guarded.supervisor = joinSupervisor()
	near := slices.ContainsFunc(limits, func(l Limit) bool { return l.near(input) })
	if guarded.supervisor == nil && near {
		supervise(limits, guarded.giveUp)
	}
	guarded.limit, guarded.room = tightest(limits)
	if os.Getenv("GOMEMLIMIT") == "" {
		// The collector's limit is soft, and the runtime needs some memory that it does not count.
		debug.SetMemoryLimit(guarded.room / 16 * 15)
	}
	if guarded.supervisor == nil {
		go func() {
			limit := watch(limits, residentSize(os.Getpid()), wideMargin)
			bytes, _ := needed()
			guarded.giveUp(shortage(limit, limit.capacity(), bytes))
		}()
	}
}

// A supervisor costs some milliseconds, so a job goes without if it cannot soon reach a limit.
const (
	// expansion is the most memory that a byte of input commonly takes, compressed and with workers.
	expansion = 64
	// A limit of up to smallLimit can be crossed between two looks of a busy process at its own
	// memory, by any job but one of under tinyInput.
	smallLimit = gib
	tinyInput  = 128 * kib
)

func (l Limit) near(input int64) bool {
	return l.mapped || input > l.Bytes/expansion || (l.Bytes <= smallLimit && input > tinyInput)
}

// capacity returns the most that the heap could take under a limit, before the job has started.
func (l Limit) capacity() int64 {
	if l.mapped || l.killsAll {
		return max(1, l.room()+heap())
	}
	return l.Bytes // What other processes hold now, they may soon give back.
}

// tightest returns the limit with the least capacity, and that capacity.
func tightest(limits []Limit) (limit Limit, capacity int64) {
	capacity = unlimited
	for _, l := range limits {
		if c := l.capacity(); c < capacity {
			limit, capacity = l, c
		}
	}
	return limit, capacity
}

// runtimeBytes is about what threads and the runtime take beside the heap, once a job is under way.
const runtimeBytes = 16 * mib

// shortage describes a limit that has room for a heap of capacity bytes, to a job that needs more.
func shortage(l Limit, capacity, heap int64) Shortage {
	if heap == 0 {
		return Shortage{Limit: l}
	}
	return Shortage{l, l.Bytes - capacity + runtimeBytes + heap}
}

// wideMargin is the room at which to give up if nobody would be left to explain a kill. It must last
// while the job's threads keep the watcher waiting, for some milliseconds.
func wideMargin(l Limit) int64 { return min(max(l.Bytes/32, 128*mib), l.Bytes/8, 512*mib) }

// The watcher sleeps for as long as the job would take to fill the room at fillRate bytes a second for
// each core, within these bounds.
const (
	fillRate      = 4 * gib
	shortestSleep = time.Millisecond
	longestSleep  = time.Second
)

// watch returns the limit on resident memory that a process is about to cross: it has grown, and left
// less than a margin. A process that has not grown is not to blame, and is left to run.
func watch(limits []Limit, size func() int64, margin func(Limit) int64) Limit {
	limits = slices.DeleteFunc(slices.Clone(limits), func(l Limit) bool { return l.mapped })
	room, peak := int64(unlimited), int64(0)
	for _, l := range limits {
		room = min(room, l.Bytes/2) // A guess, which spares a short job the first look.
	}
	for {
		seconds := min(float64(room)/fillRate/float64(runtime.NumCPU()), longestSleep.Seconds())
		time.Sleep(max(shortestSleep, time.Duration(seconds*float64(time.Second))))
		resident := size()
		room = unlimited
		for _, l := range limits {
			spare := l.room() - margin(l)
			if spare < 0 && resident > max(peak, margin(l)) {
				return l
			}
			room = min(room, spare)
		}
		peak = max(peak, resident)
	}
}

// Capacity returns the bytes that the heap may take, which is huge without a guard.
func Capacity() int64 {
	if guarded.room == 0 {
		return unlimited
	}
	return guarded.room
}

// Reserve is called before a large allocation. It collects garbage if the allocation would not fit
// otherwise, and may give up. It reports whether memory is ample, so that some may be spent on speed.
func Reserve(bytes int) (ample bool) {
	if guarded.room == 0 {
		return true
	}
	// A few large arrays fill faster than a watcher looks. So where nobody would explain a kill, they
	// count as resident from the start.
	limit, room := guarded.limit, guarded.room
	unexplained := !limit.mapped && (guarded.supervisor == nil || limit.killsAll)
	if unexplained {
		room -= min(wideMargin(limit), room/8)
	}
	want := heap() + int64(bytes)
	if want > room {
		debug.FreeOSMemory()
		want = heap() + int64(bytes)
		forecast.Lock()
		forecast.least = max(forecast.least, want)
		forecast.Unlock()
		report()
	}
	if want > room && unexplained {
		need, _ := needed()
		guarded.giveUp(shortage(limit, room, need))
	}
	return room-want > min(room/4*3, gib)
}
