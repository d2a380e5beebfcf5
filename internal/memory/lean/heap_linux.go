package lean

import (
	"syscall"
	"unsafe"
)

const (
	hugePage = 2 << 20
	// firstHeap is about what the small objects of a small job take.
	firstHeap = 2 * hugePage
	// collapse is MADV_COLLAPSE, which moves what is already there to a huge page.
	collapse = 25
)

// frontier is too large for the runtime's size classes, so it lies where the heap is about to grow.
var frontier []byte

// This puts the start of the heap on huge pages, which saves a small job a third of its page faults. A refusal only
// costs speed.
func init() {
	frontier = make([]byte, 33<<10)
	start := uintptr(unsafe.Pointer(&frontier[0])) &^ (hugePage - 1)
	_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, start, firstHeap, syscall.MADV_HUGEPAGE)
	_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, start, hugePage, collapse)
}
