// Package published holds the first-order methods of the literature, and the baselines that they are
// compared with. Each runs as its paper states it, under the same certificate as any other method.
package published

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// Methods lists them all.
var Methods = slices.Concat(feedbackMethods(), backtrackingMethods(), dualMethods, subgradientMethods)

// The codes of the requests.
const (
	codeFeedbackStart = round.FirstCode + iota
	codeFeedback
	codeFollow
	codeSubgradient
	codeCoCoA
	codeMinibatchSDCA
	codeOneShot
)

func smoothLoss(s *round.Spec) string {
	return round.RefuseIf(!s.Family().Smooth, "needs a smooth loss, which "+s.Loss+" is not")
}

func withoutL1(s *round.Spec) string { return round.RefuseIf(s.L1 > 0, "cannot handle an L1 penalty") }

func everyWeightPenalised(s *round.Spec) string {
	switch {
	case !s.HasL2():
		return "needs an L2 penalty"
	case s.Intercept:
		return "needs every weight penalised, which the intercept is not: add --no-intercept"
	}
	return ""
}

// compressedBits is the default budget of the methods that exist to compress.
const compressedBits = 4

// uplink returns the stream of the workers' gradients, with this budget if the job's is automatic.
func uplink(s *round.Spec, automatic float64) comm.Stream {
	stream := comm.Stream{ID: round.StreamUp, Bits: cmp.Or(s.Bits, automatic), Codec: s.Codec}
	if s.Bits == 0 && s.Codec != "" && s.Codec != codec.Auto {
		stream.Bits = compressedBits
	}
	if stream.Bits == 64 || s.Costs().Free || (s.Codec == "none" && s.Bits != 32) {
		stream.Bits = 0
	}
	return stream
}

// prepareDownlink prepares a run whose workers send on this stream. If that loses anything, models go down
// as float32 differences, which are as good as exact beside it.
func prepareDownlink(r *round.Run, uplink comm.Stream) {
	r.SetExact()
	if uplink.Bits > 0 {
		r.ForceBits(32)
	}
}

func codecOptions(s comm.Stream) (o codec.Options, coded bool) {
	o = codec.Options{Codec: s.Codec, Bits: s.Bits, Unbiased: s.Unbiased, Soft: true, Bare: true}
	return o, s.Bits > 0 && s.Bits <= codec.MaxBits
}

// distortion returns the eps of |v - C(v)|^2 <= eps |v|^2 for n values on a stream.
func distortion(s comm.Stream, n int) float64 {
	options, coded := codecOptions(s)
	if !coded {
		return 0
	}
	eps, _ := codec.Distortion(n, options)
	return eps
}

// contractiveCodec refuses a codec whose error is as large as its input, unless the step is given.
func contractiveCodec(s *round.Spec) string {
	stream := uplink(s, compressedBits)
	if s.Features == 0 || s.Step > 0 || distortion(stream, s.Size()) < 1 {
		return ""
	}
	return fmt.Sprintf("has no safe step with codec %s at --bits %g, whose error can be as large as the vector: raise --bits, or give --step X",
		stream.Codec, stream.Bits)
}

// proximalStep moves w along a direction and then shrinks it by the L1 penalty, with the same result on every
// machine.
func proximalStep(w, direction []float64, step float64, spec *round.Spec, l1 float64) {
	weights := len(w) - spec.Width()
	for k := range weights {
		w[k] = problem.Soft(w[k]+float64(step*direction[k]), float64(step*l1))
	}
	for k := weights; k < len(w) && spec.Intercept; k++ {
		w[k] += float64(step * direction[k])
	}
}

// slowProgress notices a run whose progress is real, but too slow ever to finish: one that has no limit on
// its rounds, and whose gap has hardly fallen while they doubled.
type slowProgress struct {
	rounds, next int
	least, mark  float64 // the gap now, and when the rounds last doubled
}

const (
	// minSlowRounds is the fewest rounds after which a run is given up as too slow.
	minSlowRounds = 8192
	// leastFall is the factor by which the gap must fall while the rounds double.
	leastFall = 0.85
)

// note takes in the dual point that the run last assessed.
func (p *slowProgress) note(r *round.Run, dual round.Dual) {
	lower := r.Estimate()
	if lower <= 0 && r.Penalty().L2 > 0 { // the bound, before it is raised to 0, still shows progress
		u, _ := r.Split(dual.U)
		lower = dual.Conjugate - r.Penalty().Conjugate(u)
	}
	if gap := r.Best() - lower; gap < p.least || (p.least == 0 && kernel.Finite(gap)) {
		p.least = math.Abs(gap)
	}
}

// tick counts a round, and returns a stop if the run should be given up.
func (p *slowProgress) tick(r *round.Run) error {
	p.rounds++
	if p.rounds < max(p.next, minSlowRounds/2) || r.Spec().MaxRounds > 0 {
		return nil
	}
	if p.next > 0 && !(p.least < leastFall*p.mark) {
		return r.Stall()
	}
	p.next, p.mark = 2*p.rounds, p.least
	return nil
}
