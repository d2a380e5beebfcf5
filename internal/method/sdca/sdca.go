// Package sdca minimises P, with an L2 penalty alone and all rows in this process, by stochastic dual
// coordinate ascent: see [solve.Ascent].
//
// The intercept, and frequent columns if that helps, are held near a centre that follows them after each
// pass, which is an inexact proximal-point method. A round is as many passes as a sample says are needed,
// and then an exact measure of the loss.
package sdca

import (
	"math"

	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/round"
)

// Method is sdca, run to the end however slow it is.
var Method = round.Method{
	Name: "sdca", Ops: []round.Handler{ascendOp},
	Solve: func(r *round.Run, w []float64) error { return Solve(r, w, math.Inf(1)) },
	Refuses: func(s *round.Spec) string {
		switch {
		case !s.Costs().Free:
			return "runs on one machine, without --workers"
		case !s.HasL2() || s.L1 > 0:
			return "needs an L2 penalty and no other"
		}
		return round.OwnStep(s)
	},
}

const (
	// patience is small, since each round is many passes.
	patience = 30
	// The rate says little of the rest before firstForecast passes, and wavers for long after that on hard problems.
	// So where handing over is dear, a third of its price is spent first, up to latestForecast.
	firstForecast, latestForecast = 16, 150
	// interceptShare makes the intercept's column of ones count for this share of a mean row in each step.
	interceptShare = 0.1
	// tightCoupling is the [round.Shape.Coupling] from which holding frequent columns back pays.
	tightCoupling = 2
)

// ManyClasses is the number of classes from which a column meets each class so seldom that holding it back
// only slows the passes down.
const ManyClasses = 32

// Solve returns [round.ErrSlow] once it expects to need more than so many further passes.
func Solve(r *round.Run, w []float64, tolerablePasses float64) error {
	r.SetName("sdca")
	shape, smooth := &r.Survey().Shape, r.Spec().Family().Smooth
	if r.Warm() && smooth { // which also sets the dual variables
		if _, err := r.Evaluate(w, round.Probe{}); err != nil {
			return err
		}
	}
	request := ascendRequest{Start: w, Companions: companions(r)}
	if r.Spec().Intercept {
		request.InterceptStep = interceptShare * max(shape.Norms/shape.Rows, shape.L2) / shape.L2
	}
	if (shape.Coupling() > tightCoupling && shape.Width < ManyClasses) || (!smooth && shape.Rows > 2*float64(shape.Features)) {
		request.Curvature = shape.Curvature
	}
	r.SetPatience(patience)
	pace := round.Pace{Unbounded: true}
	for {
		request.Tolerance, request.Lower = r.Tolerance(), r.Estimate()
		reply, err := ascendOp.Ask(r, request)
		if err != nil {
			return err
		}
		if reply.MeasuredStart && r.Warm() {
			r.Observe(w, reply.StartLoss)
		}
		// The worker is in this process, and leaves these vectors as they are until it is next asked to ascend.
		if err := r.Assess(reply.Model, reply.Loss, round.Guess(proof.Guess{Conjugate: reply.Conjugate, U: reply.U})); err != nil {
			return err
		}
		if pace.Remaining(r, reply.Passes, min(max(tolerablePasses/3, firstForecast), latestForecast)) > tolerablePasses {
			return round.ErrSlow
		}
		request.Start, request.Companions, request.LastGap = nil, nil, max(r.Current()-r.Estimate(), 0)
	}
}
