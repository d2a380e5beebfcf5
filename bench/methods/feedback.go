package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/report"
	"github.com/laconic-ml/laconic/internal/vectors"
)

// feedback races error feedback on least squares with Gaussian values, at the proved step and with the search.
// It has one worker, the setting in which Berg Thomsen, Taylor and Dieuleveut (2025) compare the worst cases.
func feedback() {
	const n, d, goal = 4000, 200, 1e-8
	x, w, y := vectors.Gaussian.Draw(n*d, 1), vectors.Gaussian.Draw(d, 2), vectors.Gaussian.Draw(n, 3)
	for i := range y {
		y[i] += floats.Dot(x[i*d:][:d], w)
	}
	rows := must(data.NewRegression(must(data.FromDense(n, d, x)), y))
	chart := report.Lines{Title: "at the proved step", X: report.Axis{Label: "rounds", Log: true}, Y: report.Axis{Label: "relative error", Log: true, Min: goal}}
	var table [][]string
	for _, c := range []struct {
		method, codec string
		bits          float64
	}{
		{"cgd", "top-k", 16}, {"ef", "top-k", 16}, {"ef21", "top-k", 16}, {"ef21-p", "top-k", 16}, {"ef21-momentum", "top-k", 16},
		{"ef21", "auto", 1}, {"ef21", "auto", 4}, {"dgd-def", "auto", 1}, {"dgd-def", "auto", 4},
		{"gd", "auto", 64}, {"heavy-ball", "auto", 64}, {"nesterov", "auto", 64}, {"triple-momentum", "auto", 64},
	} {
		search := laconic.Options{Loss: "squared", Unpenalized: true, NoIntercept: true, Tol: goal, Workers: 1, Method: c.method, Codec: c.codec, Bits: c.bits}
		theory := search
		theory.TheoryStep = true
		runs := must(laconic.Compare(context.Background(), rows, theory, search)).Runs
		proved, name := runs[0], fmt.Sprintf("%s:%g:%s", c.method, c.bits, c.codec)
		errors := slices.DeleteFunc(slices.Clone(proved.Errors), math.IsNaN)
		observed := math.Pow(errors[len(errors)-1]/errors[0], 1/float64(len(errors)-1))
		row := []string{name, fmt.Sprintf("%.2g", proved.Steps.Eps), fmt.Sprintf("%.3f", proved.Steps.Rate), fmt.Sprintf("%.3f", observed)}
		for _, run := range runs {
			row = append(row, "not reached")
			if p, ok := run.Reached(goal); ok {
				row[len(row)-1] = fmt.Sprint(p.Round)
			}
		}
		series := report.Series{Name: name, Y: proved.Errors}
		for _, p := range proved.Trace {
			series.X = append(series.X, float64(p.Round))
		}
		table, chart.Series = append(table, row), append(chart.Series, series)
	}
	show([]string{"method", "eps", "proved rate", "observed rate", "rounds at the proved step", "rounds with the search"}, table, chart)
}
