package round

import (
	"context"
	"slices"

	"github.com/laconic-ml/laconic/internal/solve"
)

var separationOp = NewOp(codeSeparation, "moves of the scores along a direction", serveSeparation)

type separationRequest struct {
	Direction []float64 `wire:"model"`
	// Columns asks whether any row resists each weight's rising and falling, too.
	Columns bool
}

type separationReply struct {
	Moves     solve.Moves `wire:"sum"`
	ToRising  []float64   `wire:"sum,model,optional"`
	ToFalling []float64   `wire:"sum,model,optional"`
}

// Moves returns how a direction of the model changes the scores, under a loss that can fall for ever.
func (r *Run) Moves(direction []float64) (solve.Moves, error) {
	reply, err := separationOp.Ask(r, separationRequest{Direction: slices.Clone(direction)})
	return reply.Moves, err
}

// Separation is Moves, and also lists the features whose weight alone can lower the loss for ever.
func (r *Run) Separation(direction []float64) (moves solve.Moves, features []int, err error) {
	reply, err := separationOp.Ask(r, separationRequest{slices.Clone(direction), true})
	if err != nil {
		return moves, nil, err
	}
	if reply.ToRising == nil || reply.ToFalling == nil {
		return moves, nil, ErrMalformed
	}
	for k, rising := range reply.ToRising {
		if (rising == 0) != (reply.ToFalling[k] == 0) {
			features = append(features, k/r.spec.Width())
		}
	}
	return reply.Moves, slices.Compact(features), nil
}

func serveSeparation(_ context.Context, w *Worker, request *separationRequest, reply *separationReply) error {
	escape := w.spec.Family().Escape
	if escape == nil {
		return ErrMalformed
	}
	reply.Moves = w.shard.Moves(request.Direction, escape)
	if request.Columns {
		// The counts would be those of a table of features by class, whose cells may hold single rows.
		reply.ToRising, reply.ToFalling = w.shard.Resistance(escape)
		for k := range reply.ToRising {
			reply.ToRising[k], reply.ToFalling[k] = min(reply.ToRising[k], 1), min(reply.ToFalling[k], 1)
		}
	}
	return nil
}
