//go:build !amd64 || noasm

package kernel

func splitTokens(text []byte, d *Delimiters, nexts []uint32, marks []byte) int {
	return splitTokensPortable(text, 0, d, nexts, marks)
}

func parseTokens(text []byte, starts []uint32, numbers []Decimal) {
	parseTokensPortable(text, starts, numbers)
}

func copyPairs(marks []byte, numbers []Decimal, last, base uint32, index []uint32, values []Decimal) (read, wrote int) {
	return copyPairsPortable(marks, numbers, last, base, index, values)
}
