package consensus

import (
	"math"

	"github.com/laconic-ml/laconic/internal/round"
)

// steering watches a run, and sets the factor on its penalty parameters.
//
// They are chosen for a typical curvature, so they are lowered when the classes prove nearly separable. And
// no one value suits every direction: it is too weak for the most curved, and too strong along collinear
// columns. So when the gap lingers, the factor sweeps from high to low, as in the alternating-direction
// implicit method, for as long as that helps.
type steering struct {
	base       float64
	tolerable  float64
	objectives []float64
	pace       round.Pace
	// sweep holds the factors of the rounds to come, and before is the gap at which it began.
	sweep   []float64
	before  float64
	useless bool
}

var sweepFactors = []float64{1000, 1000, 100, 100, 10, 10, 1, 1, 0.1, 0.1, 0.1, 1, 1, 1}

const (
	// firstForecast is the number of rounds before which the rate says little of the rest.
	firstForecast = 12
	// A sweep starts if more rounds than it takes lie ahead, and the objective has gained under this share of
	// itself in the last third of the run. It was useful if it cut the gap by this factor.
	roundsWorthASweep, settledForSweep, usefulSweep = 20, 3e-4, 1.5
	// The factor follows the loss, every few rounds, once that is well below the loss of a typical fit. It does
	// so only where the rows are coupled tightly enough for it to matter.
	typicalLoss, lossPower, leastLoss, tightCoupling, roundsBetweenChanges = 0.3, 0.75, 1e-4, 3, 4
	// Hessians are dear, so another method takes over only after so many rounds, and then only if the model has
	// settled, or the gap is still hopeless, or very many rounds have gone by.
	leastRounds, hopelessGap, manyRounds = 20, 0.5, 100
)

// next takes note of a round's loss. It returns the next round's factor, and whether another method would
// now do better.
func (s *steering) next(r *round.Run, loss float64) (factor float64, slow bool) {
	s.objectives = append(s.objectives, r.Best())
	rounds := len(s.objectives)
	remaining := s.pace.Remaining(r, float64(rounds), firstForecast)
	gap, earlier := s.pace.Gap(), s.objectives[rounds*2/3]
	gained := (earlier - r.Best()) / earlier
	smooth := r.Spec().Family().Smooth

	if len(s.sweep) == 0 && smooth && remaining > roundsWorthASweep && gained < settledForSweep && gap < 1 && !s.useless {
		s.sweep, s.before = sweepFactors, gap
	}
	if len(s.sweep) > 0 {
		factor, s.sweep = s.sweep[0], s.sweep[1:]
		s.useless = len(s.sweep) == 0 && gap > s.before/usefulSweep
		return s.base * factor, false
	}
	if smooth && r.Spec().Classes > 0 && r.Survey().Coupling() > tightCoupling && rounds%roundsBetweenChanges == 0 {
		if want := math.Pow(max(loss/typicalLoss, leastLoss), lossPower); want < s.base/3 {
			s.base = want
		}
	}
	return s.base, rounds >= leastRounds && remaining > s.tolerable && (gained < r.Tolerance() || gap > hopelessGap || rounds > manyRounds)
}
