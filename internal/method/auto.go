package method

import (
	"errors"

	"github.com/laconic-ml/laconic/objective"
)

// auto picks a method from the problem and the shape of the rows. Dual coordinate ascent, alone or
// inside consensus, is the fastest on wide problems but cannot finish every one. When it is slow, descent
// takes over from its model.

func init() {
	register(method{name: "auto", solve: auto, detail: func(s *Spec) detail {
		if startsWithConsensus(s) {
			return roughSquares
		}
		return roughMoments
	}})
}

func auto(r *run, w []float64) error {
	err, finish := errSlow, newton
	if r.spec.Graph {
		finish = lbfgs
	}
	if r.spec.Workers == 0 && suitsAscent(r) {
		err = sdca(r, w, true)
	} else if r.spec.Workers > 0 && startsWithConsensus(r.spec) {
		err = consensus(r, w, true)
	}
	if !errors.Is(err, errSlow) && !errors.Is(err, stop(objective.Stalled)) {
		return err
	}
	r.anchored, r.model = false, nil
	return finish(r, r.start())
}

// suitsAscent reports whether dual coordinate ascent should beat Newton's method on one machine.
func suitsAscent(r *run) bool {
	if r.penalty.L2 == 0 || r.penalty.L1 > 0 {
		return false
	}
	// Ascent needs about this many times more passes than it would with no coupling between rows.
	coupling := r.curvature() * r.shape.Norms / r.rows / (r.penalty.L2 * r.n)
	cost := r.wholeCost()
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
	case !s.hasL2() && (s.L1 == 0 || !s.Graph):
		return false
	case s.Graph:
		return !s.family().Smooth || s.L1 > 0 || size > 1000
	case size > narrow+1:
		return true
	}
	// Newton's method sends some 8 Hessians, and consensus takes some 30 more rounds.
	hessians := 8 * 32 * float64(size*size)
	return s.Bits > 0 && s.Bits <= 16 || s.Codec != "auto" && s.Codec != "none" && s.Codec != "" ||
		s.family().Smooth && s.Bandwidth > 0 && hessians/s.Bandwidth > 30*s.RoundTrip.Seconds()
}
