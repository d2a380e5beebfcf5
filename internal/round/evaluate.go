package round

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

var evaluateOp = NewOp(codeEvaluate, "loss and gradient", serveEvaluate)

// Probe says what to evaluate besides the loss and its gradient.
type Probe struct {
	// Width, if positive, rounds off the loss's corners. Recentre first makes the dual variables the centre
	// of that smoothing.
	Width    float64
	Recentre bool
	// Hessian, if not nil, lists the coordinates of a Hessian to bring along. HessianBits is as in
	// [HessianRequest].
	Hessian     []int `wire:"optional"`
	HessianBits float64
	// Ceiling, if positive, is a loss beyond which the model is of no use. A site whose own part is larger answers
	// as after an overflow, since the gradient there could be nearly a multiple of one row.
	Ceiling float64
}

type evaluateRequest struct {
	About
	Probe
	// Flow asks for the flows of the dual variables, which saves a proof one round.
	Flow bool
}

type evaluateReply struct {
	PassReply
	// Smoothed is 0 unless the corners were rounded.
	Smoothed float64   `wire:"sum"`
	Flow     []float64 `wire:"sum,scalars"`
	Hessian  Hessian   `wire:"sum"`
}

// Evaluation is the answer to a [Probe].
type Evaluation struct {
	// Loss is the mean loss, and Smoothed that with the corners rounded. Both are +Inf after an overflow.
	Loss, Smoothed float64
	// Dual.U is minus the gradient of the smoothed loss. It is valid until the next evaluation.
	Dual
	// Hessian is the packed upper triangle, if one was asked for.
	Hessian []float64
}

// Evaluate finds the loss of the model w and its gradient, and assesses them. It overwrites w with what the
// workers received.
func (r *Run) Evaluate(w []float64, p Probe) (e Evaluation, err error) {
	// A codec would fill in the zeros of a sparse model, which is cheap to send exactly.
	reply, err := evaluateOp.AskAbout(r, w, Precision(r.Penalty().L1 > 0), evaluateRequest{Probe: p, Flow: r.wantsFlow()})
	if err != nil {
		return e, err
	}
	hessian, err := r.unpackHessian(reply.Hessian, p.Hessian)
	if err != nil {
		return e, err
	}
	e.Loss, e.Dual = r.Receive(reply.PassReply)
	if len(reply.Flow) > 0 {
		e.flow = slices.Clone(reply.Flow)
	}
	e.Smoothed = e.Loss
	if p.Width > 0 && !reply.Overflow {
		e.Smoothed = reply.Smoothed
	}
	if p.Hessian != nil {
		e.Hessian = append(kernel.Alloc[float64](len(hessian))[:0], hessian...)
	}
	return e, r.Assess(w, e.Loss, e.Dual)
}

// Gradient sets g to the gradient of the objective's smooth part at w, given minus that of the loss.
func (r *Run) Gradient(g, w, u []float64) {
	weights, _ := r.Split(w)
	kernel.Combine(g, r.Penalty().L2, weights, -1, u)
	for k := len(weights); k < len(g) && r.spec.Intercept; k++ {
		g[k] = -u[k]
	}
}

func serveEvaluate(_ context.Context, w *Worker, request *evaluateRequest, reply *evaluateReply) (err error) {
	w.smoothing.Width = 0
	if request.Width > 0 {
		if !w.spec.Family().Piecewise {
			return ErrMalformed
		}
		if w.smoothing.Centre == nil || request.Recentre {
			w.smoothing.Centre = append(w.smoothing.Centre[:0], w.shard.Dual...)
		}
		w.smoothing.Width = request.Width
	}
	pass := w.Sweep(func(u []float64) solve.Sums {
		sums := w.shard.Evaluate(w.Model(), u, w.smoothing)
		if w.options.MinRows > 0 && request.Ceiling > 0 && sums.Loss > request.Ceiling {
			sums.Loss = infinity
		}
		return sums
	})
	w.Send(&reply.PassReply, pass)
	if request.Width > 0 {
		reply.Smoothed = pass.Smoothed
	}
	if request.Flow {
		reply.Flow = w.shard.Flow()
	}
	if request.Hessian != nil {
		reply.Hessian, err = w.formHessian(HessianRequest{Coordinates: request.Hessian, Bits: request.HessianBits})
	}
	return err
}

// L1Max returns the smallest l1 at which all weights are zero: the largest slope of the loss along any
// weight, at the best constant model. It is approximate where that constant is, as with an offset or a loss
// with a corner.
func L1Max(ctx context.Context, group comm.Group, spec *Spec) (float64, error) {
	r := newRun(ctx, ctx, group, spec, Hooks{})
	if err := r.setUp(&Method{}); err != nil {
		return 0, err
	}
	largest := 0.0
	for part := range spec.Parts() {
		e, err := r.evaluateStart(part)
		if err != nil {
			return 0, err
		}
		slopes, _ := r.Split(e.U)
		largest = max(largest, kernel.MaxAbs64(slopes))
	}
	if math.IsNaN(largest) {
		return 0, errors.New("the loss has no finite slope at the constant model")
	}
	return largest, nil
}
