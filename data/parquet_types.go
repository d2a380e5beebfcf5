package data

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// A converter reads the values of a Parquet column: as numbers if it can, and always as text. One for
// a vector or for a type that is not supported has neither function.
type converter struct {
	columnType
	number func(parquet.Value) number
	// text gives nothing for NaN.
	text func(parquet.Value) []byte
	// isString says that the values are text as they stand.
	isString bool
}

// newConverter keeps to what version 1 of the model format knew, if told to: that had no durations, and
// spelt every number as its float64.
func newConverter(column *parquet.Column, note annotation, version1 bool) converter {
	if isSparkVector(column) {
		return converter{columnType: columnType{kind: Vector}}
	}
	if !column.Leaf() || column.Repeated() {
		return converter{columnType: columnType{kind: Categorical, unreadable: true}}
	}
	if note.half {
		return fractions(func(v parquet.Value) float64 { return float16(binary.LittleEndian.Uint16(v.ByteArray())) }, 16)
	}
	var logical format.LogicalTypeValue
	if t := column.Type().LogicalType(); t != nil {
		logical = t.Value
	}
	physical := column.Type().Kind
	switch t := logical.(type) {
	case *format.NullType:
		return converter{columnType: columnType{kind: Empty}, text: func(parquet.Value) []byte { return nil }}
	case *format.DecimalType:
		return decimals(int(t.Scale), version1)
	case *format.DateType:
		return instants(time.DateOnly, func(v parquet.Value) time.Time { return time.Unix(wholeValue(v)*secondsInDay, 0) })
	case *format.TimestampType:
		return instants(timestampLayout, ticksOf(t.Unit))
	case *format.TimeType:
		if note.tick != 0 && !version1 {
			return durations(t.Unit.Value.Duration()) // as fastparquet stores them
		}
		return words(instants(time.TimeOnly+".999999999", ticksOf(t.Unit)).text)
	case *format.UUIDType:
		return words(func(v parquet.Value) []byte {
			b := v.ByteArray()
			return fmt.Appendf(nil, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		})
	case *format.IntType:
		if !t.IsSigned && physical() == parquet.Int32 {
			return integers(func(v parquet.Value) int64 { return int64(v.Uint32()) })
		} else if !t.IsSigned {
			c := fractions(func(v parquet.Value) float64 { return float64(v.Uint64()) }, 64)
			c.text = func(v parquet.Value) []byte { return strconv.AppendUint(nil, v.Uint64(), 10) }
			return c
		}
	}
	switch physical() {
	case parquet.Int32, parquet.Int64:
		if note.tick != 0 && !version1 {
			return durations(note.tick)
		}
		return integers(wholeValue)
	case parquet.Int96:
		return instants(timestampLayout, int96Time)
	case parquet.Float:
		if !version1 {
			return fractions(func(v parquet.Value) float64 { return float64(v.Float()) }, 32)
		}
		return fractions(func(v parquet.Value) float64 { return float64(v.Float()) }, 64)
	case parquet.Double:
		return fractions(parquet.Value.Double, 64)
	case parquet.Boolean:
		return words(func(v parquet.Value) []byte { return strconv.AppendBool(nil, v.Boolean()) })
	case parquet.ByteArray:
		c := words(parquet.Value.ByteArray)
		c.isString = true
		return c
	}
	return converter{columnType: columnType{kind: Categorical, unreadable: true}}
}

func words(text func(parquet.Value) []byte) converter {
	return converter{columnType: columnType{kind: Categorical}, text: text}
}

// integers keeps every digit in text, as they may be identifiers.
func integers(get func(parquet.Value) int64) converter {
	return converter{
		columnType: columnType{kind: Numeric, whole: true},
		number:     func(v parquet.Value) number { return fromFloat(float64(get(v))) },
		text:       func(v parquet.Value) []byte { return strconv.AppendInt(make([]byte, 0, 16), get(v), 10) },
	}
}

func wholeValue(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// fractions spells each value with the fewest digits that tell it from the other floats of its bits.
func fractions(get func(parquet.Value) float64, bits int) converter {
	return converter{
		columnType: columnType{kind: Numeric},
		number:     func(v parquet.Value) number { return fromFloat(get(v)) },
		text: func(v parquet.Value) []byte {
			x := get(v)
			switch {
			case math.IsNaN(x):
				return nil
			case x == 0:
				return []byte("0")
			case bits == 16:
				return strconv.AppendFloat(nil, shortestFloat16(x), 'f', -1, 64)
			}
			return strconv.AppendFloat(make([]byte, 0, 24), x, 'f', -1, bits)
		},
	}
}

// float16 decodes IEEE 754's half precision.
func float16(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	x := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		x = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		x = math.Inf(1)
	case exponent == 31:
		x = math.NaN()
	}
	return math.Copysign(x, float64(int16(bits)))
}

// shortestFloat16 returns the number of fewest digits that rounds to a half-precision value.
func shortestFloat16(x float64) float64 {
	halfStep := math.Ldexp(1, max(math.Ilogb(x), -14)-11)
	for digits := 1; digits <= 5; digits++ {
		if short, err := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64); err == nil && math.Abs(short-x) < halfStep {
			return short
		}
	}
	return x
}

// durations gives seconds, whatever the tick.
func durations(tick time.Duration) converter {
	ticks := float64(time.Second / tick)
	return fractions(func(v parquet.Value) float64 { return float64(wholeValue(v)) / ticks }, 64)
}

const timestampLayout = time.DateTime + ".999999999"

func instants(layout string, get func(parquet.Value) time.Time) converter {
	return converter{
		columnType: columnType{kind: Numeric, unit: Date},
		number: func(v parquet.Value) number {
			t := get(v)
			return fromFloat(daysOf(t.Unix(), float64(t.Nanosecond())/1e9))
		},
		text: func(v parquet.Value) []byte { return get(v).UTC().AppendFormat(nil, layout) },
	}
}

func ticksOf(unit format.TimeUnit) func(parquet.Value) time.Time {
	size := int64(unit.Value.Duration())
	return func(v parquet.Value) time.Time {
		n := wholeValue(v)
		return time.Unix(n/(1e9/size), n%(1e9/size)*size)
	}
}

// int96Time reads the timestamp of Impala and Spark: the nanoseconds of the day, and then the Julian day.
func int96Time(v parquet.Value) time.Time {
	const julianEpoch = 2440588 // 1970-01-01
	parts := v.Int96()
	return time.Unix((int64(int32(parts[2]))-julianEpoch)*secondsInDay, int64(parts[1])<<32|int64(parts[0]))
}

// decimals reads a DECIMAL: an integer, or big-endian bytes in two's complement, times 10^-scale.
func decimals(scale int, version1 bool) converter {
	digitsOf := func(v parquet.Value) []byte {
		if kind := v.Kind(); kind == parquet.Int32 || kind == parquet.Int64 {
			return strconv.AppendInt(nil, wholeValue(v), 10)
		}
		b := v.ByteArray()
		m := new(big.Int).SetBytes(b)
		if len(b) > 0 && b[0] >= 0x80 {
			m.Sub(m, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		return m.Append(nil, 10)
	}
	value := func(v parquet.Value) number {
		if n, ok := parseNumber(strconv.AppendInt(append(digitsOf(v), 'e'), int64(-scale), 10)); ok {
			return n
		}
		return fromFloat(math.Inf(1))
	}
	const mostPlaces = 76 // of Arrow's widest decimal
	text := func(v parquet.Value) []byte {
		digits := digitsOf(v)
		if scale == 0 && (!version1 || v.Kind() == parquet.Int64) {
			return digits
		}
		if version1 || scale < 0 || scale > mostPlaces {
			return []byte(formatNumber(value(v)))
		}
		size, negative := cutSign(digits)
		size = append(bytes.Repeat([]byte("0"), max(scale+1-len(size), 0)), size...)
		sign := ""
		if negative {
			sign = "-"
		}
		return fmt.Appendf(nil, "%s%s.%s", sign, size[:len(size)-scale], size[len(size)-scale:])
	}
	return converter{columnType: columnType{kind: Numeric}, number: value, text: text}
}

// cell returns a value as text, untrimmed.
func (c *converter) cell(v parquet.Value) []byte {
	if v.IsNull() {
		return nil
	}
	return c.text(v)
}
