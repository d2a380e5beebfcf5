package solve

import "github.com/laconic-ml/laconic/internal/kernel"

// Inform evaluates a model of one score, as [Shard.Evaluate] does. If information is not nil, each row's
// curvature becomes its value at the row's score, so that a Hessian is then Fisher's information. Inform returns
// the mean loss, and the mean of the squared Pearson residuals.
func (s *Shard) Inform(w []float64, information func(z float64) float64) (loss, pearson float64) {
	s.keepCurvature()
	loss = s.sweep(w, nil, func(t *thread, lo, hi int, z []float64) []float64 {
		s.Loss.Evaluate(s.Y[lo:hi], z, t.value, s.Dual[lo:hi], s.curvature[lo:hi])
		t.sums.Loss += kernel.Dot(s.Weight[lo:hi], t.value)
		for i := lo; i < hi && information != nil; i++ {
			s.curvature[i] = information(z[i-lo])
		}
		return nil
	}).Loss
	for i, weight := range s.Weight {
		if weight > 0 && s.curvature[i] > 0 {
			pearson += weight * s.Dual[i] * s.Dual[i] / s.curvature[i]
		}
	}
	return loss, pearson
}

// Slopes sets, for each row, the slope of its loss against a direction of the model, at the last model evaluated.
func (s *Shard) Slopes(slopes, direction []float64) {
	s.sweepStep(direction, nil, func(_ *thread, lo, hi int, dz []float64) []float64 {
		kernel.Multiply(slopes[lo:hi], dz, s.Dual[lo:hi])
		return nil
	})
}
