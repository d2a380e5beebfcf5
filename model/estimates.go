package model

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// Estimate is a weight with its uncertainty, as in a textbook table of a generalised linear model. All but the
// weight is NaN for a feature that was left out.
type Estimate struct {
	Weight, StandardError float64
	// Low and High are the ends of the confidence interval.
	Low, High float64
	// P is the two-sided p-value for the weight being zero.
	P float64
}

// LeftOut reports whether an unpenalised fit left feature j out, as constant or collinear.
func (m *Model) LeftOut(j int) bool {
	_, found := slices.BinarySearch(m.Statistics.Collinear, j)
	return found
}

// Freedom returns the residual degrees of freedom of a model with standard errors.
func (m *Model) Freedom() float64 {
	estimated := m.Statistics.Estimated
	if estimated == 0 { // a file of version 1
		for _, e := range m.StandardErrors {
			if e > 0 && kernel.Finite(e) {
				estimated++
			}
		}
	}
	return m.Training.N - float64(estimated)
}

// Estimates returns Wald's interval at a confidence level, such as 0.95, for each of Weights, or nil if the model
// has no standard errors. Errors that rest on an estimated dispersion use Student's t, and others the normal.
func (m *Model) Estimates(level float64) []Estimate {
	if m.StandardErrors == nil {
		return nil
	}
	var statistic interface {
		CDF(float64) float64
		Quantile(float64) float64
	} = distuv.UnitNormal
	freedom, l := m.Freedom(), m.Family().Likelihood
	if l != nil && l.EstimatesDispersion && !m.Statistics.Robust && freedom > 0 && kernel.Finite(freedom) {
		statistic = distuv.StudentsT{Sigma: 1, Nu: freedom}
	}
	reach := statistic.Quantile((1 + level) / 2)
	estimates := make([]Estimate, len(m.Weights))
	for i, w := range m.Weights {
		e := m.StandardErrors[i]
		if m.LeftOut(i) {
			e = math.NaN()
		}
		estimates[i] = Estimate{Weight: w, StandardError: e, Low: w - reach*e, High: w + reach*e, P: math.NaN()}
		if kernel.Finite(w / e) {
			estimates[i].P = 2 * statistic.CDF(-math.Abs(w/e))
		}
	}
	return estimates
}

// Ratio returns what the exponential of a weight is called, or "" if it means nothing.
func (m *Model) Ratio() string {
	switch family := m.Family(); {
	case family.Probabilistic && m.Outputs() == 1:
		return "odds ratio"
	case family.Exponential:
		return "rate ratio"
	}
	return ""
}

// Notices returns what someone who reports the model must know: which features an unpenalised fit left out, and
// why it has no standard errors.
func (m *Model) Notices() (notices []string) {
	const named = 20
	s := &m.Statistics
	if s.Collinear != nil {
		var names []string
		for _, j := range s.Collinear[:min(len(s.Collinear), named)] {
			names = append(names, cell.Printable(m.Name(j)))
		}
		list := strings.Join(names, ", ")
		if more := len(s.Collinear) - len(names); more > 0 {
			list += fmt.Sprintf(" and %d more", more)
		}
		notices = append(notices, "left out as constant, or collinear with earlier features: "+list)
	}
	if s.NoErrors != "" {
		notices = append(notices, "there are no standard errors: "+cell.Printable(s.NoErrors))
	}
	if s.WithinSites {
		notices = append(notices, "sites tell nothing of single groups, so a group that lies at several sites counts as several")
	}
	return notices
}

// WriteStatistics writes the coefficient table as CSV, at full precision, with intervals at a confidence level.
// What is not known is an empty cell. Names stay text in a spreadsheet.
func (m *Model) WriteStatistics(w io.Writer, level float64) error {
	estimates := m.Estimates(level)
	switch {
	case estimates == nil && m.Statistics.NoErrors != "":
		return errors.New("the model has no standard errors: " + cell.Printable(m.Statistics.NoErrors))
	case estimates == nil || m.Outputs() > 1:
		return errors.New("the model has no standard errors: only a logistic, Poisson, gamma, Tweedie or least-squares model trained with --l2 0 has them")
	}
	table, header := csv.NewWriter(w), []string{"feature", "weight", "standard_error", "low", "high", "p"}
	if m.Ratio() != "" {
		header = append(header, "ratio", "ratio_low", "ratio_high")
	}
	_ = table.Write(header) // the writer keeps its error
	names := m.Schema.Names()
	if m.Intercept {
		names = append(names, InterceptName)
	}
	for j, name := range names {
		e, record := estimates[j], make([]string, len(header))
		record[0] = cell.Text(name)
		values := []float64{e.Weight, e.StandardError, e.Low, e.High, e.P, math.Exp(e.Weight), math.Exp(e.Low), math.Exp(e.High)}
		for k, x := range values[:len(header)-1] {
			if !math.IsNaN(x) {
				record[k+1] = strconv.FormatFloat(x, 'g', -1, 64)
			}
		}
		_ = table.Write(record)
	}
	table.Flush()
	return table.Error()
}
