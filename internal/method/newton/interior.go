package newton

import (
	"context"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// interior minimises P for a piecewise linear loss by an interior-point method: see [solve.Interior]. Each
// step needs the whole Hessian and two exchanges, but there are only some dozens, however the columns are
// scaled and however nearly the rows can be fitted.

const (
	// toBoundary is the share of the way to the nearest bound that a step may go.
	toBoundary = 0.99
	// After a full step the target mu is this share of the complementarity, and more after a short one.
	leastCentring = 0.1
	// finalComplementarity is the share of the goal at which mu stops falling. Any less would only worsen the
	// Hessian's condition.
	finalComplementarity = 0.02
	// cancellingComplementarity takes its place where columns nearly cancel, and the Hessian has no digits to
	// spare. The gap is up to four times mu.
	cancellingComplementarity = 0.15
	// lightRow is the share of the mean weight below which a row's barrier gets no lighter.
	lightRow         = 0.2
	interiorPatience = round.DefaultPatience / 2
)

// interior trains these features, the last of which is the intercept if there is one. The vertex is nil
// unless there is no penalty.
func interior(r *round.Run, features []int, v *vertex) error {
	r.SetExact()
	r.ResetPatience(interiorPatience)
	if r.Warm() { // the method cannot start from a model, but it may end with nothing better
		if _, err := r.Evaluate(r.Start(), round.Probe{}); err != nil {
			return err
		}
	}
	w := r.Constant()
	opening := interiorStartRequest{Distance: r.Survey().Labels.Spread, LeastWeight: lightRow / r.Survey().Rows}
	start, err := interiorStartOp.AskAbout(r, w, round.Exactly, opening)
	if err != nil {
		return err
	}
	system := newtonSystem{features: features, factor: newFactor(r, features), vertex: v}
	request := interiorSystemRequest{Mu: start.Complementarity / 4, Features: features}
	for finalSteps := 0; ; {
		step, err := system.step(r, w, request)
		if err != nil {
			return err
		}
		reply, err := interiorStepOp.Ask(r, interiorStepRequest{slices.Clone(step)})
		if err != nil {
			return err
		}
		least := finalComplementarity * r.Tolerance() * r.Best()
		if r.Compensated() && v == nil {
			least = cancellingComplementarity * r.Tolerance() * r.Best()
		}
		if v != nil {
			least *= vertexGap
		} else if request.Mu <= 2*least || reply.Failed {
			finalSteps++
			// Only the rounding of the dual variables can now be in the way. Repairs grow rarer as they fail.
			if reply.Failed || (finalSteps > 1 && finalSteps&(finalSteps-1) == 0) {
				if err := system.repair(r, w); err != nil {
					return err
				}
			}
		}
		if reply.Failed {
			return r.Stall()
		}
		share := min(1, toBoundary/reply.Limit)
		complementarity := reply.Constant + share*(reply.Linear+share*reply.Quadratic)
		request.Share, request.Mu = share, max(max(leastCentring, (1-share)*(1-share)/2)*complementarity, least)
		request.Remainder = advance(r, w, request.Remainder, share, step)
		if v != nil {
			v.infeasible *= 1 - share
		}
	}
}

// advance moves w by a share of the step. Where sums are compensated, it keeps what that rounds away in the
// remainder, which it returns.
func advance(r *round.Run, w, remainder []float64, share float64, step []float64) []float64 {
	if !r.Compensated() {
		kernel.Axpy(share, step, w)
		return nil
	}
	next := r.Vector()
	copy(next, remainder)
	for k := range w {
		sum := kernel.Wide{High: w[k], Low: next[k]}
		sum.AddProduct(share, step[k])
		w[k], next[k] = kernel.TwoSum(sum.High, sum.Low)
	}
	return next
}

// newtonSystem finds the model's part of each step.
type newtonSystem struct {
	features []int
	factor   *factor
	lasso    lassoModel
	vertex   *vertex
}

// step has the workers move to the model w, assesses it, and returns the step to the minimiser of the Newton
// model there, with the L1 penalty if there is one.
func (s *newtonSystem) step(r *round.Run, w []float64, request interiorSystemRequest) ([]float64, error) {
	reply, err := interiorSystemOp.AskAbout(r, w, round.Exactly, request)
	if err != nil {
		return nil, err
	}
	if len(reply.Hessian) != solve.Triangle(len(s.features)) {
		return nil, round.ErrMalformed
	}
	step, packed := r.Vector(), slices.Clone(reply.Hessian)
	r.Gradient(step, w, reply.Pull)
	x, gradient := gather(w, s.features), gather(step, s.features)
	loss, dual := r.Receive(reply.PassReply)
	if err := r.Assess(w, loss, dual); err != nil {
		return nil, err
	}
	h, err := askHessian(r, s.features, hessianOptions{packed: packed})
	if err != nil {
		return nil, err
	}
	clear(step)
	if l1 := r.Penalty().L1; l1 > 0 {
		next, err := s.lasso.minimise(r, s.features, x, gradient, h, finalViolation/2*r.Tolerance()*l1, true)
		for k := 0; err == nil && k < len(next); k++ {
			step[s.features[k]] = next[k] - x[k]
		}
		return step, err
	}
	if err := s.factor.compute(r, h, illConditioned(r)); err != nil {
		return nil, err
	}
	s.factor.solve(gradient)
	for k, j := range s.features {
		step[j] = -gradient[k]
	}
	if s.vertex != nil {
		return step, s.vertex.assess(r, s.factor, w, step, loss, dual)
	}
	return step, nil
}

func (s *newtonSystem) repair(r *round.Run, w []float64) error {
	if r.Penalty().L1 > 0 {
		// A weight of 0 may have a slope on the edge of the penalty's reach, which must then not move.
		if err := repair(r, w, supportOf(r, w)); err != nil {
			return err
		}
		return repair(r, w, s.features)
	}
	return r.Repair(w, s.features, s.factor.refiner())
}

var (
	interiorStartOp  = round.NewOp(round.FirstCode, "start of the interior-point method", serveInteriorStart)
	interiorSystemOp = round.NewOp(round.FirstCode+1, "Newton system of the interior-point method", serveInteriorSystem)
	interiorStepOp   = round.NewOp(round.FirstCode+2, "length of an interior-point step", serveInteriorStep)
)

type interiorStartRequest struct {
	round.About
	// Distance is how far from their bounds the multipliers start.
	Distance float64
	// LeastWeight is the weight that the barrier of a lighter row is given.
	LeastWeight float64
}

type interiorStartReply struct {
	Complementarity float64 `wire:"sum"`
}

type interiorSystemRequest struct {
	round.About
	// Share is how much of the last step was taken, and Mu is the next target.
	Share, Mu float64
	Features  []int
	// Remainder is what float64 has rounded off the model.
	Remainder []float64 `wire:"model,optional"`
}

type interiorSystemReply struct {
	round.PassReply
	// Pull is what u would become if the model stayed where it is.
	Pull    []float64 `wire:"sum,model"`
	Hessian []float64 `wire:"sum"`
}

type interiorStepRequest struct {
	Step []float64 `wire:"model"`
}

type interiorStepReply struct {
	// The mean complementarity after a share t of the step is Constant + Linear t + Quadratic t^2.
	Constant, Linear, Quadratic float64 `wire:"sum"`
	// A variable meets its bound at t = 1/Limit.
	Limit float64 `wire:"max"`
	// Failed says that the step is not finite.
	Failed bool `wire:"sum"`
}

// SetVoid implements [round.Voidable].
func (s *interiorStepReply) SetVoid() { s.Failed = true }

type interiorState struct {
	*solve.Interior
	pull []float64
}

func serveInteriorStart(_ context.Context, w *round.Worker, request *interiorStartRequest, reply *interiorStartReply) error {
	if w.Spec().Family().Smooth {
		return round.ErrMalformed
	}
	w.Warm()
	p, mu := solve.NewInterior(w.Shard(), w.Model(), request.Distance, request.LeastWeight)
	round.Keep(w, &interiorState{p, w.Vector()})
	reply.Complementarity = mu
	return nil
}

func serveInteriorSystem(_ context.Context, w *round.Worker, request *interiorSystemRequest, reply *interiorSystemReply) (err error) {
	p := round.StateOf[interiorState](w)
	if p == nil {
		return round.ErrMalformed
	}
	if request.Remainder != nil {
		p.SetRemainder(request.Remainder)
	}
	pass := w.Sweep(func(u []float64) solve.Sums { return p.Linearise(w.Model(), request.Share, request.Mu, u, p.pull) })
	w.Send(&reply.PassReply, pass)
	reply.Pull = p.pull
	reply.Hessian, err = w.Hessian(request.Features)
	return err
}

func serveInteriorStep(_ context.Context, w *round.Worker, request *interiorStepRequest, reply *interiorStepReply) error {
	p := round.StateOf[interiorState](w)
	if p == nil {
		return round.ErrMalformed
	}
	c, limit := p.Step(request.Step)
	if !kernel.AllFinite(c[0], c[1], c[2], limit) {
		reply.SetVoid()
		w.Void()
		return nil
	}
	*reply = interiorStepReply{Constant: c[0], Linear: c[1], Quadratic: c[2], Limit: limit}
	return nil
}
