package backtrack

import (
	"errors"

	"gonum.org/v1/gonum/optimize"
)

// Method is a [Search] as an [optimize.Method]. Each accepted trial is a major iteration. A search that
// stalls ends with the status FunctionConvergence.
type Method struct {
	Options

	status optimize.Status
	err    error
}

// Init implements [optimize.Method].
func (m *Method) Init(_, _ int) (concurrent int) {
	m.status, m.err = optimize.NotTerminated, nil
	return 1
}

// Uses implements [optimize.Method]. The gradient is required.
func (*Method) Uses(has optimize.Available) (optimize.Available, error) {
	if !has.Grad {
		return optimize.Available{}, optimize.ErrMissingGrad
	}
	return optimize.Available{Grad: true}, nil
}

// Status implements [optimize.Statuser].
func (m *Method) Status() (optimize.Status, error) { return m.status, m.err }

// Run implements [optimize.Method].
func (m *Method) Run(operations chan<- optimize.Task, results <-chan optimize.Task, tasks []optimize.Task) {
	task := tasks[0]
	// do carries out one operation, and reports whether the optimisation goes on.
	do := func(op optimize.Operation) bool {
		task.Op = op
		operations <- task
		task = <-results
		return task.Op != optimize.PostIteration
	}
	search, err := New(task.X, m.Options)
	for running := true; running && err == nil; {
		var x []float64
		if x, err = search.Ask(); err == nil {
			copy(task.X, x)
			running = do(optimize.FuncEvaluation|optimize.GradEvaluation) &&
				(!search.Tell(task.F, task.Gradient) || do(optimize.MajorIteration))
		}
	}
	if err != nil {
		switch {
		case errors.Is(err, ErrStationary):
			m.status = optimize.GradientThreshold
		case errors.Is(err, ErrStalled):
			m.status = optimize.FunctionConvergence
		default:
			m.status, m.err = optimize.Failure, err
		}
		do(optimize.MethodDone)
	}
	for range results { // it must be closed before operations is
	}
	close(operations)
}
