package method

import (
	"errors"

	"github.com/laconic-ml/laconic/backtrack"
	"github.com/laconic-ml/laconic/objective"
)

// gd, mdb and mdb-box minimise a smooth P by gradient descent, with the step sizes of package
// [backtrack]: one for all weights, or one for each. A trial is a round.

func init() {
	suits := needs(smoothLoss, withoutL1, exactMessages)
	register(method{name: "gd", solve: gradientDescent, detail: gradientDescentDetail, refuses: needs(suits, func(s *Spec) string {
		if s.TheoryStep {
			return knownStep(s)
		}
		return ""
	})})
	for name, rule := range map[string]backtrack.Rule{"mdb": backtrack.Ellipsoid, "mdb-box": backtrack.Box} {
		register(method{name: name, refuses: needs(suits, ownStep), solve: func(r *run, w []float64) error {
			return backtracking(r, w, rule)
		}})
	}
}

func exactMessages(s *Spec) string {
	return refuseIf(s.uplink(0).Bits > 0, "needs exact gradients: leave out --bits and --codec")
}

func gradientDescentDetail(s *Spec) detail {
	if s.Step > 0 || s.TheoryStep {
		return roughSquares
	}
	return noDetail
}

func gradientDescent(r *run, w []float64) error {
	if r.spec.Step > 0 || r.spec.TheoryStep {
		return recursion{theory: "gd"}.solve(r, w)
	}
	return backtracking(r, w, backtrack.Armijo)
}

func backtracking(r *run, w []float64, rule backtrack.Rule) error {
	r.compressUplink(r.spec.uplink(0))
	options := backtrack.Options{Rule: rule}
	if r.penalty.L2 > 0 { // no valid step is longer than 1/l2, but an intercept's may be
		options.Start = 1 / r.penalty.L2
		if r.spec.Intercept {
			options.Start = max(options.Start, 100/r.curvature())
		}
	}
	search, err := backtrack.New(w, options)
	if err != nil {
		return err
	}
	if rule != backtrack.Armijo { // finding the step sizes takes some cuts for each
		r.patience += 20 * len(w)
	}
	var slow crawl
	gradient := r.vector()
	for {
		trial, err := search.Ask()
		if errors.Is(err, backtrack.ErrStart) {
			return stop(objective.Diverged)
		} else if err != nil {
			return r.stalled()
		}
		copy(w, trial)
		e, err := r.evaluate(w, probe{})
		if err != nil {
			return err
		}
		weights, _ := r.split(w)
		for k, x := range weights {
			gradient[k] = r.penalty.L2*x - e.u[k]
		}
		for k := len(weights); k < len(w) && r.spec.Intercept; k++ {
			gradient[k] = -e.u[k]
		}
		if search.Tell(r.current, gradient) {
			slow.note(r, r.dual)
		}
		if err := slow.tick(r); err != nil {
			return err
		}
	}
}
