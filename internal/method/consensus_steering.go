package method

import "math"

// steering watches a run of [consensus], and sets the factor on its stiffness.
//
// The stiffness is chosen for a typical curvature, so it is lowered when the classes prove nearly separable.
// And no one stiffness suits every direction: it is too weak for the most curved, and too strong along
// collinear columns. So when the gap lingers, the factor sweeps from high to low, as in the
// alternating-direction implicit method, for as long as that helps.
type steering struct {
	base       float64
	objectives []float64
	pace       pace
	// sweep holds the factors of the rounds to come, and before is the gap at which it began.
	sweep   []float64
	before  float64
	useless bool
}

// next takes note of a round's loss. It returns the next round's factor, and whether Newton steps would
// now do better.
func (s *steering) next(r *run, loss float64) (factor float64, slow bool) {
	s.objectives = append(s.objectives, r.record().objective)
	round := len(s.objectives)
	remaining := s.pace.remaining(r, float64(round), 12)
	gap, earlier := s.pace.gaps[round-1], s.objectives[round*2/3]
	settled := earlier - s.objectives[round-1]

	if len(s.sweep) > 0 {
		factor, s.sweep = s.sweep[0], s.sweep[1:]
		s.useless = len(s.sweep) == 0 && gap > s.before/1.5
		return s.base * factor, false
	}
	if smooth := r.spec.Family().Smooth; smooth && remaining > 20 && settled < 3e-4*earlier && gap < 1 && !s.useless {
		s.sweep, s.before = []float64{1000, 100, 100, 10, 10, 1, 1, 0.1, 0.1, 0.1, 1, 1, 1}, gap
		return s.base * 1000, false
	} else if smooth && r.spec.Classes > 0 && r.coupling() > 3 && round%4 == 0 {
		if want := math.Pow(max(loss/0.3, 1e-4), 0.75); want < s.base/3 {
			s.base = want
		}
	}
	// Hessians are dear, so the model settles first, unless it is getting nowhere.
	return s.base, round >= 20 && remaining > r.tolerable(150) && (settled < r.spec.Tol*earlier || gap > 0.5 || round > 100)
}
