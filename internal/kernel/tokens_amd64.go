//go:build !noasm

package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var useByteShuffles = useAVX512 && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI && cpu.X86.HasAVX512VBMI2

func splitTokens(text []byte, d *Delimiters, nexts []uint32, marks []byte) int {
	if useByteShuffles {
		return splitTokensAVX512(text, &d.byLowBits, nexts, marks)
	}
	return splitTokensPortable(text, d, nexts, marks)
}

func parseTokens(text []byte, starts []uint32, numbers []Decimal) {
	n := 0
	if useByteShuffles {
		// The kernel takes 16 tokens at a time, and loads 16 bytes from the start of each.
		for n = len(numbers) &^ 15; n > 0 && int(starts[n-1])+16 > len(text); {
			n -= 16
		}
		if n > 0 {
			parseTokensAVX512(text, starts, firstDecimal(numbers), n)
		}
	}
	parseTokensPortable(text, starts[n:], numbers[n:])
}

func copyPairs(marks []byte, numbers []Decimal, last, base uint32, index []uint32, values []Decimal) (read, wrote int) {
	if useByteShuffles {
		return copyPairsAVX512(marks, firstDecimal(numbers), last, base, index, firstDecimal(values))
	}
	return copyPairsPortable(marks, numbers, last, base, index, values)
}

func firstDecimal(s []Decimal) *int32 { return (*int32)(unsafe.SliceData(s)) }
