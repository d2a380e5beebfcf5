package main

import (
	"fmt"
	"math"
	"os"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/report"
	"github.com/laconic-ml/laconic/internal/vectors"
)

const trials = 10

// source returns the vector for a trial.
type source func(trial uint64) []float64

func drawn(kind vectors.Kind, n int) source {
	return func(trial uint64) []float64 { return kind.Draw(n, trial) }
}

// meanErrors returns the mean NMSE at each budget, of whole messages that are really decoded.
func meanErrors(draw source, o codec.Options, budgets []float64) ([]float64, error) {
	means := make([]float64, len(budgets))
	for o.Key = range uint64(trials) {
		x := draw(o.Key)
		for i, bits := range budgets {
			o.Bits = bits
			message, err := codec.Encode(nil, x, nil, o)
			if err != nil {
				return nil, err
			}
			decoded, err := codec.Decode[float64](message, len(x))
			if err != nil {
				return nil, err
			}
			means[i] += codec.NMSE(x, decoded) / trials
		}
	}
	return means, nil
}

// distortion prints errors as multiples of 4^-B: auto's on each kind of vector, and each codec's on Gaussian ones.
func distortion(files []string) error {
	type row struct {
		name    string
		draw    source
		options codec.Options
	}
	var rows []row
	for _, n := range []int{7850, 20000} {
		for _, kind := range vectors.Kinds() {
			rows = append(rows, row{fmt.Sprintf("auto, %s, %d", kind.Name, n), drawn(kind, n), codec.Options{}})
		}
	}
	for _, path := range files {
		x, err := readVector(path)
		if err != nil {
			return fmt.Errorf("%s, which must hold float64 values: %w", path, err)
		}
		rows = append(rows, row{"auto, " + path, func(uint64) []float64 { return x }, codec.Options{}})
	}
	for _, name := range codec.Names()[1:] {
		rows = append(rows, row{name + ", gaussian, 7850", drawn(vectors.Gaussian, 7850), codec.Options{Codec: name}})
	}
	budgets := []float64{0.1, 0.5, 1, 2, 4, 8, 16}
	printHeader("NMSE / 4^-B at B =", budgets)
	for _, r := range rows {
		ratios, err := meanErrors(r.draw, r.options, budgets)
		if err != nil {
			return err
		}
		for i, bits := range budgets {
			ratios[i] *= math.Exp2(2 * bits)
		}
		printRow(r.name, ratios)
	}
	return nil
}

func readVector(path string) (x []float64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = npy.Read(file, &x)
	return x, err
}

// rotation plots the simple codecs with and without the rotation, on heavy-tailed vectors.
func rotation(path string) error {
	budgets := []float64{0.5, 1, 2, 3, 4, 6, 8}
	var charts []report.Lines
	for _, name := range []string{"top-k", "rand-k", "sign", "qsgd"} {
		chart := report.Lines{
			Title: name + " on cubed Gaussians",
			X:     report.Axis{Label: "budget, bits a coordinate"}, Y: report.Axis{Label: "NMSE", Log: name == "top-k" || name == "qsgd"},
		}
		for _, label := range []string{"as it is", "rotated"} {
			means, err := meanErrors(drawn(vectors.GaussianCubed, 7850), codec.Options{Codec: name, Rotate: label == "rotated"}, budgets)
			if err != nil {
				return err
			}
			chart.Series = append(chart.Series, report.Series{Name: label, X: budgets, Y: means, Points: true})
		}
		charts = append(charts, chart)
	}
	return draw(path, "Simple codecs, with and without the rotation", "Mean of 10 vectors of 7,850 values. "+
		"Sign never uses more than one bit a coordinate.", charts)
}
