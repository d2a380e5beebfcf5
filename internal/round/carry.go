package round

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/proof"
)

// A method's own requests can carry the first two steps of a proof, which then take no rounds. One reply
// brings the flows of the dual variables that it leaves behind. The next request brings the factors that
// balance them, and the workers sum those variables up afresh before they move on. The sums are those of
// prove.go, measured against the newer model, which is usually the better one.

// ProofRequest is the part of a request that carries a proof. It comes from [Run.Carry].
type ProofRequest struct {
	// Flow asks for the flows of the dual variables as the request leaves them.
	Flow bool
	// Factors, if not nil, asks for the sums of those that it finds, times these.
	Factors []float64 `wire:"optional"`
}

// ProofReply is the part of a reply that answers it. A field that was not asked for is nil or 0.
type ProofReply struct {
	Flow      []float64 `wire:"optional"`
	Sums      proof.Sums
	Errors    proof.Errors
	Imbalance []float64 `wire:"optional"`
}

const (
	// Summing up takes a pass, so it waits until the estimated gap is within this many tolerances. One round
	// seldom gains more.
	nearForSums = 4
	// Flows take a number for each pair of classes, so those of more than two wait likewise, a round earlier.
	nearForFlows = 15
)

// Carry returns what the next request should carry, if the last was assessed.
func (r *Run) Carry() (request ProofRequest) {
	request.Flow = r.wantsFlow()
	if r.watch.model != nil && r.isNear(nearForSums) {
		request.Factors = r.factorsOf(r.watch.dual.flow)
	}
	return request
}

// wantsFlow reports whether the next reply should bring flows.
func (r *Run) wantsFlow() bool {
	return r.spec.Intercept && !r.Costs().Free && !r.settings.penalty.None() && (r.spec.Width() == 1 || r.isNear(nearForFlows))
}

// isNear reports whether the latest estimate of the gap is within so many tolerances.
func (r *Run) isNear(tolerances float64) bool {
	return proof.EstimatedGap(r.Best(), r.watch.latest, r.spec.Tol) < tolerances*r.Tolerance()
}

// waitsForCarry reports whether the proof of an estimate is better left to the next request. Rounds of its own
// take less work, but are lost if it fails, so they are for a first proof that has room to spare.
func (r *Run) waitsForCarry(estimate proof.Estimate) bool {
	const room = 2
	watch := &r.watch
	safe := watch.failures == 0 && room*proof.EstimatedGap(r.Best(), estimate, r.spec.Tol) <= r.spec.Tol
	return watch.dual.carried && !watch.needsOwnRounds && !safe
}

// Carried keeps what the reply proves, given the model that the workers received with the request. It returns
// the Dual of the guess at their new dual variables, with any flows that came.
func (r *Run) Carried(model []float64, request ProofRequest, reply ProofReply, g proof.Guess) Dual {
	if request.Factors != nil {
		finding := r.checker.Check(model, proof.Point{
			Round: r.link.exchanges, Sums: reply.Sums, Imbalance: reply.Imbalance,
			U: r.watch.dual.U, Compressed: true, Errors: reply.Errors,
		})
		r.accept(finding)
		// Only a proof in rounds of its own can get past rounding, or scale the dual variables under L1.
		r.watch.needsOwnRounds = r.settings.penalty.L2 == 0 || r.wouldSolve(finding.Unrounded)
	}
	return Dual{Guess: g, flow: slices.Clone(reply.Flow), carried: true}
}

// Checked is [Run.Carried] and [Run.Assess] for a request that has left the dual variables as they were.
func (r *Run) Checked(model []float64, loss float64, request ProofRequest, reply ProofReply) error {
	r.Carried(model, request, reply, proof.Guess{})
	return r.Assess(model, loss, r.watch.dual)
}

// SumUp answers the request's factors. A method calls it once [Worker.Model] is final, and before it changes
// the dual variables or [Worker.Share].
func (w *Worker) SumUp(request ProofRequest, reply *ProofReply) error {
	if request.Factors == nil {
		return nil
	}
	var sums certifyReply
	err := w.certify(&certifyRequest{Factors: request.Factors}, &sums)
	reply.Sums, reply.Errors, reply.Imbalance = sums.Sums, sums.Errors, slices.Clone(sums.Imbalance)
	return err
}

// AddFlow answers the request for flows. A method calls it once it has changed the dual variables.
func (w *Worker) AddFlow(request ProofRequest, reply *ProofReply) {
	if request.Flow {
		reply.Flow = w.shard.Flow()
	}
}
