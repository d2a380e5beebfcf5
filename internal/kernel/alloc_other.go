//go:build !linux

package kernel

func slab(size int) []byte { return make([]byte, size) }
