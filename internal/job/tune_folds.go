package job

import (
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/data"
)

// folds deals each class's rows evenly to k folds, in a random order. Rows of weight 0 go last, so
// that they take no fold's share.
func (s *Settings) folds(rows *data.Dataset, k int) ([]*data.Dataset, error) {
	strata := make([][]int, max(1, len(rows.Schema.Classes))+1)
	weightless := len(strata) - 1
	for _, i := range s.random().Perm(rows.X.Rows) {
		stratum := 0
		if rows.Weight != nil && rows.Weight[i] == 0 {
			stratum = weightless
		} else if len(rows.Schema.Classes) > 0 {
			stratum = int(rows.Y[i])
		}
		strata[stratum] = append(strata[stratum], i)
	}
	if n := rows.X.Rows - len(strata[weightless]); n < k {
		return nil, fmt.Errorf("%d folds need as many rows, and there are %d; lower --folds", k, n)
	}
	for class, name := range rows.Schema.Classes {
		if len(strata[class]) < 2 {
			return nil, fmt.Errorf("the class %s has fewer than two rows, so some fold would train without it", name)
		}
	}
	owner := make([]int32, rows.X.Rows)
	for turn, i := range slices.Concat(strata...) {
		owner[i] = int32(turn % k)
	}
	return partition(rows, owner, k, s.Threads), nil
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
