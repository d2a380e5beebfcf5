package laconic

import (
	"context"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/job"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// Train fits a model to the rows, which it does not change.
//
// A run that ends early, because ctx is done or a limit in the options is reached, is not an error:
// the result holds the best model so far, and its Status says why. If the workers fail midway, Train
// returns the error, along with a result if there was a model by then.
func Train(ctx context.Context, rows *data.Dataset, options Options) (*Result, error) {
	s, err := options.settings()
	if err != nil {
		return nil, err
	}
	return train(ctx, rows, s)
}

func train(ctx context.Context, rows *data.Dataset, s *job.Settings) (*Result, error) {
	r, err := job.Train(ctx, rows, s)
	return newResult(r), err
}

// Progress describes a run after one round.
type Progress struct {
	objective.Progress
	// Seconds is the wall time since training began.
	Seconds float64
}

// Result is a trained model, with its certificate and what it cost.
type Result struct {
	Model *model.Model
	// Status says why training stopped.
	Status objective.Status
	// Objective is P of the model. Gap is a proved bound on (P - P*)/P*, or +Inf if there is none.
	Objective, Gap float64
	// Method names the method that ran.
	Method string
	// Workers is 0 on one machine.
	Workers int
	// Rounds counts every exchange that workers waited for, and Bytes all that they and the root sent.
	Rounds int
	Bytes  int64
	// Seconds is the wall time from rows to weights, and LinkSeconds the time on a simulated link.
	Seconds, LinkSeconds float64
	// Steps tells how a first-order method chose its step. It is nil unless that came from closed forms.
	Steps *round.Steps
	// Study tells what the rules of sites left out, and what else their job found. It is nil in any other job.
	Study *job.StudyReport
}

// Converged reports whether the model meets the tolerance.
func (r *Result) Converged() bool { return r.Status == objective.Converged }

// newResult returns the public form of the driver's result, or nil for nil.
func newResult(r *job.Result) *Result {
	if r == nil {
		return nil
	}
	return &Result{
		Model: r.Model, Status: r.Status, Objective: r.Objective, Gap: r.Gap,
		Method: r.Method, Workers: r.Workers, Rounds: r.Round, Bytes: r.Bytes,
		Seconds: r.Elapsed.Seconds(), LinkSeconds: r.LinkSeconds, Steps: r.Steps,
	}
}
