package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// maxShownClasses bounds the classes that a summary lists or shows a confusion matrix for.
const maxShownClasses = 20

// verdict says in a sentence how training ended, and how far the model is from the optimum.
func verdict(m *model.Model) string {
	t := m.Training
	distance := "no bound on the distance to the optimum is proved"
	if !math.IsInf(t.Gap, 0) {
		distance = fmt.Sprintf("the objective is proved to be within %.2g of the optimum, relatively", roundUp(t.Gap))
	}
	switch t.Status {
	case objective.Converged:
		if math.IsInf(t.Gap, 0) && m.L2 == 0 && m.L1 == 0 {
			return "Converged, though a fit with no penalty has no proved bound on its distance to the optimum."
		}
		if math.IsInf(t.Gap, 0) {
			return "Converged, though no relative bound can be proved, since the optimum is 0."
		}
		return "Converged: " + distance + "."
	case objective.NoOptimum:
		return "No optimum: " + cmp.Or(t.Reason, "the rows are separable, so the weights grow without bound. Add a penalty with --l2.")
	case objective.MaxRounds, objective.MaxTime:
		return fmt.Sprintf("Stopped at --%s before reaching --tol %g: %s.", t.Status, t.Tol, distance)
	}
	return strings.TrimSpace(fmt.Sprintf("Not converged to --tol %g (%s): %s. %s", t.Tol, t.Status, distance, t.Reason))
}

// roundUp keeps two digits of a bound, and keeps it a bound.
func roundUp(x float64) float64 {
	if x < 1e-300 {
		return x
	}
	unit := math.Pow(10, math.Floor(math.Log10(x))-1)
	return math.Ceil(x/unit) * unit
}

// describeModel returns the rows of a summary that say what was trained, and on what.
func describeModel(m *model.Model) table {
	var rows table
	rows.addf("problem", "%s", describeProblem(m))
	if size := count(m.Training.Features, "feature"); m.Training.Rows > 0 {
		rows.addf("data", "%s, %s", count(m.Training.Rows, "row"), size)
	} else {
		rows.addf("data", "%s", size)
	}
	switch classes := m.Schema.Classes; {
	case len(classes) == 2:
		rows.addf("classes", "%s (positive), %s", classes[m.Positive], classes[1-m.Positive])
	case len(classes) > maxShownClasses:
		rows.addf("classes", "%s and %d more", strings.Join(classes[:maxShownClasses], ", "), len(classes)-maxShownClasses)
	case len(classes) > 2:
		rows.addf("classes", "%s", strings.Join(classes, ", "))
	}
	if !math.IsNaN(m.Training.Objective) {
		rows.addf("objective", "%.10g", m.Training.Objective)
	}
	return append(rows, describeFit(m)...)
}

func describeProblem(m *model.Model) string {
	parts := []string{m.Loss + " loss"}
	if m.OneVsRest {
		parts[0] += " (one against the rest)"
	} else if m.Outputs() > 1 && m.Probabilistic() {
		parts[0] += " (softmax)"
	}
	add := func(name string, value float64) {
		if value > 0 {
			parts = append(parts, fmt.Sprintf("%s %.4g", name, value))
		}
	}
	for _, parameter := range m.Family().Parameters {
		add(parameter.Label, *parameter.Field(&m.Parameters))
		if m.RelativeParameter { // as in a job that has yet to see its rows
			parts[len(parts)-1] += " of the targets' spread"
		}
	}
	add("l2", m.L2)
	add("l1", m.L1)
	if m.L2 == 0 && m.L1 == 0 {
		parts = append(parts, "no penalty")
	}
	if m.Standardize {
		parts = append(parts, "standardized")
	}
	if !m.Intercept {
		parts = append(parts, "no intercept")
	}
	return strings.Join(parts, ", ")
}

// modelJSON returns the keys that describe a model and its certificate.
func modelJSON(m *model.Model) map[string]any {
	t := m.Training
	object := map[string]any{
		"status": t.Status, "objective": number(t.Objective), "gap": number(t.Gap), "method": t.Method,
		"rows": t.Rows, "features": t.Features, "nonzero_weights": nonzeroWeights(m),
		"loss": m.Loss, "l2": number(m.L2), "l1": number(m.L1),
	}
	if m.Classifier() {
		object["classes"] = m.Schema.Classes
	}
	if len(m.Schema.Classes) == 2 {
		object["positive"] = m.Schema.Classes[m.Positive]
	}
	addFitJSON(object, m)
	return object
}

// nonzeroWeights counts the features' weights that are not zero.
func nonzeroWeights(m *model.Model) (n int) {
	for _, w := range m.Weights[:m.Features()*m.Outputs()] {
		if w != 0 {
			n++
		}
	}
	return n
}

// A metric is one figure about predictions, under its JSON key and its name for people.
type metric struct {
	key, name string
	value     float64
}

// listMetrics returns the main metrics that have a value.
func listMetrics(m model.Metrics) []metric {
	return slices.DeleteFunc([]metric{
		{"accuracy", "accuracy", m.Accuracy}, {"log_loss", "log-loss", m.LogLoss}, {"auc", "AUC", m.AUC},
		{"mse", "MSE", m.MSE}, {"mae", "MAE", m.MAE}, {"r2", "R^2", m.R2}, {"deviance", "deviance", m.Deviance},
	}, metric.undefined)
}

// listMoreMetrics returns a classifier's other metrics that have a value.
func listMoreMetrics(m model.Metrics) []metric {
	return slices.DeleteFunc([]metric{
		{"precision", "precision", m.Precision}, {"recall", "recall", m.Recall}, {"f1", "F1", m.F1},
		{"brier", "Brier", m.Brier}, {"calibration_error", "calibration error", m.CalibrationError},
	}, metric.undefined)
}

func (m metric) undefined() bool { return math.IsNaN(m.value) }

func metricsJSON(m model.Metrics) map[string]any {
	object := map[string]any{"rows": m.Rows}
	for _, each := range slices.Concat(listMetrics(m), listMoreMetrics(m)) {
		object[each.key] = number(each.value)
	}
	if m.Confusion != nil && m.Rows > 0 {
		object["confusion"] = m.Confusion
	}
	if m.Calibration != nil {
		var bins []map[string]number
		for _, bin := range m.Calibration {
			bins = append(bins, map[string]number{"predicted": number(bin.Predicted), "observed": number(bin.Observed), "weight": number(bin.Weight)})
		}
		object["calibration"] = bins
	}
	if m.UnknownLabels > 0 {
		object["unknown_labels"] = m.UnknownLabels
	}
	return object
}

// describeMetrics puts the main metrics on one line.
func describeMetrics(m model.Metrics) string {
	parts := []string{count(m.Rows, "row")}
	for _, each := range listMetrics(m) {
		if each.key == "accuracy" {
			parts = append(parts, fmt.Sprintf("accuracy %.2f%%", 100*each.value))
		} else {
			parts = append(parts, fmt.Sprintf("%s %.4g", each.name, each.value))
		}
	}
	return strings.Join(parts, ", ")
}

// describeMoreMetrics puts the others on one line, which is empty for a regression.
func describeMoreMetrics(m model.Metrics) string {
	var parts []string
	for _, each := range listMoreMetrics(m) {
		parts = append(parts, fmt.Sprintf("%s %.4g", each.name, each.value))
	}
	return strings.Join(parts, ", ")
}

// confusionTable returns the confusion matrix for people, or nil if there is none or it is too large.
func confusionTable(m model.Metrics, classes []string) table {
	if m.Confusion == nil || len(classes) > maxShownClasses {
		return nil
	}
	rows := table{append([]string{`actual \ predicted`}, classes...)}
	for i, counts := range m.Confusion {
		row := []string{classes[i]}
		for _, n := range counts {
			row = append(row, fmt.Sprintf("%.10g", n))
		}
		rows = append(rows, row)
	}
	return rows
}

func warnOfUnknownLabels(cmd *cobra.Command, m model.Metrics) {
	if m.UnknownLabels > 0 {
		notef(cmd, "the model has no class for the label of %d of %s; they count as wrong", m.UnknownLabels, count(m.Rows, "row"))
	}
}
