package data

// Some programs count LIBSVM indices from 0, and others from 1. An index is only a name here, so files of both kinds
// together give a model of shifted columns.

// ends says whether some rows use the first column of a matrix, and the last.
type ends struct{ first, last bool }

// warnOfMixedOrigins tells of two files, among those that the rows were read from, of which one seems to count from
// 0 and the other from 1. Features that are merely rare can look the same, so it refuses nothing.
func (d *Dataset) warnOfMixedOrigins(paths []string, options *ReadOptions) {
	index := d.Schema.Index
	if len(paths) < 2 || len(index) < 2 || index[0] != 0 {
		return
	}
	fromZero, fromOne := "", ""
	for file, used := range d.endsByFile() {
		switch {
		case d.FileRows[file] < judgedRows:
		case used.first && !used.last:
			fromZero = displayName(paths[file])
		case used.last && !used.first:
			fromOne = displayName(paths[file])
		}
	}
	if fromZero != "" && fromOne != "" {
		options.notef("%s uses index 0 but never %d, and %s the reverse; indices are never shifted, so check that both count from the same number",
			fromZero, index[len(index)-1], fromOne)
	}
}

func (d *Dataset) endsByFile() []ends {
	used, last := make([]ends, len(d.FileRows)), d.X.Cols-1
	file, left := -1, 0
	var scratch [1]float64
	for b := range d.X.Blocks {
		block := &d.X.Blocks[b]
		for i := range block.Rows {
			for ; left == 0; left = d.FileRows[file] {
				file++
			}
			left--
			own := &used[file]
			switch lo, hi := block.Position(i), block.Position(i+1); {
			case lo == hi, own.first && own.last:
			case block.Dense():
				own.first = own.first || block.Values(lo, lo+1, scratch[:])[0] != 0
				own.last = own.last || (hi-lo > last && block.Values(hi-1, hi, scratch[:])[0] != 0)
			default:
				own.first, own.last = own.first || block.Column(lo) == 0, own.last || int(block.Column(hi-1)) == last
			}
		}
	}
	return used
}
