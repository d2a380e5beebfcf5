package memory

import (
	"fmt"
	"math"
	"runtime/metrics"
	"sync"
	"time"
)

// A Shortage says that a limit is too low for the job.
type Shortage struct {
	Limit Limit
	// Need is about the limit that the job needs. It is no more than Limit.Bytes if that is not known.
	Need int64
}

// String gives the need and the limit, but no remedy.
func (s Shortage) String() string {
	need := "about " + spell(roundUp(s.Need))
	if s.Need <= s.Limit.Bytes {
		need = fmt.Sprintf("more than %s, perhaps %s", spell(s.Limit.Bytes), spell(roundUp(2*s.Limit.Bytes)))
	}
	return fmt.Sprintf("not enough memory: this job needs %s, but %s is %s", need, s.Limit.Name, spell(s.Limit.Bytes))
}

// roundUp keeps two digits of a number of MiB.
func roundUp(bytes int64) int64 {
	unit := mib * math.Pow(10, max(0, math.Floor(math.Log10(float64(bytes)/mib))-1))
	return int64(unit * math.Ceil(float64(bytes)/unit))
}

func spell(bytes int64) string {
	if bytes < gib {
		return fmt.Sprintf("%.0f MiB", float64(bytes)/mib)
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/gib)
}

// forecast is what is known of the heap that the job will need.
var forecast struct {
	sync.Mutex
	// least is a size that the heap has tried to reach, and expected the latest estimate of its peak.
	least, expected int64
	// reading, if not nil, estimates the peak from the share of the input that has been read.
	reading func() int64
}

// reportEvery is how often a child that is reading tells its supervisor what it will need. It reads a
// few megabytes in that time.
const reportEvery = 5 * time.Millisecond

// At first the heap is mostly the readers' buffers. It tells of the rest of the input once so many bytes
// have been read, or one part in so many.
const (
	tellingBytes = 16 * mib
	tellingShare = 10
)

// Reading says that files of so many bytes are about to be read, and that the job will need so many
// copies of what they take in memory. It lasts until [Expect].
func Reading(bytes int64, copies float64) {
	if guarded.room == 0 {
		return
	}
	bytesRead := func() int64 { return host.number("proc/self/io", "rchar:", 0) }
	heapBefore, readBefore := heap(), bytesRead()
	forecast.Lock()
	defer forecast.Unlock()
	forecast.reading = func() int64 {
		read := bytesRead() - readBefore
		if bytes == 0 || read <= min(tellingBytes, bytes/tellingShare) {
			return 0
		}
		share := float64(read) / float64(bytes)
		return heapBefore + int64(copies*float64(heap()-heapBefore)/min(share, 1))
	}
	if guarded.supervisor != nil {
		go func() {
			for report() {
				time.Sleep(reportEvery)
			}
		}()
	}
}

// Expect says that the job will need about so many bytes beyond what it holds now.
func Expect(bytes int64) {
	if guarded.room == 0 {
		return
	}
	forecast.Lock()
	forecast.reading, forecast.expected = nil, heap()+bytes
	forecast.Unlock()
	report()
}

// needed returns the heap that the job is thought to need, and whether it is still reading.
func needed() (bytes int64, reading bool) {
	forecast.Lock()
	defer forecast.Unlock()
	if forecast.reading != nil {
		forecast.expected = forecast.reading()
	}
	return max(forecast.least, forecast.expected), forecast.reading != nil
}

// report tells the supervisor, if there is one, what is needed. It returns whether the job is still reading.
func report() bool {
	bytes, reading := needed()
	tell(noteNeed, fmt.Sprint(bytes))
	return reading
}

// heap returns the bytes in the heap's objects, including those not yet collected.
func heap() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
