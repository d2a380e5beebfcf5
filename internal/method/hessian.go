package method

import (
	"context"
	"errors"
	"fmt"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/solve"
)

func init() { handlers[opHessian] = (*Worker).serveHessian }

// maxHessian is the most coordinates in a Hessian, which then takes 128 MB.
const maxHessian = 4000

// A Hessian's coordinates are positions in the model, sorted by class and then by feature.

// hessian sets h to the Hessian of the objective's smooth part at the last model evaluated, from about
// budget rows or, for 0, from all. It reports whether that took in every row.
func (r *run) hessian(h *solve.Symmetric, coordinates []int, budget, damping float64) (exact bool, err error) {
	request := comm.Message{Op: opHessian, Scalars: []float64{budget}, Vectors: []comm.Vector{{Values: convert[float64](coordinates)}}}
	reply, err := r.ask(request, 1, solve.Triangle(len(coordinates)))
	if err != nil {
		return false, err
	}
	quantum := reply.Scalars[0]
	h.SetPacked(len(coordinates), reply.Vectors[0].Values)
	return quantum == 0, r.regularise(h, coordinates, quantum, damping)
}

// regularise adds to a Hessian of the loss the L2 penalty, and damping times each column's mean square.
// A sample can miss a rare column, so each also gets the curvature of one more drawn row.
func (r *run) regularise(h *solve.Symmetric, coordinates []int, quantum, damping float64) error {
	if quantum > 0 || damping > 0 {
		if err := r.measure(); err != nil {
			return err
		}
	}
	for k, position := range coordinates {
		j := position / r.spec.Width()
		if j < r.spec.Features {
			h.Row(k)[k] += r.penalty.L2
		}
		if quantum > 0 || damping > 0 {
			h.Row(k)[k] += r.moments.Square[j] * (damping + quantum*r.rows/max(r.moments.Count[j], 1)/4)
		}
	}
	return nil
}

func (w *Worker) serveHessian(_ context.Context, request comm.Message) (comm.Message, error) {
	if err := expect(request, 1, anyLength); err != nil {
		return comm.Message{}, err
	}
	hessian, quantum, err := w.hessian(request.Vectors[0].Values, request.Scalars[0])
	return comm.Message{Scalars: []float64{quantum}, Vectors: []comm.Vector{{Values: hessian}}}, err
}

func (w *Worker) hessian(positions []float64, budget float64) (packed []float64, quantum float64, err error) {
	if w.private {
		return nil, 0, fmt.Errorf("a Hessian was asked for, but a column is non-zero in fewer than %d rows here", w.options.MinRows)
	}
	if w.options.MinRows > 0 && budget != 0 {
		return nil, 0, errors.New("a Hessian of a sample was asked for, which could spell out a row")
	}
	if len(positions) == 0 || len(positions) > maxHessian || !w.shard.Evaluated() {
		return nil, 0, errMalformed
	}
	width, features := w.shard.Outputs, w.spec.Features+1
	coordinates, last := make([]solve.Coordinate, len(positions)), -1
	for k, position := range positions {
		feature, class := int(position)/width, int(position)%width
		if !isIndex(position, features*width) || class*features+feature <= last {
			return nil, 0, errMalformed
		}
		coordinates[k], last = solve.Coordinate{Column: w.local(feature), Class: class}, class*features+feature
	}
	packed, quantum = w.hessians.Form(coordinates, budget)
	if !finite(packed...) { // at a wild trial, which the root will turn down
		clear(packed)
	}
	return packed, quantum, nil
}
