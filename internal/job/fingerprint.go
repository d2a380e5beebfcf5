package job

import (
	"math"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/parallel"
	"github.com/laconic-ml/laconic/internal/study"
)

// A fingerprint tells rows apart, for checkpoints. It guards against mistakes, not against forgery, and a
// site shows it to nobody.
type fingerprint struct {
	// Set is the sum of the rows' hashes, so shards' values add up to the whole's however it is split.
	Set uint64
	// List also depends on the rows' order.
	List uint64
}

// fingerprintOf hashes rows by the names of their features and classes, whatever their numbers and storage.
func fingerprintOf(rows *data.Dataset, threads int) (total fingerprint) {
	names, filled := featureHashes(&rows.Schema, rows.X.Cols)
	classes := make([]uint64, len(rows.Schema.Classes))
	for c, class := range rows.Schema.Classes {
		classes[c] = study.HashText(class)
	}
	blocks := rows.X.Blocks
	firstRow, prints := make([]int, len(blocks)+1), make([]fingerprint, len(blocks))
	for b := range blocks {
		firstRow[b+1] = firstRow[b] + blocks[b].Rows
	}
	parallel.For(len(blocks), threads, func(b int) {
		var scratch []float64
		for i := range blocks[b].Rows {
			row := firstRow[b] + i
			label := math.Float64bits(rows.Y[row] + 0) // -0 becomes 0
			if len(classes) > 0 {
				label = classes[int(rows.Y[row])]
			}
			hash := study.Mix(study.Mix(label+1) + hashRow(&blocks[b], i, names, filled, &scratch))
			for _, extra := range [][]float64{rows.Weight, rows.Offset} {
				if hash = study.Mix(hash + 1); extra != nil {
					hash += math.Float64bits(extra[row])
				}
			}
			hash = study.Mix(hash)
			prints[b].Set += hash
			prints[b].List += hash * uint64(2*row+1)
		}
	})
	for _, p := range prints {
		total.Set, total.List = total.Set+p.Set, total.List+p.List
	}
	return total
}

func hashRow(b *data.Block, i int, names []uint64, filled []float64, scratch *[]float64) (sum uint64) {
	lo, hi := b.Position(i), b.Position(i+1)
	if len(*scratch) < hi-lo {
		*scratch = make([]float64, 2*(hi-lo))
	}
	values := b.Values(lo, hi, *scratch)
	for at := range hi - lo {
		j, x := at, 1.0
		if !b.Dense() {
			j = int(b.Index[lo+at])
		}
		if values != nil {
			x = values[at]
		}
		if x != 0 && (filled == nil || x != filled[j]) {
			sum += study.Mix(names[j] + math.Float64bits(x))
		}
	}
	return sum
}

// featureHashes returns a hash of each feature's name and, for a table, the value that fills its gaps.
// That value is left out of the fingerprint, since it depends on the shard.
func featureHashes(schema *data.Schema, features int) (names []uint64, filled []float64) {
	names = make([]uint64, 0, features)
	for _, index := range schema.Index {
		names = append(names, study.Mix(uint64(index)+1))
	}
	if schema.Table == nil {
		return names, nil
	}
	for feature := range schema.Table.Features {
		name, fill := feature.Name, 0.0
		if feature.Level != "" {
			name = feature.Term + "\x00" + feature.Level
		}
		if schema.Table.MissingMean {
			fill = feature.Mean
		}
		names, filled = append(names, study.HashText(name)), append(filled, fill)
	}
	return names, filled
}
