package report

import (
	"fmt"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// Bars is a chart of named horizontal bars, the first on top. Negative values have their own colour.
type Bars struct {
	Title string
	// Label names the values' axis.
	Label  string
	Names  []string
	Values []float64
}

func (c Bars) figure() (*figure, error) {
	n := len(c.Values)
	if len(c.Names) != n {
		return nil, fmt.Errorf("%d names for %d bars", len(c.Names), n)
	}
	f := newFigure(c.Title, c.Label, "")
	f.height = 70 + 15*vg.Length(n)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = gridColor, nil
	f.Add(grid)
	names := make([]string, max(n, 1))
	for i, v := range c.Values {
		names[n-1-i] = label(c.Names[i])
		f.width = max(f.width, chartWidth+f.Y.Tick.Label.Width(names[n-1-i]))
		if !drawable(v) {
			continue
		}
		bar, err := plotter.NewBarChart(plotter.Values{v}, 10)
		if err != nil {
			return nil, err
		}
		bar.Horizontal, bar.XMin, bar.Color, bar.LineStyle.Width = true, float64(n-1-i), hue(0), 0
		if v < 0 {
			bar.Color = hue(1)
		}
		f.Add(bar)
	}
	f.NominalY(names...)
	f.Y.Min, f.Y.Max = -0.5, float64(len(names))-0.5
	Axis{}.fit(&f.X, append([]float64{0}, c.Values...))
	return f, nil
}
