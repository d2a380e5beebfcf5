package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/laconic-ml/laconic/codec/internal/coder"
)

// topK sends the k largest magnitudes as float32, and the gaps between them in a Rice code.
// Of equal ones, it takes the first.
var topK = Codec{
	Name: "top-k", ID: 9,
	Encode: encodeTopK, Decode: decodeTopK,
	Distortion: func(n int, p Params) (float64, bool) { return 1 - float64(topCount(n, p))/float64(n), true },
}

// randK sends k coordinates as float32. The key chooses them, so their places cost nothing.
// Its unbiased form multiplies them by n/k.
var randK = Codec{
	Name: "rand-k", ID: 10, HasUnbiased: true, MinBytes: 4,
	Encode: encodeRandK, Decode: decodeRandK,
	Distortion: func(n int, p Params) (float64, bool) {
		return fittedDistortion(1-float64(randomCount(n, p))/float64(n), p.Unbiased), true
	},
}

// riceWidth returns how many low bits of each gap are sent as they are, for k places among n.
func riceWidth(n, k int) uint { return uint(bits.Len(uint(n/k)) - 1) }

// topCount returns the largest k that fits the budget wherever the values lie, but at least 1.
func topCount(n int, p Params) int {
	if p.Keep > 0 {
		return min(p.Keep, n)
	}
	return max(1, sort.Search(n, func(fewer int) bool {
		k := fewer + 1
		width := riceWidth(n, k)
		return coder.GammaLength(uint32(k))+k*(33+int(width))+(n-k)>>width > 8*p.Bytes
	}))
}

// kthLargest returns the bits of the kth largest magnitude, and how many of the k largest equal it.
// It is a radix selection, which takes linear time whatever the values.
func kthLargest(x []float32, k int) (threshold uint32, ties int) {
	buffer := integerPool.get(len(x))
	defer buffer.release()
	left := buffer.values
	for i, v := range x {
		left[i] = int32(magnitudeBits(v))
	}
	for shift := 24; shift >= 0; shift -= 8 {
		var counts [256]int
		for _, m := range left {
			counts[uint8(m>>shift)]++
		}
		digit := uint8(255)
		for ; counts[digit] < k; digit-- {
			k -= counts[digit]
		}
		left = slices.DeleteFunc(left, func(m int32) bool { return uint8(m>>shift) != digit })
	}
	return uint32(left[0]), k
}

func magnitudeBits(v float32) uint32 { return math.Float32bits(v) &^ (1 << 31) }

func encodeTopK(dst []byte, y, x []float32, p Params) ([]byte, float64) {
	k := topCount(len(x), p)
	threshold, ties := kthLargest(x, k)
	if threshold == 0 {
		k, ties = k-ties, 0
	}
	w := coder.BitWriter{Bytes: dst}
	w.WriteGamma(uint32(k))
	width, next := riceWidth(len(x), k), 0
	clear(y)
	for i, v := range x {
		m := magnitudeBits(v)
		if m < threshold || m == threshold && ties == 0 {
			continue
		}
		if m == threshold {
			ties--
		}
		gap := uint64(i - next)
		w.WriteUnary(gap >> width)
		w.Write(gap&(1<<width-1), width)
		w.Write(uint64(math.Float32bits(v)), 32)
		y[i], next = v, i+1
	}
	return w.Close(), 1
}

func decodeTopK(y []float32, body []byte, _ Params) error {
	r := coder.BitReader{Bytes: body}
	k := int(r.ReadGamma())
	if k > len(y) {
		return ErrCorrupt
	}
	width, next := riceWidth(len(y), k), uint64(0)
	clear(y)
	for range k {
		i := next + r.ReadUnary()<<width
		i += r.Read(width)
		v, ok := keptValue(uint32(r.Read(32)))
		if i >= uint64(len(y)) || !ok {
			return ErrCorrupt
		}
		y[i], next = v, i+1
	}
	return r.Close()
}

// keptValue returns the float32 with these bits, and whether a scaled vector can hold it.
func keptValue(pattern uint32) (float32, bool) {
	v := math.Float32frombits(pattern)
	return v, v >= -0x1p32 && v <= 0x1p32
}

func randomCount(n int, p Params) int {
	if p.Keep > 0 {
		return min(p.Keep, n)
	}
	return min(p.Bytes/4, n)
}

func encodeRandK(dst []byte, y, x []float32, p Params) ([]byte, float64) {
	k := randomCount(len(x), p)
	clear(y)
	for i := range randomSubset(len(x), k, p.Key) {
		y[i] = x[i]
		dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(x[i]))
	}
	if p.Unbiased {
		return dst, float64(len(x)) / float64(k)
	}
	return dst, 1
}

func decodeRandK(y []float32, body []byte, p Params) error {
	if len(body)%4 != 0 || len(body)/4 > len(y) {
		return ErrCorrupt
	}
	clear(y)
	for i := range randomSubset(len(y), len(body)/4, p.Key) {
		v, ok := keptValue(binary.LittleEndian.Uint32(body))
		if !ok {
			return ErrCorrupt
		}
		y[i], body = v, body[4:]
	}
	return nil
}
