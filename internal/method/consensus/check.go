package consensus

import (
	"context"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
)

// The round whose proof ends a run also solves the local problems, for nothing. Where that takes longer than an
// exchange, a proof that is likely to succeed goes in a round of its own, which is lost if it fails.

var checkOp = round.NewOp(round.FirstCode+18, "loss, and sums of the balanced dual variables", serveCheck)

type checkRequest struct {
	round.About
	Proof round.ProofRequest
}

type checkReply struct {
	Loss     float64          `wire:"sum"`
	Overflow bool             `wire:"sum"`
	Proof    round.ProofReply `wire:"sum"`
}

// SetVoid implements [round.Voidable].
func (c *checkReply) SetVoid() { c.Overflow = true }

// shortRun is the number of rounds after which one round's passes are too small a share to risk a round for.
const shortRun = 10

// checksFirst reports whether the proof of the next request should go ahead of it, given the gap to expect.
func (c *root) checksFirst(next *stepRequest, rounds, gap float64) bool {
	return c.effort.checks && rounds < shortRun && !next.Reset && next.Orders.Proof.Factors != nil && gap < c.run.Tolerance()
}

// check has the workers evaluate the next model, and sum up their dual variables as they are.
func (c *root) check(request round.ProofRequest) error {
	reply, err := checkOp.AskAbout(c.run, c.y, round.Coded, checkRequest{Proof: request})
	if err != nil {
		return err
	}
	if reply.Overflow {
		return c.run.Stall()
	}
	c.setModel(0)
	return c.run.Checked(c.model, reply.Loss, request, reply.Proof)
}

func serveCheck(_ context.Context, w *round.Worker, request *checkRequest, reply *checkReply) error {
	s := round.StateOf[state](w)
	if s == nil {
		return round.ErrMalformed
	}
	s.setModel(0)
	if reply.Loss = w.Shard().Measure(w.Model(), nil); !kernel.Finite(reply.Loss) {
		reply.Loss, reply.Overflow = 0, true
		w.Void()
	}
	return w.SumUp(request.Proof, &reply.Proof)
}
