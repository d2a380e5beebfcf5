package report

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Lines is a line chart. A point that is NaN or infinite leaves a gap.
type Lines struct {
	Title  string
	X, Y   Axis
	Series []Series
	// NoLegend suits a chart that stands beside another of the same series.
	NoLegend bool
}

// Series is one line. Its colour follows from its position, and it is in the legend if it has a name.
type Series struct {
	Name string
	X, Y []float64
	// Dashed suits a bound or a reference. Points marks each point.
	Dashed, Points bool
}

func (c Lines) figure() (*figure, error) {
	f := newFigure(c.Title, c.X.Label, c.Y.Label)
	var xs, ys []float64
	pieces := make([][]plotter.XYs, len(c.Series))
	for i, s := range c.Series {
		var err error
		if pieces[i], err = s.pieces(c.X.Log); err != nil {
			return nil, err
		}
		for _, p := range slices.Concat(pieces[i]...) {
			xs, ys = append(xs, p.X), append(ys, p.Y)
		}
	}
	c.X.fit(&f.X, xs)
	c.Y.fit(&f.Y, ys)

	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = gridColor, gridColor
	f.Add(grid)
	for i, s := range c.Series {
		for _, piece := range pieces[i] {
			for j := range piece {
				if c.Y.Log && piece[j].Y <= 0 {
					piece[j].Y = f.Y.Min
				}
			}
		}
		if c.NoLegend {
			s.Name = ""
		}
		style := draw.LineStyle{Color: hue(i), Width: 1.5}
		if i >= len(hues) {
			style.Dashes = []vg.Length{1.5, 1.5}
		}
		f.addSeries(s, pieces[i], style)
	}
	return f, nil
}

// pieces splits a series at the points that cannot be drawn.
func (s Series) pieces(logX bool) ([]plotter.XYs, error) {
	if len(s.X) != len(s.Y) {
		return nil, fmt.Errorf("series %q has %d x values and %d y values", s.Name, len(s.X), len(s.Y))
	}
	pieces := []plotter.XYs{nil}
	for j, x := range s.X {
		if last := &pieces[len(pieces)-1]; drawable(x) && drawable(s.Y[j]) && (!logX || x > 0) {
			*last = append(*last, plotter.XY{X: x, Y: s.Y[j]})
		} else if *last != nil {
			pieces = append(pieces, nil)
		}
	}
	return pieces, nil
}

// addSeries draws a series inside the axes as they stand.
func (f *figure) addSeries(s Series, pieces []plotter.XYs, style draw.LineStyle) {
	if s.Dashed {
		style.Dashes = []vg.Length{5, 3}
	}
	glyph := draw.GlyphStyle{Color: style.Color, Radius: 2.5, Shape: draw.CircleGlyph{}}
	x, y := f.X, f.Y
	for _, piece := range pieces {
		piece = thin(piece, x)
		f.Add(&plotter.Line{XYs: piece, LineStyle: style})
		if s.Points || len(piece) == 1 {
			f.Add(&plotter.Scatter{XYs: piece, GlyphStyle: glyph})
		}
	}
	f.X, f.Y = x, y // Add has widened them to the data
	if s.Name != "" {
		f.addLegend(s.Name, &plotter.Line{LineStyle: style})
	}
}

// thin keeps the ends and the extremes of each run of points that share a column of the picture, so
// that a trace of any length makes a small file that looks the same.
func thin(points plotter.XYs, x plot.Axis) plotter.XYs {
	column := func(i int) float64 { return math.Floor(min(max(x.Norm(points[i].X), -1), 2) * float64(chartWidth)) }
	var kept plotter.XYs
	for start, end := 0, 0; start < len(points); start = end {
		low, high := start, start
		for here := column(start); end < len(points) && column(end) == here; end++ {
			if points[end].Y < points[low].Y {
				low = end
			} else if points[end].Y > points[high].Y {
				high = end
			}
		}
		last := -1
		for _, i := range []int{start, min(low, high), max(low, high), end - 1} {
			if i > last {
				kept, last = append(kept, points[i]), i
			}
		}
	}
	return kept
}
