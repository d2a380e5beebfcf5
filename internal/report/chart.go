package report

import (
	"bytes"
	"fmt"
	"image/color"
	"math"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The size of a chart without its legend, and the space around it, in points.
const (
	chartWidth  vg.Length = 340
	chartHeight vg.Length = 260
	margin      vg.Length = 10
)

// maxLabel is the length at which a name in a legend or on an axis is cut short.
const maxLabel = 40

// Chart is a [Lines], a [Bars] or a [Heat].
type Chart interface {
	figure() (*figure, error)
}

// figure is a plot with a legend to its right, where it hides no data.
type figure struct {
	*plot.Plot
	legend             plot.Legend
	width, height, key vg.Length // key is the legend's width
}

func newFigure(title, x, y string) *figure {
	f := &figure{Plot: plot.New(), legend: plot.NewLegend(), width: chartWidth, height: chartHeight}
	f.Title.Text, f.X.Label.Text, f.Y.Label.Text = printable(title), printable(x), printable(y)
	f.Title.Padding = 8
	setFont(12, &f.Title.TextStyle)
	setFont(10, &f.X.Label.TextStyle, &f.Y.Label.TextStyle, &f.legend.TextStyle)
	setFont(9, &f.X.Tick.Label, &f.Y.Tick.Label)
	f.X.Label.Padding, f.Y.Label.Padding = 4, 4
	f.legend.Top, f.legend.Left, f.legend.Padding, f.legend.YOffs = true, true, 3, -16
	return f
}

func setFont(size vg.Length, styles ...*text.Style) {
	for _, s := range styles {
		s.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
	}
}

func (f *figure) addLegend(name string, thumbnails ...plot.Thumbnailer) {
	name = label(name)
	f.legend.Add(name, thumbnails...)
	f.key = max(f.key, margin+f.legend.ThumbnailWidth+f.legend.TextStyle.Width("  "+name))
}

// SVG draws charts in a row, as one picture.
func SVG(charts ...Chart) ([]byte, error) {
	figures := make([]*figure, len(charts))
	width, height := margin, vg.Length(0)
	for i, chart := range charts {
		f, err := chart.figure()
		if err != nil {
			return nil, fmt.Errorf("drawing a chart: %w", err)
		}
		figures[i] = f
		width += f.width + f.key + margin
		height = max(height, f.height+2*margin)
	}
	width, height = vg.Length(math.Ceil(float64(width))), vg.Length(math.Ceil(float64(height)))
	canvas := vgsvg.New(width, height)
	whole := draw.New(canvas)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	left := margin
	for _, f := range figures {
		f.Draw(draw.Crop(whole, left, left+f.width-width, margin, -margin))
		left += f.width + margin
		f.legend.Draw(draw.Crop(whole, left, 0, margin, -margin))
		left += f.key
	}
	var out bytes.Buffer
	if _, err := canvas.WriteTo(&out); err != nil {
		return nil, err
	}
	// Without its XML prologue the picture is valid both alone and inside HTML. Arial and Helvetica
	// have the widths of the font that the layout was measured in.
	svg := out.Bytes()[bytes.Index(out.Bytes(), []byte("<svg")):]
	return bytes.ReplaceAll(svg, []byte(`style="font-family:Liberation Sans`),
		[]byte(`style="font-family:Arial,Helvetica,Liberation Sans,sans-serif`)), nil
}

// printable replaces the characters that XML forbids.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF {
			return ' '
		}
		return r
	}, s)
}

func label(s string) string {
	if r := []rune(s); len(r) > maxLabel {
		s = string(r[:maxLabel-1]) + "…"
	}
	return printable(s)
}

// drawable reports whether v is finite, with room to spare for the arithmetic of an axis.
func drawable(v float64) bool { return math.Abs(v) < 1e150 }

// hue returns the i-th of a cycle of colours that colour-blind readers can tell apart (Okabe and Ito's,
// with two of Paul Tol's for their yellow).
func hue(i int) color.Color {
	rgb := hues[i%len(hues)]
	return color.RGBA{R: uint8(rgb >> 16), G: uint8(rgb >> 8), B: uint8(rgb), A: 255}
}

var hues = [...]uint32{0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, 0x000000, 0x882255, 0x999933}

var gridColor = color.Gray{Y: 200}
