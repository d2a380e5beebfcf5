package coder

// The first byte of a sequence of integers names its code.
const (
	adaptiveAlone = iota
	adaptiveWithNeighbours
	tabled
)

// tabledFrom is the length from which a quick code uses tables. Below it, they cost too many bytes.
const tabledFrom = 1 << 10

// AppendIntegers appends a code for the values, but not their number. It adapts to their
// distribution as it goes. If quick is set, long sequences are coded from tables instead, several
// times faster and usually in a few percent more bytes.
func AppendIntegers(dst []byte, values []int32, quick bool) []byte {
	switch {
	case quick && len(values) >= tabledFrom:
		return appendTabled(append(dst, tabled), values)
	case neighboursHelp(values):
		return appendAdaptive(append(dst, adaptiveWithNeighbours), values, true)
	}
	return appendAdaptive(append(dst, adaptiveAlone), values, false)
}

// DecodeIntegers fills values from the whole of b, which AppendIntegers wrote.
func DecodeIntegers(values []int32, b []byte) error {
	switch {
	case len(b) == 0 || b[0] > tabled:
		return ErrCorrupt
	case b[0] == tabled:
		return decodeTabled(values, b[1:])
	}
	return decodeAdaptive(values, b[1:], b[0] == adaptiveWithNeighbours)
}
