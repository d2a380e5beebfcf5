package solve

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// SetCompensated makes the shard's sweeps take their scores and sums with compensation, so that each is rounded
// only once, or makes them plain again.
func (s *Shard) SetCompensated(on bool) { s.compensated = on }

// compensatedScores is [Shard.scores] with each score rounded only once. Each column's weights start stride apart.
func (s *Shard) compensatedScores(t *thread, w []float64, stride int) []float64 {
	z := t.z[:t.Rows()*s.Outputs]
	t.wideZ = slices.Grow(t.wideZ[:0], len(z))[:len(z)]
	for k := range z {
		t.wideZ[k] = kernel.Wide{High: w[s.X.Cols*stride+k%s.Outputs]}
		if s.Offset != nil {
			t.wideZ[k].Add(s.Offset[t.First+k])
		}
	}
	t.AddScores(t.wideZ, w, stride, s.Outputs)
	for k, score := range t.wideZ {
		if s.Outputs > 1 { // softmax sees only differences, and what the scores share would round those away
			row := k / s.Outputs
			score.AddScaled(-1, t.wideZ[row*s.Outputs+int(s.Y[t.First+row])])
		}
		z[k] = score.Value()
	}
	return z
}

// addCompensated adds the threads' compensated sums to the padded u, and clears them.
func (s *Shard) addCompensated(u []float64) {
	for k := range s.X.Cols * s.stride {
		var sum kernel.Wide
		for _, t := range s.threads {
			if t.wideU != nil {
				sum.AddScaled(1, t.wideU[k])
				t.wideU[k] = kernel.Wide{}
			}
		}
		u[k] += sum.Value()
	}
}

// accumulateCompensated adds the thread's tile times its padded amounts to the thread's compensated sum.
func (s *Shard) accumulateCompensated(t *thread) {
	if t.wideU == nil {
		t.wideU = make([]kernel.Wide, s.X.Cols*s.stride)
	}
	t.AccumulateWide(t.wideU, t.padded, s.stride, s.Outputs)
}
