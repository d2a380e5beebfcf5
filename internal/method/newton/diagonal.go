package newton

import (
	"math"

	"github.com/laconic-ml/laconic/internal/round"
)

// diagonal is the inverse of the Hessian's diagonal, with one value for each feature and the intercept. If it
// has means, it is that of the columns less their means, which takes out their correlation with the intercept.
type diagonal struct {
	inverse, means []float64
}

// leastCurvature is the share of a column's usual curvature that it keeps if its rows all go flat, or if
// centring leaves nothing of it.
const leastCurvature = 1e-6

// form sets the diagonal from the columns' moments or, if curved, from the curvature of each row.
func (m *diagonal) form(r *round.Run, curved, centred bool, damping float64) error {
	plain, err := r.Moments()
	if err != nil {
		return err
	}
	last, l2 := r.Spec().Features, r.Penalty().L2
	moments, curvature := *plain, r.Survey().Curvature
	if curved {
		weighted, err := r.CurvedMoments()
		if err != nil {
			return err
		}
		if weighted.Sum[last] > 0 {
			moments, curvature = weighted, 1
		}
	}
	if m.inverse == nil {
		m.inverse = make([]float64, last+1)
	}
	m.means = nil
	if centred {
		m.means = make([]float64, last)
	}
	floor, rows := max(damping, leastCurvature*curvature*moments.Sum[last]), r.Survey().Rows
	for j, square := range moments.Square[:last] {
		if centred {
			m.means[j] = moments.Sum[j] / moments.Sum[last]
			square = max(square-m.means[j]*moments.Sum[j], leastCurvature*square)
		}
		// The plain diagonal gives rare columns most of any move that the loss cannot see, as between nested
		// categories, and the penalty is slow to take it back. So they are held back a little.
		rarity := math.Sqrt(math.Sqrt(rows / max(plain.Count[j], 1)))
		m.inverse[j] = 0
		if plain.Square[j] > 0 || l2 > 0 {
			m.inverse[j] = 1 / (max(curvature*square*rarity, floor*plain.Square[j]) + l2)
		}
	}
	if r.Spec().Intercept {
		m.inverse[last] = 1 / (curvature * moments.Sum[last])
	}
	return nil
}

// apply multiplies v, in place, by the inverse.
func (m *diagonal) apply(r *round.Run, v []float64) {
	width, last := r.Spec().Width(), r.Spec().Features
	_, intercepts := r.Split(v)
	for class, intercept := range intercepts {
		shift := 0.0
		for j, inverse := range m.inverse[:last] {
			x := &v[j*width+class]
			if m.means == nil {
				*x *= inverse
			} else {
				*x = inverse * (*x - m.means[j]*intercept)
				shift += m.means[j] * *x
			}
		}
		intercepts[class] = m.inverse[last]*intercept - shift
	}
}
