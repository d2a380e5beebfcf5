package round

import (
	"context"
	"errors"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/solve"
)

// A proof takes whatever dual variables the workers hold, and up to four steps. With an intercept, one
// round finds the factors that balance them. The next sums them up afresh from the rows. Under an L1
// penalty, another scales them down to fit it. If rounding is then all that stands in the way, precise.go
// takes the sums again.

var (
	flowOp    = NewOp(codeFlow, "flows between classes", serveFlow)
	certifyOp = NewOp(codeCertify, "sums of the balanced dual variables", serveCertify)
	scaledOp  = NewOp(codeScaled, "conjugate of the scaled dual variables", serveScaled)
)

type flowReply struct {
	Flow []float64 `wire:"sum,scalars"`
}

type certifyRequest struct {
	// Whole asks for u itself, in place of its distance from the worker's share.
	Whole   bool
	Factors []float64 `wire:"scalars"`
}

type certifyReply struct {
	Sums      proof.Sums   `wire:"sum"`
	Errors    proof.Errors `wire:"sum"`
	Imbalance []float64    `wire:"sum,scalars"`
	U         []float64    `wire:"sum,model,optional"`
}

type scaledRequest struct {
	Factors []float64 `wire:"scalars"`
}

type scaledReply struct {
	Conjugate float64 `wire:"sum"`
}

const (
	// shortVector is the length up to which an exact u costs little beside the rest of an uncompressed run.
	shortVector = 1000
	// usefulShare is the least scaling under an L1 penalty that leaves a bound worth a round.
	usefulShare = 0.5
)

// accept keeps what a dual point proves.
func (r *Run) accept(f proof.Finding) {
	r.acceptBound(f.Bound)
	r.watch.unrounded = max(r.watch.unrounded, f.Unrounded)
}

func (r *Run) acceptBound(b proof.Bound) { r.record().bound = r.record().bound.Max(b) }

// roundsToProve returns how many rounds a proof takes before it has any bound.
func (r *Run) roundsToProve() int {
	switch {
	case r.spec.Intercept:
		return 2
	case r.watch.dual.point == nil:
		return 1
	}
	return 0
}

// proveWhatWeCan gives a run that stops short the best gap that it can still have.
func (r *Run) proveWhatWeCan() {
	if !r.settings.penalty.None() && r.roundsToProve() > 0 {
		_ = r.prove() // without it the model is as good, and only its gap unknown
	}
}

// prove gets the best bound that it can from the dual variables last assessed.
func (r *Run) prove() error {
	model := r.watch.model
	if model == nil || !r.canSpare(r.roundsToProve()) {
		return nil
	}
	r.watch.model = nil
	return r.Closing(func() error {
		factors, err := r.balance()
		if factors == nil {
			return err
		}
		point, err := r.sumUp(factors)
		if errors.Is(err, errOverflow) {
			return nil // These dual variables prove nothing.
		} else if err != nil {
			return err
		}
		finding := r.checker.Check(model, point)
		r.accept(finding)
		promising := r.wouldSolve(finding.Unrounded)
		if finding.Share > usefulShare && !r.solved() && r.canSpare(1) {
			scaled := slices.Clone(factors)
			for k := range scaled {
				scaled[k] *= finding.Share
			}
			reply, err := scaledOp.Ask(r, scaledRequest{scaled})
			if err != nil {
				return err
			}
			r.accept(finding.Scaled(r.link.exchanges, reply.Conjugate))
			promising = promising || r.wouldSolve(r.watch.unrounded)
		}
		if promising && !r.certified() && r.canSpare(1) {
			_, err = r.sumPrecisely(preciseRequest{Factors: factors})
		}
		return err
	})
}

// balance returns the factors that make the dual variables sum to 0, or nil if there are none.
func (r *Run) balance() ([]float64, error) {
	if !r.spec.Intercept || r.watch.dual.flow != nil {
		return r.factorsOf(r.watch.dual.flow), nil
	}
	reply, err := flowOp.Ask(r, struct{}{})
	if err != nil {
		return nil, err
	}
	if groups := proof.Groups(r.spec.Width()); len(reply.Flow) != groups*groups {
		return nil, ErrMalformed
	}
	return r.factorsOf(reply.Flow), nil
}

// factorsOf is balance for flows that are at hand. With no intercept it needs none.
func (r *Run) factorsOf(flow []float64) []float64 {
	groups := proof.Groups(r.spec.Width())
	if !r.spec.Intercept {
		return slices.Repeat([]float64{1}, groups)
	}
	if len(flow) != groups*groups {
		return nil
	}
	if factors := proof.Balance(slices.Clone(flow), groups); kernel.AllFinite(factors...) {
		return factors
	}
	return nil
}

// sumUp returns the dual point of the dual variables times these factors. It asks the workers for it, unless
// their last reply was just that.
func (r *Run) sumUp(factors []float64) (proof.Point, error) {
	last := r.watch.dual
	if last.point != nil && last.point.Round == r.link.exchanges && !r.spec.Intercept {
		return *last.point, nil
	}
	whole := r.Costs().Free || last.overflow || (r.Bits() == 0 && r.spec.Size() <= shortVector)
	reply, err := certifyOp.Ask(r, certifyRequest{whole, factors})
	point := proof.Point{Round: r.link.exchanges, Sums: reply.Sums, Imbalance: reply.Imbalance, U: reply.U}
	if !whole {
		point.U, point.Compressed, point.Errors = last.U, true, reply.Errors
	}
	if err == nil && point.U == nil {
		err = ErrMalformed
	}
	return point, err
}

func serveFlow(_ context.Context, w *Worker, _ *struct{}, reply *flowReply) error {
	reply.Flow = w.shard.Flow()
	return nil
}

// areFactors reports whether these scale the dual variables within their domain.
func (w *Worker) areFactors(factors []float64) bool {
	outside := func(x float64) bool { return !(x >= 0 && x <= 1) }
	return len(factors) == proof.Groups(w.spec.Width()) && !slices.ContainsFunc(factors, outside)
}

func serveCertify(_ context.Context, w *Worker, request *certifyRequest, reply *certifyReply) error {
	return w.certify(request, reply)
}

func (w *Worker) certify(request *certifyRequest, reply *certifyReply) error {
	if !w.areFactors(request.Factors) {
		return ErrMalformed
	}
	pass := w.Sweep(func(u []float64) solve.Sums { return w.shard.Scaled(request.Factors, u) })
	reply.Sums, reply.Imbalance = pass.sums, pass.u[len(w.Weights(pass.u)):]
	if request.Whole {
		reply.U = pass.u
	} else {
		reply.Errors = w.errorsOfBalanced(pass.u)
	}
	return nil
}

// Centred is the state of a method whose [Worker.Share] is a sum over columns less some means, which are the
// same at every worker.
type Centred interface {
	// RestoreSum adds the means times u's own last values, which are sum_i weight_i a_i, to its others.
	RestoreSum(u []float64)
}

// errorsOfBalanced returns how far the worker's share is from the u of balanced dual variables. A centred
// share first gets its means back. Those add up to 0 over the workers, so the root's U stays as it is, and the
// checksum shows it if they do not.
func (w *Worker) errorsOfBalanced(u []float64) proof.Errors {
	share := w.Share()
	if state, ok := w.state.(Centred); ok {
		share = slices.Clone(share)
		copy(share[len(w.Weights(u)):], u[len(w.Weights(u)):])
		state.RestoreSum(share)
	}
	e := proof.Measure(w.Weights(u), share, w.Model())
	e.Checksum = proof.Checksum(w.Weights(share), w.Model(), w.own, w.spec.Width())
	return e
}

func serveScaled(_ context.Context, w *Worker, request *scaledRequest, reply *scaledReply) error {
	if !w.areFactors(request.Factors) {
		return ErrMalformed
	}
	reply.Conjugate = w.shard.Scaled(request.Factors, nil).Conjugate
	return nil
}
