package published

import (
	"errors"

	"github.com/laconic-ml/laconic/backtrack"
	"github.com/laconic-ml/laconic/internal/method/described"
	"github.com/laconic-ml/laconic/internal/method/firstorder"
	"github.com/laconic-ml/laconic/internal/round"
)

// gd, mdb and mdb-box minimise a smooth P by gradient descent, with the step sizes of package
// [backtrack]: one for all weights, or one for each. A trial is a round. With a given step, gd runs
// its description.

func backtrackingMethods() []round.Method {
	suits := round.Needs(firstorder.SmoothLoss, firstorder.WithoutL1, exactMessages)
	withRule := func(rule backtrack.Rule) func(*round.Run, []float64) error {
		return func(r *round.Run, w []float64) error { return backtracking(r, w, rule) }
	}
	givenStep := func(s *round.Spec) bool { return s.Step > 0 || s.TheoryStep }
	fixed := described.Method("gd")
	gd := round.Method{
		Name: "gd", Ops: fixed.Ops, AllFeatures: fixed.AllFeatures,
		Refuses: round.Needs(suits, func(s *round.Spec) string {
			if givenStep(s) {
				return fixed.Refuses(s)
			}
			return ""
		}),
		Detail: func(s *round.Spec) round.Detail {
			if givenStep(s) {
				return fixed.Detail(s)
			}
			return round.NoDetail
		},
		Solve: func(r *round.Run, w []float64) error {
			if givenStep(r.Spec()) {
				return fixed.Solve(r, w)
			}
			return backtracking(r, w, backtrack.Armijo)
		},
	}
	return []round.Method{
		gd,
		{Name: "mdb", Refuses: round.Needs(suits, round.OwnStep), Solve: withRule(backtrack.Ellipsoid)},
		{Name: "mdb-box", Refuses: round.Needs(suits, round.OwnStep), Solve: withRule(backtrack.Box)},
	}
}

func exactMessages(s *round.Spec) string {
	return round.RefuseIf(firstorder.Uplink(s, 0).Bits > 0, "needs exact gradients: leave out --bits and --codec")
}

const (
	// interceptStep, over a typical curvature, is longer than any step that an intercept needs.
	interceptStep = 100
	// cutsPerWeight is about how many trials it takes to find one weight's step size.
	cutsPerWeight = 20
)

func backtracking(r *round.Run, w []float64, rule backtrack.Rule) error {
	r.SetExact()
	options := backtrack.Options{Rule: rule}
	if l2 := r.Penalty().L2; l2 > 0 { // no valid step is longer than 1/l2, but an intercept's may be
		options.Start = 1 / l2
		if r.Spec().Intercept {
			options.Start = max(options.Start, interceptStep/r.Survey().Curvature)
		}
	}
	search, err := backtrack.New(w, options)
	if err != nil {
		return err
	}
	if rule != backtrack.Armijo {
		r.SetPatience(round.DefaultPatience + cutsPerWeight*len(w))
	}
	var slow firstorder.SlowProgress
	gradient := r.Vector()
	for {
		trial, err := search.Ask()
		if errors.Is(err, backtrack.ErrStart) {
			return round.Diverged
		} else if err != nil {
			return r.Stall()
		}
		copy(w, trial)
		e, err := r.Evaluate(w, round.Probe{})
		if err != nil {
			return err
		}
		r.Gradient(gradient, w, e.U)
		if search.Tell(r.Current(), gradient) {
			slow.Note(r, e.Dual)
		}
		if err := slow.Tick(r); err != nil {
			return err
		}
	}
}
