//go:build !noasm

package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var hasByteShuffles = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI && cpu.X86.HasAVX512VBMI2

func splitTokens(text []byte, d *Delimiters, nexts []uint32, marks []byte) int {
	n, done := 0, 0
	switch {
	case useAVX512 && hasByteShuffles:
		return splitTokensAVX512(text, &d.byNibble, nexts, marks)
	case useAVX2 && len(text) > 64:
		done = (len(text) - 1) &^ 63
		n = splitTokensAVX2(&text[0], done/64, &d.byNibble, nexts, marks)
	}
	return n + splitTokensPortable(text, done, d, nexts[n:], marks[n:])
}

func parseTokens(text []byte, starts []uint32, numbers []Decimal) {
	// The kernels take up to 16 tokens at a time, and load 16 bytes from the start of each.
	n := len(numbers) &^ 15
	for n > 0 && int(starts[n-1])+16 > len(text) {
		n -= 16
	}
	switch {
	case n > 0 && useAVX512 && hasByteShuffles:
		parseTokensAVX512(text, starts, firstDecimal(numbers), n)
	case n > 0 && useAVX2:
		parseTokensAVX2(text, starts, firstDecimal(numbers), n)
	default:
		n = 0
	}
	parseTokensPortable(text, starts[n:], numbers[n:])
}

func copyPairs(marks []byte, numbers []Decimal, last, base uint32, index []uint32, values []Decimal) (read, wrote int) {
	if useAVX512 && hasByteShuffles {
		return copyPairsAVX512(marks, firstDecimal(numbers), last, base, index, firstDecimal(values))
	}
	return copyPairsPortable(marks, numbers, last, base, index, values)
}

func firstDecimal(s []Decimal) *int32 { return (*int32)(unsafe.SliceData(s)) }
