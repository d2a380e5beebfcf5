package newton

import (
	"cmp"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// separation looks for a direction along which an unpenalised loss falls for ever: see [solve.Moves]. If there
// is one, Newton's steps turn into it as all else settles, and keep their length while their gain vanishes.
type separation struct {
	// columnsChecked says that no one column separates the rows.
	columnsChecked bool
	// best is the most nearly separating direction so far, and against is the share of its moves that are not.
	best    []float64
	against float64
	// farSteps counts the directions that moved some score far, and yet gained next to nothing.
	farSteps int
}

// A direction separates the rows if the changes of the scores that raise a loss are under this share of those
// that lower one for ever. The looser share is for a run that can get no further.
const cleanSeparation, likelySeparation = 1e-8, 1e-2

// manyFarSteps is more than Newton's method takes once it is near a true optimum.
const manyFarSteps = 2

// check returns [round.NoOptimum], and notes the features at fault, if some column separates the rows by itself
// or if the direction does. Otherwise it reports whether the direction moves any score far.
func (s *separation) check(r *round.Run, direction []float64) (far bool, err error) {
	var moves solve.Moves
	var features []int
	if s.columnsChecked {
		moves, err = r.Moves(direction)
	} else {
		moves, features, err = r.Separation(direction)
	}
	if err != nil {
		return false, err
	}
	s.columnsChecked = true
	if features != nil {
		r.Findings().Separating, r.Findings().Alone = features, true
		return false, round.NoOptimum
	}
	if against := moves.Against / moves.Toward; moves.Far > 0 && (s.best == nil || against < s.against) {
		s.best, s.against = slices.Clone(direction), against
	}
	if moves.Far > 0 {
		s.farSteps++
	}
	// Once the separated rows' curvature is lost in rounding, the steps wander, and then shrink as at an optimum.
	lost := moves.Far == 0 && s.farSteps >= manyFarSteps && s.against > likelySeparation
	if s.best != nil && (s.against <= cleanSeparation || lost) {
		return false, s.giveUp(r)
	}
	return moves.Far > 0, nil
}

// giveUp returns the stop for a run that will not reach an optimum.
func (s *separation) giveUp(r *round.Run) (err error) {
	if s.best == nil || !(s.against <= likelySeparation) {
		return r.Stall()
	}
	r.Findings().Separating, err = leadingFeatures(r, s.best)
	return cmp.Or[error](err, round.NoOptimum)
}

// leadingFeatures lists the features that have a real part in a direction, the largest first.
func leadingFeatures(r *round.Run, direction []float64) (features []int, err error) {
	const realPart = 1e-3
	moments, err := r.Moments()
	if err != nil {
		return nil, err
	}
	weights, _ := r.Split(direction)
	parts := make([]float64, r.Spec().Features+1)
	for k, x := range weights {
		j := k / r.Spec().Width()
		typicalValue := math.Sqrt(moments.Square[j] * r.Survey().Rows / max(moments.Count[j], 1))
		parts[j] = max(parts[j], math.Abs(x)*typicalValue)
	}
	least := realPart * slices.Max(parts)
	for j, part := range parts {
		if part > least {
			features = append(features, j)
		}
	}
	slices.SortStableFunc(features, func(a, b int) int { return cmp.Compare(parts[b], parts[a]) })
	return features, nil
}
