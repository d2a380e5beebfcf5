package model

import (
	"math"
	"slices"
)

// A ranking gives the area under the ROC curve. It is exact up to rankingSize/2 distinct scores.
// Past that, neighbouring scores are pooled into quantiles, which moves the area by less than 1e-5.
type ranking struct {
	levels []level
	// sorted says that no level has been added since the last sort.
	sorted bool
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
	if positive {
		r.addLevel(level{score, weight, 0})
	} else {
		r.addLevel(level{score, 0, weight})
	}
}

func (r *ranking) addLevel(l level) {
	if len(r.levels) == rankingSize {
		r.shrink()
	}
	r.levels, r.sorted = append(r.levels, l), false
}

func (r *ranking) shrink() {
	total := r.sort()
	if len(r.levels) > rankingSize/2 {
		r.pool((total.positive + total.negative) / quantiles)
	}
}

// sort orders the levels, joins those with equal scores and returns their sum.
func (r *ranking) sort() (total level) {
	if !r.sorted {
		slices.SortFunc(r.levels, func(a, b level) int {
			if a.score < b.score { // cmp.Compare's care for NaN would slow a streamed prediction
				return -1
			} else if a.score > b.score {
				return 1
			}
			return 0
		})
		r.pool(0)
		r.sorted = true
	}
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

// ROCPoint is a point of the ROC curve: the shares of the negative and of the positive rows that score at least
// some threshold.
type ROCPoint struct{ FalsePositive, TruePositive float64 }

// curve returns the ROC curve, thinned to the points that a chart can tell apart, or nil if a class is absent.
func (r *ranking) curve() []ROCPoint {
	const resolution = 1.0 / 400
	total := r.sort()
	if total.positive == 0 || total.negative == 0 {
		return nil
	}
	points, at := []ROCPoint{{}}, ROCPoint{}
	for _, l := range slices.Backward(r.levels[1:]) {
		at.FalsePositive += l.negative / total.negative
		at.TruePositive += l.positive / total.positive
		if last := points[len(points)-1]; at.FalsePositive-last.FalsePositive+at.TruePositive-last.TruePositive >= resolution {
			points = append(points, at)
		}
	}
	return append(points, ROCPoint{1, 1})
}

// CalibrationBin compares, for rows of similar scores, the mean Predicted probability of the positive class
// with the share Observed. Weight is the rows' total.
type CalibrationBin struct{ Predicted, Observed, Weight float64 }

// calibration splits the rows into tenths by their scores, which are log-odds. Equal scores stay together, so
// there may be fewer bins.
func (r *ranking) calibration() []CalibrationBin {
	const tenths = 10
	total, below := r.sort().weight(), 0.0
	bins := make([]CalibrationBin, tenths)
	for _, l := range r.levels {
		bin := &bins[min(int(tenths*(below+l.weight()/2)/total), tenths-1)]
		bin.Predicted += l.weight() / (1 + math.Exp(-l.score))
		bin.Observed += l.positive
		bin.Weight += l.weight()
		below += l.weight()
	}
	bins = slices.DeleteFunc(bins, func(bin CalibrationBin) bool { return bin.Weight == 0 })
	for i := range bins {
		bins[i].Predicted /= bins[i].Weight
		bins[i].Observed /= bins[i].Weight
	}
	return bins
}
