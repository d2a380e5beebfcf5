package round

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/proof"
)

// The objective that a run reports is that of the model as it is written, on the rows as they were read. Where
// the terms of its scores cancel, that takes one more pass, with compensated sums.

var lossOp = NewOp(codeLoss, "compensated loss", serveLoss)

type lossRequest struct {
	// Model is for the columns as they were read.
	Model []float64 `wire:"model"`
}

type lossReply struct {
	Loss     proof.PreciseLoss `wire:"sum"`
	Overflow bool              `wire:"sum"`
}

// SetVoid implements [Voidable].
func (l *lossReply) SetVoid() { l.Overflow = true }

// cancellation is how many times the residuals the terms of a score may be, and leave the objective ten good
// digits.
const cancellation = 1e6

// cancels reports whether the terms of a model's scores are too large beside its objective. A residual is
// about the objective or its root.
func (r *Run) cancels(w []float64, objective float64) bool {
	weights, _ := r.Split(w)
	limit, squares := cancellation*min(objective, math.Sqrt(objective)), r.survey.Squares
	if r.checker.Shifts == nil {
		// A bound from the norms is quick, and all there is if the columns' sizes are not known.
		if possible := r.checker.RowSquare*kernel.Dot(weights, weights) > limit*limit; !possible || squares == nil {
			return possible
		}
	}
	terms, width := 0.0, r.spec.Width()
	for k, x := range weights {
		terms += math.Abs(x) * (math.Sqrt(squares[k/width]) + math.Abs(r.Shift(k/width)))
	}
	return terms > limit
}

// settleObjective evaluates the best model precisely, if it needs that and a round is left.
func (r *Run) settleObjective() {
	if r.record().noisy && r.canSpare(1) {
		_ = r.Closing(r.evaluatePrecisely) // without it the objective only has fewer good digits
	}
}

func (r *Run) evaluatePrecisely() error {
	best := r.record()
	if best.weights == nil {
		return nil
	}
	reply, err := lossOp.Ask(r, lossRequest{r.Original(slices.Clone(best.weights))})
	if err != nil || reply.Overflow {
		return err
	}
	latest := r.ledger.current == best.objective
	best.objective, best.noisy = r.checker.PreciseObjective(best.weights, reply.Loss), false
	if latest {
		r.ledger.current = best.objective
	}
	return nil
}

func serveLoss(_ context.Context, w *Worker, request *lossRequest, reply *lossReply) error {
	if loss, ceiling := w.shard.PreciseLoss(w.x, request.Model); kernel.AllFinite(loss, ceiling) {
		reply.Loss = proof.PreciseLoss{Mean: loss, Ceiling: ceiling}
	} else {
		reply.SetVoid()
		w.Void()
	}
	return nil
}
