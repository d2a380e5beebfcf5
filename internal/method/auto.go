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
		if startsWithConsensus(s) || wideLasso(s) {
			return roughSquares
		}
		return roughMoments
	}})
}

func auto(r *run, w []float64) error {
	var chain []func(*run, []float64) error
	if r.spec.Workers == 0 && suitsAscent(r) {
		chain = append(chain, func(r *run, w []float64) error { return sdca(r, w, true) })
	} else if r.spec.Workers > 0 && startsWithConsensus(r.spec) {
		chain = append(chain, func(r *run, w []float64) error { return consensus(r, w, true) })
	}
	if r.spec.Graph {
		chain = append(chain, lbfgs)
	} else if wideLasso(r.spec) {
		chain = append(chain, func(r *run, w []float64) error { return newtonAt(r, w, 8) })
	}
	for _, solve := range chain {
		if err := solve(r, w); !errors.Is(err, errSlow) && !errors.Is(err, stop(objective.Stalled)) {
			return err
		}
		r.anchored, r.model, w = false, nil, r.start()
	}
	// The last resort does without a codec, which may be what held the others back.
	r.setExact()
	return newtonSteps(r, w)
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
		return r.spec.Family().Smooth && coupling < 0.3 && cost > 3
	} else if r.spec.Family().Smooth && r.rows > 10*features {
		return coupling < 2
	}
	return true
}

// wideLasso reports whether Newton's method would send mostly gradients, which are worth compressing:
// its Hessians cover only the few weights that an L1 penalty leaves. Under a piecewise quadratic loss, exact
// steps end so soon that the extra Hessians would cost more than the codec saved.
func wideLasso(s *Spec) bool {
	return s.Workers > 0 && !s.HasL2() && s.L1 > 0 && s.Family().Probabilistic && s.Features*s.Width() > 10*narrow && s.Bits != 64
}

// startsWithConsensus reports whether consensus should take fewer rounds or bytes than the alternative.
func startsWithConsensus(s *Spec) bool {
	size := (s.Features + 1) * s.Width()
	switch {
	case !s.HasL2():
		return false
	case s.Graph:
		return size > 1000
	case size > narrow+1:
		return true
	}
	// Newton's method sends some 8 Hessians, and consensus takes some 30 more rounds.
	hessians := 8 * 32 * float64(size*size)
	return s.Bits > 0 && s.Bits <= 16 || s.Codec != "auto" && s.Codec != "none" && s.Codec != "" ||
		s.Family().Smooth && s.Bandwidth > 0 && hessians/s.Bandwidth > 30*s.RoundTrip.Seconds()
}
