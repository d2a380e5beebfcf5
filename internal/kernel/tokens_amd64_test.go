//go:build !noasm

package kernel

import "testing"

func TestDataKernelsWithNarrowerSets(t *testing.T) {
	defer func(avx2, avx512 bool) { useAVX2, useAVX512 = avx2, avx512 }(useAVX2, useAVX512)
	useAVX512 = false
	t.Run("avx2 tokens", TestTokens)
	t.Run("avx2 mask", TestMask)
	useAVX2 = false
	t.Run("portable tokens", TestTokens)
	t.Run("portable mask", TestMask)
}
