package report

import (
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
)

// Axis describes one axis of a line chart.
type Axis struct {
	Label string
	// Log makes the axis logarithmic. Values of zero or less are then drawn at the bottom of a
	// vertical axis, and left off a horizontal one.
	Log bool
	// Min and Max, where not zero, fix the ends of the axis.
	Min, Max float64
}

// fit sets the range and the ticks of an axis to cover the values.
func (a Axis) fit(axis *plot.Axis, values []float64) {
	lo, hi := math.Inf(1), math.Inf(-1)
	for _, v := range values {
		if drawable(v) && (!a.Log || v > 1e-150) {
			lo, hi = min(lo, v), max(hi, v)
		}
	}
	if lo > hi {
		lo, hi = 1, 1
	}
	if a.Min != 0 {
		lo = a.Min
	}
	if a.Max != 0 {
		hi = a.Max
	}
	hi = max(lo, hi)
	if a.Log {
		axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.TickerFunc(logTicks)
		if hi < 4*lo { // too narrow to be sure of two labels
			lo, hi = lo/2, hi*2
		}
	} else {
		axis.Tick.Marker = plot.TickerFunc(linearTicks)
		if size := math.Abs(hi); hi-lo <= 1e-9*size+1e-100 {
			lo, hi = lo-max(size/10, 1e-3), hi+max(size/10, 1e-3)
		}
	}
	axis.Min, axis.Max = lo, hi
}

// logTicks labels at most about eight powers of ten, and 2 and 5 times them on a short axis.
func logTicks(lo, hi float64) []plot.Tick {
	decades := math.Log10(hi) - math.Log10(lo)
	stride := int(decades/8) + 1
	var ticks []plot.Tick
	for e := int(math.Floor(math.Log10(lo))); math.Pow10(e) <= hi; e++ {
		for m := 1; m < 10 && (m == 1 || decades < 6); m++ {
			tick := plot.Tick{Value: float64(m) * math.Pow10(e)}
			if m == 1 && e%stride == 0 || decades < 2 && (m == 2 || m == 5) {
				tick.Label = number(tick.Value, 3)
			}
			if lo <= tick.Value && tick.Value <= hi {
				ticks = append(ticks, tick)
			}
		}
	}
	return ticks
}

// linearTicks labels the multiples of 1, 2 or 5 times a power of ten.
func linearTicks(lo, hi float64) []plot.Tick {
	step := math.Pow10(int(math.Floor(math.Log10((hi - lo) / 7))))
	for _, m := range []float64{1, 2, 5, 10} {
		if (hi-lo)/(m*step) <= 7 {
			step *= m
			break
		}
	}
	var ticks []plot.Tick
	for i := int64(math.Ceil(lo / step)); float64(i)*step <= hi; i++ {
		ticks = append(ticks, plot.Tick{Value: float64(i) * step, Label: number(float64(i)*step, 12)})
	}
	return ticks
}

// number writes v in a few characters: 0.01, 2500, 1e-6, 2e7.
func number(v float64, digits int) string {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'e', digits-1, 64), 64)
	if size := math.Abs(v); v == 0 || size >= 0.01 && size < 1e4 {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return strings.NewReplacer("e+0", "e", "e-0", "e-", "e+", "e").Replace(strconv.FormatFloat(v, 'e', -1, 64))
}
