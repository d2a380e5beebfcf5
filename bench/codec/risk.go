package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/codec/learning"
	"github.com/laconic-ml/laconic/internal/report"
	"github.com/laconic-ml/laconic/internal/vectors"
)

const noiseVariance = 0.25

// An experiment draws models of mean square 1, and observes them through a design.
type experiment struct {
	model, design string
	kind          vectors.Kind
	w             mat.Matrix
	codes         []learning.Code
	budgets       []float64
	trials        uint64
}

func identity(d int) mat.Matrix { return mat.NewDiagDense(d, floats.Span(make([]float64, d), 1, 1)) }

// perturbedOrthonormal returns a random orthogonal matrix plus Gaussian noise, which spreads its
// singular values from about 0.7 to 1.3.
func perturbedOrthonormal(d int) mat.Matrix {
	var (
		qr mat.QR
		w  mat.Dense
	)
	qr.Factorize(mat.NewDense(d, d, vectors.Gaussian.Draw(d*d, 1<<32)))
	qr.QTo(&w)
	floats.AddScaled(w.RawMatrix().Data, 0.2/math.Sqrt(float64(d)), vectors.Gaussian.Draw(d*d, 1<<33))
	return &w
}

// risk plots the learning codes' risks beside the bounds.
func risk(path string) error {
	const d = 512
	codes, budgets := []learning.Code{learning.NearDemocratic, learning.Democratic, learning.RidgeTrellis}, []float64{1, 1.5, 2, 3, 4, 6}
	perturbed := perturbedOrthonormal(d)
	tiny, few := []learning.Code{learning.NearDemocratic, learning.Democratic, learning.Spherical}, []float64{0.5, 1}
	var charts []report.Lines
	for _, e := range []experiment{
		{"Gaussian", "identity", vectors.Gaussian, identity(d), codes, budgets, 50},
		{"Gaussian", "perturbed", vectors.Gaussian, perturbed, codes, budgets, 50},
		{"Student-t(1)", "identity", vectors.Cauchy, identity(d), codes, budgets, 50},
		{"Student-t(1)", "perturbed", vectors.Cauchy, perturbed, codes, budgets, 50},
		{"Gaussian", "identity", vectors.Gaussian, identity(16), tiny, few, 200},
		{"Student-t(1)", "perturbed", vectors.Cauchy, perturbedOrthonormal(16), tiny, few, 200},
	} {
		chart, err := e.chart()
		if err != nil {
			return err
		}
		charts = append(charts, chart)
	}
	return draw(path, "Learning codes", "Mean squared error of a parameter, for models of mean square 1 and noise of variance 0.25. "+
		"The designs are the identity and a perturbed orthonormal matrix. Headers are not counted.", charts)
}

func (e experiment) chart() (report.Lines, error) {
	_, d := e.w.Dims()
	chart := report.Lines{
		Title: fmt.Sprintf("%s model, %s design, d = %d", e.model, e.design, d),
		X:     report.Axis{Label: "bits a parameter"}, Y: report.Axis{Label: "risk"},
	}
	p, err := learning.NewProblem(e.w, noiseVariance, 1)
	if err != nil {
		return chart, err
	}
	minimax, spectral := report.Series{Name: "minimax bound", X: e.budgets, Dashed: true}, report.Series{Name: "spectral bound", X: e.budgets, Dashed: true}
	for _, bits := range e.budgets {
		minimax.Y, spectral.Y = append(minimax.Y, p.MinimaxBound(bits)), append(spectral.Y, p.SpectralBound(bits))
	}
	for _, code := range e.codes {
		series := report.Series{Name: code.String(), X: e.budgets, Y: make([]float64, len(e.budgets)), Points: true}
		for i, bits := range e.budgets {
			if series.Y[i], err = e.risk(p, code, bits); err != nil {
				return chart, err
			}
		}
		chart.Series = append(chart.Series, series)
	}
	if chart.Series = append(chart.Series, minimax); e.design != "identity" {
		chart.Series = append(chart.Series, spectral)
	}
	return chart, nil
}

func (e experiment) risk(p *learning.Problem, code learning.Code, bits float64) (float64, error) {
	rows, d := e.w.Dims()
	sum, observed := 0.0, mat.NewVecDense(rows, nil)
	for trial := range e.trials {
		theta := e.kind.Draw(d, 2*trial)
		floats.Scale(math.Sqrt(float64(d))/floats.Norm(theta, 2), theta)
		observed.MulVec(e.w, mat.NewVecDense(d, theta))
		floats.AddScaled(observed.RawVector().Data, math.Sqrt(noiseVariance), vectors.Gaussian.Draw(rows, 2*trial+1))
		message, err := p.Encode(code, observed.RawVector().Data, bits, trial)
		if err != nil {
			return 0, err
		}
		estimate, err := p.Decode(message, trial)
		if err != nil {
			return 0, err
		}
		sum += math.Pow(floats.Distance(estimate, theta, 2), 2)
	}
	return sum / float64(d) / float64(e.trials), nil
}
