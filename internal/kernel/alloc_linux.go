package kernel

import (
	"strings"
	"syscall"
	"unsafe"
)

// slab returns size zeros, a multiple of hugePage, on huge pages if the kernel has them.
func slab(size int) []byte {
	// Where make reuses any freed memory it clears the whole array, on small pages. A Builder's room is
	// left untouched, and so the bytes skipped for alignment take no memory either.
	var room strings.Builder
	room.Grow(size + hugePage)
	room.WriteByte(0)
	all := unsafe.Slice(unsafe.StringData(room.String()), room.Cap())
	b := all[-uintptr(unsafe.Pointer(&all[0]))%hugePage:][:size:size]
	if syscall.Madvise(b, syscall.MADV_DONTNEED) != nil {
		clear(b)
	}
	_ = syscall.Madvise(b, syscall.MADV_HUGEPAGE) // a refusal only costs speed
	return b
}
