package report

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot/plotter"
)

// Bands is a line chart with a shaded band around some of its lines.
type Bands struct {
	Lines
	// Low and High have the edges of each series' band at its own X, or nil where it has none.
	Low, High [][]float64
}

func (c Bands) figure() (*figure, error) {
	const opacity = 48 // of 255, so that lines and other bands show through
	f, err := c.Lines.figure()
	if err != nil {
		return nil, err
	}
	x, y := f.X, f.Y
	for i, low := range c.Low {
		if low == nil {
			continue
		}
		var edges [2]plotter.XYs
		for side, values := range [][]float64{low, c.High[i]} {
			pieces, err := Series{X: c.Series[i].X, Y: values}.pieces(c.X.Log)
			if err != nil {
				return nil, err
			}
			edges[side] = thin(slices.Concat(pieces...), x)
			for j, point := range edges[side] {
				edges[side][j].Y = min(max(point.Y, y.Min), y.Max)
			}
		}
		slices.Reverse(edges[1])
		if outline := slices.Concat(edges[:]...); len(outline) > 2 {
			shade := color.NRGBAModel.Convert(hue(i)).(color.NRGBA)
			shade.A = opacity
			f.Add(&plotter.Polygon{XYs: []plotter.XYs{outline}, Color: shade})
		}
	}
	f.X, f.Y = x, y // Add has widened them to the data
	return f, nil
}
