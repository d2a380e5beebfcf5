package kernel

import (
	"runtime"
	"slices"
	"testing"
)

func TestArraysAreZeroAndApart(t *testing.T) {
	for range 3 { // later rounds reuse memory that earlier ones filled
		var arena Arena
		var arrays [][]int32
		for i, n := range []int{0, 1, 17, 1 << 16, 1 << 18, 5, 1<<20 + 3, 1 << 19} {
			for _, array := range [][]int32{Take[int32](&arena, n), Alloc[int32](n)} {
				if len(array) != n || cap(array) != n || slices.ContainsFunc(array, func(v int32) bool { return v != 0 }) {
					t.Fatalf("array %d is not %d zeros", i, n)
				}
				for j := range array {
					array[j] = int32(len(arrays))
				}
				arrays = append(arrays, array)
			}
		}
		runtime.GC()
		for i, array := range arrays {
			if slices.ContainsFunc(array, func(v int32) bool { return v != int32(i) }) {
				t.Fatalf("array %d was overwritten", i)
			}
		}
		runtime.GC()
	}
}
