package newton

import "github.com/laconic-ml/laconic/internal/round"

// roughBits is the automatic budget of [RoughLBFGS]. Fewer cost rounds, and more save none.
const roughBits = 4

// RoughLBFGS is [LBFGS] for a smooth problem that is so well conditioned that coarse gradients and a rough
// diagonal cost it no rounds.
func RoughLBFGS(r *round.Run, w []float64, evaluations int) error {
	r.SetName("lbfgs")
	r.SetBits(roughBits)
	return r.WithRoughMoments(func() error { return descend(r, w, false, evaluations) })
}
