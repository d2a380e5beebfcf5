package sdca

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
)

// hold is what the columns' penalty parameters are made from.
type hold struct {
	// curvature is the one that they were last made for, and interceptStep is as in the request.
	curvature, interceptStep float64
}

// holdColumns gives each column the penalty parameter r = sqrt(l2 (l2 + its curvature)), centred on s.v, and moves
// the weights to those that s.u then stands for.
//
// Frequent columns are what ties the rows together, so holding them back lets each row take a longer step.
// Along collinear columns the centre closes in by only l2/r a pass, so r/l2 is kept near the root of the
// rows' coupling. A column of large values gets whatever keeps it from ruling a row's step.
func (s *state) holdColumns(curvature float64) {
	// With the columns held, the intercept is held harder too: five times, and at least so that it makes up
	// only this share of the coupling.
	const interceptFactor, interceptCoupling = 5, 0.02
	squares, coupling, rows := s.shard.Squares()[:s.shard.X.Cols], 0.0, float64(s.shard.X.Rows)
	for j, mean := range s.means {
		squares[j] = max(squares[j]-mean*mean, 0)
	}
	for _, square := range squares {
		coupling += curvature * min(square, 1) / (s.l2 * rows)
	}
	coupling = max(coupling, 1)
	levels, most := make([]uint8, len(squares)), 4*math.Sqrt(coupling)
	for j, square := range squares {
		h := curvature * square / s.l2
		levels[j] = round.Level(max(min(math.Sqrt(1+h), most), h/rows))
	}
	scale := round.NewScale(math.Sqrt(s.l2), levels)
	s.SetLevels(levels, scale.InverseSquare, min(s.hold.interceptStep/interceptFactor, interceptCoupling*coupling*rows/curvature))
	if s.hold.curvature = curvature; s.pull == nil {
		s.pull = kernel.Alloc[float64](len(s.v))
	}
	s.overPieces(func(u, v, pull, steps, _ []float64) float64 {
		for k, step := range steps {
			pull[k] = (1/step - s.l2) * v[k]
			v[k] = step * (u[k] + pull[k])
		}
		return 0
	})
}

// loosen holds the columns less firmly if the classes turn out to be nearly separable, and reports whether it did. Most
// rows then have no curvature, and a column that is held for the usual amount would take hundreds of passes to
// let go. The size of the dual variables tells how much there is, since they change that much over a typical margin.
func (s *state) loosen() bool {
	const typicalMargin, worthLoosening = 0.5, 2 // the factor by which the curvature must have fallen
	if s.pull == nil || !s.classifier {
		return false
	}
	curvature := kernel.AbsSum(s.shard.Dual) / float64(s.shard.X.Rows) / typicalMargin
	if !(curvature > 0 && curvature < s.hold.curvature/worthLoosening) {
		return false
	}
	intercepts := s.v[len(s.weights(s.v)):]
	s.addMeanScores(intercepts, 1)
	s.holdColumns(curvature)
	s.addMeanScores(intercepts, -1)
	if s.means != nil {
		s.Centre(s.means)
	}
	return true
}
