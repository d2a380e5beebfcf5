package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/report"
	"github.com/laconic-ml/laconic/internal/tile"
	"github.com/laconic-ml/laconic/internal/vectors"
)

// The experiments of Saha, Pilanci and Goldsmith (2022). A stream's header is on top of its budget.

var budgets = []float64{0.5, 1, 2, 3, 4}

// synthetic returns rows of Gaussians cubed, with unit variance, and targets that are linear in them plus noise.
func synthetic(rows, columns int, noise float64) *data.Dataset {
	x, w, y := vectors.GaussianCubed.Draw(rows*columns, 1), vectors.Gaussian.Draw(columns, 2), make([]float64, rows)
	floats.Scale(1/math.Sqrt(15), x)
	floats.Scale(1/floats.Norm(w, 2), w)
	rng := rand.New(rand.NewPCG(3, 0))
	for i := range y {
		y[i] = floats.Dot(x[i*columns:][:columns], w) + noise*rng.NormFloat64()
	}
	return must(data.NewRegression(must(data.FromDense(rows, columns, x)), y))
}

// shirts returns Fashion-MNIST's 2,000 test images of T-shirts and shirts, with targets of -1 and 1.
func shirts(folder string) *data.Dataset {
	all := read(filepath.Join(folder, "fashion.test"))
	var kept []int
	var y []float64
	for i, class := range all.Y {
		if target, ok := map[string]float64{"0": -1, "6": 1}[all.Schema.Classes[int(class)]]; ok {
			kept, y = append(kept, i), append(y, target)
		}
	}
	return must(data.NewRegression(all.Select(kept).X, y))
}

// signs turns a regression into the classification of its targets' signs.
func signs(rows *data.Dataset) *data.Dataset {
	labels := make([]float64, len(rows.Y))
	for i, y := range rows.Y {
		labels[i] = math.Copysign(1, y)
	}
	return must(data.NewClassification(rows.X, labels))
}

// curvatures returns the least and largest eigenvalues of the Hessian of ridge regression.
func curvatures(x *data.Matrix, l2 float64) (mu, l float64) {
	dense := mat.NewDense(x.Rows, x.Cols, nil)
	tile.EachValue(x, dense.Set, nil)
	var gram mat.SymDense
	gram.SymOuterK(1/float64(x.Rows), dense.T())
	var eigen mat.EigenSym
	eigen.Factorize(&gram, false)
	return slices.Min(eigen.Values(nil)) + l2, slices.Max(eigen.Values(nil)) + l2
}

// againstBits shows a bound, and a figure for each codec, at each budget.
func againstBits(title, figure, boundName string, bound func(bits float64) float64, codecs []string, measure func(codec string, bits float64) float64) {
	chart := report.Lines{Title: title, X: report.Axis{Label: "bits a coordinate"}, Y: report.Axis{Label: figure, Log: true}}
	header := []string{title}
	for _, bits := range budgets {
		header = append(header, fmt.Sprintf("B = %g", bits))
	}
	var rows [][]string
	for i, name := range append([]string{boundName}, codecs...) {
		row, series := []string{name}, report.Series{Name: name, X: budgets, Dashed: i == 0, Points: i > 0}
		for _, bits := range budgets {
			value := bound(bits)
			if i > 0 {
				value = measure(name, bits)
			}
			row, series.Y = append(row, fmt.Sprintf("%#.3g", value)), append(series.Y, value)
		}
		rows, chart.Series = append(rows, row), append(chart.Series, series)
	}
	show(header, rows, chart)
}

// dgdDEF measures the mean factor by which a round shrinks sqrt(P - P*), over 60 rounds or until rounding would tell.
func dgdDEF(folder string) {
	for _, c := range []struct {
		name     string
		rows     *data.Dataset
		l2, goal float64
	}{
		{"synthetic, 16,000 x 500", synthetic(16_000, 500, 0), 0, 1e-20},
		{"Fashion-MNIST, l2 = 100", shirts(folder), 100, 1e-11},
	} {
		options := laconic.Options{Loss: "squared", L2: c.l2, Unpenalized: c.l2 == 0, NoIntercept: true}
		best := optimum(c.rows, options)
		mu, l := curvatures(c.rows.X, c.l2)
		options.Method, options.Workers, options.Step, options.MaxRounds = "dgd-def", 1, 2/(l+mu), 63
		bound := func(bits float64) float64 { return max((l-mu)/(l+mu), math.Exp2(-bits)) }
		codecs := []string{"auto", "trellis", "fast", "democratic", "near-democratic"}
		againstBits(c.name, "rate", "max(sigma, 2^-B)", bound, codecs, func(codec string, bits float64) float64 {
			options.Codec, options.Bits = codec, bits
			errors := descent(c.rows, options, best, c.goal)
			return math.Pow(errors[len(errors)-1], 0.5/float64(len(errors)-1))
		})
	}
}

// dqPSGD measures P - P* after 500 rounds with batches of 32, as the mean of three seeds. The lower bound
// of Mayekar and Tyagi (2020) is of the order 1/sqrt(T min(1, B)), so it is drawn through the unquantised gap.
func dqPSGD(folder string) {
	made, images := synthetic(2000, 256, 0.5), shirts(folder)
	for _, c := range []struct {
		name, loss string
		rows       *data.Dataset
	}{
		{"least squares, synthetic", "squared", made}, {"SVM, synthetic", "hinge", signs(made)},
		{"least squares, Fashion-MNIST", "squared", images}, {"SVM, Fashion-MNIST", "hinge", signs(images)},
	} {
		options := laconic.Options{Loss: c.loss, L2: 0.1, NoIntercept: true}
		best := optimum(c.rows, options)
		options.Method, options.Workers, options.LocalSteps, options.MaxRounds = "dq-psgd", 1, 32, 501
		gap := func(codec string, bits float64) (mean float64) {
			options.Codec, options.Bits = codec, bits
			for options.Seed = range 3 {
				mean += (must(laconic.Train(context.Background(), c.rows, options)).Objective - best) / 3
			}
			return mean
		}
		exact := gap("auto", 64)
		bound := func(bits float64) float64 { return exact / math.Sqrt(min(1, bits)) }
		againstBits(c.name, "P − P*", "unquantised / sqrt(min(1, B))", bound, []string{"auto", "near-democratic"}, gap)
	}
}
