package study

import (
	"context"
	"math"
	"slices"
	"sort"
)

// A histogram with fixed edges would have bins of one row. So a variable is cut by halving: each bin is split at
// its mean, and the split is kept only if counts show that both halves have enough rows. Only then are the
// halves' sums taken.

// everyFold stands for all rows, in place of a fold.
const everyFold = -1

// A partition cuts one variable into bins. The sites are sent its exported fields.
type partition struct {
	// Expression calculates the variable from the columns. If it is empty, the variable is the prediction.
	Expression string `json:",omitempty"`
	Fold       int
	// ByClass requires each class to have enough rows in a bin, or none, and sums the positive one's weight.
	ByClass bool `json:",omitempty"`
	// A value lies in the first bin whose edge is not below it. The last bin has no edge.
	Edges []float64

	most int
	bins []bin
	// closed holds the means at which a split has failed.
	closed map[float64]bool
}

type bin struct{ rows, weight, sum, positive float64 }

const binParts = 4

func (b bin) mean() float64 { return b.sum / b.weight }

type binRequest struct {
	Partitions []*partition
	Folds      Folds
}

var (
	binCountsQuestion = newQuestion(codeBinCounts, "counts in the bins of a histogram", countsOnly, (*Site).countBins)
	binSumsQuestion   = newQuestion(codeBinSums, "sums in the bins of a histogram", withSums, (*Site).sumBins)
)

// eachBin visits the rows of positive weight that a partition covers, with their bins.
func (s *Site) eachBin(p *partition, folds Folds, visit func(row, bin int, value float64, positive bool)) error {
	var values []float64
	var positive []bool
	var err error
	if p.Expression != "" {
		values, err = s.own.Calculate(p.Expression)
	} else {
		values, positive, err = s.predictions(folds)
	}
	if err != nil || (p.Fold != everyFold && len(s.folds) != len(values)) {
		return errMalformed
	}
	for row, value := range values {
		if weightOf(s.own, row) > 0 && !math.IsNaN(value) && (p.Fold == everyFold || p.Fold == int(s.folds[row])) {
			visit(row, sort.SearchFloat64s(p.Edges, value), value, positive != nil && positive[row])
		}
	}
	return nil
}

// countBins returns two counts for each bin: by class, or else of all its rows and 0.
func (s *Site) countBins(request *binRequest) (answer []float64, err error) {
	for _, p := range request.Partitions {
		if p == nil {
			return nil, errMalformed
		}
		t := newTally(s.own, 2*len(p.Edges)+2, s.limit())
		if err := s.eachBin(p, request.Folds, func(row, bin int, _ float64, positive bool) {
			if positive && p.ByClass {
				t.add(2*bin+1, row)
			} else {
				t.add(2*bin, row)
			}
		}); err != nil {
			return nil, err
		}
		answer = append(answer, s.rules.tellAll(t.counts)...)
	}
	return answer, nil
}

func (s *Site) sumBins(request *binRequest) (answer []float64, err error) {
	for _, p := range request.Partitions {
		if p == nil {
			return nil, errMalformed
		}
		bins := make([]bin, len(p.Edges)+1)
		if err := s.eachBin(p, request.Folds, func(row, at int, value float64, positive bool) {
			b, weight := &bins[at], weightOf(s.own, row)
			if p.Expression != "" {
				weight = 1 // Knots lie at quantiles of the rows, as on one machine.
			}
			b.rows, b.weight, b.sum = b.rows+1, b.weight+weight, b.sum+weight*value
			if positive && p.ByClass {
				b.positive += weight
			}
		}); err != nil {
			return nil, err
		}
		for _, b := range bins {
			answer = append(answer, b.rows, b.weight, b.sum, b.positive)
		}
	}
	return answer, nil
}

func binCount(partitions []*partition) (n int) {
	for _, p := range partitions {
		n += len(p.Edges) + 1
	}
	return n
}

// cut refines the partitions side by side, until no bin can be split or each has its most.
func (l *Leader) cut(ctx context.Context, partitions []*partition, folds Folds) error {
	for growing := partitions; len(growing) > 0; {
		totals, err := binSumsQuestion.ask(ctx, l, binRequest{growing, folds}, binParts*binCount(growing))
		if err != nil {
			return err
		}
		var open, trials []*partition
		for _, p := range growing {
			p.bins = nil
			for own := range slices.Chunk(take(&totals, binParts*(len(p.Edges)+1)), binParts) {
				p.bins = append(p.bins, bin{own[0], own[1], own[2], own[3]})
			}
			if trial := p.halved(l.draft.Least); len(trial.Edges) > len(p.Edges) {
				open, trials = append(open, p), append(trials, trial)
			}
		}
		growing = nil
		if open == nil {
			break
		}
		if totals, err = binCountsQuestion.ask(ctx, l, binRequest{trials, folds}, 2*binCount(trials)); err != nil {
			return err
		}
		for i, p := range open {
			if p.keepSplits(trials[i].Edges, take(&totals, 2*len(trials[i].Edges)+2), l.rules.threshold) {
				growing = append(growing, p)
			}
		}
	}
	return nil
}

// halved returns the partition with an edge at the mean of each bin that is worth splitting.
func (p *partition) halved(least int) *partition {
	trial, rows := *p, 0.0
	trial.Edges = slices.Clone(p.Edges)
	for _, b := range p.bins {
		rows += b.rows
	}
	for _, b := range p.bins {
		large := b.rows >= float64(2*least) && b.rows*float64(p.most) > 1.5*rows
		if mean := b.mean(); large && !p.closed[mean] && !math.IsInf(mean, 0) && !math.IsNaN(mean) {
			trial.Edges = append(trial.Edges, mean)
		}
	}
	slices.Sort(trial.Edges)
	trial.Edges = slices.Compact(trial.Edges)
	return &trial
}

// keepSplits takes those of a trial's new edges that have enough rows on both sides, and reports whether any has.
func (p *partition) keepSplits(edges, counts []float64, t threshold) bool {
	if p.closed == nil {
		p.closed = map[float64]bool{}
	}
	var kept []float64
	for i, edge := range edges {
		sides := counts[2*i:][:4]
		_, old := slices.BinarySearch(p.Edges, edge)
		if old || (!slices.ContainsFunc(sides, t.few) && sides[0]+sides[1] > 0 && sides[2]+sides[3] > 0) {
			kept = append(kept, edge)
		} else {
			p.closed[edge] = true
		}
	}
	grown := len(kept) > len(p.Edges)
	p.Edges = kept
	return grown
}
