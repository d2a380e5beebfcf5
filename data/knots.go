package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/formula"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// Spline is the natural cubic spline of a variable.
type Spline struct {
	// Size is its number of features.
	Size int `json:"size"`
	// Knots has one more entry than that. The first and last are the boundary.
	Knots []float64 `json:"knots"`
	// Inner and Boundary hold the knots that the formula gave, if it gave any.
	Inner    []float64 `json:"inner,omitempty"`
	Boundary []float64 `json:"boundary,omitempty"`
	// Values and Counts are a shard's distribution of the variable, from which the job places the other
	// knots. Values rises.
	Values []float64 `json:"values,omitempty"`
	Counts []int     `json:"counts,omitempty"`
	// Unplaced says that the values seen allow no knots, so that those in Knots only hold their place.
	Unplaced bool `json:"unplaced,omitempty"`
}

// A shard describes a variable by this many values at most. Up to that, the job's knots are exact, and
// beyond it each is within one part in as many of its quantile.
const shardValues = 1 << 16

// splines yields the variables that have a Spline.
func (t *Table) splines(yield func(*Variable) bool) {
	for i := 0; t.Formula != nil && i < len(t.Formula.Variables); i++ {
		if v := &t.Formula.Variables[i]; v.Spline != nil && !yield(v) {
			return
		}
	}
}

func (s *Spline) valid() bool {
	_, err := formula.NewNaturalSpline(s.Knots)
	return err == nil && len(s.Knots) == s.Size+1 && (s.Inner == nil || len(s.Inner) == s.Size-1) &&
		(s.Boundary == nil || len(s.Boundary) == 2) && len(s.Values) == len(s.Counts) &&
		!slices.ContainsFunc(s.Counts, func(n int) bool { return n <= 0 || n > math.MaxInt>>16 })
}

// place sets the knots as R's ns does, from n values. Ranked returns the values of the given ranks, which
// rise and count from 0.
func (s *Spline) place(n int, ranked func(ranks []int) []float64) {
	s.Knots = make([]float64, s.Size+1)
	if n > 0 {
		// These are quantiles of type 7 (Hyndman and Fan, 1996), which lie between two neighbouring ranks.
		var ranks []int
		for i := range s.Knots {
			below := (n - 1) * i / s.Size
			ranks = append(ranks, below, min(below+1, n-1))
		}
		sorted := slices.Compact(slices.Sorted(slices.Values(ranks)))
		values := ranked(sorted)
		for i := range s.Knots {
			below, above := values[slices.Index(sorted, ranks[2*i])], values[slices.Index(sorted, ranks[2*i+1])]
			s.Knots[i] = below + float64((above-below)*(float64((n-1)*i%s.Size)/float64(s.Size)))
		}
	}
	if s.Boundary != nil {
		s.Knots[0], s.Knots[s.Size] = s.Boundary[0], s.Boundary[1]
	}
	if inner := s.Knots[1:s.Size]; s.Inner != nil {
		copy(inner, s.Inner)
	} else {
		moveInside(inner, s.Knots[0])
		moveInside(inner, s.Knots[s.Size])
	}
	_, err := formula.NewNaturalSpline(s.Knots)
	if s.Unplaced = err != nil; s.Unplaced {
		floats.Span(s.Knots, 0, 1)
	}
}

// moveInside moves the inner knots that lie on a boundary an eighth of the way to the nearest other, as R does.
func moveInside(inner []float64, boundary float64) {
	others := slices.DeleteFunc(slices.Clone(inner), func(knot float64) bool { return knot == boundary })
	if len(others) == 0 {
		return
	}
	nearest := slices.MinFunc(others, func(a, b float64) int { return cmp.Compare(math.Abs(a-boundary), math.Abs(b-boundary)) })
	for i, knot := range inner {
		if knot == boundary {
			inner[i] += (nearest - boundary) / 8
		}
	}
}

// placeAmong places the knots among all the values of a job.
func (s *Spline) placeAmong(values []float64) {
	s.place(len(values), func(ranks []int) []float64 { return selectRanks(values, ranks) })
}

// selectRanks returns the values of some rising ranks. It counts the values into narrow bins, and sorts only
// those that share a bin with a rank.
func selectRanks(values []float64, ranks []int) []float64 {
	const bins = 1 << 13
	low := floats.Min(values)
	scale := (bins - 1) / (floats.Max(values) - low)
	binOf := func(v float64) int { return int((v-low)*scale) & (bins - 1) }
	if !kernel.Finite(scale) || scale == 0 {
		binOf = func(float64) int { return 0 }
	}
	starts := make([]int, bins+1)
	for _, v := range values {
		starts[binOf(v)+1]++
	}
	for bin := range bins {
		starts[bin+1] += starts[bin]
	}
	binOfRank := func(rank int) int {
		after, _ := slices.BinarySearch(starts, rank+1)
		return after - 1
	}
	members := make([][]float64, bins)
	for _, rank := range ranks {
		members[binOfRank(rank)] = []float64{}
	}
	for _, v := range values {
		if bin := binOf(v); members[bin] != nil {
			members[bin] = append(members[bin], v)
		}
	}
	selected := make([]float64, len(ranks))
	for i, rank := range ranks {
		bin := binOfRank(rank)
		slices.Sort(members[bin])
		selected[i] = members[bin][rank-starts[bin]]
	}
	return selected
}

// describe sets Values and Counts from a shard's values, which it sorts. Neighbouring values are replaced
// by their mean where there are too many.
func (s *Spline) describe(values []float64) {
	slices.Sort(values)
	least := 1
	if distinct := len(slices.Compact(slices.Clone(values))); distinct > shardValues {
		least = len(values)/shardValues + 1
	}
	add := func(run []float64) {
		mean := run[0]
		if run[0] != run[len(run)-1] {
			mean = floats.Sum(run) / float64(len(run))
		}
		s.Values, s.Counts = append(s.Values, mean), append(s.Counts, len(run))
	}
	var last []float64
	if least > 1 {
		// The extremes are the boundary, and stay exact.
		add(values[:1])
		values, last = values[1:len(values)-1], values[len(values)-1:]
	}
	for len(values) >= least {
		end := least
		for end < len(values) && (values[end] == values[end-1] || len(values)-end < least) {
			end++
		}
		add(values[:end])
		values = values[end:]
	}
	if last != nil {
		add(last)
	}
	s.placeByCounts()
}

// pool adds another shard's distribution.
func (s *Spline) pool(other *Spline) {
	counts := map[float64]int{}
	for _, spline := range []*Spline{s, other} {
		for i, v := range spline.Values {
			counts[v] += spline.Counts[i]
		}
	}
	if len(counts) == 0 {
		return
	}
	s.Values, s.Counts = slices.Concat(s.Values, other.Values), nil
	slices.Sort(s.Values)
	s.Values = slices.Compact(s.Values)
	for _, v := range s.Values {
		s.Counts = append(s.Counts, counts[v])
	}
	s.placeByCounts()
}

func (s *Spline) placeByCounts() {
	ends, n := make([]int, len(s.Counts)), 0
	for i, count := range s.Counts {
		n += count
		ends[i] = n
	}
	s.place(n, func(ranks []int) (values []float64) {
		for _, rank := range ranks {
			at, _ := slices.BinarySearch(ends, rank+1)
			values = append(values, s.Values[at])
		}
		return values
	})
}

// settle drops the distribution, once the knots are final.
func (s *Spline) settle() error {
	switch s.Values, s.Counts = nil, nil; {
	case !s.Unplaced:
		return nil
	case s.Inner != nil:
		return errors.New("has knots that do not lie between its boundary knots, which by default are its least and greatest values")
	}
	return fmt.Errorf("has too few different values to place the knots of %s; give the knots, as in ns(x, knots = c(1, 5)), or use the column as it is",
		count(s.Size, "column"))
}

// placeKnots places each spline's knots among the values of the rows that have one.
func (s *survey) placeKnots(t *Table) {
	fields, splines := s.plan.featureIndex(), slices.Collect(t.splines)
	for _, v := range splines {
		e, _ := formula.ParseExpression(v.Expression) // the plan wrote it
		var values []float64
		if v.Spline.Inner == nil || v.Spline.Boundary == nil {
			values = s.evaluate(e, fields)
		}
		values = slices.DeleteFunc(values, func(x float64) bool {
			b := v.Spline.Boundary
			return !kernel.Finite(x) || (b != nil && (x < b[0] || x > b[1]))
		})
		if s.options.Shares == 0 {
			v.Spline.placeAmong(values)
		} else {
			v.Spline.describe(values)
		}
	}
}

// evaluate returns a calculation's value in every row, which is NaN where it meets a gap.
func (t *tableRows) evaluate(e *formula.Expression, fields nameIndex) []float64 {
	values, firsts := kernel.Alloc[float64](t.rows), t.firstRows()
	parallel.For(len(t.frames), t.threads, func(i int) {
		e.Evaluate(values[firsts[i]:firsts[i+1]], func(column string, out []float64) {
			f, _ := fields.find(column)
			t.frames[i].values(out, 0, f, math.NaN())
		})
	})
	return values
}
