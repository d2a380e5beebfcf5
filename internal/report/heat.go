package report

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/moreland"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

// Heat is a heat map of equal cells. Those that are NaN or infinite are grey.
type Heat struct {
	Title          string
	XLabel, YLabel string
	// X labels the columns from the left, and Y the rows from the bottom.
	X, Y []float64
	// Values[i][j] belongs to Y[i] and X[j].
	Values [][]float64
	// Scale spreads the colours over the values. Its label heads the legend.
	Scale Axis
	// Blank, if set, names the grey cells in the legend.
	Blank string
	// Over is drawn on top, in black. It needs at least two rising values in each of X and Y.
	Over Series
}

// shades is the number of colours in a heat map. Every fourth is in the legend.
const shades = 33

func (c Heat) figure() (*figure, error) {
	var all []float64
	for _, row := range c.Values {
		if len(row) != len(c.X) {
			return nil, fmt.Errorf("a heat map of %d columns has a row of %d", len(c.X), len(row))
		}
		all = append(all, row...)
	}
	if len(all) == 0 || len(c.Values) != len(c.Y) {
		return nil, fmt.Errorf("a heat map of %d by %d cells has %d values", len(c.Y), len(c.X), len(all))
	}
	scale := plot.Axis{Scale: plot.LinearScale{}}
	c.Scale.fit(&scale, all)

	colours := moreland.SmoothBlueRed()
	colours.SetMax(shades)
	palette := make(swatches, shades)
	for i := range palette {
		var err error
		if palette[i], err = colours.At(float64(i) + 0.5); err != nil {
			return nil, err
		}
	}
	grey := color.Gray{Y: 110}
	f := newFigure(c.Title, c.XLabel, c.YLabel)
	f.Add(&plotter.HeatMap{GridXYZ: cells{c.Values, scale}, Palette: palette, NaN: grey, Min: 0, Max: 1})
	f.X.Tick.Marker, f.Y.Tick.Marker = cellTicks(c.X), cellTicks(c.Y)

	if c.Scale.Label != "" {
		f.addLegend(c.Scale.Label)
	}
	thumbnails := plotter.PaletteThumbnailers(append(palette, grey))
	for i := shades - 1; i >= 0; i -= 4 {
		share := float64(i) / (shades - 1)
		value := scale.Min + share*(scale.Max-scale.Min)
		if c.Scale.Log {
			value = scale.Min * math.Pow(scale.Max/scale.Min, share)
		}
		f.addLegend(number(value, 3), thumbnails[i])
	}
	if c.Blank != "" {
		f.addLegend(c.Blank, thumbnails[shades])
	}
	pieces, err := c.Over.pieces(false)
	for _, piece := range pieces {
		for i, p := range piece {
			piece[i] = plotter.XY{X: cellPosition(c.X, p.X), Y: cellPosition(c.Y, p.Y)}
		}
	}
	f.addSeries(c.Over, pieces, draw.LineStyle{Color: color.Black, Width: 1.5})
	return f, err
}

// cellPosition interpolates the position of v among the cells' labels.
func cellPosition(labels []float64, v float64) float64 {
	i, _ := slices.BinarySearch(labels, v)
	i = min(max(i, 1), len(labels)-1)
	return float64(i) - (labels[i]-v)/(labels[i]-labels[i-1])
}

func cellTicks(values []float64) plot.ConstantTicks {
	var ticks plot.ConstantTicks
	for i := 0; i < len(values); i += (len(values) + 6) / 7 {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: number(values[i], 3)})
	}
	return ticks
}

type swatches []color.Color

func (s swatches) Colors() []color.Color { return s }

// cells is a plotter.GridXYZ of values scaled to [0, 1].
type cells struct {
	values [][]float64
	scale  plot.Axis
}

func (g cells) Dims() (c, r int) { return len(g.values[0]), len(g.values) }
func (g cells) X(c int) float64  { return float64(c) }
func (g cells) Y(r int) float64  { return float64(r) }

func (g cells) Z(c, r int) float64 {
	if v := g.values[r][c]; drawable(v) {
		return g.scale.Norm(min(max(v, g.scale.Min), g.scale.Max))
	}
	return math.NaN()
}
