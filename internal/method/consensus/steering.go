package consensus

import (
	"math"

	"github.com/laconic-ml/laconic/internal/round"
)

// gapParts splits the duality gap after a step.
type gapParts struct {
	// disagreement is what the workers' losses at z lie above their tangents at their own v. A larger r lowers it.
	disagreement float64
	// drift is the rest, |u - l2 z|^2/(2 l2), which shows that z is still on the move. A smaller r lowers it.
	drift float64
	// distance is sum_k |v_k - z|^2_r/2. The disagreement over it is the curvature that the step met, over r.
	distance float64
}

// steering decides when to reset the multipliers, and sets the factor on the penalty parameters. It keeps the
// two parts of the gap of a size, as residual balancing does (Boyd et al., 2011, section 3.4.1).
type steering struct {
	run    *round.Run
	passes float64
	// crowding is the metric's, or 1 if there can be no resets.
	crowding float64
	// The factor is first times change.
	first, change float64
	// reset says that the next round is one. The others count the steps since the last, and since a change.
	reset                   bool
	sinceReset, sinceChange int
}

const (
	// A reset helps if the crowding, among the rows that have any curvature, is below mostCrowding. The factor
	// starts at its root, or at that of leastCrowding.
	mostCrowding, leastCrowding = 0.5, 0.01
	// typicalLoss is that of a classifier whose rows have the usual curvature. Below it, they have that much less.
	typicalLoss = 0.3
	// A step that met this many times the curvature of r has all but failed to move the multipliers.
	stiffCurvature = 10
	// stepsBetweenResets gives the model time to gain from one before the next.
	stepsBetweenResets = 2
	// One part of the gap outweighs the other from this ratio on.
	outweighs = 5
	// Under corners a larger r helps only once the rows at the corners are known, which they are when the
	// disagreement is down to this share of the objective.
	settledCorners = 5e-3
	// mostChange bounds the factor's rise, after which z would hardly move.
	mostChange = 30
)

// tempo says how the factor changes: by this much, after so many steps, and upward only once the disagreement
// is so many times the drift. Each change drops the history, and under corners the disagreement always leads.
type tempo struct {
	step  float64
	wait  int
	ratio float64
}

var smoothTempo, cornerTempo = tempo{3, 3, 10}, tempo{2, 8, 30}

func newSteering(r *round.Run, crowding float64, e effort) *steering {
	s := &steering{run: r, passes: e.passes, crowding: 1, change: 1}
	if r.Spec().Family().Smooth && (resetBits(r) == 0 || resetBits(r) >= leastResetBits) {
		// From a given model, the gradients are a far better start for the multipliers than 0.
		s.crowding, s.reset = min(max(crowding, leastCrowding), 1), r.Warm()
	}
	s.first = math.Sqrt(s.crowding)
	return s
}

// orders returns those of the next round.
func (s *steering) orders() orders {
	o := orders{Factor: s.first * s.change, Passes: s.passes, Bits: s.run.Bits()}
	if s.reset {
		o.Bits = resetBits(s.run)
	}
	return o
}

// next takes note of a round, and plans the one after.
func (s *steering) next(loss float64, p gapParts) {
	if s.reset {
		s.reset, s.sinceReset = false, 0
		return
	}
	s.sinceReset++
	s.sinceChange++
	family, curved, tempo := s.run.Spec().Family(), 1.0, smoothTempo
	if !family.Smooth {
		if p.disagreement > settledCorners*s.run.Best() {
			return
		}
		tempo = cornerTempo
	} else if family.Classifier {
		curved = min(loss/typicalLoss, 1)
	}
	stiff := p.disagreement > stiffCurvature*p.distance
	resets := s.crowding < mostCrowding*curved
	s.reset = resets && s.sinceReset >= stepsBetweenResets && (stiff || p.disagreement > outweighs*p.drift)
	switch {
	case s.sinceChange < tempo.wait:
	case p.drift > outweighs*p.disagreement && s.change/tempo.step > curved:
		s.change, s.sinceChange = s.change/tempo.step, 0
	case p.disagreement > tempo.ratio*p.drift && stiff && !resets && s.change < mostChange:
		s.change, s.sinceChange = s.change*tempo.step, 0
	}
}

// stretchOf returns the share by which to enlarge the next model, given the last and its gap. Under the hinge loss,
// rows that belong on the margin lie on either side of it until z is exact, and those inside make up most of the
// gap. Where the classes are nearly separable, the penalty makes up most of the objective, and a slightly larger
// model that clears those rows costs less than they do. The iterates themselves are not changed.
func stretchOf(r *round.Run, model []float64, gap float64) float64 {
	const perGap = 0.25
	if family := r.Spec().Family(); family.Smooth || !family.Classifier {
		return 0
	}
	weights, _ := r.Split(model)
	return perGap * gap * min(r.Penalty().Value(weights)/r.Current(), 1)
}
