package kernel

import "syscall"

// adviseHuge asks for huge pages. A kernel without them refuses, which only costs speed.
func adviseHuge(b []byte) { _ = syscall.Madvise(b, syscall.MADV_HUGEPAGE) }
