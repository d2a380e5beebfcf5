package job

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/laconic-ml/laconic/data"
)

// folds deals the rows to k folds at random, so that each has about the same share of every class.
func (s *Settings) folds(rows *data.Dataset, k int) (folds []*data.Dataset, err error) {
	var owner []int32
	switch {
	case rows.Group != nil:
		owner, err = dealGroups(rows, k, s.random())
	case holdsCounts(rows):
		return dealCounts(rows, k, s.random())
	default:
		owner, err = dealRows(rows, k, s.random())
	}
	if err != nil {
		return nil, err
	}
	return partition(rows, owner, k, s.Threads), nil
}

// stratumOf returns a row's class, or 0 in a regression.
func stratumOf(rows *data.Dataset, i int) int {
	if len(rows.Schema.Classes) == 0 {
		return 0
	}
	return int(rows.Y[i])
}

// checkStrata refuses strata with so few rows or groups, which are the unit, that k folds cannot be made.
func checkStrata(schema *data.Schema, counts []float64, total float64, k int, unit string) error {
	if total < float64(k) {
		return fmt.Errorf("%d folds need as many %s, and there are %v; lower --folds", k, unit, total)
	}
	for class, name := range schema.Classes {
		if counts[class] < 2 {
			return fmt.Errorf("the class %s has fewer than two %s, so some fold would train without it", name, unit)
		}
	}
	return nil
}

// dealRows returns each row's fold. Rows of weight 0 go last, so that they take no fold's share.
func dealRows(rows *data.Dataset, k int, random *rand.Rand) ([]int32, error) {
	strata := make([][]int, max(1, len(rows.Schema.Classes))+1)
	weightless := len(strata) - 1
	counts := make([]float64, len(strata))
	for _, i := range random.Perm(rows.X.Rows) {
		stratum := stratumOf(rows, i)
		if rows.Weight != nil && rows.Weight[i] == 0 {
			stratum = weightless
		}
		strata[stratum] = append(strata[stratum], i)
		counts[stratum]++
	}
	owner := make([]int32, rows.X.Rows)
	for turn, i := range slices.Concat(strata...) {
		owner[i] = int32(turn % k)
	}
	return owner, checkStrata(&rows.Schema, counts, floats.Sum(counts[:weightless]), k, "rows")
}

// holdsCounts reports whether the rows are dealt as the repeats that their weights stand for, since those are
// whole numbers and some are above 1.
func holdsCounts(rows *data.Dataset) bool {
	return rows.Group == nil && rows.Weight != nil && slices.Max(rows.Weight) > 1 &&
		!slices.ContainsFunc(rows.Weight, func(weight float64) bool { return weight != math.Floor(weight) })
}

// dealCounts splits each row's count among the folds, as its repeats would fall if they were rows.
func dealCounts(rows *data.Dataset, k int, random *rand.Rand) ([]*data.Dataset, error) {
	// A stratum with more repeats than this is not dealt one by one, since chance alone evens out its folds.
	const manyRepeats = 1 << 16
	strata := make([][]int, max(1, len(rows.Schema.Classes)))
	totals := make([]float64, len(strata))
	for i, count := range rows.Weight {
		stratum := stratumOf(rows, i)
		strata[stratum], totals[stratum] = append(strata[stratum], i), totals[stratum]+count
	}
	if err := checkStrata(&rows.Schema, totals, floats.Sum(totals), k, "rows"); err != nil {
		return nil, err
	}
	members, weights := make([][]int, k), make([][]float64, k)
	give := func(fold, row int, count float64) {
		if last := len(members[fold]) - 1; last >= 0 && members[fold][last] == row {
			weights[fold][last] += count
		} else if count > 0 {
			members[fold], weights[fold] = append(members[fold], row), append(weights[fold], count)
		}
	}
	turn := 0
	for stratum, list := range strata {
		if totals[stratum] > manyRepeats {
			for _, i := range list {
				scatter(rows.Weight[i], k, random, func(fold int, count float64) { give(fold, i, count) })
			}
			continue
		}
		turns := random.Perm(int(totals[stratum]))
		for _, i := range list {
			for range int(rows.Weight[i]) {
				give((turn+turns[0])%k, i, 1)
				turns = turns[1:]
			}
		}
		turn += int(totals[stratum])
	}
	folds := make([]*data.Dataset, k)
	for fold := range folds {
		folds[fold] = rows.Select(members[fold])
		folds[fold].Weight = weights[fold]
	}
	return folds, nil
}

// scatter gives each of so many repeats to one of k folds at random.
func scatter(count float64, k int, random *rand.Rand, give func(fold int, count float64)) {
	if count <= float64(k) {
		for range int(count) {
			give(random.IntN(k), 1)
		}
		return
	}
	for fold := 0; fold < k-1 && count > 0; fold++ {
		share := distuv.Binomial{N: count, P: 1 / float64(k-fold), Src: random}.Rand()
		give(fold, share)
		count -= share
	}
	give(k-1, count)
}

// A group is the weight that some rows have in each stratum, as a share of that stratum's.
type group struct {
	strata []int
	shares []float64
	fold   int
}

// dealGroups returns each row's fold, which is that of its whole group. The groups that matter most to some
// class go first, each to the fold that has the least of its classes so far.
func dealGroups(rows *data.Dataset, k int, random *rand.Rand) ([]int32, error) {
	groups, holders := measureGroups(rows)
	var order []*group
	for _, g := range random.Perm(len(groups)) {
		if groups[g].strata != nil {
			order = append(order, &groups[g])
		}
	}
	if err := checkStrata(&rows.Schema, holders, float64(len(order)), k, "groups"); err != nil {
		return nil, err
	}
	slices.SortStableFunc(order, func(a, b *group) int { return cmp.Compare(slices.Max(b.shares), slices.Max(a.shares)) })
	filled, loads, sizes := make([]float64, len(holders)*k), make([]float64, k), make([]int, k)
	for _, g := range order {
		clear(loads)
		for n, stratum := range g.strata {
			floats.AddScaled(loads, g.shares[n], filled[stratum*k:][:k])
		}
		for fold := range k { // an empty fold wins a tie, so none stays empty
			if cmp.Or(cmp.Compare(loads[fold], loads[g.fold]), sizes[fold]-sizes[g.fold]) < 0 {
				g.fold = fold
			}
		}
		sizes[g.fold]++
		for n, stratum := range g.strata {
			filled[stratum*k+g.fold] += g.shares[n]
		}
	}
	for class, name := range rows.Schema.Classes {
		if floats.Count(func(share float64) bool { return share > 0 }, filled[class*k:][:k]) < 2 {
			return nil, fmt.Errorf("the groups of the class %s all fell in one fold, which would train without it; raise --folds", name)
		}
	}
	owner := make([]int32, rows.X.Rows)
	for i, g := range rows.Group {
		owner[i] = int32(groups[g].fold)
	}
	return owner, nil
}

// measureGroups returns the groups, and how many of them have rows in each stratum.
func measureGroups(rows *data.Dataset) (groups []group, holders []float64) {
	groups, holders = make([]group, slices.Max(rows.Group)+1), make([]float64, max(1, len(rows.Schema.Classes)))
	totals := make([]float64, len(holders))
	for i, number := range rows.Group {
		g, stratum, weight := &groups[number], stratumOf(rows, i), 1.0
		if rows.Weight != nil {
			weight = rows.Weight[i]
		}
		if n := slices.Index(g.strata, stratum); n >= 0 {
			g.shares[n] += weight
		} else if weight > 0 {
			g.strata, g.shares = append(g.strata, stratum), append(g.shares, weight)
			holders[stratum]++
		}
		totals[stratum] += weight
	}
	for _, g := range groups {
		for n, stratum := range g.strata {
			g.shares[n] /= totals[stratum]
		}
	}
	return groups, holders
}

// concat joins data sets that have one schema. Their matrices' blocks are shared, not copied.
func concat(parts []*data.Dataset) *data.Dataset {
	all := &data.Dataset{X: &data.Matrix{Cols: parts[0].X.Cols}, Schema: parts[0].Schema}
	for _, part := range parts {
		all.X.Rows += part.X.Rows
		all.X.Blocks = append(all.X.Blocks, part.X.Blocks...)
		all.Y = append(all.Y, part.Y...)
		all.Weight = append(all.Weight, part.Weight...)
		all.Offset = append(all.Offset, part.Offset...)
	}
	return all
}
