package solve

import (
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/tile"
)

// focus is a copy of a few of a sparse shard's columns. Under an L1 penalty, each Hessian covers a working set, and the
// next model has no weight outside that. So the copy serves both that Hessian and that model's scores, and often the
// next Hessian too.
type focus struct {
	x      *data.Matrix
	blocks blockTable
	// columns lists those of the shard, rising.
	columns []uint32
	// weights is the last model's part on those columns.
	weights []float64
}

const (
	// A copy is made of up to one in fewColumns columns, if they hold at most this share of the values.
	fewColumns, mostValues = 8, 0.6
	// sampledTiles is how many tiles tell that share.
	sampledTiles = 16
)

// focusOn returns a focus that has these columns, which rise, or nil if a copy would not pay.
func (s *Shard) focusOn(columns []uint32) *focus {
	if s.Outputs > 1 || len(columns) == 0 || fewColumns*len(columns) > s.X.Cols {
		s.setFocus(nil)
		return nil
	}
	from, kept := s.X, columns
	if places, inside := s.focus.placesOf(columns); inside {
		if 2*len(columns) > len(s.focus.columns) {
			return s.focus
		}
		from, kept = s.focus.x, places
	} else if s.setFocus(nil); !s.sparseIn(columns) {
		return nil
	}
	x := from.SelectColumns(kept, s.maxThreads)
	s.setFocus(&focus{x, newBlockTable(x), columns, make([]float64, len(columns))})
	return s.focus
}

// setFocus replaces the focus, and has the threads let go of the old one.
func (s *Shard) setFocus(f *focus) {
	s.focus = f
	for _, t := range s.threads {
		t.focused = tile.Reader{}
	}
}

// placesOf returns where the focus has some columns, and whether it has all. The focus may be nil.
func (f *focus) placesOf(columns []uint32) (places []uint32, inside bool) {
	if f == nil {
		return nil, false
	}
	for _, j := range columns {
		at, found := slices.BinarySearch(f.columns, j)
		if !found {
			return nil, false
		}
		places = append(places, uint32(at))
	}
	return places, true
}

// sparseIn reports whether the rows are sparse, and a sample of them has few enough of its values in these columns.
func (s *Shard) sparseIn(columns []uint32) bool {
	if slices.ContainsFunc(s.X.Blocks, func(b data.Block) bool { return b.Dense() }) {
		return false
	}
	const valuesOfTile = 256 // are enough, however long its rows
	inside, all, tiles := 0, 0, s.threads[len(s.threads)-1].tiles
	for k := 0; k < len(tiles); k += len(tiles)/sampledTiles + 1 {
		t, first := tiles[k], tiles[k].Block.Position(tiles[k].Lo)
		for at := 0; at < t.Size(); at += t.Size()/valuesOfTile | 1 {
			if _, found := slices.BinarySearch(columns, t.Block.Column(first+at)); found {
				inside++
			}
			all++
		}
	}
	return float64(inside) <= mostValues*float64(all)
}

// holds reports whether all of a model's weights are in the focus, and keeps them if so. The focus may be nil.
func (f *focus) holds(weights []float64) bool {
	if f == nil {
		return false
	}
	from := 0
	for k, j := range f.columns {
		if !allZero(weights[from:j]) {
			return false
		}
		f.weights[k], from = weights[j], int(j)+1
	}
	return allZero(weights[from:])
}

// of returns the focus's tile with the same rows as one of the shard.
func (f *focus) of(t tile.Tile) tile.Tile {
	t.Block = &f.x.Blocks[t.Number]
	return t
}
