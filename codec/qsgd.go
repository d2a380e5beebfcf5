package codec

import (
	"github.com/laconic-ml/laconic/codec/internal/coder"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// qsgd rounds at random to multiples of the finest step that fits the budget, and writes the
// integers in Elias gamma codes (Alistarh et al., 2017). It is always unbiased.
var qsgd = Codec{
	Name: "qsgd", ID: 7, HasUnbiased: true, MinBytes: 4,
	Encode: encodeQSGD, Decode: decodeQSGD,
	Distortion: func(n int, p Params) (float64, bool) {
		ratios := []point{{0.1, 120}, {0.5, 25.5}, {1, 14.4}, {2, 8.8}, {4, 9}, {8, 39}, {12, 450}, {16, 6400}}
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

// appendElias writes the shorter of two codes, after a bit that says which. The dense one has every
// value's magnitude plus one. The sparse one has the gap before each non-zero and its magnitude, and
// ends with the gap that leads just past the last value. Each non-zero is followed by its sign.
func appendElias(dst []byte, k []int32) []byte {
	saving, last := 0, -1
	for i, v := range k {
		saving += coder.GammaLength(uint32(max(v, -v) + 1))
		if v != 0 {
			saving -= coder.GammaLength(uint32(i-last)) + coder.GammaLength(uint32(max(v, -v)))
			last = i
		}
	}
	sparse := saving > coder.GammaLength(uint32(len(k)-last))
	w := coder.BitWriter{Bytes: dst}
	if last = -1; sparse {
		w.Write(1, 1)
	} else {
		w.Write(0, 1)
	}
	for i, v := range k {
		if !sparse {
			w.WriteGamma(uint32(max(v, -v) + 1))
		} else if v != 0 {
			w.WriteGamma(uint32(i - last))
			w.WriteGamma(uint32(max(v, -v)))
			last = i
		}
		if v != 0 {
			w.Write(uint64(uint32(v)>>31), 1)
		}
	}
	if sparse {
		w.WriteGamma(uint32(len(k) - last))
	}
	return w.Close()
}

func decodeQSGD(y []float32, body []byte, _ Params) error {
	r := coder.BitReader{Bytes: body}
	signed := func(size uint32) float32 { return float32(size) * (1 - 2*float32(r.Read(1))) }
	clear(y)
	if sparse := r.Read(1) == 1; !sparse {
		for i := range y {
			if size := r.ReadGamma() - 1; size > 0 {
				y[i] = signed(size)
			}
		}
		return r.Close()
	}
	i := int(r.ReadGamma()) - 1
	for ; i < len(y); i += int(r.ReadGamma()) {
		y[i] = signed(r.ReadGamma())
	}
	if i != len(y) {
		return ErrCorrupt
	}
	return r.Close()
}
