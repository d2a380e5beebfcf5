package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
)

// maxConfusionClasses bounds the confusion matrix, whose size is the square of the class count.
const maxConfusionClasses = 1000

// Metrics measures predictions against labels. Rows count by their weights. A metric that does not
// apply to the model, or is undefined for the rows, is NaN.
type Metrics struct {
	Rows int64

	// Accuracy runs from 0 to 1. LogLoss needs probabilities, and AUC two classes.
	Accuracy, LogLoss, AUC float64
	// Precision, Recall and F1 are those of the positive class of two, and otherwise the means over the classes.
	Precision, Recall, F1 float64
	// Brier is the mean squared error of the positive class's probability or, with more classes, of all their
	// probabilities together.
	Brier float64
	// ROC is the curve of two classes, and Calibration that of their probabilities. CalibrationError is its
	// mean distance from the diagonal.
	ROC              []ROCPoint
	Calibration      []CalibrationBin
	CalibrationError float64
	// Confusion[i][j] is the weight of rows of class i predicted as j, for up to 1000 classes.
	Confusion [][]float64
	// UnknownLabels counts rows of a class that the model lacks. They are errors for Accuracy, and
	// take no part in the other metrics.
	UnknownLabels int64

	// MSE, MAE and R2 are for regression, and Deviance, a mean, for the losses that have one.
	MSE, MAE, R2, Deviance float64
}

// Evaluate returns the model's metrics on labelled rows. They are NaN for rows that [Model.Check]
// refuses, and for labels of the wrong kind.
func (m *Model) Evaluate(rows *data.Dataset) Metrics {
	tally := m.NewTally()
	if m.Check(rows) == nil && len(rows.Y) == rows.X.Rows && m.Classifier() == (len(rows.Schema.Classes) > 0) {
		tally.Add(rows, m.Scores(rows))
	}
	return tally.Metrics()
}

// A Tally collects metrics from a stream of rows, in constant memory.
type Tally struct {
	model         *Model
	rows, unknown int64
	weight        float64

	known, logLoss, brier float64
	// actual, predicted and correct hold weights of rows by class.
	actual, predicted, correct []float64
	probabilities              []float64 // those of the last row
	confusion                  [][]float64
	ranking                    ranking

	squared, absolute, deviance float64
	// mean and spread are the targets' running mean and sum of squared deviations.
	mean, spread float64
}

// NewTally returns an empty tally for the model.
func (m *Model) NewTally() *Tally {
	k := len(m.Schema.Classes)
	t := &Tally{model: m, actual: make([]float64, k), predicted: make([]float64, k), correct: make([]float64, k)}
	if k <= maxConfusionClasses {
		for range k {
			t.confusion = append(t.confusion, make([]float64, k))
		}
	}
	return t
}

// Add counts rows, given their [Model.Scores]. Rows with no labels are left out.
func (t *Tally) Add(rows *data.Dataset, scores []float64) {
	m, outputs := t.model, t.model.Outputs()
	classOf := make([]int, len(rows.Schema.Classes))
	for k, name := range rows.Schema.Classes {
		classOf[k] = -1
		if class, ok := m.Schema.Class(name); ok {
			classOf[k] = class
		}
	}
	for i, y := range rows.Y {
		weight := 1.0
		if rows.Weight != nil {
			weight = rows.Weight[i]
		}
		if math.IsNaN(y) {
			continue
		}
		t.rows++
		t.weight += weight
		row := scores[i*outputs : (i+1)*outputs]
		switch {
		case weight == 0:
		case !m.Classifier():
			t.addTarget(y, row[0], weight)
		case y < 0 || y >= float64(len(classOf)) || classOf[int(y)] < 0:
			t.unknown++
		default:
			t.addClass(classOf[int(y)], row, weight)
		}
	}
}

func (t *Tally) addClass(class int, scores []float64, weight float64) {
	m := t.model
	predicted := m.Class(scores)
	t.known += weight
	t.actual[class] += weight
	t.predicted[predicted] += weight
	if predicted == class {
		t.correct[class] += weight
	}
	if t.confusion != nil {
		t.confusion[class][predicted] += weight
	}
	if m.Probabilistic() {
		t.addProbabilities(class, scores, weight)
	}
	if len(scores) == 1 {
		t.ranking.add(scores[0], class == m.Positive, weight)
	}
}

func (t *Tally) addProbabilities(class int, scores []float64, weight float64) {
	logProbability := t.model.logProbability(scores, class)
	t.logLoss -= weight * logProbability
	if len(scores) == 1 {
		miss := 1 - math.Exp(logProbability)
		t.brier += weight * miss * miss
		return
	}
	t.probabilities = t.model.AppendProbabilities(t.probabilities[:0], scores)
	t.probabilities[class]--
	t.brier += weight * floats.Dot(t.probabilities, t.probabilities)
}

// Merge adds the rows of a tally whose model has the same loss and classes, as that of another fold does.
func (t *Tally) Merge(other *Tally) {
	if other.weight > 0 {
		shift, share := other.mean-t.mean, other.weight/(t.weight+other.weight)
		t.mean += shift * share
		t.spread += other.spread + shift*shift*share*t.weight
	}
	t.rows, t.unknown, t.weight = t.rows+other.rows, t.unknown+other.unknown, t.weight+other.weight
	t.known, t.logLoss, t.brier = t.known+other.known, t.logLoss+other.logLoss, t.brier+other.brier
	t.squared, t.absolute, t.deviance = t.squared+other.squared, t.absolute+other.absolute, t.deviance+other.deviance
	floats.Add(t.actual, other.actual)
	floats.Add(t.predicted, other.predicted)
	floats.Add(t.correct, other.correct)
	for class, row := range other.confusion {
		floats.Add(t.confusion[class], row)
	}
	for _, l := range other.ranking.levels {
		t.ranking.addLevel(l)
	}
}

func (t *Tally) addTarget(y, score, weight float64) {
	predicted := t.model.Value(score)
	t.squared += weight * (y - predicted) * (y - predicted)
	t.absolute += weight * math.Abs(y-predicted)
	shift := y - t.mean
	t.mean += shift * weight / t.weight
	t.spread += weight * shift * (y - t.mean)
	if deviance := t.model.Family().Deviance; deviance != nil {
		t.deviance += weight * deviance(t.model.Parameters, y, score)
	}
}

// Metrics returns the metrics of the rows so far.
func (t *Tally) Metrics() Metrics {
	nan := math.NaN()
	result := Metrics{
		Rows: t.rows, UnknownLabels: t.unknown,
		Accuracy: nan, LogLoss: nan, AUC: nan, MSE: nan, MAE: nan, R2: nan, Deviance: nan,
		Precision: nan, Recall: nan, F1: nan, Brier: nan, CalibrationError: nan,
	}
	if t.model.Classifier() {
		t.measureClasses(&result)
		return result
	}
	result.MSE, result.MAE = t.squared/t.weight, t.absolute/t.weight
	if t.spread > 0 {
		result.R2 = 1 - t.squared/t.spread
	}
	if t.model.Family().Deviance != nil {
		result.Deviance = t.deviance / t.weight
	}
	return result
}

func (t *Tally) measureClasses(result *Metrics) {
	result.Accuracy, result.AUC, result.ROC = floats.Sum(t.correct)/t.weight, t.ranking.area(), t.ranking.curve()
	for _, row := range t.confusion {
		result.Confusion = append(result.Confusion, slices.Clone(row))
	}
	result.Precision, result.Recall, result.F1 = t.retrieval()
	if !t.model.Probabilistic() {
		return
	}
	result.LogLoss, result.Brier = t.logLoss/t.known, t.brier/t.known
	if len(t.ranking.levels) > 0 {
		result.Calibration, result.CalibrationError = t.ranking.calibration(), 0
		for _, bin := range result.Calibration {
			result.CalibrationError += math.Abs(bin.Predicted-bin.Observed) * bin.Weight / t.known
		}
	}
}

// retrieval returns the precision, recall and F1. Their means cover the classes that occur or are predicted,
// and count a share of nothing as 0.
func (t *Tally) retrieval() (precision, recall, f1 float64) {
	if k := t.model.Positive; len(t.actual) == 2 {
		return t.correct[k] / t.predicted[k], t.correct[k] / t.actual[k], 2 * t.correct[k] / (t.predicted[k] + t.actual[k])
	}
	classes := 0.0
	for k, correct := range t.correct {
		if t.actual[k]+t.predicted[k] > 0 {
			classes++
		}
		if correct > 0 {
			precision += correct / t.predicted[k]
			recall += correct / t.actual[k]
			f1 += 2 * correct / (t.predicted[k] + t.actual[k])
		}
	}
	return precision / classes, recall / classes, f1 / classes
}
