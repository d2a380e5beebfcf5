//go:build !noasm

package kernel

import "testing"

func TestTrainingKernelsWithNarrowerSets(t *testing.T) {
	defer func(avx2, avx512 bool) { useAVX2, useAVX512 = avx2, avx512 }(useAVX2, useAVX512)
	all := func(t *testing.T) {
		TestTrainingKernels(t)
		TestRoundedProducts(t)
		TestSparseRows(t)
	}
	useAVX512 = false
	t.Run("avx2", all)
	useAVX2 = false
	t.Run("portable", all)
}
