package study

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/tile"
)

// Folds says how the rows are dealt for cross-validation. The zero value leaves them whole.
type Folds struct {
	Count int `json:",omitempty"`
	// BySite makes each site a fold. Otherwise each site deals its own rows, in an order that only it knows.
	BySite bool `json:",omitempty"`
}

// deal sets each row's fold. A group stays whole, and each fold gets about the same share of every class.
func (s *Site) deal(f Folds) error {
	switch {
	case f.Count < 0 || f.Count > 1<<16 || (f.BySite && f.Count != len(s.draft.Sites)):
		return errMalformed
	case f == s.dealt && s.folds != nil:
		return nil
	}
	s.dealt, s.folds, s.scores = f, make([]int32, len(s.own.Y)), nil
	if f.BySite {
		s.folds = slices.Repeat([]int32{int32(s.rank)}, len(s.own.Y))
	}
	if f.BySite || f.Count == 0 {
		return nil
	}
	unitOf := func(row int) int {
		if s.own.Group == nil {
			return row
		}
		return int(s.own.Group[row])
	}
	strata := map[int]int{}
	var units []int
	for row, class := range s.classes() {
		if _, seen := strata[unitOf(row)]; weightOf(s.own, row) > 0 {
			strata[unitOf(row)] = max(strata[unitOf(row)], class)
			if !seen {
				units = append(units, unitOf(row))
			}
		}
	}
	slices.SortFunc(units, func(a, b int) int {
		return cmp.Or(strata[a]-strata[b], cmp.Compare(Mix(s.host.Seed+uint64(a)), Mix(s.host.Seed+uint64(b))))
	})
	// The sites start at different folds, so that their remainders do not pile up in the first.
	folds := map[int]int32{}
	for turn, unit := range units {
		folds[unit] = int32((turn + s.rank*f.Count/len(s.draft.Sites)) % f.Count)
	}
	for row := range s.folds {
		s.folds[row] = folds[unitOf(row)]
	}
	return nil
}

// without returns the rows of a fit that holds out a fold.
func (s *Site) without(rows *data.Dataset, fit *Fit) (*data.Dataset, error) {
	if err := s.deal(fit.Folds); err != nil {
		return nil, err
	}
	rows = reweigh(rows, func(row int) bool { return int(s.folds[row]) != fit.Held })
	if len(fit.Muted) == 0 {
		return rows, nil
	}
	scale := slices.Repeat([]float64{1}, rows.X.Cols)
	for _, j := range fit.Muted {
		if j < 0 || j >= len(scale) {
			return nil, errMalformed
		}
		scale[j] = 0
	}
	rows.X = rows.X.Transform(nil, scale)
	return rows, nil
}

var foldsQuestion = newQuestion(codeFolds, "counts of the folds", countsOnly, (*Site).countFolds)

// countFolds returns the count of each class in each fold.
func (s *Site) countFolds(f *Folds) ([]float64, error) {
	if err := s.deal(*f); err != nil || f.Count == 0 {
		return nil, errMalformed
	}
	width := len(s.schema.Classes) + 1
	t := newTally(s.own, f.Count*width, s.limit())
	for row, class := range s.classes() {
		t.add(int(s.folds[row])*width+class, row)
	}
	return s.rules.tellAll(t.counts), nil
}

// A Split is a division of the rows into folds that the rules allow.
type Split struct {
	Folds
	// muted lists, for each fold, the features that the other folds hold too seldom.
	muted [][]int
}

// Split deals the rows into folds. A fit to all but one fold differs from the fit to all by that fold, so each
// must have enough rows of every class. If fewer is set, it makes fewer folds rather than fail.
func (l *Leader) Split(ctx context.Context, f Folds, fewer bool) (*Split, error) {
	if f.BySite {
		f.Count = len(l.draft.Sites)
		if f.Count < 3 && l.draft.Least > 1 {
			return nil, fmt.Errorf("--folds sites needs 3 sites, or a fold would train on one alone")
		}
	}
	width := len(l.schema.Classes) + 1
	for ; ; f.Count-- {
		totals, err := foldsQuestion.ask(ctx, l, f, f.Count*width)
		if err != nil {
			return nil, err
		}
		fault := l.judgeFolds(f, totals, width)
		if fault == nil {
			break
		}
		if !fewer || f.BySite || f.Count == 2 {
			return nil, fault
		}
	}
	split := &Split{f, make([][]int, f.Count)}
	for held := 0; l.draft.Least > 1 && held < f.Count; held++ {
		var err error
		if split.muted[held], err = l.rareFeatures(ctx, Fit{Folds: f, Held: held}); err != nil {
			return nil, err
		}
	}
	return split, nil
}

func (l *Leader) judgeFolds(f Folds, totals []float64, width int) error {
	for fold := range f.Count {
		own := take(&totals, width)
		few := slices.IndexFunc(own, l.rules.few)
		if l.draft.RevealClasses && slices.ContainsFunc(own, l.rules.enough) {
			few = -1
		}
		switch {
		case few < 0 && slices.Max(own) > 0:
		case f.BySite:
			return fmt.Errorf("%s has a class in fewer than %d rows or groups, which a fold of its own would spell out: give --folds a number",
				l.draft.Sites[fold], l.draft.Least)
		default:
			return fmt.Errorf("with %d folds, a fold or one of its classes has %s, which the sums would spell out: lower --folds", f.Count, l.tooFew())
		}
	}
	return nil
}

// HoldOut readies the sites for a problem on all rows but one fold's, and returns the group to solve it on.
// It sends no Hessians, since two of them would differ by the few rows that a fold has of some feature.
func (l *Leader) HoldOut(spec *round.Spec, split *Split, held int) (comm.Group, error) {
	return l.begin(Fit{Spec: spec, Folds: split.Folds, Held: held, Muted: split.muted[held]})
}

var squaresQuestion = newQuestion(codeSquares, "sums of the features' squares", withSums, (*Site).sumSquares)

func (s *Site) sumSquares(*struct{}) ([]float64, error) {
	rows, err := s.laidOut()
	if err != nil {
		return nil, err
	}
	answer := make([]float64, 2*rows.X.Cols)
	tile.EachValue(rows.X, func(row, j int, value float64) {
		if weightOf(rows, row) > 0 {
			answer[j] += value * value
			answer[rows.X.Cols+j]++
		}
	}, nil)
	return answer, nil
}

// Squares returns each feature's sum of squares and its count of values that are not 0.
func (l *Leader) Squares(ctx context.Context) (squares, counts []float64, err error) {
	totals, err := squaresQuestion.ask(ctx, l, struct{}{}, 2*l.schema.Features())
	return totals[:len(totals)/2], totals[len(totals)/2:], err
}
