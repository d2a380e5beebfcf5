package study

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/tile"
)

// rowsPerWeight is the fewest rows for each weight at which a Hessian is sent. A Hessian of fewer has about
// as many entries as the rows have values, and could be solved for them.
const rowsPerWeight = 3

// A threshold tells whether a total would rest on too few rows.
type threshold struct {
	// least is the fewest rows, or groups of rows, that a total may rest on.
	least int
	// local says that a site's part can be worked out from the total, so that each site counts for itself.
	local bool
}

// objection is what a site that counts for itself says of too few rows. It exceeds any number of sites.
const objection = 1 << 20

// tell returns what a site says of a count. It is no more than the verdict needs.
func (t threshold) tell(count int) float64 {
	switch {
	case !t.local:
		return float64(min(count, t.least))
	case count > 0 && count < t.least:
		return objection
	}
	return float64(min(count, 1))
}

func (t threshold) tellAll(counts []int) []float64 {
	told := make([]float64, len(counts))
	for i, count := range counts {
		told[i] = t.tell(count)
	}
	return told
}

// few reports whether the total of what the sites told stands for some rows, but too few.
func (t threshold) few(total float64) bool {
	if t.local {
		return total >= objection
	}
	return total > 0 && total < float64(t.least)
}

func (t threshold) enough(total float64) bool { return total > 0 && !t.few(total) }

// rules are the thresholds of one job.
type rules struct {
	threshold
	// names is for levels, words and indices. It differs only in a job without masks, to which every site
	// has consented: one that is common at another site then keeps its meaning here.
	names threshold
}

// newRules returns the rules of a site with its own threshold, or of the leader, which passes the job's.
func newRules(d *Draft, own int, masked bool) rules {
	pooled, local := threshold{max(d.Least, own), false}, threshold{own, true}
	switch {
	case !masked:
		return rules{local, pooled}
	case len(d.Sites) < 3:
		return rules{local, local}
	}
	return rules{pooled, pooled}
}

// A tally counts the rows of positive weight in some cells or, if the rows have groups, the groups. It stops
// counting a cell at a limit.
type tally struct {
	rows   *data.Dataset
	limit  int
	counts []int
	// last holds one more than each cell's last row, and groups the groups that it has.
	last   []int
	groups [][]int32
}

func newTally(rows *data.Dataset, cells, limit int) *tally {
	t := &tally{rows: rows, limit: limit, counts: make([]int, cells), last: make([]int, cells)}
	if rows.Group != nil {
		t.groups = make([][]int32, cells)
	}
	return t
}

func (t *tally) add(cell, row int) {
	if t.counts[cell] >= t.limit || t.last[cell] == row+1 || weightOf(t.rows, row) == 0 {
		return
	}
	if t.groups != nil {
		if slices.Contains(t.groups[cell], t.rows.Group[row]) {
			return
		}
		t.groups[cell] = append(t.groups[cell], t.rows.Group[row])
	}
	t.counts[cell]++
	t.last[cell] = row + 1
}

func weightOf(rows *data.Dataset, row int) float64 {
	if rows.Weight == nil {
		return 1
	}
	return rows.Weight[row]
}

// countUnits returns the number of rows of positive weight or, if they have groups, of their groups.
func countUnits(rows *data.Dataset) int {
	n, groups := 0, map[int32]bool{}
	for row := range rows.Y {
		switch {
		case weightOf(rows, row) == 0:
		case rows.Group != nil:
			groups[rows.Group[row]] = true
		default:
			n++
		}
	}
	return n + len(groups)
}

// A column that has one value in all but a few rows singles those rows out, whatever that value is. Three
// counts tell so without naming the value.
const (
	// differing counts the rows that differ from the commonest value at their site.
	differing = iota
	zeros
	nonzeros
	variationSize
)

// singlesOut reports whether the totals of a column's three counts show it to single out a few rows. One that
// is mostly 0 at some sites and mostly not at others does not, unless each site counts for itself.
func (t threshold) singlesOut(totals []float64) bool {
	return t.few(totals[differing]) && (t.local || !t.enough(totals[zeros]) || !t.enough(totals[nonzeros]))
}

// A vote finds the value that more than half of a series have, if there is one (Boyer and Moore, 1991).
type vote struct {
	value float64
	lead  int
}

func (v *vote) add(value float64) {
	if v.lead == 0 {
		v.value = value
	}
	if v.value == value {
		v.lead++
	} else {
		v.lead--
	}
}

func (t *tally) addVariation(first, row int, value, commonest float64) {
	if value != commonest {
		t.add(first+differing, row)
	}
	if value == 0 {
		t.add(first+zeros, row)
	} else {
		t.add(first+nonzeros, row)
	}
}

// variation returns the three counts of a column, in which NaN is a gap.
func variation(rows *data.Dataset, values []float64, limit int) []int {
	var commonest vote
	for row, value := range values {
		if !math.IsNaN(value) && weightOf(rows, row) > 0 {
			commonest.add(value)
		}
	}
	t := newTally(rows, variationSize, limit)
	for row, value := range values {
		if !math.IsNaN(value) {
			t.addVariation(0, row, value, commonest.value)
		}
	}
	return t.counts
}

// featureCounts returns the tally of each feature's values other than 0, and the full count of rows that have one.
func featureCounts(rows *data.Dataset, limit int) (counts, filled []int) {
	t, filled := newTally(rows, rows.X.Cols, limit), make([]int, rows.X.Cols)
	tile.EachRow(rows.X, func(row int, columns []uint32, values []float64) {
		if weightOf(rows, row) == 0 {
			return
		}
		for k, j := range columns {
			if values[k] != 0 {
				filled[j]++
			}
		}
		for k := 0; rows.Group != nil && k < len(columns); k++ {
			if values[k] != 0 {
				t.add(int(columns[k]), row)
			}
		}
	})
	for j := 0; rows.Group == nil && j < len(filled); j++ {
		t.counts[j] = min(filled[j], limit)
	}
	return t.counts, filled
}

// denseFeatures lists the features that are not mostly 0, given the number of rows that have each.
func denseFeatures(rows *data.Dataset, filled []int) (dense []int) {
	n := 0
	for row := range rows.Y {
		if weightOf(rows, row) > 0 {
			n++
		}
	}
	for j := range filled {
		if 2*filled[j] > n {
			dense = append(dense, j)
		}
	}
	return dense
}

// featureVariation returns the three counts of each feature, and lists those that are not mostly 0.
func featureVariation(rows *data.Dataset, limit int) (counts, dense []int) {
	t := newTally(rows, variationSize*rows.X.Cols, limit)
	holders, filled := featureCounts(rows, limit)
	dense, units := denseFeatures(rows, filled), min(countUnits(rows), limit)
	for j := range filled {
		own := t.counts[variationSize*j:]
		own[nonzeros], own[differing], own[zeros] = holders[j], holders[j], units
	}
	for _, j := range dense {
		clear(t.counts[variationSize*j:][:variationSize])
	}
	votes := make([]vote, len(dense))
	eachDense(rows, dense, func(_, k int, value float64) {
		if value != 0 {
			votes[k].add(value)
		}
	})
	eachDense(rows, dense, func(row, k int, value float64) { t.addVariation(variationSize*dense[k], row, value, votes[k].value) })
	return t.counts, dense
}

// eachDense visits some features, given by their places in a rising list, in each row of positive weight.
func eachDense(rows *data.Dataset, features []int, visit func(row, place int, value float64)) {
	if len(features) == 0 {
		return
	}
	spread := make([]float64, rows.X.Cols)
	tile.EachRow(rows.X, func(row int, columns []uint32, values []float64) {
		if weightOf(rows, row) == 0 {
			return
		}
		for k, j := range columns {
			if int(j) <= features[len(features)-1] {
				spread[j] = values[k]
			}
		}
		for place, j := range features {
			visit(row, place, spread[j])
			spread[j] = 0
		}
	})
}
