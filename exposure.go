package laconic

import (
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/solve"
)

// Exposure lists what so few of a shard's rows have that a sum over all rows does not hide them.
type Exposure struct {
	// RareFeatures counts such features. A member with any sends no Hessian.
	RareFeatures int `json:"rare_features"`
	// RareClasses names such classes.
	RareClasses []string `json:"rare_classes,omitempty"`
}

// ExposureOf finds the features and classes that some rows have, but fewer than minRows.
func ExposureOf(rows *data.Dataset, minRows int) (e Exposure) {
	shard := solve.NewShard(rows.X, 1, 1)
	shard.Weight = make([]float64, rows.X.Rows)
	classRows := make([]int, len(rows.Schema.Classes))
	for i := range shard.Weight {
		if rows.Weight != nil && rows.Weight[i] == 0 {
			continue
		}
		if shard.Weight[i] = 1; len(classRows) > 0 {
			classRows[int(rows.Y[i])]++
		}
	}
	for _, n := range shard.Moments(false).Count[:rows.X.Cols] {
		if n > 0 && n < float64(minRows) {
			e.RareFeatures++
		}
	}
	for class, n := range classRows {
		if n > 0 && n < minRows {
			e.RareClasses = append(e.RareClasses, rows.Schema.Classes[class])
		}
	}
	return e
}
