package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMask(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		width, density := 1+random.IntN(700), min(1, 1.2*random.Float64())
		var ends, index []uint32
		var packed []Decimal
		want := make([]float64, (1+random.IntN(9))*width)
		for cell := range want {
			if random.Float64() < density {
				d := NewDecimal(1+random.Int32N(MaxMantissa), random.IntN(MaxPlaces+1))
				index, packed, want[cell] = append(index, uint32(cell%width)), append(packed, d), d.Float()
			}
			if cell%width == width-1 {
				ends = append(ends, uint32(len(index)))
			}
		}
		m := NewMask(nil, ends, index, width)
		packed = slices.Grow(slices.Clip(packed), random.IntN(2)*MaskSlack)
		lo := random.IntN(len(want)) * random.IntN(2)
		hi := len(want) - random.IntN(len(want)-lo+1)*random.IntN(2)

		got := slices.Repeat([]float64{-1}, hi-lo+1)
		m.Unpack(got[:hi-lo], packed, lo)
		if !slices.Equal(got, append(slices.Clone(want[lo:hi]), -1)) {
			t.Fatalf("cells %d to %d are %v, want %v", lo, hi, got, want[lo:hi])
		}
		marked := m.AppendMarked(nil, lo, hi)
		if len(marked) != m.Rank(hi)-m.Rank(lo) || slices.ContainsFunc(marked, func(cell uint32) bool { return got[cell] <= 0 || !m.Has(lo+int(cell)) }) {
			t.Fatalf("cells %d to %d have the marks %v, but the values %v", lo, hi, marked, want[lo:hi])
		}
	}
}
