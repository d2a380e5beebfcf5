package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The collector may let garbage reach the larger of these before it runs.
const (
	garbageBytes   = 32 << 20
	garbagePercent = 10
)

// firstCollection is the size of the heap at which the collector first runs.
const firstCollection = 64 << 20

// PaceCollector suits the garbage collector to a heap of large arrays without pointers, unless GOGC
// is set. A collection costs little there, so a large job collects often and stays near the size of
// its data, while a small job ends before the first one.
func PaceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var pace func(liveBytes, garbage uint64)
	pace = func(liveBytes, garbage uint64) {
		// The runtime's smallest heap goal is 4 MiB times the percentage.
		debug.SetGCPercent(int(max(garbagePercent, 100*garbage/max(liveBytes, 4<<20))))
		// A fresh, unreachable object is cleaned up after the next collection.
		runtime.AddCleanup(new([64]byte), func(struct{}) {
			metrics.Read(live)
			pace(live[0].Value.Uint64(), garbageBytes)
		}, struct{}{})
	}
	pace(0, firstCollection)
}
