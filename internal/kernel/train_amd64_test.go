//go:build !noasm

package kernel

import "testing"

func TestTrainingKernelsWithNarrowerSets(t *testing.T) {
	defer func(avx2, avx512 bool) { useAVX2, useAVX512 = avx2, avx512 }(useAVX2, useAVX512)
	useAVX512 = false
	t.Run("avx2", TestTrainingKernels)
	t.Run("avx2", TestRoundedProducts)
	useAVX2 = false
	t.Run("portable", TestTrainingKernels)
	t.Run("portable", TestRoundedProducts)
}
