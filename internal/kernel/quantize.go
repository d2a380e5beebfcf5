package kernel

import "math"

// Levels is a quantizer of up to 16 levels that is symmetric about zero.
type Levels struct {
	// Values are the positive levels, and Bounds the rising magnitudes that part them: +Inf past the last.
	Values, Bounds [8]float32
}

// NearestLevels sets y to the level of each x, and codes to twice its index, plus 1 if it is negative.
func NearestLevels(codes []uint8, y, x []float32, q *Levels) {
	nearestLevels(codes[:len(x)], y[:len(x)], x, q)
}

func nearestLevelsPortable(codes []uint8, y, x []float32, q *Levels) {
	for i, v := range x {
		negative, size := math.Float32bits(v)>>31, math.Float32bits(v)&^signBit32
		at := (math.Float32bits(q.Bounds[3]) - size) >> 31 << 2
		at |= (math.Float32bits(q.Bounds[at+1]) - size) >> 31 << 1
		at |= (math.Float32bits(q.Bounds[at]) - size) >> 31
		codes[i] = uint8(at<<1 | negative)
		y[i] = math.Float32frombits(math.Float32bits(q.Values[at]) | negative<<31)
	}
}

// PackNibbles sets each byte of dst to two codes of 4 bits, the first in its low half.
func PackNibbles(dst, codes []uint8) { packNibbles(dst, codes[:2*len(dst)]) }

func packNibblesPortable(dst, codes []uint8) {
	for i := range dst {
		dst[i] = codes[2*i] | codes[2*i+1]<<4
	}
}

// UnpackLevels sets y to the levels of codes that take 1 to 4 bits each and follow one another in
// packed, lowest bit first, from the given bit on. Codes are those of [NearestLevels].
func UnpackLevels(y []float32, packed []uint8, bit, width int, levels []float32) {
	unpackLevels(y, packed, bit, width, levels)
}

func unpackLevelsPortable(y []float32, packed []uint8, bit, width int, levels []float32) {
	for i := range y {
		code := (uint32(packed[bit>>3]) | uint32(packed[(bit+width-1)>>3])<<8) >> (bit & 7) & (1<<width - 1)
		y[i] = math.Float32frombits(math.Float32bits(levels[code>>1]) | code<<31)
		bit += width
	}
}

// ToSteps sets k to floor(c |x| + rounding), with the sign of x. It returns the sum of c |x| - |k|
// over the k that are not zero, and their number.
func ToSteps(k []int32, x []float32, c, rounding float32) (excess float64, count int) {
	return toSteps(k[:len(x)], x, c, rounding)
}

func toStepsPortable(k []int32, x []float32, c, rounding float32) (excess float64, count int) {
	for i, v := range x {
		negative := int32(math.Float32bits(v)) >> 31
		size := float32(math.Float32frombits(math.Float32bits(v)&^signBit32) * c)
		steps := int32(size + rounding)
		nonzero := -steps >> 31
		excess += float64(math.Float32frombits(math.Float32bits(size-float32(steps)) & uint32(nonzero)))
		count -= int(nonzero)
		k[i] = steps ^ negative - negative
	}
	return excess, count
}

// FromSteps sets y to k, moved away from zero by offset unless it is zero.
func FromSteps(y []float32, k []int32, offset float32) { fromSteps(y[:len(k)], k, offset) }

func fromStepsPortable(y []float32, k []int32, offset float32) {
	for i, v := range k {
		outwards := (math.Float32bits(offset) ^ uint32(v)&signBit32) & uint32((v|-v)>>31)
		y[i] = float32(v) + math.Float32frombits(outwards)
	}
}

// FoldSigns sets each symbol to its k's place in the order 0, -1, 1, -2, ..., or to 255 if that is less.
func FoldSigns(symbols []uint8, k []int32) { foldSigns(symbols[:len(k)], k) }

func foldSignsPortable(symbols []uint8, k []int32) {
	for i, v := range k {
		symbols[i] = uint8(min(uint32(v<<1^v>>31), 255))
	}
}

// UnfoldSigns undoes [FoldSigns].
func UnfoldSigns(k []int32, symbols []uint8) { unfoldSigns(k, symbols[:len(k)]) }

func unfoldSignsPortable(k []int32, symbols []uint8) {
	for i, u := range symbols {
		k[i] = int32(u>>1) ^ -int32(u&1)
	}
}
