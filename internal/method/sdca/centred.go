package sdca

import "github.com/laconic-ml/laconic/internal/kernel"

// Rows that share a large mean, such as intensities or proportions, are nearly parallel and undo each other's
// steps. An intercept absorbs the mean, so the steps are then taken for the columns less their means.

const (
	// largeMeans is the share of the rows' squared norms from which their mean is worth a pass to take out.
	largeMeans = 0.25
	// leastSpread is the share of those norms below which what the means leave of them is rounding.
	leastSpread = 1e-12
)

// prepareCentred is [state.prepare] for the columns less their means.
func (s *state) prepareCentred(request ascendRequest) {
	moments, columns, outputs := s.shard.Moments(false), s.shard.X.Cols, s.shard.Outputs
	s.means = moments.Sum[:columns]
	request.InterceptStep *= max(1-kernel.Dot(s.means, s.means)/kernel.Sum(moments.Square[:columns]), leastSpread)
	intercepts, imbalance := s.v[columns*outputs:], s.u[columns*outputs:]
	for j, mean := range s.means {
		kernel.Axpy(-mean, imbalance, s.u[j*outputs:])
	}
	s.addMeanScores(intercepts, 1)
	s.prepare(&request)
	s.addMeanScores(intercepts, -1)
	s.Centre(s.means)
}

// addMeanScores adds a factor times the products of the mean row with the model's weights. Done to the intercepts
// before and after the weights change, with opposite signs, it leaves the mean row's scores as they were.
func (s *state) addMeanScores(scores []float64, factor float64) {
	if len(scores) == 1 {
		scores[0] += factor * kernel.Dot(s.means, s.v)
		return
	}
	for j, mean := range s.means {
		kernel.Axpy(factor*mean, s.v[j*len(scores):][:len(scores)], scores)
	}
}

// meanRowTerm returns what the root's estimate of the bound would miss. It allows for the dual variables' imbalance by the
// intercepts, but it is those of the centred columns that count.
func (s *state) meanRowTerm() float64 {
	scores := make([]float64, s.shard.Outputs)
	s.addMeanScores(scores, 1)
	return kernel.Dot(scores, s.u[len(s.u)-len(scores):])
}
