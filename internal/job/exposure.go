package job

import (
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/solve"
)

// Exposure lists what so few of a shard's rows have that a sum over all rows does not hide them.
type Exposure struct {
	// RareFeatures counts such features. A member with any sends no Hessian.
	RareFeatures int `json:"rare_features"`
	// RareClasses names such classes.
	RareClasses []string `json:"rare_classes,omitempty"`
	// LoneClasses names those with just one row. A member with any refuses, unless it is told otherwise.
	LoneClasses []string `json:"lone_classes,omitempty"`
}

// ExposureOf finds the features and classes that some rows have, but fewer than minRows.
func ExposureOf(rows *data.Dataset, minRows int) (e Exposure) {
	shard := solve.NewShard(rows.X, 1, 1)
	if shard.Weight = rows.Weight; rows.Weight == nil {
		shard.Weight = slices.Repeat([]float64{1}, rows.X.Rows)
	}
	for _, n := range shard.WeightedCounts()[:rows.X.Cols] {
		if n > 0 && n < float64(minRows) {
			e.RareFeatures++
		}
	}
	for class, n := range classRows(rows) {
		if n > 0 && n < minRows {
			e.RareClasses = append(e.RareClasses, rows.Schema.Classes[class])
		}
		if n == 1 {
			e.LoneClasses = append(e.LoneClasses, rows.Schema.Classes[class])
		}
	}
	return e
}

// checkExposure refuses to take part with rows so few that the sums would spell them out.
func checkExposure(rows *data.Dataset, own MemberOptions) error {
	n := rows.X.Rows
	for _, weight := range rows.Weight {
		if weight == 0 {
			n--
		}
	}
	if n < own.MinRows {
		return fmt.Errorf("refusing to take part with %d rows of positive weight: sums over fewer than %d would spell them out", n, own.MinRows)
	}
	if own.MinRows > 0 && !own.RevealLoneRows {
		if class := slices.Index(classRows(rows), 1); class >= 0 {
			return fmt.Errorf("refusing to take part with only one row of class %q, which the gradients would spell out: "+
				"remove that row, or allow it with --reveal-lone-rows", rows.Schema.Classes[class])
		}
	}
	return nil
}

// classRows counts each class's rows of positive weight.
func classRows(rows *data.Dataset) []int {
	counts := make([]int, len(rows.Schema.Classes))
	for i, class := range rows.Y {
		if len(counts) > 0 && (rows.Weight == nil || rows.Weight[i] > 0) {
			counts[int(class)]++
		}
	}
	return counts
}
