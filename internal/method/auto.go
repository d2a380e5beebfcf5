package method

import (
	"errors"

	"github.com/laconic-ml/laconic/objective"
)

// auto picks a method from the problem and the shape of the rows. Dual coordinate ascent, alone or
// inside consensus, is the fastest on wide problems but cannot finish every one. When it is slow, descent
// takes over from its model.

func init() {
	register(method{name: "auto", refuses: ownStep, solve: auto, detail: func(s *Spec) detail {
		if startsWithConsensus(s) {
			return roughSquares
		}
		return roughMoments
	}})
}

func auto(r *run, w []float64) error {
	finish := newton
	if r.spec.Graph {
		finish = lbfgs
	}
	var err error
	switch {
	case r.spec.Workers == 0 && suitsAscent(r):
		err = sdca(r, w, true)
	case r.spec.Workers > 0 && startsWithConsensus(r.spec):
		err = consensus(r, w, true)
	default:
		if err = finish(r, w); r.bits == 0 {
			return err
		}
	}
	if !errors.Is(err, errSlow) && !errors.Is(err, stop(objective.Stalled)) {
		return err
	}
	// The codec may be what held the run back, so the last resort does without.
	r.anchored, r.model, r.uncompressed = false, nil, true
	defer func() { r.uncompressed = false }()
	return finish(r, r.start())
}

// coupling returns how far one row's dual variable moves its own score, beside the loss's own give.
// Plain dual coordinate ascent needs the more passes the larger it is.
func (r *run) coupling() float64 {
	return r.curvature() * r.shape.Norms / r.rows / (r.penalty.L2 * r.rows)
}

// suitsAscent reports whether dual coordinate ascent should beat Newton's method on one machine.
func suitsAscent(r *run) bool {
	if r.penalty.L2 == 0 || r.penalty.L1 > 0 {
		return false
	}
	coupling, cost := r.coupling(), r.wholeCost()
	if features := float64(r.spec.Features); features < narrow || features < maxHessian && cost <= 16 {
		return r.spec.family().Smooth && coupling < 0.3 && cost > 3
	} else if r.spec.family().Smooth && r.rows > 10*features {
		return coupling < 2
	}
	return true
}

// startsWithConsensus reports whether consensus should take fewer rounds or bytes than the alternative.
func startsWithConsensus(s *Spec) bool {
	size := (s.Features + 1) * s.width()
	switch {
	case !s.hasL2():
		return false
	case s.Graph:
		return size > 1000
	case size > narrow+1:
		return true
	}
	// Newton's method sends some 8 Hessians, and consensus takes some 30 more rounds.
	hessians := 8 * 32 * float64(size*size)
	return s.Bits > 0 && s.Bits <= 16 || s.Codec != "auto" && s.Codec != "none" && s.Codec != "" ||
		s.family().Smooth && s.Bandwidth > 0 && hessians/s.Bandwidth > 30*s.RoundTrip.Seconds()
}
