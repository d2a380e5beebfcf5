package model

import (
	"math"
	"slices"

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

	known, correct, logLoss float64
	confusion               [][]float64
	ranking                 ranking

	squared, absolute, deviance float64
	// mean and spread are the targets' running mean and sum of squared deviations.
	mean, spread float64
}

// NewTally returns an empty tally for the model.
func (m *Model) NewTally() *Tally {
	t := &Tally{model: m}
	if k := len(m.Schema.Classes); k <= maxConfusionClasses {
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
	if predicted == class {
		t.correct += weight
	}
	if t.confusion != nil {
		t.confusion[class][predicted] += weight
	}
	if m.Probabilistic() {
		t.logLoss -= weight * m.logProbability(scores, class)
	}
	if len(scores) == 1 {
		t.ranking.add(scores[0], class == m.Positive, weight)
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
	}
	if t.model.Classifier() {
		result.Accuracy, result.AUC = t.correct/t.weight, t.ranking.area()
		for _, row := range t.confusion {
			result.Confusion = append(result.Confusion, slices.Clone(row))
		}
		if t.model.Probabilistic() {
			result.LogLoss = t.logLoss / t.known
		}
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

// A ranking gives the area under the ROC curve. It is exact up to rankingSize/2 distinct scores.
// Past that, neighbouring scores are pooled into quantiles, which moves the area by less than 1e-5.
type ranking struct {
	levels []level
}

const (
	rankingSize = 1 << 18
	quantiles   = rankingSize / 8
)

// A level is the weight of each class at one score.
type level struct {
	score, positive, negative float64
}

func (l level) weight() float64 { return l.positive + l.negative }

func (r *ranking) add(score float64, positive bool, weight float64) {
	if len(r.levels) == rankingSize {
		r.shrink()
	}
	if positive {
		r.levels = append(r.levels, level{score, weight, 0})
	} else {
		r.levels = append(r.levels, level{score, 0, weight})
	}
}

func (r *ranking) shrink() {
	total := r.sort()
	if len(r.levels) > rankingSize/2 {
		r.pool((total.positive + total.negative) / quantiles)
	}
}

// sort orders the levels, joins those with equal scores and returns their sum.
func (r *ranking) sort() (total level) {
	slices.SortFunc(r.levels, func(a, b level) int {
		if a.score < b.score { // cmp.Compare's care for NaN would slow a streamed prediction
			return -1
		} else if a.score > b.score {
			return 1
		}
		return 0
	})
	r.pool(0)
	for _, l := range r.levels {
		total.positive += l.positive
		total.negative += l.negative
	}
	return total
}

// pool joins neighbours that have the same score, or that together weigh no more than limit.
func (r *ranking) pool(limit float64) {
	kept := r.levels[:0]
	for _, l := range r.levels {
		if len(kept) > 0 {
			last := &kept[len(kept)-1]
			if both := last.weight() + l.weight(); last.score == l.score || both <= limit {
				if last.score != l.score {
					last.score += (l.score - last.score) * l.weight() / both
				}
				last.positive += l.positive
				last.negative += l.negative
				continue
			}
		}
		kept = append(kept, l)
	}
	r.levels = kept
}

// area is the chance that a positive row outscores a negative one, with ties counting half.
func (r *ranking) area() float64 {
	total := r.sort()
	below, sum := 0.0, 0.0
	for _, l := range r.levels {
		sum += l.positive * (below + l.negative/2)
		below += l.negative
	}
	return sum / (total.positive * total.negative)
}
