package kernel

// A Decimal holds a number of up to eight decimal digits in four bytes, without the rounding that
// float32 would add: the upper 28 bits are a signed mantissa m, the lower four a count of decimal
// places e, and the value is m * 10^-e. The zero Decimal is 0.
type Decimal int32

// Limits of a Decimal.
const (
	MaxMantissa = 1<<27 - 1
	MaxPlaces   = 15
)

var tenths = [MaxPlaces + 1]float64{
	1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13, 1e-14, 1e-15,
}

// NewDecimal returns mantissa * 10^-places. The caller keeps both within the limits.
func NewDecimal(mantissa int32, places int) Decimal {
	return Decimal(mantissa<<4 | int32(places))
}

// Float returns the value, to within one unit in the last place of a float64.
func (d Decimal) Float() float64 { return float64(d>>4) * tenths[d&15] }

// Unpack writes the value of each src[i] to dst[i].
func Unpack(dst []float64, src []Decimal) { unpack(dst[:len(src)], src) }

func unpackPortable(dst []float64, src []Decimal) {
	for i, d := range src {
		dst[i] = d.Float()
	}
}
