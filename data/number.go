package data

import (
	"bytes"
	"math"
	"strconv"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A number is a Decimal if it fits one, and otherwise NotDecimal with a float64.
type number struct {
	decimal kernel.Decimal
	wide    float64
}

// tens holds the powers of ten that a float64 holds exactly.
var tens = [23]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
	1e19, 1e20, 1e21, 1e22,
}

// exact returns the nearest float64.
func (n number) exact() float64 {
	if n.decimal == kernel.NotDecimal {
		return n.wide
	}
	return float64(n.decimal>>4) / tens[n.decimal&15]
}

// fromFloat packs v if it is a small whole number.
func fromFloat(v float64) number {
	if m := int32(v); math.Abs(v) <= kernel.MaxMantissa && float64(m) == v {
		return number{decimal: kernel.NewDecimal(m, 0)}
	}
	return number{kernel.NotDecimal, v}
}

// tokenNumber is parseNumber of token k, which Scan has usually read already.
func tokenNumber(t *kernel.Tokens, k int) (number, bool) {
	if d := t.Numbers[k]; d != kernel.NotDecimal {
		return number{decimal: d}, true
	}
	return parseNumber(t.Text(k))
}

// parseNumber reads a finite decimal number, with any sign and exponent.
func parseNumber(text []byte) (number, bool) {
	rest, negative := cutSign(text)
	mantissa, whole := kernel.Digits(0, rest)
	digits, places := rest[:whole], 0
	if whole < len(rest) && rest[whole] == '.' {
		mantissa, places = kernel.Digits(mantissa, rest[whole+1:])
		digits = rest[:whole+1+places]
	}
	if whole+places == 0 {
		return number{}, false
	}
	overflow := whole+places > 18 && len(bytes.TrimLeft(digits, "0.")) > 18
	if rest = rest[len(digits):]; len(rest) > 0 {
		power, down := cutSign(rest[1:])
		exponent, n := kernel.Digits(0, power)
		if rest[0]|0x20 != 'e' || n == 0 || n < len(power) {
			return number{}, false
		}
		overflow = overflow || n > 4
		if down {
			places += int(exponent)
		} else {
			places -= int(exponent)
		}
	}
	if !overflow {
		if n, ok := scaled(int64(mantissa), places, negative); ok {
			return n, true
		}
	}
	v, err := strconv.ParseFloat(string(text), 64)
	return fromFloat(v), err == nil
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// scaled returns m * 10^-places, for m below 10^18, if it can be rounded correctly without strconv.
func scaled(m int64, places int, negative bool) (number, bool) {
	if m == 0 {
		return number{}, true
	}
	for (m > kernel.MaxMantissa || places > kernel.MaxPlaces) && places > 0 && m%10 == 0 {
		m, places = m/10, places-1
	}
	for places < 0 && m < 1e17 {
		m, places = m*10, places+1
	}
	size := m
	if negative {
		m = -m
	}
	switch {
	case places < 0:
	case size <= kernel.MaxMantissa && places <= kernel.MaxPlaces:
		return number{decimal: kernel.NewDecimal(int32(m), places)}, true
	case size < 1<<53 && places < len(tens):
		return number{kernel.NotDecimal, float64(m) / tens[places]}, true
	case places <= 20:
		// The quotient is corrected by its remainder. A true quotient is either a tie or at least
		// 5^-places / 2 ulp from one, which is far more than the correction's own error.
		high, ten := float64(m), tens[places]
		q := high / ten
		remainder := math.FMA(-q, ten, high) + float64(m-int64(high))
		return number{kernel.NotDecimal, q + remainder/ten}, true
	}
	return number{}, false
}
