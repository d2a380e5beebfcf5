package report

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// texts parses a picture strictly and returns its text.
func texts(t rapid.TB, svg []byte) []string {
	var found []string
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return found
		} else if err != nil {
			t.Fatal(err)
		}
		if text, ok := token.(xml.CharData); ok {
			found = append(found, string(text))
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const name = `</text><script>"a"&'b'</script>`
	charts := []Chart{
		Lines{Title: name, X: Axis{Label: name}, Series: []Series{{Name: name, X: []float64{1, 2}, Y: []float64{1, 2}}}},
		Bars{Label: "\x00\xff", Names: []string{name}, Values: []float64{1}},
		Heat{X: []float64{1}, Y: []float64{1}, Values: [][]float64{{1}}, Blank: name},
	}
	for _, chart := range charts {
		svg, err := SVG(chart)
		if err != nil || !slices.Contains(texts(t, svg), name) {
			t.Errorf("%T lost its text: %v", chart, err)
		}
	}
	page := New(name)
	page.Heading(name)
	page.Text(name)
	page.Table([]string{name}, [][]string{{name}})
	page.Charts(charts...)
	html, err := page.HTML()
	if err != nil || bytes.Contains(html, []byte("<script")) || bytes.Count(html, []byte("<svg")) != len(charts) {
		t.Errorf("error %v, page %s", err, html)
	}
}

func TestAnyNumbersCanBeDrawn(t *testing.T) {
	value := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1, 1 + 1e-15, -1, math.NaN(), math.Inf(1), math.Inf(-1), 5e-324}))
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, 4).Draw(t, "n")
		x, y := rapid.SliceOfN(value, n, n).Draw(t, "x"), rapid.SliceOfN(value, n, n).Draw(t, "y")
		across, up := Axis{Log: rapid.Bool().Draw(t, "log x")}, Axis{Log: rapid.Bool().Draw(t, "log y")}
		svg, err := SVG(
			Lines{X: across, Y: up, Series: []Series{{X: x, Y: y, Points: true}}},
			Bars{Names: make([]string, n), Values: y},
			Heat{X: make([]float64, n+1), Y: []float64{0}, Values: [][]float64{append(y, 1)}, Scale: up})
		if err != nil || bytes.Contains(svg, []byte("NaN")) || bytes.Contains(svg, []byte("Inf")) || len(texts(t, svg)) == 0 {
			t.Fatalf("error %v, picture %s", err, svg)
		}
	})
}

func TestLongTraceMakesSmallPicture(t *testing.T) {
	var s Series
	for i := range 200_000 {
		s.X, s.Y = append(s.X, float64(i)), append(s.Y, 2+math.Sin(float64(i)))
	}
	if svg, err := SVG(Lines{Series: []Series{s}}); err != nil || len(svg) > 40_000 {
		t.Errorf("%d bytes, error %v", len(svg), err)
	}
}

func TestLogLabels(t *testing.T) {
	var labels []string
	for _, tick := range logTicks(3e-5, 20) {
		if tick.Label != "" {
			labels = append(labels, tick.Label)
		}
	}
	if got, want := strings.Join(labels, " "), "1e-4 1e-3 0.01 0.1 1 10"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMismatchedLengthsFailThePage(t *testing.T) {
	page := New("")
	page.Charts(Lines{Series: []Series{{X: []float64{1}}}})
	if _, err := page.HTML(); err == nil {
		t.Error("no error")
	}
}
