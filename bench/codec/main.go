// Command codec measures the codecs and the learning codes.
//
//	go run ./bench/codec distortion [FILE.npy...]   error against Shannon's bound, also on your own vectors
//	go run ./bench/codec speed                      against numpy and the portable kernels; needs python3 with numpy
//	go run ./bench/codec against PROGRAM            the trellis against this command as built at another commit
//	go run ./bench/codec tensors FILE.safetensors   write 2 GB of bfloat16 weights, on which to time laconic codec
//	go run ./bench/codec training DATA...           the codec's share of the time to train with 8 workers
//	go run ./bench/codec rotation PAGE.html         four simple codecs with and without the rotation
//	go run ./bench/codec risk PAGE.html             the learning codes against the minimax bound
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/report"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) >= 1 && args[0] == "distortion":
		return distortion(args[1:])
	case len(args) >= 2 && args[0] == "training":
		return training(args[1:])
	case len(args) == 1 && args[0] == "speed":
		return speed()
	case len(args) == 2 && args[0] == "against":
		return against(args[1])
	case len(args) == 2 && args[0] == "tensors":
		return writeTensors(args[1])
	case len(args) == 1 && args[0] == timeTrellisCommand:
		return printTrellisTime()
	case len(args) == 2 && args[0] == "rotation":
		return rotation(args[1])
	case len(args) == 2 && args[0] == "risk":
		return risk(args[1])
	}
	return errors.New("usage: codec distortion [FILE.npy...] | speed | against PROGRAM | tensors FILE.safetensors | " +
		"training DATA... | rotation PAGE.html | risk PAGE.html")
}

// printHeader starts a Markdown table.
func printHeader(first string, budgets []float64) {
	fmt.Printf("\n| %s |", first)
	for _, bits := range budgets {
		fmt.Printf(" %g |", bits)
	}
	fmt.Printf("\n|---|%s\n", strings.Repeat("--:|", len(budgets)))
}

func printRow(name string, values []float64) {
	fmt.Printf("| %s |", name)
	for _, v := range values {
		fmt.Printf(" %.4g |", v)
	}
	fmt.Println()
}

// draw prints the charts' figures, and saves the charts, in pairs, as a page.
func draw(path, title, text string, charts []report.Lines) error {
	page := report.New(title)
	page.Text(text)
	for i, chart := range charts {
		printHeader(chart.Title, chart.Series[0].X)
		for _, series := range chart.Series {
			printRow(series.Name, series.Y)
		}
		if i%2 == 1 {
			page.Charts(charts[i-1], chart)
		}
	}
	html, err := page.HTML()
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, html)
}
