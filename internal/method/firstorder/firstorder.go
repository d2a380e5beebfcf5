// Package firstorder holds what the described and the published methods share: their conditions, their
// streams, and the rule for giving up on a slow run.
package firstorder

import (
	"cmp"
	"math"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
)

// SmoothLoss is the condition of a method that needs gradients.
func SmoothLoss(s *round.Spec) string {
	return round.RefuseIf(!s.Family().Smooth, "needs a smooth loss, which "+s.Loss+" is not")
}

// WithoutL1 is the condition of a method that takes no proximal steps.
func WithoutL1(s *round.Spec) string { return round.RefuseIf(s.L1 > 0, "cannot handle an L1 penalty") }

// EveryWeightPenalised is the condition of a method that needs the penalty to be strongly convex.
func EveryWeightPenalised(s *round.Spec) string {
	switch {
	case !s.HasL2():
		return "needs an L2 penalty"
	case s.Intercept:
		return "needs every weight penalised, which the intercept is not: add --no-intercept"
	}
	return ""
}

// CompressedBits is the default budget of the methods that exist to compress.
const CompressedBits = 4

// Uplink returns the stream of the workers' gradients, with this budget if the job's is automatic.
func Uplink(s *round.Spec, automatic float64) comm.Stream {
	stream := comm.Stream{ID: round.StreamUp, Bits: cmp.Or(s.Bits, automatic), Codec: s.Codec}
	if s.Bits == 0 && s.Codec != "" && s.Codec != codec.Auto {
		stream.Bits = CompressedBits
	}
	if stream.Bits == 64 || s.Costs().Free || (s.Codec == "none" && s.Bits != 32) {
		stream.Bits = 0
	}
	return stream
}

// PrepareDownlink prepares a run whose workers send on this stream. If that loses anything, models go down
// as float32 differences, which are as good as exact beside it.
func PrepareDownlink(r *round.Run, uplink comm.Stream) {
	r.SetExact()
	if uplink.Bits > 0 {
		r.ForceBits(32)
	}
}

// CodecOptions returns the options with which a stream calls its codec, and whether it calls one.
func CodecOptions(s comm.Stream) (o codec.Options, coded bool) {
	o = codec.Options{Codec: s.Codec, Bits: s.Bits, Unbiased: s.Unbiased, Soft: true, Bare: true}
	return o, s.Bits > 0 && s.Bits <= codec.MaxBits
}

// Distortion returns the eps of |v - C(v)|^2 <= eps |v|^2 for n values on a stream.
func Distortion(s comm.Stream, n int) float64 {
	options, coded := CodecOptions(s)
	if !coded {
		return 0
	}
	eps, _ := codec.Distortion(n, options)
	return eps
}

// SlowProgress notices a run whose progress is real, but too slow ever to finish: one that has no limit on
// its rounds, and whose gap has hardly fallen while they doubled.
type SlowProgress struct {
	rounds, next int
	least, mark  float64 // the gap now, and when the rounds last doubled
}

const (
	// MinSlowRounds is the fewest rounds after which a run is given up as too slow.
	MinSlowRounds = 8192
	// leastFall is the factor by which the gap must fall while the rounds double.
	leastFall = 0.85
)

// Note takes in the dual point that the run last assessed.
func (p *SlowProgress) Note(r *round.Run, dual round.Dual) {
	lower := r.Estimate()
	if lower <= 0 && r.Penalty().L2 > 0 { // the bound, before it is raised to 0, still shows progress
		u, _ := r.Split(dual.U)
		lower = dual.Conjugate - r.Penalty().Conjugate(u)
	}
	if gap := r.Best() - lower; gap < p.least || (p.least == 0 && kernel.Finite(gap)) {
		p.least = math.Abs(gap)
	}
}

// Tick counts a round, and returns a stop if the run should be given up.
func (p *SlowProgress) Tick(r *round.Run) error {
	p.rounds++
	if p.rounds < max(p.next, MinSlowRounds/2) || r.Spec().MaxRounds > 0 {
		return nil
	}
	if p.next > 0 && !(p.least < leastFall*p.mark) {
		return r.Stall()
	}
	p.next, p.mark = 2*p.rounds, p.least
	return nil
}
