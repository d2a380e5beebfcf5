package codec

import (
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/internal/vectors"
)

func TestARegisteredCodecCanBeRotated(t *testing.T) {
	defer func(codecs []*Codec) { table.codecs = codecs }(slices.Clone(table.codecs))
	bytewise := Codec{
		Name: "int8", ID: 16,
		Encode: func(dst []byte, y, x []float32, _ Params) ([]byte, float64) {
			for i, v := range x {
				dst = append(dst, byte(int8(32*v)))
				y[i] = float32(int8(32 * v))
			}
			return dst, 1.0 / 32
		},
		Decode: func(y []float32, body []byte, _ Params) error {
			if len(body) != len(y) {
				return ErrCorrupt
			}
			for i, b := range body {
				y[i] = float32(int8(b))
			}
			return nil
		},
	}
	if err := Register(bytewise); err != nil {
		t.Fatal(err)
	}
	if Register(bytewise) == nil || Register(Codec{Name: "empty", ID: 17}) == nil {
		t.Error("a duplicate or incomplete codec was accepted")
	}
	x := vectors.Gaussian.Draw(500, 1)
	for _, rotate := range []bool{false, true} {
		if _, decoded := roundTrip(t, x, Options{Codec: "int8", Bits: 8, Rotate: rotate}); NMSE(x, decoded) > 0.01 {
			t.Errorf("rotated %t: NMSE %g", rotate, NMSE(x, decoded))
		}
	}
}
