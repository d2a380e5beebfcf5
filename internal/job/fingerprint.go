package job

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/laconic-ml/laconic/comm"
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
	hasher, classes := newRowHasher(&rows.Schema), make([]uint64, len(rows.Schema.Classes))
	numbers, whole := rows.Schema.WholeClasses()
	for c, class := range rows.Schema.Classes {
		if whole {
			class = strconv.FormatInt(numbers[c], 10) // 1 and 1.0 are the same class.
		}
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
			hash := study.Mix(study.Mix(label+1) + hasher.hash(&blocks[b], i, &scratch))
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

// A rowHasher hashes the features of one row. Stored checkpoints depend on its result.
type rowHasher struct {
	// names holds a hash of each feature's name.
	names []uint64
	// columns is nil unless the rows come from a table.
	columns []tableFeature
	// references is the hash of a row that has every omitted reference level, and nothing else.
	references uint64
	// rounded says that values count only to float32, since a formula may calculate them from a mean whose last
	// digits depend on how the rows were split.
	rounded bool
}

// A tableFeature says how a feature of a table counts in a row's hash.
type tableFeature struct {
	// fill is the value of a gap. It is left out, since it depends on the shard.
	fill float64
	// replaces is the hash of the omitted reference level, which a row with this level does not have.
	replaces uint64
	// skipped is set for a spline, whose knots may depend a little on how the rows were split.
	skipped bool
}

func hashValue(name uint64, x float64) uint64 { return study.Mix(name + math.Float64bits(x)) }

func hashLevel(term, level string) uint64 { return study.HashText(term + "\x00" + level) }

func newRowHasher(schema *data.Schema) *rowHasher {
	h, t := &rowHasher{names: make([]uint64, 0, schema.Features())}, schema.Table
	for _, index := range schema.Index {
		h.names = append(h.names, study.Mix(uint64(index)+1))
	}
	if t == nil {
		return h
	}
	references := map[string]uint64{}
	for column, level := range omittedLevels(t) {
		references[column] = hashValue(hashLevel(column, level), 1)
		h.references += references[column]
	}
	var splines []data.Variable
	if h.rounded = t.Formula != nil; h.rounded {
		splines = slices.DeleteFunc(slices.Clone(t.Formula.Variables), func(v data.Variable) bool { return v.Spline == nil })
	}
	for feature := range t.Features {
		name, own := study.HashText(feature.Name), tableFeature{replaces: references[feature.Term]}
		if feature.Level != "" {
			name = hashLevel(feature.Term, feature.Level)
		}
		if t.MissingMean {
			own.fill = feature.Mean
		}
		own.skipped = slices.ContainsFunc(splines, func(v data.Variable) bool { return strings.Contains(feature.Term, v.Name) })
		h.names, h.columns = append(h.names, name), append(h.columns, own)
	}
	return h
}

func (h *rowHasher) hash(b *data.Block, i int, scratch *[]float64) uint64 {
	lo, hi := b.Position(i), b.Position(i+1)
	if len(*scratch) < hi-lo {
		*scratch = make([]float64, 2*(hi-lo))
	}
	sum, values := h.references, b.Values(lo, hi, *scratch)
	for at := range hi - lo {
		j, x := at, 1.0
		if !b.Dense() {
			j = int(b.Column(lo + at))
		}
		if values != nil {
			x = values[at]
		}
		switch {
		case x == 0:
		case h.columns == nil:
			sum += hashValue(h.names[j], x)
		case x == h.columns[j].fill, h.columns[j].skipped:
		case h.rounded:
			sum += hashValue(h.names[j], float64(float32(x)))
		default:
			sum += hashValue(h.names[j], x) - h.columns[j].replaces
		}
	}
	return sum
}

// opFingerprint asks each member for the fingerprint of its rows. No request of package round has this code.
const opFingerprint = 127

// fingerprintReply sends a fingerprint in two halves, whose sums over the members are exact as float64.
func fingerprintReply(f fingerprint) comm.Message {
	return comm.Message{Op: opFingerprint, Scalars: []float64{float64(f.Set >> 32), float64(uint32(f.Set))}}
}

// askFingerprint returns the fingerprint of all members' rows, in the features that they have agreed on.
func askFingerprint(ctx context.Context, group comm.Group) (uint64, error) {
	for {
		switch sum, err := group.Round(ctx, comm.Message{Op: opFingerprint}); {
		case errors.Is(err, comm.ErrNewEpoch):
		case err != nil:
			return 0, err
		case len(sum.Scalars) != 2:
			return 0, errAgreement
		default:
			return uint64(sum.Scalars[0])<<32 + uint64(sum.Scalars[1]), nil
		}
	}
}
