package solve

import "github.com/laconic-ml/laconic/internal/kernel"

// PassGradually is [Ascent.Pass] for a v that lies far from from, a model that suits the dual variables as they
// are. It overwrites from, and sets no row aside.
//
// Along the most curved directions, the first few rows of a plain pass would take up all of that distance, and
// then need many passes to share it out. So this one starts at from, and adds the distance a piece at a time.
func (a *Ascent) PassGradually(v, from []float64) {
	// More pieces gain nothing, and each takes a pass over the model, which must not outweigh the rows.
	const mostPieces, valuesPerPiece = 32, 4
	s, values := a.s, 0
	for k := range s.X.Blocks {
		values += s.X.Blocks[k].Position(s.X.Blocks[k].Rows)
	}
	pieces := min(max(values/(valuesPerPiece*(s.X.Cols+1)), 1), mostPieces)
	for k, x := range from {
		v[k], from[k] = x, v[k]-x
	}
	a.shuffle()
	threads, merges := a.teamwork()
	for piece := range pieces {
		kernel.Axpy(1/float64(pieces), from, v)
		rows, padded := part(a.rows[:a.active], piece, pieces), s.pad(v)
		if threads > 1 {
			a.passTogether(padded, rows, nil, threads, max(merges/pieces, 1))
		} else {
			a.walkers[0].walk(a, padded, rows, nil, 1)
		}
		s.unpad(v, padded)
	}
	a.visited += a.Active()
}
