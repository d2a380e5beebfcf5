package codec

import (
	"math"

	"github.com/laconic-ml/laconic/codec/internal/coder"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// qsgd rounds at random to multiples of the finest step that fits the budget, and writes the gap,
// sign and magnitude of each non-zero in Elias gamma codes (Alistarh et al., 2017). It is always unbiased.
var qsgd = Codec{
	Name: "qsgd", ID: 7, HasUnbiased: true, MinBytes: 4,
	Encode: encodeQSGD, Decode: decodeQSGD,
	Distortion: func(n int, p Params) (float64, bool) {
		ratios := []point{{0.1, 120}, {0.5, 25.5}, {1, 14.4}, {2, 8.8}, {4, 9}, {8, 39}, {16, 600}}
		return shannon(p.bits(n)) * interpolate(p.bits(n), ratios), false
	},
}

func encodeQSGD(dst []byte, y, x []float32, p Params) ([]byte, float64) {
	p.Unbiased = true
	k := integerPool.get(len(x))
	defer k.release()
	fineness, _ := stepSearch(x, p).run(func(fineness dial) float64 {
		roundToSteps(k.values, x, fineness, p)
		return float64(len(appendElias(dst, k.values)) - len(dst))
	})
	step, _ := roundToSteps(k.values, x, fineness, p)
	kernel.FromSteps(y, k.values, 0)
	return appendElias(dst, k.values), step
}

// appendElias writes the non-zeros, and ends with the gap that leads just past the last value.
func appendElias(dst []byte, k []int32) []byte {
	w, last := coder.BitWriter{Bytes: dst}, -1
	for i, v := range k {
		if v != 0 {
			w.WriteGamma(uint32(i - last))
			w.Write(uint64(uint32(v)>>31), 1)
			w.WriteGamma(uint32(max(v, -v)))
			last = i
		}
	}
	w.WriteGamma(uint32(len(k) - last))
	return w.Close()
}

func decodeQSGD(y []float32, body []byte, _ Params) error {
	r := coder.BitReader{Bytes: body}
	clear(y)
	i := int(r.ReadGamma()) - 1
	for ; i < len(y); i += int(r.ReadGamma()) {
		negative := uint32(r.Read(1))
		y[i] = math.Float32frombits(math.Float32bits(float32(r.ReadGamma())) | negative<<31)
	}
	if i != len(y) {
		return ErrCorrupt
	}
	return r.Close()
}
