package method

import (
	"cmp"
	"fmt"
	"math"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/problem"
)

// What the published first-order methods and the baselines have in common: their requests, what they
// refuse, their streams, and when to give up on them.

const (
	opFeedbackStart = 64 + iota
	opFeedback
	opFeedbackFollow
	opSubgradient
	opMinibatchSDCA
	opOneShot
)

const (
	streamGradient = 32 + iota
	streamDirection
)

// needs joins some conditions on a job into a method's refusal.
func needs(conditions ...func(*Spec) string) func(*Spec) string {
	return func(s *Spec) string {
		for _, condition := range conditions {
			if reason := condition(s); reason != "" {
				return reason
			}
		}
		return ""
	}
}

func refuseIf(refused bool, reason string) string {
	if refused {
		return reason
	}
	return ""
}

func smoothLoss(s *Spec) string {
	return refuseIf(!s.Family().Smooth, "needs a smooth loss, which "+s.Loss+" is not")
}

func withoutL1(s *Spec) string { return refuseIf(s.L1 > 0, "cannot handle an L1 penalty") }

func ownStep(s *Spec) string {
	return refuseIf(s.Step > 0 || s.TheoryStep, "chooses its own steps, and takes no --step")
}

// compressedBits is the default budget of the methods that exist to compress.
const compressedBits = 4

// uplink returns the stream of the workers' gradients, with this budget if the job's is automatic.
func (s *Spec) uplink(automatic float64) comm.Stream {
	stream := comm.Stream{ID: streamGradient, Bits: cmp.Or(s.Bits, automatic), Codec: s.Codec, PerFeature: s.Width()}
	if s.Bits == 0 && s.Codec != "" && s.Codec != codec.Auto {
		stream.Bits = compressedBits
	}
	if stream.Bits == 64 || s.Workers == 0 || s.Codec == "none" && s.Bits != 32 {
		stream.Bits = 0
	}
	return stream
}

// compressUplink prepares a run whose workers send on this stream. If that loses anything, models
// go down as float32 differences, which are as good as exact beside it.
func (r *run) compressUplink(uplink comm.Stream) {
	r.setBits(0)
	if r.bits = 0; uplink.Bits > 0 {
		r.bits = 32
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
func contractiveCodec(s *Spec) string {
	stream := s.uplink(compressedBits)
	if s.Features == 0 || s.Step > 0 || distortion(stream, (s.Features+1)*s.Width()) < 1 {
		return ""
	}
	return fmt.Sprintf("has no safe step with codec %s at --bits %g, whose error can be as large as the vector: raise --bits, or give --step X",
		stream.Codec, stream.Bits)
}

// crawl notices a run whose progress is real, but too slow ever to finish: one that has no limit on its
// rounds, and whose gap has fallen by under 15% while they doubled.
type crawl struct {
	rounds, next int
	least, mark  float64 // the gap now, and when the rounds last doubled
}

// minCrawl is the fewest rounds after which a run is given up as too slow.
const minCrawl = 8192

// note takes in the dual point that the run last assessed.
func (c *crawl) note(r *run, dual problem.Dual) {
	lower := max(r.estimate, r.record().lower)
	if lower <= 0 && r.penalty.L2 > 0 { // the bound, before it is raised to 0, still shows progress
		u, _ := r.split(dual.U)
		lower = dual.Conjugate
		for _, x := range u {
			x = problem.Soft(x, r.penalty.L1)
			lower -= x * x / (2 * r.penalty.L2)
		}
	}
	if gap := r.record().objective - lower; gap < c.least || c.least == 0 && finite(gap) {
		c.least = math.Abs(gap)
	}
}

// tick counts a round, and returns a stop if the run should be given up.
func (c *crawl) tick(r *run) error {
	if c.rounds++; c.rounds < max(c.next, minCrawl/2) || r.spec.MaxRounds > 0 {
		return nil
	}
	if c.next > 0 && !(c.least < 0.85*c.mark) {
		return r.stalled()
	}
	c.next, c.mark = 2*c.rounds, c.least
	return nil
}
