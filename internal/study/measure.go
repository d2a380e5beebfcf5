package study

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
)

// Metrics measures a model on the rows of all sites. Its figures are those of [model.Metrics].
type Metrics struct {
	// HeldOut says that each row was predicted by the fold that left it out, and not by the final model.
	HeldOut                  bool
	Rows                     int64
	Accuracy, LogLoss, Brier Figure
	AUC, CalibrationError    Figure
	MSE, MAE, R2, Deviance   Figure
	ROC                      []model.ROCPoint
	Calibration              []model.CalibrationBin
}

// Plain returns the metrics as the model's own. Those that would need a confusion table are NaN.
func (m *Metrics) Plain() model.Metrics {
	nan := math.NaN()
	return model.Metrics{
		Rows: m.Rows, Accuracy: float64(m.Accuracy), LogLoss: float64(m.LogLoss), Brier: float64(m.Brier),
		AUC: float64(m.AUC), CalibrationError: float64(m.CalibrationError), ROC: m.ROC, Calibration: m.Calibration,
		MSE: float64(m.MSE), MAE: float64(m.MAE), R2: float64(m.R2), Deviance: float64(m.Deviance),
		Precision: nan, Recall: nan, F1: nan,
	}
}

// model returns the one that predicts a fold, out of those that the leader last sent.
func (s *Site) model(fold int) (*model.Model, error) {
	var fit Fit
	if decode(s.heard[streamFit], &fit) != nil || fit.Spec == nil || fit.Spec.Validate() != nil ||
		fit.Spec.Features != s.schema.Features() || fit.Spec.Classes != len(s.schema.Classes) {
		return nil, errMalformed
	}
	p, weights := fit.Spec.Problem, s.heard[streamModels]
	size := (p.Features + 1) * p.Outputs()
	if len(weights) != size*max(s.dealt.Count, 1) {
		return nil, errMalformed
	}
	return &model.Model{Problem: p, OneVsRest: p.Parts() > 1, Schema: s.schema, Weights: weights[fold*size:][:size]}, nil
}

// score gives each row the scores of its fold's model. It returns the first model.
func (s *Site) score(f Folds) (*model.Model, error) {
	rows, err := s.laidOut()
	if err == nil {
		err = s.deal(f)
	}
	if err != nil {
		return nil, err
	}
	first, err := s.model(0)
	if err != nil || s.scores != nil {
		return first, err
	}
	outputs := first.Outputs()
	s.scores = make([]float64, outputs*len(rows.Y))
	for fold := range max(f.Count, 1) {
		if !slices.Contains(s.folds, int32(fold)) {
			continue
		}
		m, _ := s.model(fold) // The first has been checked.
		for at, score := range m.Scores(rows) {
			if int(s.folds[at/outputs]) == fold {
				s.scores[at] = score
			}
		}
	}
	return first, nil
}

// predictions returns each row's probability of the positive class of two, or else its score, and whether it
// has that class.
func (s *Site) predictions(f Folds) (values []float64, positive []bool, err error) {
	m, err := s.score(f)
	if err != nil || m.Classes != 2 {
		return nil, nil, errMalformed
	}
	var probabilities []float64
	for row, score := range s.scores {
		if m.Probabilistic() {
			probabilities = m.AppendProbabilities(probabilities[:0], s.scores[row:][:1])
			score = probabilities[m.Positive]
		}
		values, positive = append(values, score), append(positive, int(s.rows.Y[row]) == m.Positive)
	}
	return values, positive, nil
}

// An errorsRequest asks for the sums of some folds, among which may be everyFold.
type errorsRequest struct {
	Folds Folds
	Which []int
}

// errorSums is the length of a fold's sums: its rows, the label's three moments, and six errors.
const errorSums = 10

var errorsQuestion = newQuestion(codeErrors, "sums of the errors", withSums, (*Site).sumErrors)

func (s *Site) sumErrors(request *errorsRequest) (answer []float64, err error) {
	m, err := s.score(request.Folds)
	if err != nil {
		return nil, err
	}
	for _, fold := range request.Which {
		rows := reweigh(s.rows, func(row int) bool { return fold == everyFold || fold == int(s.folds[row]) })
		t, sums := m.NewTally(), make([]float64, errorSums)
		t.Add(rows, s.scores)
		sums[1], sums[2], sums[3] = moments(rows, rows.Y, 0)
		for _, weight := range rows.Weight {
			sums[0] += math.Ceil(min(weight, 1))
		}
		own := t.Metrics()
		for i, mean := range []float64{own.Accuracy, own.LogLoss, own.Brier, own.MSE, own.MAE, own.Deviance} {
			if !math.IsNaN(mean) {
				sums[4+i] = mean * sums[1]
			}
		}
		answer = append(answer, sums...)
	}
	return answer, nil
}

// The AUC is 1/2, plus the mean rank of the positive rows, less that of the negative ones, with ranks as shares
// of all rows (Mann and Whitney, 1947). A histogram of all rows gives the ranks, so no bin is counted by class.

// A rankScale gives the ranks of one fold's predictions. Within a bin they follow a straight line through its mean
// and its middle rank, so that they add up rightly in every bin.
type rankScale struct {
	Fold                        int
	Edges, Means, Ranks, Slopes []float64
}

type ranksRequest struct {
	Folds  Folds
	Scales []rankScale
}

var ranksQuestion = newQuestion(codeRanks, "sums of the predictions' ranks", withSums, (*Site).sumRanks)

// sumRanks returns the weight and the sum of the ranks of the negative rows, and then of the positive ones.
func (s *Site) sumRanks(request *ranksRequest) (answer []float64, err error) {
	for _, scale := range request.Scales {
		if bins := len(scale.Edges) + 1; len(scale.Means) != bins || len(scale.Ranks) != bins || len(scale.Slopes) != bins {
			return nil, errMalformed
		}
		var sums [4]float64
		if err := s.eachBin(&partition{Fold: scale.Fold, Edges: scale.Edges}, request.Folds, func(row, bin int, value float64, positive bool) {
			own := sums[:2]
			if positive {
				own = sums[2:]
			}
			weight, rank := weightOf(s.own, row), scale.Ranks[bin]+scale.Slopes[bin]*(value-scale.Means[bin])
			own[0], own[1] = own[0]+weight, own[1]+weight*rank
		}); err != nil {
			return nil, err
		}
		answer = append(answer, sums[:]...)
	}
	return answer, nil
}

func newRankScale(p *partition) rankScale {
	scale, total := rankScale{Fold: p.Fold, Edges: p.Edges, Slopes: make([]float64, len(p.bins))}, 0.0
	for _, b := range p.bins {
		scale.Means, scale.Ranks = append(scale.Means, b.mean()), append(scale.Ranks, total+b.weight/2)
		total += b.weight
	}
	floats.Scale(1/total, scale.Ranks)
	for i := range scale.Slopes {
		if lo, hi := max(i-1, 0), min(i+1, len(p.bins)-1); scale.Means[hi] > scale.Means[lo] {
			scale.Slopes[i] = (scale.Ranks[hi] - scale.Ranks[lo]) / (scale.Means[hi] - scale.Means[lo])
		}
	}
	return scale
}

// The most bins of the histogram for ranks, which then move the AUC by about 0.002, and of the calibration curve.
const rankBins, calibrationBins = 24, 10

// Measure returns the metrics of a model on all rows or, given a split and a model for each fold, on the rows that
// they left out. The last fit must have been of the same problem.
func (l *Leader) Measure(ctx context.Context, p *problem.Problem, split *Split, models ...[]float64) (*Metrics, error) {
	var folds Folds
	if split != nil {
		folds = split.Folds
	}
	all, err := l.measure(ctx, p, folds, models, []int{everyFold}, true)
	if err != nil {
		return nil, err
	}
	all[0].HeldOut = split != nil
	return &all[0], nil
}

// MeasureFolds is Measure for each fold by itself. The AUC takes more rounds, and is left out unless it is asked for.
func (l *Leader) MeasureFolds(ctx context.Context, p *problem.Problem, split *Split, models [][]float64, auc bool) ([]Metrics, error) {
	which := make([]int, split.Count)
	for fold := range which {
		which[fold] = fold
	}
	return l.measure(ctx, p, split.Folds, models, which, auc)
}

func (l *Leader) measure(ctx context.Context, p *problem.Problem, folds Folds, models [][]float64, which []int, ranks bool) ([]Metrics, error) {
	l.stand(comm.Vector{Stream: comm.Stream{ID: streamModels}, Values: slices.Concat(models...)})
	totals, err := errorsQuestion.ask(ctx, l, errorsRequest{folds, which}, errorSums*len(which))
	if err != nil {
		return nil, err
	}
	metrics, cuts := make([]Metrics, len(which)), make([]*partition, len(which))
	for i, fold := range which {
		metrics[i], cuts[i] = meanErrors(p, take(&totals, errorSums)), &partition{Fold: fold, most: rankBins}
	}
	if !ranks || p.Classes != 2 {
		return metrics, nil
	}
	curve := &partition{Fold: everyFold, ByClass: true, most: calibrationBins}
	if which[0] == everyFold {
		cuts = append(cuts, curve)
	}
	if err := l.cut(ctx, cuts, folds); err != nil {
		return nil, err
	}
	request := ranksRequest{Folds: folds}
	for _, cut := range cuts[:len(which)] {
		request.Scales = append(request.Scales, newRankScale(cut))
	}
	if totals, err = ranksQuestion.ask(ctx, l, request, 4*len(which)); err != nil {
		return nil, err
	}
	for i := range metrics {
		if sums := take(&totals, 4); len(request.Scales[i].Edges) > 0 {
			metrics[i].AUC = Figure(min(max(0.5+sums[3]/sums[2]-sums[1]/sums[0], 0), 1))
		}
	}
	metrics[0].drawCurves(curve.bins, p.Family().Probabilistic)
	return metrics, nil
}

func meanErrors(p *problem.Problem, sums []float64) Metrics {
	family, weight := p.Family(), sums[1]
	mean := func(i int, applies bool) Figure {
		if !applies {
			return withheld
		}
		return Figure(sums[4+i] / weight)
	}
	m := Metrics{
		Rows: int64(sums[0]), AUC: withheld, CalibrationError: withheld,
		Accuracy: mean(0, family.Classifier), LogLoss: mean(1, family.Probabilistic), Brier: mean(2, family.Probabilistic),
		MSE: mean(3, !family.Classifier), MAE: mean(4, !family.Classifier), Deviance: mean(5, family.Deviance != nil),
	}
	m.R2 = 1 - m.MSE/Figure(sums[3]/weight-sums[2]*sums[2]/(weight*weight))
	return m
}

// drawCurves makes the ROC and calibration curves from bins that are counted by class.
func (m *Metrics) drawCurves(bins []bin, probabilistic bool) {
	var all, above bin
	for _, b := range bins {
		all.weight, all.positive = all.weight+b.weight, all.positive+b.positive
	}
	if all.positive == 0 || all.positive == all.weight {
		return
	}
	m.ROC = []model.ROCPoint{{}}
	for _, b := range slices.Backward(bins) {
		above.weight, above.positive = above.weight+b.weight, above.positive+b.positive
		m.ROC = append(m.ROC, model.ROCPoint{
			FalsePositive: (above.weight - above.positive) / (all.weight - all.positive), TruePositive: above.positive / all.positive,
		})
	}
	if !probabilistic {
		return
	}
	m.CalibrationError = 0
	for _, b := range bins {
		point := model.CalibrationBin{Predicted: b.mean(), Observed: b.positive / b.weight, Weight: b.weight}
		m.Calibration = append(m.Calibration, point)
		m.CalibrationError += Figure(math.Abs(point.Predicted-point.Observed) * b.weight / all.weight)
	}
}
