package kernel

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/laconic-ml/laconic/internal/memory"
)

// Plain lists the element types that hold no pointers.
type Plain interface {
	~uint8 | ~int8 | ~uint16 | ~int16 | ~uint32 | ~int32 | ~uint64 | ~int64 | ~int | ~float32 | ~float64
}

const (
	cacheLine = 64
	hugePage  = 2 << 20
	// Clearing one huge page costs less than the faults of this many bytes of small ones.
	hugeFrom = 512 << 10
	maxSlab  = 64 << 20
	// A slab wastes up to two huge pages. From this size on that is too little to matter, even when
	// memory is short.
	thriftyFrom = 16 * hugePage
	// Each thread has a slab that it has not filled, so one takes at most this share of the memory.
	slabShare = 64
	// A young process has no freed memory to reuse, so each page of a middling array is a fault. Its first few
	// share huge pages too. Later ones must not, since any one of them keeps its whole page alive.
	earlyFrom, earlyBytes = 16 << 10, 4 << 20
)

var earlyTaken atomic.Int64

// Alloc is make([]T, n) for long-lived arrays. Large ones lie on huge pages where the system has
// them, which saves most page faults and TLB misses.
func Alloc[T Plain](n int) []T {
	size := n * int(unsafe.Sizeof(T(0)))
	if size >= earlyFrom && size < hugeFrom && earlyTaken.Add(int64(size)) <= earlyBytes && memory.Reserve(hugePage) {
		return view[T](sharePage(size), n)
	}
	if !onHugePages(size) {
		array := make([]T, n)
		if size < hugeFrom {
			// A fresh page that is read before it is written faults twice, and interrupts the other cores.
			clear(array)
		}
		return array
	}
	if size <= hugePage/2 {
		return view[T](sharePage(size), n)
	}
	return view[T](slab(roundUp(size, hugePage)), n)
}

// lastPage is what is left of the huge page that [sharePage] cut from last.
var lastPage struct {
	sync.Mutex
	free []byte
}

// sharePage returns zeros from a huge page that several arrays share, since clearing a page for each would take
// up to four times as long, and as much more memory.
func sharePage(size int) []byte {
	lastPage.Lock()
	defer lastPage.Unlock()
	if size = roundUp(size, cacheLine); size > len(lastPage.free) {
		lastPage.free = slab(hugePage)
	}
	taken := lastPage.free[:size]
	if lastPage.free = lastPage.free[size:]; len(lastPage.free) < earlyFrom {
		lastPage.free = nil
	}
	return taken
}

// onHugePages readies the heap for so many bytes, and reports whether they are worth a slab.
func onHugePages(size int) bool {
	return size >= hugeFrom && (memory.Reserve(size) || size >= thriftyFrom)
}

// An Arena cuts arrays from large slabs. A slab is freed once none of its arrays is in use. The zero
// Arena is ready, and serves one goroutine at a time.
type Arena struct {
	// Expected is roughly how many bytes will be taken, if that is known.
	Expected int

	free  []byte
	taken int
}

// Take returns n zeros from the arena, or from the heap if the arena is nil.
func Take[T Plain](a *Arena, n int) []T {
	if a == nil || n == 0 {
		return make([]T, n)
	}
	size := roundUp(n*int(unsafe.Sizeof(T(0))), cacheLine)
	a.taken += size
	if size > len(a.free) {
		largest := int(min(maxSlab, memory.Capacity()/slabShare))
		want := max(size, min(max(a.taken, a.Expected), largest))
		if !onHugePages(want) {
			return make([]T, n)
		}
		a.free = slab(roundUp(want, hugePage))
	}
	out := view[T](a.free, n)
	a.free = a.free[size:]
	return out
}

func view[T Plain](b []byte, n int) []T { return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n) }

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
