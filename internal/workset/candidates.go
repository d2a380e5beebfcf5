package workset

import (
	"cmp"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// column is a feature's values, with its part in the model.
type column struct {
	feature int
	x       []float64
	// An active column has a row in the factor. Its weight keeps its sign until it reaches 0 and leaves.
	active       bool
	weight, sign float64
}

// candidates is the working set: the columns that have been copied out of the matrix.
type candidates struct {
	rows    *rows
	columns []*column
	spare   []*column
}

// choose makes the working set about so many columns: the active ones, and those with the largest slopes.
func (c *candidates) choose(slopes []float64, count int) {
	slopes = slopes[:c.rows.cols]
	least := threshold(slopes, count)
	var features []int
	for j, slope := range slopes {
		if math.Abs(slope) >= least && slope != 0 {
			features = append(features, j)
		}
	}
	c.keep(features)
}

// threshold returns a size that about so many of the values reach. It counts them in bins of a 256th of the
// largest, which is fine enough and needs no sorting.
func threshold(values []float64, count int) float64 {
	const bins = 256
	var counts [bins + 1]int
	width := kernel.MaxAbs64(values) / bins
	if !(width > 0) || math.IsInf(width, 1) {
		return math.Inf(1)
	}
	inverse := 1 / width
	for _, x := range values {
		counts[min(uint(int(math.Abs(x)*inverse)), bins)]++
	}
	bin := bins
	for total := counts[bin]; bin > 0 && total < count; total += counts[bin] {
		bin--
	}
	return float64(bin) * width
}

// keep makes the working set these features, which are in rising order, and the active ones.
func (c *candidates) keep(features []int) {
	var kept, fresh []*column
	old := c.columns
	for len(old) > 0 || len(features) > 0 {
		switch {
		case len(old) > 0 && len(features) > 0 && old[0].feature == features[0]:
			kept, old, features = append(kept, old[0]), old[1:], features[1:]
		case len(old) == 0 || (len(features) > 0 && features[0] < old[0].feature):
			fresh = append(fresh, c.blank(features[0]))
			kept, features = append(kept, fresh[len(fresh)-1]), features[1:]
		case old[0].active:
			kept, old = append(kept, old[0]), old[1:]
		default:
			c.spare, old = append(c.spare, old[0]), old[1:]
		}
	}
	c.columns = kept
	c.rows.copyColumns(fresh)
}

func (c *candidates) blank(feature int) *column {
	if len(c.spare) == 0 {
		return &column{feature: feature, x: make([]float64, len(c.rows.y))}
	}
	last := c.spare[len(c.spare)-1]
	c.spare, *last = c.spare[:len(c.spare)-1], column{feature: feature, x: last.x}
	return last
}

// misses reports whether some column outside the working set has a slope beyond the penalty.
func (c *candidates) misses(slopes []float64, l1 float64) bool {
	for j, slope := range slopes[:c.rows.cols] {
		if math.Abs(slope) > l1 {
			if _, held := slices.BinarySearchFunc(c.columns, j, func(c *column, j int) int { return c.feature - j }); !held {
				return true
			}
		}
	}
	return false
}

// violator is an inactive column whose slope is beyond the penalty.
type violator struct {
	*column
	slope float64
}

// violators returns those of the working set whose product with the rows' amounts exceeds a limit, the
// largest first.
func (c *candidates) violators(amounts []float64, limit float64) (found []violator) {
	for _, candidate := range c.columns {
		if candidate.active {
			continue
		}
		if slope := kernel.Dot(candidate.x, amounts); math.Abs(slope) > limit {
			found = append(found, violator{candidate, slope})
		}
	}
	slices.SortStableFunc(found, func(a, b violator) int { return cmp.Compare(math.Abs(b.slope), math.Abs(a.slope)) })
	return found
}
