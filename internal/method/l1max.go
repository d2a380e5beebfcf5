package method

import (
	"context"
	"errors"
	"math"

	"github.com/laconic-ml/laconic/comm"
)

// L1Max returns the smallest l1 at which all weights are zero: the largest slope of the loss along any
// weight, at the best constant model. It is approximate where that constant is, as with an offset or
// a loss with a kink.
func L1Max(ctx context.Context, group comm.Group, spec *Spec) (float64, error) {
	r := &run{cancelled: ctx, ctx: ctx, group: group, spec: spec, records: make([]record, spec.Parts())}
	if err := r.setUp(method{}); err != nil {
		return 0, err
	}
	largest := 0.0
	r.closing = true // no limit on rounds applies
	for problem := range r.records {
		r.begin(problem)
		e, err := r.evaluate(r.start(), probe{})
		if _, stopped := errors.AsType[stop](err); err != nil && !stopped {
			return 0, err
		}
		slopes, _ := r.split(e.u)
		for _, slope := range slopes {
			largest = max(largest, math.Abs(slope))
		}
	}
	return largest, nil
}
